"""Evaluating tasks on a dask.distributed cluster. This module needs the `dask` extra."""

import os
import pickle
import pkgutil
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import distributed

from probtext.backends.devices import Resources
from probtext.errors import ProbtextError
from probtext.experiment.corpus import CorpusInputs
from probtext.experiment.executor import FoldExecutor, Task, TaskResult, create_run_backend
from probtext.experiment.protocols import OuterFold
from probtext.kernels import BaseKernel, create_kernel, export_kernel
from probtext.progress import Progress
from probtext.version import __version__

_CONNECT_TIMEOUT_SECONDS = 5
_WORKER_MEMORY_SHARE = 0.7  # Dask pauses a worker at 0.8 of its limit


@dataclass(frozen=True, eq=False)
class _Job:
    """What each worker receives once."""

    inputs: CorpusInputs
    # By label. Unlike a pickled kernel, a config entry gives a clear error where its plug-in is missing.
    kernel_entries: dict[str, dict[str, Any]]
    tasks: list[tuple[str, Sequence[OuterFold]]]
    resources: Resources


class _WorkerState(NamedTuple):
    executor: FoldExecutor
    kernels: dict[str, BaseKernel]
    task_slots: threading.Semaphore


# On a worker. A state and its matrices are freed when Dask releases the job.
_worker_states: WeakKeyDictionary[_Job, _WorkerState] = WeakKeyDictionary()
_worker_states_lock = threading.Lock()


def run_tasks(
    inputs: CorpusInputs, tasks: Sequence[Task], address: str, resources: Resources, progress: Progress
) -> Iterator[tuple[Task, TaskResult]]:
    """Yield each task with its result as it finishes. `resources` applies to each worker."""
    entries = {task.kernel.label: export_kernel(task.kernel) for task in tasks}
    job = _Job(inputs, entries, [(task.kernel.label, task.outer_folds) for task in tasks], resources)
    # The client logs a traceback for failures that end here in one message.
    with distributed.utils.silence_logging_cmgr("critical"), _connect_client(address) as client:
        # Do not wait for workers: an adaptive cluster starts them only for submitted tasks.
        if not client.nthreads():
            progress.note(f"Waiting for a worker to join {address}. Start one with: dask worker {address}")
        for worker, version in client.run(
            pkgutil.resolve_name, "probtext:__version__", on_error="return"
        ).items():
            _check_version(worker, version if isinstance(version, str) else "missing", __version__)
        if resources.device == "auto" and _can_workers_share_gpu(client):
            job = replace(job, resources=resources._replace(device="cpu"))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task's result, unlike scattered data, the inputs survive the loss of every worker.
            shared = client.submit(pickle.loads, pickle.dumps(job), pure=False)
        futures = {}
        for index, task in enumerate(tasks):  # in order, so that a worker's matrix serves its next task too
            futures[client.submit(_run_task, shared, index, __version__, pure=False, priority=-index)] = task
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield futures.pop(future), future.result()
        except distributed.KilledWorker:
            raise ProbtextError(
                "One task killed several workers, most likely out of memory. Give a lower `memory`."
            ) from None
        except (distributed.CancelledError, OSError):
            raise ProbtextError(
                f"Lost the scheduler at {address}. Run the same command again to resume."
            ) from None


def _connect_client(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ProbtextError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that `dask scheduler` prints."
        ) from None


def _can_workers_share_gpu(client: distributed.Client) -> bool:
    """Whether two workers see the same GPUs, if any. Each would plan for all of their memory."""
    visible = client.run(os.getenv, "CUDA_VISIBLE_DEVICES", on_error="ignore")
    gpus = {
        (distributed.comm.addressing.get_address_host(worker), devices) for worker, devices in visible.items()
    }
    return len(gpus) < len(visible)


def _check_version(worker: str, worker_version: str, client_version: str) -> None:
    if worker_version != client_version:
        raise ProbtextError(
            f"The probtext version of the worker {worker} is {worker_version}, and this run's is "
            f"{client_version}. Install the same version everywhere."
        )


def _run_task(job: _Job, task_index: int, version: str) -> TaskResult:
    worker = distributed.get_worker()
    _check_version(worker.address, __version__, version)  # it may have joined since the first check
    with _worker_states_lock:
        if job not in _worker_states:
            _worker_states[job] = _create_worker_state(job, worker)
    executor, kernels, task_slots = _worker_states[job]
    label, outer_folds = job.tasks[task_index]
    with task_slots:
        return executor.run_task(Task(kernels[label], outer_folds))


def _create_worker_state(job: _Job, worker: distributed.Worker) -> _WorkerState:
    try:
        kernels = {label: create_kernel(entry) for label, entry in job.kernel_entries.items()}
    except ProbtextError as error:
        raise ProbtextError(
            f"On the worker {worker.address}: {error} Put its module on that worker's PYTHONPATH."
        ) from None
    dask_limit = int(_WORKER_MEMORY_SHARE * (worker.memory_manager.memory_limit or 0))
    memory = min(filter(None, [job.resources.memory, dask_limit]), default=None)
    resources = job.resources._replace(memory=memory, jobs=worker.state.nthreads)
    backend = create_run_backend(job.inputs, list(kernels.values()), resources)
    return _WorkerState(
        FoldExecutor(job.inputs, backend), kernels, threading.Semaphore(backend.plan.task_count)
    )
