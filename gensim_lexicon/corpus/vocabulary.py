"""The vocabulary of a `KeyedVectors`: building it as gensim would, and mapping token ids to its indices."""

from collections.abc import Callable, Collection, Container, Hashable, Iterable
from functools import cached_property
from itertools import chain, filterfalse, repeat
from typing import Any, NamedTuple, Protocol

import numpy as np
from gensim.models import KeyedVectors
from gensim.utils import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP, keep_vocab_item

from gensim_lexicon.corpus.phrases import PhraseMerger, Phrases, filter_phrases
from gensim_lexicon.corpus.token_lists import TokenEncoder
from gensim_lexicon.corpus.word_table import PADDING, WordTable
from gensim_lexicon.utils.arrays import lookup_indices

TrimRule = Callable[[Any, int, int], int]


class HasVectors(Protocol):
    """A trained model, from this package or from gensim."""

    wv: KeyedVectors


type ModelOrVectors = HasVectors | KeyedVectors


def get_keyed_vectors(model: ModelOrVectors) -> KeyedVectors:
    wv = getattr(model, "wv", model)
    if not isinstance(wv, KeyedVectors):
        raise TypeError(f"expected a model or KeyedVectors, got {type(model).__name__}")
    return wv


def has_vector(wv: KeyedVectors, token: Hashable) -> bool:
    """Include vectors composed from n-grams. gensim's `token in wv` would treat an integer as an index."""
    return token in wv.key_to_index or (isinstance(token, str) and token in wv)


def compute_effective_min_count(counts: dict[Hashable, int], min_count: int, max_words: int | None) -> int:
    """Return the lowest threshold, at least `min_count`, that keeps at most `max_words` words."""
    if max_words is None:
        return min_count
    descending = sorted(counts.values(), reverse=True)
    return max(min_count, descending[max_words] + 1 if max_words < len(descending) else 1)


def trim_vocabulary(
    counts: dict[Hashable, int], min_count: int, rule: TrimRule | None, protected: Container[Hashable]
) -> dict[Hashable, int]:
    """Return the words that `rule` keeps or, by default, that reach `min_count` or are `protected`."""
    if rule is None and min(counts.values(), default=0) >= min_count:
        return counts
    if rule is None:
        return {word: count for word, count in counts.items() if count >= min_count or word in protected}
    rule = wrap_trim_rule(rule, protected)
    return {word: count for word, count in counts.items() if keep_vocab_item(word, count, min_count, rule)}


def wrap_trim_rule(rule: TrimRule | None, protected: Container[Hashable]) -> TrimRule:
    """Return a trim rule that keeps the `protected` words unless `rule` discards them."""

    def apply_rule(word: Hashable, count: int, min_count: int) -> int:
        decision = rule(word, count, min_count) if rule else RULE_DEFAULT
        return RULE_KEEP if word in protected and decision != RULE_DISCARD else decision

    return apply_rule


def make_empty_vocabulary_error(token_count: int, min_count: int) -> RuntimeError:
    return RuntimeError(
        f"the vocabulary is empty: the corpus has {token_count:,} tokens, "
        f"and no word is kept at `min_count={min_count}`"
    )


def sort_by_frequency(words: Iterable[Hashable], counts: np.ndarray) -> list[Hashable]:
    """Sort as gensim's `sort_by_descending_frequency` does: among ties, later words come first."""
    order = np.argsort(counts.astype(np.int64), kind="stable")[::-1]
    return list(map(list(words).__getitem__, order.tolist()))


def clear_words(wv: KeyedVectors) -> None:
    """Remove the words and their vectors, which new words would otherwise inherit."""
    wv.index_to_key, wv.key_to_index, wv.expandos = [], {}, {}
    wv.vectors = np.zeros((0, wv.vector_size), np.float32)


def add_words(wv: KeyedVectors, words: Collection[Hashable], raw_counts: dict[Hashable, int]) -> None:
    """Append those of `words` that are new, and add `raw_counts` to the count of every word in `wv`."""
    old_counts = wv.expandos.get("count", np.zeros(0, np.int64))
    # Create new containers, since reset_from lets models share the old ones.
    keys = wv.index_to_key = [*wv.index_to_key, *filterfalse(wv.key_to_index.__contains__, words)]
    wv.key_to_index = dict(zip(keys, range(len(keys)), strict=True))
    counts = np.array(list(map(raw_counts.get, keys, repeat(0))), None if words else old_counts.dtype)
    wv.expandos = {**wv.expandos, "count": counts + np.pad(old_counts, (0, len(wv) - len(old_counts)))}


def compute_keep_probabilities(counts: np.ndarray, sample: float) -> np.ndarray:
    """word2vec's subsampling formula. A `sample` below 1 is a fraction of the corpus; otherwise a count."""
    if not sample:
        return np.ones(len(counts))
    threshold = sample * counts.sum() if sample < 1 else int(sample * (3 + np.sqrt(5)) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmin((np.sqrt(counts / threshold) + 1) * (threshold / counts), 1)


def set_subsampling(wv: KeyedVectors, sample: float) -> None:
    """Set `sample_int` from the cumulative counts. gensim uses only the counts of the latest update."""
    probabilities = compute_keep_probabilities(wv.expandos["count"], sample)
    wv.expandos["sample_int"] = (probabilities * (2**32 - 1)).astype(np.uint32)


def compute_subsampled_counts(wv: KeyedVectors) -> np.ndarray:
    return wv.expandos["count"] * (wv.expandos["sample_int"] / 2**32)


def build_word_table(words: Iterable[Hashable]) -> WordTable:
    """Give `words` consecutive ids. A key that cannot occur in a file gets an invalid UTF-8 placeholder."""
    encoded_words = (
        word.encode(errors="surrogatepass")
        if isinstance(word, str) and word.split() == [word]
        else b"\xff%d" % index
        for index, word in enumerate(words)
    )
    table = WordTable()
    table.encode(b" ".join(encoded_words) + PADDING)
    return table


class FrozenWords(list[Hashable]):
    """A word list that will not grow, so that its encoders can be cached."""

    @cached_property
    def encoder(self) -> TokenEncoder:
        return TokenEncoder(self)

    @cached_property
    def word_table(self) -> WordTable:
        return build_word_table(self)


class IdMapping(NamedTuple):
    """Maps token ids, which index `words`, to a vocabulary. Any other word has the id len(words)."""

    words: list[Hashable]
    merger: PhraseMerger | None
    indices: np.ndarray  # the vocabulary index of each id, or -1


class VocabularyEncoding:
    """A vocabulary and its phrases, which must not be modified. It can serve any number of corpora."""

    def __init__(self, key_to_index: dict[Hashable, int], phrases: Phrases) -> None:
        self.key_to_index, self.phrases = key_to_index, filter_phrases(phrases, key_to_index)

    def build_mapping(self, words: list[Hashable], candidate_ids: np.ndarray | None = None) -> IdMapping:
        """Look up `candidate_ids` first, and skip the other words if those cover the vocabulary."""
        merger = PhraseMerger(self.phrases, words) if self.phrases else None
        indices = np.full(len(words) + 1, -1, np.int32)
        if candidate_ids is not None:
            indices[candidate_ids] = self._lookup_indices(map(words.__getitem__, candidate_ids.tolist()))
        if np.count_nonzero(indices >= 0) < len(self.key_to_index):
            indices[:-1] = self._lookup_indices(words)
        return IdMapping(words, merger, indices)

    @cached_property
    def default_mapping(self) -> IdMapping:
        """The mapping for a corpus that is not encoded yet: the vocabulary, then the words of its phrases."""
        return self.build_mapping(FrozenWords(dict.fromkeys(chain(self.key_to_index, *self.phrases))))

    def _lookup_indices(self, words: Iterable[Hashable]) -> np.ndarray:
        return lookup_indices(words, self.key_to_index)
