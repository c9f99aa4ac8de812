"""Tokenizes prose: lowercases it, strips punctuation, and segments scripts that have no spaces."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from functools import cache, partial
from itertools import chain, compress
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from gensim_lexicon.utils.validation import import_extra

Tokenizer = Callable[[str], list[str]]

RULES_VERSION = 3  # Saved vectors record the version of their corpus, so any change needs a new version.

# Characters that UAX 29 counts as part of a word, and Python counts as neither letters, digits nor marks.
WORD_SYMBOLS = (
    "\u02c2-\u02c5\u02d2-\u02d7\u02de\u02df\u02e5-\u02eb\u02ed\u02ef-\u02ff\u066b\u309b\u309c\u30a0"
    "\ua708-\ua716\ua720\ua721\ua789\ua78a\uab5b"
)
JOINERS = "\u200c\u200d\u180e"  # invisible, but part of the spelling in Persian, Indic scripts and Mongolian
BETWEEN_LETTERS = "\u055f\u2027\u2024\ufe52\uff0e\u203f\u2040\u2054\ufe33\ufe34\ufe4d-\ufe4f\uff3f"
BETWEEN_DIGITS = ",\u0589\u060c\u060d\u066c\u07f8\u2044\ufe10\ufe50\uff0c"
HEBREW = "\u05d0-\u05f2\u05b0-\u05bd\u05bf\u05c1\u05c2"  # letters and their points
QUOTED_HEBREW = re.compile(rf"'(?<![\w{HEBREW}]')([{HEBREW}]++)'(?!\w)")  # ends in a quote, not a geresh
CJK = "\u3000-\u9fff"  # Chinese and Japanese, where a full stop needs no space after it

CJK_FULL_STOP = re.compile(f"(?<=[{CJK}])\uff0e|\uff0e(?=[{CJK}])")
# NFKC would join these to a word or change a number, as in Tylenol™, 10² and 1½.
UNFOLDED_DECOMPOSITIONS = ("<super>", "<fraction>", "<circle>", "<noBreak>")
UNFOLDED_LETTER = re.compile("[\u0e00-\u0eff\u3131-\u318e]")  # standard spelling in Thai, Lao and Korean
LANGUAGE_SAMPLE_LENGTH = 64_000  # characters

# French, Italian and Catalan words that are elided before a vowel. Articles also elide before an acronym.
ARTICLES = "l|un|dell|all|dall|nell|sull|coll|quell|quest"
ELIDED_WORDS = (
    "[cdjmnstv]|qu|jusqu|lorsqu|puisqu|quoiqu|"
    "anch|bell|buon|ch|ciascun|com|cos|dev|dov|gl|mezz|nessun|qual|quand|quant|sant|senz|tutt"
)
ELISION = (
    rf"(?:{ARTICLES})(?='(?!(?:s|d|ll)\b)[^\W_])|(?:{ELIDED_WORDS})(?='(?!you\b)[aeiouhyà-æè-ïò-öù-üœ\d])"
)
INVERTED_PRONOUN = (
    r"(?:t-)?(?:je|tu|ils?|elles?|on|nous|(?<!rendez-)vous|ce|moi|toi|lui)\b(?!-)"  # as in "dit-il"
)
DOTLESS_I_LANGUAGES = ("tr", "az")  # in which I lowercases to ı
TURKISH_WORD = re.compile(r"\b[^\WıİğĞ]*+[ıİğĞ]\w*+")  # letters unique to those alphabets
# Per language, the pattern of the punctuation that may occur inside a word.
INFIX_PATTERNS: dict[str | None, str] = {
    None: "[-'.&_·]",
    "fr": rf"['.&_·]|-(?!{INVERTED_PRONOUN})",
    **dict.fromkeys(["it", *DOTLESS_I_LANGUAGES], "[-.&_·]"),
    **dict.fromkeys(["fi", "sv"], r"[-'.&_·]|(?<=\D):(?=\D)"),
}


HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
HIRAGANA, KATAKANA = "\u3041-\u309f", "\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
# Language -> (its letters, the length from which a run of them is a clause rather than a word).
SEGMENTED_LANGUAGES = {
    "zh": (HAN, 6),
    "ja": (HAN + HIRAGANA + KATAKANA, 6),
    "th": ("\u0e01-\u0e4e", 20),
    "lo": ("\u0e81-\u0ecd", 20),
    "km": ("\u1780-\u17d3", 20),
    "my": ("\u1000-\u103f", 25),
}
MIN_CLAUSE_FRACTION = 0.1  # of all characters. Quoted names and long words stay below it.
MIN_UNIQUE_CLAUSE_FRACTION, MIN_UNIQUE_CLAUSE_COUNT = 2 / 3, 100  # of a corpus's tokens


class Case(IntEnum):
    """The letter case of a word before lowercasing."""

    LOWER = 0
    TITLE = 1
    UPPER = 2  # any capital after the first letter, as in pH
    INITIAL = 3  # title case that may only mark the start of a sentence


class CaseCounts(NamedTuple):
    words: list[Hashable]
    counts: np.ndarray  # one row per word, and one column per Case


class Tokenization(NamedTuple):
    """Identifies a set of tokenization rules."""

    version: int = RULES_VERSION
    language: str | None = None

    @property
    def needs_segmenter(self) -> bool:
        """Whether words are found with a dictionary, because the language has no spaces between them."""
        return self.version >= 3 and self.language in SEGMENTED_LANGUAGES

    def get_tokenizer(self) -> Tokenizer:
        """Return a function that splits a text into lowercase, NFC-normalized tokens."""
        if self.version > RULES_VERSION:
            raise ValueError(
                f"these vectors use version {self.version} of the tokenization rules, "
                f"and this gensim_lexicon supports versions up to {RULES_VERSION}"
            )
        return _build_v1_tokenizer() if self.version == 1 else _build_tokenizer(self)


def choose_tokenization(texts: Iterable[object]) -> Tokenization:
    """Return the default rules, with a segmenter if the first strings in `texts` need one."""
    sample, length = [], 0
    for text in texts:
        sample.append(text[:LANGUAGE_SAMPLE_LENGTH] if isinstance(text, str) else "")
        if (length := length + len(sample[-1]) + 1) >= LANGUAGE_SAMPLE_LENGTH:
            break
    return Tokenization(language=detect_unsegmented_language(sample, [1] * len(sample)))


def parse_language_code(language: str | None) -> str | None:
    """Return "tr" for "tr", "TR" or "tr-TR"."""
    if language is None:
        return None
    if not isinstance(language, str) or not re.fullmatch(r"[A-Za-z]{2}([-_]\w+)*", language):
        raise ValueError(f"`language=` must be a two-letter code, such as tr or fr, not {language!r}")
    return language[:2].lower()


@cache
def _build_tokenizer(tokenization: Tokenization) -> Tokenizer:
    version, language = tokenization
    infixes = INFIX_PATTERNS.get(language, INFIX_PATTERNS[None])
    has_dotless_i = language in DOTLESS_I_LANGUAGES
    insert_spaces = build_segmenter(str(language)) if tokenization.needs_segmenter else str
    find_ascii = _compile_word_pattern("[a-z0-9]++", rf"{infixes}|(?<=\d),(?=\d)", ELISION).findall

    def tokenize(text: str) -> list[str]:
        if text.isascii() and not (has_dotless_i and "I" in text):
            text = text.lower()
        else:
            text = _fold_compatibility_forms(text) if version >= 3 else text
            text = insert_spaces(_normalize_text(text, has_dotless_i))
        if text.isalnum():
            return [text]
        words = []
        for chunk in text.split():  # most chunks are plain words, for which a regex is several times slower
            if (word := chunk.strip(',.;:()"')).isalnum():
                words.append(word)
            elif chunk.isascii():
                words += find_ascii(chunk)
            else:
                words += _compile_unicode_pattern(infixes).findall(chunk)
        return words

    return tokenize


def _compile_word_pattern(run: str, infix: str, first: str = "(?!)") -> re.Pattern[str]:
    """Match `first`, or else one or more `run`s separated by `infix`, with an optional trailing + or #."""
    return re.compile(rf"{first}|{run}(?:(?:{infix}){run})*+(?:[+#]{{1,2}}+(?![\w+#]))?")


@cache
def _compile_unicode_pattern(infixes: str) -> re.Pattern[str]:
    # Python's \w excludes combining marks, so it alone would split Indic and Arabic words.
    marks = (
        _format_ranges(_list_code_points("M", range(0x300, 0x1F000), range(0xE0100, 0xE01F0))) + WORD_SYMBOLS
    )
    geresh = f"(?<=[{HEBREW}])'"
    run = rf"[^\W_]++(?:(?:{geresh}|(?=[^ -~])[{marks}]++)[^\W_]*+|[{JOINERS}]++[^\W_]++)*+"
    others = rf"(?<=\d)[{BETWEEN_DIGITS}](?=\d)|(?<![{CJK}])[{BETWEEN_LETTERS}](?![{CJK}])"
    return _compile_word_pattern(run, rf'{infixes}|{others}|(?<=[{HEBREW}])"(?=[{HEBREW}])', ELISION)


def _normalize_text(text: str, has_dotless_i: bool) -> str:
    """Lowercase, normalize to NFC, and unify the variants of apostrophes, hyphens and quotation marks."""
    text = _build_variant_replacer()(text)
    if "'" in text:
        text = QUOTED_HEBREW.sub(r" \1 ", text)
    text = unicodedata.normalize("NFC", text)
    if "I" in text:
        text = text.replace("I", "ı") if has_dotless_i else TURKISH_WORD.sub(_replace_capital_i, text)
    # str.lower turns İ into i followed by a combining dot.
    return unicodedata.normalize("NFC", text.lower().replace("i\u0307", "i"))


def _fold_compatibility_forms(text: str) -> str:
    """Replace variants of width, font and position, ligatures and subscripts with their NFKC forms."""
    if unicodedata.is_normalized("NFKC", text):
        return text
    return "".join(map(_fold_character, CJK_FULL_STOP.sub(" ", text)))


@cache
def _fold_character(character: str) -> str:
    folded = unicodedata.normalize("NFKC", character)
    is_kept = unicodedata.decomposition(character).startswith(UNFOLDED_DECOMPOSITIONS)
    return character if is_kept or " " in folded or UNFOLDED_LETTER.match(character) else folded


def _replace_capital_i(word: re.Match[str]) -> str:
    return word[0].replace("I", "ı")


@cache
def _build_variant_replacer() -> Callable[[str], str]:
    format_codes = _list_code_points("Cf", range(0x1F000), range(0xE0000, 0xE0080))
    replacements = {chr(code): "" for code in format_codes if chr(code) not in JOINERS + "\u200b"}
    replacements |= dict.fromkeys("\u055b\u055c\u055e", "")  # Armenian writes its ! and ? inside the word
    replacements |= dict.fromkeys("’‘ʼ＇\u055a\u05f3", "'") | dict.fromkeys("‐‑\u058a\u05be", "-")
    replacements |= dict.fromkeys("“”\u05f4", '"')
    replacements |= {letter: unicodedata.normalize("NFKC", letter) for letter in "µﬀﬁﬂﬃﬄﬅﬆ"}
    variant = re.compile(
        f"[{_format_ranges(sorted(map(ord, replacements)))}]"
    )  # much faster than str.translate
    return partial(variant.sub, lambda match: replacements[match[0]])


@cache
def _build_v1_tokenizer() -> Tokenizer:
    """Return the tokenizer of version 1, which saved vectors may still use."""
    replacements = str.maketrans("’ʼ‐‑", "''--", "\xad\ufeff\u2060")
    marks = _format_ranges(_list_code_points("M", range(0x300, 0x1F000)))
    run = rf"[^\W_]++(?:[{marks}]++[^\W_]*+|[\u200c\u200d]++[^\W_]++)*+"
    find = _compile_word_pattern(run, r"[-'.&_·״]|(?<=\d),(?=\d)").findall

    def tokenize(text: str) -> list[str]:
        text = text.lower()
        if not text.isascii():
            text = unicodedata.normalize("NFC", text.translate(replacements))
        return [text] if text.isalnum() else find(text)

    return tokenize


def _list_code_points(category: str, *blocks: Iterable[int]) -> list[int]:
    return [code for code in chain(*blocks) if unicodedata.category(chr(code)).startswith(category)]


def _format_ranges(codes: list[int]) -> str:
    """Format sorted code points as the ranges of a regex character class."""
    code_set = set(codes)
    starts, ends = ([code for code in codes if code + step not in code_set] for step in (-1, 1))
    return "".join(f"{chr(first)}-{chr(last)}" for first, last in zip(starts, ends, strict=True))


def build_segmenter(language: str) -> Callable[[str], str]:
    """Return a function that inserts spaces around the words of every script that has none."""
    word_breaker = import_extra("icu4py.breakers", "segmentation").WordBreaker
    run = re.compile(f"[{''.join(letters for letters, _ in SEGMENTED_LANGUAGES.values())}]+")
    return partial(run.sub, lambda match: f" {' '.join(word_breaker(match[0], language))} ")


def detect_unsegmented_language(
    texts: Sequence[Any], counts: Sequence[int], min_fraction: float = MIN_CLAUSE_FRACTION
) -> str | None:
    """Return the language of `texts`, which occur `counts` times, if they need segmentation."""
    clause_lengths: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        if count and not text.isascii() and max(text) >= "\u0e01":
            for clause in _compile_clause_pattern().finditer(text):
                clause_lengths[str(clause.lastgroup)] += count * len(clause[0])
    if not clause_lengths or clause_lengths.total() < min_fraction * sum(map(mul, map(len, texts), counts)):
        return None
    return clause_lengths.most_common(1)[0][0]


def check_segmented(words: Sequence[Any], counts: Sequence[int]) -> None:
    """Reject a vocabulary whose `words` are clauses."""
    # Words exclude spaces and punctuation, which raises the fraction above that of the same text.
    if language := detect_unsegmented_language(words, counts, 2 * MIN_CLAUSE_FRACTION):
        raise ValueError(
            "the corpus has text with no spaces between its words, so clauses would become words. Segment "
            f"it first, or train a new model with `language={language!r}`, which segments it"
        )


def check_tokens_are_words(words: Sequence[Any], counts: np.ndarray) -> None:
    """Reject tokens that are unsegmented clauses. Unlike long names of products, most of those are unique."""
    is_unique = counts == 1
    if is_unique.sum() < max(MIN_UNIQUE_CLAUSE_FRACTION * counts.sum(), MIN_UNIQUE_CLAUSE_COUNT):
        return
    tokens = [word for word in compress(words, is_unique.tolist()) if isinstance(word, str)]
    if detect_unsegmented_language(tokens, [1] * len(tokens), 2 * MIN_CLAUSE_FRACTION):
        example = max(tokens[:10], key=len)[:30]
        raise ValueError(
            f"most of the corpus's tokens are clauses that occur once, such as {example!r}: the text has "
            "no spaces between its words. Read it with RawText, which segments it"
        )


@cache
def _compile_clause_pattern() -> re.Pattern[str]:
    """The group that matches is the language. A run of only katakana is a loanword, however long."""
    kana = HIRAGANA + KATAKANA
    conditions = {"zh": f"(?![{HAN}]*+[{kana}])", "ja": f"(?=[{KATAKANA}]*+[{HAN}{HIRAGANA}])"}
    return re.compile(
        "|".join(
            f"(?P<{language}>(?<![{letters}]){conditions.get(language, '')}[{letters}]{{{length},}})"
            for language, (letters, length) in SEGMENTED_LANGUAGES.items()
        )
    )
