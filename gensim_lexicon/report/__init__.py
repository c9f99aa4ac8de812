"""An HTML report that compares a model with its baseline, to measure what the lexicon changed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

from gensim_lexicon.corpus import CorpusLike, EncodedCorpus
from gensim_lexicon.corpus.vocabulary import ModelOrVectors, get_keyed_vectors
from gensim_lexicon.evaluation import GOOGLE_ANALOGIES, SIMLEX999, WORDSIM353, compare
from gensim_lexicon.evaluation.benchmarks import Paths
from gensim_lexicon.io.atomic import open_atomic_writer
from gensim_lexicon.io.files import FilePath
from gensim_lexicon.io.saving import check_writable
from gensim_lexicon.lexicon import LexiconLike
from gensim_lexicon.lexicon.matching import create_matcher
from gensim_lexicon.report import charts, sections
from gensim_lexicon.suggestions.concordance import resolve_training_corpus
from gensim_lexicon.tuning import Tuning
from gensim_lexicon.utils.validation import import_extra


def write_report(
    path: FilePath,
    model: ModelOrVectors,
    baseline: ModelOrVectors,
    *,
    lexicon: LexiconLike | None = None,
    corpus: CorpusLike | None = None,
    tuning: Tuning | None = None,
    analogies: FilePath | None = GOOGLE_ANALOGIES,
    similarity: Paths = (SIMLEX999, WORDSIM353),
) -> str:
    """Write a self-contained HTML page that runs no script. It needs the extra ``report``.

    Parameters
    ----------
    path : path
        Where to write the HTML. An existing file is replaced atomically.
    model, baseline : any model, or KeyedVectors
        Trained with the lexicon, and without it.
    lexicon : Lexicon, dict or path, optional
        Filtered with its default threshold. By default the model's own, with the model's settings.
    corpus : path, RawText or sentences, optional
        The training corpus. With it, the held-out evaluation retrains the model two to six times, and the
        suggestions have examples. Without it, the held-out evaluation tests only `enrich`.
    tuning : Tuning, optional
        From :func:`tune_threshold`, for the threshold curve.
    analogies, similarity : optional
        The benchmarks, as for :func:`evaluate`. The English ones are omitted if their coverage is too low.

    Returns
    -------
    str
        The page's verdict: how the held-out pairs and the benchmark scores changed.

    Examples
    --------
    >>> from gensim.models import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["cup", "mug", "jug", "sky"], [[1, 0], [1, 0.1], [1, 1], [0, 1]])
    >>> from pathlib import Path
    >>> _ = Path("ratings.tsv").write_text("cup\\tmug\\t9\\ncup\\tjug\\t6\\ncup\\tsky\\t1\\n")
    >>> refined = retrofit(wv, {"cup": ["mug"]})
    >>> print(write_report("report.html", refined, wv, analogies=None, similarity="ratings.tsv"))
    Nothing was measured: the vocabulary covers too few pairs and benchmark items. Compare the neighbors.
    """
    jinja2 = import_extra("jinja2", "report")
    check_writable(path)
    wv, baseline_wv, matcher = (
        get_keyed_vectors(model),
        get_keyed_vectors(baseline),
        create_matcher(model, lexicon),
    )
    binding = matcher.get_binding(wv) if matcher else None
    similarity = [similarity] if isinstance(similarity, str | os.PathLike) else list(similarity or ())
    comparison = compare(baseline_wv, wv, analogies=analogies, similarity=similarity)
    scores = sections.select_covered_benchmarks(comparison, analogies, similarity)
    words, held_out, suggestions = sections.select_report_words(wv, binding), None, []
    retrains = corpus is not None and lexicon is None and sections.can_retrain(model)
    if matcher:
        corpus = None if corpus is None else resolve_training_corpus(corpus, wv)
        corpus = EncodedCorpus(corpus) if isinstance(corpus, Iterator) else corpus  # it is read twice
        suggestions = sections.select_suggestions(sections.slice_model(model, words), matcher, corpus)
        if retrains and corpus is not None:
            held_out = sections.evaluate_by_retraining(model, matcher, corpus)
        elif getattr(baseline, "lexicon", None) is None:
            held_out = sections.evaluate_by_enriching(sections.slice_model(baseline, words), matcher)
    verdict = sections.build_verdict(held_out, retrains or bool(matcher and matcher.uses_concepts), scores)
    coverage = matcher and matcher.compute_coverage(wv)
    paraphrases = sections.collect_paraphrases(wv, binding) if binding else None
    before, after = sections.slice_vectors(baseline_wv, words), sections.slice_vectors(wv, words)
    template = files(__name__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    html = environment.from_string(template).render(
        verdict=verdict,
        held_out=held_out,
        retrains=retrains,
        suggestions=suggestions,
        frequent_terms=binding and coverage and sections.list_frequent_terms(wv, binding, coverage),
        scores=scores,
        axis_limit=sections.compute_axis_limit(scores),
        vocabulary_sizes=(len(wv), len(baseline_wv)),
        coverage=coverage and replace(coverage, busiest_words=()),  # these have their own table
        histograms=charts.plot_score_histograms(matcher) if matcher else {},
        loss_chart=charts.plot_losses(model, baseline),
        threshold_chart=tuning and charts.plot_threshold_curves(tuning),
        neighbor_changes=sections.find_neighbor_changes(before, after, paraphrases),
    )
    with open_atomic_writer(path, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(html)
    return verdict
