"""Every name that the docs of a release show is importable from the documented module."""

from importlib import import_module

import pytest

DOCUMENTED_NAMES = {
    "gensim_lexicon": """GloVe Lexicon LexiconFastText LexiconWord2Vec Lsa PpmiSvd RawText Relation
        attract_repel blend compare count_cooccurrences doubtful_pairs evaluate export_vectors load_model
        retrofit suggest_synonyms train_best tune_threshold write_report
        EncodedCorpus JointRcm Linker RcNet SenseVectors adapt embed enrich evaluate_lexicon merge_into_solr
        read_review tokenize""",
    "gensim_lexicon.evaluation": "GOOGLE_ANALOGIES SIMLEX999 WORDSIM353 read_analogies read_similarity",
    "gensim_lexicon.sklearn": "TextEmbedder",
    "gensim_lexicon.cli": "main",  # which installed `gensim-lexicon` scripts import
}


@pytest.mark.parametrize("module", DOCUMENTED_NAMES)
def test_every_name_imports(module):
    assert [
        name for name in DOCUMENTED_NAMES[module].split() if not hasattr(import_module(module), name)
    ] == []
