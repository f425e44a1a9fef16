"""A single kernel: a map of each term's count, pairwise sums over shared terms, and a formula on the sums."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_array

from probtext.arrays import Doubles
from probtext.features.settings import FeatureSettings
from probtext.features.statistics import TermStatistics
from probtext.kernels.base import BaseKernel, Sums
from probtext.kernels.terms import Terms

Pairing = Literal["min", "product", "harmonic"]  # harmonic is 2ab / (a + b)
PAIRINGS = get_args(Pairing)


class Kernel(BaseKernel):
    """A kernel's fields are its parameters.

    `features` gives each term of a document one or more values. For two documents, each feature's values are
    paired as `pairing` says and summed over the shared terms. `formula` turns the sums into the value.
    """

    pairing: ClassVar[Pairing] = "min"
    accepts_dense: ClassVar[bool] = False  # on a dense view, the one feature is the unit vector
    feature_settings: FeatureSettings = Field(default_factory=FeatureSettings, alias="features")

    @abstractmethod
    def features(self, terms: Terms) -> list[Doubles]:
        """One array for each feature, with a value for each entry of `terms`.

        Documents come in batches, so a value may depend on its own document alone.
        """

    @abstractmethod
    def formula(self, shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
        """The kernel on a block of pairs. `shared[f]` is feature f's sum for each pair, and `own_x[f]`
        and `own_z[f]` are the sums of each document with itself, shaped to broadcast against it."""

    def factor_features(self) -> tuple["Kernel", float]:
        """A kernel and a scale such that this kernel's sums are the scale times that kernel's sums.

        Tuning computes the sums once for all the candidates that give the same kernel here.
        """
        return self, 1.0

    def find_dependencies(self) -> set[str]:
        """Which of "statistics" and "labels" the features take from a training part."""
        if self.feature_settings.is_dense:
            return set()
        counts = csr_array([[1.0, 2.0, 0.0], [0.0, 1.0, 3.0]])
        terms = Terms(counts, TermStatistics.fit(counts, FeatureSettings(), np.array([True, False])))
        self.features(terms)
        return terms.dependencies | ({"statistics"} if self.feature_settings.has_cutoffs else set())

    def get_parts(self) -> list["Kernel"]:
        return [self]

    def combine_parts(self, values: Iterator[Sums]) -> Sums:
        return next(values)

    def _describe_arguments(self) -> list[str]:
        view = ["features=tuned"] if "features" in self.tune else self.feature_settings.describe_changes()
        return [*super()._describe_arguments(), *view]

    @model_validator(mode="after")
    def _check_view(self) -> Self:
        if self.feature_settings.is_dense and not self.accepts_dense:
            raise ValueError("it needs term counts. On a dense view, use linear, gaussian or poly")
        return self


def normalised(shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
    """K(x,z) / sqrt(K(x,x) K(z,z)) (Eq. 11), with 0 in place of 0/0."""
    root_x, root_z = (np.sqrt(np.where(own > 0, own, np.inf)) for own in (own_x, own_z))
    quotient: Sums = shared / (root_x * root_z)
    return quotient


def compute_distance(shared: Sums, own_x: Sums, own_z: Sums) -> Sums:
    """By pairing: the L1 distance (Eq. 20), the squared L2 distance, or the χ² distance."""
    return own_x + own_z - 2 * shared
