"""The SMO loop on the device, one thread block for each problem; `backends/problems.py` has the formulation.

In a step, each warp selects its worst violator of both kinds, the first warp optimises those variables, and
all threads subtract the moved variables' rows from the gradient. Reading those rows is most of the time.
Nothing is atomic, so a solution depends neither on the scheduling nor on the rest of the batch.
"""

from typing import Any

import cupy
import numpy as np
from cupyx import jit

from probtext.arrays import DeviceArray
from probtext.backends.cuda.jit import (
    WARP_SIZE,
    count_lower_lanes,
    device_rawkernel,
    get_lane,
    rawkernel,
    read_lane,
    reduce_argmax,
    reduce_max,
)
from probtext.backends.cuda.streams import run_at_low_priority
from probtext.backends.problems import BOUND_EPSILON, MAX_STEPS, SolverState
from probtext.threads import raise_if_cancelled

WORKING_SET_SIZE = WARP_SIZE  # a variable for each lane
_THREAD_COUNT = WARP_SIZE * WORKING_SET_SIZE // 2
_ROWS_IN_FLIGHT = 16  # loads that a thread issues before it waits for one
_COLUMNS_PER_LAUNCH = 2**21  # steps times documents. Short launches leave room for transfers and for Ctrl-C.
_SUBPROBLEM_GAP_SHARE = 0.3  # a working set is solved until its gap is this share of the whole problem's
_MIN_CURVATURE = 1e-12  # libsvm's substitute for the zero curvature between duplicates
_INFINITY = 1e30
_BOUND_EPSILON = np.float64(BOUND_EPSILON)
_CAN_INCREASE, _CAN_DECREASE = 1, 2  # bits of a variable's flags
_NO_DOCUMENT = -1


def run_smo(matrix: DeviceArray, state: SolverState, tolerance: float) -> int:
    """Step until each gap is under `tolerance` or cannot shrink. Returns the number of rows read."""
    problem_count, size = state.signs.shape
    max_step_count = max(1, _COLUMNS_PER_LAUNCH // size)
    flags, counters = cupy.empty_like(state.signs), cupy.empty((problem_count, 2), np.int32)
    arguments = (matrix.ravel(), *state, flags, counters, np.float64(tolerance), np.int32(max_step_count))
    row_count = 0
    for _ in range(0, MAX_STEPS, max_step_count):
        raise_if_cancelled()
        with run_at_low_priority():
            take_steps((problem_count,), (_THREAD_COUNT,), arguments)
        step_counts, row_counts = counters.get().T
        row_count += int(row_counts.sum())
        if step_counts.max() < max_step_count:
            break
    return row_count


@rawkernel
def take_steps(
    matrix: DeviceArray,
    all_signs: DeviceArray,
    all_bounds: DeviceArray,
    all_coefficients: DeviceArray,
    all_gradients: DeviceArray,
    gap_limits: DeviceArray,
    all_flags: DeviceArray,
    counters: DeviceArray,
    tolerance: float,
    max_step_count: int,
) -> None:
    """`matrix` is flat. `counters` receives each problem's numbers of steps and of rows read."""
    problem = jit.blockIdx.x
    signs = all_signs[problem]
    bounds = all_bounds[problem]
    coefficients = all_coefficients[problem]
    gradients = all_gradients[problem]
    flags = all_flags[problem]
    working_set = jit.shared_memory(np.int32, WORKING_SET_SIZE)  # even slots can increase, odd ones decrease
    violations = jit.shared_memory(np.float64, WORKING_SET_SIZE)  # their gradients, negated in odd slots
    submatrix = jit.shared_memory(np.float32, WORKING_SET_SIZE * WORKING_SET_SIZE)
    row_offsets = jit.shared_memory(np.int64, WORKING_SET_SIZE, 16)  # of the variables that moved
    changes = jit.shared_memory(np.float64, WORKING_SET_SIZE, 16)

    _initialize_flags(signs, bounds, coefficients, flags)
    step_count = 0
    row_count = 0
    moved_count = 0
    while True:
        _update_and_select(
            matrix, row_offsets, changes, moved_count, gradients, flags, working_set, violations
        )
        top, bottom = _reduce_gap_limits(violations)
        if not top - bottom >= tolerance or step_count == max_step_count:
            break
        _load_submatrix(matrix, len(gradients), working_set, submatrix)
        if jit.threadIdx.x < WARP_SIZE:
            document = working_set[get_lane()]
            change = _move_variable(
                document, submatrix, signs, bounds, coefficients, gradients, flags, top, bottom
            )
            _list_moved_rows(document * len(gradients), change, row_offsets, changes)
        jit.syncthreads()
        moved_count = reduce_max(get_lane() + 1 if changes[get_lane()] != 0 else 0)
        if moved_count == 0:
            break
        step_count += 1
        row_count += moved_count
    if jit.threadIdx.x == 0:
        gap_limits[problem, 0] = top
        gap_limits[problem, 1] = bottom
        counters[problem, 0] = step_count
        counters[problem, 1] = row_count


@device_rawkernel
def _get_bounds(sign: int, bounds: DeviceArray) -> tuple[float, float]:
    return -bounds[1] * (sign < 0), bounds[0] * (sign > 0)


@device_rawkernel
def _compute_flags(coefficient: float, lower: float, upper: float) -> Any:
    slack = _BOUND_EPSILON * min(upper - lower, 1)
    return _CAN_INCREASE * (coefficient < upper - slack) + _CAN_DECREASE * (coefficient > lower + slack)


@device_rawkernel
def _initialize_flags(
    signs: DeviceArray, bounds: DeviceArray, coefficients: DeviceArray, flags: DeviceArray
) -> None:
    for document in range(jit.threadIdx.x, np.int32(len(signs)), _THREAD_COUNT):
        lower, upper = _get_bounds(signs[document], bounds)
        flags[document] = _compute_flags(coefficients[document], lower, upper)


@device_rawkernel
def _update_and_select(
    matrix: DeviceArray,
    row_offsets: DeviceArray,
    changes: DeviceArray,
    moved_count: int,
    gradients: DeviceArray,
    flags: DeviceArray,
    working_set: DeviceArray,
    violations: DeviceArray,
) -> None:
    """One pass over the documents subtracts the moved rows and finds each thread's worst violators."""
    up_violation, low_violation = np.float64(-_INFINITY), np.float64(-_INFINITY)
    up_document, low_document = _NO_DOCUMENT, _NO_DOCUMENT
    for document in range(jit.threadIdx.x, np.int32(len(gradients)), _THREAD_COUNT):
        flag, gradient = flags[document], gradients[document]
        gradient -= _sum_rows(matrix, document, row_offsets, changes, moved_count)
        gradients[document] = gradient
        if flag & _CAN_INCREASE and gradient > up_violation:
            up_violation, up_document = gradient, document
        if flag & _CAN_DECREASE and -gradient > low_violation:
            low_violation, low_document = -gradient, document
    up_violation, up_document = reduce_argmax(up_violation, up_document)
    low_violation, low_document = reduce_argmax(low_violation, low_document)
    if get_lane() == 0:
        slot = 2 * (jit.threadIdx.x // WARP_SIZE)
        working_set[slot] = up_document
        working_set[slot + 1] = low_document if low_document != up_document else _NO_DOCUMENT
        violations[slot] = up_violation
        violations[slot + 1] = low_violation
    jit.syncthreads()


@device_rawkernel
def _sum_rows(
    matrix: DeviceArray, column: int, row_offsets: DeviceArray, changes: DeviceArray, moved_count: int
) -> Any:
    total = np.float64(0)
    for first in range(0, moved_count, _ROWS_IN_FLIGHT):
        for k in jit.range(_ROWS_IN_FLIGHT, unroll=True):
            total += changes[first + k] * matrix[row_offsets[first + k] + column]
    return total


@device_rawkernel
def _reduce_gap_limits(violations: DeviceArray) -> tuple[float, float]:
    slot = get_lane() & ~1
    return reduce_max(violations[slot]), -reduce_max(violations[slot + 1])


@device_rawkernel
def _load_submatrix(matrix: DeviceArray, size: int, working_set: DeviceArray, submatrix: DeviceArray) -> None:
    column = max(working_set[get_lane()], 0)
    for entry in range(jit.threadIdx.x, WORKING_SET_SIZE * WORKING_SET_SIZE, _THREAD_COUNT):
        submatrix[entry] = matrix[max(working_set[entry // WORKING_SET_SIZE], 0) * size + column]
    jit.syncthreads()


@device_rawkernel
def _move_variable(
    document: int,
    submatrix: DeviceArray,
    signs: DeviceArray,
    bounds: DeviceArray,
    coefficients: DeviceArray,
    gradients: DeviceArray,
    flags: DeviceArray,
    top: float,
    bottom: float,
) -> Any:
    """Optimise this lane's variable together with the other lanes'. Returns its coefficient's change."""
    is_used = document != _NO_DOCUMENT  # an unused lane has both bounds at 0
    lower, upper = _get_bounds(signs[document] if is_used else 0, bounds)
    initial = coefficients[document] if is_used else 0
    gradient = np.float32(gradients[document] - top if is_used else 0)  # centred, to keep its digits
    tolerance = np.float32(_SUBPROBLEM_GAP_SHARE * (top - bottom))
    coefficient = _solve_subproblem(submatrix, initial, lower, upper, gradient, tolerance)
    if is_used:
        coefficients[document] = coefficient
        flags[document] = _compute_flags(coefficient, lower, upper)
    return coefficient - initial


@device_rawkernel
def _solve_subproblem(
    submatrix: DeviceArray, coefficient: Any, lower: float, upper: float, gradient: Any, tolerance: Any
) -> Any:
    """Second-order SMO (Fan, Chen and Lin, 2005) on the lanes' variables."""
    lane = get_lane()
    diagonal = submatrix[lane * (WORKING_SET_SIZE + 1)]
    for _ in range(10 * WORKING_SET_SIZE):
        flag = _compute_flags(coefficient, lower, upper)
        top, i = reduce_argmax(gradient if flag & _CAN_INCREASE else -_INFINITY, lane)
        slope = top - gradient if flag & _CAN_DECREASE and top > gradient else 0
        if not reduce_max(slope) > tolerance:
            break
        row_i = submatrix[i * WORKING_SET_SIZE + lane]
        curvature = max(read_lane(diagonal, i) + diagonal - 2 * row_i, _MIN_CURVATURE)
        _gain, j = reduce_argmax(slope * slope / curvature, lane)
        step = min(
            read_lane(min(slope / curvature, coefficient - lower), j), read_lane(upper - coefficient, i)
        )
        if lane == i:
            coefficient = upper if step == upper - coefficient else coefficient + step
        if lane == j:
            coefficient = lower if step == coefficient - lower else coefficient - step
        gradient -= np.float32(step) * (row_i - submatrix[j * WORKING_SET_SIZE + lane])
    return coefficient


@device_rawkernel
def _list_moved_rows(row_offset: int, change: float, row_offsets: DeviceArray, changes: DeviceArray) -> None:
    """List the moved variables first. The other slots have no change and row 0, which stays cached."""
    row_offsets[get_lane()] = 0
    changes[get_lane()] = 0
    jit.syncwarp()
    slot = count_lower_lanes(change != 0)
    if change != 0:
        row_offsets[slot] = row_offset
        changes[slot] = change
