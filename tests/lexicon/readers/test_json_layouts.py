"""JSON lexicons: mappings, groups, Algolia's export and OBO Graphs."""

import json

import pytest

from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.lexicon.readers import json_layouts

OBO_PREFIX = "http://purl.obolibrary.org/obo/"


@pytest.fixture
def read_document(write):
    return lambda document, **options: Lexicon.read(write("synonyms.json", json.dumps(document)), **options)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_mapping_and_groups_equal_their_in_memory_forms(read_document, links, is_wrapped):
    mapping, groups = {"sofa": ["couch", "day bed"], "synonyms": ["aliases"]}, [["a", "b", "c"], ["d", "e"]]
    for document, expected in ((mapping, Lexicon.from_dict(mapping)), (groups, Lexicon.from_groups(groups))):
        assert links(read_document({"synonyms": document} if is_wrapped else document)) == links(expected)


def test_algolia_types_keep_their_direction(read_document, links, caplog):
    entries = [
        {"objectID": "1", "type": "synonym", "synonyms": ["sofa", "couch"]},
        {"objectID": "2", "type": "oneWaySynonym", "input": "seat", "synonyms": ["stool"]},
        {"objectID": "3", "type": "altcorrection1", "word": "feet", "corrections": ["foot"]},
        {"objectID": "4", "type": "placeholder", "placeholder": "<size>", "replacements": ["S", "M"]},
    ]
    for document in (entries, {"hits": entries, "nbHits": 4}):
        lexicon = read_document(document)
        assert links(lexicon) == {("sofa", "couch"), ("couch", "sofa"), ("seat", "stool"), ("feet", "foot")}
        assert list(lexicon.concepts) == ["1"]
    assert "placeholder <size>" in caplog.text


def test_obo_graph_equals_its_obo_file(read_document, write):
    synonyms = [
        {"pred": f"has{scope}Synonym", "val": scope.lower()} for scope in ("Exact", "Broad", "Related")
    ]
    nodes = [
        {
            "id": f"{OBO_PREFIX}X_1",
            "lbl": "a",
            "meta": {"definition": {"val": "An a."}, "synonyms": synonyms},
        },
        {"id": f"{OBO_PREFIX}X_2", "lbl": "b", "type": "CLASS"},
        {"id": f"{OBO_PREFIX}X_3", "lbl": "old", "meta": {"deprecated": True}},
        {"id": f"{OBO_PREFIX}RO_1", "lbl": "found with", "type": "PROPERTY"},
    ]
    edges = [
        {"sub": f"{OBO_PREFIX}X_1", "pred": predicate, "obj": f"{OBO_PREFIX}X_2"}
        for predicate in ("is_a", f"{OBO_PREFIX}RO_1")
    ]
    obo = (
        '[Term]\nid: X:1\nname: a\ndef: "An a." []\nsynonym: "exact" EXACT []\nsynonym: "broad" BROAD []\n'
        "is_a: X:2\nrelationship: found_with X:2\n[Term]\nid: X:2\nname: b\n"
    )
    options = {"scopes": ["EXACT", "BROAD"], "source": "x"}
    lexicon = read_document({"graphs": [{"nodes": nodes, "edges": edges}]}, **options)
    expected = Lexicon.read(write("a.obo", obo), **options)
    assert (set(lexicon), lexicon.concepts) == (set(expected), expected.concepts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"name": "shop", "words": ["a", "b"]}', "layout other than .*in memory"),
        ('{"synonyms": ["a, b", "c => d"]}', "layout other than"),
        ('[{"term": "a", "type": "synonym"}]', "layout other than"),
        ('[["a", "b", 0.5]]', "entry 1: expected terms as strings"),
        ('{"a": ["b"], "a": ["c"]}', "repeats the key 'a'"),
        ('{"a": ["b"]\n"c": []}', "line 2: not valid JSON"),
        ('{"graphs": [{"nodes": [{"lbl": "a"}]}]}', "not valid OBO Graphs JSON: KeyError"),
        (f'{{"a": ["{"b" * 100}"]}}', "limit of 100 characters"),
    ],
)
def test_other_json_is_refused(write, monkeypatch, text, message):
    monkeypatch.setattr(json_layouts, "MAX_JSON_LENGTH", 100)
    with pytest.raises(ValueError, match=rf"synonyms\.json.*{message}"):
        Lexicon.read(write("synonyms.json", text))
