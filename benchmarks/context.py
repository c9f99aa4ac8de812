"""What every table function receives: the input directories, and a cache for intermediate results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.corpora import prepare_corpus
from benchmarks.harness import PAPER_SETTINGS, WORKERS, run_cached
from benchmarks.tables import ROOT
from gensim_lexicon import Lexicon, LexiconWord2Vec

SMOKE_TOKEN_COUNT = 100_000


@dataclass(frozen=True)
class Context:
    data: Path
    work_directory: Path
    wordnet_directory: Path
    baseline: Path | None  # a built checkout of an earlier release
    smoke: bool

    def choose[T](self, full: T, *, smoke: T) -> T:
        return smoke if self.smoke else full

    def run_cached[T](self, key: str, function: Callable[[], T]) -> T:
        return run_cached(self.work_directory, key, function)

    def get_plot_path(self, file_name: str) -> Path:
        return self.choose(ROOT / "docs", smoke=self.work_directory) / file_name

    def prepare_corpus(self, name: str = "corpus/wiki-17m.txt.xz", max_tokens: int | None = None) -> Path:
        """Return an uncompressed copy of a corpus in `data`, with at most 1,000 tokens per line."""
        max_tokens = self.choose(max_tokens, smoke=min(max_tokens or SMOKE_TOKEN_COUNT, SMOKE_TOKEN_COUNT))
        return prepare_corpus([str(self.data / name)], self.work_directory, max_tokens=max_tokens)

    @cached_property
    def wordnet(self) -> Lexicon:
        path = self.work_directory / "wordnet.npz"
        if not path.exists():
            Lexicon.read(self.wordnet_directory).save(path)
        return Lexicon.read(path)

    def load_paper_model(self, seed: int = 1) -> LexiconWord2Vec:
        """Return CBOW on wiki-17m at the paper's settings, without a lexicon. It is trained once per seed."""
        path = self.work_directory / f"paper-seed{seed}.model"
        if not path.exists():
            corpus = self.prepare_corpus()
            LexiconWord2Vec(corpus_file=corpus, workers=WORKERS, seed=seed, **PAPER_SETTINGS).save(path)
        return LexiconWord2Vec.load(path)
