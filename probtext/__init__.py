"""The text kernels of Lehmann and Shawe-Taylor, "A Probabilistic Model for Text Kernels" (ICML 2006)."""

__lazy_modules__ = [
    "probtext.api",
    "probtext.experiment.results",
    "probtext.kernels",
    "probtext.kernels.feature_map",
    "probtext.tagger.estimator",
    "probtext.tagger.gram_transformer",
]

from probtext.api import gram, run
from probtext.errors import ProbtextError
from probtext.experiment.results import Results, read_results
from probtext.kernels import Kernel, Terms, normalised
from probtext.kernels.feature_map import feature_map
from probtext.tagger.estimator import Tagger
from probtext.tagger.gram_transformer import GramTransformer
from probtext.version import __version__

__all__ = [
    "GramTransformer",
    "Kernel",
    "ProbtextError",
    "Results",
    "Tagger",
    "Terms",
    "__version__",
    "feature_map",
    "gram",
    "normalised",
    "read_results",
    "run",
]
