"""Keywords: the terms that correlate with a topic. Its SVM penalises their weights less.

With an emphasis e on each term, a topic's kernel is Σ (1 + e) · x · z. The weights are then (1 + e) · Xᵀβ.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from probtext.arrays import Doubles, Floats, Indices, Mask
from probtext.backends.descent.epochs import LANE_COUNT
from probtext.backends.jit import jit
from probtext.kernels import Sum

_EMPHASIS_PER_COSINE = 20
_MIN_POSITIVE_COUNT = 2  # so a term of one document, which has no column, is never a keyword


class KeywordSum(Sum):
    """A sum with keywords for each topic in its dot products. Only coordinate descent applies them."""

    @property
    def label(self) -> str:
        return f"{super().label} with keywords"

    def remove_keywords(self) -> Sum:
        return Sum.parse({"kernels": self.kernels, "weights": self.weights, "label": self.custom_label})


class KeywordFinder:
    """`features` is X, and `term_columns` are those of its sparse views."""

    def __init__(self, features: csr_array, term_columns: list[slice]) -> None:
        self._features, self._is_term = features, np.zeros(features.shape[1], bool)
        for columns in term_columns:
            self._is_term[columns] = True
        self._training_sums: dict[bytes, Doubles] = {}  # every topic of a fold has the same

    def compute_emphasis(self, signs: NDArray[np.int8]) -> csr_array:
        """[problem, feature], from each problem's training documents alone."""
        return vstack([self._compute_row(problem_signs) for problem_signs in signs], format="csr")

    def compute_added_weights(self, signs: NDArray[np.int8], coefficients: csr_array) -> csr_array:
        """e · Xᵀβ, as [problem, feature]."""
        blocks = []
        for top in range(0, len(signs), LANE_COUNT):
            group = slice(top, top + LANE_COUNT)
            products = self._features.T @ coefficients[group].T.astype(np.float32).toarray(order="C")
            blocks.append(self.compute_emphasis(signs[group]).multiply(products.T))
        return vstack(blocks, format="csr")

    def _compute_row(self, signs: NDArray[np.int8]) -> csr_array:
        if (key := np.packbits(signs != 0).tobytes()) not in self._training_sums:
            self._training_sums[key] = self._sum_columns(signs != 0)
        positive_sums = self._sum_columns(signs > 0)
        columns = np.flatnonzero((positive_sums[:, 0] >= _MIN_POSITIVE_COUNT) & self._is_term)
        _, totals, squares = self._training_sums[key][columns].T
        share = (positive_count := np.count_nonzero(signs > 0)) / np.count_nonzero(signs)
        excess = positive_sums[columns, 1] - share * totals
        columns, excess, squares = (array[excess > 0] for array in (columns, excess, squares))
        cosines = excess / np.sqrt(squares * positive_count * (1 - share))  # with the centred labels
        emphasis = _EMPHASIS_PER_COSINE * cosines
        return csr_array((emphasis.astype(np.float32), columns, [0, len(columns)]), (1, len(self._is_term)))

    def _sum_columns(self, rows: Mask) -> Doubles:
        matrix, sums = self._features, np.zeros((len(self._is_term), 3))
        _add_rows(matrix.indptr, matrix.indices, matrix.data, np.flatnonzero(rows), sums)
        return sums


@jit
def _add_rows(
    row_starts: NDArray[np.int32], columns: NDArray[np.int32], values: Floats, rows: Indices, sums: Doubles
) -> None:
    """`sums` is [column, (count, sum, sum of squares)]."""
    for row in rows:
        for entry in range(np.uintp(row_starts[row]), np.uintp(row_starts[row + 1])):
            column, value = np.uintp(columns[entry]), values[entry]
            sums[column, 0] += 1
            sums[column, 1] += value
            sums[column, 2] += value * value
