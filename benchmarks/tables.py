"""Table 2 by probtext and by the scikit-learn peer, on the same work and the same cores.

probtext does all the work. The peer does a stated share of it, and its time is scaled up.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peer
from benchmarks.common import (
    ECAT_CHANGES,
    PAPER_SIZE,
    PAPER_SIZE_CHANGES,
    PAPER_SIZE_TOPICS,
    SAMPLE,
    Measurement,
    create_temporary_directory,
    measure_call,
    measure_command,
    run_table2,
)
from probtext import Results, read_results
from probtext.backends.cpu.gram import GramEvaluator
from probtext.datasets.dataset import Dataset
from probtext.experiment.config import Config, load_config
from probtext.features import TextSettings, load_dataset
from probtext.kernels import K2, BaseKernel
from probtext.kernels.fitted import fit_kernel
from probtext.resources import count_usable_cores

FOLD_COUNT = 5
TIMED_GRAM_ROWS = 400
WARM_UP_CHANGES = ECAT_CHANGES | {"corpus.first": 3000, "kernels": "k2", "topics": "E21"}


@dataclass
class TableRun:
    """probtext's run of Table 2's config on the sample, with some values changed."""

    config: Config
    dataset: Dataset
    results: Results
    measurement: Measurement

    @classmethod
    def measure(cls, changes: dict[str, Any]) -> Self:
        config = load_config("table2", changes)
        with create_temporary_directory() as directory:
            run_table2(WARM_UP_CHANGES, directory / "compile")
            measurement = run_table2(changes, directory / "run")
            dataset = load_dataset(config.corpora[""].training, config.text)
            return cls(config, dataset, read_results(directory / "run"), measurement)

    def print_ratio(self, peer_seconds: float) -> None:
        print(f"{len(self.dataset):,} stories of rcv1-sample, {count_usable_cores()} threads")
        ratio = peer_seconds / self.measurement.seconds
        print(f"  peer {peer_seconds:,.0f} s; probtext {self.measurement}; {ratio:.1f} times as fast")


def measure_sample() -> None:
    """Table 2 on the 4,037 ECAT stories. The peer does one outer fold of each cell. About 4 minutes."""
    compare_outer_folds(TableRun.measure(ECAT_CHANGES))


def measure_untuned() -> None:
    """The same on 8,000 other stories, with other kernels, topics and seed. About 2 minutes."""
    changes = ECAT_CHANGES | {
        "corpus.within": None,
        "corpus.first": 8000,
        "topics": ["C18", "C24", "GPOL", "M14"],
        "kernels": [{"name": "k2", "p": 0.9, "weighting": "idf"}, {"name": "k1", "p": 0.2}, "linear"],
        "evaluation.seed": 11,
    }
    compare_outer_folds(TableRun.measure(changes))


def measure_paper_size() -> None:
    """Table 2 on 23,360 stories. The peer does one inner split of two cells a kernel. About 12 minutes."""
    run, cores = TableRun.measure(PAPER_SIZE_CHANGES), count_usable_cores()
    labels, gram_seconds = run.dataset.build_labels(PAPER_SIZE_TOPICS).T, 0.0
    split_seconds = defaultdict(list)
    for index, kernel in enumerate(run.config.kernels):
        gram_seconds += estimate_peer_gram_seconds(run.dataset, kernel)
        matrix = GramEvaluator(fit_kernel(kernel, run.dataset)).compute_matrix(cores).astype(float)
        topics = [(2 * index + offset) % len(labels) for offset in range(2)]
        calls = [partial(fit_inner_split, matrix, labels[topic], index % FOLD_COUNT) for topic in topics]
        for topic, (seconds, _) in zip(topics, measure_on_threads(calls), strict=True):
            split_seconds[topic].append(seconds)
        del matrix, calls
    fit_seconds = sum(map(fmean, split_seconds.values())) * FOLD_COUNT**2 * len(run.config.kernels) / cores
    run.print_ratio(gram_seconds + fit_seconds)
    print(f"  the peer's matrices take {gram_seconds:,.0f} s of that; its final fits are not counted")


def measure_gram() -> None:
    """The `gram` command for k2 on 23,360 stories, with cached counts. About 1 minute."""
    arguments = ["gram", SAMPLE, "--first", PAPER_SIZE, "--kernel", "k2", "--device=cpu"]
    with create_temporary_directory() as directory:
        corpus = load_config("table2", PAPER_SIZE_CHANGES).corpora[""]
        peer_seconds = estimate_peer_gram_seconds(load_dataset(corpus.training, TextSettings()), K2())
        for name, options in (("summary", []), (".npy file", ["--out", directory / "gram.npy"])):
            seconds = median(measure_command(*arguments, *options).seconds for _ in range(3))
            ratio = peer_seconds / seconds
            print(f"{name}: {seconds:.2f} s; peer {peer_seconds:.0f} s; {ratio:.0f} times as fast")


def compare_outer_folds(run: TableRun) -> None:
    """The peer computes each matrix, and one outer fold of each topic. The fold rotates."""
    scores = {score.key: (score.tp, score.fp, score.fn) for score in run.results.scores}
    topics, seed = run.results.topics, run.config.evaluation.seed
    peer_seconds, matches = 0.0, []
    for index, kernel in enumerate(run.config.kernels):
        gram_seconds, matrix = measure_call(partial(compute_peer_gram, run.dataset, kernel))
        fold = index % FOLD_COUNT
        calls = [
            partial(peer.run_outer_fold, matrix, y, fold, seed) for y in run.dataset.build_labels(topics).T
        ]
        fold_seconds, results = zip(*measure_on_threads(calls), strict=True)
        peer_seconds += gram_seconds + FOLD_COUNT * sum(fold_seconds) / count_usable_cores()
        matches += [
            scores[kernel.label, t, fold] == result[1:] for t, result in zip(topics, results, strict=True)
        ]
    run.print_ratio(peer_seconds)
    print(f"  equal counts in {sum(matches)} of {len(matches)} folds")


def compute_peer_gram(dataset: Dataset, kernel: BaseKernel, rows: slice = slice(None)) -> np.ndarray:
    return peer.compute_gram(dataset.counts, kernel.name, kernel.get_parameters(), rows)


def estimate_peer_gram_seconds(dataset: Dataset, kernel: BaseKernel) -> float:
    """From some rows, which must equal probtext's."""
    seconds, rows = measure_call(partial(compute_peer_gram, dataset, kernel, slice(TIMED_GRAM_ROWS)))
    expected = GramEvaluator(fit_kernel(kernel, dataset)).compute_rows(np.arange(TIMED_GRAM_ROWS))
    np.testing.assert_allclose(rows, expected, rtol=0, atol=1e-6)
    setup_seconds, _ = measure_call(partial(compute_peer_gram, dataset, kernel, slice(1)))
    return setup_seconds + (seconds - setup_seconds) * len(dataset) / TIMED_GRAM_ROWS


def fit_inner_split(matrix: np.ndarray, labels: np.ndarray, fold: int) -> None:
    training, _ = peer.list_splits(labels, np.arange(len(labels)), seed=0)[fold]
    peer.predict_grid(matrix, labels, peer.list_splits(labels, training, seed=0)[fold])


def measure_on_threads(calls: Iterable[Callable[[], Any]]) -> list[tuple[float, Any]]:
    with threadpool_limits(1), ThreadPoolExecutor(count_usable_cores()) as pool:
        return list(pool.map(measure_call, calls))
