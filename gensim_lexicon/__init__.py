"""Word vectors from a corpus and a lexicon.

The names in __init__.pyi are imported on first use, so that `gensim-lexicon --help` does not load gensim.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
