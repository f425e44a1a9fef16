"""Table 2 on a GPU, beside the CPU back end and the scikit-learn peer on the same machine."""

import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import tables
from benchmarks.common import (
    ECAT_CHANGES,
    PAPER_SIZE_CHANGES,
    PAPER_SIZE_TOPICS,
    create_temporary_directory,
    describe_agreement,
    measure_call,
    run_table2,
)
from benchmarks.generated import write_stories
from benchmarks.scale import FULL_YEAR, select_corpus
from benchmarks.tables import FOLD_COUNT
from probtext import read_results
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import Workload
from probtext.backends.problems import ProblemBatch, create_state
from probtext.datasets.dataset import Dataset
from probtext.experiment.config import load_config
from probtext.extras import import_extra
from probtext.features import load_dataset
from probtext.kernels import K2
from probtext.kernels.fitted import fit_kernel
from probtext.resources import count_usable_cores

REPEAT_COUNT = 3
KERNEL_COUNT = 12


def measure_tables() -> None:
    """Table 2 on 4,037 and 23,360 stories on both devices, and row traffic."""
    print(describe_machine())
    with create_temporary_directory() as directory:
        for device in ("cuda", "cpu"):  # compiles the loops and caches the corpus
            run_table2(ECAT_CHANGES | {"kernels": ["k1", "k2", "pk"]}, directory / device, device=device)
        for name, changes in (("4,037", ECAT_CHANGES), ("23,360", PAPER_SIZE_CHANGES)):
            print(f"Table 2 on {name} stories of rcv1-sample")
            compare_devices(changes, directory / name)
        print(measure_row_traffic(load_paper_size_dataset()))


def measure_peer() -> None:
    """A share of the peer's fits for Table 2 on 23,360 stories, scaled up."""
    dataset, cores = load_paper_size_dataset(), count_usable_cores()
    backend = create_backend(Workload.from_kernels(dataset, [K2()]), Resources("cuda"))
    matrix = backend.create_row_source(fit_kernel(K2(), dataset)).compute_matrix().astype(float)

    topic_labels = dataset.build_labels(PAPER_SIZE_TOPICS).T
    calls = [partial(tables.fit_inner_split, matrix, labels, 0) for labels in topic_labels]
    seconds = sum(call_seconds for call_seconds, _ in tables.measure_on_threads(calls))
    total = seconds * FOLD_COUNT**2 * KERNEL_COUNT / cores
    print(f"The peer, k2, one inner split of each topic: {seconds:.0f} core-seconds")
    print(
        f"  scaled to Table 2's inner fits on {cores} cores, without matrices or final fits: {total:,.0f} s"
    )


def measure_full_year() -> None:
    """Two of Table 2's kernels on 119,920 generated stories, scaled up. It needs a GPU with 64 GB."""
    kernels = ["linear", {"name": "k2", "p": 0.5, "weighting": "idf"}]
    with create_temporary_directory() as directory:
        stories = write_stories(directory / "generated", FULL_YEAR)
        changes = select_corpus(stories) | {"topics": PAPER_SIZE_TOPICS, "kernels": kernels}
        measurement = run_table2(changes, directory / "run", device="cuda")
        manifest = read_results(directory / "run").manifest
    print(f"{describe_machine()}\n{FULL_YEAR:,} generated stories, {len(kernels)} kernels: {measurement}")
    print(f"  {manifest.timings}; {manifest.folds_without_libsvm} folds without libsvm")
    print(f"  scaled to {KERNEL_COUNT} kernels: {measurement.seconds * KERNEL_COUNT / len(kernels):.0f} s")


def import_cuda_module(name: str) -> Any:
    return import_extra(name, "cuda", "This benchmark")


def describe_machine() -> str:
    properties = import_cuda_module("cupy").cuda.runtime.getDeviceProperties(0)
    return f"{properties['name'].decode()}, {count_usable_cores()} cores"


def load_paper_size_dataset() -> Dataset:
    config = load_config("table2", PAPER_SIZE_CHANGES)
    return load_dataset(config.corpora[""].training, config.text)


def compare_devices(changes: dict[str, Any], directory: Path) -> None:
    runs = [directory / str(repeat) for repeat in range(REPEAT_COUNT)]
    measurements = [run_table2(changes, run, device="cuda") for run in runs]
    median = statistics.median(measurement.seconds for measurement in measurements)
    print(f"  cuda: median {median:.1f} s of {'; '.join(map(str, measurements))}")
    cells = [{path.name: path.read_bytes() for path in (run / "cells").iterdir()} for run in runs]
    print(f"  the repeats' cells are {'identical' if cells.count(cells[0]) == len(runs) else 'DIFFERENT'}")
    print(f"  cpu: {run_table2(changes, directory / 'cpu')}")
    print(f"  {describe_agreement(runs[0], directory / 'cpu')}")


def measure_row_traffic(dataset: Dataset) -> str:
    """One kernel's 225 inner problems from a cold start, against a copy of the matrix on the device."""
    cupy, smo = import_cuda_module("cupy"), import_cuda_module("probtext.backends.cuda.smo")
    backend = create_backend(Workload.from_kernels(dataset, [K2()], problem_count=1), Resources("cuda"))
    fitted = fit_kernel(K2(), dataset)
    backend.compute_gram(fitted).release()
    gram_seconds, gram = measure_call(lambda: backend.compute_gram(fitted))
    positive = np.repeat(dataset.build_labels(PAPER_SIZE_TOPICS).T, FOLD_COUNT**2, axis=0)
    training = np.random.default_rng(0).random(positive.shape) < (1 - 1 / FOLD_COUNT) ** 2
    problems, C = ProblemBatch.from_masks(positive, training), np.full(len(positive), 3.0)

    def measure_solver_rate() -> float:
        state = create_state(cupy, problems, C, None)
        seconds, row_count = measure_call(lambda: smo.run_smo(gram.matrix, state, 0.2))
        return row_count * gram.matrix[0].nbytes / seconds

    def measure_copy_rate() -> float:
        start_time = time.perf_counter()
        gram.matrix.copy().device.synchronize()
        return 2 * gram.matrix.nbytes / (time.perf_counter() - start_time)

    solver_rate, copy_rate = (
        max(measure_rate() for _ in range(REPEAT_COUNT))
        for measure_rate in (measure_solver_rate, measure_copy_rate)
    )
    return (
        f"k2's matrix: {gram_seconds:.3f} s. Row reads: {solver_rate / 1e12:.2f} TB/s, "
        f"{solver_rate / copy_rate:.0%} of a copy's {copy_rate / 1e12:.2f} TB/s"
    )
