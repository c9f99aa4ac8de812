"""CBOW and skip-gram, with negative sampling or hierarchical softmax."""
