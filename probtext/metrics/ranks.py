"""Comparing methods across corpora by their ranks: Friedman's test, then Wilcoxon's signed-rank test."""

__lazy_modules__ = ["scipy.stats"]

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import friedmanchisquare, rankdata, wilcoxon

from probtext.metrics.significance import ALPHA, adjust_holm

Scores = Mapping[str, Mapping[str, float]]  # by method, then by corpus; a method may lack some corpora

_DECIMALS = 9  # scores that differ only by rounding error are ties


@dataclass(frozen=True)
class Ranking:
    """Methods that all have a score on each of `corpora`."""

    corpora: list[str]
    mean_ranks: dict[str, float]  # 1 is best; ties share their ranks
    p_value: float | None  # of Friedman's test, which needs three methods


@dataclass(frozen=True)
class SignedRankTest:
    """A method against the baseline, on the corpora that both have."""

    wins: int
    ties: int
    losses: int
    p_value: float
    holm_p_value: float
    is_higher: bool  # whether the positive differences have the larger rank sum
    is_significant: bool  # after Holm's correction, and after Friedman's test where that applies


def rank_methods(scores: Scores) -> list[Ranking]:
    """Ranks need complete blocks: all methods on their shared corpora, then those that have every corpus."""
    corpora = list(dict.fromkeys(corpus for by_corpus in scores.values() for corpus in by_corpus))
    shared_corpora = [c for c in corpora if all(c in by_corpus for by_corpus in scores.values())]
    blocks = [(list(scores), shared_corpora)]
    if shared_corpora != corpora:
        blocks.append(([method for method in scores if len(scores[method]) == len(corpora)], corpora))
    return [_rank_block(scores, *block) for block in blocks if min(map(len, block)) > 1]


def _rank_block(scores: Scores, methods: list[str], corpora: list[str]) -> Ranking:
    matrix = np.round([[scores[method][corpus] for corpus in corpora] for method in methods], _DECIMALS)
    mean_ranks = dict(zip(methods, rankdata(-matrix, axis=0).mean(axis=1).tolist(), strict=True))
    if len(methods) < 3:
        return Ranking(corpora, mean_ranks, None)
    is_constant = (matrix == matrix[0]).all()  # the statistic is 0 / 0
    return Ranking(corpora, mean_ranks, 1.0 if is_constant else float(friedmanchisquare(*matrix).pvalue))


def compare_with_baseline(scores: Scores, baseline: str) -> dict[str, SignedRankTest]:
    baseline_scores = scores.get(baseline, {})
    differences = {
        method: np.round([by_corpus[c] - baseline_scores[c] for c in shared_corpora], _DECIMALS)
        for method, by_corpus in scores.items()
        if method != baseline and (shared_corpora := [c for c in by_corpus if c in baseline_scores])
    }
    nonzero = {method: values[values != 0] for method, values in differences.items()}
    p_values = {
        method: float(wilcoxon(values).pvalue) if len(values) > 1 else 1.0
        for method, values in nonzero.items()
    }
    adjusted = adjust_holm(p_values)
    rankings = rank_methods(scores)

    def create_test(method: str) -> SignedRankTest:
        values = nonzero[method]
        # The last ranking that holds both methods has the most corpora.
        shared = [ranking for ranking in rankings if {method, baseline} <= ranking.mean_ranks.keys()]
        passes_friedman = not shared or shared[-1].p_value is None or shared[-1].p_value < ALPHA
        return SignedRankTest(
            wins=int((values > 0).sum()),
            ties=len(differences[method]) - len(values),
            losses=int((values < 0).sum()),
            p_value=p_values[method],
            holm_p_value=adjusted[method],
            is_higher=bool(rankdata(np.abs(values)) @ np.sign(values) > 0),
            is_significant=passes_friedman and adjusted[method] < ALPHA,
        )

    return {method: create_test(method) for method in differences}
