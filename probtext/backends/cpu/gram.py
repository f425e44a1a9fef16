"""Computing a fitted kernel's Gram matrix: whole, by rows, or against other documents."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import batched, chain, starmap
from weakref import WeakKeyDictionary

import numpy as np

from probtext.arrays import Doubles, Floats, Indices
from probtext.backends.cpu.pairwise import TILE_WIDTH, InvertedIndex, compute_shared_sums
from probtext.backends.jit import jit
from probtext.kernels.fitted import FittedKernel, PartFeatures
from probtext.kernels.pairwise import PAIRINGS
from probtext.threads import limit_blas_threads, map_in_parallel

BLOCK_ROWS = 64  # times TILE_WIDTH, a block that stays in cache while the formula passes over it
_BLOCKS_PER_ITEM = 8  # for the thread pool

_indexes: WeakKeyDictionary[PartFeatures, list[InvertedIndex] | Doubles] = WeakKeyDictionary()


class GramEvaluator:
    """`stored_sums` has, for some parts, the [feature, document, document] sums from `compute_sums`."""

    def __init__(
        self, kernel: FittedKernel, stored_sums: Mapping[PartFeatures, Floats] | None = None
    ) -> None:
        self.kernel = kernel
        self.size = kernel.size
        self._stored_sums = stored_sums or {}
        self._indexes = [_get_index(part.features) for part in kernel.parts]

    @property
    def has_dense_part(self) -> bool:
        return any(isinstance(index, np.ndarray) for index in self._indexes)

    def compute_matrix(self, jobs: int = 1, out: Floats | None = None) -> Floats:
        """One triangle is computed, and mirrored."""
        matrix = np.empty((self.size, self.size), np.float32) if out is None else out

        def fill_block(rows: slice, columns: slice, values: Floats) -> None:
            matrix[rows, columns] = values
            _mirror_block(matrix, rows.start, rows.stop, columns.start, columns.stop)

        self.map_triangle(fill_block, jobs)
        return matrix

    def map_triangle[Result](
        self, function: Callable[[slice, slice, Floats], Result], jobs: int
    ) -> list[Result]:
        def process_block(rows: slice, columns: slice) -> Result:
            return function(rows, columns, self._compute_block(self.kernel, rows, columns, self._stored_sums))

        return self._map_blocks(process_block, jobs)

    def compute_sums(self, part_index: int, jobs: int = 1) -> Floats:
        """One part's pairwise sums. Only the triangle that `compute_matrix` reads is filled."""
        features = self.kernel.parts[part_index].features
        sums = np.empty((len(features.matrices), self.size, self.size), np.float32)

        def fill_block(rows: slice, columns: slice) -> None:
            sums[:, rows, columns] = _sum_block(features, self._indexes[part_index], rows, columns)

        self._map_blocks(fill_block, jobs)
        return sums

    def compute_rows(self, rows: Indices) -> Floats:
        return self.compute_cross_rows(self.kernel, rows)

    def compute_cross_matrix(self, other: FittedKernel, jobs: int = 1) -> Floats:
        """A row for each document of `other`, which comes from `self.kernel.transform`."""
        return self.compute_cross_rows(other, np.arange(other.size), jobs)

    def compute_cross_rows(self, query: FittedKernel, rows: Indices, jobs: int = 1) -> Floats:
        """Some rows of `compute_cross_matrix`."""
        matrix = np.empty((len(rows), self.size), np.float32)

        def fill_band(top: int) -> None:
            band = slice(top, top + BLOCK_ROWS)
            width = TILE_WIDTH * (BLOCK_ROWS // len(rows[band]))
            for left in range(0, self.size, width):
                columns = slice(left, min(left + width, self.size))
                matrix[band, columns] = self._compute_block(query, rows[band], columns, {})

        with self.limit_blas(jobs if len(rows) > BLOCK_ROWS else 1):
            map_in_parallel(fill_band, range(0, len(rows), BLOCK_ROWS), jobs)
        return matrix

    def _map_blocks[Result](self, function: Callable[[slice, slice], Result], jobs: int) -> list[Result]:
        items = batched(_iterate_triangle(self.size), _BLOCKS_PER_ITEM)
        with self.limit_blas(jobs):
            results = map_in_parallel(lambda blocks: list(starmap(function, blocks)), items, jobs)
        return list(chain.from_iterable(results))

    def _compute_block(
        self,
        query: FittedKernel,
        rows: Indices | slice,
        columns: slice,
        stored: Mapping[PartFeatures, Floats],
    ) -> Floats:
        def iterate_sums() -> Iterator[tuple[Floats, Floats, Floats]]:
            for query_part, part, index in zip(query.parts, self.kernel.parts, self._indexes, strict=True):
                features = query_part.features
                if features in stored:
                    shared = stored[features][:, rows, columns].copy()  # a formula may work in place
                else:
                    shared = _sum_block(features, index, rows, columns)
                yield shared, features.own_sums[:, rows, None], part.features.own_sums[:, None, columns]

        block: Floats = query.evaluate(iterate_sums())
        return block

    def limit_blas(self, jobs: int) -> AbstractContextManager[None]:
        return limit_blas_threads() if self.has_dense_part and jobs > 1 else nullcontext()


def _get_index(features: PartFeatures) -> list[InvertedIndex] | Doubles:
    if features not in _indexes:
        if features.statistics is None:
            _indexes[features] = features.matrices[0].astype(np.float64)
        else:
            _indexes[features] = [InvertedIndex.build(matrix) for matrix in features.matrices]
    return _indexes[features]


def _iterate_triangle(size: int) -> Iterator[tuple[slice, slice]]:
    """The blocks of the lower triangle. One tile's are consecutive, so that its index stays in cache."""
    for left in range(0, size, TILE_WIDTH):
        for top in range(left, size, BLOCK_ROWS):
            bottom = min(top + BLOCK_ROWS, size)
            yield slice(top, bottom), slice(left, min(left + TILE_WIDTH, bottom))


def _sum_block(
    query: PartFeatures, index: list[InvertedIndex] | Doubles, rows: Indices | slice, columns: slice
) -> Floats:
    if isinstance(index, np.ndarray):
        products: Floats = (query.matrices[0][rows].astype(np.float64) @ index[columns].T).astype(np.float32)
        return products[None]
    row_indices = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
    shared = np.empty((len(index), len(row_indices), columns.stop - columns.start), np.float32)
    pairing = PAIRINGS.index(query.pairing)
    for matrix, feature_index, out in zip(query.matrices, index, shared, strict=True):
        arrays = matrix.indptr, matrix.indices, matrix.data
        compute_shared_sums(*arrays, row_indices, feature_index, columns.start, pairing, out)
    return shared


@jit
def _mirror_block(matrix: Floats, top: int, bottom: int, left: int, right: int) -> None:
    """Copy a block's entries below the diagonal to their positions above it."""
    for column in range(left, right):
        first = max(top, column + 1)
        mirrored, source = matrix[column, first:bottom], matrix[first:bottom, column]
        for row in range(len(mirrored)):
            mirrored[row] = source[row]
