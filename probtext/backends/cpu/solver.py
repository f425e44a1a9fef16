"""Solving a batch of problems on the CPU.

The gradient update is bound by memory traffic, so steps read 16-bit rows. Their rounding error is tracked.
Before it could matter at the requested tolerance, the gradient is recomputed from exact rows.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import batched

import numpy as np

from probtext.arrays import DeviceArray, Doubles, Indices
from probtext.backends.cpu import smo
from probtext.backends.cpu.operator import CpuGram
from probtext.backends.problems import (
    BOUND_EPSILON,
    MAX_STEPS,
    ProblemBatch,
    SolutionBatch,
    compute_warm_start_scale,
    create_state,
    extract_solutions,
)
from probtext.threads import map_in_parallel, raise_if_cancelled

_MAX_ERROR_SHARE = 0.1  # of the tolerance; stopping at the tolerance leaves an error of half as much
_MAX_ROUNDED_PASSES = 3
_MIN_ROUNDED_C = 0.05  # below it, decision values can be too small for a float32 gradient
_MIN_ROUNDED_TOLERANCE = 1e-4
_MAX_ROUNDED_STEPS = 20_000
_ENTRIES_PER_ITEM = 2**15  # problems times documents, in one item for the thread pool


def solve_batch(
    gram: CpuGram,
    problems: ProblemBatch,
    C: Doubles,
    tolerance: float,
    warm_start: SolutionBatch | None,
    jobs: int,
) -> SolutionBatch:
    state = create_state(np, problems, C, warm_start)
    errors = (
        warm_start.sum_error * compute_warm_start_scale(C, warm_start) if warm_start else np.zeros(len(C))
    )
    may_round = (C >= _MIN_ROUNDED_C) & (
        gram.rounded is not None and _MIN_ROUNDED_TOLERANCE <= tolerance < math.inf
    )
    item_size = max(1, min(_ENTRIES_PER_ITEM // problems.signs.shape[1], len(C) // (4 * jobs)))

    def solve_problems(indices: tuple[int, ...]) -> None:
        for index in indices:
            error = _solve_problem(gram, [array[index] for array in state], tolerance, may_round[index])
            errors[index] = math.hypot(errors[index], error)

    pending = np.arange(len(C))
    for pass_index in range(_MAX_ROUNDED_PASSES + 1):
        may_round &= pass_index < _MAX_ROUNDED_PASSES and gram.rounding_error < math.inf
        if len(inexact := np.flatnonzero(errors > _MAX_ERROR_SHARE * tolerance)):
            state.gradients[inexact] = state.signs[inexact] - gram.multiply(state.coefficients[inexact])
            errors[inexact] = 0
        map_in_parallel(solve_problems, batched(pending.tolist(), item_size), jobs)
        if not len(pending := np.flatnonzero(errors > _MAX_ERROR_SHARE * tolerance)):
            break
    return replace(extract_solutions(np, state, C, tolerance, np.asarray), sum_error=errors)


def _solve_problem(gram: CpuGram, state: list[DeviceArray], tolerance: float, is_rounded: bool) -> float:
    """`state` is one row of a `SolverState`. Returns the deviation of the error added to each gradient."""
    if is_rounded and gram.rounded:
        rows, unit, rounding_error = gram.rounded, gram.unit, gram.rounding_error
    else:
        rows, unit, rounding_error = gram.exact, 1.0, 0.0
    size, dtype = len(rows.slots), np.float32 if is_rounded else np.float64
    buffers = np.empty(size, dtype), np.empty(size), np.empty((2, size), np.float32)
    take_steps: Callable[..., tuple[Indices, float]] = smo.take_steps
    arguments = rows.matrix, rows.slots, unit, rounding_error, *state, *buffers, BOUND_EPSILON, tolerance
    working_set, step = np.empty(0, np.intp), 0
    while step < (_MAX_ROUNDED_STEPS if is_rounded else MAX_STEPS):
        raise_if_cancelled()
        # Unless all rows are in memory, a call can read only the rows of the working set that it is given.
        step_count = smo.STEPS_PER_CHECK if rows.is_complete else min(1, len(working_set))
        with rows.pin_rows(working_set):
            working_set, error = take_steps(*arguments, working_set, step, step + step_count)
        if not len(working_set):
            return math.inf if is_rounded and gram.rounding_error == math.inf else error
        step += step_count
    return math.inf if is_rounded else 0.0
