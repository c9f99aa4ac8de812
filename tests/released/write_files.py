"""Writes a release's files into the working directory, and their expected contents into expected.json.

Run it once, with that release installed. The files represent users' saved data: never regenerate them.
"""

import json
import os
import signal
from pathlib import Path

import gensim_lexicon
from gensim_lexicon import (
    GloVe,
    Lexicon,
    LexiconFastText,
    LexiconWord2Vec,
    Lsa,
    PpmiSvd,
    RawText,
    export_vectors,
    retrofit,
    tune_threshold,
)

PROSE = """\
The cat sat on the rug. The kitten sat on the mat.
A big dog ran to New York. A small dog ran to the Big Apple.
The cat ran to l'hôtel. The big kitten sat in New York.
A small cat sat in l'hôtel. The dog sat on a big mat in the Big Apple.
"""
PAIRS = [
    ("cat", "kitten", 4.5, "ForwardEntailment"),
    ("rug", "mat", 3.25, "Equivalence"),
    ("dog", "cat", 1.5, "Equivalence"),
    ("New York", "Big Apple", 4.0, "Equivalence"),
    ("big", "small", None, "Exclusion"),
    ("dog", "=hound", None, None),
]
SETTINGS = """vector_size window min_count epochs alpha seed sg hs negative threshold relations injection
    enrich sense_epochs margin
    phrases keep_rare word_share x_max power lexicon_weight shift smoothing singular_power loss_history"""
CONCEPTS = {
    "feline": {"names": ["cat", "kitten"], "definition": "small, on a mat", "links": {"hypernym": ["pet"]}},
    "pet": {"names": ["dog", "cat"], "definition": "it ran"},
    "city": {"names": ["New York", "Big Apple"]},
}
TERMS = ["kittens", "big dog", "NYC", "the Big Apple"]
expected = {}


def record_model(name, model):
    wv = getattr(model, "wv", model)
    arrays = {"vectors": wv.vectors} | {
        n: getattr(model, n) for n in ("syn1", "syn1neg") if hasattr(model, n)
    }
    if getattr(model, "enrich", False):
        arrays["raw_vectors"] = model.trained_vectors().vectors
    arrays |= {n: getattr(model, n).vectors for n in ("senses", "concepts") if hasattr(model, n)}
    lexicon = getattr(model, "lexicon", None)
    expected[name] = {
        "class": type(model).__name__,
        "counts": {key: int(wv.get_vecattr(key, "count")) for key in wv.index_to_key},
        "arrays": {n: array.astype("<f4").tobytes().hex() for n, array in arrays.items()},
        "settings": {n: getattr(model, n) for n in SETTINGS.split() if hasattr(model, n)},
        "pairs": lexicon and list(lexicon),
    }


def save_model(name, model, **options):
    model.save(name, **options)
    record_model(name, model)
    return model


class StopInThirdEpoch:
    def __getattr__(self, event):
        return lambda model: None

    def on_epoch_begin(self, model):
        if len(model.loss_history) == 2:
            record_model("checkpoint.model", model)
            raise KeyboardInterrupt


def kill_during_save(old, new):
    """Send SIGKILL after the old files are moved away and the first new array is renamed."""
    os.mkdir("killed")
    save_model("killed/m", old, sep_limit=10)
    if os.fork() == 0:

        def replace_and_kill(source, target, replace=os.replace):
            replace(source, target)
            if Path(target).match("killed/m.*.npy"):
                os.kill(os.getpid(), signal.SIGKILL)

        os.replace = replace_and_kill
        new.save("killed/m", sep_limit=10)
    os.wait()


Path("prose.txt").write_text(PROSE * 3, encoding="utf-8")
Path("tokens.txt").write_text(PROSE.lower().replace(".", "") * 3, encoding="utf-8")
lexicon = Lexicon.from_pairs(PAIRS, source="toy")
small = {"corpus_file": "tokens.txt", "vector_size": 3, "min_count": 1, "workers": 1, "seed": 7}
neural = small | {"sample": 0, "window": 2}
chosen = {"lexicon": lexicon, "threshold": 2.0, "relations": ["Equivalence", "ForwardEntailment"]}

raw = neural | {"corpus_file": None, "sentences": RawText("prose.txt")}
phrases = save_model(
    "raw.model", LexiconWord2Vec(**raw, **chosen, injection="fuzzy", phrases=True, keep_rare=True)
)
sides = save_model("sides.model", LexiconWord2Vec(**neural, sg=1), sep_limit=10)
save_model("compressed.model.gz", LexiconWord2Vec(**neural, **chosen), sep_limit=10)
huffman = save_model("hs.model", LexiconWord2Vec(**neural, hs=1, negative=0))
try:
    LexiconWord2Vec(
        **raw, **chosen, phrases=True, checkpoint="checkpoint.model", callbacks=[StopInThirdEpoch()]
    )
except KeyboardInterrupt:
    assert "checkpoint.model" in expected
subwords = save_model("fasttext.model", LexiconFastText(**neural, **chosen, bucket=40, word_share=0.5))
save_model("glove.model", GloVe(**small, **chosen, epochs=3, lexicon_weight=2))
save_model("ppmi.model", PpmiSvd(**small, shift=1.5))
save_model("lsa.model", Lsa(**small, singular_power=1))
save_model("refined.kv", retrofit(phrases.wv, lexicon))
kill_during_save(sides, LexiconWord2Vec(**neural))

for name, layout in [("vectors.txt", "text"), ("vectors.bin", "binary"), ("fasttext.bin", "fasttext")]:
    export_vectors(subwords, name, layout)
lexicon.save("lexicon.npz")
lexicon.to_table("lexicon.tsv")
lexicon.to_table("lexicon.csv")
del small["corpus_file"]
tuning = tune_threshold("tokens.txt", lexicon, thresholds=[1, 4], score=lambda wv: wv["cat"][:2], **small)
tuning.save("tuning.json")

if hasattr(gensim_lexicon, "Linker"):  # the kinds of file that fc79ff4 added
    glossary = Lexicon.from_concepts(CONCEPTS)
    glossary.save("concepts.npz")
    glossary.to_table("concepts.tsv")
    save_model("concepts.model", LexiconWord2Vec(**neural, lexicon=glossary), sep_limit=10)
    save_model("senses.model", gensim_lexicon.SenseVectors(**neural, lexicon=glossary))
    save_model("rcm.model", gensim_lexicon.JointRcm(**neural, lexicon=lexicon))
    save_model("rcnet.model", gensim_lexicon.RcNet(**neural, lexicon=glossary))
    gensim_lexicon.EncodedCorpus(RawText("prose.txt")).save("prose.encoded")
    gensim_lexicon.EncodedCorpus("tokens.txt").save("tokens.encoded")
    linker = gensim_lexicon.Linker(
        "prose.txt", glossary, abbreviations={"NYC": "New York"}, vector_size=4, workers=1
    )
    linker.save("toy.linker")
    expected["links"] = dict(zip(TERMS, linker.link(TERMS), strict=True))
    suggestions = gensim_lexicon.suggest_synonyms(sides, words=["cat"], topn=2, min_chance=0, min_count=1)
    suggestions.to_sheet("review.csv")
    expected["suggestions"] = [row[:2] for row in suggestions.rows]

others = {"pairs": list(lexicon), "trials": tuning.trials, "unseen": subwords.wv["kittens"].tolist()}
rows = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in (expected | others).items()]
Path("expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
