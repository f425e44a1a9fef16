"""For every pair of documents, a sum over the terms that they share.

Values are float32 and their sums float64, which holds them without rounding. So a sum does not depend
on the order of its terms, on the other documents, or on how the work is divided.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from probtext.arrays import Doubles, Floats, Indices, Mask
from probtext.backends.jit import jit

TILE_WIDTH = 4096  # documents whose running sums fit the first-level cache
_MIN_COMMON_SHARE = 0.25  # a term in more of the documents is faster to scan densely than to look up
MIN, PRODUCT, HARMONIC = range(3)  # in the order of `PAIRINGS`

Int32s = NDArray[np.int32]


class InvertedIndex(NamedTuple):
    """One feature of some documents, arranged by term, a tile of documents at a time."""

    common_slots: Int32s  # by term; -1 for a rare term
    common_values: Floats  # [tile, slot, document]
    posting_starts: NDArray[np.uint32]  # [tile, term], into the next two
    posting_documents: NDArray[np.uint16]
    posting_values: Floats

    @classmethod
    def build(cls, feature: csr_array) -> Self:
        document_count, term_count = feature.shape
        is_common = _find_common_terms(feature)
        slots = np.where(is_common, np.cumsum(is_common) - 1, -1).astype(np.int32)
        tile_count = -(-document_count // TILE_WIDTH)
        posting_count = int(np.count_nonzero(slots[feature.indices] < 0))
        index = cls(
            slots,
            np.zeros((tile_count, is_common.sum(), min(TILE_WIDTH, document_count)), np.float32),
            np.zeros((tile_count, term_count + 1), np.uint32),
            np.empty(posting_count, np.uint16),
            np.empty(posting_count, np.float32),
        )
        _fill_index(feature.indptr, feature.indices, feature.data, index)
        return index


def estimate_index_bytes(counts: csr_array) -> int:
    """An upper bound on the feature values and indexes of a kernel with up to two features."""
    document_count, term_count = counts.shape
    tile_count = -(-document_count // TILE_WIDTH)
    return int(
        2 * (14 * counts.nnz + 4 * tile_count * (term_count + TILE_WIDTH * _find_common_terms(counts).sum()))
    )


def _find_common_terms(counts: csr_array) -> Mask:
    return np.bincount(counts.indices, minlength=counts.shape[1]) > max(
        1, _MIN_COMMON_SHARE * counts.shape[0]
    )


@jit
def _fill_index(row_starts: Int32s, terms: Int32s, values: Floats, index: InvertedIndex) -> None:
    """A counting sort of each tile's entries by term."""
    common_slots, common_values, posting_starts, posting_documents, posting_values = index
    posting_count = 0
    for tile in range(len(common_values)):
        first, last = tile * TILE_WIDTH, min((tile + 1) * TILE_WIDTH, len(row_starts) - 1)
        cursors = posting_starts[tile]
        for entry in range(row_starts[first], row_starts[last]):
            cursors[terms[entry]] += common_slots[terms[entry]] < 0
        for term in range(len(cursors)):
            posting_count += cursors[term]
            cursors[term] = posting_count
        for document in range(last - 1, first - 1, -1):
            for entry in range(row_starts[document], row_starts[document + 1]):
                term = terms[entry]
                if common_slots[term] >= 0:
                    common_values[tile, common_slots[term], document - first] = values[entry]
                else:
                    cursors[term] -= 1
                    posting_documents[cursors[term]] = document - first
                    posting_values[cursors[term]] = values[entry]


@jit
def compute_shared_sums(
    row_starts: Int32s,
    terms: Int32s,
    values: Floats,
    rows: Indices,
    index: InvertedIndex,
    first_column: int,
    pairing: int,
    out: Floats,
) -> None:
    """Fill `out` with the sums of the documents `rows` against the indexed ones from a tile's start on."""
    buffer = np.empty(TILE_WIDTH)
    for offset in range(0, out.shape[1], TILE_WIDTH):
        tile = (first_column + offset) // TILE_WIDTH
        sums = buffer[: min(TILE_WIDTH, out.shape[1] - offset)]
        for position, row in enumerate(rows):
            entries = slice(row_starts[row], row_starts[row + 1])
            _sum_tile(terms[entries], values[entries], index, tile, pairing, sums)
            out_row = out[position, offset:]
            for column in range(len(sums)):
                out_row[column] = sums[column]


@jit
def _sum_tile(
    terms: Int32s, values: Floats, index: InvertedIndex, tile: int, pairing: int, sums: Doubles
) -> None:
    common_slots, common_values, posting_starts, posting_documents, posting_values = index
    sums[:] = 0
    slots, slot_values, count = np.empty(len(terms), np.int32), np.empty(len(terms), np.float32), 0
    for entry in range(len(terms)):
        term, value = terms[entry], values[entry]
        if term >= len(common_slots) or value == 0:  # an unseen term, or one that adds nothing
            continue
        if common_slots[term] >= 0:
            slots[count], slot_values[count] = common_slots[term], value
            count += 1
        else:
            for posting in range(posting_starts[tile, term], posting_starts[tile, term + 1]):
                sums[posting_documents[posting]] += _pair_values(value, posting_values[posting], pairing)
    _add_common_terms(common_values[tile], slots[:count], slot_values, pairing, sums)


@jit
def _add_common_terms(rows: Floats, slots: Int32s, values: Floats, pairing: int, sums: Doubles) -> None:
    """Four terms to a pass, because loading and storing the sums takes longer than pairing the values."""
    for k in range(0, len(slots) - 3, 4):
        r0, r1, r2, r3 = rows[slots[k]], rows[slots[k + 1]], rows[slots[k + 2]], rows[slots[k + 3]]
        v0, v1, v2, v3 = values[k], values[k + 1], values[k + 2], values[k + 3]
        for i in range(len(sums)):
            first = _pair_values(v0, r0[i], pairing) + _pair_values(v1, r1[i], pairing)
            sums[i] += first + (_pair_values(v2, r2[i], pairing) + _pair_values(v3, r3[i], pairing))
    for k in range(len(slots) // 4 * 4, len(slots)):
        row, value = rows[slots[k]], values[k]
        for i in range(len(sums)):
            sums[i] += _pair_values(value, row[i], pairing)


@jit
def _pair_values(a: np.float32, b: np.float32, pairing: int) -> np.float64:
    if pairing == PRODUCT:
        return np.float64(a * b)
    smaller = a if a < b else b
    if pairing == MIN:
        return np.float64(smaller)
    larger = b if a < b else a
    return np.float64(smaller * ((larger + larger) / (a + b)))  # symmetric, and exact where a equals b
