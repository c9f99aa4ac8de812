"""Evaluating a lexicon on its own held-out pairs, and tuning its threshold."""

from gensim_lexicon.tuning.held_out import Withheld, evaluate_lexicon
from gensim_lexicon.tuning.search import Trial, Tuning, tune_threshold

__all__ = ["Trial", "Tuning", "Withheld", "evaluate_lexicon", "tune_threshold"]
