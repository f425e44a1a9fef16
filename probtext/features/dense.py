"""Dense vectors: scaling them, and reading them from a .npy file."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from probtext.arrays import Floats
from probtext.errors import ProbtextError

MAX_DIMENSIONS = 2**16
_QUANTUM = 2.0**-24


def normalize_vectors(vectors: ArrayLike) -> Floats:
    """Rows of unit length, or zero.

    Entries are rounded to multiples of 2⁻²⁴. A float64 dot product of two rows is then exact in any order of
    summation, so it does not depend on the batch, the BLAS library or the device.
    """
    rows = np.array(vectors, np.float64)
    for order in (np.inf, 2):  # scaling by the maximum first keeps the squares from overflowing
        norms = np.linalg.norm(rows, order, axis=1, keepdims=True)
        rows /= np.where(norms > 0, norms, 1)
    unit_rows: Floats = (np.rint(rows / _QUANTUM) * _QUANTUM).astype(np.float32)
    return unit_rows


def read_vectors(path: Path, document_count: int) -> Floats:
    try:
        vectors = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ProbtextError(f"Cannot read the vectors {path}: {error.strerror}.") from None
    except ValueError as error:
        raise ProbtextError(f"{path} is not a .npy file of numbers: {error}.") from None
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf" or not 0 < vectors.shape[1] <= MAX_DIMENSIONS:
        raise ProbtextError(
            f"{path} must hold a matrix of real numbers with 1 to {MAX_DIMENSIONS:,} columns, "
            f"not {vectors.dtype} of shape {vectors.shape}."
        )
    if len(vectors) != document_count:
        raise ProbtextError(
            f"{path} has {len(vectors):,} rows, and {document_count:,} documents are selected. "
            "Give one row for each, in corpus order, with those of a test corpus last."
        )
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        raise ProbtextError(f"Row {is_finite.argmin()} of {path} holds NaN or infinity.")
    return normalize_vectors(vectors)
