"""From documents to feature views: term counts, n-gram counts and dense vectors."""

from probtext.features.loading import attach_vectors, build_dataset, load_dataset
from probtext.features.settings import FeatureSettings, TextSettings, read_stop_words

__all__ = [
    "FeatureSettings",
    "TextSettings",
    "attach_vectors",
    "build_dataset",
    "load_dataset",
    "read_stop_words",
]
