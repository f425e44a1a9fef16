"""One kernel's held-out predictions for every topic, from a run's `cells`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from probtext.arrays import Indices
from probtext.experiment.cell import get_cell_path, load_cell_predictions
from probtext.experiment.results import Results


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each matrix is boolean [topic, held-out document]."""

    labels: csr_array
    by_repeat: list[csr_array]


def load_predictions(results: Results, kernel: str) -> Predictions | None:
    """None if a cell's file is absent. `results` is the value of `Results.select`."""
    directory, manifest, corpus = results.folder, results.manifest, results.manifest.corpus
    keys = [key for key in manifest.iterate_cell_keys() if key.kernel == kernel]
    if not all(get_cell_path(directory, key).exists() for key in keys):
        return None
    held_out_count = corpus.test_documents or corpus.documents  # test documents are the last rows
    indices = [  # [topic][the labels, then each repeat]
        [np.flatnonzero(mask[-held_out_count:]) for mask in (positive, *predicted)]
        for positive, predicted in (load_cell_predictions(directory, manifest, key) for key in keys)
    ]
    labels, *by_repeat = (_build_matrix(rows, held_out_count) for rows in zip(*indices, strict=True))
    return Predictions(labels, by_repeat)


def _build_matrix(row_indices: Sequence[Indices], column_count: int) -> csr_array:
    starts = np.cumsum([0, *map(len, row_indices)])
    data = np.ones(starts[-1], bool)
    return csr_array((data, np.concatenate(row_indices), starts), shape=(len(row_indices), column_count))
