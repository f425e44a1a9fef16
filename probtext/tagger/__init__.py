"""Training a tagger on labelled documents, and using it."""

__lazy_modules__ = ["probtext.tagger.estimator", "probtext.tagger.gram_transformer"]

from probtext.tagger.estimator import Tagger
from probtext.tagger.gram_transformer import GramTransformer

__all__ = ["GramTransformer", "Tagger"]
