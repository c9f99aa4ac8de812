"""The selection of a kernel build."""

import pytest

from gensim_lexicon import LexiconWord2Vec
from gensim_lexicon.kernels.builds import ENVIRONMENT_VARIABLE, choose_build, list_builds
from tests.helpers.builds import FASTEST_BUILD


def test_environment_variable_selects_the_build(monkeypatch):
    monkeypatch.delenv(ENVIRONMENT_VARIABLE, raising=False)
    assert choose_build(100) == FASTEST_BUILD
    assert choose_build(3) == "scalar"
    for name in list_builds():
        monkeypatch.setenv(ENVIRONMENT_VARIABLE, name)
        assert choose_build(100) == name
    monkeypatch.setenv(ENVIRONMENT_VARIABLE, "mmx")
    with pytest.raises(ValueError, match="GENSIM_LEXICON_KERNEL=mmx"):
        LexiconWord2Vec()
