"""A synthetic language with topics, two suffixes and Zipfian frequencies, and a glossary for it."""

import numpy as np

from gensim_lexicon import Lexicon

TOPIC_COUNT, STEMS_PER_TOPIC, SUFFIXES = 12, 10, ["", "lar", "ik"]
PARTICLES = ["a", "o", "u"]  # one per suffix

_rng = np.random.default_rng(0)
STEMS = ["".join(_rng.choice(list("bcdefghmnpstv"), 6)) for _ in range(TOPIC_COUNT * STEMS_PER_TOPIC)]
STEMS = np.reshape(STEMS, (TOPIC_COUNT, STEMS_PER_TOPIC))


def _generate_sentence():
    weights = 1 / np.arange(2, STEMS_PER_TOPIC + 2)
    stems = _rng.choice(STEMS[_rng.integers(TOPIC_COUNT)], 5, p=weights / weights.sum())
    cases = _rng.choice(3, 5, p=[0.6, 0.25, 0.15])
    return [
        word
        for stem, case in zip(stems, cases, strict=True)
        for word in (PARTICLES[case], f"{stem}{SUFFIXES[case]}")
    ]


SENTENCES = [_generate_sentence() for _ in range(4000)]


def make_glossary():
    """In each topic, stems 0 and 1 are synonyms, with stem 2 as definition and stem 3 as hypernym."""
    concepts = {}
    for topic, stems in enumerate(STEMS.tolist()):
        links = {"hypernym": [f"{topic}-kind"]}
        concepts[f"{topic}"] = {"names": stems[:2], "definition": f"A {stems[2]}.", "links": links}
        concepts[f"{topic}-kind"] = {"names": [stems[3]]}
    return Lexicon.from_concepts(concepts)
