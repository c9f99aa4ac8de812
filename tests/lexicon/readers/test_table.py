"""Lexicon tables in the layouts that users and spreadsheets produce."""

import pytest

from gensim_lexicon.lexicon import Lexicon

EXPECTED = {("café", "coffee shop", 4.25, "Equivalence"), ("null", "NA", 3.125, "ForwardEntailment")}
BODY = "café,coffee shop,4.25,Equivalence\nnull,NA,3.125,ForwardEntailment\n"
HEADER = "word,paraphrase,score,relation\n"
EQUIVALENT_TABLES = {
    "no header": BODY,
    "header": HEADER + BODY,
    "tabs": BODY.replace(",", "\t"),
    "bars": BODY.replace(",", "|"),
    "BOM and CRLF": "\ufeff" + (HEADER + BODY).replace("\n", "\r\n"),
    "CR": BODY.replace("\n", "\r"),
    "decimal commas": BODY.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": BODY.replace(",", "\t").replace(".", ","),
    "separator line": "sep=;\n" + BODY.replace(",", ";"),
    "title": "Word synonym list,,,\nExported, today\n,,,\n" + HEADER + BODY,
    "comment": "# word, paraphrase, score\n" + BODY.replace(",", "\t"),
    "empty rows": "\n" + BODY.replace("\n", "\n,,,\n \n"),
    "stray spaces": BODY.replace(",", " , ").replace("coffee shop", '"coffee \xa0shop"'),
    "case": HEADER.upper() + BODY.replace("Equivalence", "EQUIVALENCE").replace("dEnt", "d ent"),
    "empty outer columns": "".join(f",{line},\n" for line in BODY.splitlines()),
    "concatenated files": ("\ufeff" + HEADER + BODY) * 2,
    "decomposed accents": BODY.replace("é", "e\u0301"),
    "other columns": ',Relation,Notes,Synonym,Term,Weight\n0,Equivalence,"two\nlines",coffee shop,café,425%\n'
    "1,ForwardEntailment,,NA,null,3125e-3\n",
}


@pytest.mark.parametrize("text", EQUIVALENT_TABLES.values(), ids=EQUIVALENT_TABLES)
def test_equivalent_tables_give_equal_pairs(write, text):
    assert {pair[:4] for pair in Lexicon.from_table(write("t.csv", text))} == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nc\n", "line 2: expected a word and a paraphrase"),
        ("a,b,1\n\nc,d,high\n", "line 3: the score 'high'"),
        ("a,b,1,cousin\n", "line 1: 'cousin' is not a relation"),
        ("word,synonym\na,b,c\n", "line 2: .* more than 2 columns"),
        ('a,b\n"c,d\ne,f\n', "line 2: a quote is unbalanced"),
        ('"a\tb\nc"\td\n', "line 1: a word spans several lines"),
        ("Wort,Ersatz,Wert\na,b,1\n", "no recognized header.*line 1: .*`columns=.*'Wort', 'Ersatz', 'Wert'"),
        ("word,alternative\na,b\n", "may be a header.*`columns=.*'word', 'alternative'"),
        ("a,b\nword,synonym\n", "line 2: .* look like pairs"),
        ("a,b\nc,d\ne,f\ng,h\n\nword,synonym\n", "line 6: .* look like pairs"),
        ("word,synonym,kind\nhot,cold,antonym\na,b,odd\n", "'kind' may contain relations"),
        ("word,synonym,p\na,b,0.5\n", "'p' may contain scores"),
        ("heart attack\nred wine\n", "line 1: the table has one column.*delimiter=' '"),
        ("car,auto,automobile\n", "line 1: .*separator=','"),
        ('word,synonyms\na,b;c\nd,"e, f"\n', "line 3: .*`separator=';'` if it is, or `separator=';,'`"),
        ("word,synonyms\n,b\n", "line 2: expected a word"),
        pytest.param("a,b\n" * 200 + "word,synonym\n", "line 201: .* look like pairs", id="late header"),
        pytest.param("word,synonym,p\n" + "a,b,\n" * 200 + "a,c,1\n", "may contain scores", id="late score"),
        ("a\tb\t1,234\n", "line 1: '1,234' may have a decimal separator or a thousands separator"),
        ("a;b;1,5\nc;d;1.234\n", "line 2: '1.234' may have"),
        ("a,b;c\n", "pass `delimiter="),
        ("", "holds no pairs"),
    ],
)
def test_errors_name_the_file_line_and_cause(write, text, message):
    with pytest.raises(ValueError, match=rf"t\.csv.*{message}"):
        Lexicon.from_table(write("t.csv", text))


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 5001), ("utf-16", 1), ("utf-16-le", 1)])
def test_non_utf8_file_requires_an_encoding(write, encoding, line):
    path = write("t.csv", "a,b\n" * 5000 + "café,bar\n", encoding)
    with pytest.raises(ValueError, match=f"line {line}: .*encoding="):
        Lexicon.from_table(path)
    assert "café" in Lexicon.from_table(path, encoding=encoding)


def test_explicit_arguments_override_detection(write):
    assert Lexicon.from_table(write("t.csv", "word,synonym\n"), header=False).words == ("word", "synonym")
    assert Lexicon.from_table(write("t.csv", "Titel\nWort,Ersatz\na,b\n"), header=True).words == ("a", "b")
    assert Lexicon.from_table(write("t.csv", "a,b;c\n"), delimiter=";").words == ("a,b", "c")


def test_special_characters_and_nan_are_read_as_words(write):
    lexicon = Lexicon.from_table(write("t.tsv", "nan\t#topic\n#tag\t'70\n5\" disk\t1,2-diol\n"))
    assert lexicon.words == ("nan", "#topic", "#tag", "'70", '5" disk', "1,2-diol")


def test_space_delimited_antonym_list(write):
    lexicon = Lexicon.from_table(write("t.txt", "hot cold \nup  down\nhot cold\n"), relation="Exclusion")
    assert [pair.relation for pair in lexicon] == ["Exclusion"] * 4


def test_skipped_lines_and_columns_are_logged(write, caplog):
    Lexicon.from_table(write("t.csv", "My list\nword,synonym,notes\na,b,checked\n"))
    assert "skipped lines [1]" in caplog.text and "ignored the columns ['notes']" in caplog.text


@pytest.mark.parametrize("column_name", ["type", "Kind"])
def test_relation_column_is_detected_from_all_rows(write, column_name):
    path = write("t.csv", f"word,synonym,{column_name}\n" + "big,large,\n" * 5000 + "hot,cold,antonym\n")
    assert [pair.relation for pair in Lexicon.read(path)["hot"]] == ["Exclusion"]
    assert Lexicon.read(write("t.csv", "hot,cold,antonym\n"))["hot"][0].relation == "Exclusion"


def test_pairs_that_resemble_column_names_are_data(write):
    assert len(Lexicon.read(write("t.csv", "a,b\nsource,target\nname,alias\n"))) == 6


def test_space_delimited_table_with_decimal_commas(write):
    lexicon = Lexicon.from_table(write("t.csv", "car auto 4,5\nbig large 3,25\n"))
    assert {pair[:3] for pair in lexicon} == {("car", "auto", 4.5), ("big", "large", 3.25)}


GROUPS = Lexicon.from_groups([["car", "auto", "motor car"], ["glycol", "1,2-diol"]], source="t.csv")
LISTS = {
    "commas": 'Keyword,Synonyms\ncar,"auto, motor car"\nglycol,"1,2-diol"\n',
    "semicolons": "Word\tSynonym(s)\ncar\tauto; motor car;\nglycol\t1,2-diol\n",
    "bars": "Aliases;Preferred term\nauto|motor car;car\n1,2-diol;glycol\n",
    "lines": 'Term,Synonyms\ncar,"auto\nmotor car"\nglycol,"1,2-diol"\n',
    "pandas": ",term,synonyms\n0,car,\"['auto', 'motor car']\"\n1,glycol,\"['1,2-diol']\"\n",
    "list spans cells": 'Word,Synonyms\ncar,auto,motor car\nglycol,"1,2-diol"\n',
    "columns": 'word,synonym 1,synonym 2\ncar,auto,motor car\nglycol,,"1,2-diol"\n',
    "no headword": "Synonym1;Synonym2;Synonym3\ncar;auto;motor car\nglycol;1,2-diol;\n",
}


@pytest.mark.parametrize("text", LISTS.values(), ids=LISTS)
def test_synonym_lists_become_groups(write, text):
    assert Lexicon.read(write("t.csv", text)) == GROUPS


def test_list_separator_is_detected(write):
    def read_words(text, **options):
        return Lexicon.read(write("t.tsv", text), **options).words

    assert read_words("word\tsynonym\na\tb; c\n") == ("a", "b; c")
    assert read_words("word\tsynonyms\na\tb, 2; c\nd\te, f\n") == ("a", "b, 2", "c", "d", "e, f")
    assert read_words("word\tsynonyms\na\tb (c, d), e\n") == ("a", "b (c, d)", "e")
    assert read_words("a\tb/c\td\n", separator="/") == ("a", "b", "c", "d")


def test_scored_lists_become_pairs(write):
    lexicon = Lexicon.read(write("t.csv", "word,synonyms,antonyms,score\nhot,warm;boiling,cold;icy,2\n"))
    assert {pair[1:4] for pair in lexicon} == {
        *[("warm", 2, "Unlabelled"), ("boiling", 2, "Unlabelled")],
        *[("cold", 2, "Exclusion"), ("icy", 2, "Exclusion")],
    }
    assert not lexicon.concepts


def test_glossary_rows_become_concepts(write):
    text = """ID,Term,Synonyms,Definition,Broader,Example,Page
G1,WAL,write-ahead log,"A log,
written first",log,Flush the WAL,7
G2,log,,A record,G9,,8
G1,xlog,,,,,9
"""
    assert dict(Lexicon.read(write("t.csv", text)).concepts) == {
        "G1": (
            {"WAL": 1, "write-ahead log": 1, "xlog": 1},
            "A log, written first",
            {"hypernym": ("G2",)},
            ("Flush the WAL",),
        ),
        "G2": ({"log": 1}, "A record", {}, ()),
    }


def test_glossary_without_ids_links_by_term(write):
    lexicon = Lexicon.read(write("t.csv", "term,definition,parent\nbank,a shore,land\nbank,a firm,\n"))
    shore, firm = lexicon.concepts.named("bank").values()
    assert (shore.definition, firm.definition, len(lexicon)) == ("a shore", "a firm", 0)
    assert lexicon.concepts[shore.links["hypernym"][0]].name == "land"
    for header in ("id,name", "Code,Description"):
        assert Lexicon.read(write("t.csv", f"{header}\nC1,a\nC1,b\n")).concepts["C1"].names == {
            "a": 1,
            "b": 1,
        }


def list_concept_names(lexicon):
    return {key: list(concept.names) for key, concept in lexicon.concepts.items()}


VOCABULARIES = {
    "prefixed id": "Registry ID,Common name,Name,Synonyms,Vendor ID\n"
    'A1,baker,x,"cook, bread | oven hand",V\nA2,tailor,y,,V\n',
    "camel case": "conceptType,conceptUri,preferredLabel,altLabels,hiddenLabels,definition,description\n"
    'Job,A1,baker,"cook, bread\noven hand",,,Bakes\nJob,A2,tailor,"tailor\ntailor","tailor\n\ntailor",,S\n',
    "obsolete rows": "Class ID,Preferred Label,Synonyms,Definitions,Obsolete,Parents\n"
    'A1,baker,"cook, bread|oven hand",Bakes,false,\nA2,tailor,,,false,A1\nA3,old,,,true,\n',
    "a row per name": 'id,name,category\nA1,baker,x\nA1,"cook, bread",x\nA1,oven hand,x\nA2,tailor,y\n,,z\n',
    "a row per synonym": 'job_id,job_name,synonym,n\nA1,baker,"cook, bread",1\nA1,baker,oven hand,2\n'
    "A2,tailor,,3\n",
}


@pytest.mark.parametrize("text", VOCABULARIES.values(), ids=VOCABULARIES)
def test_every_named_row_is_a_concept_with_its_id(write, text):
    assert list_concept_names(Lexicon.read(write("t.csv", text))) == {
        "A1": ["baker", "cook, bread", "oven hand"],
        "A2": ["tailor"],
    }


@pytest.mark.parametrize("header", ["term,synonyms", "term,synonym", "term,synonyms,definition"])
def test_row_without_synonyms_is_a_concept(write, header):
    lexicon = Lexicon.read(write("t.csv", f"{header}\naspirin,\nibuprofen,Advil\n"))
    assert lexicon.concepts["aspirin"].name == "aspirin" and lexicon.words == ("ibuprofen", "Advil")


def test_code_that_pairs_share_is_not_an_id(write):
    lexicon = Lexicon.read(write("t.csv", "code,word,synonym\nen,car,auto\nen,big,large\n"))
    assert len(lexicon) == 4 and not lexicon.concepts


def test_description_replaces_an_empty_definition(write):
    lexicon = Lexicon.read(write("t.csv", "id,name,description,definition\nA,a,long,\nB,b,long,short\n"))
    assert [concept.definition for concept in lexicon.concepts.values()] == ["long", "short"]


@pytest.mark.parametrize(
    "text",
    [
        "name,category\ngout,joint\n",
        "Kennung,Bezeichnung,Link\n1,Gicht,http://a.org/1\n",
        "id,Drug,Vendor name\n1,aspirin,Acme\n",
        "Drug ID,Registry ID,name\nD1,R1,aspirin\n",
        "name,Vendor ID\naspirin,V1\nheparin,V1\n",
    ],
)
def test_ambiguous_table_lists_its_columns_and_suggests_only_columns(write, text):
    with pytest.raises(ValueError, match="`columns=") as error:
        Lexicon.read(write("t.csv", text))
    assert repr(text.split("\n")[0].split(","))[1:-1] in str(error.value)
    assert "separator=" not in str(error.value) and "header=True" not in str(error.value)


def test_columns_assign_roles(write):
    path = write("t.csv", "Nr,Begriff,Auch,Kurz,weight\n1,Gicht,Podagra;Zipperlein,G,70\n")
    columns = {"id": 1, "word": "begriff", "synonyms": ["Auch", "Kurz"], "score": None}
    assert list_concept_names(Lexicon.read(path, columns=columns)) == {
        "1": ["Gicht", "Podagra", "Zipperlein", "G"]
    }
    assert list_concept_names(Lexicon.read(path, columns={"name": "Begriff"})) == {"Gicht": ["Gicht"]}


def test_lists_are_split_at_cjk_and_arabic_separators(write):
    text = "term,synonyms\n猫,猫咪、小猫\n狗,犬，小狗\n醇,1，2-二醇；二醇（甲，乙）\nبيت,منزل، دار\n"
    assert [names[1:] for names in list_concept_names(Lexicon.read(write("t.csv", text))).values()] == [
        ["猫咪", "小猫"],
        ["犬", "小狗"],
        ["1，2-二醇", "二醇（甲，乙）"],
        ["منزل", "دار"],
    ]


def test_stray_semicolon_does_not_merge_comma_lists(write):
    with pytest.raises(ValueError, match="this comma may be part of a term"):
        Lexicon.read(write("t.tsv", "word\tsynonyms\na\tb, c\nd\te, f\ng\th&nbsp;, i\n"))


def test_sssom_mappings_become_concepts_links_and_pairs(write):
    text = """#curie_map:
#  A: "http://a.org/
subject_id,subject_label,predicate_id,predicate_modifier,object_id,object_label,confidence
A:1,gout,skos:exactMatch,,B:1,podagra,0.9
A:1,gout,http://www.w3.org/2004/02/skos/core#broadMatch,,B:2,arthritis,
A:1,gout,skos:exactMatch,Not,B:3,pseudogout,
A:2,flu,skos:exactMatch,,sssom:NoTermFound,,
""".replace(",", "\t")
    lexicon = Lexicon.read(write("t.sssom.tsv", text))
    assert list(lexicon.concepts) == ["A:1", "B:1", "B:2", "B:3", "A:2"]
    assert lexicon.concepts["A:1"].links == {"similar": ("B:1",), "hypernym": ("B:2",)}
    assert {pair[:4] for pair in lexicon} == {
        ("gout", "podagra", 0.9, "Equivalence"),
        ("podagra", "gout", 0.9, "Equivalence"),
        ("gout", "arthritis", None, "ForwardEntailment"),
        ("arthritis", "gout", None, "ReverseEntailment"),
    }
