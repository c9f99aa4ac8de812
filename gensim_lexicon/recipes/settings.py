"""Training settings that depend on corpus size, and the settings that a model accepts."""

from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

from gensim_lexicon.corpus import RawText, Sentences, TokenizedText
from gensim_lexicon.corpus.encoded import EncodedCorpus
from gensim_lexicon.io.files import get_uncompressed_name
from gensim_lexicon.models.cluster import Client, count_tokens_on_cluster
from gensim_lexicon.models.fasttext import LexiconFastText
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.utils.validation import check_integer

TOPICAL_SETTINGS: dict[str, Any] = {"sg": 1, "window": 10, "min_count": 2}  # learns topical similarity
MAX_SMALL_CORPUS_TOKENS = 20_000_000
MAX_SMALL_CORPUS_BYTES = (
    400_000_000  # a larger corpus is assumed not to be small, without counting its tokens
)
COMPRESSION_RATIO = 4


class EpochRule(NamedTuple):
    """A clipped power law from corpus size to epochs."""

    reference_tokens: int
    reference_epochs: int
    exponent: float
    min_epochs: int
    max_epochs: int

    def compute_epochs(self, token_count: int) -> int:
        epochs = self.reference_epochs * (self.reference_tokens / max(token_count, 1)) ** self.exponent
        return min(max(round(epochs), self.min_epochs), self.max_epochs)


# Trains on 5 million tokens in total, over all epochs.
TOKEN_BUDGET_RULE = EpochRule(5_000_000, 1, exponent=1, min_epochs=3, max_epochs=30)
# For word2vec and fastText, the best number of epochs falls as the square root of the corpus size.
CBOW_RULE = EpochRule(1_000_000, 30, exponent=0.5, min_epochs=5, max_epochs=60)
SKIP_GRAM_RULE = EpochRule(1_000_000, 20, exponent=0.5, min_epochs=5, max_epochs=40)
# Blending and enrichment remove much of the noise that more epochs would.
BLEND_RULE = EpochRule(1_000_000, 25, exponent=0.5, min_epochs=3, max_epochs=15)


def train_with_token_budget(
    model: LexiconWord2Vec | LexiconFastText, corpus: Any, epochs: int | None = None
) -> None:
    """Train a model whose vocabulary is built. By default, a smaller corpus gets more epochs."""
    token_count = model.corpus_total_words
    if epochs is None:
        epochs = TOKEN_BUDGET_RULE.compute_epochs(token_count)
    model.train(corpus, total_words=token_count, epochs=check_integer("epochs", epochs))


def choose_small_corpus_settings(token_count: int, skip_gram: bool) -> dict[str, Any]:
    """Return word2vec and fastText settings for a corpus that gensim's default of 5 epochs would underfit."""
    if not 0 < token_count <= MAX_SMALL_CORPUS_TOKENS:
        return {}
    if skip_gram:
        return {"epochs": SKIP_GRAM_RULE.compute_epochs(token_count), "sample": 3e-4}
    return {"epochs": CBOW_RULE.compute_epochs(token_count), "window": 8, "negative": 15, "sample": 3e-4}


def measure_small_corpus(
    corpus: RawText | TokenizedText, workers: int, client: Client
) -> tuple[Sentences, int]:
    """Return the corpus to train on and its token count. For large files and pipes, the count is 0."""
    sizes = (
        file.stat().st_size * (1 if get_uncompressed_name(file) == file.name else COMPRESSION_RATIO)
        for file in corpus.files
    )
    if not all(file.is_file() for file in corpus.files) or sum(sizes) > MAX_SMALL_CORPUS_BYTES:
        return corpus, 0
    if client is not None:
        return corpus, count_tokens_on_cluster(client, corpus)
    encoded = EncodedCorpus(corpus, workers)
    return encoded, encoded.total_words


def get_parameter_names(constructor: Callable[..., Any]) -> set[str]:
    """A joint model forwards `**settings` to `LexiconWord2Vec`, so it accepts those, except `injection`."""
    names = set(signature(constructor).parameters)
    return names | get_parameter_names(LexiconWord2Vec) - {"injection"} if "settings" in names else names
