"""The memory that libsvm's fits share. It is reused, because fresh pages cost more than filling them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from probtext.arrays import Doubles
from probtext.resources import MEGABYTE

_BYTES_PER_VALUE = 8 + 4  # a double here, and a float in libsvm's own cache


def estimate_libsvm_bytes(document_count: int) -> int:
    return _BYTES_PER_VALUE * _count_values(document_count) + MEGABYTE


def _count_values(document_count: int) -> int:
    return (document_count + 2) ** 2


class Workspace:
    """Concurrent fits share `shared_bytes`. A larger fit, of up to `limit_bytes`, runs alone."""

    def __init__(self, limit_bytes: int, shared_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._shared_size = min(limit_bytes, shared_bytes) // _BYTES_PER_VALUE
        self._buffer = np.empty(self._shared_size)
        self._allocations: set[tuple[int, int]] = set()
        self._freed = threading.Condition()

    def can_fit(self, document_count: int) -> bool:
        return estimate_libsvm_bytes(document_count) <= self._limit_bytes

    def can_share(self, document_count: int) -> bool:
        return _count_values(document_count) <= self._shared_size

    @contextmanager
    def allocate(self, document_count: int) -> Iterator[Doubles]:
        """A buffer for these documents' kernel values. It blocks until one is free."""
        size = _count_values(document_count)
        with self._freed:
            while (start := self._find_free_offset(size)) is None:
                if self._allocations:
                    self._freed.wait()
                else:
                    self._buffer = np.empty(size)
            self._allocations.add((start, start + size))
        try:
            yield self._buffer[start : start + size]
        finally:
            with self._freed:
                self._allocations.remove((start, start + size))
                if size > self._shared_size:
                    self._buffer = np.empty(self._shared_size)
                self._freed.notify_all()

    def _find_free_offset(self, size: int) -> int | None:
        offset = 0
        for start, end in sorted(self._allocations):
            if start - offset >= size:
                break
            offset = end
        return offset if offset + size <= len(self._buffer) else None
