"""Synonyms that a lexicon lacks, and lexicon pairs that the corpus contradicts."""

from gensim_lexicon.suggestions.outliers import Doubt, doubtful_pairs
from gensim_lexicon.suggestions.review import merge_into_solr, read_review
from gensim_lexicon.suggestions.synonyms import Suggestion, Suggestions, suggest_synonyms

__all__ = [
    "Doubt",
    "Suggestion",
    "Suggestions",
    "doubtful_pairs",
    "merge_into_solr",
    "read_review",
    "suggest_synonyms",
]
