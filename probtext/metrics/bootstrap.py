"""A paired bootstrap over the documents of a fixed test set."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import ndtr

from probtext.arrays import Doubles
from probtext.metrics.confusion import compute_f1
from probtext.metrics.significance import ALPHA, ROUNDING_ERROR, Estimate

RESAMPLE_COUNT = 1999
_BLOCK_SIZE = 128  # resamples in one matrix product


class PairedBootstrap:
    """Every call of `resample_f1` uses the same resamples, so its results can be subtracted."""

    def __init__(self, document_count: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.weight_blocks = []  # each is [document, resample]: how often the document was drawn
        for start in range(0, RESAMPLE_COUNT, _BLOCK_SIZE):
            block = np.empty((min(_BLOCK_SIZE, RESAMPLE_COUNT - start), document_count), np.uint8)
            for weights in block:
                draws = random.integers(document_count, size=document_count)
                weights[:] = np.bincount(draws, minlength=document_count)
            self.weight_blocks.append(np.ascontiguousarray(block.T))

    def resample_f1(self, predictions: Sequence[csr_array], labels: csr_array) -> Doubles:
        """[row, resample]: the F1 of each topic, then micro-F1 and macro-F1, averaged over `predictions`.

        `labels` and each of `predictions` are boolean [topic, document].
        """
        f1 = np.zeros((labels.shape[0] + 2, RESAMPLE_COUNT))
        for predicted in predictions:
            outcomes = [predicted * labels, predicted > labels, predicted < labels]
            indicators = vstack(outcomes, format="csr", dtype=np.float32)
            blocks = [self._compute_f1_rows(indicators @ weights) for weights in self.weight_blocks]
            resampled = np.concatenate(blocks, axis=1)
            # A rare topic is absent from many resamples and scores 0 there, which biases macro-F1 down.
            observed = self._compute_f1_rows(indicators.sum(axis=1)[:, None])
            resampled[-1] += observed[-1] - resampled[-1].mean()
            f1 += resampled / len(predictions)
        return f1

    @staticmethod
    def _compute_f1_rows(stacked_counts: Doubles) -> Doubles:
        counts = stacked_counts.astype(np.float64).reshape(3, -1, stacked_counts.shape[1])
        topic_f1 = compute_f1(*counts)
        return np.vstack([topic_f1, compute_f1(*counts.sum(axis=1)), topic_f1.mean(axis=0)])


def estimate_from_resamples(observed: Doubles, resampled: Doubles) -> list[Estimate]:
    """A percentile interval, and the p-value that agrees with it, for each row of `resampled`."""
    values = np.sort(np.where(np.abs(resampled) < ROUNDING_ERROR, 0, resampled), axis=1)
    resample_count = values.shape[1]
    tail_counts = np.minimum((values <= 0).sum(axis=1), (values >= 0).sum(axis=1))
    p_values = np.minimum(2 * (tail_counts + 1) / (resample_count + 1), 1)
    # Holm's correction over a large table needs smaller p-values than the resamples resolve.
    normal_p_values = 2 * ndtr(-np.abs(observed) / np.maximum(values.std(axis=1), ROUNDING_ERROR))
    p_values = np.where(tail_counts == 0, np.minimum(p_values, normal_p_values), p_values)
    index = math.ceil(ALPHA / 2 * (resample_count + 1)) - 2  # the largest tail count with p < ALPHA
    rows = np.column_stack([observed, values[:, index], values[:, -1 - index], p_values])
    return [Estimate(*row) for row in rows.tolist()]
