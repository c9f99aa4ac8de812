"""Wordnets: a database directory or its zip archive, ``wn``, WN-LMF, Prolog, and multilingual tables.

Each source yields synsets, from which pairs are derived and scored by the dominance of their senses.
"""

import logging
import math
import os
import re
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gensim_lexicon.corpus.tokenization import HAN
from gensim_lexicon.io.file_types import detect_file_type
from gensim_lexicon.io.files import (
    BLOCK_SIZE,
    FilePath,
    NumberedLines,
    iter_numbered_lines,
    iter_text_blocks,
    make_line_error,
    skip_leading_comments,
)
from gensim_lexicon.lexicon.builder import ConceptBuilder, LexiconBuilder, expand_concepts, expand_links
from gensim_lexicon.lexicon.concepts import ANTONYM, HYPERNYM, ConceptTable
from gensim_lexicon.lexicon.pairs import (
    RELATION_CODES,
    Relation,
    build_pair_columns,
    is_member,
    pack_pair_keys,
    pack_symmetric_keys,
    unpack_pair_keys,
)
from gensim_lexicon.lexicon.readers.detection import HEAD_SIZE
from gensim_lexicon.lexicon.readers.wordnet_database import (
    ADJECTIVE_MARKER,
    WordPairs,
    format_synset_id,
    read_database,
    read_zipped_database,
)
from gensim_lexicon.lexicon.terms import normalize_whitespace
from gensim_lexicon.utils.arrays import KeyIndexer
from gensim_lexicon.utils.validation import import_extra

logger = logging.getLogger(__name__)

SCORE_DECIMALS = 6  # so that rounding error cannot move a sum of sense weights across a threshold

# Annotations in lemmas: a lexical gap, the + before a Chinese particle, and an adjective's position.
LEMMA_MARKER = re.compile(rf"^(?:PSEUDO)?GAP!$|(?<!\+)\+(?=[{HAN}])|(?<=\w){ADJECTIVE_MARKER.pattern}$")

# s(synset, word number, 'word', pos of speech, sense number, count), with '' for an apostrophe.
PROLOG_SENSE = re.compile(
    r"\s*s\(\s*(\d+)\s*,\s*\d+\s*,\s*'(.*)'\s*(?:,\s*\w\s*(?:,\s*(\d{1,9})\s*,\s*(\d{1,9})\s*)?)?\)"
)
# Synset, optional language, field type and text. A number precedes the text of a definition or example.
MULTILINGUAL_ROW = re.compile(r"(\d{8})-([nvasr])\t(?:([\w-]+):)?([\w:]+)\t(?:\d+\t(?=.))?([^\t]*)")
LMF_PROLOG = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE LexicalResource SYSTEM "https://globalwordnet.github.io/schemas/WN-LMF-{version}.dtd">\n'
)
LMF_ROOT_TAG = re.compile(r"<LexicalResource\b")


def read_wordnet(
    builder: LexiconBuilder, wordnet: Any, hypernym_weight: float, encoding: str, language: str | None = None
) -> None:
    if not 0 <= hypernym_weight <= 1:
        raise ValueError(f"hypernym_weight must be from 0 to 1, not {hypernym_weight!r}")
    if not isinstance(wordnet, str | os.PathLike):
        _add_synset_pairs(builder, *_read_wn_package(wordnet), hypernym_weight)
    elif (path := Path(wordnet).expanduser()).is_dir() or not path.exists():
        _add_synset_pairs(builder, *read_database(path), hypernym_weight)
    elif (file_type := detect_file_type(path, HEAD_SIZE).name) == "zip archive":
        _add_synset_pairs(builder, *read_zipped_database(path), hypernym_weight)
    elif file_type == "WN-LMF":
        _add_synset_pairs(builder, *_convert_lmf(*_load_lmf(wordnet, language, encoding)), hypernym_weight)
    else:
        first_line, lines = skip_leading_comments(iter_numbered_lines(wordnet, encoding), "#%")
        add_senses = add_prolog_senses if first_line.lstrip().startswith("s(") else _add_multilingual_senses
        add_senses(builder, wordnet, lines)


def _add_synset_pairs(
    builder: LexiconBuilder, table: ConceptTable, antonyms: WordPairs, hypernym_weight: float = 0
) -> None:
    builder.table = table
    words = builder.word_ids.encode_keys(table.names)[table.senses.name]
    source = builder.source_ids[builder.source]
    left, right = builder.word_ids.encode_keys(word for pair in antonyms for word in pair).reshape(-1, 2).T
    builder.add_block(
        build_pair_columns(left, right, math.nan, RELATION_CODES[Relation.EXCLUSION], source), True
    )
    antonym_keys = pack_symmetric_keys(left, right)

    scored = {Relation.EQUIVALENCE: _score_synonyms(table, words)}
    if hypernym_weight:
        scored[Relation.FORWARD_ENTAILMENT] = _score_hypernyms(table, words, hypernym_weight)
    for relation, (word, paraphrase, scores) in scored.items():
        columns = build_pair_columns(
            word, paraphrase, _round_scores(scores), RELATION_CODES[relation], source
        )
        builder.add_block(
            columns.take((word != paraphrase) & ~is_member(columns.pack_keys(), antonym_keys)), True
        )


def _score_synonyms(table: ConceptTable, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Score a pair by the overlap of its senses, summed so that several common senses outweigh one."""
    left, right = expand_concepts(table)
    keys = pack_pair_keys(np.minimum(words[left], words[right]), np.maximum(words[left], words[right]))
    keys, pairs = np.unique(keys, return_inverse=True)
    return *unpack_pair_keys(keys), np.bincount(
        pairs, np.minimum(table.sense_fractions[left], table.sense_fractions[right])
    )


def _score_hypernyms(
    table: ConceptTable, words: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    links = table.select_links(HYPERNYM)
    specific, general = expand_links(table, links.source, links.target)
    return (
        words[specific],
        words[general],
        weight * np.minimum(table.sense_fractions[specific], table.sense_fractions[general]),
    )


def _round_scores(scores: np.ndarray) -> np.ndarray:
    """Use Python's `round`: NumPy's multiplies first, and so rounds some ties incorrectly."""
    values, inverse = np.unique(scores, return_inverse=True)
    return np.array([round(score, SCORE_DECIMALS) for score in values.tolist()])[inverse]


def _normalize_lemma(text: str) -> str:
    """Return a lemma as it occurs in text, or an empty string for a lexical gap."""
    if "!" in text or "+" in text or "(" in text:
        text = LEMMA_MARKER.sub("", text.strip())
    return normalize_whitespace(text.replace("_", " "))


# Single files: WordNet's Prolog, which Elasticsearch also reads, and the Open Multilingual Wordnet's TSV


def add_prolog_senses(builder: LexiconBuilder, path: FilePath, lines: NumberedLines) -> None:
    for line_number, line in lines:
        if sense := PROLOG_SENSE.match(line):
            if word := _normalize_lemma(sense[2].replace("''", "'")):
                weight = int(sense[4] or 0) + 1 / (int(sense[3] or 1) or 1)
                builder.concepts.add_name(sense[1], word, weight)
        elif line.strip() and not line.startswith(("#", "%")):
            raise make_line_error(path, line_number, "expected a sense, such as s(100000001,1,'sofa',n,1,0).")
    _add_synset_pairs(builder, builder.concepts.build(), [])


def _add_multilingual_senses(builder: LexiconBuilder, path: FilePath, lines: NumberedLines) -> None:
    concepts, languages = builder.concepts, set()
    for line_number, line in lines:
        if not (row := MULTILINGUAL_ROW.match(line)):
            if line.strip() and not line.startswith("#"):
                raise make_line_error(
                    path,
                    line_number,
                    "expected a synset such as 02084071-n, a field type and a text, delimited by tabs",
                )
            continue
        offset, pos, language, field, text = row.groups()
        key = format_synset_id(offset, pos)
        if field == "lemma" and (word := _normalize_lemma(text)):
            concepts.add_name(key, word)
            languages.add(language)
        elif field in ("def", "exe"):
            (concepts.add_definition if field == "def" else concepts.add_example)(key, text)
    if len(languages := languages - {None}) > 1:
        raise ValueError(f"{path} mixes the languages {sorted(languages)}; use one file per language")
    _add_synset_pairs(builder, concepts.build(), [])


# WN-LMF and the wn package


def _load_lmf(path: FilePath, language: str | None, encoding: str) -> tuple[list[Any], list[Any]]:
    """Return the lexical entries and synsets in `language`, by default that of the file's first wordnet."""
    lexicons = _parse_lmf_lexicons(path, encoding)
    tags = list(dict.fromkeys(lexicon["language"].lower() for lexicon in lexicons))
    prefix = f"{language.lower()}-" if language else f"{tags[0].partition('-')[0]}-" if tags else ""
    other_tags = [tag for tag in tags if not f"{tag}-".startswith(prefix)]
    if tags and other_tags == tags:
        raise ValueError(f"{path} has no wordnet in {language!r}, only in {tags}")
    if other_tags and not language:
        logger.warning(
            "%s: read %r; for another of its languages, set `language=%r`", path, tags[0], other_tags[0]
        )
    selected = [lexicon for lexicon in lexicons if lexicon["language"].lower() not in other_tags]
    entries = [entry for lexicon in selected for entry in lexicon.get("entries", ())]
    if external_count := sum("writtenForm" not in entry.get("lemma", ()) for entry in entries):
        logger.warning(
            "%s: skipped entries whose lemma is in a wordnet that it extends: %d", path, external_count
        )
    synsets = [synset for lexicon in selected for synset in lexicon.get("synsets", ())]
    return [entry for entry in entries if "writtenForm" in entry.get("lemma", ())], synsets


def _parse_lmf_lexicons(path: FilePath, encoding: str) -> list[Any]:
    """wn needs an uncompressed UTF-8 file with an exact prolog, so it gets a copy that has one."""
    lmf = import_extra("wn.lmf", "wordnet")
    blocks = iter_text_blocks(path, encoding, split_length=BLOCK_SIZE)
    head = next(blocks)
    head += next(blocks, "")  # the first block may hold only the lines before a very long one
    start = root.start() if (root := LMF_ROOT_TAG.search(head)) else 0
    padding = "\n" * (head.count("\n", 0, start) - LMF_PROLOG.count("\n"))  # keeps the line numbers
    with TemporaryDirectory() as directory:
        with open(copy := Path(directory, "wordnet.xml"), "w", encoding="utf-8") as file:
            file.writelines([LMF_PROLOG.format(version=max(lmf.SUPPORTED_VERSIONS)), padding, head[start:]])
            file.writelines(blocks)
        try:
            return lmf.load(copy, progress_handler=None)["lexicons"]
        except (lmf.LMFError, AssertionError, KeyError, ValueError) as error:
            cause = str(error.__cause__ or error) or "an element lacks a required attribute"
            raise ValueError(f"{path} is not valid WN-LMF: {cause}") from error


def _read_wn_package(wordnet: Any) -> tuple[ConceptTable, WordPairs]:
    """Return the synsets and the antonym pairs."""
    if not hasattr(wordnet, "lexicons"):
        raise TypeError(f"expected a WordNet database directory or a wn.Wordnet, not {wordnet!r}")
    if len(languages := sorted({lexicon.language for lexicon in wordnet.lexicons()})) > 1:
        raise ValueError(f"the wordnet mixes the languages {languages}; choose one with wn.Wordnet(lang=...)")
    synsets = list(map(_export_synset, wordnet.synsets()))
    synset_ids = {sense_id: synset["id"] for synset in synsets for sense_id in synset["members"]}
    entries = [
        {
            "lemma": {"writtenForm": str(entry.lemma())},
            "senses": [_export_sense(sense, synset_ids.get(sense.id)) for sense in entry.senses()],
        }
        for entry in wordnet.words()
    ]
    return _convert_lmf(entries, synsets)


def _export_sense(sense: Any, synset_id: str | None) -> dict[str, Any]:
    counts = [{"value": count} for count in sense.counts()]
    return {"id": sense.id, "synset": synset_id, "counts": counts, "relations": _export_relations(sense)}


def _export_synset(synset: Any) -> dict[str, Any]:
    return {
        "id": synset.id,
        "members": [sense.id for sense in synset.senses()],
        "definitions": [{"text": synset.definition() or ""}],
        "examples": [{"text": example} for example in synset.examples()],
        "relations": _export_relations(synset),
    }


def _export_relations(item: Any) -> list[dict[str, str]]:
    return [
        {"relType": name, "target": target.id}
        for name, targets in item.relations().items()
        for target in targets
    ]


def _convert_lmf(entries: list[Any], synsets: list[Any]) -> tuple[ConceptTable, WordPairs]:
    """Return the synsets and the antonym pairs of records in the layout of ``wn.lmf``."""
    members: dict[str, list[tuple[str, float, str, str]]] = {}  # synset -> word, weight, sense id, entry id
    synset_ids: dict[str, str] = {}  # of each sense
    words: dict[str, list[str]] = {}  # of each sense and each synset
    for entry in entries:
        if word := _normalize_lemma(entry["lemma"]["writtenForm"]):
            for rank, sense in enumerate(entry.get("senses", ()), 1):
                if sense.get("synset"):  # otherwise it refers to a sense of another wordnet
                    count = sum(count["value"] for count in sense.get("counts", ()))
                    weight = count + 1 / (sense.get("n") or rank)
                    members.setdefault(sense["synset"], []).append(
                        (word, weight, sense["id"], entry.get("id"))
                    )
                    synset_ids[sense["id"]], words[sense["id"]] = sense["synset"], [word]
    concepts = ConceptBuilder(KeyIndexer())
    for synset in synsets:
        for definition in synset.get("definitions", ()):
            concepts.add_definition(synset["id"], definition["text"])
        for example in synset.get("examples", ()):
            concepts.add_example(synset["id"], example["text"])
        ranks = {member_id: rank for rank, member_id in enumerate(synset.get("members") or ())}
        # "members" gives the preferred order, as ids of either senses or entries.
        members.get(synset["id"], []).sort(key=lambda row: ranks.get(row[2], ranks.get(row[3], len(ranks))))
    for synset_id, rows in members.items():
        words[synset_id] = [row[0] for row in rows]
        concepts.add_names(synset_id, words[synset_id], [row[1] for row in rows])
    antonyms: WordPairs = []
    for item in chain(synsets, (sense for entry in entries for sense in entry.get("senses", ()))):
        for relation in item.get("relations", ()):
            source, link_type, target = item["id"], relation["relType"], relation["target"]
            concepts.add_link(synset_ids.get(source, source), link_type, synset_ids.get(target, target))
            if link_type == ANTONYM:
                antonyms += product(words.get(source, ()), words.get(target, ()))
    return concepts.build(), antonyms
