"""Dividing the host's memory between Gram matrices, batches of problems and libsvm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from probtext.backends.cpu.pairwise import estimate_index_bytes
from probtext.backends.workspace import Workspace, estimate_libsvm_bytes
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.kernels import BaseKernel
from probtext.resources import (
    MEGABYTE,
    format_size,
    get_resident_memory,
    get_usable_memory,
    resolve_job_count,
)

MIN_ROWS_PER_THREAD = 256  # of a row cache
MIN_SIZE_TO_ROUND = 2048  # a smaller matrix stays in the processor's cache anyway
_COMPILER_BYTES = 200 * MEGABYTE  # numba's first compilation, and later the figures
_THREAD_BYTES = 16 * MEGABYTE
_DRIFT_BYTES = 40 * MEGABYTE  # the same command starts a little larger or smaller each time
_LIBSVM_SHARE = 0.25  # of the free memory, when the whole matrix does not fit
_SMALL_FIT_BYTES = 640 * MEGABYTE  # 7,400 support vectors
_SMALL_MATRIX_BYTES = 512 * MEGABYTE
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 5, 512
_BATCH_ENTRIES = 2**20  # problems times documents
_BATCH_SHARE, _CACHED_BATCH_SHARE = 0.1, 0.15  # of the free memory
_MAX_SHARED_SUMS = 4


class InsufficientMemoryError(ProbtextError):
    pass


@dataclass(frozen=True)
class Workload:
    """What a back end needs to know of a job to plan its memory."""

    document_count: int
    feature_bytes: int  # of the largest kernel's features and inverted indexes
    problem_count: int = 0  # binary problems in the whole job
    path_length: int = 1  # solutions that are kept for each problem of a batch
    task_bytes: int = 0  # of labels and held-out decision values, for each concurrent task
    task_count: int = 1
    libsvm_documents: int = 0  # libsvm must be able to train on this many

    @classmethod
    def from_kernels(cls, dataset: Dataset, kernels: Sequence[BaseKernel], **fields: int) -> Self:
        candidates = [candidate for kernel in kernels for candidate in kernel.list_candidates()]
        names = [[part.feature_settings.view_name for part in kernel.get_parts()] for kernel in candidates]
        matrices = {name: dataset.get_view(name).matrix for parts in names for name in parts}
        sizes = {
            name: 2 * matrix.nbytes if isinstance(matrix, np.ndarray) else estimate_index_bytes(matrix)
            for name, matrix in matrices.items()
        }
        return cls(len(dataset), max(sum(map(sizes.__getitem__, parts)) for parts in names), **fields)

    @property
    def problem_bytes(self) -> int:
        """For each problem of a batch: its stored solutions, and the solver's temporaries."""
        return self.document_count * (16 * self.path_length + 80)

    @property
    def has_rounded_rows(self) -> bool:
        return self.problem_count > 0 and self.document_count >= MIN_SIZE_TO_ROUND

    def count_task_bytes(self, batch_size: int) -> int:
        return self.task_bytes + batch_size * self.problem_bytes

    def count_matrix_bytes(self, row_count: int) -> int:
        """On the host: float32 rows, and their 16-bit copies."""
        return (4 + 2 * self.has_rounded_rows) * row_count * self.document_count


@dataclass(frozen=True)
class MemoryPlan:
    limit: int
    document_count: int
    jobs: int  # threads that compute
    task_count: int  # searches that run at once, and share those threads
    batch_size: int  # problems in one call of the solver
    matrix_count: int  # Gram matrices in memory at once
    row_capacity: int  # of each
    shared_sums_count: int  # matrices of pairwise sums that tuning may keep
    libsvm_bytes: int  # for all its fits at once
    concurrent_fit_bytes: int  # larger fits run alone, or those few would set the peak
    overhead_bytes: int  # everything else
    rounded_capacity: int = 0  # rows of each matrix's 16-bit copy, which the CPU solver reads

    @property
    def holds_whole_matrix(self) -> bool:
        return self.row_capacity >= self.document_count

    @property
    def matrix_bytes(self) -> int:
        return (4 * self.row_capacity + 2 * self.rounded_capacity) * self.document_count

    def create_workspace(self) -> Workspace:
        return Workspace(self.libsvm_bytes, self.concurrent_fit_bytes)


def plan_memory(workload: Workload, limit: int | None = None, jobs: int | None = None) -> MemoryPlan:
    """Keep the process under `limit` bytes. `limit` and `jobs` default to what is available."""
    size, available = workload.document_count, get_usable_memory()
    limit = available if limit is None else min(limit, available)
    min_libsvm_bytes = estimate_libsvm_bytes(workload.libsvm_documents)
    free_bytes = limit - get_resident_memory() - _COMPILER_BYTES - workload.feature_bytes - min_libsvm_bytes

    min_cache_bytes = workload.count_matrix_bytes(min(MIN_ROWS_PER_THREAD, size))
    thread_bytes = _THREAD_BYTES + min_cache_bytes  # for the rows that it computes
    job_bytes, min_task_bytes = thread_bytes + min_cache_bytes, workload.count_task_bytes(_MIN_BATCH_SIZE)
    if (shortfall := job_bytes + min_task_bytes - free_bytes) > 0:
        cause = "`memory` {}" if limit < available else "The free memory, {},"
        raise InsufficientMemoryError(
            f"{cause.format(format_size(limit))} is below the "
            f"{format_size(limit + shortfall + _DRIFT_BYTES)} minimum for {size:,} documents."
        )
    jobs = max(1, min(resolve_job_count(jobs), (free_bytes - min_task_bytes) // (2 * job_bytes)))
    free_bytes -= jobs * thread_bytes

    task_count, batch_size = _plan_tasks(workload, free_bytes, jobs)
    free_bytes -= task_count * workload.count_task_bytes(batch_size)

    matrix_count, row_capacity, rounded_capacity = _plan_matrices(workload, free_bytes, jobs, task_count)
    matrices_bytes = matrix_count * size * (4 * row_capacity + 2 * rounded_capacity)
    free_bytes = max(0, free_bytes - matrices_bytes - (matrix_count - 1) * workload.feature_bytes)

    sums_bytes = 4 * size**2
    shared_sums_count = min(_MAX_SHARED_SUMS, free_bytes // (2 * (sums_bytes + workload.feature_bytes)))
    libsvm_bytes = min_libsvm_bytes + free_bytes - shared_sums_count * (sums_bytes + workload.feature_bytes)
    fit_bytes = min(estimate_libsvm_bytes(size), max(_SMALL_FIT_BYTES, min_libsvm_bytes, size**2))
    return MemoryPlan(
        limit=limit,
        document_count=size,
        jobs=jobs,
        task_count=task_count,
        batch_size=batch_size,
        matrix_count=matrix_count,
        row_capacity=row_capacity,
        shared_sums_count=shared_sums_count,
        libsvm_bytes=libsvm_bytes,
        concurrent_fit_bytes=max(2, jobs) * fit_bytes,
        overhead_bytes=limit - libsvm_bytes - matrices_bytes - shared_sums_count * sums_bytes,
        rounded_capacity=rounded_capacity,
    )


def _plan_tasks(workload: Workload, free_bytes: int, jobs: int) -> tuple[int, int]:
    """The number of concurrent tasks, and the size of their batches."""
    size = workload.document_count
    if free_bytes > workload.count_matrix_bytes(size):
        # A second task keeps the threads busy while the first waits for its slowest problem.
        budget = int(_BATCH_SHARE * free_bytes)
        affordable_count = budget // workload.count_task_bytes(_MIN_BATCH_SIZE)
        task_count = max(1, min(workload.task_count, jobs, max(2, jobs // 2), affordable_count))
    else:  # the problems of one large batch share the rows that a cache computes
        budget, task_count = int(_CACHED_BATCH_SHARE * free_bytes), 1
    affordable_size = budget // (task_count * workload.problem_bytes)
    batch_size = min(max(_BATCH_ENTRIES // size, 2 * jobs), affordable_size, _MAX_BATCH_SIZE)
    return task_count, max(_MIN_BATCH_SIZE, batch_size)


def _plan_matrices(workload: Workload, free_bytes: int, jobs: int, task_count: int) -> tuple[int, int, int]:
    """The number of Gram matrices, and the exact and the rounded rows that each holds."""
    size = workload.document_count
    if free_bytes >= (matrix_bytes := workload.count_matrix_bytes(size)):
        useful_count = (
            task_count if 4 * size**2 <= _SMALL_MATRIX_BYTES else min(task_count, max(1, jobs // 4))
        )
        affordable_count = 1 + (free_bytes - matrix_bytes) // (2 * (matrix_bytes + workload.feature_bytes))
        return min(useful_count, affordable_count), size, size * workload.has_rounded_rows
    # Rounded rows come first: the solver reads them far more often.
    cache_bytes, min_count = int((1 - _LIBSVM_SHARE) * free_bytes), jobs * MIN_ROWS_PER_THREAD
    rounded_count = min(size, max(min_count, (cache_bytes - 4 * size * min_count) // (2 * size)))
    rounded_count *= workload.has_rounded_rows
    return 1, min(size, max(min_count, (cache_bytes - 2 * size * rounded_count) // (4 * size))), rounded_count
