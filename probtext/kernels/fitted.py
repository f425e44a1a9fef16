"""A kernel applied to documents: each part's feature values, ready for a back end's pairwise sums."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from probtext.arrays import DeviceArray, Doubles, Floats, Mask
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.features.settings import FeatureSettings
from probtext.features.statistics import TermStatistics
from probtext.kernels.base import BaseKernel
from probtext.kernels.pairwise import PAIRINGS, Kernel, Pairing
from probtext.kernels.terms import Terms
from probtext.settings import suggest_choices

_ENTRIES_PER_BLOCK = 2**17  # bounds a kernel's float64 temporaries

type ViewMatrix = Any  # a csr_array of counts, or a float32 array of dense vectors


class Fitting(NamedTuple):
    """What term statistics are learnt from."""

    rows: Mask | None = None  # None for every document
    positive: Mask | None = None  # the topic's labels, for a kernel that uses them; only `rows` are read


@dataclass(frozen=True, eq=False)
class PartFeatures:
    """The feature values of one single kernel on some documents."""

    kernel: Kernel
    statistics: TermStatistics | None  # None on a dense view
    matrices: list[ViewMatrix]  # for each feature; sparse ones have the same structure, with int32 indices
    own_sums: Floats  # [feature, document]
    is_shared: bool = False  # several candidates use it, so a back end should keep its pairwise sums

    @classmethod
    def compute(cls, kernel: Kernel, matrix: ViewMatrix, statistics: TermStatistics | None) -> Self:
        if kernel.pairing not in PAIRINGS:
            raise ProbtextError(
                f"The kernel {kernel.label} has the pairing {kernel.pairing!r}. "
                + suggest_choices(str(kernel.pairing), list(PAIRINGS))
            )
        if statistics is None:
            own_sums = np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64)
            return cls(kernel, None, [matrix], own_sums[None].astype(np.float32))
        counts = statistics.apply_cutoffs(matrix)
        blocks = [_compute_block(kernel, block, statistics) for block in iterate_row_blocks(counts)]
        values, own_sums = blocks[0] if len(blocks) == 1 else map(np.hstack, zip(*blocks, strict=True))
        return cls(kernel, statistics, [replace_values(counts, data) for data in values], own_sums)

    @property
    def pairing(self) -> Pairing:
        return self.kernel.pairing


class FittedPart(NamedTuple):
    kernel: Kernel  # gives the formula
    features: PartFeatures
    scale: float = 1.0  # of the sums: see `Kernel.factor_features`


@dataclass(frozen=True, eq=False)
class FittedKernel:
    kernel: BaseKernel
    parts: list[FittedPart]

    @classmethod
    def from_statistics(
        cls, kernel: BaseKernel, views: Mapping[str, ViewMatrix], statistics: Sequence[TermStatistics | None]
    ) -> Self:
        """`statistics` has an entry for each part. Columns for unseen terms follow the known ones."""
        parts = [
            FittedPart(
                part, PartFeatures.compute(part, views[part.feature_settings.view_name], part_statistics)
            )
            for part, part_statistics in zip(kernel.get_parts(), statistics, strict=True)
        ]
        return cls(kernel, parts)

    @property
    def size(self) -> int:
        return int(self.parts[0].features.own_sums.shape[1])

    def transform(self, views: Mapping[str, ViewMatrix]) -> Self:
        """The same kernel and statistics on other documents."""
        return self.from_statistics(self.kernel, views, [part.features.statistics for part in self.parts])

    def select_parts(self, kernel: BaseKernel) -> Self:
        """`kernel` is made of some of this kernel's parts."""
        parts = {id(part.kernel): part for part in self.parts}
        return type(self)(kernel, [parts[id(part)] for part in kernel.get_parts()])

    def compute_diagonal(self) -> Floats:
        own_sums = (part.features.own_sums[:, :, None] for part in self.parts)
        diagonal: Floats = self.evaluate((own.copy(), own, own) for own in own_sums)[:, 0]
        return diagonal

    def evaluate(self, sums: Iterable[tuple[DeviceArray, DeviceArray, DeviceArray]]) -> DeviceArray:
        """The float32 values of a block of pairs, from each part's `shared`, `own_x` and `own_z`."""
        values = (_apply_formula(part, *arrays) for part, arrays in zip(self.parts, sums, strict=True))
        block = self.kernel.combine_parts(values).astype(np.float32, copy=False)
        if not np.isfinite(block).all():
            raise ProbtextError(
                f"The kernel {self.kernel.label} must give a finite value for each pair of documents, "
                "empty ones included."
            )
        return block


class KernelFitter:
    """Fits kernels on one part of a dataset. Features that several `candidates` share are computed once."""

    def __init__(self, dataset: Dataset, fitting: Fitting, candidates: Sequence[BaseKernel] = ()) -> None:
        self._dataset = dataset
        self._fitting = fitting
        uses = Counter(
            key
            for candidate in candidates
            for key in {part.factor_features()[0].cache_key for part in candidate.get_parts()}
        )
        self._shared: dict[object, PartFeatures | None] = {key: None for key in uses if uses[key] > 1}

    @property
    def shared_part_count(self) -> int:
        return len(self._shared)

    def fit(self, kernel: BaseKernel) -> FittedKernel:
        if kernel.count_candidates() > 1:
            raise ProbtextError(
                f"{kernel.label} has parameters to tune, which only `run` and `train` can do."
            )
        (kernel,) = kernel.list_candidates()
        return FittedKernel(kernel, [self._fit_part(part) for part in kernel.get_parts()])

    def _fit_part(self, kernel: Kernel) -> FittedPart:
        base, scale = kernel.factor_features()
        if not self._shared or (key := base.cache_key) not in self._shared:
            return FittedPart(kernel, self._compute_features(kernel))
        features = self._shared[key] = self._shared[key] or replace(
            self._compute_features(base), is_shared=True
        )
        return FittedPart(kernel, features, scale)

    def _compute_features(self, kernel: Kernel) -> PartFeatures:
        settings, (rows, positive) = kernel.feature_settings, self._fitting
        matrix = self._dataset.get_view(settings.view_name).matrix
        if settings.is_dense:
            return PartFeatures.compute(kernel, matrix, None)
        if rows is None:
            return PartFeatures.compute(kernel, matrix, TermStatistics.fit(matrix, settings, positive))
        statistics = TermStatistics.fit(matrix[rows], settings, None if positive is None else positive[rows])
        return PartFeatures.compute(kernel, matrix, statistics)


def fit_kernel(kernel: BaseKernel, dataset: Dataset, fitting: Fitting | None = None) -> FittedKernel:
    return KernelFitter(dataset, fitting or Fitting()).fit(kernel)


def list_feature_settings(kernels: Iterable[BaseKernel]) -> list[FeatureSettings]:
    """The distinct views that these kernels and their candidates read."""
    parts = (part for kernel in kernels for each in kernel.list_candidates() for part in each.get_parts())
    return list({part.feature_settings.view_name: part.feature_settings for part in parts}.values())


def iterate_row_blocks(counts: csr_array) -> Iterable[csr_array]:
    """Consecutive rows, with about _ENTRIES_PER_BLOCK entries in each block."""
    row_count = counts.shape[0]
    step = max(1, _ENTRIES_PER_BLOCK * row_count // max(1, len(counts.data)))
    return [counts] if step >= row_count else (counts[i : i + step] for i in range(0, row_count, step))


def replace_values(counts: csr_array, values: Floats | Doubles) -> csr_array:
    """The same structure with int32 indices. SciPy's constructor would dominate the time for one document."""
    matrix = copy(counts)
    matrix.data = values
    matrix.indices = counts.indices.astype(np.int32, copy=False)
    matrix.indptr = counts.indptr.astype(np.int32, copy=False)
    return matrix


def _compute_block(kernel: Kernel, counts: csr_array, statistics: TermStatistics) -> tuple[Floats, Floats]:
    """Each feature's values, and each document's sums with itself."""
    terms = Terms(counts, statistics)
    values = np.array(kernel.features(terms), np.float32, ndmin=2)
    is_product = kernel.pairing == "product"
    if values.shape[1:] != counts.data.shape or not (is_product or (values >= 0).all()):
        raise ProbtextError(
            f"The kernel {kernel.label} must give each term one value for each feature, "
            'and none that is negative or NaN unless its pairing is "product".'
        )
    rows = terms.rows
    own_sums = [np.bincount(rows, data * data if is_product else data, counts.shape[0]) for data in values]
    return values, np.array(own_sums, np.float32)


def _apply_formula(
    part: FittedPart, shared: DeviceArray, own_x: DeviceArray, own_z: DeviceArray
) -> DeviceArray:
    if part.scale != 1:
        shared, own_x, own_z = part.scale * shared, part.scale * own_x, part.scale * own_z
    values = part.kernel.formula(shared, own_x, own_z)
    if np.shape(values) != shared.shape[1:]:
        raise ProbtextError(f"The kernel {part.kernel.label} must give one value for each pair of documents.")
    return values
