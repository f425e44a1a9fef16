"""The metrics of one held-out part, over all its topics."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Mask
from probtext.metrics.confusion import ConfusionTable


def compute_metrics(
    table: ConfusionTable, average_precisions: Sequence[float], single_label_count: int | None = None
) -> dict[str, float]:
    """`single_label_count` is the number of documents, where each has exactly one topic."""
    metrics = {
        "micro_f1": table.micro_f1,
        "macro_f1": table.macro_f1,
        "average_precision": fmean(average_precisions),
    }
    if single_label_count:
        metrics["accuracy"] = 100 * table.total.tp / single_label_count
    return metrics


def compute_average_precision(scores: NDArray[np.floating[Any]], positive: Mask) -> float:
    """The mean precision at each positive's score, with ties counted together. It is 0 with no positive."""
    positive_scores = np.sort(scores[positive])
    if not len(positive_scores):
        return 0.0
    tp = len(positive_scores) - np.searchsorted(positive_scores, positive_scores)
    predicted_count = len(scores) - np.searchsorted(np.sort(scores), positive_scores)
    return 100 * float(np.mean(tp / predicted_count))
