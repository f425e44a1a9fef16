"""The back end of the default `train`.

It minimises ½‖w‖² + ½b² + Σ cost · max(0, 1 − y(w·φ(x) + b + offset))², with a cost of C/100 for a negative
and C/100 · sqrt(N⁻/N⁺) for a positive. This is not the paper's SVM; docs/training.md compares the two.
"""

from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Doubles, Floats
from probtext.backends.base import Backend, RowSource
from probtext.backends.descent.epochs import LANE_COUNT, Lanes
from probtext.backends.descent.keywords import KeywordSum
from probtext.backends.descent.operators import Accumulator, DescentOperator
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import Workload
from probtext.backends.problems import ProblemBatch, SolutionBatch
from probtext.backends.workspace import Workspace
from probtext.datasets.dataset import Dataset
from probtext.kernels import BaseKernel, Sum
from probtext.kernels.fitted import FittedKernel
from probtext.kernels.vector import split_summands
from probtext.progress import SILENT, Progress
from probtext.resources import get_resident_memory
from probtext.threads import map_in_parallel, raise_if_cancelled

NEGATIVE_WEIGHT = 0.01  # the paper's for a topic of 1% of the documents, so one grid of C suits both SVMs
MAX_EPOCHS = 200
_INITIAL_FULL_EPOCHS = 8
_GAIN_PER_TOLERANCE = 0.15
_BYTES_PER_ENTRY = 20  # a feature value, and two copies with column indices while X is assembled
_BYTES_PER_COEFFICIENT = 56  # of a batch, with the search's masks and temporaries
_MAX_GROUPS_PER_THREAD, _BATCH_ENTRIES = 4, 2**22


class DescentBackend:
    """It solves on the CPU. `device_backend` computes the Gram matrices of non-linear kernels."""

    name = "cpu"
    array_module: ModuleType = np
    has_warm_start = False

    def __init__(self, device_backend: Backend, jobs: int, batch_size: int) -> None:
        self._device_backend = device_backend
        self.plan = replace(device_backend.plan, jobs=jobs, batch_size=batch_size, matrix_count=1)
        self.workspace = Workspace(0, 0)  # libsvm has no squared hinge, so final fits stay with this solver

    def create_row_source(self, kernel: FittedKernel) -> RowSource:
        return self._device_backend.create_row_source(kernel)

    def compute_gram(self, kernel: FittedKernel) -> Any:
        """A `DescentOperator`, without the methods of `GramOperator` that only libsvm's fits call."""
        return DescentOperator(
            kernel, lambda rest: self.create_row_source(rest).compute_matrix(self.plan.jobs)
        )

    def solve_batch(
        self,
        gram: DescentOperator,
        problems: ProblemBatch,
        C: Doubles,
        tolerance: float,
        warm_start: SolutionBatch | None = None,
    ) -> SolutionBatch:
        """`tolerance` bounds the relative gain of a problem's last epoch. Each problem starts from zero."""
        costs = np.tile(NEGATIVE_WEIGHT * C, (2, 1))
        costs[0] *= np.sqrt(problems.class_weights[:, 0] / problems.class_weights[:, 1])
        shape = problems.signs.shape
        solutions = SolutionBatch.from_coefficients(np.empty(shape), np.empty(shape), C.copy())

        def solve_group(start: int) -> None:
            group, count = slice(start, start + LANE_COUNT), min(LANE_COUNT, len(C) - start)
            lanes = _create_lanes(problems.signs[group], costs[:, group])
            if problems.offsets is not None:
                lanes.offsets[:, :count] = problems.offsets[group].T
            accumulator = gram.create_accumulator(problems.signs[group])
            solutions.weighted_sums[group] = _solve_lanes(gram, lanes, accumulator, tolerance)[:count]
            solutions.coefficients[group] = lanes.coefficients.T[:count]
            solutions.bias[group] = lanes.bias[:count]

        map_in_parallel(solve_group, range(0, len(C), LANE_COUNT), self.plan.jobs)
        return solutions

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        return array


def create_descent_backend(
    dataset: Dataset,
    kernels: Sequence[BaseKernel],
    task_bytes: int,
    resources: Resources,
    progress: Progress = SILENT,
) -> DescentBackend:
    """A back end with memory for any one of `kernels`, beside the caller's `task_bytes`."""
    size = len(dataset)
    operator_bytes, weight_bytes = np.max(
        [_estimate_bytes(dataset, kernel) for kernel in kernels], 0
    ).tolist()
    group_bytes = LANE_COUNT * size * _BYTES_PER_COEFFICIENT
    thread_bytes = weight_bytes + group_bytes
    workload = Workload(size, operator_bytes + thread_bytes, task_bytes=task_bytes)
    device_backend = create_backend(workload, resources, progress)
    free_bytes = device_backend.plan.limit - get_resident_memory() - workload.feature_bytes - task_bytes
    jobs = min(device_backend.plan.jobs, 1 + max(0, free_bytes) // (2 * thread_bytes))
    # More groups than threads keep the threads busy while the slowest group finishes.
    group_count = min(
        _MAX_GROUPS_PER_THREAD * jobs, _BATCH_ENTRIES // (LANE_COUNT * size), free_bytes // (4 * group_bytes)
    )
    return DescentBackend(device_backend, jobs, LANE_COUNT * max(jobs, group_count))


def _estimate_bytes(dataset: Dataset, kernel: BaseKernel) -> tuple[int, int]:
    """Of the kernel's operator, and of each thread's weights."""
    linear, nonlinear = split_summands(kernel)
    matrices = [dataset.get_view(summand.feature_settings.view_name).matrix for summand, _ in linear]
    shared_count = sum(min(matrix.shape[1], matrix.size // 2) for matrix in matrices)
    bytes_per_weight = 13 if isinstance(kernel, KeywordSum) else 4  # with a scale, and sums for each column
    operator_bytes = _BYTES_PER_ENTRY * sum(matrix.size for matrix in matrices)
    if nonlinear:
        workload = Workload.from_kernels(dataset, [Sum.from_summands(nonlinear)])
        operator_bytes += 4 * len(dataset) ** 2 + workload.feature_bytes
    return operator_bytes, bytes_per_weight * LANE_COUNT * shared_count


def _create_lanes(signs: NDArray[np.int8], costs: Doubles) -> Lanes:
    """`signs` is [problem, document], and `costs` [(positive, negative), problem]."""
    shape = (signs.shape[1], LANE_COUNT)
    lanes = Lanes(
        signs=np.zeros(shape, np.int8),
        ridges=np.ones((2, LANE_COUNT), np.float32),
        offsets=np.zeros(shape, np.float32),
        coefficients=np.zeros(shape, np.float32),
        bias=np.zeros(LANE_COUNT, np.float32),
        gains=np.zeros(LANE_COUNT, np.float32),
    )
    lanes.signs[:, : len(signs)], lanes.ridges[:, : len(signs)] = signs.T, 0.5 / costs
    return lanes


def _solve_lanes(
    operator: DescentOperator, lanes: Lanes, accumulator: Accumulator, tolerance: float
) -> Floats:
    """Returns the weighted sums. Each lane stops alone, and an epoch's order depends on its number."""
    objectives = np.zeros(LANE_COUNT)
    for epoch in range(MAX_EPOCHS):
        raise_if_cancelled()
        order = np.random.default_rng(epoch).permutation(len(lanes.signs))
        lanes.gains[:] = 0
        # Late epochs change few coefficients that are 0, so most of them visit only the support vectors.
        is_full = epoch < _INITIAL_FULL_EPOCHS or (epoch + 1) % operator.full_epoch_interval == 0
        visited = lanes if is_full else lanes._replace(signs=lanes.signs * (lanes.coefficients != 0))
        operator.run_epoch(order[visited.signs.any(axis=1)[order]], visited, accumulator)
        objectives += lanes.gains
        if not is_full:
            continue
        is_converged = lanes.gains <= _GAIN_PER_TOLERANCE * tolerance * objectives
        if is_converged.all():
            break
        lanes.signs[:] *= ~is_converged
    return operator.compute_weighted_sums(lanes, accumulator)
