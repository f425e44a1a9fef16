"""The compiled loops of dual coordinate descent (Hsieh et al., 2008), on `LANE_COUNT` problems at once.

Each problem has one lane, which is a column of every array, so one pass over a document serves them all with
vector instructions. No value moves between lanes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from probtext.arrays import Floats, Indices
from probtext.backends.jit import jit

LANE_COUNT = 32
CACHE_LINE_BYTES = 64
_PREFETCH_DISTANCE = 24  # in entries: a rare term's weights come from main memory
_ROW_TYPE, _INDEX_TYPE = ir.VectorType(ir.FloatType(), LANE_COUNT), ir.IntType(32)


class Lanes(NamedTuple):
    signs: NDArray[np.int8]  # [document, lane]: y, or 0 for a coefficient that must not change
    ridges: Floats  # [(positive, negative), lane]: 1 / (2 · cost), which the loss adds to the diagonal
    offsets: Floats  # [document, lane]: the fixed part of the decision values
    coefficients: Floats  # [document, lane]: β
    bias: Floats  # Σβ: the bias is the weight of a constant feature of 1
    gains: Floats  # twice the increase of the dual objective, which the loops add to


_intrinsic: Callable[[Callable[..., Any]], Callable[..., None]] = intrinsic  # calls omit `typing_context`


def _locate_row(context: Any, builder: Any, signature: Any, arguments: Any, position: int) -> Any:
    """A pointer to a row of the array at `position` in `arguments`. The next argument is the row's index."""
    array = context.make_array(signature.args[position])(context, builder, arguments[position])
    row = context.cast(builder, arguments[position + 1], signature.args[position + 1], types.intp)
    return builder.gep(builder.bitcast(array.data, _ROW_TYPE.as_pointer()), [row])


def _generate_update(builder: Any, target_row: Any, vector: Any, scale: Any) -> None:
    scales = builder.insert_element(_ROW_TYPE(None), scale, _INDEX_TYPE(0))
    scales = builder.shuffle_vector(scales, scales, ir.VectorType(_INDEX_TYPE, LANE_COUNT)(None))
    product = builder.fmul(scales, vector, flags=["contract"])
    builder.store(builder.fadd(builder.load(target_row, align=4), product, flags=["contract"]), target_row, 4)


@_intrinsic
def _add_scaled_row(typing_context: Any, target: Any, i: Any, source: Any, j: Any, scale: Any) -> Any:
    """target[i] += scale · source[j], on contiguous float32 rows of `LANE_COUNT` values.

    As a loop, numba would keep a running sum in memory and check the rows for overlap at each call.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target_row, source_row = (_locate_row(context, builder, signature, arguments, k) for k in (0, 2))
        _generate_update(builder, target_row, builder.load(source_row, align=4), arguments[4])

    return types.none(target, i, source, j, types.float32), generate_code


@_intrinsic
def _add_row_product(
    typing_context: Any, target: Any, i: Any, a: Any, j: Any, b: Any, k: Any, scale: Any
) -> Any:
    """target[i] += scale · a[j] · b[k], on such rows."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target_row, *rows = (_locate_row(context, builder, signature, arguments, k) for k in (0, 2, 4))
        product = builder.fmul(*(builder.load(row, align=4) for row in rows))
        _generate_update(builder, target_row, product, arguments[6])

    return types.none(target, i, a, j, b, k, types.float32), generate_code


@_intrinsic
def _prefetch_row(typing_context: Any, source: Any, i: Any) -> Any:
    """Start loading source[i], a float32 row of `LANE_COUNT` values, into the cache."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row = builder.bitcast(_locate_row(context, builder, signature, arguments, 0), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [row.type, *[_INDEX_TYPE] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for offset in range(0, 4 * LANE_COUNT, CACHE_LINE_BYTES):
            # The flags are: for reading, into every cache level, as data.
            builder.call(prefetch, [builder.gep(row, [_INDEX_TYPE(offset)]), *map(_INDEX_TYPE, (0, 3, 1))])

    return types.none(source, i), generate_code


@jit
def _add_product(
    sums: Floats, row: int, start: int, stop: int, columns: NDArray[np.int32], values: Floats, weights: Floats
) -> None:
    """sums[row] += x · `weights`, where x is the entries of a sparse matrix from `start` to `stop`."""
    last_entry = np.uintp(len(columns) - 1)
    for entry in range(np.uintp(start), np.uintp(stop)):
        _prefetch_row(weights, columns[min(entry + np.uintp(_PREFETCH_DISTANCE), last_entry)])
        _add_scaled_row(sums, row, weights, columns[entry], values[entry])


@jit
def _update_coefficients(lanes: Lanes, document: int, diagonals: Floats, sums: Floats) -> bool:
    """Optimise one document's coefficients, given its Kβ in `sums[0]`, and put their changes there.

    Returns whether any changed.
    """
    signs, ridges, offsets, coefficients, bias, gains = lanes
    change_count = 0
    for lane in range(LANE_COUNT):
        sign, coefficient = np.float32(signs[document, lane]), coefficients[document, lane]
        positive_ridge, negative_ridge = ridges[0, lane], ridges[1, lane]
        ridge = positive_ridge if sign > 0 else negative_ridge
        curvature = diagonals[document, lane] + np.float32(1) + ridge
        step = (sign - offsets[document, lane] - sums[0, lane] - bias[lane] - ridge * coefficient) / curvature
        change = sign * max(sign * step, -sign * coefficient)
        sums[0, lane] = change
        coefficients[document, lane] = coefficient + change
        bias[lane] += change
        gains[lane] += curvature * change * change
        change_count += change != 0
    return change_count > 0


@jit
def run_epoch(
    row_starts: NDArray[np.int32],
    columns: NDArray[np.int32],
    values: Floats,
    private_norms: Floats,
    gram: Floats,
    order: Indices,
    lanes: Lanes,
    weights: Floats,
    gram_sums: Floats,
    diagonals: Floats,
    scales: Floats,
) -> None:
    """One pass over the documents of `order`. The first three arrays are X, and `gram` may be empty.

    `weights` is [feature, lane], and stays equal to `scales` · Xᵀβ. Without keywords, `scales` is empty.
    `gram_sums` is [lane, document], and stays equal to βᵀ · `gram`.
    """
    sums = np.empty((1, LANE_COUNT), np.float32)
    for document in order:
        start, stop = row_starts[document], row_starts[document + 1]
        sums[0] = 0
        for lane in range(len(gram_sums)):
            sums[0, lane] = gram_sums[lane, document]
        _add_scaled_row(sums, 0, lanes.coefficients, document, private_norms[document])
        _add_product(sums, 0, start, stop, columns, values, weights)
        if not _update_coefficients(lanes, document, diagonals, sums):
            continue
        for entry in range(np.uintp(start), np.uintp(stop)):
            column = columns[entry]
            if len(scales):
                _prefetch_row(scales, columns[min(entry + np.uintp(_PREFETCH_DISTANCE), np.uintp(stop - 1))])
                _add_row_product(weights, column, sums, 0, scales, column, values[entry])
            else:
                _add_scaled_row(weights, column, sums, 0, values[entry])
        for lane in range(len(gram_sums)):
            if sums[0, lane]:
                _add_scaled_vector(gram_sums[lane], gram[document], sums[0, lane])


@jit
def multiply_features(
    row_starts: NDArray[np.int32], columns: NDArray[np.int32], values: Floats, weights: Floats
) -> Floats:
    """X · `weights`, as [document, lane]."""
    sums = np.zeros((len(row_starts) - 1, LANE_COUNT), np.float32)
    for document in range(len(sums)):
        _add_product(sums, document, row_starts[document], row_starts[document + 1], columns, values, weights)
    return sums


@jit
def add_squared_product(
    row_starts: NDArray[np.int32], columns: NDArray[np.int32], values: Floats, weights: Floats, sums: Floats
) -> None:
    """sums += X² · `weights`, with each entry of X squared."""
    for document in range(len(sums)):
        for entry in range(np.uintp(row_starts[document]), np.uintp(row_starts[document + 1])):
            _add_scaled_row(sums, document, weights, columns[entry], values[entry] * values[entry])


@jit
def _add_scaled_vector(target: Floats, source: Floats, scale: np.float32) -> None:
    for index in range(len(target)):
        target[index] = target[index] + scale * source[index]
