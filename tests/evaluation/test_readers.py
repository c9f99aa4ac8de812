"""Benchmark files in the layouts that authors and spreadsheets produce."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gensim_lexicon.evaluation import read_analogies, read_similarity

LAYOUTS = {
    "gensim": "# Word 1\tWord 2\tHuman (mean)\nold\tnew\t1.5\ncar\tCafé\t9\n",
    "simlex": "word1\tword2\tPOS\tSimLex999\tconc(w1)\r\nold\tnew\tA\t1.5\t2.7\r\ncar\tCafé\tN\t9\t4.8\r\n",
    "simverb": "old\tnew\tV\t1.5\tANTONYMS\ncar\tCafé\tV\t9\tNONE",
    "men": "old new 1.500000\ncar Café 9.000000\n",
    "wordsim": "Word 1,Word 2,Human (mean),1,2\nold,new,1.5,1,2\ncar,Café,9,9,9\n",
    "rare words": "old\tnew\t1.5\t1\t2\ncar\tCafé\t9\t9\t9\t9\n",
    "spreadsheet": '\ufeffRatings;;\r\n;;\r\n"a";"b";"c"\r\n"old";"new";1,5\r\n;;\r\ncar;Café;9\r\n',
    "row numbers": ",a,b,c\n0,old,new,1.5\n1,car,Café,9\n",
    "spaced header": "Word 1\tWord 2\tHuman (mean)\nold\tnew\t1.5\ncar\tCafé\t9\n",
    "raters": "word1,word2,human1,human2,mean\nold,new,1,2,1.5\ncar,Café,8,10,9\n",
    "standard deviation first": "word1,word2,score_std,score\nold,new,0.5,1.5\ncar,Café,1,9\n",
    "parts of speech": "word1,pos1,word2,pos2,score\nold,a,new,a,1.5\ncar,n,Café,n,9\n",
    "headerless parts of speech": "1\told\ta\tnew\ta\t1.5\n2\tcar\tn\tCafé\tn\t9\n",
    "ids": "id,word1,word2,score\np1,old,new,1.5\np2,car,Café,9\n",
    "headerless ids": "p1,old,new,1.5\np2,car,Café,9\n",
    "second word first": "word2,word1,score\nnew,old,1.5\nCafé,car,9\n",
    "score first": "score,word1,word2\n1.5,old,new\n9,car,Café\n",
    "headerless score first": "1.5\told\tnew\n9\tcar\tCafé\n",
    "unused row": "#,word1,word2,score\n0,old,new,1.5\n1,car,Café,9\n2,,,\n",
    "concatenated files": "word1,word2,score\nold,new,1.5\nword1,word2,score\ncar,Café,9\n",
    "score last": "a,b,raters,score\nold,new,12,1.5\ncar,Café,11,9\n",
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "set.txt"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_similarity_layouts(file, layout):
    file.write_bytes(LAYOUTS[layout].encode())
    assert read_similarity(file) == [("old", "new", 1.5), ("car", "Café", 9)]


def test_phrases_and_numbers_are_words(file):
    file.write_text("apollo 11\tmoon 2 go\t3\n7\t8\t-1\n")
    assert read_similarity(file) == [("apollo 11", "moon 2 go", 3), ("7", "8", -1)]


WORDS = st.text(st.characters(categories=["Ll", "Lu", "Nd"]), min_size=1, max_size=6)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(WORDS, WORDS, st.floats(-100, 100)), min_size=1, max_size=5),
    st.sampled_from(["\t", ",", ";", " ", ", "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_similarity_round_trip(tmp_path_factory, pairs, delimiter, newline):
    file = tmp_path_factory.mktemp("pairs") / "set.txt"
    file.write_bytes(newline.join(delimiter.join(map(str, pair)) for pair in pairs).encode())
    assert read_similarity(file) == pairs


def test_analogy_sections(tmp_path):
    file = tmp_path / "mine.txt.gz"
    text = "\ufeffa b c d\r\n\r\n# note\r\n: two more words\r\nE\tf  g h\r\n:mine\r\ni j k l"
    file.write_bytes(gzip.compress(text.encode()))
    assert read_analogies(file) == {"mine": [tuple("abcd"), tuple("ijkl")], "two more words": [tuple("Efgh")]}


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_analogies, b": s\n\na b c\n", "line 3: expected four words"),
        (read_analogies, b": s\n", "no analogy questions"),
        (read_similarity, b"", "no line with two words"),
        (read_similarity, b"a\tb\t1\nc\td\n", "line 2: expected two words"),
        (read_similarity, b"a\tb\t1\nc\td\tnan\n", "line 2: expected two words"),
        (read_similarity, b"a\tb\t1\n\td\t2\n", "line 2: expected two words"),
        (read_similarity, b"a\tb\t1\ncaf\xe9\td\t2\n", "line 2: not UTF-8"),
        (read_similarity, b"a\tb\tn/a\nc\td\t2\n", "line 1: expected two words"),
        (read_similarity, b"w1,w2,score\na,b,\nc,d,2\n", "line 2: expected two words"),
        (read_similarity, b"a,b,1,5\nc,d,,6\n", "line 2: expected two words"),
        (read_similarity, b"0.4,1.5,2,a,b\n", "line 1: the two words must come before"),
        (read_similarity, b"bus,coach,about 7\nc,d,2\n", "line 1: expected two words"),
        (read_similarity, b"w1,w2,human1,human2\na,b,1,2\n", "line 1: cannot tell which"),
        (read_similarity, b"a\tb\t1,234\n", "line 1: '1,234' may have a decimal separator or a thousands"),
        (read_similarity, b"w1,w2,x,y\na,b,1,2\n", "line 1: cannot tell which"),
    ],
)
def test_errors_name_the_file_and_line(file, read, content, message):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=rf"set\.txt.*{message}"):
        read(file)
