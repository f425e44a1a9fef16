from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from probtext.metrics.ranks import compare_with_baseline, rank_methods


def create_scores(**rows):
    """None marks a corpus that a method lacks."""
    return {
        method: {f"c{i}": value for i, value in enumerate(row) if value is not None}
        for method, row in rows.items()
    }


def compute_rank(value, values):
    """1 for the smallest; ties share their mean rank."""
    return sum(other < value for other in values) + (sum(other == value for other in values) + 1) / 2


@given(st.lists(st.lists(st.integers(0, 5), min_size=4, max_size=4), min_size=2, max_size=7))
def test_ranks_and_friedman_match_plain_loops(blocks):
    [ranking] = rank_methods(create_scores(**dict(zip("abcd", zip(*blocks, strict=True), strict=True))))
    ranks = np.array([[5 - compute_rank(value, block) for value in block] for block in blocks])
    assert list(ranking.mean_ranks.values()) == pytest.approx(ranks.mean(axis=0))
    rank_variance = ((ranks - 2.5) ** 2).sum() / 3
    statistic = ((ranks - 2.5).sum(axis=0) ** 2).sum() / rank_variance if rank_variance else 0
    assert ranking.p_value == pytest.approx(stats.chi2.sf(statistic, 3))


@given(st.lists(st.integers(-6, 6), min_size=2, max_size=7))
def test_wilcoxon_matches_enumeration(differences):
    nonzero = [value for value in differences if value]
    ranks = [compute_rank(abs(value), list(map(abs, nonzero))) for value in nonzero]
    observed = np.dot(ranks, np.sign(nonzero))
    expected = np.mean(
        [abs(np.dot(ranks, signs)) >= abs(observed) for signs in product((1, -1), repeat=len(ranks))]
    )
    scores = create_scores(base=[50] * len(differences), other=[50 + value for value in differences])
    test = compare_with_baseline(scores, "base")["other"]
    assert (test.p_value, test.is_higher) == (pytest.approx(expected), observed > 0)
    assert [test.wins, test.ties, test.losses] == [
        list(np.sign(differences)).count(sign) for sign in (1, 0, -1)
    ]


def test_skipped_method_gives_two_complete_blocks():
    scores = create_scores(a=[1, 1, 9], b=[2, 2, 1], c=[3, 3, None])
    shared, complete = rank_methods(scores)
    assert (shared.corpora, shared.mean_ranks) == (["c0", "c1"], {"a": 3, "b": 2, "c": 1})
    assert (len(complete.corpora), complete.p_value) == (3, None)
    assert complete.mean_ranks == pytest.approx({"a": 5 / 3, "b": 4 / 3})
    assert {method: (t.wins, t.losses) for method, t in compare_with_baseline(scores, "a").items()} == {
        "b": (2, 1),
        "c": (2, 0),
    }


def test_holm_correction_spans_the_comparisons():
    steps = np.arange(1, 9)
    tests = compare_with_baseline(create_scores(base=0 * steps, high=steps, low=-steps), "base")
    assert [(t.p_value, t.holm_p_value, t.is_significant) for t in tests.values()] == [
        (2 / 256, 4 / 256, True)
    ] * 2


def test_significance_needs_friedman_to_reject():
    steps = np.arange(1, 11)
    alternating = 50 * (-1) ** steps
    scores = create_scores(base=0 * steps, high=steps, b=alternating, c=-alternating)
    test = compare_with_baseline(scores, "base")["high"]
    assert rank_methods(scores)[0].p_value > 0.05 > test.holm_p_value
    assert not test.is_significant
