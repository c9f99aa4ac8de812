"""Enrichment on data that it was not designed for, and its cost."""

import lzma
import random
from collections.abc import Iterator
from functools import partial

import numpy as np
from gensim.models.word2vec import LineSentence

from benchmarks.context import Context
from benchmarks.harness import PAPER_SETTINGS, SEEDS, WORKERS, ResourceMeter, Timer, run_in_fork
from benchmarks.metrics import compute_scores
from benchmarks.synthetic import build_keyed_vectors
from benchmarks.tables import Row
from gensim_lexicon import Lexicon, LexiconWord2Vec, RawText, enrich
from tests.helpers.workloads import SMALL_WORKLOADS, compute_purity

FALSE_VARIANTS = ("beer", "bee"), ("ready", "reader"), ("beard", "bear"), ("secretary", "secret")


def tabulate_words(context: Context) -> Iterator[Row]:
    """Cases where a lexicon could do harm, with WordNet and one seed. They are unrelated words that look
    alike in wiki-17m, "king" in the WANDS furniture catalogue, and 4 million tokens of wiki-17m in which each
    word is replaced by two CJK characters, so that there are no affix rules.
    """

    def make_row(case: str, measure: str, raw: float, enriched: float) -> Row:
        return {"Case": case, "Measure": measure, "Raw": raw, "Enriched": enriched}

    model = context.load_paper_model()
    pairs = context.choose(FALSE_VARIANTS, smoke=[("the", "of")])
    vectors = model.wv, enrich(model, context.wordnet, workers=WORKERS)
    for word, other in pairs:
        yield make_row(
            "Look-alikes", f"Rank of {other} for {word}", *(wv.rank(word, other) for wv in vectors)
        )

    path = context.work_directory / "catalogue.txt"
    with lzma.open(context.data / "texts/wands/product.tsv.xz", "rt", encoding="utf-8") as file:
        path.write_text(
            "".join(
                " ".join(line.split()[1:]) + "\n" for line in file.readlines(context.choose(-1, smoke=10**6))
            ),
            "utf-8",
        )
    model = LexiconWord2Vec(RawText(path), lexicon=context.wordnet, workers=WORKERS)
    for other in ("queen", "twin"):
        ranks = (wv.rank("king", other) for wv in (model.trained_vectors(), model.wv))
        yield make_row("Catalogue", f"Rank of {other} for king", *ranks)

    raw, enriched = score_without_affixes(context)
    for measure, title in {
        "semantic": "Semantic analogies",
        "syntactic": "Syntactic analogies",
        "simlex999": "SimLex",
    }.items():
        yield make_row("No affixes", title, raw[measure], enriched[measure])


def score_without_affixes(context: Context) -> list[dict[str, float]]:
    """Return the scores of the raw and the enriched vectors. The lexicon is WordNet's groups of synonyms."""
    codes: dict[str, str] = {}

    def encode_word(word: str) -> str:
        index = len(codes)
        return codes.setdefault(word, chr(0x4E00 + index % 3001) + chr(0x4E00 + index * 7 % 2999))

    sentences = [
        list(map(encode_word, line)) for line in LineSentence(context.prepare_corpus(max_tokens=4_000_000))
    ]
    groups = (
        [codes[name] for name in concept.names if name in codes]
        for concept in context.wordnet.concepts.values()
    )
    model = LexiconWord2Vec(
        sentences, lexicon=Lexicon.from_groups(group for group in groups if len(group) > 1), workers=WORKERS
    )
    decoded = {code: word for word, code in codes.items()}
    words = [decoded[code] for code in model.wv.index_to_key]
    return [
        compute_scores(build_keyed_vectors(words, wv.vectors)) for wv in (model.trained_vectors(), model.wv)
    ]


def tabulate_non_text(context: Context) -> Iterator[Row]:
    """Purity on synthetic data that is not text: the percentage of an item's five nearest neighbors that are
    in its group, as means over three seeds. The lexicons have 60 or 1,000 pairs, of which one in ten is
    random.
    """
    for generate_data in context.choose(SMALL_WORKLOADS, smoke=SMALL_WORKLOADS[:1]):
        purities: dict[str, list[float]] = {}
        for seed in context.choose(SEEDS, smoke=SEEDS[:1]):
            data = generate_data(np.random.default_rng(seed))
            train = partial(LexiconWord2Vec, data.sentences, seed=seed, workers=WORKERS)
            for pair_count in (60, 1000):
                model = train(lexicon=generate_noisy_lexicon(data.groups, pair_count))
                for name, wv in {"raw": model.trained_vectors(), "enriched": model.wv}.items():
                    purities.setdefault(f"{pair_count:,} pairs, {name}", []).append(
                        compute_purity(wv, data.groups)
                    )
        name = generate_data.__name__.removeprefix("generate_").replace("_", " ").capitalize()
        yield {"Data": name} | {title: 100 * float(np.mean(values)) for title, values in purities.items()}


def generate_noisy_lexicon(groups: dict[str, int], pair_count: int) -> Lexicon:
    rng, items = random.Random(0), sorted(groups, key=groups.get)
    indices = rng.choices(range(len(items) - 1), k=pair_count)
    return Lexicon.from_groups(
        [items[index], rng.choice(items) if rng.random() < 0.1 else items[index + 1]] for index in indices
    )


def tabulate_cost(context: Context) -> Iterator[Row]:
    """The time and the added memory of `enrich`, including the matching of the lexicon. The first row is
    wiki-17m with WordNet, beside its training at the paper's settings. The others are synthetic, with 100
    dimensions and one concept for each word.
    """
    corpus, lexicon = context.prepare_corpus(), context.wordnet
    with Timer() as training:
        model = LexiconWord2Vec(
            corpus_file=corpus, lexicon=lexicon, enrich=False, workers=WORKERS, **PAPER_SETTINGS
        )
    with ResourceMeter() as meter:
        enrich(model, lexicon, workers=WORKERS)
    yield {
        "Words": len(model.wv),
        "Concepts": len(lexicon.concepts),
        "Seconds": meter.seconds,
        "Added memory, MB": round(meter.added_mb),
        "Time added to training, %": 100 * meter.seconds / training.seconds,
    }
    for count in context.choose((10_000, 100_000, 1_000_000), smoke=(2000,)):
        seconds, added_mb = context.run_cached(
            f"enrichment cost {count}", partial(run_in_fork, measure_cost, count)
        )
        yield {"Words": count, "Concepts": count, "Seconds": seconds, "Added memory, MB": round(added_mb)}


def measure_cost(word_count: int) -> tuple[float, float]:
    """Each stem has a plural. Each concept has two names, a 10-word definition and a link."""
    rng = np.random.default_rng(0)
    stems = list(map("".join, rng.choice(list("abcdefghijklmnop"), (word_count // 2, 11)).tolist()))
    words = np.array([stem + suffix for stem in stems for suffix in ("", "s")], object)
    vectors = rng.standard_normal((word_count, 100), np.float32)
    vectors[1::2] += vectors[::2]
    definitions = words[(word_count ** rng.random((word_count, 10))).astype(int) - 1].tolist()
    names = words[rng.integers(word_count, size=(word_count, 2))].tolist()
    parents = rng.integers(word_count, size=word_count).tolist()
    lexicon = Lexicon.from_concepts(
        {
            str(index): {
                "names": names[index],
                "definition": " ".join(definitions[index]),
                "links": {"hypernym": [str(parents[index])]},
            }
            for index in range(word_count)
        }
    )
    wv = build_keyed_vectors(words.tolist(), vectors)
    with ResourceMeter() as meter:
        enrich(wv, lexicon, workers=WORKERS)
    return meter.seconds, meter.added_mb
