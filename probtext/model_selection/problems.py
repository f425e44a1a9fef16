"""Binary problems on a dataset, and which of them can share a Gram matrix."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from probtext.arrays import Doubles, Floats, Mask
from probtext.backends.base import Backend
from probtext.backends.problems import ProblemBatch, SolutionBatch
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import Fitting
from probtext.model_selection.splitters import Split


class BinaryProblem(NamedTuple):
    positive: Mask  # only the training documents are read
    split: Split
    offsets: Floats | None = None  # by document: a fixed part of the decision values

    def find_constant_value(self) -> float | None:
        """The decision value, if the training part has one class and so no SVM."""
        positive_count = np.count_nonzero(self.positive & self.split.training)
        if not positive_count:
            return -np.inf
        return 1.0 if positive_count == np.count_nonzero(self.split.training) else None


def list_problems(
    labels: Mask, splits: Iterable[Split], offsets: Floats | None = None
) -> list[BinaryProblem]:
    """Each topic's problem on one split after another. `labels` and `offsets` are [document, topic]."""
    by_topic = np.ascontiguousarray(labels.T)
    offset_rows = [None] * len(by_topic) if offsets is None else list(np.ascontiguousarray(offsets.T))
    topics = list(zip(by_topic, offset_rows, strict=True))
    return [BinaryProblem(positive, split, row) for split in splits for positive, row in topics]


def find_dependencies(kernels: Iterable[BaseKernel]) -> set[str]:
    """Which of "statistics" and "labels" any of these kernels takes from a training part."""
    parts = {part.cache_key: part for kernel in kernels for part in kernel.get_parts()}
    return {name for part in parts.values() for name in part.find_dependencies()}


def find_complements(
    problems: Sequence[BinaryProblem], indices: Iterable[int], kernels: Iterable[BaseKernel]
) -> set[int]:
    """The `indices` whose SVM is the negation of the one before, as with the second of two classes."""
    complements: set[int] = set()
    for first, second in pairwise(indices):
        (positive, split, offsets), other = problems[first], problems[second]
        is_next = second == first + 1 and split is other.split and first not in complements
        if is_next and offsets is None and not np.any((positive == other.positive) & split.training):
            complements.add(second)
    return complements if complements and "labels" not in find_dependencies(kernels) else set()


def group_by_fitting(
    problems: Sequence[BinaryProblem], indices: Iterable[int], kernels: Iterable[BaseKernel]
) -> list[tuple[Fitting, list[int]]]:
    """Group the problems at `indices` so that each kernel needs one Gram matrix for each group."""
    dependencies = find_dependencies(kernels)
    groups: dict[tuple[int, int], tuple[Fitting, list[int]]] = {}
    for index in indices:
        positive, split, _ = problems[index]
        if "labels" in dependencies:
            fitting = Fitting(split.training, positive & split.training)
        else:
            fitting = Fitting(split.statistics_rows if dependencies else None)
        groups.setdefault((id(fitting.rows), id(fitting.positive)), (fitting, []))[1].append(index)
    return list(groups.values())


def stack_problems(problems: Sequence[BinaryProblem]) -> tuple[ProblemBatch, Mask]:
    """The batch, and its [problem, document] mask of held-out documents."""
    masks = [(problem.positive, problem.split.training, problem.split.held_out) for problem in problems]
    positive, training, held_out = (np.array(column) for column in zip(*masks, strict=True))
    offsets = None if problems[0].offsets is None else np.array([problem.offsets for problem in problems])
    return ProblemBatch.from_masks(positive, training, offsets), held_out


def read_decision_values(backend: Backend, solutions: SolutionBatch, held_out: Mask) -> list[Doubles]:
    """Each problem's values on its held-out documents, in corpus order."""
    positions = np.flatnonzero(held_out)  # several times as fast as indexing with the mask
    sums = backend.to_host(solutions.weighted_sums.take(backend.array_module.asarray(positions)))
    starts = np.searchsorted(positions, np.arange(1, len(held_out)) * held_out.shape[1])
    return [values + bias for values, bias in zip(np.split(sums, starts), solutions.bias, strict=True)]
