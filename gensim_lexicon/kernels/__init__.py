"""The compiled training loops. They take arrays, never a model or a lexicon."""
