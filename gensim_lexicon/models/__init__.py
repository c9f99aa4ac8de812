"""The model classes, with their vocabulary, training runs and saved files."""
