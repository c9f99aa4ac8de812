"""Lexicons: reading and writing them, selecting their pairs, and binding those to a vocabulary.

The modules `matching`, `normalization` and `triples` load gensim, which is slow, so they are not imported
here.
"""

from gensim_lexicon.lexicon.binding import Binding, Coverage, bind_pairs
from gensim_lexicon.lexicon.concepts import Concept, ConceptTable
from gensim_lexicon.lexicon.lexicon import Lexicon, LexiconLike, as_lexicon
from gensim_lexicon.lexicon.pairs import DEFAULT_RELATIONS, Pair, Relation
from gensim_lexicon.lexicon.selection import (
    NoPairsError,
    Relations,
    Selection,
    Threshold,
    normalize_selection_settings,
    select_pairs,
)
from gensim_lexicon.lexicon.terms import to_phrase_key

__all__ = [
    "DEFAULT_RELATIONS",
    "Binding",
    "Concept",
    "ConceptTable",
    "Coverage",
    "Lexicon",
    "LexiconLike",
    "NoPairsError",
    "Pair",
    "Relation",
    "Relations",
    "Selection",
    "Threshold",
    "as_lexicon",
    "bind_pairs",
    "normalize_selection_settings",
    "select_pairs",
    "to_phrase_key",
]
