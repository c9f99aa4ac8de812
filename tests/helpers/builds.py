"""The kernel builds that this machine can test."""

import pytest

from gensim_lexicon.kernels.builds import list_builds

FASTEST_BUILD = list_builds()[-1]

for_each_build = pytest.mark.parametrize("build", list_builds())
