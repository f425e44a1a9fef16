"""A Gram matrix in host memory: exact rows, and for the solver a copy rounded to 16 bits."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Doubles, Floats, Indices
from probtext.backends.base import BLOCK_HEIGHT
from probtext.backends.cpu.gram import GramEvaluator
from probtext.backends.cpu.row_cache import RowCache, RowStore
from probtext.backends.cpu.smo import subtract_block
from probtext.backends.jit import jit
from probtext.backends.memory import MIN_ROWS_PER_THREAD
from probtext.threads import map_in_parallel, raise_if_cancelled

_MAX_LEVEL = 2**15 - 1
_SAMPLE_ROWS = 32
_BLOCK_ROWS = 128  # of `multiply`: those that are support vectors stay in the last-level cache
_CHUNK_ROWS = 16 * _BLOCK_ROWS  # one thread's share. It is fixed, so that sums do not depend on the threads.

Buffer = NDArray[Any]


class CpuGram:
    """Each buffer holds a whole matrix if it has a row for each document, and is a row cache otherwise."""

    block_height = BLOCK_HEIGHT

    def __init__(
        self,
        evaluator: GramEvaluator,
        exact_buffer: Floats,
        rounded_buffer: NDArray[np.int16],
        jobs: int,
        recycle: Callable[[Buffer, Buffer], None],
    ) -> None:
        self._evaluator, self._jobs, self._recycle = evaluator, jobs, recycle
        self._lock, self._shrink_count = threading.Lock(), 0
        size = evaluator.size
        if len(exact_buffer) == size:
            self.exact = RowStore(evaluator.compute_matrix(jobs, exact_buffer))
        else:
            self.exact = RowCache(exact_buffer, evaluator.compute_rows)

        self.rounded: RowStore | None = None
        self._center, radius = _estimate_range(evaluator) if len(rounded_buffer) else (0.0, 1.0)
        self.unit = radius / _MAX_LEVEL
        self.rounding_error = self.unit / math.sqrt(12)  # the standard deviation, for one entry
        self._rounded_shape = rounded_buffer.shape
        self._store_rounded_rows(rounded_buffer)

    def read_block(self, rows: Indices, columns: Indices) -> Floats:
        with self.exact.pin_rows(rows):
            return _gather_block(self.exact.matrix, self.exact.slots[rows], columns)

    def multiply(self, coefficients: Doubles) -> Doubles:
        exact, is_support = self.exact, coefficients.any(axis=0)

        def multiply_chunk(start: int) -> Doubles:
            negated = np.zeros_like(coefficients)
            for top in range(start, min(start + _CHUNK_ROWS, len(is_support)), _BLOCK_ROWS):
                raise_if_cancelled()
                with exact.pin_rows(rows := top + np.flatnonzero(is_support[top : top + _BLOCK_ROWS])):
                    subtract_block(exact.matrix, exact.slots, rows, coefficients, negated)
            return negated

        products = np.zeros_like(coefficients)
        for starts in batched(range(0, len(is_support), _CHUNK_ROWS), 2 * self._jobs):
            for negated in map_in_parallel(multiply_chunk, starts, self._jobs):
                products -= negated
        return products

    @contextmanager
    def shrink_memory(self) -> Iterator[None]:
        """Replace the rounded copy by a small cache, until the last of overlapping callers is done."""
        if not self.exact.is_complete:  # a cache's rows would have to be computed again
            yield
            return
        row_count, size = self._rounded_shape
        with self._lock:
            self._shrink_count += 1
            if self._shrink_count == 1:
                cached_count = min(row_count, self._jobs * MIN_ROWS_PER_THREAD)
                self._store_rounded_rows(np.empty((cached_count, size), np.int16))
        try:
            yield
        finally:
            with self._lock:
                self._shrink_count -= 1
                if not self._shrink_count:
                    self._store_rounded_rows(np.empty(self._rounded_shape, np.int16))

    def release(self) -> None:
        self._recycle(self.exact.matrix, self._rounded_buffer)
        self.rounded = None  # a row cache refers back to this object

    def _store_rounded_rows(self, buffer: NDArray[np.int16]) -> None:
        exact, self._rounded_buffer = self.exact.matrix, buffer
        if len(buffer) == len(exact) == self._evaluator.size:
            bands = [slice(top, top + _BLOCK_ROWS) for top in range(0, len(exact), _BLOCK_ROWS)]
            map_in_parallel(lambda band: self._round_rows(exact[band], buffer[band]), bands, self._jobs)
            self.rounded = RowStore(buffer)
        elif len(buffer):
            self.rounded = RowCache(buffer, self._compute_rounded_rows)

    def _compute_rounded_rows(self, documents: Indices) -> NDArray[np.int16]:
        rounded = np.empty((len(documents), self._evaluator.size), np.int16)
        read_rows = self.exact.matrix.__getitem__ if self.exact.is_complete else self._evaluator.compute_rows
        self._round_rows(read_rows(documents), rounded)
        return rounded

    def _round_rows(self, rows: Floats, out: NDArray[np.int16]) -> None:
        """Subtracting the center changes no gradient, because the coefficients add up to zero."""
        if _quantize_values(rows.ravel(), np.float32(self._center), np.float32(1 / self.unit), out.ravel()):
            self.rounding_error = math.inf  # the estimated range is wrong, so only exact rows can serve


def _estimate_range(evaluator: GramEvaluator) -> tuple[float, float]:
    """The center and the radius of the kernel's values, which a positive semi-definite diagonal bounds."""
    largest = max(float(evaluator.kernel.compute_diagonal().max()), 1e-30)
    sample_rows = np.linspace(0, evaluator.size - 1, _SAMPLE_ROWS, dtype=np.intp)
    # A sample could miss a dense part's rare negative cosine.
    is_signed = evaluator.has_dense_part or evaluator.compute_rows(sample_rows).min() < 0
    center = 0.0 if is_signed else largest / 2
    return center, 1.001 * largest - center


@jit
def _quantize_values(values: Floats, center: np.float32, scale: np.float32, out: NDArray[np.int16]) -> int:
    """Returns the number of values that were out of range."""
    clipped_count, limit = np.int32(0), np.float32(_MAX_LEVEL)
    for i in range(len(values)):
        level = np.rint((values[i] - center) * scale)
        clipped_count += np.int32(abs(level) > limit)
        out[i] = np.int32(min(max(level, -limit), limit))
    return int(clipped_count)


@jit
def _gather_block(matrix: Floats, slots: Indices, columns: Indices) -> Floats:
    block, row = np.empty((len(slots), len(columns)), np.float32), np.empty(matrix.shape[1], np.float32)
    for position, slot in enumerate(slots):
        source, target = matrix[slot], block[position]
        for column in range(len(row)):  # memory is much faster in order, so gather from a cached copy
            row[column] = source[column]
        for column in range(len(columns)):
            target[column] = row[np.uintp(columns[column])]
    return block
