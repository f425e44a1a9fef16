"""One finished kernel and topic, as a file of arrays in the run directory's `cells`."""

import hashlib
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Doubles, Floats, Indices, Mask
from probtext.errors import ProbtextError
from probtext.experiment.manifest import CellKey, Manifest
from probtext.experiment.settings import ALL
from probtext.files import open_atomically
from probtext.metrics.confusion import ConfusionTable


class FoldResult(NamedTuple):
    """One topic on one outer fold."""

    C: float
    candidate: str
    inner_scores: list[float]
    by_libsvm: bool
    held_out_rows: Indices
    decision_values: Floats  # of those rows, less the topic's threshold
    predicted: Mask


@dataclass(frozen=True, eq=False)
class StoredCell:
    C: Doubles  # [fold]
    candidate: NDArray[np.str_]  # [fold]
    confusion: NDArray[np.int64]  # [fold, (tp, fp, fn)]
    inner_f1: Doubles  # [fold, C]
    by_libsvm: Mask  # [fold]
    positive: Mask  # [document]
    fold: NDArray[np.int16]  # [repeat, document]: the fold that held the document out, or -1
    decision_values: Floats  # [repeat, document]; NaN where the fold is -1
    predicted: Mask  # [repeat, document]
    digest: NDArray[np.str_]  # `Manifest.compute_cell_digest`; empty in format 1

    @classmethod
    def from_folds(
        cls, results: Sequence[FoldResult], positive: Mask, repeat_count: int, digest: str
    ) -> Self:
        shape = (repeat_count, len(positive))
        fold = np.full(shape, -1, np.int16)
        values = np.full(shape, np.nan, np.float32)
        predicted = np.zeros(shape, bool)
        confusion = []
        for index, result in enumerate(results):
            repeat, rows = index * repeat_count // len(results), result.held_out_rows
            fold[repeat, rows] = index
            values[repeat, rows] = result.decision_values
            predicted[repeat, rows] = result.predicted
            table = ConfusionTable.from_predictions(result.predicted[:, None], positive[rows, None])
            confusion.append(table.counts[0])
        return cls(
            C=np.array([result.C for result in results]),
            candidate=np.array([result.candidate for result in results]),
            confusion=np.array(confusion),
            inner_f1=np.array([result.inner_scores for result in results]),
            by_libsvm=np.array([result.by_libsvm for result in results]),
            positive=positive,
            fold=fold,
            decision_values=values,
            predicted=predicted,
            digest=np.array(digest),
        )

    def save(self, path: Path) -> None:
        with open_atomically(path) as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with _open_cell(path) as file:
            arrays = dict(file)
            if "digest" not in arrays:  # format 1
                arrays["candidate"], arrays["digest"] = np.full(len(arrays["C"]), ""), np.array("")
                arrays["predicted"] = arrays["decision_values"] > 0
            return cls(**arrays)


@contextmanager
def _open_cell(path: Path) -> Iterator[Mapping[str, Any]]:
    try:
        with np.load(path) as file:
            yield file
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise ProbtextError(f"{path} is damaged. Delete it, and the same run computes it again.") from None


def load_cell(directory: Path, manifest: Manifest, key: CellKey) -> StoredCell:
    """A cell of the run that `manifest` describes. A file copied from another cell or run is refused."""
    cell = StoredCell.load(path := get_cell_path(directory, key))
    if str(cell.digest) not in ("", manifest.compute_cell_digest(key)):
        raise create_foreign_cell_error(path, key)
    return cell


def load_cell_predictions(directory: Path, manifest: Manifest, key: CellKey) -> tuple[Mask, Mask]:
    """Only `positive` and `predicted`, which is faster than `load_cell`. Format 1 is not supported."""
    with _open_cell(path := get_cell_path(directory, key)) as file:
        digest, positive, predicted = file["digest"], file["positive"], file["predicted"]
    if str(digest) != manifest.compute_cell_digest(key):
        raise create_foreign_cell_error(path, key)
    return positive, predicted


def create_foreign_cell_error(path: Path, key: CellKey) -> ProbtextError:
    return ProbtextError(
        f"{path} does not hold this run's results for {key.kernel} on {key.topic}. "
        "Delete it, and the same run computes it again."
    )


def get_cell_path(directory: Path, key: CellKey) -> Path:
    """A readable name, and a digest that distinguishes what the name cannot."""
    parts = [key.kernel, key.topic]
    parts += [key.corpus, key.train_size] if key.corpus or key.train_size != ALL else []
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", " ".join(parts))[:80].strip("-.")
    digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]
    return directory / "cells" / f"{readable}-{digest}.npz"
