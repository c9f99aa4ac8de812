"""Wordnets, from a database directory, a zip archive, WN-LMF and the wn package."""

import gzip
import zipfile

import pytest
import wn

from gensim_lexicon.lexicon import Lexicon, select_pairs
from gensim_lexicon.lexicon.readers.wordnet_database import restore_princeton_ids

DATABASE = {
    "data.noun": """  1 A licence
00000001 06 n 02 car 0 auto 0 001 @ 00000003 n 0000 | a motor vehicle; has wheels; "a red car"; "drive" - Anon
00000002 06 n 02 car 1 railway_car 0 000 | a gloss
00000003 06 n 01 vehicle 0 001 ~ 00000001 n 0000 | a gloss
""",
    "index.noun": """auto n 1 0 1 0 00000001
car n 2 1 @ 2 2 00000001 00000002
railway_car n 1 0 1 0 00000002
vehicle n 1 0 1 0 00000003
""",
    "data.adj": """00000001 00 a 02 hot(a) 0 warm 0 002 ! 00000002 a 0101 & 00000003 s 0000 | a gloss
00000002 00 a 01 cold 0 001 ! 00000001 a 0101 | a gloss
00000003 00 s 02 hot 0 spicy 0 001 & 00000001 a 0000 | a gloss
""",
    "index.adj": """cold a 1 0 1 0 00000002
hot a 2 0 2 0 00000001 00000003
spicy a 1 0 1 0 00000003
warm a 1 0 1 0 00000001
""",
    "cntlist.rev": "car%1:06:00:: 1 17\ncar%1:06:01:: 2 1\nhot%5:00:00:hot(a):00 2 1\n",
} | dict.fromkeys(["data.verb", "index.verb", "data.adv", "index.adv"], "")

LMF = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE LexicalResource SYSTEM "http://globalwordnet.github.io/schemas/WN-LMF-1.0.dtd">
<LexicalResource xmlns:dc="http://purl.org/dc/elements/1.1/">
<Lexicon id="tiny" label="Tiny" language="es" email="" license="" version="1">
{lexical_entries}
<Synset id="s1" ili="" partOfSpeech="n"><Definition>de motor</Definition>
<SynsetRelation relType="hypernym" target="s3"/><Example>un coche rojo</Example></Synset>
<Synset id="s2" ili="" partOfSpeech="n"/><Synset id="s3" ili="" partOfSpeech="n"/>
</Lexicon></LexicalResource>"""
SENSES = {
    "coche": '<Sense id="a" synset="s1"><Count>3</Count></Sense><Sense id="b" synset="s2"/>',
    "auto": '<Sense id="c" synset="s1"><SenseRelation relType="antonym" target="e"/></Sense>',
    "vagón": '<Sense id="d" synset="s2"/>',
    "vehículo": '<Sense id="e" synset="s3"/>',
}


@pytest.fixture
def database_directory(write, tmp_path):
    for name, text in DATABASE.items():
        write(name, text)
    return tmp_path


def format_lmf(senses_by_word):
    entries = (
        f'<LexicalEntry id="w{number}"><Lemma writtenForm="{word}" partOfSpeech="n"/>{senses}</LexicalEntry>'
        for number, (word, senses) in enumerate(senses_by_word.items())
    )
    return LMF.format(lexical_entries="".join(entries))


def get_scores(lexicon, word):
    return {(pair.paraphrase, pair.relation): pair.score for pair in lexicon[word]}


def test_debian_offsets_are_restored_to_princeton_ids():
    unmoved = ["00612841-v", "02423183-v", "01681307-a", "02084071-n"]
    debian, princeton = ["00613036-v", "02422967-v", "01681478-a"], ["00613018-v", "02422949-v", "01681477-a"]
    assert restore_princeton_ids(unmoved + debian) == unmoved + princeton
    assert restore_princeton_ids(unmoved + princeton) == unmoved + princeton


def test_scores_follow_the_dominant_sense(database_directory):
    lexicon = Lexicon.from_wordnet(database_directory, hypernym_weight=0.5)
    dominant_weight = 18 / 19.5
    assert get_scores(lexicon, "car") == pytest.approx(
        {
            ("auto", "Equivalence"): dominant_weight,
            ("vehicle", "ForwardEntailment"): dominant_weight / 2,
            ("railway car", "Equivalence"): 1 - dominant_weight,
        },
        abs=1e-6,
    )
    assert get_scores(lexicon, "vehicle")["auto", "ReverseEntailment"] == 0.5
    assert "railway car" not in select_pairs(lexicon, 0.25).words
    assert "vehicle" not in Lexicon.from_wordnet(database_directory, hypernym_weight=0)


def test_synsets_are_concepts(database_directory):
    concepts = Lexicon.read(database_directory).concepts
    assert concepts["00000001-n"] == (
        {"car": 18 / 19.5, "auto": 1},
        "a motor vehicle; has wheels",
        {"hypernym": ("00000003-n",)},
        ("a red car", "drive"),
    )
    assert concepts["00000003-n"] == ({"vehicle": 1}, "a gloss", {}, ())
    assert concepts["00000001-a"].links == {"antonym": ("00000002-a",), "similar": ("00000003-a",)}
    assert list(concepts.named("hot")) == ["00000003-a", "00000001-a"]


def test_antonyms_and_satellites(database_directory):
    lexicon = Lexicon.read(database_directory)
    assert get_scores(lexicon, "hot") == {
        ("spicy", "Equivalence"): 0.6,
        ("warm", "Equivalence"): 0.4,
        ("cold", "Exclusion"): None,
    }
    assert get_scores(lexicon, "cold") == {("hot", "Exclusion"): None}
    assert lexicon.sources["wordnet"] is not None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("data.verb", "00000001 29 v 02 run\n", r"data\.verb, line 1"),
        ("index.noun", "", "truncated or inconsistent"),
    ],
)
def test_corrupt_database_is_an_error(database_directory, write, name, text, message):
    write(name, text)
    with pytest.raises(ValueError, match=message):
        Lexicon.from_wordnet(database_directory)


def test_directory_without_a_database_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"lacks data\.noun"):
        Lexicon.from_wordnet(tmp_path)


def test_wn_wordnet_is_read(write, tmp_path):
    wn.config.data_directory = tmp_path
    wn.add(path := write("tiny.xml", format_lmf(SENSES)), progress_handler=None)
    lexicon = Lexicon.from_wordnet(wn.Wordnet("tiny"), hypernym_weight=1)
    from_file = Lexicon.read(path, hypernym_weight=1)
    assert (set(from_file), from_file.concepts) == (set(lexicon), lexicon.concepts)
    assert get_scores(lexicon, "coche") == pytest.approx(
        {
            ("auto", "Equivalence"): 8 / 9,
            ("vehículo", "ForwardEntailment"): 8 / 9,
            ("vagón", "Equivalence"): 1 / 9,
        },
        abs=1e-6,
    )
    assert set(get_scores(lexicon, "auto")) == {("coche", "Equivalence"), ("vehículo", "Exclusion")}
    assert lexicon.concepts["s1"] == (
        {"coche": 8 / 9, "auto": 1},
        "de motor",
        {"antonym": ("s3",), "hypernym": ("s3",)},
        ("un coche rojo",),
    )


def test_lmf_of_a_newer_version_is_read_compressed_and_in_member_order(tmp_path):
    text = format_lmf(SENSES).replace("WN-LMF-1.0", "WN-LMF-1.9").replace('id="s1"', 'id="s1" members="c a"')
    (path := tmp_path / "tiny.xml.gz").write_bytes(gzip.compress(text.encode()))
    assert list(Lexicon.read(path).concepts["s1"].names) == ["auto", "coche"]


def test_lmf_languages_are_never_mixed(write, caplog):
    italian = format_lmf({"macchina": '<Sense id="i" synset="s1"/>'}).replace(
        'language="es"', 'language="it"'
    )
    text = format_lmf(SENSES).replace("</LexicalResource>", italian[italian.index("<Lexicon ") :])
    path = write("two.xml", text)
    assert set(Lexicon.read(path).names) == set(SENSES)
    assert "`language='it'`" in caplog.text
    assert Lexicon.read(path, language="it").names == ("macchina",)
    with pytest.raises(ValueError, match=r"no wordnet in 'fr', only in \['es', 'it'\]"):
        Lexicon.read(path, language="fr")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("</Lexicon>", "", "mismatched tag: line 9"), (' synset="s3"', "", "lacks a required attribute")],
)
def test_invalid_lmf_is_an_error(write, old, new, cause):
    with pytest.raises(ValueError, match=rf"a\.xml is not valid WN-LMF: .*{cause}"):
        Lexicon.read(write("a.xml", format_lmf(SENSES).replace(old, new)))


def test_zipped_database_equals_its_directory(database_directory):
    def write_archive(members):
        with zipfile.ZipFile(path := database_directory / "wordnet.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(f"wordnet/{name}", text)
        return path

    zipped, expected = Lexicon.read(write_archive(DATABASE)), Lexicon.read(database_directory)
    assert (list(zipped), zipped.concepts) == (list(expected), expected.concepts)
    with pytest.raises(ValueError, match=r"wordnet\.zip/wordnet/data\.verb, line 1"):
        Lexicon.read(write_archive(DATABASE | {"data.verb": "1 2\n"}))
    with pytest.raises(ValueError, match=r"zip archive.*Extract it first"):
        Lexicon.read(write_archive({"synonyms.txt": "a, b"}))


def test_lemma_markers_are_removed(write):
    lemmas = ["美丽+的", "GAP!", "PSEUDOGAP!", "C++语言", "+", "gap", "galore(ip)"]
    path = write("wn.tab", "".join(f"00000001-a\tlemma\t{lemma}\n" for lemma in lemmas))
    assert list(Lexicon.read(path).concepts["00000001-a"].names) == [
        "美丽的",
        "C++语言",
        "+",
        "gap",
        "galore",
    ]
