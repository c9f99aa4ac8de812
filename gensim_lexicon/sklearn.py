"""`embed` as a scikit-learn transformer. It is a separate module because scikit-learn is optional."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np

from gensim_lexicon.corpus import Sentences
from gensim_lexicon.corpus.texts import Texts, build_text_corpus
from gensim_lexicon.corpus.vocabulary import ModelOrVectors
from gensim_lexicon.embedding import embed
from gensim_lexicon.embedding.static import StaticModel
from gensim_lexicon.models.word2vec import LexiconWord2Vec
from gensim_lexicon.recipes.settings import TOPICAL_SETTINGS, train_with_token_budget
from gensim_lexicon.recipes.text_encoder import train_text_encoder
from gensim_lexicon.utils.validation import import_extra

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

type Vectors = ModelOrVectors | StaticModel


class TextEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Transforms texts into vectors. It is a drop-in replacement for `TfidfVectorizer`.

    Parameters
    ----------
    model : text encoder, any model, KeyedVectors or callable, optional
        A trained model, which `fit` does not modify and clones share. Or a function that `fit` calls on the
        texts, such as :func:`train_text_encoder` or :class:`Lsa`. By default `fit` trains skip-gram, on one
        thread.
    whiten : bool
        As for :func:`embed`.

    Attributes
    ----------
    model_ : model or KeyedVectors
        The vectors in use.

    Examples
    --------
    >>> from gensim_lexicon.sklearn import TextEmbedder
    >>> TextEmbedder().fit(["Cats purr.", "Dogs bark."] * 2).transform(["a cat or two cats"]).shape
    (1, 100)
    """

    def __init__(self, model: Vectors | Callable[..., Vectors] | None = None, *, whiten: bool = True) -> None:
        self.model, self.whiten = model, whiten

    def fit(self, X: Texts, y: object = None) -> Self:
        """Train on the texts, unless `model` is trained already.

        Parameters
        ----------
        X : iterable of str, or of lists of tokens
            The texts.
        y : object
            Ignored.

        Examples
        --------
        >>> from gensim_lexicon.sklearn import TextEmbedder
        >>> sorted(TextEmbedder().fit(["Cats purr."] * 2).model_.wv.index_to_key)
        ['cats', 'purr']
        """
        model = _train_skip_gram if self.model is None else self.model
        if callable(model):  # an encoder has its own tokenizer, which needs the original text
            is_encoder = getattr(model, "func", model) is train_text_encoder
            model = model(X if is_encoder else build_text_corpus(X))
        self._n_features_out = embed(model, []).shape[1]
        self.model_ = model
        return self

    def transform(self, X: Texts) -> np.ndarray:
        """Return the texts' vectors, as computed by :func:`embed`.

        Parameters
        ----------
        X : iterable of str, or of lists of tokens
            The texts.

        Examples
        --------
        >>> from gensim_lexicon.sklearn import TextEmbedder
        >>> TextEmbedder().fit(["Cats purr."] * 2).transform(["cats", "dogs"]).any(axis=1).tolist()
        [True, False]
        """
        check_is_fitted(self)
        return embed(self.model_, X, whiten=self.whiten)

    def fit_transform(self, X: Texts, y: object = None) -> np.ndarray:
        """Call `fit`, and then `transform`.

        Parameters
        ----------
        X, y
            As for `fit`. `X` may be a generator.

        Examples
        --------
        >>> from gensim_lexicon.sklearn import TextEmbedder
        >>> TextEmbedder().fit_transform("Cats purr." for _ in range(2)).shape
        (2, 100)
        """
        texts = list(X) if iter(X) is X else X
        return self.fit(texts).transform(texts)

    def __sklearn_clone__(self) -> Self:
        """Share `model`. A grid search makes many clones, and the default would deep-copy it each time."""
        template = copy(self)
        template.model = None
        return BaseEstimator.__sklearn_clone__(template).set_params(model=self.model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _train_skip_gram(corpus: Sentences) -> LexiconWord2Vec:
    model = LexiconWord2Vec(**TOPICAL_SETTINGS, workers=1, progress=False)  # one worker is deterministic
    model.build_vocab(corpus)
    train_with_token_budget(model, corpus)
    return model
