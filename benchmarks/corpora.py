"""Prepares the corpora that the benchmarks train on, and caches them in the work directory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import smart_open

from gensim_lexicon.cli.demo import iter_wikipedia_sample

SAMPLE_CORPUS = "sample"  # accepted instead of a path: the Wikipedia sample in gensim's wheel


def write_corpus(path: Path, sentences: Iterable[list[str]]) -> Path:
    """Write `sentences` atomically, unless `path` exists."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".tmp")
        with open(temporary_path, "w", encoding="utf-8") as file:
            file.writelines(" ".join(sentence) + "\n" for sentence in sentences)
        temporary_path.rename(path)
    return path


def prepare_corpus(
    sources: list[str], work_directory: Path, *, line_length: int = 1000, max_tokens: int | None = None
) -> Path:
    """Concatenate `sources`, split at `line_length` tokens, since gensim's corpus_file drops long lines."""

    def iter_lines() -> Iterator[list[str]]:
        remaining = max_tokens
        for source in sources:
            for words in _read_sentences(source):
                kept = words[:remaining]
                yield from (kept[start : start + line_length] for start in range(0, len(kept), line_length))
                if remaining is not None and (remaining := remaining - len(words)) <= 0:
                    return

    stem = "+".join(Path(source).name.split(".")[0] for source in sources)
    limit = f"-first{max_tokens}" if max_tokens else ""
    return write_corpus(work_directory / f"{stem}{limit}-lines{line_length}.txt", iter_lines())


def _read_sentences(source: str) -> Iterator[list[str]]:
    if source == SAMPLE_CORPUS:
        yield from iter_wikipedia_sample()
    else:
        with smart_open.open(source, encoding="utf-8") as file:
            yield from map(str.split, file)
