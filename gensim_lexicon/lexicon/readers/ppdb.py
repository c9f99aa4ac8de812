"""PPDB packs: ``[LHS] ||| phrase ||| paraphrase ||| features ||| alignment ||| relation``.

A 1.0 pack has neither a relation nor an overall score.
"""

import codecs
import math
from typing import Any

from gensim_lexicon.io.files import BLOCK_SIZE, MAX_LINE_LENGTH, FilePath, make_line_error, open_local
from gensim_lexicon.lexicon.builder import PPDB, PPDB_1, LexiconBuilder
from gensim_lexicon.lexicon.pairs import RELATION_CODES, Relation
from gensim_lexicon.lexicon.readers.ppdb_scan import scan_lines


def read_ppdb(builder: LexiconBuilder, path: FilePath, source: str | None) -> None:
    parser = _BlockParser(builder, source)
    with open_local(path, "rb") as file:
        while block := file.read(BLOCK_SIZE) + file.readline(MAX_LINE_LENGTH):
            if len(block) == BLOCK_SIZE + MAX_LINE_LENGTH:
                cause = f"the line exceeds the limit of {MAX_LINE_LENGTH:,} bytes"
                raise make_line_error(path, parser.line_count + block.count(b"\n", 0, BLOCK_SIZE) + 1, cause)
            try:
                parser.add_block(block)
            except ValueError:
                # Parse the block again, line by line, to find the line number.
                for line in block.split(b"\n"):
                    try:
                        parser.add_block(line + b"\n")
                    except ValueError as error:
                        raise make_line_error(path, parser.line_count + 1, error) from error
                raise


class _BlockParser:
    def __init__(self, builder: LexiconBuilder, source: str | None) -> None:
        self.builder = builder
        self.source = source
        self.line_count = 0
        self.expected_fields: dict[str, bool] = {}

    def add_block(self, block: bytes) -> None:
        (phrases, paraphrases, scores, relations), block_line_count = scan_lines(
            block.removeprefix(codecs.BOM_UTF8)
        )
        if phrases:
            if not (all(phrases) and all(paraphrases)):
                raise ValueError("the phrase or the paraphrase is empty")
            is_scored = self._check_field("PPDB2.0Score", scores)
            self._check_field("relation", relations)
            labels = {
                name: self.builder.relation if name is None else Relation(name) for name in set(relations)
            }
            codes = {name: RELATION_CODES[relation] for name, relation in labels.items()}
            self.builder.add_columns(
                phrases,
                paraphrases,
                _parse_scores(scores) if is_scored else [math.nan] * len(scores),
                list(map(codes.__getitem__, relations)),
                self.source or (PPDB if is_scored else PPDB_1),
            )
        self.line_count += block_line_count

    def _check_field(self, field: str, values: list[Any]) -> bool:
        """Return whether the first line has `field`. All lines must agree, which detects truncation."""
        is_expected = self.expected_fields.setdefault(field, values[0] is not None)
        if is_expected and not all(values):
            raise ValueError(f"the line has no {field}")
        if not is_expected and any(values):
            raise ValueError(f"the line has a {field}, but the first line has none")
        return is_expected


def _parse_scores(texts: list[str]) -> list[float]:
    scores = list(map(float, texts))
    if not all(map(math.isfinite, scores)):
        raise ValueError("the PPDB2.0Score is not a finite number")
    return scores
