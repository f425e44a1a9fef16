from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csr_array
from sklearn.metrics import f1_score

from probtext.metrics.bootstrap import RESAMPLE_COUNT, PairedBootstrap, estimate_from_resamples
from probtext.metrics.significance import ALPHA


def convert_to_sparse(mask):
    return csr_array(mask.T)


def test_resampled_f1_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels, *predictions = rng.random((3, 60, 4)) < [0.5, 0.3, 0.1, 0.02]
    bootstrap = PairedBootstrap(60, seed=0)
    f1 = bootstrap.resample_f1(list(map(convert_to_sparse, predictions)), convert_to_sparse(labels))
    weights = np.hstack(bootstrap.weight_blocks)
    assert weights.shape == (60, RESAMPLE_COUNT) and set(weights.sum(axis=0)) == {60}

    def compute_expected(rows, average):
        return 100 * np.mean(
            [f1_score(labels[rows], p[rows], average=average, zero_division=0) for p in predictions], 0
        )

    for resample in (0, 500, RESAMPLE_COUNT - 1):
        rows = np.repeat(np.arange(60), weights[:, resample])
        assert f1[:-1, resample] == pytest.approx(
            [*compute_expected(rows, None), compute_expected(rows, "micro")]
        )
    assert np.ptp(f1[-1] - f1[:-2].mean(axis=0)) < 1e-9
    assert f1[-1].mean() == pytest.approx(compute_expected(np.arange(60), "macro"))


def test_resamples_depend_only_on_the_seed():
    first, same, other = (np.hstack(PairedBootstrap(30, seed).weight_blocks) for seed in (1, 1, 2))
    assert np.array_equal(first, same) and not np.array_equal(first, other)


def test_paired_interval_matches_scipy():
    rng = np.random.default_rng(0)
    labels = rng.random(600) < 0.4
    first = labels ^ (rng.random(600) < 0.15)
    second = first ^ (rng.random(600) < 0.05)

    def compute_difference(labels, first, second, axis=-1):
        f1 = [200 * (p * labels).sum(axis) / (p.sum(axis) + labels.sum(axis)) for p in (first, second)]
        return f1[0] - f1[1]

    expected = stats.bootstrap(
        (labels, first, second), compute_difference, paired=True, method="percentile", rng=0
    )
    bootstrap = PairedBootstrap(600, seed=0)
    f1 = [bootstrap.resample_f1([csr_array(p[None])], csr_array(labels[None]))[:1] for p in (first, second)]
    [estimate] = estimate_from_resamples(np.array([compute_difference(labels, first, second)]), f1[0] - f1[1])
    # The two use different resamples; a percentile's Monte Carlo error is about 0.06 standard errors.
    assert (estimate.low, estimate.high) == pytest.approx(
        expected.confidence_interval, abs=0.2 * expected.standard_error
    )


@given(st.integers(0, 120) | st.integers(47, 51), st.sampled_from([0, 1e-12, -1]), st.sampled_from([1, -1]))
def test_interval_excludes_zero_exactly_when_significant(tail_count, tail_value, sign):
    resampled = sign * np.r_[np.full(tail_count, tail_value), np.linspace(1, 9, RESAMPLE_COUNT - tail_count)]
    [estimate] = estimate_from_resamples(np.array([sign * 5.0]), resampled[None])
    assert (estimate.low > 0 or estimate.high < 0) == (estimate.p_value < ALPHA) == (tail_count < 49)
    assert estimate.p_value == pytest.approx((tail_count + 1) / 1000)


def test_p_value_beyond_the_resamples_uses_the_normal_tail():
    resampled = np.random.default_rng(0).normal(6, 1, (1, RESAMPLE_COUNT))
    [estimate] = estimate_from_resamples(np.array([6.0]), resampled)
    assert estimate.p_value == pytest.approx(2 * stats.norm.sf(6 / resampled.std()), abs=0)


def test_identical_predictions_do_not_differ():
    assert astuple(*estimate_from_resamples(np.zeros(1), np.zeros((1, RESAMPLE_COUNT)))) == (0, 0, 0, 1)
