"""The confusion matrix of the best kernel, where each document has one topic."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import coo_array

from probtext.report.blocks import Entry, Plot, Row, Table
from probtext.report.plots import draw_confusion
from probtext.report.predictions import load_predictions
from probtext.report.summary import Summary

CONFUSION_COLUMNS = ("corpus", "kernel", "true_topic", "predicted_topic", "count")
_MAX_PLOTTED_TOPICS = 24
_MAX_LISTED_ERRORS = 10


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    summary: Summary
    kernel: str
    counts: coo_array  # [true topic, predicted topic], summed over the folds and repeats

    def list_errors(self) -> list[tuple[int, int, int]]:
        """(true index, predicted index, count) off the diagonal, by descending count."""
        return sorted((e for e in self._list_entries() if e[0] != e[1]), key=lambda entry: -entry[2])

    def create_plot(self, name: str) -> Plot:
        topics, summary = self.summary.topics, self.summary
        caption = (
            f"Held-out documents, counted over {summary.fold_description}. "
            "The shade is the share of the true topic's documents."
        )
        confused = [index for entry in self.list_errors() for index in entry[:2]]
        indices = sorted(list(dict.fromkeys([*confused, *range(len(topics))]))[:_MAX_PLOTTED_TOPICS])
        rows = self.counts.tocsr()[indices].toarray()
        counts = rows[:, indices]
        true_topics = predicted_topics = [topics[index] for index in indices]
        if len(indices) < len(topics):
            counts = np.column_stack([counts, rows.sum(axis=1) - counts.sum(axis=1)])
            predicted_topics = [*true_topics, "(any other)"]
            caption += (
                f" Of {len(topics):,} topics, the {len(indices)} in the most frequent errors are shown; "
                "confusion.csv has all."
            )
        title = f"Confusion matrix of {self.kernel} on {summary.corpus_description}"
        draw = partial(
            draw_confusion, true_topics=true_topics, predicted_topics=predicted_topics, counts=counts
        )
        return Plot(name, title, caption, draw)

    def create_error_table(self) -> Table | None:
        """Only where the figure omits topics."""
        topics, totals = self.summary.topics, self.counts.sum(axis=1)
        rows = [
            Row(
                f"{topics[true]} → {topics[predicted]}",
                [Entry(f"{count:,}"), Entry(f"{count / totals[true]:.1%}")],
            )
            for true, predicted, count in self.list_errors()[:_MAX_LISTED_ERRORS]
        ]
        if not rows or len(topics) <= _MAX_PLOTTED_TOPICS:
            return None
        title = f"The most frequent errors of {self.kernel} on {self.summary.corpus_description}"
        return Table(title, "true → predicted", ["documents", "share of true"], rows)

    def iterate_rows(self) -> Iterator[tuple[object, ...]]:
        topics = self.summary.topics
        for true, predicted, count in self._list_entries():
            yield self.summary.corpus.name, self.kernel, topics[true], topics[predicted], count

    def _list_entries(self) -> list[tuple[int, int, int]]:
        return sorted(
            zip(*(array.tolist() for array in (*self.counts.coords, self.counts.data)), strict=True)
        )


def compute_confusion_matrix(summary: Summary) -> ConfusionMatrix | None:
    """None unless each document gets exactly one topic and the run's `cells` are present."""
    if not (summary.corpus.is_single_label and summary.has_shared_choices and summary.ranked_kernels):
        return None
    kernel = summary.ranked_kernels[0]
    if not (predictions := load_predictions(summary.results, kernel)):
        return None
    labels = predictions.labels.astype(np.intp)
    counts = sum(labels @ predicted.T for predicted in predictions.by_repeat)
    return ConfusionMatrix(summary, kernel, coo_array(counts))
