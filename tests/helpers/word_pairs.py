"""Compares lexicons by their words only."""


def collect_word_pairs(lexicon):
    """Return the set of (word, paraphrase) tuples, without scores, relations and sources."""
    return {pair[:2] for pair in lexicon}
