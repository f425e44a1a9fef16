"""Each topic's threshold, from held-out decision values.

The rarer a topic, the further below 0 its best threshold lies, and the fewer examples there are to estimate
it from. So a topic's F1 curve is pooled with those of topics of similar size.
"""

import numpy as np

from probtext.arrays import Doubles, Indices, Mask
from probtext.model_selection.decision import Scores

_THRESHOLDS = np.linspace(-1, 0.6, 33)
_MIN_VALUE, _BIN_WIDTH, _BIN_COUNT = -1.5, 0.01, 261  # decision values are binned, and clipped to the bins
_SMOOTHING = 0.05  # a value this close to a threshold counts partly on either side
_PENALTY = 2.0  # what a threshold of -1 costs in each of the two F1, times examples
_PRIOR_SIZE = 150  # with this many positives, a topic's own curve and the pooled one have equal weight
_ITERATION_COUNT = 3

_BIN_VALUES = _MIN_VALUE + _BIN_WIDTH * np.arange(_BIN_COUNT)
_SHARE_ABOVE = 1 / (1 + np.exp((_THRESHOLDS[:, None] - _BIN_VALUES) / _SMOOTHING))  # [threshold, bin]


def compute_f1_curves(values: Scores, labels: Mask) -> Doubles:
    """[(tp, 2tp + fp + fn), threshold, topic]. The curves of several folds add up.

    They ignore the rule that a document gets its best topic, as the thresholds decide which topic that is.
    """
    topic_count = labels.shape[1]
    bins = np.clip(np.rint((values - _MIN_VALUE) / _BIN_WIDTH), 0, _BIN_COUNT - 1).astype(np.intp)
    cells = bins * topic_count + np.arange(topic_count)
    tp, predicted_count = (
        _SHARE_ABOVE
        @ np.bincount(counted, minlength=_BIN_COUNT * topic_count).reshape(_BIN_COUNT, topic_count)
        for counted in (cells[labels], cells.ravel())
    )
    return np.stack([tp, predicted_count + labels.sum(axis=0)])


def select_thresholds(curves: Doubles, topic_sizes: Indices) -> Doubles:
    """Maximise the sum of macro-F1 and micro-F1. `topic_sizes` counts the positives behind `curves`."""
    (tp, denominator), pooled_sizes = _pool_curves(curves, np.maximum(topic_sizes, 1))
    penalty = _PENALTY * _THRESHOLDS[:, None] ** 2 * (1 / pooled_sizes + 1 / max(int(topic_sizes.sum()), 1))
    f1 = 2 * tp / np.maximum(denominator, 1) - penalty
    best, topics = f1.argmax(axis=0), np.arange(len(topic_sizes))
    for _ in range(_ITERATION_COUNT):  # each topic's best threshold, with the others at their current ones
        total_tp, total = (
            curve + curve[best, topics].sum() - curve[best, topics] for curve in (tp, denominator)
        )
        best = (f1 / len(topics) + 2 * total_tp / np.maximum(total, 1)).argmax(axis=0)
    thresholds: Doubles = _THRESHOLDS[best]
    return thresholds


def _pool_curves(curves: Doubles, topic_sizes: Indices) -> tuple[Doubles, Doubles]:
    """Each topic's curves, shrunk towards those of topics of similar size, and those topics' positives."""
    sizes, size_indices = np.unique(topic_sizes, return_inverse=True)
    similarity = np.exp(-(np.log(topic_sizes[:, None] / sizes) ** 2) / 2)  # [topic, size]
    prior = (curves / topic_sizes) @ similarity * (sizes / similarity.sum(axis=0))
    own_share = topic_sizes / (topic_sizes + _PRIOR_SIZE)
    pooled = own_share * curves + (1 - own_share) * prior[..., size_indices]
    return pooled, (topic_sizes @ similarity)[size_indices]
