"""Scores of word vectors on analogies and word similarity, with coverage and confidence intervals."""

from gensim_lexicon.evaluation.benchmarks import GOOGLE_ANALOGIES, SIMLEX999, WORDSIM353, compare, evaluate
from gensim_lexicon.evaluation.readers import read_analogies, read_similarity
from gensim_lexicon.evaluation.results import Accuracy, Analogies, Difference, Evaluation, Score

__all__ = [
    "GOOGLE_ANALOGIES",
    "SIMLEX999",
    "WORDSIM353",
    "Accuracy",
    "Analogies",
    "Difference",
    "Evaluation",
    "Score",
    "compare",
    "evaluate",
    "read_analogies",
    "read_similarity",
]
