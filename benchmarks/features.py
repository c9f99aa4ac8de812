"""The time of the features besides word2vec training: against a release, and at two input sizes."""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.context import Context
from benchmarks.corpora import prepare_corpus
from benchmarks.harness import GENSIM_DEFAULT_OPTIONS, WORKERS, Timer, time_call
from benchmarks.jobs import Job, score_job
from benchmarks.synthetic import (
    generate_glossary,
    generate_lexicon,
    generate_pairs,
    generate_vectors,
    generate_words,
    write_lexicon_files,
)
from benchmarks.tables import ROOT, Row
from gensim_lexicon import (
    EncodedCorpus,
    JointRcm,
    Lexicon,
    LexiconWord2Vec,
    Linker,
    RawText,
    RcNet,
    SenseVectors,
    adapt,
    attract_repel,
    doubtful_pairs,
    embed,
    enrich,
    evaluate,
    retrofit,
    suggest_synonyms,
    train_text_encoder,
    write_report,
)

WORD_COUNT, PAIR_COUNT, TOKEN_COUNT = 5000, 10_000, 50_000  # at scale 1
VECTOR_SIZE = 300
# Runs with either checkout on PYTHONPATH. The inputs are loaded before the timer starts.
TIMING_SCRIPT = """
import sys, time
from gensim.models import KeyedVectors
from gensim_lexicon import EncodedCorpus, Lexicon, RawText, suggest_synonyms, write_report
a, b, wiki, enriched = map(KeyedVectors.load, ["a", "b", "wiki", "enriched"])
lexicon, wordnet = Lexicon.read("lexicon.tsv"), Lexicon.read(sys.argv[1])
for expression in sys.argv[2:]:
    start_time = time.perf_counter()
    eval(expression)
    print(time.perf_counter() - start_time)
"""


class Feature(NamedTuple):
    name: str
    function: Callable[[], object]
    command: str = ""  # the command-line equivalent


def tabulate_speedups(context: Context) -> Iterator[Row]:
    """The slowest features beside the previous release, with one run of each.

    "Random" is 400,000 random vectors of 300 dimensions with 200,000 random pairs. "wiki-17m" is trained
    vectors with WordNet, and `train_best` uses the same data. Suggestions are for 1,000 words. The JSONL and
    TSV corpora have 4 million tokens, with 20 in each row.
    """
    job = Job(context.prepare_corpus(), {"lexicon": str(context.wordnet_directory)}, "train_best")
    expressions = {
        "`write_report`, random": "write_report('report.html', a, b, lexicon=lexicon)",
        "`write_report`, wiki-17m": "write_report('report.html', enriched, wiki, lexicon=wordnet)",
        "`suggest_synonyms`, random": "suggest_synonyms(a, lexicon, words=a.index_to_key[:1000])",
        "`suggest_synonyms`, wiki-17m": "suggest_synonyms(wiki, wordnet, words=wiki.index_to_key[:1000])",
        "Read WordNet": "Lexicon.read(sys.argv[1])",
        "Read a JSONL corpus": "EncodedCorpus(RawText('texts.jsonl', columns='text'), 2)",
        "Read a TSV corpus": "EncodedCorpus(RawText('texts.tsv', columns='text'), 2)",
    }
    with TemporaryDirectory() as name:
        directory, words = Path(name), generate_words(context.choose(400_000, smoke=3000))
        for seed, filename in enumerate("ab"):
            generate_vectors(words, VECTOR_SIZE, seed).save(str(directory / filename))
        generate_lexicon(words).to_table(directory / "lexicon.tsv")
        (wiki := context.load_paper_model().wv).save(str(directory / "wiki"))
        enrich(wiki, context.wordnet, workers=WORKERS).save(str(directory / "enriched"))
        write_text_tables(read_texts(context, 4_000_000), directory)
        arguments = [str(context.wordnet_directory.resolve()), *expressions.values()]
        measure = partial(run_timing_script, arguments, directory)
        seconds = measure(ROOT)
        release_seconds = measure(context.baseline) if context.baseline else [None] * len(seconds)
    yield from map(make_speedup_row, expressions, seconds, release_seconds)
    current = score_job(context, job)
    release = score_job(context, job.with_implementation("baseline")) if context.baseline else {}
    row = make_speedup_row("`train_best`", current["seconds"], release.get("seconds"))
    for metric in ("Analogies", "SimLex", "MEN"):
        row |= {metric: current[metric], f"{metric}, release": release.get(metric)}
    yield row


def tabulate_scaling(context: Context) -> Iterator[Row]:
    """Seconds for each feature on a small and a tenfold input, through Python and the command line.

    The small input is 5,000 random vectors of 300 dimensions, a file of 10,000 pairs, or 50,000 tokens with a
    glossary of 1,000 concepts. A command's time includes starting Python, and reading and writing files.
    """
    rows: dict[str, Row] = defaultdict(dict)
    for size, scale in context.choose({"small": 1, "tenfold": 10}, smoke={"small": 1}).items():
        for iter_features in (iter_vector_features, iter_reader_features, iter_text_features):
            with TemporaryDirectory() as directory:
                for name, function, command in iter_features(context, Path(directory), scale):
                    rows[name][f"Python, {size} (s)"] = f"{time_in_fork(function):.2f}"
                    rows[name][f"Command, {size} (s)"] = time_command(command, directory) if command else None
    for name, cells in rows.items():
        yield {"Feature": name} | dict(sorted(cells.items(), key=lambda cell: cell[0].startswith("Command")))


def iter_vector_features(_: Context, directory: Path, scale: int) -> Iterator[Feature]:
    words = generate_words(WORD_COUNT * scale)
    wv, other_wv = (generate_vectors(words, VECTOR_SIZE, seed) for seed in (0, 1))
    lexicon = generate_lexicon(words)
    wv.save(str(directory / "a"))
    other_wv.save(str(directory / "b"))
    lexicon.save(directory / "l.npz")
    queries, refine = words[:1000], "refine a -l l.npz -o out"
    yield Feature("`retrofit`", partial(retrofit, wv, lexicon), refine)
    yield Feature("`enrich`", partial(enrich, wv, lexicon, workers=WORKERS), f"{refine} --method enrich")
    yield Feature("`attract_repel`", partial(attract_repel, wv, lexicon), f"{refine} --method attract-repel")
    command = f"suggest a -l l.npz {' '.join(queries)}"
    yield Feature(
        "`suggest_synonyms`, 1,000 words", partial(suggest_synonyms, wv, lexicon, words=queries), command
    )
    yield Feature("`doubtful_pairs`", partial(doubtful_pairs, wv, lexicon), "suggest a -l l.npz --doubtful")
    yield Feature("`evaluate`", partial(evaluate, wv), "evaluate a")
    report = partial(write_report, directory / "report.html", wv, other_wv, lexicon=lexicon)
    yield Feature("`write_report`", report, "report a b -l l.npz")


def iter_reader_features(_: Context, directory: Path, scale: int) -> Iterator[Feature]:
    pair_count = PAIR_COUNT * scale
    paths = write_lexicon_files(generate_pairs(generate_words(pair_count // 2), pair_count), directory)
    for name, path in paths.items():
        yield Feature(f"Read a lexicon: {name}", partial(Lexicon.read, path), f"lexicon inspect {path}")


def iter_text_features(context: Context, directory: Path, scale: int) -> Iterator[Feature]:
    """End-to-end tasks on real text, with a synthetic glossary of its words."""
    texts = read_texts(context, TOKEN_COUNT * scale)
    write_text_tables(texts, directory)
    corpus, source = RawText(directory / "texts.tsv", columns="text"), "texts.tsv --column text"
    base = LexiconWord2Vec(corpus, epochs=1)
    lexicon = generate_glossary(base.wv.index_to_key, PAIR_COUNT * scale // 10)
    model = LexiconWord2Vec(corpus, epochs=1, lexicon=lexicon)
    linker, terms = Linker(base, lexicon), [" ".join(text.split()[:3]) for text in texts[: 1000 * scale]]
    for filename, artifact in {"m": model, "l.npz": lexicon, "linker": linker}.items():
        artifact.save(directory / filename)
    (directory / "terms.txt").write_text("\n".join(terms), encoding="utf-8")
    yield Feature("Read a TSV corpus", partial(EncodedCorpus, corpus, WORKERS), f"encode {source} -o e")
    yield Feature("`embed`", partial(embed, model, texts), f"embed m {source} -o out.npy")
    yield Feature("`vector_for`, every name", lambda: list(map(model.vector_for, lexicon.names)))
    command = f"train {source} -l l.npz -m text-encoder -o encoder"
    yield Feature("`train_text_encoder`", partial(train_text_encoder, corpus, lexicon), command)
    yield Feature("`Linker`", partial(Linker, base, lexicon), "link --model m -l l.npz --save out.linker")
    yield Feature(
        "`Linker.link`, a term per concept",
        partial(linker.link, terms),
        "link --linker linker --terms terms.txt",
    )
    command = f"train {source} --initial-vectors m -o out"
    yield Feature("`adapt`", partial(adapt, model, corpus, workers=WORKERS), command)
    for name, model_class in {"senses": SenseVectors, "joint-rcm": JointRcm, "rc-net": RcNet}.items():
        command = f"train {source} -l l.npz -o out {GENSIM_DEFAULT_OPTIONS} -m {name}"
        yield Feature(
            f"`{model_class.__name__}`",
            partial(model_class, corpus, lexicon=lexicon, workers=WORKERS),
            command,
        )


def read_texts(context: Context, token_count: int) -> list[str]:
    source = str(context.prepare_corpus())
    path = prepare_corpus([source], context.work_directory, line_length=20, max_tokens=token_count)
    return path.read_text(encoding="utf-8").splitlines()


def write_text_tables(texts: list[str], directory: Path) -> None:
    with open(directory / "texts.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps({"id": index, "text": text}) + "\n" for index, text in enumerate(texts))
    with open(directory / "texts.tsv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([("id", "text"), *enumerate(texts)])


def make_speedup_row(name: str, seconds: float, release_seconds: float | None) -> Row:
    speedup = release_seconds and release_seconds / seconds
    return {"Feature": name, "Seconds": seconds, "Seconds, release": release_seconds, "Speedup": speedup}


def run_timing_script(arguments: list[str], directory: Path, checkout: Path) -> list[float]:
    command = [sys.executable, "-c", TIMING_SCRIPT, *arguments]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return list(map(float, subprocess.check_output(command, cwd=directory, env=environment).split()))


def time_in_fork(function: Callable[[], object]) -> float:
    """The child inherits `function`, so its inputs are not pickled, and its caches do not outlive it."""
    context = get_context("fork")
    queue = context.SimpleQueue()
    process = context.Process(target=lambda: queue.put(time_call(function)))
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError(f"the measured process exited with code {process.exitcode}")
    return queue.get()


def time_command(command: str, directory: str) -> float:
    arguments = [sys.executable, "-m", "gensim_lexicon", *command.split()]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with Timer() as timer:
        subprocess.run(arguments, cwd=directory, env=environment, check=True, stdout=subprocess.DEVNULL)
    return timer.seconds
