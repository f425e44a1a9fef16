"""Counts of correct and incorrect decisions, and the scores that follow from them, in percent."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Mask


def compute_f1(tp: Any, fp: Any, fn: Any) -> Any:
    """For counts or arrays of counts. It is 0 with no true positive."""
    return 200 * tp / np.maximum(2 * tp + fp + fn, 1)


@dataclass(frozen=True)
class ConfusionCounts:
    """One topic's decisions, or the sum over several topics."""

    tp: int
    fp: int
    fn: int

    @property
    def positive_count(self) -> int:
        return self.tp + self.fn

    @property
    def precision(self) -> float:
        return 100 * self.tp / max(self.tp + self.fp, 1)

    @property
    def recall(self) -> float:
        return 100 * self.tp / max(self.positive_count, 1)

    @property
    def f1(self) -> float:
        return float(compute_f1(self.tp, self.fp, self.fn))


@dataclass(frozen=True, eq=False)
class ConfusionTable:
    counts: NDArray[np.intp]  # [topic, (tp, fp, fn)]

    @classmethod
    def from_predictions(cls, predicted: Mask, labels: Mask) -> Self:
        """Both are [document, topic]."""
        tp, predicted_count, positive_count = (
            mask.sum(axis=0) for mask in (predicted & labels, predicted, labels)
        )
        return cls(np.column_stack([tp, predicted_count - tp, positive_count - tp]))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.counts + other.counts)

    @property
    def by_topic(self) -> list[ConfusionCounts]:
        return [ConfusionCounts(*row) for row in self.counts.tolist()]

    @property
    def total(self) -> ConfusionCounts:
        return ConfusionCounts(*self.counts.sum(axis=0).tolist())

    @property
    def micro_f1(self) -> float:
        return self.total.f1

    @property
    def macro_f1(self) -> float:
        """A topic with no true positive counts as 0, even if no document has it."""
        return float(compute_f1(*self.counts.T).mean())


def count_label_pairs(predicted: Mask, labels: Mask) -> NDArray[np.intp]:
    """The confusion matrix of single labels, [true topic, predicted topic], without unlabelled rows."""
    topic_count, is_labelled = labels.shape[1], labels.any(axis=1)
    cells = labels.argmax(axis=1) * topic_count + predicted.argmax(axis=1)
    return np.bincount(cells[is_labelled], minlength=topic_count**2).reshape(topic_count, topic_count)
