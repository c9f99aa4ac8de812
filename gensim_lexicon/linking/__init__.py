"""Links terms to the concepts of a lexicon."""

from gensim_lexicon.linking.linker import Linker, Match

__all__ = ["Linker", "Match"]
