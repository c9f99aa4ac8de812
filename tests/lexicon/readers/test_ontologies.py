"""OBO, OWL and SKOS."""

import sys

import pyoxigraph
import pytest

from gensim_lexicon.lexicon import Lexicon
from tests.helpers.lexicon_samples import OBO, PREFIXES, RDF_XML, SKOS

OWL = r"""@prefix : <http://purl.obolibrary.org/obo/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix s: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix o: <http://www.geneontology.org/formats/oboInOwl#> .
:x.owl a owl:Ontology ; s:label "An ontology"@fr .
:RO_1 a owl:ObjectProperty ; s:label "found with" ; o:hasExactSynonym "within" .
:X_1 a owl:Class ; s:label "heart attack"@en ; :IAO_0000115 "A loss of blood." ; s:comment "A note" ;
    o:hasExactSynonym "\"MI\"!", "infarct" ; o:hasBroadSynonym "heart trouble" ; o:hasNarrowSynonym "STEMI" ;
    o:hasRelatedSynonym "coronary" ;
    s:subClassOf :X_3, [ a owl:Restriction ; owl:onProperty :RO_1 ; owl:someValuesFrom :X_4 ] .
:X_2 a owl:Class ; s:label "old" ; o:hasExactSynonym "gone" ; s:subClassOf :X_3 ; owl:deprecated true .
:X_3 a owl:Class ; s:label "disease" ; :IAO_0000115 "a definition that breaks the syntax" .
:X_4 a owl:Class ; s:label "tumor" ; o:hasExactSynonym "tumour", "oedema" .
"""


def test_obo_terms_become_concepts(write):
    lexicon = Lexicon.read(write("x.obo", OBO))
    assert dict(lexicon.concepts) == {
        "X:1": (
            {"heart attack": 1, '"MI"!': 1, "infarct": 1},
            "A loss of blood.",
            {"found_with": ("X:4",), "hypernym": ("X:3",)},
            (),
        ),
        "X:3": ({"disease": 1}, "a definition that breaks the syntax", {}, ()),
        "X:4": ({"tumor": 1, "tumour": 1, "oedema": 1}, None, {}, ()),
    }
    assert len(lexicon) == 12


def test_narrow_and_broad_synonyms_keep_their_direction(write):
    lexicon = Lexicon.from_obo(write("x.obo", OBO), scopes=["broad", "NARROW", "RELATED"])
    assert {pair.paraphrase: pair.relation for pair in lexicon["heart attack"]} == {
        "coronary": "Unlabelled",
        "heart trouble": "ForwardEntailment",
        "STEMI": "ReverseEntailment",
    }
    assert {pair.relation for pair in lexicon["STEMI"]} == {"ForwardEntailment"}
    assert list(lexicon.concepts["X:1"].names) == ["heart attack", "coronary"]
    with pytest.raises(ValueError, match="scopes must be"):
        Lexicon.from_obo(write("x.obo", OBO), scopes="close")


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("BROAD", "WIDE", 12),
        ('"infarct"', "infarct", 11),
        ("id: X:2\n", "", 18),
        ("[Annotation]", "Term", 25),
    ],
)
def test_obo_errors_give_the_line_number(write, old, new, line):
    with pytest.raises(ValueError, match=rf"x\.obo, line {line}: not valid OBO"):
        Lexicon.from_obo(write("x.obo", OBO.replace(old, new)))


@pytest.mark.parametrize("syntax", ["RDF_XML", "TURTLE", "N_TRIPLES", "JSON_LD"])
@pytest.mark.parametrize("name", ["x.owl", "download"])
def test_owl_matches_the_equivalent_obo(write, syntax, name):
    quads = pyoxigraph.parse(OWL, pyoxigraph.RdfFormat.TURTLE)
    text = pyoxigraph.serialize(quads, format=getattr(pyoxigraph.RdfFormat, syntax)).decode()
    for scopes in "EXACT", ["EXACT", "NARROW", "BROAD", "RELATED"]:
        expected = Lexicon.from_obo(write("x.obo", OBO), scopes=scopes, source=name)
        assert Lexicon.read(write(name, f"\ufeff{text}"), scopes=scopes) == expected


def test_skos_labels_are_filtered_by_language(write):
    path = write("x.ttl", SKOS)
    lexicon = Lexicon.from_skos(path, language="EN")
    assert lexicon.names == ("car", "motor", "automobile", "carr", "vehicle")
    assert lexicon.concepts["urn:x:1"][1:] == ("it drives", {"hypernym": ("urn:x:3",)}, ("a red car",))
    assert Lexicon.from_skos(path, language="de").words == ("Wagen", "Auto", "carr")


def test_rdfs_label_is_the_fallback_name(write):
    text = f'{PREFIXES}[] s:label "tumor" ; skos:altLabel "growth" ; s:comment "a lump" .'
    text += '<urn:me> s:label "Me" .'
    [concept] = Lexicon.read(write("x.ttl", text)).concepts.values()
    assert (list(concept.names), concept.definition) == (["tumor", "growth"], "a lump")


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16"])
def test_xml_encoding_declaration_and_entities_are_supported(write, encoding):
    prolog = f'<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE rdf:RDF [<!ENTITY x "urn:x:">]>'
    lexicon = Lexicon.read(write("x.rdf", prolog + RDF_XML.replace("urn:x:", "&x;"), encoding))
    assert list(lexicon.concepts["urn:x:1"].names) == ["café", "bistro"]


@pytest.mark.parametrize(
    ("text", "language", "message"),
    [
        (SKOS, None, "language='en'"),
        (SKOS, "fr", "only in"),
        (SKOS + "<a> <b> ; .", "en", "line 10"),
        (RDF_XML.removesuffix("</rdf:RDF>"), None, "line 6"),
        ('{"@context": "context.jsonld", "@id": "urn:x:1"}', None, "nothing is fetched"),
        ('<!DOCTYPE x [<!ENTITY x SYSTEM "other.txt">]>' + RDF_XML, None, "nothing is fetched"),
        ('<?xml version="1.0"?>\n<Ontology xmlns="urn:x"/>', None, "Save it as RDF/XML"),
    ],
    ids=range(7),
)
def test_rdf_errors_name_the_file_and_cause(write, text, language, message):
    with pytest.raises(ValueError, match=rf"x\.owl.*{message}"):
        Lexicon.from_owl(write("x.owl", text), language=language)


@pytest.mark.parametrize(
    ("library", "name", "extra"),
    [("pyoxigraph", "x.ttl", "skos"), ("pyoxigraph", "x.owl", "owl"), ("python_calamine", "x.xlsx", "excel")],
)
def test_missing_dependency_error_names_the_extra(write, monkeypatch, library, name, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        Lexicon.read(write(name, "PK\x03\x04"))


def test_definition_node_gives_its_value(write):
    value = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#value>"
    text = f'<urn:a> skos:prefLabel "oak"@en ; skos:definition [ {value} "ein Baum"@de, "a tree"@en ] .'
    assert Lexicon.read(write("a.ttl", PREFIXES + text)).concepts["urn:a"].definition == "a tree"


def test_unclosed_tags_in_cdata_do_not_count_as_nesting(write):
    text = RDF_XML.replace(" bistro ", f"<![CDATA[{'<' * 6000}]]>")
    assert Lexicon.read(write("a.rdf", text)).words == ("café", "<" * 6000)


def test_conditional_obo_link_is_skipped(write):
    links = 'is_a: A:2 {gci_filler="T:1", gci_relation="part_of"}\nrelationship: part_of A:2 {source="x"}'
    text = f"[Term]\nid: A:1\nname: a\n{links}\n[Term]\nid: A:2\nname: b\n"
    assert Lexicon.read(write("a.obo", text)).concepts["A:1"].links == {"part_of": ("A:2",)}


def test_unescaped_quote_does_not_truncate_obo_text(write):
    term = "[Term]\nid: A:1\nname: a\n"
    lexicon = Lexicon.read(write("a.obo", term + 'def: "Called "b" at times." [X:1]\n'))
    assert lexicon.concepts["A:1"].definition == 'Called "b" at times.'
    for clause in (
        'synonym: "2,2"-acid" EXACT []',
        'exact_synonym: "2"-acid" []',
        'synonym: "2"-[b]c" EXACT',
    ):
        with pytest.raises(ValueError, match=r"line 4: .*double quote inside a synonym must be escaped"):
            Lexicon.read(write("a.obo", term + clause))
