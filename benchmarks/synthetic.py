"""Synthetic vectors, lexicons and lexicon files of any size, for timing."""

import gzip
import random
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from benchmarks.metrics import WordPair, read_test_pairs
from gensim_lexicon import Lexicon

PPDB_RELATIONS = ("Equivalence", "ForwardEntailment", "ReverseEntailment", "Exclusion", "OtherRelated")
# Each {} is filled with a random number.
PPDB_FEATURE_TEMPLATE = (
    "PPDB1.0Score={} -logp(LHS|e1)={} -logp(LHS|e2)={} -logp(e1|LHS)={} -logp(e1|e2)={} -logp(e1|e2,LHS)={} "
    "-logp(e2|LHS)={} -logp(e2|e1)={} -logp(e2|e1,LHS)={} AGigaSim={} Abstract=0 Adjacent=0 CharCountDiff=2 "
    "CharLogCR={} ContainsX=0 Equivalence={} Exclusion={} GlueRule=0 GoogleNgramSim=0 Identity=0 "
    "Independent={} Lex(e1|e2)=62.90141 Lex(e2|e1)=62.90141 Lexical=1 LogCount=0 MVLSASim=NA Monotonic=1 "
    "OtherRelated={} PhrasePenalty=1 RarityPenalty=0.13534 ForwardEntailment={} "
    "SourceTerminalsButNoTarget=0 SourceWords=1 TargetComplexity={} TargetFormality={} "
    "TargetTerminalsButNoSource=0 TargetWords=1 UnalignedSource=0 UnalignedTarget=0 WordCountDiff=0 "
    "WordLenDiff=2.00000 WordLogCR=0"
)


def build_keyed_vectors(words: list[str], vectors: Any) -> KeyedVectors:
    wv = KeyedVectors(len(vectors[0]))
    wv.add_vectors(words, vectors)
    return wv


def generate_words(count: int) -> list[str]:
    """Return the words of the test datasets, so that evaluation has work to do, followed by random ones."""
    rng, words = random.Random(0), dict.fromkeys(word for pair in read_test_pairs() for word in pair)
    while len(words) < count:
        words["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 12)))] = None
    return list(words)


def generate_vectors(words: list[str], vector_size: int, seed: int) -> KeyedVectors:
    rng = np.random.default_rng(seed)
    return build_keyed_vectors(words, rng.standard_normal((len(words), vector_size), np.float32))


def generate_pairs(words: list[str], count: int) -> list[WordPair]:
    rng = random.Random(1)
    return [(a, b) for a, b in (rng.sample(words, 2) for _ in range(count))]


def generate_lexicon(words: list[str]) -> Lexicon:
    """Return half as many pairs as `words`, of which 10% are antonyms."""
    pairs = enumerate(generate_pairs(words, len(words) // 2))
    return Lexicon.from_pairs((*pair, i % 7, "synonym" if i % 10 else "antonym") for i, pair in pairs)


def generate_glossary(words: list[str], concept_count: int) -> Lexicon:
    """Return a tree of concepts, each with a definition and three names, of which one is a phrase."""
    rng = random.Random(2)
    return Lexicon.from_concepts(
        {
            f"C{index}": {
                "names": [*rng.sample(words, 2), " ".join(rng.sample(words, 3))],
                "definition": " ".join(rng.sample(words, 8)),
                "links": {"hypernym": [f"C{index // 8}"]} if index else {},
            }
            for index in range(concept_count)
        }
    )


def write_lexicon_files(pairs: list[WordPair], directory: Path) -> dict[str, Path]:
    """Write `pairs` in several lexicon formats, and return the paths by format."""
    skos_header = "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n"
    formats = {  # filename, header, template of one pair
        "CSV": ("pairs.csv", "word,synonym,score\n", "{a},{b},3.{n}\n"),
        "Solr": ("synonyms.txt", "", "{a}, {b}\n"),
        "OBO": ("terms.obo", "", '[Term]\nid: T:{n}\nname: {a}\nsynonym: "{b}" EXACT []\n\n'),
        "SKOS": ("terms.ttl", skos_header, '<urn:t:{n}> s:prefLabel "{a}"; s:altLabel "{b}" .\n'),
    }
    paths = {}
    for name, (filename, header, template) in formats.items():
        body = "".join(template.format(a=a, b=b, n=index) for index, (a, b) in enumerate(pairs))
        paths[name] = directory / filename
        paths[name].write_text(header + body, encoding="utf-8")
    paths["PPDB"] = directory / "ppdb-2.0-generated.gz"
    with gzip.open(paths["PPDB"], "wt", encoding="utf-8", compresslevel=1) as file:
        file.writelines(_format_ppdb_lines(pairs))
    return paths


def _format_ppdb_lines(pairs: list[WordPair]) -> Iterator[str]:
    rng, field_count = random.Random(0), PPDB_FEATURE_TEMPLATE.count("{}")
    values = [f"{rng.uniform(0, 15):.5f}" for _ in range(100_000)]
    for word, paraphrase in pairs:
        score = f"PPDB2.0Score={rng.uniform(2, 6):.5f}"
        features = PPDB_FEATURE_TEMPLATE.format(*rng.choices(values, k=field_count))
        relation = rng.choice(PPDB_RELATIONS)
        yield f"[NN] ||| {word} ||| {paraphrase} ||| {score} {features} ||| 0-0 ||| {relation}\n"
