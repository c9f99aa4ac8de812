"""Post-processing of word vectors. Each function returns new KeyedVectors, and leaves its input unchanged."""

from gensim_lexicon.refine.blending import blend
from gensim_lexicon.refine.enrichment import enrich
from gensim_lexicon.refine.specialization import attract_repel, retrofit

__all__ = ["attract_repel", "blend", "enrich", "retrofit"]
