"""Batches of binary SVM problems on one Gram matrix, and their solutions.

The dual is written in signed coefficients β = yα: maximise y·β − ½ βᵀKβ with Σβ = 0 and each β within its
bounds. The gradient is y − Kβ. The KKT gap is the highest gradient of a variable that can increase, minus the
lowest of one that can decrease.

A held-out document is a variable with y = 0 and both bounds at 0. Nothing is sliced, its decision value comes
with the gradient, and its label never enters the computation.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import DeviceArray, Doubles, Floats, Indices, Mask
from probtext.errors import ProbtextError

TOLERANCE = 1e-3  # libsvm's default, on the KKT gap
BOUND_EPSILON = 1e-10  # times min(bound, 1): a variable this close to a bound missed it by rounding
MAX_STEPS = 2_000_000
_MIN_BOUNDED_SHARE_TO_SCALE = 0.6
_FIXED_POINT_SCALE = 2.0**32


@dataclass(frozen=True, eq=False)
class ProblemBatch:
    signs: NDArray[np.int8]  # [problem, document]: y
    class_weights: Doubles  # [problem, (positive, negative)]
    # [problem, document]: a fixed part of the decision values. Only coordinate descent takes it.
    offsets: Floats | None = None

    @classmethod
    def from_masks(cls, positive: Mask, training: Mask, offsets: Floats | None = None) -> Self:
        """All are [problem, document]. Each class is weighted by the other's share (§5)."""
        is_positive = positive & training
        share = np.count_nonzero(is_positive, axis=1) / np.count_nonzero(training, axis=1)
        if not np.all((share > 0) & (share < 1)):
            raise ProbtextError("An SVM needs training documents both with and without the topic.")
        signs = 2 * is_positive.view(np.int8) - training.view(np.int8)
        return cls(signs, np.column_stack([1 - share, share]), offsets)

    def __len__(self) -> int:
        return len(self.signs)

    def select(self, indices: Indices) -> Self:
        offsets = None if self.offsets is None else self.offsets[indices]
        return type(self)(self.signs[indices], self.class_weights[indices], offsets)


@dataclass(frozen=True, eq=False)
class SolutionBatch:
    """The two [problem, document] arrays are on the back end's device, and the rest on the host."""

    coefficients: DeviceArray  # β
    weighted_sums: DeviceArray  # Kβ: a decision value is this plus the bias
    C: Doubles
    bias: Doubles
    gap_limits: Doubles  # [problem, (highest gradient that can increase, lowest that can decrease)]
    bounded_share: Doubles  # of the support vectors
    sum_error: Doubles  # the standard deviation of the rounding error in `weighted_sums`, if not negligible

    @classmethod
    def from_coefficients(cls, coefficients: DeviceArray, weighted_sums: DeviceArray, C: Doubles) -> Self:
        """A warm start. A solver fills in the other fields."""
        bias, bounded_share, sum_error = np.zeros((3, len(C)))
        return cls(coefficients, weighted_sums, C, bias, np.zeros((len(C), 2)), bounded_share, sum_error)

    def select(self, indices: Indices) -> Self:
        """A copy of some solutions."""
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    def assign(self, indices: Indices, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[indices] = getattr(other, field.name)


class SolverState(NamedTuple):
    """The device arrays that an SMO loop reads, and the last three of which it updates."""

    signs: DeviceArray  # int8 [problem, document]
    bounds: DeviceArray  # [problem, (positive, negative)]: the largest α of each class
    coefficients: DeviceArray
    gradients: DeviceArray
    gap_limits: DeviceArray


def compute_warm_start_scale(C: Doubles, warm_start: SolutionBatch) -> Doubles:
    """Where most support vectors are at their bound, they tend to stay there as the bound grows."""
    return np.where(warm_start.bounded_share > _MIN_BOUNDED_SHARE_TO_SCALE, C / warm_start.C, 1.0)


def create_state(
    xp: ModuleType, problems: ProblemBatch, C: Doubles, warm_start: SolutionBatch | None
) -> SolverState:
    """`warm_start` has solutions at the same C or a smaller one. It is not modified."""
    assert problems.offsets is None
    signs = xp.asarray(problems.signs)
    if warm_start is None:
        coefficients, gradients = xp.zeros(signs.shape), signs.astype(np.float64)
    else:
        scale = xp.asarray(compute_warm_start_scale(C, warm_start))[:, None]
        coefficients, gradients = scale * warm_start.coefficients, -scale * warm_start.weighted_sums
        gradients += signs
    bounds = xp.asarray(C[:, None] * problems.class_weights)
    return SolverState(signs, bounds, coefficients, gradients, xp.zeros((len(problems), 2)))


def extract_solutions(
    xp: ModuleType, state: SolverState, C: Doubles, tolerance: float, to_host: Callable[[Any], NDArray[Any]]
) -> SolutionBatch:
    """The solutions of a state whose SMO loop has ended. This reuses the state's arrays."""
    gap_limits = to_host(state.gap_limits)
    if not (is_solved := gap_limits[:, 0] - gap_limits[:, 1] < tolerance).all():
        raise ProbtextError(
            f"The SVM does not converge at C = {C[is_solved.argmin()]:g}. "
            "Use a smaller C, or normalise the kernel."
        )
    coefficients, epsilon = state.coefficients, BOUND_EPSILON * xp.minimum(state.bounds, 1)
    limits = state.bounds - epsilon
    is_bounded = (coefficients >= limits[:, :1]) | (coefficients <= -limits[:, 1:])
    is_free = ((coefficients > epsilon[:, :1]) | (coefficients < -epsilon[:, 1:])) & ~is_bounded
    free_count, bounded_count = (to_host(mask.sum(axis=1, dtype=np.int32)) for mask in (is_free, is_bounded))
    # A sum of integers is exact, so it does not depend on how a GPU divides the batch among its threads.
    scaled = _FIXED_POINT_SCALE * is_free
    scaled *= state.gradients
    free_sum = to_host(xp.rint(scaled, out=scaled).sum(axis=1))
    free_mean = free_sum / _FIXED_POINT_SCALE / np.maximum(free_count, 1)
    # With no free variable, every bias between the two limits is optimal: take the midpoint.
    bias = np.where(free_count > 0, free_mean, gap_limits.mean(axis=1))
    weighted_sums = xp.subtract(state.signs, state.gradients, out=state.gradients)
    bounded_share = bounded_count / np.maximum(bounded_count + free_count, 1)
    return SolutionBatch(
        coefficients, weighted_sums, C.copy(), bias, gap_limits, bounded_share, np.zeros(len(C))
    )
