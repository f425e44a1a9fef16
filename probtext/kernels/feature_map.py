"""The polynomial kernel's feature space, computed explicitly."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probtext.errors import ProbtextError
from probtext.kernels.vector import Polynomial

MAX_FEATURES = 10**6
MAX_ENTRIES = 10**8


def feature_map(X: ArrayLike, degree: int = 2) -> NDArray[np.float64]:
    """Map a vector, or each row of a matrix, so that the dot product of two maps is (x·z + 1)^degree.

    The features are the monomials up to `degree`, each times the root of its multinomial coefficient.
    In two dimensions at degree 2 they are 1, √2·x₁, √2·x₂, x₁², √2·x₁x₂ and x₂².
    """
    degree = Polynomial.parse({"degree": degree}).degree
    vectors = np.asarray(X)
    if vectors.ndim not in (1, 2) or vectors.dtype.kind not in "biuf" or not np.isfinite(vectors).all():
        raise ProbtextError("feature_map takes a dense vector or matrix of finite real numbers.")
    *rows, dimensions = vectors.shape
    width = math.comb(dimensions + degree, degree)
    if width > MAX_FEATURES or width * math.prod(rows) > MAX_ENTRIES:
        raise ProbtextError(
            f"The map of degree {degree} in {dimensions:,} dimensions has {width:,} features. "
            f"The limit is {MAX_FEATURES:,} features and {MAX_ENTRIES:,} values in all; the kernel has none."
        )
    monomials = list(combinations_with_replacement(range(dimensions + 1), degree))
    with_one = np.concatenate([np.ones((*rows, 1)), vectors], axis=-1)
    mapped = np.tile(np.sqrt([float(_compute_multinomial(factors)) for factors in monomials]), (*rows, 1))
    for factors in np.transpose(monomials):
        mapped *= with_one[..., factors]
    return mapped


def _compute_multinomial(factors: tuple[int, ...]) -> int:
    return math.factorial(len(factors)) // math.prod(map(math.factorial, Counter(factors).values()))
