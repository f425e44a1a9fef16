"""A kernel for coordinate descent: explicit features for its dot products, a Gram matrix for the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from probtext.arrays import Floats, Indices, Mask
from probtext.backends.descent.epochs import (
    CACHE_LINE_BYTES,
    LANE_COUNT,
    Lanes,
    add_squared_product,
    multiply_features,
    run_epoch,
)
from probtext.backends.descent.keywords import KeywordFinder, KeywordSum
from probtext.features.settings import FeatureSettings
from probtext.kernels import Sum
from probtext.kernels.fitted import FittedKernel
from probtext.kernels.vector import split_summands

_FLOATS_PER_CACHE_LINE = CACHE_LINE_BYTES // 4


class Accumulator(NamedTuple):
    """What an operator keeps for one group of lanes. The epochs update the first two."""

    weights: Floats  # [feature, lane]
    gram_sums: Floats  # [lane, document], or empty without a Gram matrix
    diagonals: Floats  # [document, lane]
    scales: Floats = np.empty((0, LANE_COUNT), np.float32)  # [feature, lane], with keywords


class _TermBlock(NamedTuple):
    """One sparse view's columns of X."""

    columns: slice
    scale: np.float32  # of the feature values
    is_shared: Mask  # for each term that occurs: whether it has a column


class DescentOperator:
    """K = XXᵀ + diag(`private_norms`) + `gram`.

    An epoch costs the entries of X, and a row of `gram` for each support vector. Most n-grams occur in one
    document. They add only to the diagonal of K, so X has no column for them.
    """

    def __init__(self, kernel: FittedKernel, compute_matrix: Callable[[FittedKernel], Floats]) -> None:
        linear, nonlinear = split_summands(kernel.kernel)
        # Without X, visiting a document that stays at 0 costs almost nothing.
        self.full_epoch_interval = 4 if linear else 1
        self.gram, self.diagonal = np.empty((0, 0), np.float32), np.zeros(kernel.size, np.float32)
        if nonlinear:
            self.gram = compute_matrix(kernel.select_parts(Sum.from_summands(nonlinear)))
            self.diagonal += self.gram.diagonal()
        blocks, width = [csr_array((kernel.size, 0), dtype=np.float32)], 0
        self.private_norms = np.zeros(kernel.size, np.float32)
        self._term_blocks: dict[FeatureSettings, _TermBlock] = {}
        for summand, part_weight in linear:
            (part,) = kernel.select_parts(summand).parts
            matrix, weight = csr_array(part.features.matrices[0]), np.float32(part_weight * part.scale)
            document_counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
            is_shared = document_counts > 1
            self.diagonal += weight * part.features.own_sums[0]
            self.private_norms += weight * matrix[:, ~is_shared].power(2).sum(axis=1)
            blocks.append(matrix[:, is_shared])
            blocks[-1].data *= np.sqrt(weight)
            columns = slice(width, width := width + blocks[-1].shape[1])
            if not (settings := part.kernel.feature_settings).is_dense:
                self._term_blocks[settings] = _TermBlock(
                    columns, np.sqrt(weight), is_shared[document_counts > 0]
                )
        self.matrix = hstack(blocks, format="csr")
        term_columns = [block.columns for block in self._term_blocks.values()]
        has_keywords = isinstance(kernel.kernel, KeywordSum)
        self._keywords = KeywordFinder(self.matrix, term_columns) if has_keywords else None

    def create_accumulator(self, signs: NDArray[np.int8]) -> Accumulator:
        """`signs` is [problem, document]."""
        gram_sums = np.zeros((LANE_COUNT if len(self.gram) else 0, len(self.diagonal)), np.float32)
        diagonals = np.repeat(self.diagonal[:, None], LANE_COUNT, axis=1)
        accumulator = Accumulator(self._allocate_weights(), gram_sums, diagonals)
        if not self._keywords:
            return accumulator
        emphasis, scales = self._keywords.compute_emphasis(signs).tocoo(), self._allocate_weights()
        scales[emphasis.col, emphasis.row] = emphasis.data
        add_squared_product(*self._get_arrays(), scales, accumulator.diagonals)
        scales += 1
        return accumulator._replace(scales=scales)

    def run_epoch(self, order: Indices, lanes: Lanes, accumulator: Accumulator) -> None:
        run_epoch(*self._get_arrays(), self.private_norms, self.gram, order, lanes, *accumulator)

    def compute_keyword_weights(
        self, signs: NDArray[np.int8], coefficients: csr_array
    ) -> dict[FeatureSettings, csr_array]:
        """What keywords add to each view's weights, as [problem, term that occurs]."""
        assert self._keywords
        weights = self._keywords.compute_added_weights(signs, coefficients)
        by_view = {}
        for settings, (columns, scale, is_shared) in self._term_blocks.items():
            block, terms = weights[:, columns], np.flatnonzero(is_shared).astype(np.int32)
            arrays = scale * block.data, terms[block.indices], block.indptr
            by_view[settings] = csr_array(arrays, (len(signs), len(is_shared)))
        return by_view

    def compute_weighted_sums(self, lanes: Lanes, accumulator: Accumulator) -> Floats:
        """Kβ and the offsets, as [lane, document]."""
        sums = multiply_features(*self._get_arrays(), accumulator.weights)
        sums += self.private_norms[:, None] * lanes.coefficients + lanes.offsets
        return sums.T + accumulator.gram_sums if len(self.gram) else sums.T

    def release(self) -> None:
        del self.matrix, self.gram, self._keywords

    def _allocate_weights(self) -> Floats:
        """[feature, lane] zeros, with each row aligned to cache lines."""
        size = self.matrix.shape[1] * LANE_COUNT
        buffer = np.zeros(size + _FLOATS_PER_CACHE_LINE, np.float32)
        start = -buffer.ctypes.data // buffer.itemsize % _FLOATS_PER_CACHE_LINE
        return buffer[start : start + size].reshape(-1, LANE_COUNT)

    def _get_arrays(self) -> tuple[Any, Any, Floats]:
        return self.matrix.indptr, self.matrix.indices, self.matrix.data
