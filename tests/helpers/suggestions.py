"""Small vocabularies with known geometry, for testing suggestions and outliers."""

import numpy as np
from gensim.models import KeyedVectors

from gensim_lexicon import Lexicon

# Pairs over the words of `make_planar_vectors`.
PLANAR_LEXICON = Lexicon.from_pairs([("auto", "car"), ("motor van", "fish")]) | Lexicon.from_pairs(
    [("walk", "car")], relation="Exclusion"
)


def make_planar_vectors():
    """Return two-dimensional vectors at fixed angles, in degrees."""
    angles = {"car": 0, "auto": 5, "motor_van": 12, "bus": 20, "rare": 1, "walk": 30, "fish": 120, "cod": 125}
    angles |= {"26.3": 2}
    radians = np.radians(list(angles.values()))
    return make_counted_vectors(angles, 3 * np.c_[np.cos(radians), np.sin(radians)])


def make_counted_vectors(keys, vectors):
    """Return KeyedVectors in which the word "rare" has a count of 2, and every other word 50."""
    wv = KeyedVectors(len(vectors[0]))
    wv.add_vectors(list(keys), np.array(vectors))
    wv.expandos["count"] = np.array([2 if word == "rare" else 50 for word in keys])
    return wv


def make_pseudowords(rng, count):
    return ["".join(rng.choices("bdfgklmnprtvz", k=3) + rng.choices("aeiou", k=3)) for _ in range(count)]
