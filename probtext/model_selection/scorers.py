"""Scoring a candidate from its held-out decision values: one scorer for each protocol."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from probtext.arrays import Doubles, Indices, Mask
from probtext.backends.problems import TOLERANCE
from probtext.metrics.confusion import ConfusionTable, compute_f1
from probtext.model_selection.decision import Scores, TopicsPerDocument, predict_topics
from probtext.model_selection.thresholds import compute_f1_curves, select_thresholds

PRUNING_MARGIN = 0.75  # over twice the largest factor that was needed to keep the C of exact fits
_MAX_UNCERTAIN_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Score:
    value: float  # higher is better
    margin: float  # how far exact fits could move `value`


class Scorer[ScoreType: Score](Protocol):
    @property
    def tolerances(self) -> Sequence[float]:
        """The KKT tolerance of each stage of the search, in descending order."""

    def score_candidate(
        self, values: Scores, labels: Mask, fold_starts: Indices, tolerance: float
    ) -> ScoreType:
        """`values` and `labels` are [document, topic], one fold after another."""


@dataclass(frozen=True)
class MeanF1Scorer:
    """The paper's criterion: one topic's F1 at the threshold 0, averaged over the folds."""

    tolerances: Sequence[float] = (0.2, 0.06, 0.02, 0.005, TOLERANCE)

    def score_candidate(self, values: Scores, labels: Mask, fold_starts: Indices, tolerance: float) -> Score:
        """Decision values are off by up to half the tolerance, so only documents within it of zero can
        change sides. Few do, some for better and some for worse, so their effects add in quadrature."""
        predicted, positive = values[:, 0] > 0, labels[:, 0]
        masks = np.array([predicted & positive, predicted, positive, np.abs(values[:, 0]) < tolerance])
        tp, predicted_count, positive_count, uncertain_count = np.add.reduceat(masks, fold_starts, 1, np.intp)
        fold_count = len(fold_starts)
        f1 = math.fsum(compute_f1(tp, predicted_count - tp, positive_count - tp)) / fold_count
        # Values that cluster around zero, as at a tiny C, all change sides together when the bias moves.
        if np.any(uncertain_count > _MAX_UNCERTAIN_SHARE * np.diff(fold_starts, append=len(values))):
            return Score(f1, math.inf)
        effects = 200 / np.maximum(predicted_count + positive_count, 1)  # of one document on a fold's F1
        variance = (uncertain_count + 1 / fold_count) @ effects**2
        return Score(f1, PRUNING_MARGIN * math.sqrt(variance) / fold_count)


@dataclass(frozen=True, eq=False)
class RuleScore(Score):
    """`value` is the mean of micro-F1 and macro-F1 with these `thresholds`."""

    thresholds: Doubles
    confusion: ConfusionTable
    # For each fold, with thresholds from the other folds: the value on those, and the counts on this one.
    nested: list[tuple[float, ConfusionTable]]


@dataclass(frozen=True)
class DecisionRuleScorer:
    """The standard criterion: all topics together, with thresholds chosen from the held-out values."""

    topics_per_document: TopicsPerDocument
    is_nested: bool = False  # whether to prepare for `estimate_confusion`
    tolerances: Sequence[float] = (0.03,)  # moves decision values by less than the step between thresholds

    def score_candidate(
        self, values: Scores, labels: Mask, fold_starts: Indices, tolerance: float
    ) -> RuleScore:
        rule, topic_sizes = self.topics_per_document, labels.sum(axis=0)
        folds = list(zip(np.split(values, fold_starts[1:]), np.split(labels, fold_starts[1:]), strict=True))
        curves = [compute_f1_curves(*fold) for fold in folds]
        total_curves = np.sum(curves, axis=0)

        def count_confusion(thresholds: Doubles, fold_values: Scores, fold_labels: Mask) -> ConfusionTable:
            predicted = predict_topics(fold_values - thresholds.astype(np.float32), rule)
            return ConfusionTable.from_predictions(predicted, fold_labels)

        may_omit = rule == "exactly one" and len(folds) > 1
        thresholds = select_thresholds(total_curves, topic_sizes)
        fold_thresholds = [  # each from the other folds
            select_thresholds(total_curves - curves[index], topic_sizes - folds[index][1].sum(axis=0))
            for index in range(len(folds) if self.is_nested or may_omit else 0)
        ]
        if may_omit:  # between classes of similar size, thresholds only add noise
            zeros = np.zeros_like(thresholds)
            tables = [count_confusion(each, *fold) for each, fold in zip(fold_thresholds, folds, strict=True)]
            plain_table = count_confusion(zeros, values, labels)
            if _compute_selection_score(plain_table) > _compute_selection_score(*tables):
                thresholds, fold_thresholds = zeros, [zeros] * len(folds)
        nested = []
        for index in range(len(folds) if self.is_nested else 0):
            tables = [count_confusion(fold_thresholds[index], *fold) for fold in folds]
            own_table = tables.pop(index)
            nested.append((_compute_selection_score(*tables) if tables else 0.0, own_table))
        confusion = count_confusion(thresholds, values, labels)
        return RuleScore(_compute_selection_score(confusion), 0.0, thresholds, confusion, nested)


def estimate_confusion(scores: Sequence[RuleScore]) -> ConfusionTable:
    """Each fold's counts under the candidate that the other folds select. The winner's own are optimistic."""
    by_fold = zip(*(score.nested for score in scores), strict=True)
    tables = [max(candidates, key=lambda candidate: candidate[0])[1] for candidates in by_fold]
    return ConfusionTable(np.sum([table.counts for table in tables], axis=0))


def _compute_selection_score(*tables: ConfusionTable) -> float:
    confusion = sum(tables[1:], tables[0])
    return (confusion.micro_f1 + confusion.macro_f1) / 2
