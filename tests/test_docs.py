"""Runs the examples of each page in order, and the demo."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
from gensim.test.utils import datapath

import gensim_lexicon
from gensim_lexicon.cli import main

ROOT = Path(__file__).parent.parent
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
CODE_BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGE_MARKS = {
    "tutorial.md": [
        pytest.mark.slow,
        pytest.mark.skipif(not Path("/usr/share/wordnet").exists(), reason="needs the package wordnet-base"),
    ]
}
# The files that the examples expect the reader to have, including stand-ins for downloads.
SAMPLE_FILES = {
    "corpus/news.txt": "".join(Path(datapath("lee_background.cor")).read_text().splitlines(True)[:100]),
    "synonyms.txt": "said, told\nUS, United States\n",
    "glossary.csv": "id,name,synonyms\nD1,heart attack,cardiac infarct\nD2,lung cancer,\n",
    "cases.csv": "case,diagnosis\n1,Heart attack\n2,cancer of the lung\n",
    "products.csv": "name,description\nSofa,A leather couch\nRug,A wool carpet\n",
    "WANDS/dataset/product.csv": "product_id\tproduct_name\tproduct_class\tproduct_description\n"
    + "".join(f"{index}\tsofa {index}\tSofas\ta soft couch\n" for index in range(10, 20)),
    "WANDS/dataset/query.csv": "query_id\tquery\n0\tsofa 11\n",
    "WANDS/dataset/label.csv": "query_id\tproduct_id\tlabel\n0\t11\tExact\n",
    "doid.obo": "[Term]\nid: DOID:1\nname: liver cancer\n\n[Term]\nid: DOID:2\nname: kidney disease\n",
    "abstracts.txt": "Dialysis treats chronic kidney disease (CKD).\n",
    "mentions.tsv": "liver cancers\tDOID:1\n",
}


def list_examples():
    """Return a parameter for each page: the language and the code of each block that can run."""
    return [
        pytest.param(blocks, id=page.name, marks=PAGE_MARKS.get(page.name, ()))
        for page, text in PAGES.items()
        if (
            blocks := [
                (language, code)
                for exemption, language, code in CODE_BLOCK.findall(text)
                if not exemption and language not in ("text", "math")
            ]
        )
    ]


def run_python_block(code, namespace):
    for module in re.findall(r"^# needs (\w+)", code):
        if not find_spec(module):
            pytest.skip(f"the example needs {module}")
    exec(compile(code, "example", "exec"), namespace)


def run_shell_block(code):
    for line in code.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "gensim-lexicon", "mark other commands with <!-- not run: REASON -->"
        main(arguments)


@pytest.mark.parametrize("blocks", list_examples())
def test_examples_run(blocks, tmp_path, monkeypatch, subtests):
    monkeypatch.chdir(tmp_path)
    for name, text in SAMPLE_FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    namespace = {}
    for index, (language, code) in enumerate(blocks):
        with subtests.test(block=index):
            if language == "python":
                run_python_block(code, namespace)
            else:
                run_shell_block(code)


def test_link_targets_exist():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in ["", *slugs], (page.name, file, anchor)


def test_api_page_lists_every_public_name():
    rows = re.findall(r"^\|.*", PAGES[ROOT / "docs/api.md"], re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", "".join(rows))) == sorted(gensim_lexicon.__all__)


def test_readme_links_to_every_page():
    linked_names = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[ROOT / "README.md"]))
    assert linked_names == {page.name for page in ROOT.glob("docs/*.md")}


def test_demo_shows_a_gain_from_the_lexicon(capsys):
    main(["demo"])
    baseline_count, lexicon_count = re.search(
        r"(\d+) of \d+ pairs without the lexicon, (\d+)", capsys.readouterr().out
    ).groups()
    assert int(lexicon_count) > 2 * int(baseline_count)
