"""The CPU back end."""

import threading
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Doubles, Floats
from probtext.backends.cpu import solver
from probtext.backends.cpu.gram import GramEvaluator
from probtext.backends.cpu.operator import Buffer, CpuGram
from probtext.backends.memory import MemoryPlan
from probtext.backends.problems import (
    ProblemBatch,
    SolutionBatch,
)
from probtext.kernels.fitted import FittedKernel, PartFeatures


class CpuBackend:
    name = "cpu"
    array_module: ModuleType = np
    has_warm_start = True

    def __init__(self, plan: MemoryPlan) -> None:
        self.plan = plan
        self.workspace = plan.create_workspace()
        self._free_buffers: list[tuple[Buffer, ...]] = []  # fresh pages cost more than filling them
        self._stored_sums: WeakKeyDictionary[PartFeatures, Floats] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def create_row_source(self, kernel: FittedKernel) -> GramEvaluator:
        return GramEvaluator(kernel)

    def compute_gram(self, kernel: FittedKernel) -> CpuGram:
        plan, size = self.plan, kernel.size
        shapes = [(min(capacity, size), size) for capacity in (plan.row_capacity, plan.rounded_capacity)]
        with self._lock:
            self._free_buffers[:] = [pair for pair in self._free_buffers if [b.shape for b in pair] == shapes]
            buffers = self._free_buffers.pop() if self._free_buffers else None
        exact, rounded = buffers or (np.empty(shapes[0], np.float32), np.empty(shapes[1], np.int16))
        evaluator = GramEvaluator(kernel, self._get_shared_sums(kernel) if len(exact) == size else None)
        free_buffers = self._free_buffers
        return CpuGram(evaluator, exact, rounded, plan.jobs, lambda *pair: free_buffers.append(pair))

    def solve_batch(
        self,
        gram: CpuGram,
        problems: ProblemBatch,
        C: Doubles,
        tolerance: float,
        warm_start: SolutionBatch | None = None,
    ) -> SolutionBatch:
        return solver.solve_batch(gram, problems, C, tolerance, warm_start, self.plan.jobs)

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def _get_shared_sums(self, kernel: FittedKernel) -> dict[PartFeatures, Floats]:
        """The sums of the parts that other candidates use too, as far as the plan has memory for them."""
        shared = {part.features: index for index, part in enumerate(kernel.parts) if part.features.is_shared}
        with self._lock:
            for features, index in shared.items():
                count = sum(map(len, self._stored_sums.values())) + len(features.matrices)
                if features not in self._stored_sums and count <= self.plan.shared_sums_count:
                    self._stored_sums[features] = GramEvaluator(kernel).compute_sums(index, self.plan.jobs)
            return {
                features: self._stored_sums[features] for features in shared if features in self._stored_sums
            }
