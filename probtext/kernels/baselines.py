"""Common baselines for text that the paper does not have."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from probtext.arrays import Doubles
from probtext.kernels.base import Sums
from probtext.kernels.pairwise import Kernel, Pairing, compute_distance
from probtext.kernels.probabilistic import WeightedKernel
from probtext.kernels.terms import Terms
from probtext.kernels.vector import DotProductKernel


class SublinearTfidf(DotProductKernel):
    """The cosine of (1 + log count) · idf. A count under 1 stays as it is."""

    name = "sublinear"

    def features(self, terms: Terms) -> list[Doubles]:
        count = terms.count
        return [terms.normalize_length((np.minimum(count, 1) + np.log(np.maximum(count, 1))) * terms.idf)]


class Bm25(DotProductKernel):
    """The cosine of idf · count / (count + k1 · (1 − b + b · length / mean length))."""

    name = "bm25"
    k1: float = Field(default=1.2, ge=0, le=1e6, description="The saturation of counts.")
    b: float = Field(default=0.75, ge=0, le=1, description="The strength of length normalisation.")

    def features(self, terms: Terms) -> list[Doubles]:
        saturation = self.k1 * (1 - self.b + self.b * terms.relative_length)
        return [terms.normalize_length(terms.idf * terms.count / (terms.count + saturation))]


class Hellinger(WeightedKernel, DotProductKernel):
    """Σ sqrt(x_w z_w). With idf weighting, x is the document's tf-idf scaled to sum to one."""

    name = "hellinger"

    def features(self, terms: Terms) -> list[Doubles]:
        return [terms.normalize_length(np.sqrt(self.compute_weights(terms) * terms.frequency))]


class ChiSquared(Kernel):
    """exp(−gamma Σ (x_w − z_w)² / (x_w + z_w))"""

    name = "chi2"
    pairing: ClassVar[Pairing] = "harmonic"
    gamma: float = Field(default=1.0, gt=0, le=1e6, description="The inverse bandwidth.")

    def features(self, terms: Terms) -> list[Doubles]:
        return [terms.frequency]

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        return np.exp(-self.gamma * np.abs(compute_distance(shared[0], own_x[0], own_z[0])))

    def factor_features(self) -> tuple[Kernel, float]:
        return ChiSquared(features=self.feature_settings) if type(self) is ChiSquared else self, 1.0


class NbSvm(DotProductKernel):
    """The cosine of binarised counts times naive Bayes's log-count ratios (Wang and Manning, 2012)."""

    name = "nbsvm"
    alpha: float = Field(default=1.0, ge=1e-6, le=1e6, description="The smoothing of the log-count ratios.")

    def features(self, terms: Terms) -> list[Doubles]:
        return [terms.normalize_length(terms.compute_log_count_ratio(self.alpha))]
