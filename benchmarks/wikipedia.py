"""Builds a corpus from a Wikipedia dump: one article per line, in lower case, with digits spelled out."""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import smart_open
from gensim.corpora.wikicorpus import extract_pages, filter_wiki

from gensim_lexicon.io.atomic import open_atomic_writer

TEXT8_TOKEN_COUNT = 17_005_207
DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DIGIT_TRANSLATION = str.maketrans({str(digit): f" {name} " for digit, name in enumerate(DIGIT_NAMES)})


def tokenize_text(text: str) -> list[str]:
    """As in text8, every character other than a to z is a separator."""
    return re.findall("[a-z]+", text.lower().translate(DIGIT_TRANSLATION))


def iter_articles(dump: Path) -> Iterator[list[str]]:
    with smart_open.open(dump, "rb") as file:
        for title, text, _ in extract_pages(file, filter_namespaces=("0",)):
            if text and not text.lstrip().upper().startswith("#REDIRECT"):
                yield tokenize_text(f"{title} {filter_wiki(text)}")


def slice_tokens(lines: Iterable[list[str]], start: int, stop: int) -> Iterator[list[str]]:
    """Yield the parts of `lines` between the token offsets `start` and `stop`."""
    offset = 0
    for line in lines:
        if tokens := line[max(start - offset, 0) : stop - offset]:
            yield tokens
        offset += len(line)
        if offset >= stop:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path, help="a pages-articles XML file, optionally compressed")
    parser.add_argument("output", type=Path, help="compressed if its name ends in .gz, .bz2 or .xz")
    parser.add_argument("--tokens", type=int, default=TEXT8_TOKEN_COUNT, help="default: the size of text8")
    parser.add_argument("--skip", type=int, default=0, help="number of initial tokens to skip")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error(f"--tokens must be at least 1, not {arguments.tokens}")
    if arguments.skip < 0:
        parser.error(f"--skip must be at least 0, not {arguments.skip}")
    if not arguments.dump.is_file():
        parser.error(f"dump must be an existing file, not {arguments.dump}")
    if arguments.output.resolve() == arguments.dump.resolve():
        parser.error(f"output must differ from dump, but both are {arguments.dump}")
    lines = slice_tokens(iter_articles(arguments.dump), arguments.skip, arguments.skip + arguments.tokens)
    token_count = 0
    with open_atomic_writer(arguments.output, "w", encoding="utf-8") as file:
        for line in lines:
            file.write(" ".join(line) + "\n")
            token_count += len(line)
    print(f"Wrote {token_count:,} of {arguments.tokens:,} requested tokens to {arguments.output}")


if __name__ == "__main__":
    main()
