"""Probabilities from scores, fitted on out-of-fold scores.

All topics share one increasing, piecewise linear function from score to logit, so probabilities rank topics
exactly as scores do. A single slope (Platt scaling) would be overconfident where there are many topics.
"""

__lazy_modules__ = ["scipy.optimize"]

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.optimize import minimize

from probtext.arrays import Doubles, Indices, Mask
from probtext.model_selection.decision import Scores, infer_topics_per_document
from probtext.settings import Settings
from probtext.threads import limit_blas_threads

_MAX_SCORE, _BINS_PER_UNIT = 10, 500
_KNOTS = np.array([-_MAX_SCORE, *np.linspace(-1, 1, 9), _MAX_SCORE])
_MIN_SLOPE, _MAX_SLOPE = 0.1, 100.0
# Gaussian priors keep the slopes finite where the scores separate the labels, and alike where data are few.
_SLOPE_MEAN, _SLOPE_VARIANCE, _SLOPE_CHANGE_VARIANCE, _INTERCEPT_VARIANCE = 3.0, 100.0, 1.0, 10.0
_MAX_SOFTMAX_CELLS = 2**20

type _Loss = Callable[
    [Doubles], tuple[float, Doubles]
]  # from each bin's logit: the log loss and its gradient


class Calibration(Settings):
    """Probabilities are `link` of the logits, which are interpolated from `logits` at the scores `knots`."""

    link: Literal["softmax", "sigmoid"]  # softmax applies across the topics
    knots: list[Annotated[float, Field(ge=-1e6, le=1e6)]] = Field(min_length=2)
    logits: list[Annotated[float, Field(ge=-1e6, le=1e6)]]
    priors: list[Annotated[float, Field(ge=0, le=1)]]  # by topic: its share of the training documents

    @classmethod
    def fit(cls, scores: Scores, labels: Mask) -> Self:
        """Maximise the likelihood of `labels`. Both are [document, topic]; non-finite scores are ignored."""
        is_single_label = infer_topics_per_document(labels) == "exactly one"
        create_loss = _create_softmax_loss if is_single_label else _create_sigmoid_loss
        bin_values, compute_loss = create_loss(scores, labels)
        basis = _compute_basis(bin_values)

        def compute_objective(parameters: Doubles) -> tuple[float, Doubles]:
            loss, gradient = compute_loss((basis * parameters).sum(axis=1))
            penalty, penalty_gradient = _compute_penalty(parameters)
            return loss + penalty, (basis * gradient[:, None]).sum(axis=0) + penalty_gradient

        slope_count = len(_KNOTS) - 1
        bounds = [(None, None), *[(_MIN_SLOPE, _MAX_SLOPE)] * slope_count]
        with limit_blas_threads():  # on such small matrices, waiting for threads would take most of the time
            result = minimize(compute_objective, [0, *[_SLOPE_MEAN] * slope_count], jac=True, bounds=bounds)
        return cls(
            link="softmax" if is_single_label else "sigmoid",
            knots=_KNOTS.tolist(),
            logits=(_compute_basis(_KNOTS) @ result.x).tolist(),
            priors=labels.mean(axis=0).tolist(),
        )

    def compute_probabilities(self, scores: Scores) -> Doubles:
        logits = np.interp(scores, self.knots, self.logits)
        return _compute_softmax(logits) if self.link == "softmax" else _compute_sigmoid(logits)

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.logits) != len(self.knots) or any(b - a < 1e-6 for a, b in pairwise(self.knots)):
            raise ValueError("knots must increase, and have one logit each")
        return self


def _compute_basis(scores: Doubles) -> Doubles:
    """[score, parameter]. The parameters are the logit at the score 0, then each segment's slope."""
    segments = (scores.clip(low, high) - np.clip(0, low, high) for low, high in pairwise(_KNOTS))
    return np.column_stack([np.ones(len(scores)), *segments])


def _compute_penalty(parameters: Doubles) -> tuple[float, Doubles]:
    """The negative log prior, and its gradient."""
    intercept, deviations = parameters[0], parameters[1:] - _SLOPE_MEAN
    changes = np.diff(deviations, prepend=deviations[0], append=deviations[-1])
    slope_gradient = deviations / _SLOPE_VARIANCE - np.diff(changes) / _SLOPE_CHANGE_VARIANCE
    gradient = np.append(intercept / _INTERCEPT_VARIANCE, slope_gradient)
    return float(gradient @ np.append(intercept, deviations)) / 2, gradient


def _assign_bins(scores: Scores) -> tuple[Doubles, Indices]:
    """The values of the bins that are used, and each score's index among them."""
    bins = np.rint((scores.clip(-_MAX_SCORE, _MAX_SCORE) + _MAX_SCORE) * _BINS_PER_UNIT).astype(np.intp)
    is_used = np.bincount(bins.ravel()) > 0
    return np.flatnonzero(is_used) / _BINS_PER_UNIT - _MAX_SCORE, (np.cumsum(is_used) - 1)[bins]


def _create_softmax_loss(scores: Scores, labels: Mask) -> tuple[Doubles, _Loss]:
    rows = np.flatnonzero(np.isfinite(scores[labels]))
    rows = rows[:: 1 + len(rows) * labels.shape[1] // _MAX_SOFTMAX_CELLS]
    (bin_values, bins), is_label = _assign_bins(scores[rows]), labels[rows]

    def compute_loss(logits: Doubles) -> tuple[float, Doubles]:
        probabilities = _compute_softmax(logits[bins])
        loss = -np.log(np.maximum(probabilities[is_label], np.finfo(np.float64).tiny)).sum()
        residuals = (probabilities - is_label).ravel()
        return loss, np.bincount(bins.ravel(), residuals, len(logits)).astype(np.float64)

    return bin_values, compute_loss


def _create_sigmoid_loss(scores: Scores, labels: Mask) -> tuple[Doubles, _Loss]:
    is_finite = np.isfinite(scores)
    bin_values, bins = _assign_bins(scores[is_finite])
    counts = np.bincount(bins, minlength=len(bin_values))
    positive_counts = np.bincount(bins[labels[is_finite]], minlength=len(bin_values))

    def compute_loss(logits: Doubles) -> tuple[float, Doubles]:
        loss = (counts * np.logaddexp(0, logits) - positive_counts * logits).sum()
        return loss, counts * _compute_sigmoid(logits) - positive_counts

    return bin_values, compute_loss


def _compute_softmax(logits: Doubles) -> Doubles:
    """Importing scipy.special would slow the start of `predict`."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Doubles = powers / powers.sum(axis=1, keepdims=True)
    return probabilities


def _compute_sigmoid(logits: Doubles) -> Doubles:
    probabilities: Doubles = np.exp(-np.logaddexp(0, -logits))
    return probabilities
