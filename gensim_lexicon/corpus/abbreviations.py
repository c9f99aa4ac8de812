"""Extracts parenthesized abbreviations, with a variant of the method of Schwartz and Hearst (2003)."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

# The first item in parentheses: "(HH)", "( HH )" or "(HH; MIM 235200)". One inside a word marks a formula.
PARENTHESIZED = re.compile(r"\((?<![^\s]\()\s*+([^();,]{2,120}+)(?:[;,][^()]{0,120}+)?\)")
CLAUSE_END = re.compile(r"[.;:!?]\s|[()\[\]=]")
WORD = re.compile(r"[^\W_]+")
FUNCTION_WORD = re.compile("an?|and|are|as|at|by|for|from|in|is|of|on|or|the|to|was|were|with")
MAX_SHORT_FORM_LENGTH = 10
CONTEXT_CHARACTERS = 200


def find_abbreviations(lines: Iterable[str]) -> dict[str, Counter[str]]:
    """Map each short form to the number of definitions of each of its long forms.

    `lines` keep their case and punctuation, as in `RawText.lines()`. Long forms that differ only in case are
    counted together, under the variant with the fewest capitals.
    """
    case_variants: dict[tuple[str, str], list[str]] = {}
    for line in lines:
        for short_form, long_form in iter_definitions(line):
            case_variants.setdefault((short_form, long_form.lower()), []).append(long_form)
    abbreviations: dict[str, Counter[str]] = {}
    for (short_form, _), variants in case_variants.items():
        long_form = min(variants, key=lambda variant: sum(map(str.isupper, variant)))
        abbreviations.setdefault(short_form, Counter())[long_form] = len(variants)
    return abbreviations


def iter_definitions(line: str) -> Iterator[tuple[str, str]]:
    """Yield (short form, long form) for each "long form (short form)" and "short form (long form)"."""
    for match in PARENTHESIZED.finditer(line):
        inside = match[1].split()
        context = line[max(match.start() - CONTEXT_CHARACTERS, 0) : match.start()]
        before = CLAUSE_END.split(context)[-1].split()
        text = " ".join(inside)
        if _is_short_form(inside) and (
            long_form := _match_long_form(text, before) or _match_permuted_initials(text, before)
        ):
            yield text, long_form
        # This order is rarer and prone to false positives, so the long form must fill the parentheses.
        elif _is_short_form(before[-1:]) and _match_long_form(before[-1], inside) == text:
            yield before[-1], text


def _is_short_form(words: list[str]) -> bool:
    """Accept one or two words with a capital. Title case marks a proper noun, except in a very short word."""
    text = " ".join(words)
    if not (len(words) <= 2 and 2 <= len(text) <= MAX_SHORT_FORM_LENGTH and text[0].isalnum()):
        return False
    is_proper_noun = len(text) > 4 and text.istitle() and text.replace(" ", "").isalpha()
    return text != text.lower() and not is_proper_noun and not re.search(r"[=<>%]", text)


def _match_long_form(short_form: str, words: list[str]) -> str | None:
    """Return a suffix of `words` with the letters of `short_form` as a subsequence.

    The first letter must start a word. An alignment scores 1 for each initial that it uses and -1 for each
    that it skips, so MM is "multiple myeloma" and not "myeloma". The shortest of the best is selected.
    """
    letters = [character for character in short_form.lower() if character.isalnum()]
    text = " ".join(words[-min(len(letters) + 5, 2 * len(letters)) :])
    lower = "".join(character.lower()[0] for character in text)  # "İ".lower() has two characters
    initials = {match.start() for match in WORD.finditer(lower) if not FUNCTION_WORD.fullmatch(match[0])}
    scores = {len(text): 0}  # the best score of the letters so far, by the offset of the leftmost
    for letter in reversed(letters):
        scores = {
            start: (start in initials)
            + max(
                score - sum(start < initial < end for initial in initials)
                for end, score in scores.items()
                if end > start
            )
            for start in range(max(scores, default=0))
            if lower[start] == letter
        }
    starts = [offset for offset in scores if not lower[:offset][-1:].isalnum()]
    if not starts:
        return None
    offset = max(starts, key=lambda offset: (scores[offset], offset))
    long_form = text[text.rfind(" ", 0, offset) + 1 :].strip("\"'“”‘’, ")
    is_valid = len(long_form) > len(short_form) + 1 and f" {short_form} " not in f" {long_form} "
    return long_form if is_valid else None


def _match_permuted_initials(short_form: str, words: list[str]) -> str | None:
    """Return the last `words` if their initials are a permutation, as in "myotonic dystrophy (DM)"."""
    words = words[-len(short_form) :]
    is_match = short_form.isupper() and sorted(word[0].upper() for word in words) == sorted(short_form)
    return " ".join(words) if is_match and min(map(len, words)) > 3 else None
