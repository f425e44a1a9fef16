"""For every pair of documents, a sum over the terms that they share, on the device.

One warp sums a document against a tile of others. It adds in float64 and in the order of the terms,
so its sums are the CPU's.
"""

from typing import Any, NamedTuple, Self

import cupy
import numpy as np
from cupyx import jit
from scipy.sparse import csr_array

from probtext.arrays import DeviceArray
from probtext.backends.cuda.jit import WARP_SIZE, device_rawkernel, get_lane, rawkernel, read_lane
from probtext.kernels.pairwise import PAIRINGS, Pairing

TILE_WIDTH = 1024  # documents whose running sums a warp keeps in shared memory
_MIN, _PRODUCT = PAIRINGS.index("min"), PAIRINGS.index("product")


class InvertedIndex(NamedTuple):
    """One feature's values by document, and again by term with each term's documents in ascending order."""

    row_starts: DeviceArray
    terms: DeviceArray
    values: DeviceArray
    posting_starts: DeviceArray
    posting_documents: DeviceArray
    posting_values: DeviceArray

    @classmethod
    def build(cls, feature: csr_array) -> Self:
        return cls(*upload_sparse_matrix(feature), *upload_sparse_matrix(feature.tocsc()))


def upload_sparse_matrix(matrix: Any) -> tuple[DeviceArray, ...]:
    structure = (cupy.asarray(array, np.int32) for array in (matrix.indptr, matrix.indices))
    return *structure, cupy.asarray(matrix.data)


def compute_shared_sums(index: InvertedIndex, pairing: Pairing, rows: DeviceArray, out: DeviceArray) -> None:
    """Fill `out` with the sums of the documents `rows` against every document."""
    grid = (len(rows), -(-out.shape[1] // TILE_WIDTH))
    sum_tiles(grid, (WARP_SIZE,), (*index, np.int32(PAIRINGS.index(pairing)), rows, out))


@rawkernel
def sum_tiles(
    row_starts: DeviceArray,
    terms: DeviceArray,
    values: DeviceArray,
    posting_starts: DeviceArray,
    posting_documents: DeviceArray,
    posting_values: DeviceArray,
    pairing: int,
    rows: DeviceArray,
    out: DeviceArray,
) -> None:
    sums = jit.shared_memory(np.float64, TILE_WIDTH)
    row = rows[jit.blockIdx.x]
    left = np.int32(jit.blockIdx.y) * TILE_WIDTH
    for column in range(get_lane(), TILE_WIDTH, WARP_SIZE):
        sums[column] = 0
    jit.syncwarp()
    for first_entry in range(row_starts[row], row_starts[row + 1], WARP_SIZE):
        # Each lane looks up one term, and then the whole warp adds one term after another.
        entry = first_entry + get_lane()
        start, end, value = 0, 0, 0.0
        if entry < row_starts[row + 1] and values[entry] != 0:
            value, term = values[entry], terms[entry]
            start = _find_posting(posting_documents, posting_starts[term], posting_starts[term + 1], left)
            end = _find_posting(posting_documents, start, posting_starts[term + 1], left + TILE_WIDTH)
        for lane in range(WARP_SIZE):
            term_value = read_lane(value, lane)
            for posting in range(read_lane(start, lane) + get_lane(), read_lane(end, lane), WARP_SIZE):
                pair = _pair_values(term_value, posting_values[posting], pairing)
                sums[posting_documents[posting] - left] += pair
            jit.syncwarp()
    for column in range(left + get_lane(), min(left + TILE_WIDTH, np.int32(out.shape[1])), WARP_SIZE):
        out[jit.blockIdx.x, column] = sums[column - left]


@device_rawkernel
def _find_posting(posting_documents: DeviceArray, start: int, end: int, document: Any) -> int:
    """By binary search, the first posting from `start` to `end` whose document is at least `document`."""
    while start < end:
        middle = start + ((end - start) >> 1)
        if posting_documents[middle] < document:
            start = middle + 1
        else:
            end = middle
    return start


@device_rawkernel
def _pair_values(a: float, b: float, pairing: int) -> float:
    if pairing == _PRODUCT:
        return a * b
    smaller = a if a < b else b
    if pairing == _MIN:
        return smaller
    larger = b if a < b else a
    return smaller * ((larger + larger) / (a + b))
