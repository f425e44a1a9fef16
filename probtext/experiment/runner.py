"""An experiment, from its config to its run directory."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from probtext.backends.devices import Resources
from probtext.datasets import CorpusSettings, get_corpus_name, read_frame
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.experiment.cell import FoldResult, StoredCell
from probtext.experiment.config import Config, ConfigSource, load_config
from probtext.experiment.corpus import CorpusInputs, prepare_corpus
from probtext.experiment.describe import describe_run
from probtext.experiment.executor import FoldExecutor, Task, TaskResult, create_run_backend, create_tasks
from probtext.experiment.manifest import FORMAT_1_SETTINGS, CellKey, read_manifest
from probtext.experiment.protocols import PROTOCOLS, OuterFold
from probtext.experiment.results import Results
from probtext.experiment.store import RunStore, lock_directory
from probtext.extras import import_extra
from probtext.features import FeatureSettings, build_dataset, load_dataset
from probtext.progress import SILENT, Progress
from probtext.threads import iterate_completed


class Experiment:
    """Constructing one reads the corpora and checks all that can be checked, and writes no results.

    `frames` maps a corpus's `source` to a table in memory. `reserved_patterns` is as for `RunStore`.
    """

    def __init__(
        self,
        config: Config,
        directory: Path | None,
        resources: Resources,
        scheduler: str | None = None,
        progress: Progress = SILENT,
        frames: Mapping[str, Any] | None = None,
        reserved_patterns: tuple[str, ...] = (),
    ) -> None:
        start_time = time.monotonic()
        self.directory = directory or _get_default_directory(config)
        self.config = config
        self._resources, self._scheduler, self.progress = resources, scheduler, progress
        # With a scheduler, `device` describes the workers, and this machine may have no GPU.
        self._embedding_device = "auto" if scheduler and resources.device == "cuda" else resources.device
        self._frames, self._reserved_patterns = frames or {}, reserved_patterns
        self.corpora = [
            prepare_corpus(key, self.config, self._load_dataset, progress) for key in config.corpora
        ]
        self._manifest = describe_run(self.config, self.corpora, self._embedding_device)
        # On a cluster, each worker creates its own.
        self.backends = {
            inputs.key: create_run_backend(
                inputs, list(filter(inputs.can_run, config.kernels)), resources, progress
            )
            for inputs in self.corpora
            if not scheduler
        }
        self._tasks = self._list_tasks(self._open_store())
        self._loading_seconds = time.monotonic() - start_time

    def count_fits(self) -> int:
        """The number of SVMs that the protocol still has to train."""
        settings = self.config.evaluation
        tasks = (task for tasks in self._tasks.values() for task in tasks)
        return sum(
            t.model_count * (settings.inner_folds * len(settings.C) * t.kernel.count_candidates() + 1)
            for t in tasks
        )

    @contextmanager
    def run(self) -> Iterator[Results]:
        """Evaluate the remaining tasks. The directory stays locked while the results are in use."""
        try:
            with lock_directory(self.directory):
                store = self._open_store()  # another run may have ended since the first check
                self._tasks = self._list_tasks(store)
                store.add_time("corpus", self._loading_seconds)
                store.start_run({inputs.key: inputs.dataset.ids for inputs in self.corpora})
                self._report_run_start(store)
                try:
                    self._evaluate_tasks(store)
                except BaseException:
                    # The cells hold everything, so the first error matters more than a failed save.
                    with suppress(ProbtextError):
                        store.save_tables()
                    raise
                if count := store.manifest.folds_without_libsvm:
                    self.progress.note(
                        f"libsvm's copy of the matrix did not fit in memory in {count} folds, so there "
                        "the search solver's model is reported. It is solved to the same tolerance."
                    )
                yield store.save_tables()
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(
                f"Finished work is kept in {self.directory}. Run the same command again to resume."
            )
            raise

    def _load_dataset(self, corpus: CorpusSettings, features: Sequence[FeatureSettings]) -> Dataset:
        arguments = self.config.text, features, self.progress, self._embedding_device
        if corpus.source not in self._frames:
            return load_dataset(corpus, *arguments)
        documents = read_frame(self._frames[corpus.source], corpus, self.progress)
        return build_dataset(documents, corpus.source, *arguments)

    def _open_store(self) -> RunStore:
        labels = {inputs.key: inputs.labels for inputs in self.corpora}
        return RunStore(self.directory, self._manifest, labels, self._reserved_patterns)

    def _list_tasks(self, store: RunStore) -> dict[str, list[Task]]:
        tasks: dict[str, list[Task]] = {}
        for inputs in self.corpora:
            backend = self.backends.get(inputs.key)
            batch_size = (
                backend.plan.batch_size if backend else inputs.fold_count * inputs.settings.inner_folds
            )
            tasks[inputs.key] = []
            for kernel in filter(inputs.can_run, self.config.kernels):
                label = kernel.label
                outer_folds = [
                    OuterFold(columns, fold, size)
                    for size in inputs.train_sizes
                    for columns in PROTOCOLS[inputs.settings.protocol].group_topics(len(inputs.topics))
                    if not all(
                        store.has_cell(CellKey(inputs.key, label, size, inputs.topics[c])) for c in columns
                    )
                    for fold in range(inputs.fold_count)
                ]
                tasks[inputs.key] += create_tasks(inputs, kernel, outer_folds, batch_size)
        return tasks

    def _report_run_start(self, store: RunStore) -> None:
        keys = list(store.manifest.iterate_cell_keys())
        if finished_count := sum(map(store.has_cell, keys)):
            self.progress.note(f"Resuming: {finished_count} of {len(keys)} cells are finished already.")
        for reason, count in Counter(store.stale_paths.values()).items():
            self.progress.note(f"Finished cells that are computed again, as {reason}: {count:,}.")
        for inputs in self.corpora:
            dataset = inputs.dataset
            self.progress.note(
                f"{dataset.name}: {len(dataset):,} documents, {len(dataset.terms):,} terms. "
                f"Kernels: {sum(map(inputs.can_run, self.config.kernels))}. Topics: {len(inputs.topics)}."
            )

    def _evaluate_tasks(self, store: RunStore) -> None:
        for inputs in self.corpora:
            if tasks := self._tasks[inputs.key]:
                total = sum(task.model_count for task in tasks)
                with (
                    self.progress.task(f"Cross-validating {inputs.key}".strip(), total) as advance,
                    closing(self._run_tasks(inputs, tasks, advance)) as results,  # cancels work on an error
                ):
                    _store_results(store, inputs, results)

    def _run_tasks(
        self, inputs: CorpusInputs, tasks: list[Task], advance: Callable[[float], None]
    ) -> Generator[tuple[Task, TaskResult], None, None]:
        if self._scheduler:
            dask_executor = import_extra("probtext.experiment.dask_executor", "dask", "`scheduler`")
            for task, result in dask_executor.run_tasks(
                inputs, tasks, self._scheduler, self._resources, self.progress
            ):
                advance(task.model_count)
                yield task, result
        else:
            backend = self.backends.pop(inputs.key)  # its memory is freed before the next corpus
            executor = FoldExecutor(inputs, backend)
            yield from iterate_completed(
                lambda task: executor.run_task(task, advance), tasks, backend.plan.task_count
            )


def _store_results(store: RunStore, inputs: CorpusInputs, results: Iterator[tuple[Task, TaskResult]]) -> None:
    """Store each cell as soon as it has all its folds."""
    pending: dict[CellKey, dict[int, FoldResult]] = defaultdict(dict)
    last_time = time.monotonic()
    for task, result in results:
        label, now = task.kernel.label, time.monotonic()
        store.add_time(label, now - last_time)
        last_time, store.manifest.device = now, result.device
        for (columns, fold, size), fold_results in zip(task.outer_folds, result.folds, strict=True):
            for column, fold_result in zip(columns, fold_results, strict=True):
                key = CellKey(inputs.key, label, size, inputs.topics[column])
                pending[key][fold] = fold_result
                if len(pending[key]) == inputs.fold_count:
                    folds = [fold_result for _, fold_result in sorted(pending.pop(key).items())]
                    digest = store.manifest.compute_cell_digest(key)
                    cell = StoredCell.from_folds(
                        folds, inputs.labels[:, column], inputs.settings.repeats, digest
                    )
                    store.store_cell(key, cell)


def load_run_config(
    source: ConfigSource, overrides: Mapping[str, Any], directory: Path | None, progress: Progress
) -> Config:
    """A run created in format 1 keeps that format's protocol and tokenizer, unless the config names them."""
    config = load_config(source, overrides)
    path = (directory or _get_default_directory(config)) / "manifest.json"
    if not path.is_file() or read_manifest(path).created_format != 1:
        return config
    inherited = {
        f"{section}.{key}": value
        for (section, key), value in FORMAT_1_SETTINGS.items()
        if key not in getattr(config, section).model_fields_set
    }
    if "evaluation.protocol" in inherited:
        progress.note(
            f"{path.parent} was created by probtext 0.1, so it keeps the paper protocol. "
            "For the standard protocol, give another `out`."
        )
    return load_config(source, {**overrides, **inherited})


def _get_default_directory(config: Config) -> Path:
    corpus = config.corpora.get("")
    if corpus is None or corpus.source == config.name:
        return Path("runs", config.name)
    return Path("runs", re.sub(r"\W+", "-", f"{config.name} {get_corpus_name(corpus)}").strip("-"))
