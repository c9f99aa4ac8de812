"""Word benchmarks for the other models and recipes."""

from collections.abc import Iterator

from benchmarks.context import Context
from benchmarks.jobs import Job, list_similarity_datasets, make_paper_job, score_job, select_columns
from benchmarks.metrics import read_test_pairs, remove_pairs_and_links
from benchmarks.tables import Row


def tabulate_word_scores(context: Context) -> Iterator[Row]:
    """The joint models get WordNet without the test pairs, because they learn its links directly."""
    cbow, filtered_path = make_paper_job(context), context.work_directory / "filtered-wordnet.npz"
    if not filtered_path.exists():
        test_pairs = read_test_pairs(list_similarity_datasets(context))
        remove_pairs_and_links(context.wordnet, test_pairs).save(filtered_path)
    corpus, filtered = cbow.corpus, {"lexicon": str(filtered_path)}
    svd_settings = {"vector_size": context.choose(200, smoke=20)}
    jobs = {
        "CBOW, paper settings": cbow,
        "`JointRcm`, paper settings": Job(corpus, cbow.settings | filtered, "JointRcm"),
        "Skip-gram": Job(corpus, {"sg": 1}),
        "`RcNet`": Job(corpus, filtered, "RcNet"),
        "`PpmiSvd`, 200 dimensions": Job(corpus, svd_settings, "PpmiSvd"),
        "`Lsa`, 200 dimensions": Job(corpus, svd_settings, "Lsa"),
        "`train_best`, with WordNet": Job(corpus, {"lexicon": str(context.wordnet_directory)}, "train_best"),
    }
    for name, job in jobs.items():
        yield {"Model": name, **select_columns(score_job(context, job))}
