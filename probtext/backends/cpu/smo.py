"""The compiled SMO loop for one problem; `backends/problems.py` has the formulation.

It is compiled twice: for float32 rows with float64 gradients, and for int16 rows with float32 gradients.
The loops that run at every step are free of branches, so that they compile to vector instructions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Doubles, Floats, Indices
from probtext.backends.jit import jit

WORKING_SET_SIZE = 64  # two variables for each lane, and those retained from the step before
STEPS_PER_CHECK = 100  # of cancellation and of the rounding error
_LANE_COUNT, _SHORT_ROW_LANE_COUNT = 24, 16
_MIN_SIZE_FOR_ALL_LANES = 8192  # with shorter rows, gathering a full working set's kernel values dominates
_SCAN_WIDTH = 480  # a multiple of both lane counts, and long enough for a vector loop
_SUBPROBLEM_GAP_SHARE = 0.5  # a working set is solved until its gap is this share of the whole problem's
_FIRST_MOVE_PENALTY = 0.15  # times that gap. A variable's first move costs a row, and further ones are free.
_MIN_RETAINED_CHANGE = 1.5  # times the working set's mean
_MIN_CURVATURE = np.float32(1e-12)  # libsvm's substitute for the zero curvature between duplicates
_PENALTY = np.float32(1e30)
_UPPER, _LOWER = range(2)

Signs = NDArray[np.int8]
Matrix = NDArray[Any]
Gradients = NDArray[Any]


@jit
def take_steps(
    matrix: Matrix,
    slots: Indices,
    unit: float,
    rounding_error: float,
    signs: Signs,
    bounds: Doubles,
    coefficients: Doubles,
    stored_gradients: Doubles,
    gap_limits: Doubles,
    gradients: Gradients,
    initial_coefficients: Doubles,
    penalties: Floats,
    epsilon: float,
    tolerance: float,
    working_set: Indices,
    first_step: int,
    end_step: int,
) -> tuple[Indices, float]:
    """Returns the next working set. At the end, an empty one and the deviation of the gradients' error.

    An entry of 1 stands for `unit`, with an error of the deviation `rounding_error`. An empty `working_set`
    starts the problem, and fills the three buffers after `gap_limits`. So most problems take one call,
    and their threads seldom wait for the GIL.
    """
    if not len(working_set):
        _copy_values(stored_gradients, gradients)
        _copy_values(coefficients, initial_coefficients)
        _compute_penalties(signs, bounds, coefficients, epsilon, penalties)
        working_set = _select_working_set(gradients, penalties, gap_limits)
    step = first_step
    while gap_limits[0] - gap_limits[1] >= tolerance:
        if step == end_step:
            return working_set, 0.0
        gap, is_due = gap_limits[0] - gap_limits[1], step > 0 and step % STEPS_PER_CHECK == 0
        if is_due and rounding_error * _compute_distance(coefficients, initial_coefficients) > gap:
            break  # further steps would fit the rounding error
        initial = coefficients[working_set]
        kernel = _gather_kernel(matrix, slots, np.float32(unit), working_set)
        local_tolerance = _SUBPROBLEM_GAP_SHARE * gap
        _solve_subproblem(
            kernel, signs, bounds, coefficients, gradients, penalties, working_set, epsilon, local_tolerance
        )
        changes = coefficients[working_set] - initial
        moved = np.flatnonzero(changes)
        weights = (unit * changes[moved]).astype(gradients.dtype)
        _subtract_rows(matrix, slots[working_set[moved]], weights, gradients)
        selected = _select_working_set(gradients, penalties, gap_limits)
        working_set = _retain_variables(selected, working_set, changes, penalties)
        step += 1
    if step == 0:
        return working_set[:0], 0.0
    _copy_values(gradients, stored_gradients)
    return working_set[:0], rounding_error * _compute_distance(coefficients, initial_coefficients)


@jit
def _compute_penalties(
    signs: Signs, bounds: Doubles, coefficients: Doubles, epsilon: float, out: Floats
) -> None:
    """`out` is [(upper, lower), document]: _PENALTY where the variable is at that bound, else 0."""
    at_upper, at_lower = out[_UPPER], out[_LOWER]
    positive_bound, negative_bound = bounds[0], bounds[1]
    for i in range(len(signs)):
        lower, upper = -negative_bound * (signs[i] < 0), positive_bound * (signs[i] > 0)
        at_upper[i], at_lower[i] = _check_bounds(coefficients[i], lower, upper, epsilon)


@jit
def _check_bounds(
    coefficient: float, lower: float, upper: float, epsilon: float
) -> tuple[np.float32, np.float32]:
    slack = epsilon * min(upper - lower, 1.0)
    at_upper, at_lower = coefficient >= upper - slack, coefficient <= lower + slack
    return np.float32(_PENALTY * at_upper), np.float32(_PENALTY * at_lower)


@jit
def _select_working_set(gradients: Gradients, penalties: Floats, gap_limits: Doubles) -> Indices:
    """Documents are striped over lanes, and each lane gives its worst violator of both kinds."""
    highest, up_indices = _find_lane_maxima(gradients, np.float32(1), penalties[_UPPER])
    negated_lowest, low_indices = _find_lane_maxima(gradients, np.float32(-1), penalties[_LOWER])
    top, bottom = highest.max(), -negated_lowest.max()
    gap_limits[0], gap_limits[1] = top, bottom
    working_set, size = np.empty(WORKING_SET_SIZE, np.intp), 0
    for lane in range(len(highest)):
        has_up = highest[lane] > bottom
        if has_up:
            working_set[size] = up_indices[lane]
            size += 1
        if -negated_lowest[lane] < top and not (has_up and low_indices[lane] == up_indices[lane]):
            working_set[size] = low_indices[lane]
            size += 1
    return working_set[:size]


@jit
def _retain_variables(selected: Indices, previous: Indices, changes: Doubles, penalties: Floats) -> Indices:
    """Add the free variables that moved far: near-duplicates converge slowly in separate working sets."""
    working_set, size, total_change = np.empty(WORKING_SET_SIZE, np.intp), len(selected), 0.0
    for k in range(size):
        working_set[k] = selected[k]
    for change in changes:
        total_change += abs(change)
    for k, document in enumerate(previous):
        is_free = penalties[_UPPER, document] + penalties[_LOWER, document] == 0
        is_far = abs(changes[k]) * len(changes) > _MIN_RETAINED_CHANGE * total_change
        if is_free and is_far and size < WORKING_SET_SIZE and document not in selected:
            working_set[size] = document
            size += 1
    return working_set[:size]


@jit
def _find_lane_maxima(gradients: Gradients, sign: np.float32, penalties: Floats) -> tuple[Gradients, Indices]:
    """Each lane's largest `sign · gradient − penalty`, and its index.

    The pass over all documents keeps only values. Indices are then searched in the winning columns alone.
    """
    column_maxima = np.full(_SCAN_WIDTH, -_PENALTY / 2, gradients.dtype)
    other = column_maxima.copy()
    # An update in place would compile to a slow masked store. The short last chunk goes first.
    for start in range((len(gradients) - 1) // _SCAN_WIDTH * _SCAN_WIDTH, -1, -_SCAN_WIDTH):
        chunk, chunk_penalties = gradients[start : start + _SCAN_WIDTH], penalties[start:]
        for column in range(len(chunk)):
            other[column] = max(column_maxima[column], sign * chunk[column] - chunk_penalties[column])
        column_maxima, other = other, column_maxima
    lane_count = _LANE_COUNT if len(gradients) >= _MIN_SIZE_FOR_ALL_LANES else _SHORT_ROW_LANE_COUNT
    maxima, indices = column_maxima[:lane_count].copy(), np.arange(lane_count)
    for lane in range(lane_count):
        best, index = maxima[lane], lane
        for column in range(lane + lane_count, _SCAN_WIDTH, lane_count):
            index = column if column_maxima[column] > best else index
            best = max(best, column_maxima[column])
        while index < len(gradients) - _SCAN_WIDTH and sign * gradients[index] - penalties[index] != best:
            index += _SCAN_WIDTH
        maxima[lane], indices[lane] = best, index
    return maxima, indices


@jit
def _gather_kernel(matrix: Matrix, slots: Indices, unit: np.float32, working_set: Indices) -> Floats:
    """The working set's kernel values, padded with zeros to a fixed size."""
    kernel = np.zeros((WORKING_SET_SIZE, WORKING_SET_SIZE), np.float32)
    for i in range(len(working_set)):
        row = matrix[slots[working_set[i]]]
        for j in range(i + 1):
            kernel[i, j] = kernel[j, i] = unit * np.float32(row[np.uintp(working_set[j])])
    return kernel


@jit
def _pack_key(value: np.float32, position: int) -> np.int32:
    """An integer that sorts as `value` does and ends in `position`: a maximum of these is an argmax."""
    bits = np.float32(value).view(np.int32)
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    return np.int32((ordered & -WORKING_SET_SIZE) | position)


@jit
def _unpack_position(key: np.int32) -> int:
    return int(key & (WORKING_SET_SIZE - 1))


@jit
def _solve_subproblem(
    kernel: Floats,
    signs: Signs,
    bounds: Doubles,
    coefficients: Doubles,
    all_gradients: Gradients,
    penalties: Floats,
    working_set: Indices,
    epsilon: float,
    tolerance: float,
) -> None:
    """Second-order SMO (Fan, Chen and Lin, 2005) on the working set. Padding variables are at both bounds."""
    diagonal, gradients = np.zeros(WORKING_SET_SIZE, np.float32), np.zeros(WORKING_SET_SIZE, np.float32)
    at_upper, at_lower = np.full(WORKING_SET_SIZE, _PENALTY), np.full(WORKING_SET_SIZE, _PENALTY)
    center = all_gradients[working_set].mean()
    for k, document in enumerate(working_set):
        diagonal[k], gradients[k] = kernel[k, k], all_gradients[document] - center
        at_upper[k] = penalties[_UPPER, document] + _FIRST_MOVE_PENALTY * tolerance
        at_lower[k] = penalties[_LOWER, document] + _FIRST_MOVE_PENALTY * tolerance

    for _ in range(10 * WORKING_SET_SIZE):
        highest = lowest = np.int32(-(2**31))
        for k in range(WORKING_SET_SIZE):
            highest = max(highest, _pack_key(gradients[k] - at_upper[k], k))
            lowest = max(lowest, _pack_key(-gradients[k] - at_lower[k], k))
        i, last = _unpack_position(highest), _unpack_position(lowest)
        top = gradients[i] - at_upper[i]
        if top - gradients[last] - at_lower[last] < tolerance:
            break
        best = np.int32(-(2**31))
        for k in range(WORKING_SET_SIZE):
            slope = max(top - gradients[k] - at_lower[k], np.float32(0))
            curvature = max(diagonal[i] + diagonal[k] - np.float32(2) * kernel[i, k], _MIN_CURVATURE)
            best = max(best, _pack_key(slope * slope / curvature, k))
        j = _unpack_position(best)
        if j >= len(working_set):  # every gain underflowed
            j = last

        up, low = working_set[i], working_set[j]
        lower_i, upper_i = -bounds[1] * (signs[up] < 0), bounds[0] * (signs[up] > 0)
        lower_j, upper_j = -bounds[1] * (signs[low] < 0), bounds[0] * (signs[low] > 0)
        curvature = max(diagonal[i] + diagonal[j] - np.float32(2) * kernel[i, j], _MIN_CURVATURE)
        limit_i, limit_j = upper_i - coefficients[up], coefficients[low] - lower_j
        step = min(np.float64((gradients[i] - gradients[j]) / curvature), limit_i, limit_j)
        coefficients[up] = upper_i if step == limit_i else coefficients[up] + step
        coefficients[low] = lower_j if step == limit_j else coefficients[low] - step
        at_upper[i], at_lower[i] = _check_bounds(coefficients[up], lower_i, upper_i, epsilon)
        at_upper[j], at_lower[j] = _check_bounds(coefficients[low], lower_j, upper_j, epsilon)
        for k in range(WORKING_SET_SIZE):
            gradients[k] -= np.float32(step) * (kernel[i, k] - kernel[j, k])

    for k, document in enumerate(working_set):
        penalties[_UPPER, document] = _PENALTY * (at_upper[k] >= _PENALTY)
        penalties[_LOWER, document] = _PENALTY * (at_lower[k] >= _PENALTY)


@jit
def _subtract_rows(matrix: Matrix, slots: Indices, weights: Gradients, vector: Gradients) -> None:
    """vector −= Σ weights[k] · matrix[slots[k]], eight rows to a pass to keep memory streaming."""
    last, padded = len(slots) - 1, np.zeros(len(slots) + 7, weights.dtype)
    for k in range(len(slots)):  # assigning a slice would take two seconds to compile
        padded[k] = weights[k]
    for k in range(0, len(slots), 8):
        r0, r1 = matrix[slots[k]], matrix[slots[min(k + 1, last)]]
        r2, r3 = matrix[slots[min(k + 2, last)]], matrix[slots[min(k + 3, last)]]
        r4, r5 = matrix[slots[min(k + 4, last)]], matrix[slots[min(k + 5, last)]]
        r6, r7 = matrix[slots[min(k + 6, last)]], matrix[slots[min(k + 7, last)]]
        w0, w1, w2, w3, w4, w5, w6, w7 = padded[k : k + 8]
        for i in range(len(vector)):
            first = (
                (w0 * np.float32(r0[i]) + w1 * np.float32(r1[i]))
                + w2 * np.float32(r2[i])
                + w3 * np.float32(r3[i])
            )
            second = (
                (w4 * np.float32(r4[i]) + w5 * np.float32(r5[i]))
                + w6 * np.float32(r6[i])
                + w7 * np.float32(r7[i])
            )
            vector[i] -= first + second


@jit
def subtract_block(matrix: Floats, slots: Indices, rows: Indices, weights: Doubles, vectors: Doubles) -> None:
    """vectors −= weights[:, rows] @ those rows. Each row comes from memory once, and then from the cache."""
    for problem in range(len(vectors)):
        support = rows[np.flatnonzero(weights[problem][rows])]
        _subtract_rows(matrix, slots[support], weights[problem][support], vectors[problem])


@jit
def _compute_distance(a: Doubles, b: Doubles) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) ** 2
    return float(np.sqrt(total))


@jit
def _copy_values(source: Gradients, target: Gradients) -> None:
    for i in range(len(source)):
        target[i] = source[i]
