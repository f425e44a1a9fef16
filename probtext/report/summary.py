"""The scores of one corpus at one train size, with their intervals and significance tests."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from probtext.arrays import Doubles
from probtext.experiment.manifest import KernelRecord
from probtext.experiment.results import Results
from probtext.experiment.scores import Choice
from probtext.experiment.settings import ALL
from probtext.metrics.bootstrap import PairedBootstrap, estimate_from_resamples
from probtext.metrics.confusion import compute_f1
from probtext.metrics.significance import ALPHA, Estimate, adjust_holm, estimate_from_folds
from probtext.report.predictions import load_predictions
from probtext.report.wording import describe_corpus


class Metric(Enum):
    """The value is the display name. The name, in lower case, is that of metrics.csv."""

    MICRO_F1 = "micro-F1"
    MACRO_F1 = "macro-F1"
    ACCURACY = "accuracy"
    AVERAGE_PRECISION = "AP"


TESTED_METRICS = (Metric.MICRO_F1, Metric.MACRO_F1)

Column = str | Metric  # a topic's F1, or a metric over all topics
ScoreKey = tuple[str, Column]  # kernel, column


@dataclass(frozen=True)
class Comparison:
    """A kernel's score minus the baseline's, on the same held-out documents."""

    difference: Estimate
    holm_p_value: float

    @property
    def mark(self) -> str:
        if self.holm_p_value >= ALPHA:
            return ""
        return "+" if self.difference.mean > 0 else "-"


def select_baseline(results: Results) -> str:
    """The configured baseline, or else `linear`, or else the first: whichever was not skipped."""
    kernels = results.kernels
    preferred = (results.manifest.config["evaluation"]["baseline"], "linear", kernels[0])
    return str(next(label for label in preferred if label in kernels))


class Summary:
    """`results` is the value of `Results.select`. A cell that lacks a fold counts as missing."""

    def __init__(self, results: Results) -> None:
        manifest, evaluation = results.manifest, results.manifest.config["evaluation"]
        self.results = results
        self.corpus = manifest.corpus
        [self.train_size] = self.corpus.train_sizes
        self.kernels = results.kernels
        self.topics = results.topics
        self.baseline = select_baseline(results)
        self.grid: list[float] = evaluation["C"]
        self.outer_folds: int = evaluation["outer_folds"]
        self.repeats: int = evaluation["repeats"]
        self.fold_count = manifest.count_folds(self.corpus)
        self.has_shared_choices = manifest.protocol == "standard"  # one search serves all topics
        # Without shared folds, each topic is a separate task, and has equal weight.
        self.metrics = TESTED_METRICS if self.has_shared_choices else TESTED_METRICS[::-1]
        self.primary_metric = self.metrics[0]

        planned = [(kernel, topic) for kernel in self.kernels for topic in self.topics]
        folds = list(range(self.fold_count))
        self.cells = {
            key: cell
            for key in planned
            if (cell := results.cell_scores.get(key)) and [score.fold for score in cell.folds] == folds
        }
        self.missing = [key for key in planned if key not in self.cells]

    @property
    def corpus_description(self) -> str:
        sample = "" if self.train_size == ALL else f", trained on {int(self.train_size):,}"
        return describe_corpus(self.corpus) + sample

    @property
    def fold_description(self) -> str:
        split = "the test corpus" if self.corpus.test_documents else f"{self.outer_folds} outer folds"
        preposition = "on" if self.corpus.test_documents else "of"
        return split if self.repeats == 1 else f"{self.repeats} repeats {preposition} {split}"

    @property
    def training_count(self) -> int:
        """The number of training documents in one outer fold, on average."""
        if self.train_size != ALL:
            return int(self.train_size)
        return self.corpus.documents - (
            self.corpus.test_documents or self.corpus.documents // self.outer_folds
        )

    @cached_property
    def finished_kernels(self) -> list[KernelRecord]:
        """Those that have every topic."""
        labels = set(self.kernels) - {kernel for kernel, _ in self.missing}
        return [kernel for kernel in self.results.manifest.kernels if kernel.label in labels]

    @cached_property
    def ranked_kernels(self) -> list[str]:
        """The finished kernels, in descending order of the primary metric."""
        labels = [kernel.label for kernel in self.finished_kernels]
        return sorted(labels, key=lambda label: -round(self.means[label, self.primary_metric], 9))

    @cached_property
    def fold_scores(self) -> dict[ScoreKey, Doubles]:
        """Each score's value in each fold. F1 comes from the counts, so it needs only scores.csv."""
        rows = [[(score.tp, score.fp, score.fn) for score in cell.folds] for cell in self.cells.values()]
        counts = np.array(rows, np.float64).reshape(-1, self.fold_count, 3)
        f1 = compute_f1(*counts.transpose(2, 0, 1))
        scores: dict[ScoreKey, Doubles] = dict(zip(self.cells, f1, strict=True))
        row_indices = {key: index for index, key in enumerate(self.cells)}
        for kernel in self.finished_kernels:
            indices = [row_indices[kernel.label, topic] for topic in self.topics]
            scores[kernel.label, Metric.MICRO_F1] = compute_f1(*counts[indices].sum(axis=0).T)
            scores[kernel.label, Metric.MACRO_F1] = f1[indices].mean(axis=0)
        listed_values = defaultdict(list)
        for row in self.results.metrics:
            listed_values[row.kernel, row.metric].append(row.value)
        for kernel in self.finished_kernels:
            for metric in (Metric.ACCURACY, Metric.AVERAGE_PRECISION):
                if len(values := listed_values[kernel.label, metric.name.lower()]) == self.fold_count:
                    scores[kernel.label, metric] = np.array(values)
        return scores

    @cached_property
    def means(self) -> dict[ScoreKey, float]:
        means = np.reshape(list(self.fold_scores.values()), (-1, self.fold_count)).mean(axis=1)
        return dict(zip(self.fold_scores, means.tolist(), strict=True))

    @cached_property
    def deviations(self) -> dict[ScoreKey, float]:
        """The sample standard deviations over the folds. There are none with one fold."""
        if self.fold_count == 1:
            return {}
        deviations = np.reshape(list(self.fold_scores.values()), (-1, self.fold_count)).std(axis=1, ddof=1)
        return dict(zip(self.fold_scores, deviations.tolist(), strict=True))

    @cached_property
    def choices(self) -> dict[tuple[str, str], list[Choice]]:
        """Each fold's choice by (kernel, topic). The topic is empty where all topics share it."""
        groups = defaultdict(list)
        for choice in sorted(self.results.choices, key=lambda choice: choice.fold):
            if len(choice.inner_scores) == len(self.grid):
                groups[choice.kernel, choice.topic].append(choice)
        folds = list(range(self.fold_count))
        return {key: group for key, group in groups.items() if [choice.fold for choice in group] == folds}

    @property
    def choice_topics(self) -> list[str]:
        """The topics in the keys of `choices`."""
        return [""] if self.has_shared_choices else self.topics

    @property
    def estimates(self) -> dict[ScoreKey, Estimate]:
        """Of `TESTED_METRICS`. With a test corpus they need the run's `cells`, as `comparisons` do."""
        return self._statistics[0]

    @cached_property
    def comparisons(self) -> dict[ScoreKey, Comparison]:
        """Every kernel against the baseline. All topics are one family of tests, and each metric another."""
        differences = self._statistics[1]
        families: dict[Metric | None, dict[ScoreKey, float]] = defaultdict(dict)
        for key, difference in differences.items():
            families[key[1] if isinstance(key[1], Metric) else None][key] = difference.p_value
        adjusted = {key: p for family in families.values() for key, p in adjust_holm(family).items()}
        return {
            key: Comparison(differences[key], adjusted[key]) for key in sorted(differences, key=_is_metric)
        }

    def get_mark(self, kernel: str, column: Column) -> str:
        comparison = self.comparisons.get((kernel, column))
        return comparison.mark if comparison else ""

    def describe_test(self) -> str:
        name = "paired bootstrap" if self.corpus.test_documents else "corrected t-test"
        return f"{name} with Holm's correction, at {ALPHA:.0%}"

    @cached_property
    def _statistics(self) -> tuple[dict[ScoreKey, Estimate], dict[ScoreKey, Estimate]]:
        """The estimates of the scores, and of their differences from the baseline's."""
        columns: list[Column] = [*self.topics, *TESTED_METRICS]
        return self._resample_scores(columns) if self.corpus.test_documents else self._compare_folds(columns)

    def _compare_folds(
        self, columns: Sequence[Column]
    ) -> tuple[dict[ScoreKey, Estimate], dict[ScoreKey, Estimate]]:
        scores, baseline = self.fold_scores, self.baseline
        estimates: dict[ScoreKey, Estimate] = {
            (kernel.label, metric): estimate_from_folds(scores[kernel.label, metric], self.outer_folds)
            for kernel in self.finished_kernels
            for metric in TESTED_METRICS
        }
        differences = {
            (kernel, column): estimate_from_folds(
                (scores[kernel, column] - scores[baseline, column]).tolist(), self.outer_folds
            )
            for kernel in self.kernels
            for column in columns
            if kernel != baseline and (kernel, column) in scores and (baseline, column) in scores
        }
        return estimates, differences

    def _resample_scores(
        self, columns: Sequence[Column]
    ) -> tuple[dict[ScoreKey, Estimate], dict[ScoreKey, Estimate]]:
        seed = self.results.manifest.config["evaluation"]["seed"]
        bootstrap = PairedBootstrap(self.corpus.test_documents, seed)
        estimates: dict[ScoreKey, Estimate] = {}
        differences: dict[ScoreKey, Estimate] = {}
        baseline_scores = None
        # The baseline comes first, so that only two kernels' resamples are in memory at a time.
        for kernel in sorted((k.label for k in self.finished_kernels), key=self.baseline.__ne__):
            if not (predictions := load_predictions(self.results, kernel)):
                continue
            observed = np.array([self.means[kernel, column] for column in columns])
            resampled = bootstrap.resample_f1(predictions.by_repeat, predictions.labels)
            estimates |= _estimate_columns(kernel, TESTED_METRICS, observed[-2:], resampled[-2:])
            if kernel == self.baseline:
                baseline_scores = observed, resampled
            elif baseline_scores:
                differences |= _estimate_columns(
                    kernel, columns, observed - baseline_scores[0], resampled - baseline_scores[1]
                )
        return estimates, differences


def _estimate_columns(
    kernel: str, columns: Sequence[Column], observed: Doubles, resampled: Doubles
) -> Mapping[ScoreKey, Estimate]:
    estimates = estimate_from_resamples(observed, resampled)
    return {(kernel, column): estimate for column, estimate in zip(columns, estimates, strict=True)}


def _is_metric(key: ScoreKey) -> bool:
    return isinstance(key[1], Metric)
