"""Confidence intervals and p-values from cross-validation folds, and Holm's correction.

The test is Nadeau and Bengio's corrected t-test ("Inference for the Generalization Error", 2003).
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from scipy.special import stdtr, stdtrit

ALPHA = 0.05
ROUNDING_ERROR = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A mean with its confidence interval, which excludes 0 exactly when `p_value` is below its alpha."""

    mean: float
    low: float
    high: float
    p_value: float  # two-sided, for a true mean of 0

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.high - self.low)


def estimate_from_folds(values: Iterable[float], outer_folds: int, alpha: float = ALPHA) -> Estimate:
    """`values` has one entry for each fold of one or more repeats of a split into `outer_folds` parts."""
    sample = [float(value) for value in values]
    mean = math.fsum(sample) / len(sample)
    mean = 0.0 if abs(mean) < ROUNDING_ERROR else mean
    variance = math.fsum((value - mean) ** 2 for value in sample) / (len(sample) - 1)
    # Repeats add no documents. Counting them as degrees of freedom doubled the simulated error rate.
    degrees_of_freedom = outer_folds - 1
    # The second term is the ratio of held-out to training documents: the training parts overlap.
    standard_error = math.sqrt((1 / len(sample) + 1 / (outer_folds - 1)) * variance)
    if standard_error < ROUNDING_ERROR:
        # F1 takes few values on a rare topic, so folds can tie by chance. The sign test gives the same
        # p-value against every other mean, so its interval excludes all of them or none.
        p_value = 2 * 0.5**outer_folds
        half_width = 0.0 if p_value < alpha else math.inf
    else:
        p_value = float(2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error))
        half_width = float(stdtrit(degrees_of_freedom, 1 - alpha / 2)) * standard_error
    return Estimate(mean, mean - half_width, mean + half_width, p_value if mean else 1.0)


def estimate_unanimous_share(share: float, trial_count: int, alpha: float = ALPHA) -> Estimate:
    """The exact binomial interval, in percent, for a `share` of 0 or 100. It has no variance to estimate."""
    width = 100 * (1 - (alpha / 2) ** (1 / trial_count))
    return Estimate(share, max(share - width, 0), min(share + width, 100), p_value=float(share == 0))


def adjust_holm[Key](p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Holm's adjusted p-values, which control the family-wise error rate."""
    adjusted = {}
    running_maximum = 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        running_maximum = max(running_maximum, (len(p_values) - rank) * p_values[key])
        adjusted[key] = min(running_maximum, 1.0)
    return adjusted
