"""A Gram matrix written or summarised in parts, so that it never has to fit in memory."""

import re
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from probtext.arrays import Floats, Mask
from probtext.backends.base import RowSource
from probtext.backends.memory import MemoryPlan
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.files import check_replaceable, open_atomically
from probtext.kernels import BaseKernel
from probtext.progress import Progress
from probtext.resources import format_size
from probtext.threads import limit_blas_threads, map_in_parallel

_CORNER_SIZE = 5
_MAX_LINE_BYTES = 2**24  # enough for 700,000 documents
_BAND_ROWS = 128
_COMPARED_ENTRIES = 256  # of an existing file's first row and column


@dataclass(frozen=True)
class GramSummary:
    minimum: float
    mean: float
    maximum: float
    corner: Floats


def check_gram_destination(path: Path) -> None:
    if _is_npy(path):
        check_replaceable(path, _is_npy_gram, "a Gram matrix")
    else:
        check_replaceable(path, _is_libsvm_gram, "a Gram matrix")


@dataclass(frozen=True, eq=False)
class GramExporter:
    kernel: BaseKernel
    dataset: Dataset
    positive: Mask | None
    rows: RowSource
    plan: MemoryPlan
    progress: Progress

    def summarize_matrix(self) -> GramSummary:
        size = len(self.dataset)

        def summarize_block(rows: slice, columns: slice, values: Floats) -> tuple[float, float, float]:
            """The columns before the block's rows stand for their mirror image too."""
            mirrored, square = np.hsplit(values, [rows.start - columns.start])
            advance(2 * mirrored.size + square.size)
            total = 2 * mirrored.sum(axis=1).sum(dtype=float) + square.sum(dtype=float)
            return float(values.min()), float(total), float(values.max())

        with self.progress.task("Gram matrix", size**2) as advance:
            minima, sums, maxima = zip(*self.rows.map_triangle(summarize_block, self.plan.jobs), strict=True)
        corner = self.rows.compute_rows(np.arange(min(_CORNER_SIZE, size)))[:, :_CORNER_SIZE]
        return GramSummary(min(minima), sum(sums) / size**2, max(maxima), corner)

    def write_matrix(self, path: Path) -> None:
        """A .npy file, or else the text that `svm-train -t 4` reads."""
        check_gram_destination(path)
        (self._write_npy if _is_npy(path) else self._write_libsvm_text)(path)

    def _write_npy(self, path: Path) -> None:
        size = len(self.dataset)
        _check_disk_space(path, 4 * size**2)
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": (size, size)}
        lock = threading.Lock()

        def write_band(top: int, band: Floats) -> None:
            with lock:
                file.seek(header_size + top * band[0].nbytes)
                file.write(band.data)

        with open_atomically(path) as file:
            np.lib.format.write_array_header_1_0(file, header)
            header_size = file.tell()
            self._write_bands(write_band, self.plan.jobs)

    def _write_libsvm_text(self, path: Path) -> None:
        """libsvm needs every zero. Nine digits give back the float32."""
        size = len(self.dataset)
        if self.positive is None:
            self.progress.note("Every label is 0. To train on the file, give `topic`.")
        labels = np.zeros(size, int) if self.positive is None else 2 * self.positive - 1
        line = b"%+d 0:%d " + b" ".join(b"%d:%%.9g" % column for column in range(1, size + 1)) + b"\n"
        sample = self.rows.compute_rows(np.linspace(0, size - 1, 8, dtype=np.intp))
        _check_disk_space(path, size * max(len(line % (1, size, *row.tolist())) for row in sample))

        def write_band(top: int, band: Floats) -> None:
            for document, row in enumerate(band, top):
                file.write(line % (labels[document], document + 1, *row.tolist()))

        with open_atomically(path) as file:
            self._write_bands(write_band, jobs=1)  # in order; formatting holds the GIL anyway

    def _write_bands(self, write_band: Callable[[int, Floats], None], jobs: int) -> None:
        """`write_band` takes the first row's index and the values of each band."""
        size = len(self.dataset)

        def process_band(top: int) -> None:
            band = self.rows.compute_rows(np.arange(top, min(top + _BAND_ROWS, size)))
            write_band(top, band)
            advance(len(band))

        with self.progress.task("Gram matrix", size) as advance, limit_blas_threads():
            map_in_parallel(process_band, range(0, size, _BAND_ROWS), jobs)


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _is_npy_gram(file: BinaryIO) -> bool:
    """Whether it is a square float32 array whose first row equals its first column."""
    try:
        array = np.lib.format.open_memmap(file.name, mode="r")
    except ValueError:
        return False
    is_square = array.dtype == np.float32 and array.ndim == 2 and array.shape[0] == array.shape[1] > 0
    return is_square and np.allclose(array[0, :_COMPARED_ENTRIES], array[:_COMPARED_ENTRIES, 0])


def _is_libsvm_gram(file: BinaryIO) -> bool:
    """Whether its first lines have serial numbers and every column, unlike those of an svmlight corpus."""
    lines = [line for _ in range(2) if (line := file.readline(_MAX_LINE_BYTES))]
    return all(
        re.match(rb"[+-][01] 0:%d 1:" % serial, line)
        and all(int(index) == expected for expected, index in enumerate(re.findall(rb" (\d{1,9}):", line)))
        for serial, line in enumerate(lines, 1)
    )


def _check_disk_space(path: Path, size: int) -> None:
    free = shutil.disk_usage(next(filter(Path.exists, path.resolve().parents))).free
    if size > free:
        raise ProbtextError(
            f"{path} would take {format_size(size)}, and its disk has {format_size(free)} free. "
            "Write it elsewhere, or take fewer documents with `first`."
        )
