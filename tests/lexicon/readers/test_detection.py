"""Detection of a lexicon file's format."""

from typing import get_args

import pytest

from gensim_lexicon.lexicon import Lexicon
from gensim_lexicon.lexicon.readers.detection import READER_METHODS, detect_lexicon_format
from gensim_lexicon.utils.validation import LexiconFormat


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("ppdb-2.0-mine.CSV", "a,b\n", "table"),
        ("pack", "[NN] ||| a ||| b ||| x=1 ||| 0-0\n", "ppdb"),
        ("rules", "# mine\r\na, b\r\nc => d\r\n", "solr"),
        ("en_synonyms.txt", "a, b\n", "solr"),
        ("synonyms.txt", "Word,Synonyms\na,b\n", "table"),
        ("synonyms.txt", "a\tb, c\t1\n", "table"),
        ("synonyms.txt", "1:1, one to one\nc++, cpp|0.5\n", "solr"),
        ("synonyms.txt", '[["a", "b"]]', "json"),
        ("a.json", '{"@context": {}}', "skos"),
        ("a.xml", '<?xml version="1.0"?>\n<!DOCTYPE LexicalResource>', "wordnet"),
        ("terms.txt", "\ufeff[Term]\nid: X:1\n", "obo"),
    ],
)
def test_format_is_detected_from_the_name_or_content(write, name, text, format):
    assert detect_lexicon_format(write(name, text)) == format


@pytest.mark.parametrize(
    ("name", "text"), [("list.txt", "a,b,c\n"), ("synonyms.txt", "a b\n"), ("synonyms.txt", "a,b,0.5\n")]
)
def test_ambiguous_format_is_an_error(write, name, text):
    with pytest.raises(ValueError, match="format="):
        Lexicon.read(write(name, text))


@pytest.mark.parametrize(
    ("name", "text", "file_type"),
    [
        ("synonyms.yml", "sofa: [couch, settee]\n", "YAML"),
        ("synonyms.toml", 'sofa = ["couch", "settee"]\n', "TOML"),
        ("synonyms.xml", "<synonyms><group>sofa, couch</group></synonyms>", "XML"),
        ("synonyms.txt", "<synonyms><group>sofa, couch</group></synonyms>", "XML"),
        ("MRCONSO.RRF", "C0000001|ENG|P|L1|PF|S1|Y|A1||||X|PT|1|sofa|0|N||\n", "UMLS RRF"),
        (
            "assertions.csv",
            "/a/[/r/Synonym/,/c/en/a/,/c/en/b/]\t/r/Synonym\t/c/en/a\t/c/en/b\n",
            "ConceptNet",
        ),
        ("cilin.txt", "Bp26A01= 椅子 交椅\n", "Cilin"),
        ("cedict_ts.u8", "# A comment\n沙發 沙发 [sha1 fa1] /sofa/couch/\n", "CC-CEDICT"),
    ],
)
def test_unsupported_format_is_refused_by_name(write, name, text, file_type):
    with pytest.raises(ValueError, match=f"has the format {file_type},.*in memory.*Lexicon") as error:
        Lexicon.read(write(name, text))
    assert "format=" not in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "sofa: [couch, settee]\n",
        "sofa:\n  - couch, settee\n",
        "[synonyms]\nsofa = couch, settee\n",
        "<?php\nreturn [\n  'sofa' => 'couch',\n];\n",
        "1|sofa|couch, settee|\n",
    ],
)
def test_unknown_structure_is_not_read_as_solr(write, text):
    with pytest.raises(ValueError, match=r"cannot detect.*in memory"):
        Lexicon.read(write("synonyms.conf", text))


def test_read_dispatches_on_format_and_validates_arguments(write, tmp_path):
    assert tuple(READER_METHODS) == get_args(LexiconFormat)
    path = write("list.txt", "a,b,c\n")
    Lexicon.read(path, "Solr").save(tmp_path / "saved")
    assert len(Lexicon.read(tmp_path / "saved")) == 6
    with pytest.raises(ValueError, match="format must be"):
        Lexicon.read(path, "lucene")
    with pytest.raises(TypeError, match="takes no option 'language'"):
        Lexicon.read(path, "solr", language="en")
    with pytest.raises(FileNotFoundError):
        Lexicon.read(path.with_name("missing.txt"))
