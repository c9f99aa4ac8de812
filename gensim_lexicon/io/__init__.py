"""File access: text decoding, atomic writes, tables, saved models and word vector formats."""
