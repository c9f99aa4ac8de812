"""Reading and writing Solr synonym files, with Lucene's semantics."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.lexicon.readers.solr import SolrRule, parse_solr_rule


def test_groups_mappings_and_escapes_are_parsed(write, links):
    text = "\ufeff# a, b\r\n\r\ntv , telly|0.9,\r\ni-pod, i  pod => ipod, i-pod\r\nc#, a\\,b \\=> c\\\\\r\n"
    lexicon = Lexicon.from_solr(write("synonyms.txt", text))
    assert links(lexicon) == {
        *[("tv", "telly"), ("telly", "tv")],
        *[("i-pod", "ipod"), ("i pod", "ipod"), ("i pod", "i-pod")],
        *[("c#", "a,b => c\\"), ("a,b => c\\", "c#")],
    }
    assert [concept.name for concept in lexicon.concepts.values()] == ["tv", "c#"]


@pytest.mark.parametrize(
    ("line", "rule", "warning"),
    [
        ('inch, "', SolrRule(["inch", '"']), "quote"),
        ('"Law, Roman", code', SolrRule(['"Law', 'Roman"', "code"]), "quote"),
        ("c # => c sharp", SolrRule(["c #"], ["c sharp"]), "#"),
        ("a, b #note", SolrRule(["a", "b #note"]), "#"),
        (" # a, b", SolrRule(["# a", "b"]), "#"),
        ("tv, telly|0.9", SolrRule(["tv", "telly"]), "boost"),
        ("lamp -> light", SolrRule(["lamp -> light"]), "no pair"),
        ("a; b", SolrRule(["a; b"]), "no pair"),
        ("a =>", SolrRule(["a =>"]), "no pair"),
        ("a => ,", SolrRule(["a"], []), "no pair"),
    ],
)
def test_suspicious_syntax_follows_lucene_and_logs_a_warning(write, caplog, line, rule, warning):
    assert parse_solr_rule(line) == rule
    Lexicon.from_solr(write("synonyms.txt", f"x, y\n{line}\n"))
    [message] = caplog.messages
    assert "synonyms.txt, lines [2]" in message and warning in message


@pytest.mark.parametrize(
    ("rule", "message"),
    [("a => b => c", "one =>"), (",".join(map(str, range(2001))), "limit")],
    ids=["three sides", "huge"],
)
def test_errors_give_the_line_number(write, rule, message):
    with pytest.raises(ValueError, match=f"synonyms.txt, line 2: .*{message}"):
        Lexicon.from_solr(write("synonyms.txt", f"x, y\n{rule}\n"))


@pytest.mark.parametrize("intermediate_name", ["copy.npz", "copy.csv"])
def test_groups_and_replacements_survive_serialization(write, tmp_path, intermediate_name):
    text = "sofa, couch, settee\nteh, hte => the\ntv => tv, television\n"
    lexicon = Lexicon.read(write("synonyms.txt", text.upper())).map_words(str.lower)
    (lexicon.save if intermediate_name.endswith("npz") else lexicon.to_table)(tmp_path / intermediate_name)
    Lexicon.read(tmp_path / intermediate_name).to_solr(tmp_path / "out.txt")
    assert sorted((tmp_path / "out.txt").read_text().splitlines()) == sorted(text.splitlines())


def test_terms_that_lucene_rejects_are_omitted(tmp_path, caplog):
    lexicon = Lexicon.from_groups([["and", "&", "plus"], ["\x01", "one"], ["🍕", "pizza"]])
    (lexicon | Lexicon.from_pairs([("½", "half", 1), ("at", "@", 1)])).to_solr(tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text("utf-8") == "and, plus\n🍕, pizza\n"
    assert "left out 4 terms" in caplog.text


def compute_expansions(text):
    """Map each term that the rules change to its expansion in a query."""
    outputs = {}
    for rule in map(parse_solr_rule, text.splitlines()):
        for term in rule.inputs if rule.outputs or len(rule.inputs) > 1 else ():
            outputs.setdefault(term, set()).update(rule.outputs or rule.inputs)
    return {term: expansion for term, expansion in outputs.items() if expansion != {term}}


SIDE = st.lists(st.sampled_from(["a", "b", "c d", "e,f", "#g", "h=>", "i\\"]), min_size=1, max_size=3)


@given(st.lists(st.builds(SolrRule, SIDE, st.none() | SIDE), max_size=4))
def test_round_trip_preserves_expansions(tmp_path_factory, rules):
    path = tmp_path_factory.getbasetemp() / "synonyms.txt"
    path.write_text(text := "".join(f"{rule}\n" for rule in [*rules, SolrRule(["x", "y"])]))
    Lexicon.read(path).to_solr(path)
    assert compute_expansions(path.read_text()) == compute_expansions(text)
