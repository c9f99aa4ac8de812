"""The HTML report, also rendered in Chromium if it is installed, and the HTML tables for notebooks."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from gensim.models import KeyedVectors

from gensim_lexicon import Lexicon, LexiconWord2Vec, evaluate, evaluate_lexicon, retrofit, write_report
from gensim_lexicon.evaluation import compare
from gensim_lexicon.report.sections import VERDICT_SCOPE
from gensim_lexicon.tuning import Trial, Tuning

MARKUP_WORDS = [
    "<script>document.title='x'</script>",
    '"><img src=x>',
    "</table>",
    "&amp;",
    "{{7*7}}",
    "$a$",
    "\u202eab",
]
PAIRS = [(f"w{i}", f"w{i + 1}") for i in range(0, 50, 2)]


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.urls = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture
def models(sentences):
    corpus = [*sentences, *[MARKUP_WORDS] * 5]
    pairs = [(word, "w0", 2.0 + n) for n, word in enumerate(MARKUP_WORDS)]
    lexicon = Lexicon.from_pairs(pairs, source="<b>$x^</b>")
    model = LexiconWord2Vec(corpus, lexicon=lexicon, threshold=1.5, vector_size=8)
    return model, LexiconWord2Vec(corpus, vector_size=8)


@pytest.fixture
def report_path(models, tmp_path):
    trials = [Trial(None, None, 0, 0.2, 0.1), Trial(1.5, None, 7, 0.3, 0.2), Trial(4, None, 4, 0.25, 0.2)]
    write_report(tmp_path / "report.html", *models, tuning=Tuning(trials))
    return tmp_path / "report.html"


def assert_escaped_and_self_contained(html):
    page = ParsedPage(html)
    assert {*MARKUP_WORDS, "<b>$x^</b>"} <= set(page.texts)
    assert not {"script", "b", "link"} & set(page.tags)
    assert [url[:19] for url in page.urls] == ["data:image/svg+xml;"] * 3
    assert any("Nothing was measured" in text for text in page.texts)


def test_page_is_self_contained_and_escapes_words(report_path):
    assert_escaped_and_self_contained(report_path.read_text(encoding="utf-8"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_chromium_renders_page(report_path, tmp_path):
    from matplotlib.image import imread

    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync dump-dom"
    )
    flags += " disable-component-update window-size=1100,3000" + " no-sandbox" * (os.geteuid() == 0)
    paths = [
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        report_path.as_uri(),
    ]
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), *paths]
    assert_escaped_and_self_contained(
        subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    )
    # The histogram's bars are the only large area of this blue.
    pixels = (imread(tmp_path / "page.png")[..., :3] * 255).round()
    assert (pixels == [0x25, 0x63, 0xA8]).all(axis=2).sum() > 5000


def test_verdict_follows_confidence_intervals(tmp_path):
    baseline, ratings = KeyedVectors(20), tmp_path / "ratings.tsv"
    baseline.add_vectors([f"w{i}" for i in range(50)], np.random.default_rng(0).normal(size=(50, 20)))
    ratings.write_text("".join(f"w{i}\tw{i + 1}\t{1 - i % 2}\n" for i in range(49)))
    lexicon = Lexicon.from_pairs(PAIRS)
    refined = retrofit(baseline, lexicon, strength=1)
    verdicts = [
        write_report(tmp_path / "r.html", *pair, lexicon=lexicon, similarity=ratings)
        for pair in ((refined, baseline), (baseline, refined), (baseline, baseline))
    ]
    verdicts, _, held_out_verdicts = zip(
        *(verdict.partition(" The baseline was also enriched") for verdict in verdicts), strict=True
    )
    result = compare(baseline, refined, analogies=None, similarity=ratings).similarity["ratings"]
    assert verdicts == (
        f"The model scores higher than the baseline on ratings ({result.a:.3f} to {result.b:.3f}).",
        f"The model scores lower than the baseline on ratings ({result.b:.3f} to {result.a:.3f}).",
        "No score changed by more than chance would explain on ratings.",
    )
    assert all("Withheld synonyms" in text for text in held_out_verdicts)


@pytest.mark.parametrize("retrains", [False, True])
def test_verdict_uses_held_out_pairs_without_english_coverage(sentences, tmp_path, retrains):
    lexicon = Lexicon.from_groups([[f"w{n + i}" for i in range(4)] for n in range(0, 48, 4)])
    settings = {"vector_size": 16, "sample": 0, "workers": 1}
    models = LexiconWord2Vec(sentences, lexicon=lexicon, **settings), LexiconWord2Vec(sentences, **settings)
    verdict = write_report(tmp_path / "r.html", *models, corpus=sentences if retrains else None)
    expected = (
        evaluate_lexicon(sentences, lexicon, **settings) if retrains else evaluate_lexicon(models[1], lexicon)
    )
    assert verdict == f"{expected.verdict} {VERDICT_SCOPE}"
    texts = ParsedPage((tmp_path / "r.html").read_text(encoding="utf-8")).texts
    assert {"Held-out lexicon pairs", "The lexicon's most frequent words", verdict} <= set(texts)
    assert "simlex999" not in texts


def test_notebook_tables_escape_words(models):
    model, _ = models
    result = evaluate(model.wv)
    for displayed, text in [
        (model.lexicon, MARKUP_WORDS[0]),
        (model.coverage, "dropped by threshold"),
        (result, "simlex999"),
        (result.analogies, "capital-world"),
    ]:
        page = ParsedPage(displayed._repr_html_())
        assert text in page.texts
        assert set(page.tags) <= {"table", "caption", "thead", "tbody", "tr", "th", "td"}
