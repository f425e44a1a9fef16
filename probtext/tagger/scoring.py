"""Σ coefficient · K(document, support vector), for each topic.

Each linear part of a sum is folded into a weight for each term and topic, so its cost does not depend on the
number of support vectors. Sparse products add in one order, so a score never depends on its batch.
"""

__lazy_modules__ = ["probtext.backends.cpu.gram"]  # loads numba, which a linear model needs only to explain

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from probtext.arrays import Doubles, Floats
from probtext.backends.cpu.gram import GramEvaluator
from probtext.features.settings import FeatureSettings
from probtext.kernels import BaseKernel, Kernel, Sum, Terms
from probtext.kernels.fitted import ViewMatrix, iterate_row_blocks, replace_values
from probtext.kernels.vector import split_summands
from probtext.tagger.views import FittedView, ViewMatrices, apply_kernel
from probtext.threads import map_in_parallel

MAX_DOUBLE_WEIGHTS = 2**24  # a larger matrix is float32, and may be sparse
_MAX_DENSE_WEIGHTS = 2**26
_DOCUMENTS_PER_BAND = 32  # their kernel rows stay in cache while every topic passes over them
_TOPICS_PER_BLOCK = 32
_MAX_SMALL_QUERY_CELLS = 2**24  # its terms times the support vectors

type TermWeights = Any  # [term, topic]: an ndarray or a csr_array
type KeywordWeights = Mapping[FeatureSettings, csr_array]  # [topic, term], added to a linear part's weights


def list_scored_views(kernel: BaseKernel) -> list[FeatureSettings]:
    parts = (part for summand, _ in kernel.iterate_summands() for part in summand.get_parts())
    return list(dict.fromkeys(part.feature_settings for part in parts))


class LinearPart:
    """A summand that is a dot product of explicit features."""

    def __init__(
        self,
        kernel: Kernel,
        weight: float,
        view: FittedView,
        coefficients: csr_array,
        keywords: csr_array | None,
    ) -> None:
        self.view, self._keywords = view, keywords
        self.weights_shape = (view.matrix.shape[1], coefficients.shape[0])
        cell_count = self.weights_shape[0] * self.weights_shape[1]
        self.weights_dtype = np.dtype("<f8" if cell_count <= MAX_DOUBLE_WEIGHTS else "<f4")
        # Dense weights that are no larger than the support vectors themselves are worth storing in the file.
        support_bytes = view.matrix.nbytes if view.encoder else 8 * view.matrix.nnz
        self.is_compact = cell_count * self.weights_dtype.itemsize <= support_bytes
        self.kernel, self.weight, self._coefficients = kernel, weight, coefficients

    def fold_weights(self, jobs: int) -> TermWeights:
        weights = self._fold_support_vectors(jobs)
        if self._keywords is None:
            return weights
        keywords = self._keywords.T.tocoo()
        if not isinstance(weights, np.ndarray):
            return weights + keywords.tocsr()
        weights[keywords.coords] += keywords.data
        return weights

    def _fold_support_vectors(self, jobs: int) -> TermWeights:
        coefficients, dtype = self.weight * self._coefficients, self.weights_dtype
        if self.view.encoder:
            return np.ascontiguousarray((coefficients @ self.view.matrix).T, dtype)
        features = self.compute_features(self.view.matrix)
        starts = range(0, coefficients.shape[0], _TOPICS_PER_BLOCK)
        blocks = [slice(start, start + _TOPICS_PER_BLOCK) for start in starts]

        def fold_sparse_block(topics: slice) -> csr_array:
            block = coefficients[topics] @ features
            return replace_values(block, block.data.astype(dtype))  # `block.astype` would sort the rows

        if not self._has_dense_weights():
            return vstack(map_in_parallel(fold_sparse_block, blocks, jobs)).T.tocsr()
        weights, by_term = np.empty(self.weights_shape, dtype), features.T.tocsr()

        def fold_dense_block(topics: slice) -> None:
            weights[:, topics] = by_term @ coefficients[topics].T.toarray(order="C")

        map_in_parallel(fold_dense_block, blocks, jobs)
        return weights

    def _has_dense_weights(self) -> bool:
        """A large matrix is dense only where folding adds one product or more for each of its cells."""
        product_count = int(np.diff(self.view.matrix.indptr)[self._coefficients.indices].sum())
        max_cell_count = max(MAX_DOUBLE_WEIGHTS, min(product_count, _MAX_DENSE_WEIGHTS))
        return self.is_compact or math.prod(self.weights_shape) <= max_cell_count

    def is_small_query(self, matrix: ViewMatrix) -> bool:
        return not self.view.encoder and matrix.nnz * self.view.matrix.shape[0] <= _MAX_SMALL_QUERY_CELLS

    def compute_sums_without_weights(self, matrix: csr_array) -> Doubles:
        """The result of `compute_sums`, bit for bit, from folding only the terms that `matrix` has."""
        features = self.compute_features(matrix, self.weights_dtype)
        columns = np.unique(features.indices)
        support_features = self.compute_features(self.view.matrix)[:, columns].toarray()
        weights = ((self.weight * self._coefficients) @ support_features).T.astype(self.weights_dtype)
        if self._keywords is not None:
            weights += self._keywords[:, columns].T.toarray()
        sums: Doubles = features[:, columns] @ weights
        return sums

    def compute_sums(self, matrix: ViewMatrix, weights: TermWeights) -> Doubles:
        # With another dtype, SciPy would convert all of `weights` on each call.
        product = self.compute_features(matrix, weights.dtype) @ weights
        sums: Doubles = product if isinstance(product, np.ndarray) else product.toarray()
        return sums

    def compute_features(self, matrix: ViewMatrix, dtype: Any = np.float64) -> csr_array:
        """The feature values in the vocabulary's columns. Unseen terms only add to a document's length."""
        if (statistics := self.view.statistics) is None:
            return csr_array(matrix.astype(dtype))
        counts = statistics.apply_cutoffs(matrix)
        blocks = (Terms(block, statistics) for block in iterate_row_blocks(counts))
        values = np.concatenate([self.kernel.features(terms)[0].astype(dtype) for terms in blocks])
        features, term_count = replace_values(counts, values), len(self.view.terms)
        return features if features.shape[1] == term_count else features[:, :term_count]


class Scorer:
    def __init__(
        self,
        kernel: BaseKernel,
        views: Mapping[FeatureSettings, FittedView],
        coefficients: csr_array,
        keyword_weights: KeywordWeights,
        stored_weights: Mapping[int, TermWeights],
    ) -> None:
        self.views = {settings: views[settings] for settings in list_scored_views(kernel)}
        self._coefficients = coefficients
        self._weights = dict(stored_weights)
        self._is_first_batch = True
        linear, self._nonlinear_summands = split_summands(kernel)
        self.linear_parts: list[LinearPart] = []
        for summand, weight in linear:
            view = views[summand.feature_settings]
            keywords = keyword_weights.get(view.settings)
            self.linear_parts.append(LinearPart(summand, weight, view, coefficients, keywords))

    def get_weights(self, part_index: int, jobs: int = 1) -> TermWeights:
        if part_index not in self._weights:
            self._weights[part_index] = self.linear_parts[part_index].fold_weights(jobs)
        return self._weights[part_index]

    def compute_sums(
        self, matrices: ViewMatrices, jobs: int = 1, kernel_rows: Floats | None = None
    ) -> Doubles:
        """[document, topic]. The kernel's values are added to `kernel_rows`, for explanations."""
        document_count = next(iter(matrices.values())).shape[0]
        sums = np.zeros((document_count, self._coefficients.shape[0]))
        if self._nonlinear_summands:
            evaluator = self._nonlinear_evaluator
            query = apply_kernel(evaluator.kernel.kernel, self.views, matrices)

            def fill_band(top: int) -> None:
                band = np.arange(top, min(top + _DOCUMENTS_PER_BAND, document_count))
                rows = evaluator.compute_cross_rows(query, band)
                sums[band] = (self._coefficients @ rows.T).T
                if kernel_rows is not None:
                    kernel_rows[band] += rows

            with evaluator.limit_blas(jobs if document_count > _DOCUMENTS_PER_BAND else 1):
                map_in_parallel(fill_band, range(0, document_count, _DOCUMENTS_PER_BAND), jobs)
        if kernel_rows is not None and self.linear_parts:
            kernel_rows += self._compute_linear_rows(matrices, jobs)
        for index, part in enumerate(self.linear_parts):
            matrix = matrices[part.view.settings]
            if self._is_first_batch and index not in self._weights and part.is_small_query(matrix):
                sums += part.compute_sums_without_weights(matrix)  # folding can take seconds
            else:
                sums += part.compute_sums(matrix, self.get_weights(index, jobs))
        self._is_first_batch = False
        return sums

    def _compute_linear_rows(self, matrices: ViewMatrices, jobs: int) -> Floats:
        evaluator = self._linear_evaluator
        return evaluator.compute_cross_matrix(
            apply_kernel(evaluator.kernel.kernel, self.views, matrices), jobs
        )

    @cached_property
    def _linear_evaluator(self) -> "GramEvaluator":
        kernel = Sum.from_summands([(part.kernel, part.weight) for part in self.linear_parts])
        return GramEvaluator(apply_kernel(kernel, self.views))

    @cached_property
    def _nonlinear_evaluator(self) -> "GramEvaluator":
        return GramEvaluator(apply_kernel(Sum.from_summands(self._nonlinear_summands), self.views))
