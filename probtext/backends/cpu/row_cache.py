"""Rows of a matrix in host memory: all of them, or a bounded cache."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Indices
from probtext.backends.jit import jit


class RowStore:
    """A whole matrix. A pinned document's row is `matrix[slots[document]]`."""

    is_complete = True

    def __init__(self, matrix: NDArray[Any]) -> None:
        self.matrix = matrix
        self.slots = np.arange(matrix.shape[1])

    def pin_rows(self, documents: Indices) -> AbstractContextManager[None]:
        """Keep the rows of these distinct documents in their slots."""
        return nullcontext()


class RowCache(RowStore):
    """Computes rows on demand, and evicts the least recently used.

    `matrix` must have as many rows as all threads can pin at once.
    """

    is_complete = False

    def __init__(self, matrix: NDArray[Any], compute_rows: Callable[[Indices], NDArray[Any]]) -> None:
        super().__init__(matrix)
        self.slots[:] = -1
        self._compute_rows = compute_rows
        self._lock = threading.Lock()
        self._owners = np.full(len(matrix), -1)
        self._clock = 0
        # By document. The last entry stands for an empty slot's owner.
        self._last_used = np.zeros(matrix.shape[1] + 1, np.intp)
        self._pin_counts = np.zeros(matrix.shape[1] + 1, np.intp)

    @contextmanager
    def pin_rows(self, documents: Indices) -> Iterator[None]:
        with self._lock:
            self._clock += 1
            missing = _count_pins(documents, 1, self._pin_counts, self._clock, self._last_used, self.slots)
        try:
            if len(missing):
                self._insert_rows(missing, self._compute_rows(missing))
            yield
        finally:
            with self._lock:
                _count_pins(documents, -1, self._pin_counts, self._clock, self._last_used, self.slots)

    def _insert_rows(self, documents: Indices, rows: NDArray[Any]) -> None:
        with self._lock:
            new = np.flatnonzero(self.slots[documents] < 0)  # another thread may have inserted some
            is_pinned = self._pin_counts[self._owners] > 0
            age = np.where(is_pinned, np.iinfo(np.intp).max, self._last_used[self._owners])
            slots = np.argpartition(age, len(new) - 1)[: len(new)]
            evicted = self._owners[slots]
            self.slots[evicted[evicted >= 0]] = -1
            for slot, position in zip(slots, new, strict=True):
                self.matrix[slot] = rows[position]
            self._owners[slots], self.slots[documents[new]] = documents[new], slots


@jit
def _count_pins(
    documents: Indices, change: int, pin_counts: Indices, clock: int, last_used: Indices, slots: Indices
) -> Indices:
    """Returns the documents whose rows are not cached."""
    for document in documents:
        pin_counts[document] += change
        last_used[document] = clock
    return documents[slots[documents] < 0]
