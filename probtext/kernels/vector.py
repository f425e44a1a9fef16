"""The usual kernels on unit vectors u and v: tf-idf (§5.1), or the rows of a dense view."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from probtext.arrays import Doubles
from probtext.kernels.base import BaseKernel, Sums
from probtext.kernels.pairwise import Kernel, Pairing, compute_distance
from probtext.kernels.terms import Terms

MAX_DEGREE = 20


class DotProductKernel(Kernel):
    """The dot product of the documents' one feature. A primal solver can use that feature directly."""

    pairing: ClassVar[Pairing] = "product"

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        values: Sums = shared[0]
        return values


def split_summands(kernel: BaseKernel) -> tuple[list[tuple[Kernel, float]], list[tuple[BaseKernel, float]]]:
    """The summands that are dot products, and the others, each with its overall weight."""
    linear: list[tuple[Kernel, float]] = []
    nonlinear: list[tuple[BaseKernel, float]] = []
    for summand, weight in kernel.iterate_summands():
        if (
            isinstance(summand, Kernel)
            and type(summand).formula is DotProductKernel.formula
            and summand.pairing == "product"
        ):
            linear.append((summand, weight))
        else:
            nonlinear.append((summand, weight))
    return linear, nonlinear


def has_explicit_features(kernel: BaseKernel) -> bool:
    """Whether `kernel` is a weighted sum of dot products."""
    return not split_summands(kernel)[1]


class VectorKernel(Kernel):
    pairing: ClassVar[Pairing] = "product"
    accepts_dense: ClassVar[bool] = True

    def features(self, terms: Terms) -> list[Doubles]:
        return [terms.unit_tfidf]

    def factor_features(self) -> tuple[Kernel, float]:
        is_built_in = type(self) in (Linear, Gaussian, Polynomial)  # a subclass may have other features
        return Linear(features=self.feature_settings) if is_built_in else self, 1.0


class Linear(VectorKernel, DotProductKernel):
    """u·v"""

    name = "linear"


class Gaussian(VectorKernel):
    """exp(−gamma ‖u − v‖²)"""

    name = "gaussian"
    gamma: float = Field(default=1.0, gt=0, le=1e6, description="The inverse bandwidth.")

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        return np.exp(-self.gamma * np.abs(compute_distance(shared[0], own_x[0], own_z[0])))


class Polynomial(VectorKernel):
    """(u·v + 1)^degree"""

    name = "poly"
    degree: int = Field(default=2, ge=1, le=MAX_DEGREE, description="The polynomial's degree.")

    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        # A power multiplies the rounding error of its base, so the base is a double.
        values: Sums = (shared[0].astype(np.float64) + 1) ** self.degree
        return values
