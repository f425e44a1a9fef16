"""Choosing the back end for a device."""

import math
from typing import NamedTuple

from probtext.backends.base import Backend
from probtext.backends.cpu.backend import CpuBackend
from probtext.backends.cuda.memory import estimate_minimum_bytes, plan_device_memory
from probtext.backends.memory import Workload, plan_memory
from probtext.errors import ProbtextError
from probtext.extras import import_extra
from probtext.progress import SILENT, Progress
from probtext.resources import format_size, resolve_job_count
from probtext.settings import suggest_choices

DEVICES = ("auto", "cpu", "cuda")
# Problems times squared documents, for each CPU thread, from which `auto` takes the GPU.
_MIN_GPU_WORK = math.inf  # the CUDA back end has not run on a GPU yet


class _DeviceMemoryError(Exception):
    pass


class Resources(NamedTuple):
    """`memory` in bytes and `jobs` default to what is available."""

    device: str = "auto"
    memory: int | None = None
    jobs: int | None = None


def create_backend(workload: Workload, resources: Resources, progress: Progress = SILENT) -> Backend:
    device, memory, jobs = resources
    if device not in DEVICES:
        raise ProbtextError(f"`device` cannot be {device!r}. {suggest_choices(str(device), list(DEVICES))}")
    if device == "cuda" or (device == "auto" and _can_gain_from_gpu(workload, jobs)):
        try:
            return _create_cuda_backend(workload, resources)
        except _DeviceMemoryError as error:
            progress.note(f"{error} The CPU is used instead.")
        except ProbtextError:
            if device == "cuda":
                raise
    plan = plan_memory(workload, memory, jobs)
    if workload.problem_count and not plan.holds_whole_matrix:
        progress.note(
            "The Gram matrix does not fit in memory, so its rows are computed on demand "
            f"and {plan.row_capacity:,} are cached. That is slower, and gives the same results."
        )
    return CpuBackend(plan)


def _can_gain_from_gpu(workload: Workload, jobs: int | None) -> bool:
    return workload.problem_count * workload.document_count**2 >= _MIN_GPU_WORK * resolve_job_count(jobs)


def _create_cuda_backend(workload: Workload, resources: Resources) -> Backend:
    cuda = import_extra("probtext.backends.cuda.backend", "cuda", "`device` cuda")
    free_bytes = cuda.measure_free_memory()  # before the host's plan, which counts the driver's memory
    if free_bytes < (minimum := estimate_minimum_bytes(workload)):
        raise _DeviceMemoryError(
            f"{workload.document_count:,} documents need {format_size(minimum)} of GPU memory, "
            f"and {format_size(free_bytes)} is free."
        )
    plan = plan_memory(workload, resources.memory, resources.jobs)
    backend: Backend = cuda.CudaBackend(plan_device_memory(workload, plan, free_bytes))
    return backend
