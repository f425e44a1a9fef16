"""The paper's kernels. Word w occurs by chance with probability p_w, and costs c_w = log(1/p_w).

Two documents' template is min(x, z) (Eq. 14). Its cost is I = Σ c_w min(x_w, z_w), and s_x = Σ c_w x_w.
"""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from probtext.arrays import Doubles
from probtext.kernels.base import Sums
from probtext.kernels.pairwise import Kernel, compute_distance, normalised
from probtext.kernels.terms import Terms

_LOG_INFINITY = 1e6  # its exponential outweighs any finite A, and differences of it are still numbers


class WeightedKernel(Kernel):
    weighting: Literal["uniform", "idf"] = Field(default="uniform", description="How terms are weighted.")

    def compute_weights(self, terms: Terms) -> Doubles:
        return terms.relative_idf if self.weighting == "idf" else np.ones_like(terms.count)


class Intersection(WeightedKernel):
    """I, normalised: the limit of k1 as p → 1 (Eq. 22)."""

    name = "intersection"

    def features(self, terms: Terms) -> list[Doubles]:
        return [self.compute_weights(terms) * terms.frequency]

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        return normalised(shared[0], own_x[0], own_z[0])


class TemplateKernel(WeightedKernel):
    p: float = Field(default=0.5, gt=0, lt=1, description="The probability of a word by chance.")

    def compute_costs(self, terms: Terms) -> Doubles:
        return -math.log(self.p) * self.compute_weights(terms)

    def features(self, terms: Terms) -> list[Doubles]:
        return [self.compute_costs(terms) * terms.frequency]

    def factor_features(self) -> tuple[Kernel, float]:
        if type(self) not in (K1, K2):  # only their features are proportional to log p
            return self, 1.0
        return Intersection(weighting=self.weighting, features=self.feature_settings), -math.log(self.p)


class K2(TemplateKernel):
    """exp(2I − s_x − s_z), which is exp(−Σ c_w |x_w − z_w|) (Eq. 16, 19, 24)."""

    name = "k2"

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        return np.exp(-compute_distance(shared[0], own_x[0], own_z[0]))


class K1(TemplateKernel):
    """k2 · (1 − exp(−I)), normalised (Eq. 15, 18, 21)."""

    name = "k1"

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        return np.exp(-compute_distance(shared[0], own_x[0], own_z[0])) * _compute_prior(
            shared[0], own_x[0], own_z[0]
        )


class PKernel(TemplateKernel):
    """Π min(A_w(x), A_w(z)) − Π min(B_w(x), B_w(z)), normalised (Eq. 12, 13).

    A and A/B grow with x_w, so this is exp(minsum log A) · (1 − exp(−minsum log A/B)): nothing cancels.
    """

    name = "pk"
    mixing: float = Field(default=0.5, gt=0, lt=1, description="The prior weight of an absent word.")

    def features(self, terms: Terms) -> list[Doubles]:
        x, cost = terms.frequency, self.compute_costs(terms)
        is_only_term = x == 1
        log_b, log_ratio = _compute_log_factors(
            np.where(is_only_term, 0.5, x),
            np.maximum(cost, 1e-100),
            math.log1p(-self.mixing) - math.log(self.mixing),
        )
        # Eq. 13 is singular for a document of one term, and for a term that costs nothing: take its limits.
        return [
            np.where(is_only_term, _LOG_INFINITY, log_b + log_ratio),
            np.where(is_only_term, 1, log_ratio * (cost > 0)),
        ]

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        return np.exp(-compute_distance(shared[0], own_x[0], own_z[0]) / 2) * _compute_prior(
            shared[1], own_x[1], own_z[1]
        )


def _compute_prior(shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
    """1 − exp(−sum), normalised: the template's probability (Eq. 3)."""
    return normalised(-np.expm1(-shared), -np.expm1(-own_x), -np.expm1(-own_z))


def _compute_log_factors(x: Doubles, cost: Doubles, log_odds: float) -> tuple[Doubles, Doubles]:
    """log B and log A/B of Eq. 13, arranged so that neither a tiny nor a huge cost loses digits.

    With e = (exp(cx) − 1)/t1 and d = pe, which is t0/t1 − 1:
    B − 1 = odds · t0/c · e, and A − B = (B − 1) · t0 · e · (d − log(1 + d))/d².
    """
    log_t0 = np.log(-np.expm1(-cost))
    log_e = cost * x + np.log(np.expm1(-cost * x) / np.expm1(-cost * (1 - x)))
    d = np.maximum(np.exp(log_e - cost), 1e-100)
    remainder = np.where(d < 1e-5, 1 / 2 - d / 3, (d - np.log1p(d)) / d**2)
    log_b_minus_1 = log_odds + log_t0 - np.log(cost) + log_e
    log_b = np.logaddexp(0, log_b_minus_1)
    return log_b, np.logaddexp(0, log_b_minus_1 + log_t0 + log_e + np.log(remainder) - log_b)
