"""Corrupt, oversized and deeply nested files raise fast, clear errors, and nothing is fetched."""

import random
import socket

import pytest

from gensim_lexicon.evaluation import read_similarity
from gensim_lexicon.lexicon import Lexicon
from tests.helpers.lexicon_samples import MULTILINGUAL, MYTHES, OBO, OPENTHESAURUS, PROLOG, RDF_XML, SKOS

SAMPLES = {
    "pairs.csv": 'Our list\nword,synonym,score,type\na,"b c",1.5,antonym\n#d,e,,\n',
    "bare.tsv": "a\tb\t1,5\tsynonym\nc\td\t2\n",
    "glossary.csv": "id;term;synonyms;definition;broader\n1;a;b, c;x y;2\n2;d;['e'];z;\n",
    "written.csv": "word,paraphrase,score,lexicon_direction,lexicon_source,lexicon_concept,lexicon_field,"
    "lexicon_value\na,b,,one-way,s\n,,1,,,c,synonym,a\n,,2,,,c,synonym,b\n,,,,,c,link x,d\n",
    "synonyms.txt": "# c\na, b\\, c|0.5\nd, e => f\n",
    "x.obo": OBO,
    "x.ttl": SKOS.replace("@de", "@en"),
    "x.rdf": RDF_XML,
    "x.jsonld": '{"@id": "urn:a", "http://www.w3.org/2004/02/skos/core#prefLabel": ["a", "b\\"["]}',
    "groups.json": '[["a", "b"], ["c", "d"]]',
    "algolia.json": '[{"objectID": "1", "type": "oneWaySynonym", "input": "a", "synonyms": ["b"]}]',
    "graph.json": '{"graphs": [{"nodes": [{"id": "a", "lbl": "b", "meta": {"definition": {"val": "c"}}}]}]}',
    "th.dat": MYTHES,
    "de.txt": OPENTHESAURUS,
    "wn_s.pl": PROLOG,
    "wn.tab": MULTILINGUAL,
    "rated": "Title\nid,word1,word2,sd,score\n1,a,b,1,2.5\n2,c,d,1,3\n",
}
FUZZ_TOKENS = [*b'\n\t ,;|"\\#()[]{}<>:!=0a\xff', b"\n\n", b"=>", b"word", b"9" * 400]


def make_fuzzed_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        offset, token = rng.randrange(len(data) + 1), rng.choice(FUZZ_TOKENS)
        token = bytes([token]) if isinstance(token, int) else token
        data = data[:offset] + token * rng.randint(0, 1) + data[offset + rng.choice([0, 0, 1, 3, 20, 999]) :]
    return data


@pytest.mark.parametrize("name", SAMPLES)
def test_fuzzed_file_is_read_or_named_in_the_error(tmp_path, name, iteration_count=40):
    path, rng = tmp_path / name, random.Random(0)
    read = read_similarity if name == "rated" else Lexicon.read
    path.write_bytes(sample := SAMPLES[name].encode())
    assert read(path)
    for _ in range(iteration_count):
        path.write_bytes(data := make_fuzzed_bytes(sample, rng))
        try:
            read(path)
        except ValueError as error:
            assert str(path) in str(error), data


ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
OVERSIZED_FILES = {
    "entities.rdf": f'<!DOCTYPE r [<!ENTITY e0 "aaaaaaaaaa">{ENTITIES}]>{RDF_XML.replace("café", "&e9;")}',
    "nested.jsonld": '{"urn:p":' * 5000 + "1" + "}" * 5000,
    "nested.json": "[" * 1_000_000,
    "nested.owl": RDF_XML.partition("<skos:Concept")[0] + "<skos:Concept><skos:broader>" * 30_000,
    "groups_synonyms.txt": "".join(",".join(f"w{n + i}" for i in range(2000)) + "\n" for n in range(6)),
    "nested.ttl": "<urn:a> <urn:p> " + "<<( <urn:a> <urn:p> " * 5000,
    "brackets.ttl": "<urn:a> <urn:p> " + "(" * 501_000,
    "synonyms.txt": (",".join(map(str, range(2000))).join(["", " => ", "\n"])) * 26,
    "columns.csv": "a," * 20_000,
    "cells.csv": "a," * 16_000 + "\n" + "a,b\n" * 13_000,
    "group.csv": "word,synonyms\na," + ";".join(map(str, range(2001))),
    "openthesaurus.txt": "".join(";".join(map(str, range(n, n + 2000))) + "\n" for n in range(26)),
}


@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_file_is_rejected(write, name):
    with pytest.raises(ValueError, match=rf"{name}.*(limit|more than)"):
        Lexicon.read(write(name, OVERSIZED_FILES[name]))


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("x.obo", "[Term]"), ("ppdb-2.0-s", ""), ("x.rdf", RDF_XML.partition("café")[0])],
    ids=range(3),
)
def test_oversized_line_is_rejected(write, name, prefix):
    with pytest.raises(ValueError, match=r"line 2: the line exceeds the limit|a text node of more than"):
        Lexicon.read(write(name, f"{prefix}\n" + "a" * 17_500_000))


@pytest.mark.parametrize("name", ["x.csv", "x.obo", "x.ttl", "x.npz", "ppdb-2.0-s"])
def test_url_is_treated_as_a_local_path(tmp_path, monkeypatch, name):
    attempts = []

    def reject_connection(*arguments, **options):
        attempts.append(arguments)
        raise OSError("this test has no network")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", reject_connection)
    monkeypatch.setattr(socket.socket, "connect", reject_connection)
    with pytest.raises(FileNotFoundError):
        Lexicon.read(f"http://files.invalid/{name}")
    assert not attempts
