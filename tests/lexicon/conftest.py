import pytest


@pytest.fixture
def write(tmp_path):
    """A function that writes text to a file without newline translation, and returns its path."""

    def write_file(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write_file


@pytest.fixture(scope="session")
def links():
    """A function that returns the set of a lexicon's (word, paraphrase) pairs."""
    return lambda lexicon: {pair[:2] for pair in lexicon}
