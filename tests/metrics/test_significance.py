"""With `pytest -s`, the simulation prints the error rates that docs/reports.md gives."""

import os
from dataclasses import astuple
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from probtext.metrics.confusion import compute_f1
from probtext.metrics.significance import ALPHA, adjust_holm, estimate_from_folds, estimate_unanimous_share

TRIALS = int(os.environ.get("PROBTEXT_TRIALS", 1000))
FOLDS, REPEATS, FEATURES = 5, 5, 20
differences = st.lists(st.integers(-50, 50), min_size=5, max_size=15).filter(lambda d: len(set(d)) > 1)


def test_corrected_t_test_matches_worked_example():
    # Mean 3 and variance 2.5, so t = 3 / sqrt((1/5 + 1/4) * 2.5) = 2√2, on four degrees of freedom.
    estimate = estimate_from_folds([1, 2, 3, 4, 5], outer_folds=5)
    assert estimate.p_value == pytest.approx(0.04742, abs=1e-5)
    assert (estimate.low, estimate.high) == pytest.approx((0.0551, 5.9449), abs=1e-4)


@given(differences, st.integers(2, 10))
def test_p_value_matches_scipy_with_inflated_variance(values, folds):
    plain = stats.ttest_1samp(values, 0).statistic
    expected = 2 * stats.t.sf(abs(plain) / np.sqrt(1 + len(values) / (folds - 1)), folds - 1)
    assert estimate_from_folds(values, folds).p_value == pytest.approx(expected)


@settings(max_examples=300)
@given(
    offset=st.sampled_from([0, 1e-10, 2, -100 / 3]) | st.floats(-50, 50),
    scale=st.sampled_from([0, 1e-15, 1e-9, 1e-6, 1]),
    noise=st.lists(st.integers(-9, 9), min_size=30, max_size=30),
    folds=st.integers(2, 10),
    repeats=st.integers(1, 3),
    alpha=st.sampled_from([ALPHA, ALPHA / 9, 0.1]),
    null_mean=st.sampled_from([0, -1, 50]),
)
def test_interval_excludes_exactly_the_rejected_means(offset, scale, noise, folds, repeats, alpha, null_mean):
    values = offset + scale * np.array(noise[: folds * repeats])
    estimate = estimate_from_folds(values, folds, alpha)
    is_rejected = estimate_from_folds(values - null_mean, folds).p_value < alpha
    assert (estimate.low > null_mean or estimate.high < null_mean) == is_rejected


def test_five_equal_differences_give_an_unbounded_interval():
    assert astuple(estimate_from_folds([2] * 5, 5)) == (2, -np.inf, np.inf, stats.binomtest(5, 5).pvalue)
    assert astuple(estimate_from_folds([2] * 6, 6)) == (2, 2, 2, stats.binomtest(6, 6).pvalue)


def test_tied_folds_use_the_sign_test():
    assert estimate_from_folds([0] * 5, 5).p_value == 1
    assert estimate_from_folds([100 / 3, 100 - 200 / 3] * 5, 5).p_value == 1 / 16


def test_holm_matches_worked_example():
    adjusted = adjust_holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "e": 0.9})
    assert adjusted == pytest.approx({"a": 0.04, "b": 0.09, "c": 0.09, "d": 0.025, "e": 0.9})


@given(st.lists(st.floats(0, 1), max_size=20))
def test_holm_lies_between_no_correction_and_bonferroni(p_values):
    adjusted = adjust_holm(dict(enumerate(p_values)))
    assert all(p <= adjusted[i] <= min(1, p * len(p_values)) for i, p in enumerate(p_values))


def cross_validate_learners(rng, documents, positives, signals):
    """F1 by [learner][fold] of nearest-centroid learners. Each has its own features, of a given strength."""
    labels = np.arange(documents) < positives
    features = (
        rng.normal(size=(len(signals), documents, FEATURES)) + np.multiply.outer(signals, labels)[..., None]
    )
    splits = [
        np.r_[rng.permutation(positives), rng.permutation(documents - positives)] for _ in range(REPEATS)
    ]
    held_out = np.array([split % FOLDS == fold for split in splits for fold in range(FOLDS)])
    positive_centroids, negative_centroids = (
        (part / part.sum(1, keepdims=True)) @ features for part in (~held_out & labels, ~held_out & ~labels)
    )
    predicted = (positive_centroids - negative_centroids) @ features.mT > (
        (positive_centroids**2 - negative_centroids**2).sum(-1, keepdims=True) / 2
    )
    tp, fp, fn = (
        (held_out & outcome).sum(-1)
        for outcome in (predicted & labels, predicted & ~labels, ~predicted & labels)
    )
    return compute_f1(tp, fp, fn)


@cache
def simulate_differences(documents, positives, signals):
    """[trial][learner][fold]: F1 minus the first learner's. Every trial draws a new corpus."""
    rng = np.random.default_rng(0)
    f1 = np.array([cross_validate_learners(rng, documents, positives, signals) for _ in range(TRIALS)])
    return f1[:, 1:] - f1[:, :1]


def compute_rejection_rate(differences):
    return np.mean([estimate_from_folds(trial, FOLDS).p_value < ALPHA for trial in differences])


def compute_sampling_error(rate):
    return 2 * np.sqrt(rate * (1 - rate) / TRIALS)


@pytest.mark.parametrize("repeats", [1, REPEATS])
@pytest.mark.parametrize("positives", [60, 15])
def test_false_positive_rate_stays_below_alpha(positives, repeats):
    table = simulate_differences(300, positives, (0.45,) * 5)[..., : FOLDS * repeats]
    corrected = compute_rejection_rate(table[:, 0])
    uncorrected = np.mean(stats.ttest_1samp(table[:, 0], 0, axis=1).pvalue < ALPHA)
    any_mark = np.mean(
        [
            min(
                adjust_holm(
                    {i: estimate_from_folds(row, FOLDS).p_value for i, row in enumerate(trial)}
                ).values()
            )
            < ALPHA
            for trial in table
        ]
    )
    print(f"\n{positives=} {repeats=}: {uncorrected=:.1%} {corrected=:.1%} {any_mark=:.1%}")  # noqa: T201
    assert max(corrected, any_mark) <= ALPHA + compute_sampling_error(ALPHA)
    assert uncorrected > corrected


def test_repeats_increase_power():
    better = simulate_differences(300, 60, (0.45, 0.65))[:, 0]
    once, repeated = compute_rejection_rate(better[:, :FOLDS]), compute_rejection_rate(better)
    print(f"\nbetter by {better.mean():.1f} points: {once=:.1%} {repeated=:.1%}")  # noqa: T201
    assert 0.25 < once < repeated


@pytest.mark.parametrize("success_count", [0, 45])
def test_unanimous_share_has_the_exact_binomial_interval(success_count):
    expected = stats.binomtest(success_count, 45).proportion_ci()
    estimate = estimate_unanimous_share(100 * success_count / 45, 45)
    assert (estimate.low, estimate.high) == pytest.approx((100 * expected.low, 100 * expected.high))
