"""`train_text_encoder`, its use in `embed` and scikit-learn, and its commands. Nothing is downloaded."""

import json
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scipy import sparse

from gensim_lexicon import EncodedCorpus, Lexicon, RawText, embed, train_text_encoder
from gensim_lexicon.cli import main
from gensim_lexicon.embedding import initialization, sampling, spelling
from gensim_lexicon.embedding.wordpiece import WordPieceBuilder
from gensim_lexicon.recipes import text_encoder
from gensim_lexicon.recipes.pretrained import load_pretrained

model2vec = pytest.importorskip("model2vec")

PRODUCTS = [
    "Leather sofa",
    "Oak dining table",
    "Wool rug",
    "Brass floor lamp",
    "Velvet settee",
    "Pine bookcase",
]


@pytest.fixture(autouse=True)
def use_small_vectors(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {"MIN_VECTOR_SIZE": 96, "LSA_SIZE": 16}.items():
        monkeypatch.setattr(initialization, name, value)
    monkeypatch.setattr(spelling, "RANDOM_VECTOR_COUNT", 1024)


def compute_cosine(encoder, first, second):
    return float(np.prod(encoder.encode([first, second]), axis=0).sum())


def make_sampler(length):
    """300 texts, whose tokens are congruent to the text's index modulo 3."""
    rng, texts = np.random.default_rng(0), np.arange(300)
    ids = (3 * rng.integers(20, size=(300, length)) + texts[:, None] % 3).ravel()
    passages = sampling.Ranges(length * texts, np.full(300, length), texts)
    return sampling.PairSampler(ids, np.ones(60, np.float32), passages, rng)


def test_a_long_text_is_paired_with_its_span_and_half_omit_it():
    sampler = make_sampler(50)
    sampler.add_spans()
    spans, passages = np.split(next(sampler.iter_batches()).bags.toarray(), 2)
    is_omitted = passages.sum(axis=1) < 50
    assert 0.4 < is_omitted.mean() < 0.6 and (spans <= passages)[~is_omitted].all()
    assert ((spans + passages)[is_omitted].sum(axis=1) == 50).all()


def test_a_short_text_is_paired_with_another_of_its_topic():
    sampler = make_sampler(8)
    sampler.add_neighbors(sparse.eye_array(60, format="csr"), np.eye(60, dtype=np.float32))
    anchors, positives = np.split(next(sampler.iter_batches()).groups, 2)
    assert (anchors != positives).all() and (anchors % 3 == positives % 3).all()


def test_passages_cover_each_text():
    texts = sampling.Ranges(np.array([0, 5, 6]), np.array([4, 0, 802]), np.arange(3))
    assert np.array(texts.split_passages()).tolist() == [[0, 6, 273, 540], [4, 267, 267, 268], [0, 2, 2, 2]]


def test_words_are_split_as_the_saved_tokenizer_splits_them():
    builder, text = WordPieceBuilder(None), "".join(f"A{chr(code)}1" for code in range(32, 127))
    assert builder.split_words(text) == builder.split_words(text + " é")[:-1]


def test_absent_names_take_the_vectors_of_their_synonyms():
    Path("rules.txt").write_text(
        "couch, davenport => sofa\nFloor-Mat, area carpet, rug\ntorchiere => floor lamp\n"
    )
    encoder = train_text_encoder(PRODUCTS, Lexicon.from_solr("rules.txt"))
    assert {"couch", "floor-mat", "area carpet", "floor lamp"} <= set(encoder.tokens)
    np.testing.assert_allclose(
        encoder.encode(["oak couch", "Davenport", "wool FLOOR-MAT", "area carpet.", "pine torchiere"]),
        encoder.encode(["oak sofa", "sofa", "wool rug", "rug.", "pine floor lamp"]),
        atol=1e-5,
    )


def test_an_ambiguous_absent_name_keeps_the_weight_of_its_other_senses():
    lexicon = Lexicon.from_concepts({"seat": ["sofa", "davenport"], "city": ["davenport"]})
    assert 0.5 < compute_cosine(train_text_encoder(PRODUCTS, lexicon), "davenport", "sofa") < 0.999


def test_the_phrase_limit_keeps_the_phrases_that_matter(monkeypatch):
    monkeypatch.setattr(text_encoder, "MAX_PHRASES", 2)
    encoder = train_text_encoder(PRODUCTS, {"a b": ["c d"], "area carpet": ["rug"], "floor lamp": ["e"]})
    assert [token for token in encoder.tokens if " " in token] == ["area carpet", "floor lamp"]
    assert compute_cosine(encoder, "area carpet", "rug") > 0.999


@pytest.mark.parametrize(
    "supervision",
    [
        {"lexicon": {"sofa": ["settee"]}},
        {"pairs": [("sofa", "Velvet settee"), ("lamp", "Brass floor lamp")]},
        {"labels": ["seat", "table", None, float("nan"), "seat", "storage"]},
    ],
)
def test_supervision_attracts_texts_without_common_words(supervision):
    encoders = train_text_encoder(PRODUCTS), train_text_encoder(PRODUCTS, **supervision)
    texts = ("Leather sofa", "Velvet settee") if "labels" in supervision else ("sofa", "settee")
    before, after = (compute_cosine(encoder, *texts) for encoder in encoders)
    assert after > before + 0.3


def test_saved_encoder_is_reproducible_and_spells_unknown_words():
    texts = ["leather sofas", "sofa " * 600 + "rug " * 600, "xyzzy 42", "", "किताब"]
    encoder = train_text_encoder([*PRODUCTS, "किताब"], {"area carpet": ["rug"]})
    encoder.save_pretrained("saved")
    vectors = model2vec.StaticModel.from_pretrained("saved").encode(texts)
    assert np.array_equal(
        vectors, train_text_encoder(iter([*PRODUCTS, "किताब"]), {"area carpet": ["rug"]}).encode(texts)
    )
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 1, 0, 1], atol=1e-5)
    np.testing.assert_allclose(vectors[1], encoder.encode("sofa rug"), atol=1e-4)
    np.testing.assert_allclose(embed(encoder, [text.split() for text in texts]), vectors, atol=1e-6)
    assert vectors[0] @ encoder.encode("Leather sofa") > 0.9 and "किताब" in encoder.tokens


def test_pretrained_knowledge_survives():
    wv = KeyedVectors(3)
    wv.add_vectors(["Cat", "kitten", "truck"], [[1, 0, 0], [1, 0.1, 0], [0, 0, 1]])
    first = train_text_encoder(None, pretrained=wv)
    first.save_pretrained("first")
    for encoder in (first, train_text_encoder(PRODUCTS, pretrained="first")):
        assert compute_cosine(encoder, "cat", "kitten") > 0.6 > 0.3 > compute_cosine(encoder, "cat", "truck")


def test_every_form_of_a_corpus_gives_the_same_encoder():
    Path("shop.txt").write_text("\n".join(PRODUCTS))
    token_lists, expected = [text.split() for text in PRODUCTS], train_text_encoder(PRODUCTS).embedding
    encoded = EncodedCorpus(token_lists)
    encoded.save("shop.corpus")
    for corpus in ("shop.txt", Path("shop.txt"), RawText("shop.txt"), token_lists, encoded, "shop.corpus"):
        assert np.array_equal(train_text_encoder(corpus).embedding, expected)
    with pytest.raises(FileNotFoundError, match="missing"):
        train_text_encoder("missing.txt")


def test_a_large_lexicon_without_a_corpus_separates_numbers_and_matches_spellings():
    wv = KeyedVectors(3)
    wv.add_vectors(["17", "42", "colour", "discolour"], [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    lexicon = {f"left{index}": [f"right{index}"] for index in range(200)}
    baseline, encoder = (train_text_encoder(None, x, wv) for x in (None, lexicon))
    assert compute_cosine(baseline, "17", "42") > 0.7 > 0.45 > compute_cosine(encoder, "17", "42")
    before, after = (compute_cosine(x, "colour", "discolour") for x in (baseline, encoder))
    assert after > before + 0.1


def test_a_small_lexicon_without_a_corpus_keeps_its_synonyms_close():
    encoder = train_text_encoder(None, {"couch": ["sofa"], "carpet": ["rug"]})
    assert compute_cosine(encoder, "couch", "sofa") > compute_cosine(encoder, "couch", "carpet") + 0.5


def test_projection_keeps_the_ranking():
    encoder = train_text_encoder(PRODUCTS, vector_size=32)
    assert encoder.dim == 32 and (encoder.encode(PRODUCTS) @ encoder.encode("rug")).argmax() == 2


def test_a_large_corpus_is_sampled_uniformly(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_CHARACTERS", 1000 * sampling.MIN_ITEM_CHARACTERS)
    sample = sampling.sample_items(range(20_000), lambda _: 1, np.random.default_rng(0))
    assert 900 <= len(sample) <= 1000 and abs(np.mean(sample) - 10_000) < 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"corpus": b"notes"}, "not a single string"),
        ({"corpus": ["", " "]}, "no words to train on"),
        ({"labels": ["a"]}, "labels has only 1 items"),
        ({"labels": range(9)}, "corpus has only 6 items"),
        ({"pairs": ["ab"]}, r"pairs\[0\] is 'ab'"),
        ({"lexicon": Lexicon.from_pairs([("a", "b")], relation="Exclusion")}, "no synonyms"),
        ({"vector_size": 999}, "exceeds the encoder's 96"),
        ({"pretrained": 3}, "expected a model"),
    ],
)
def test_invalid_arguments_raise_a_descriptive_error(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train_text_encoder(**{"corpus": PRODUCTS} | arguments)


def test_only_a_name_without_a_local_parent_goes_to_the_hub(monkeypatch):
    train_text_encoder(PRODUCTS).save_pretrained("models")
    requests = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *x: requests.append(x) or f"models/{x[1]}")
    assert "sofa" in load_pretrained("owner/name").tokens
    with pytest.raises(FileNotFoundError):
        load_pretrained("models/mistyped")
    assert [name for name, _ in requests] == ["owner/name"] * 3


def test_the_transformer_trains_or_wraps_an_encoder():
    pytest.importorskip("sklearn")
    from gensim_lexicon.sklearn import TextEmbedder

    encoder = train_text_encoder(PRODUCTS)
    for model in (encoder, train_text_encoder):
        assert np.array_equal(TextEmbedder(model).fit_transform(PRODUCTS), encoder.encode(PRODUCTS))


def test_commands_train_and_embed(capsys):
    labels = ["seat", "table", "", "", "seat", "storage"]
    Path("shop.csv").write_text("name,kind\n" + "".join(map("{},{}\n".format, PRODUCTS, labels)))
    Path("clicks.csv").write_text("title,query\nWool rug,carpet\n")
    Path("rules.tsv").write_text("couch\tsofa\n")
    Path("queries.txt").write_text("couch\n\n=sofa\n")
    command = (
        "train shop.csv --column name -m text-encoder --label-column kind --pairs clicks.csv -l rules.tsv"
    )
    main([*command.split(), "-o", "out", "--baseline", "plain", "-q"])
    expected = train_text_encoder(PRODUCTS, "rules.tsv", None, [("carpet", "Wool rug")], labels)
    main(["embed", "out", "shop.csv", "--column", "name", "-o", "shop.npy"])
    assert np.array_equal(np.load("shop.npy"), expected.encode(PRODUCTS))
    assert "couch" not in load_pretrained("plain").tokens
    capsys.readouterr()
    main(["embed", "out", "queries.txt", "-o", "queries.tsv", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["zero vectors"] == 1
    table = np.loadtxt("queries.tsv", str, delimiter="\t", skiprows=1)
    assert table[:, 0].tolist() == ["couch", "", "'=sofa"]
    np.testing.assert_allclose(table[0, 1:].astype(float), expected.encode("sofa"), atol=1e-6)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train a.txt -o out --pretrained x", "--pretrained requires --model text-encoder"),
        ("train a.txt -o out -m text-encoder --window 3", "takes no window"),
        ("train a.txt -o project -m text-encoder", "is no text encoder"),
        ("embed project a.txt -o out.npy", "no model2vec model"),
        ("embed project a.txt -o out.json", "must end in .npy"),
    ],
)
def test_commands_reject_invalid_options(command, message, capsys):
    Path("a.txt").write_text("some text\n")
    Path("project").mkdir()
    Path("project/README.md").write_text("mine")
    with pytest.raises(SystemExit):
        main(command.split())
    assert message in capsys.readouterr().err and Path("project/README.md").read_text() == "mine"
