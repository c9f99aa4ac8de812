"""A vector for each sense of a word."""
