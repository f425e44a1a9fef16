"""Tasks, and evaluating them in this process."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from probtext.backends.base import Backend
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import Workload, plan_memory
from probtext.backends.reference import LibsvmBackend
from probtext.errors import ProbtextError
from probtext.experiment.cell import FoldResult
from probtext.experiment.corpus import CorpusInputs
from probtext.experiment.protocols import PROTOCOLS, OuterFold, split_outer_fold
from probtext.kernels import BaseKernel
from probtext.model_selection.gram_cache import GramCache
from probtext.model_selection.problems import (
    BinaryProblem,
    find_dependencies,
    group_by_fitting,
    list_problems,
)
from probtext.model_selection.search import SearchResult, search_grid
from probtext.model_selection.training import BinaryModel, train_models
from probtext.progress import SILENT, Progress

_SEARCH_SHARE = 0.8  # of a task's time, for the progress estimate
_SPLIT_CACHE_BYTES = 2**25


class Task(NamedTuple):
    """Outer folds of one kernel that are solved together. Small to send, and safe to repeat."""

    kernel: BaseKernel
    outer_folds: Sequence[OuterFold]

    @property
    def model_count(self) -> int:
        return sum(len(outer_fold.columns) for outer_fold in self.outer_folds)


class TaskResult(NamedTuple):
    device: str
    folds: list[list[FoldResult]]  # [outer fold][topic]


def create_tasks(
    inputs: CorpusInputs, kernel: BaseKernel, outer_folds: Sequence[OuterFold], batch_size: int
) -> Iterator[Task]:
    """Outer folds that share a Gram matrix are batched, as whole cells where `batch_size` problems allow."""
    dependencies, settings = find_dependencies(kernel.list_candidates()), inputs.settings
    needs_own_gram = "labels" in dependencies or (
        dependencies and settings.document_frequencies == "training"
    )
    if settings.protocol == "standard" or needs_own_gram:
        size = 1
    elif kernel.count_candidates() > 1:
        size = max(1, len(outer_folds))  # each task computes every candidate's matrix
    else:
        size = max(1, batch_size // settings.inner_folds)
        size -= size % inputs.fold_count if size > inputs.fold_count else 0
    return (Task(kernel, batch) for batch in batched(outer_folds, size))


def create_run_backend(
    inputs: CorpusInputs, kernels: Sequence[BaseKernel], resources: Resources, progress: Progress = SILENT
) -> Backend:
    settings, (document_count, topic_count) = inputs.settings, inputs.labels.shape
    is_paper, is_reference = settings.protocol == "paper", settings.search == "libsvm"
    model_count = topic_count * inputs.fold_count * len(inputs.train_sizes)
    training_count = document_count - (inputs.test_count or document_count // settings.outer_folds)
    workload = Workload.from_kernels(
        inputs.dataset,
        kernels,
        problem_count=model_count
        * settings.inner_folds
        * sum(kernel.count_candidates() for kernel in kernels),
        path_length=len(settings.C) + 1 if is_paper else 2,
        task_bytes=0 if is_paper else document_count * topic_count * (4 * len(settings.C) + 48),
        task_count=len(kernels) * (model_count if is_paper else inputs.fold_count),
        libsvm_documents=training_count * is_reference,
    )
    if not is_reference:
        return create_backend(workload, resources, progress)
    if resources.device == "cuda":
        raise ProbtextError("evaluation.search: libsvm runs on the CPU. Leave out `device`.")
    return LibsvmBackend(plan_memory(workload, resources.memory, resources.jobs))


class FoldExecutor:
    """Evaluates one corpus's tasks, for up to `backend.plan.task_count` threads at once."""

    def __init__(self, inputs: CorpusInputs, backend: Backend) -> None:
        self._inputs = inputs
        self._protocol = PROTOCOLS[inputs.settings.protocol]
        self._grams = GramCache(inputs.dataset, backend)
        column_count = len(self._protocol.group_topics(len(inputs.topics))[0])
        split_bytes = len(inputs.dataset) * (2 * inputs.settings.inner_folds + 2 + column_count)
        self._split = lru_cache(_SPLIT_CACHE_BYTES // split_bytes)(partial(split_outer_fold, inputs))

    def run_task(self, task: Task, advance: Callable[[float], None] = lambda amount: None) -> TaskResult:
        """The amounts passed to `advance` add up to `task.model_count`."""
        splits, targets = zip(*map(self._split, task.outer_folds), strict=True)
        training_labels = [
            target.labels[split.training] for split, target in zip(splits, targets, strict=True)
        ]
        problems = [
            list_problems(target.labels, [split]) for split, target in zip(splits, targets, strict=True)
        ]
        candidates = task.kernel.list_candidates()
        # The standard protocol's tasks have one fold.
        scorer = self._protocol.create_scorer(training_labels[0])
        advance_search = partial(_advance_share, advance, _SEARCH_SHARE * task.model_count)
        with self._pin_gram(candidates, problems[0]):
            searches = search_grid(
                self._grams, candidates, self._inputs.settings.C, targets, scorer, advance_search
            )
            models = self._train_selected(searches, problems, advance)
        folds = []
        for split, search, fold_models, labels in zip(splits, searches, models, training_labels, strict=True):
            best, rows = search.best, np.flatnonzero(split.held_out)
            values = np.array([model.held_out_values for model in fold_models], np.float32).T
            scores, predicted = self._protocol.decide_topics(values, best.score, labels)
            candidate = best.kernel.label if task.kernel.count_candidates() > 1 else ""
            inner_scores = [trial.score.value for trial in search.trials if trial.kernel is best.kernel]
            folds.append(
                [
                    FoldResult(
                        best.C,
                        candidate,
                        inner_scores,
                        model.by_libsvm,
                        rows,
                        scores[:, column],
                        predicted[:, column],
                    )
                    for column, model in enumerate(fold_models)
                ]
            )
        return TaskResult(self._grams.backend.name, folds)

    def _pin_gram(
        self, candidates: Sequence[BaseKernel], problems: list[BinaryProblem]
    ) -> AbstractContextManager[object]:
        """Keep another task from evicting the matrix between the search and the final fits."""
        if len(candidates) > 1 or "labels" in find_dependencies(candidates):
            return nullcontext()
        ((fitting, _),) = group_by_fitting(problems, [0], candidates)
        return self._grams.acquire_gram(candidates[0], fitting)

    def _train_selected(
        self,
        searches: list[SearchResult[Any]],
        problems: list[list[BinaryProblem]],
        advance: Callable[[float], None],
    ) -> list[list[BinaryModel]]:
        """Outer folds that selected the same candidate are trained in one batch."""
        by_candidate = defaultdict(list)
        for index, search in enumerate(searches):
            by_candidate[id(search.best.kernel)].append(index)
        models: dict[int, list[BinaryModel]] = {}
        for indices in by_candidate.values():
            batch = [problem for index in indices for problem in problems[index]]
            C = [searches[index].best.C for index in indices for _ in problems[index]]
            advance_batch = partial(_advance_share, advance, (1 - _SEARCH_SHARE) * len(batch))
            trained = iter(
                train_models(self._grams, searches[indices[0]].best.kernel, batch, C, advance_batch)
            )
            models |= {index: [next(trained) for _ in problems[index]] for index in indices}
        return [models[index] for index in range(len(searches))]


def _advance_share(advance: Callable[[float], None], total: float, share: float) -> None:
    advance(share * total)
