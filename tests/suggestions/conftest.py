import random

import pytest

from gensim_lexicon import LexiconWord2Vec, RawText
from tests.helpers.suggestions import make_planar_vectors, make_pseudowords


@pytest.fixture
def wv():
    return make_planar_vectors()


@pytest.fixture(scope="package")
def corpus_and_model(tmp_path_factory):
    """Raw text on 40 topics, each with its own context words and interchangeable names, and its model."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("corpus") / "manual.txt"
    synsets = [["sofa", "couch", "settee"], ["colour", "color"], ["filesystem", "file system"]]
    synsets += [["WAL", "write-ahead log"], ["telly", "flat screen"]]
    synsets += [[name] for name in make_pseudowords(rng, 35)]
    topics = [(names, make_pseudowords(rng, 8)) for names in synsets]
    lines = ["Changes go to the write-ahead log (WAL) first."] * 2
    for names, words in topics * 60:
        lines.append(
            "The {} {} {} {}, {}.".format(*rng.sample(words, 2), rng.choice(names), *rng.sample(words, 2))
        )
    path.write_text("\n".join(lines + ["The end of it."] * 3000))
    return path, LexiconWord2Vec(RawText(path), vector_size=24, epochs=20, sample=0, workers=1)
