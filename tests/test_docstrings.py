"""What `help` and an IDE show of each public name: real types, every parameter, and an example that runs."""

import doctest
import inspect
import re
from functools import cached_property

import pytest

import gensim_lexicon
from gensim_lexicon import evaluation
from gensim_lexicon.sklearn import TextEmbedder


def iter_public_members(cls):
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        if isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        member = getattr(member, "__func__", member)
        is_ours = inspect.isfunction(member) and member.__module__.startswith("gensim_lexicon")
        if is_ours and not name.startswith("_"):
            yield member


def is_gensim_step(function):
    """gensim calls these while it builds a vocabulary, and documents them."""
    steps = "scan_vocab prepare_vocab create_binary_tree make_cum_table init_weights update_weights"
    return function.__name__ in [*steps.split(), "estimate_memory"]


NAMES = [getattr(gensim_lexicon, name) for name in gensim_lexicon.__all__]
NAMES += [evaluation.read_analogies, evaluation.read_similarity, TextEmbedder]
METHODS = [member for cls in filter(inspect.isclass, NAMES) for member in iter_public_members(cls)]
PUBLIC = [item for item in dict.fromkeys(NAMES + METHODS) if not is_gensim_step(item)]

every_public_name = pytest.mark.parametrize("item", PUBLIC, ids=lambda item: item.__qualname__)


def get_parameters(item):
    if item in (gensim_lexicon.Lexicon, gensim_lexicon.Relation):  # users do not call their constructors
        return []
    return [p for p in inspect.signature(item).parameters.values() if p.name not in ("self", "cls")]


@every_public_name
def test_every_parameter_has_a_type_and_a_description(item):
    entries = re.findall(r"^([*\w, ]+)(?: :.*)?\n {4}\S", inspect.getdoc(item), re.MULTILINE)
    described = set(re.findall(r"\w+", " ".join(entries)))
    assert [p.name for p in get_parameters(item) if p.name not in described] == []
    untyped = [
        p for p in get_parameters(item) if p.kind != p.VAR_KEYWORD and str(p.annotation).endswith("Any")
    ]
    assert untyped == []


@every_public_name
def test_example_runs(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {name: getattr(gensim_lexicon, name) for name in gensim_lexicon.__all__}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(item), names, item.__qualname__, None, None)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.attempted and not result.failed
