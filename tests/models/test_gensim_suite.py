"""The model tests from gensim's wheel, run against this package's classes."""

from types import SimpleNamespace

import pytest
from gensim.models import word2vec
from gensim.test import test_fasttext as subword_suite
from gensim.test import test_word2vec as suite

from gensim_lexicon import LexiconFastText, LexiconWord2Vec


class TokenizedLeeCorpus:
    """gensim's `LeeCorpus`, without tokenizing the file again on every pass."""

    def __iter__(self):
        return iter(suite.lee_corpus_list)


@pytest.fixture(autouse=True)
def patch_model_classes(monkeypatch, tmp_path):
    monkeypatch.setattr(suite, "word2vec", SimpleNamespace(**vars(word2vec) | {"Word2Vec": LexiconWord2Vec}))
    monkeypatch.setattr(suite, "LeeCorpus", TokenizedLeeCorpus)
    monkeypatch.setattr(subword_suite, "FT_gensim", LexiconFastText)
    for module in (suite, subword_suite):
        monkeypatch.setattr(module, "get_tmpfile", lambda name: str(tmp_path / name))


class TestWord2VecModel(suite.TestWord2VecModel):
    @pytest.mark.xfail(
        raises=TypeError, strict=True, reason="strings as sentences are an error, not a warning"
    )
    def test_build_vocab_warning(self):
        super().test_build_vocab_warning()

    @pytest.mark.slow
    def test_parallel(self):
        super().test_parallel()


@pytest.mark.slow
class TestFastTextModel(subword_suite.TestFastTextModel):
    pass


class TestFacebookFormat(subword_suite.SaveFacebookFormatModelTest):
    pass
