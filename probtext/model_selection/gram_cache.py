"""The Gram matrices of one dataset, shared by concurrent searches within the memory plan."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from probtext.backends.base import Backend, GramOperator
from probtext.datasets.dataset import Dataset
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import Fitting, KernelFitter
from probtext.threads import raise_if_cancelled

_POLL_SECONDS = 0.1  # between checks for cancellation


@dataclass
class _Entry:
    gram: Future[GramOperator] = field(default_factory=Future)
    user_count: int = 0


class GramCache:
    def __init__(self, dataset: Dataset, backend: Backend) -> None:
        self.dataset = dataset
        self.backend = backend
        self._entries: dict[object, _Entry] = {}
        self._changed = threading.Condition()

    @contextmanager
    def acquire_gram(
        self, kernel: BaseKernel, fitting: Fitting, fitter: KernelFitter | None = None
    ) -> Iterator[GramOperator]:
        """Blocks while the plan's matrices are all in use. A thread may hold only one matrix."""
        fitter = fitter or KernelFitter(self.dataset, fitting)
        masks = (None if mask is None else np.packbits(mask).tobytes() for mask in fitting)
        key = (kernel.cache_key, *masks, fitter.shared_part_count > 0)  # shared sums round differently
        with self._changed:
            while not self._can_serve(key):
                raise_if_cancelled()
                self._changed.wait(_POLL_SECONDS)
            is_new = key not in self._entries
            entry = self._entries.setdefault(key, _Entry())
            entry.user_count += 1
        try:
            if is_new:
                try:
                    entry.gram.set_result(self.backend.compute_gram(fitter.fit(kernel)))
                except BaseException as error:
                    entry.gram.set_exception(error)
            yield entry.gram.result()
        finally:
            with self._changed:
                entry.user_count -= 1
                self._changed.notify_all()

    def _can_serve(self, key: object) -> bool:
        """For a new key this evicts the idle matrices, so that their memory is reused."""
        if key not in self._entries:
            for idle_key in [other for other, entry in self._entries.items() if not entry.user_count]:
                if not (gram := self._entries.pop(idle_key).gram).exception():
                    gram.result().release()
        return key in self._entries or len(self._entries) < self.backend.plan.matrix_count
