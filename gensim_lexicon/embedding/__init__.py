"""Embeddings of terms, sentences and documents, pooled from word vectors."""

from gensim_lexicon.embedding.embedder import embed, get_any_embedder, get_embedder, tokenize

__all__ = ["embed", "get_any_embedder", "get_embedder", "tokenize"]
