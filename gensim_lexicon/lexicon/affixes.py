"""Learns affix rules from a vocabulary and its vectors (after Soricut and Och 2015).

A rule such as "ies" -> "y" is accepted if it relates many word pairs, most of which have similar vectors.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gensim_lexicon.utils.arrays import KeyIndexer, compute_offsets, compute_pair_products, concatenate_ranges

MIN_STEM_LENGTH, MAX_SUFFIX_LENGTH, MAX_BASE_SUFFIX_LENGTH = 3, 4, 2
RULE_VOCABULARY_SIZE = 20_000  # rules are learned from the first words, which are the most frequent
MIN_RULE_PAIRS, RULE_SAMPLE_SIZE = 20, 100
MIN_RULE_COSINE = 0.15  # for the median pair of a rule
# These two limits keep the cost linear when many keys share a stem, as tagged words and ids do.
MAX_BASES_PER_STEM, MAX_RULES_PER_AFFIX = 12, 6
HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # odd, and so invertible modulo 2 ** 64


class AffixRules:
    """Suffix or prefix rules, as (affix, base affix) pairs in descending order of frequency.

    They are learned from `words` and their centered unit vectors. Prefix rules are the suffix rules of the
    reversed words, and are stored reversed.
    """

    def __init__(self, words: Sequence[Hashable], unit_vectors: np.ndarray, is_prefix: bool = False) -> None:
        self._step = -1 if is_prefix else 1
        self.rules = _learn_rules(_split_words(words[:RULE_VOCABULARY_SIZE], self._step), unit_vectors)
        self._rules_by_affix: dict[str, list[tuple[int, str]]] = {}
        for index, (affix, base_affix) in enumerate(self.rules):
            if len(rules := self._rules_by_affix.setdefault(affix, [])) < MAX_RULES_PER_AFFIX:
                rules.append((index, base_affix))

    def iter_bases(self, word: Hashable) -> Iterator[tuple[int, str]]:
        """Yield the index of each rule that applies to `word`, with the base form that it produces."""
        text = word[:: self._step] if isinstance(word, str) else ""
        for length in range(1, min(MAX_SUFFIX_LENGTH, len(text) - MIN_STEM_LENGTH) + 1):
            for rule, base_affix in self._rules_by_affix.get(text[-length:], ()):
                yield rule, (text[:-length] + base_affix)[:: self._step]

    def find_pairs(self, words: Sequence[Hashable]) -> np.ndarray:
        """Return four rows: each inflected word's index, its base form's, their rule's, and a code point.

        The code point is that of the stem's letter next to the affix.
        """
        if not self.rules:
            return np.zeros((4, 0), np.int64)
        spellings, groups = _Spellings(words, self._step), list(self._rules_by_affix.values())
        word, stem_length = spellings.list_splits(range(1, MAX_SUFFIX_LENGTH + 1))
        affixes = _Spellings(list(self._rules_by_affix))
        group = _lookup_hashes(spellings.hash_suffixes(word, stem_length), affixes.hash_affixes())
        sizes = np.array(list(map(len, groups)))
        counts = sizes[group] * (group >= 0)
        entries = concatenate_ranges(compute_offsets(sizes)[group], counts)
        rule = np.array([rule for rules in groups for rule, _ in rules])[entries]
        word, stem_length = word.repeat(counts), stem_length.repeat(counts)
        base_affixes = _Spellings([base_affix for _, base_affix in self.rules]).hash_affixes()
        hashes = spellings.hash_stems(word, stem_length) + spellings.powers[stem_length] * base_affixes[rule]
        base = _lookup_hashes(hashes, spellings.hash_stems(np.arange(len(words)), spellings.lengths))
        letter = spellings.codes[spellings.starts[word] + stem_length - 1]
        return np.array([word, base, rule, letter])[:, base >= 0]


class _Spellings:
    """The code points of words, reversed if `step` is -1, and 64-bit polynomial hashes of their substrings.

    Hashes replace a Python loop over substrings, which would hold the GIL.
    """

    def __init__(self, words: Sequence[Hashable], step: int = 1) -> None:
        texts = [word if isinstance(word, str) else "" for word in words]
        self.lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self.starts, self.text = compute_offsets(self.lengths), "".join(texts[::step])[::step]
        self.codes = np.frombuffer(self.text.encode("utf-32-le", "surrogatepass"), np.uint32)
        self.powers = np.cumprod(np.full(self.lengths.max(initial=0) + 1, HASH_MULTIPLIER, np.uint64))
        positions = np.arange(len(self.codes)) - self.starts[:-1].repeat(self.lengths)
        self._sums = np.cumulative_sum((self.codes + 1) * self.powers[positions], include_initial=True)

    def list_splits(self, suffix_lengths: range) -> tuple[np.ndarray, np.ndarray]:
        """Return the word and the stem length of each split that leaves a long enough stem."""
        words = np.flatnonzero(self.lengths)
        # Numbers that differ in their outer digits are not inflections of one word.
        words = words[~np.strings.isdigit(self.codes[self.starts[words + 1] - 1].view("U1"))]
        stem_lengths = self.lengths[words] - np.array(suffix_lengths)[:, None]
        is_valid = stem_lengths >= MIN_STEM_LENGTH
        return words[np.nonzero(is_valid)[1]], stem_lengths[is_valid]

    def hash_stems(self, words: np.ndarray, stem_lengths: np.ndarray) -> np.ndarray:
        starts = self.starts[words]
        return self._sums[starts + stem_lengths] - self._sums[starts]

    def hash_suffixes(self, words: np.ndarray, stem_lengths: np.ndarray) -> np.ndarray:
        """A word's hash is its stem's, plus `powers[stem_length]` times its suffix's."""
        inverses = np.cumprod(np.full(len(self.powers), pow(HASH_MULTIPLIER, -1, 2**64), np.uint64))
        differences = self._sums[self.starts[words + 1]] - self._sums[self.starts[words] + stem_lengths]
        return differences * inverses[stem_lengths]

    def hash_affixes(self) -> np.ndarray:
        """Return the hash that each word has as a suffix."""
        return self.hash_suffixes(np.arange(len(self.lengths)), np.zeros_like(self.lengths))


def _lookup_hashes(queries: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return the index in `hashes` of each query, or -1."""
    order = np.argsort(hashes)
    indices = order[hashes[order].searchsorted(queries).clip(max=len(hashes) - 1)]
    return np.where(hashes[indices] == queries, indices, -1)


class _Splits(NamedTuple):
    """Every split of a word into a suffix and a stem that another word shares, sorted by stem."""

    word: np.ndarray
    stem: np.ndarray
    suffix: np.ndarray  # indices into `suffixes`
    suffixes: list[str]


def _split_words(words: Sequence[Hashable], step: int) -> _Splits:
    spellings = _Spellings(words, step)
    word, stem_length = spellings.list_splits(range(MAX_SUFFIX_LENGTH + 1))
    _, stem = np.unique(spellings.hash_stems(word, stem_length), return_inverse=True)
    has_base = np.bincount(stem, spellings.lengths[word] - stem_length <= MAX_BASE_SUFFIX_LENGTH) > 0
    shared = np.flatnonzero((has_base & (np.bincount(stem) > 1))[stem])
    shared = shared[np.argsort(stem[shared], kind="stable")]
    word, stem_length = word[shared], stem_length[shared]
    _, first, suffix = np.unique(spellings.hash_suffixes(word, stem_length), True, return_inverse=True)
    starts, ends = spellings.starts[word] + stem_length, spellings.starts[word + 1]
    suffixes = [spellings.text[start:end] for start, end in np.c_[starts, ends][first].tolist()]
    return _Splits(word, stem[shared], suffix, suffixes)


def _learn_rules(splits: _Splits, unit_vectors: np.ndarray) -> list[tuple[str, str]]:
    inflected, base = _find_candidate_pairs(splits)
    keys = splits.suffix[inflected].astype(np.int64) * len(splits.suffixes) + splits.suffix[base]
    # Order each rule's pairs by a hash, so that its sample has both frequent and rare words.
    order = np.lexsort([splits.word[inflected] * 0x9E3779B1 % 2**32, keys])
    keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_RULE_PAIRS)]
    keys, starts, counts = keys[frequent], starts[frequent], np.minimum(counts[frequent], RULE_SAMPLE_SIZE)
    sample = order[concatenate_ranges(starts, counts)]
    left, right = splits.word[inflected[sample]], splits.word[base[sample]]
    is_similar = compute_pair_products(unit_vectors, left, unit_vectors, right) > MIN_RULE_COSINE
    keys = keys[2 * np.bincount(np.repeat(np.arange(len(keys)), counts), is_similar, len(keys)) > counts]
    suffixes = splits.suffixes
    return [(suffixes[key // len(suffixes)], suffixes[key % len(suffixes)]) for key in keys.tolist()]


def _find_candidate_pairs(splits: _Splits) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of splits whose stem is the two words' longest common prefix."""
    suffixes = splits.suffixes
    order = sorted(range(len(suffixes)), key=lambda i: (len(suffixes[i]), suffixes[i]))
    rank = np.argsort(order)[splits.suffix]
    initial = KeyIndexer().encode_keys(suffix[:1] for suffix in suffixes)[splits.suffix]
    is_short = np.array([len(suffix) <= MAX_BASE_SUFFIX_LENGTH for suffix in suffixes], bool)[splits.suffix]
    bases = np.flatnonzero(is_short)
    starts, ends = (splits.stem[bases].searchsorted(splits.stem, side) for side in ("left", "right"))
    counts = np.minimum(ends - starts, MAX_BASES_PER_STEM)
    inflected, base = np.repeat(np.arange(len(counts)), counts), bases[concatenate_ranges(starts, counts)]
    mask = (rank[inflected] > rank[base]) & (initial[inflected] != initial[base])
    return inflected[mask], base[mask]
