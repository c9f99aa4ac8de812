"""The notations of a term: "type II" and "type-2" get the same words, and abbreviations are expanded."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

from gensim_lexicon.corpus.tokenization import Tokenization, Tokenizer
from gensim_lexicon.embedding.embedder import COMPOUND_SEPARATOR

# Each short form's long forms, most frequent first, with their counts relative to the first.
LongForms = dict[str, list[tuple[str, float]]]
Expansions = dict[str, float]  # each text's score multiplier

NOTATION_VERSION = 2  # Saved linkers record it. Version 1 only splits compounds.

ALPHANUMERIC_BOUNDARY = re.compile(r"(?<=\d)(?=[^\W\d]|[+#])|(?<=[^\W\d])(?=\d)")
DOTTED_ACRONYM = re.compile(r"[^\W\d]{1,2}(?:\.[^\W\d])+")
GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+")
# Comparisons, mathematical operators, currencies and a minus sign. A + or # after a letter is part of a word.
SYMBOL = re.compile(r"([<>!]=|[<>=%‰&°±÷§$¢-¥₠-⃀←-⇿∀-⋿♀♂♭-♯]|(?<![\w+#])[+#]|^-(?=\d))")
SYMBOL_VARIANTS = str.maketrans(
    {"≤": "<=", "⩽": "<=", "≦": "<=", "≥": ">=", "⩾": ">=", "≧": ">=", "≠": "!=", "−": "-"}
    | {symbol: unicodedata.normalize("NFKC", symbol) for symbol in "＃＄％＆＋＜＝＞"}
)
SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁺]+")
# Elsewhere, as in "trisomy X" or "X-linked", the letter is no numeral.
NUMERAL_X = re.compile(r"\b(type|factor|class|grade|stage|group|level|part|nerve)[ -]x\b", re.IGNORECASE)

ROMAN_UNITS = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"]
ROMAN_NUMERALS = {"x" * (number // 10) + ROMAN_UNITS[number % 10]: str(number) for number in range(1, 30)}
CARDINALS = "one two three four five six seven eight nine ten eleven twelve"
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
CANONICAL_TOKENS: dict[str, list[str]] = {
    "&": ["and"],
    **{numeral: [number] for numeral, number in ROMAN_NUMERALS.items() if numeral not in ("x", "xx")},
    **{
        numeral + subtype: [number, subtype]
        for numeral, number in ROMAN_NUMERALS.items()
        for subtype in "abcd"
        if numeral + subtype not in ("id", "via", "vic", "vid", "xia") and numeral not in ("x", "xx")
    },
    **{word: [str(number)] for number, word in enumerate(CARDINALS.split(), 1)},
    **{
        word: [str(number), {1: "st", 2: "nd", 3: "rd"}.get(number, "th")]
        for number, word in enumerate(ORDINALS.split(), 1)
    },
    **{
        letter: [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
GREEK_AFFIX = re.compile(r"(?<=[a-z]{2})(?=[α-ω])|(?<=[α-ω])(?=[a-z]{2})")  # as in TNFα, but not μg

LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
# Applied in order: plurals, then British spellings.
SPELLING_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=\w\w)ies$", "y"),
        (r"(?<=\w\w[^siu])s$", ""),
        (r"[ao]e(?=\w\w)|[æœ]", "e"),
        (r"(?<=\w\w\w)our", "or"),
        (r"(?<=\w\w[iy])s(?=e|ing|ation)", "z"),
        (r"(?<=\w\w[bt])re$", "er"),
    ]
]

MAX_LONG_FORMS = 3
FREQUENCY_EXPONENT = 0.05  # a long form with a relative frequency of 0.1 gets a multiplier of 0.89
COMPOUND_PATTERN = re.compile(r"\w+(?:[-/]\w+)*")
WORD_PATTERN = re.compile(r"\w+")


class TermNotation(NamedTuple):
    """The rules that turn a term into words."""

    tokenization: Tokenization
    version: int = NOTATION_VERSION

    def get_tokenizer(self) -> Tokenizer:
        """Return a function that needs no context beyond whitespace, so its results can be cached."""
        if self.version not in range(1, NOTATION_VERSION + 1):
            raise ValueError(f"the notation version is {self.version}; expected 1 to {NOTATION_VERSION}")
        split_compounds = partial(_split_compounds, self.tokenization.get_tokenizer())
        return split_compounds if self.version == 1 else partial(_tokenize_canonically, split_compounds)

    def rewrite_terms(self, terms: Iterable[str]) -> list[str]:
        """Apply the rules that depend on the previous word."""
        return [
            NUMERAL_X.sub(r"\1 10", term) if self.version > 1 and ("x" in term or "X" in term) else term
            for term in terms
        ]

    def get_spelling_key(self, word: str) -> str:
        """Return a string that is equal for a word's plural, British and unaccented spellings.

        Different words can share a key, so it applies only to words that are in no name.
        """
        if self.version > 1:
            word = LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", word))
            for pattern, replacement in SPELLING_RULES:
                word = pattern.sub(replacement, word)
        return word


def _split_compounds(tokenize: Tokenizer, text: str) -> list[str]:
    """Variants of a name often differ only in hyphens and possessives, so tokens are also split at those."""
    tokens = tokenize(text)
    if len(tokens) == 1 and tokens[0].isalnum():
        return tokens
    return [part for token in tokens for part in COMPOUND_SEPARATOR.split(token) if part]


def _tokenize_canonically(tokenize: Tokenizer, text: str) -> list[str]:
    if not text.isascii():
        text = text.translate(SYMBOL_VARIANTS)
        text = SUPERSCRIPT.sub(lambda match: f" {unicodedata.normalize('NFKC', match[0])} ", text)
    elif text.isalpha() and text.islower():  # the most frequent case
        return list(CANONICAL_TOKENS.get(text, [text]))
    tokens: list[str] = []
    for index, part in enumerate(SYMBOL.split(text)):  # symbols have the odd indices
        tokens += [part] if index % 2 else chain.from_iterable(map(_split_token, tokenize(part)))
    return [word for token in tokens for word in CANONICAL_TOKENS.get(token, [token])]


def _split_token(token: str) -> list[str]:
    if token.isascii() and token.isalpha():
        return [token]
    if DOTTED_ACRONYM.fullmatch(token) or GROUPED_DIGITS.fullmatch(token):
        return [re.sub("[.,]", "", token)]
    return ALPHANUMERIC_BOUNDARY.sub(" ", GREEK_AFFIX.sub(" ", token)).split()


def rank_long_forms(abbreviations: Mapping[str, Counter[str]]) -> LongForms:
    ranked = {short: counts.most_common(MAX_LONG_FORMS) for short, counts in abbreviations.items()}
    return {short: [(long, count / top[0][1]) for long, count in top] for short, top in ranked.items()}


class AbbreviationExpander:
    def __init__(self, long_forms: LongForms) -> None:
        self.long_forms = long_forms
        self._by_lowercase = {short.lower(): forms for short, forms in reversed(long_forms.items())}

    def expand_term(self, term: str) -> Expansions:
        """Return the term itself, followed by its expansions."""
        frequencies = {term: 1.0}
        if forms := self.long_forms.get(term.strip()) or self._by_lowercase.get(term.strip().lower()):
            for long, frequency in forms:
                frequencies.setdefault(self._replace_short_forms(long, 0)[0], frequency)
        elif self.long_forms and not term.islower():
            for rank in range(MAX_LONG_FORMS):
                expansion, frequency = self._replace_short_forms(term, rank)
                frequencies.setdefault(expansion, frequency)
                if expansion == term:
                    break
        return {text: frequency**FREQUENCY_EXPONENT for text, frequency in frequencies.items()}

    def _replace_short_forms(self, term: str, rank: int) -> tuple[str, float]:
        """Substitute each short form's long form of this `rank`, and return the lowest frequency used.

        A short form is dropped if the term already contains one of its long forms.
        """
        lowercase_term, frequencies = term.lower(), [1.0]

        def replace_match(match: re.Match[str]) -> str:
            short = match[0]
            forms = self.long_forms.get(short) or self.long_forms.get(short.removesuffix("s"))
            if not forms:
                return short if WORD_PATTERN.fullmatch(short) else WORD_PATTERN.sub(replace_match, short)
            if any(long.lower() in lowercase_term for long, _ in forms):
                return ""
            long, frequency = forms[min(rank, len(forms) - 1)]
            frequencies.append(frequency)
            return long

        return COMPOUND_PATTERN.sub(replace_match, term), min(frequencies)
