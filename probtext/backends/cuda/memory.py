"""Dividing the device's memory between Gram matrices and batches, and the host's between tasks and libsvm."""

from dataclasses import replace

from probtext.backends.memory import MemoryPlan, Workload
from probtext.resources import MEGABYTE

BAND_ENTRIES = 2**23  # of a Gram matrix, computed or copied to the host at once
_BAND_COPIES = 16  # a formula's float32 temporaries
_RESERVED_BYTES = 256 * MEGABYTE  # for code, cuBLAS and the pool's fragmentation
_MAX_TASK_COUNT = 4  # enough to fill the device, and few enough that libsvm starts early
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 5, 512
_HOST_BYTES_PER_VARIABLE = 48  # of a batch: masks, and the final fit's copies of the solutions
_HOST_TASK_SHARE = 0.25


def estimate_minimum_bytes(workload: Workload) -> int:
    """The device memory for the smallest batch, and for one matrix if there are problems to solve."""
    matrix_bytes = 4 * workload.document_count**2 if workload.problem_count else 0
    return _RESERVED_BYTES + _estimate_task_bytes(workload, _MIN_BATCH_SIZE) + matrix_bytes


def plan_device_memory(workload: Workload, host_plan: MemoryPlan, free_bytes: int) -> MemoryPlan:
    """Adapt the CPU's plan. The device has `free_bytes`, which is at least `estimate_minimum_bytes`."""
    if not workload.problem_count:
        return host_plan  # the rows go to the host
    size, matrix_bytes = workload.document_count, 4 * workload.document_count**2
    # The host holds no matrix, so that memory goes to larger batches, transfer buffers and libsvm.
    host_bytes = host_plan.limit - host_plan.overhead_bytes
    host_bytes -= min(host_plan.jobs * _estimate_transfer_bytes(size), host_bytes // 2)
    device_bytes = free_bytes - _RESERVED_BYTES

    def estimate_extra_host_bytes(task_count: int, batch_size: int) -> int:
        task_bytes = (
            workload.task_bytes + workload.feature_bytes + batch_size * size * _HOST_BYTES_PER_VARIABLE
        )
        return task_count * task_bytes

    def can_fit(task_count: int, batch_size: int) -> bool:
        return (
            task_count * _estimate_task_bytes(workload, batch_size) + matrix_bytes <= device_bytes
            and estimate_extra_host_bytes(task_count, batch_size) <= _HOST_TASK_SHARE * host_bytes
        )

    task_count, batch_size = min(workload.task_count, host_plan.jobs, _MAX_TASK_COUNT), _MAX_BATCH_SIZE
    while task_count > 1 and not can_fit(task_count, batch_size // 2):
        task_count -= 1
    while batch_size > _MIN_BATCH_SIZE and not can_fit(task_count, batch_size):
        batch_size = max(_MIN_BATCH_SIZE, batch_size // 2)
    matrices_bytes = device_bytes - task_count * _estimate_task_bytes(workload, batch_size)
    # The CPU's plan already covers one task with the smallest batch.
    libsvm_bytes = host_bytes - estimate_extra_host_bytes(task_count, batch_size)
    libsvm_bytes += estimate_extra_host_bytes(1, _MIN_BATCH_SIZE)
    return replace(
        host_plan,
        task_count=task_count,
        batch_size=batch_size,
        matrix_count=min(task_count, matrices_bytes // matrix_bytes),
        row_capacity=size,
        rounded_capacity=0,
        shared_sums_count=0,
        libsvm_bytes=libsvm_bytes,
        overhead_bytes=host_plan.limit - libsvm_bytes,
    )


def _estimate_task_bytes(workload: Workload, batch_size: int) -> int:
    band_bytes = 4 * min(BAND_ENTRIES, workload.document_count**2)
    return workload.feature_bytes + _BAND_COPIES * band_bytes + batch_size * workload.problem_bytes


def _estimate_transfer_bytes(document_count: int) -> int:
    """For one thread. CuPy's pool of pinned memory keeps buffers whose sizes are powers of two."""
    return 8 * min(BAND_ENTRIES, 2 * document_count**2)
