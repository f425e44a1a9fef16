"""Running experiments in tests."""

from dataclasses import fields

import numpy as np

from probtext.api import prepare_run
from probtext.backends.devices import Resources
from probtext.experiment.cell import load_cell
from probtext.progress import SILENT, Progress
from tests.stories import generate_single_label_stories, generate_stories, write_stories


class RecordingProgress(Progress):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


def run_experiment(
    config, out, corpus=None, test=None, overrides=None, scheduler=None, progress=SILENT, **resources
):
    """`probtext.run` without the report, which takes longer than a small experiment."""
    experiment = prepare_run(
        config, corpus, test, out, overrides, Resources(**resources), scheduler, progress
    )
    with experiment.run() as results:
        return results


def assert_results_equal(actual, expected):
    """Every table and every stored array, bit for bit."""
    assert (actual.scores, actual.metrics) == (expected.scores, expected.metrics)
    assert actual.choices == expected.choices
    for key in expected.manifest.iterate_cell_keys():
        cells = [load_cell(results.folder, results.manifest, key) for results in (actual, expected)]
        for field in fields(cells[0]):
            np.testing.assert_array_equal(*(getattr(cell, field.name) for cell in cells), err_msg=field.name)


def write_corpora_config(directory, protocol):
    """A config with two train sizes and two corpora, of which one has single labels and a test corpus."""
    single_label_stories = generate_single_label_stories(150)
    paths = [
        str(write_stories(directory / f"{index}.csv", stories))
        for index, stories in enumerate(
            [generate_stories(120), single_label_stories[:120], single_label_stories[110:]]
        )
    ]
    return {
        "corpora": {"folds": {"source": paths[0]}, "fixed": {"source": paths[1], "test": paths[2]}},
        "kernels": [
            "linear",
            {"name": "sum", "kernels": ["k2", "k1"], "tune": {"weights": [[1, 0], [1, 1]]}},
        ],
        "evaluation": {"protocol": protocol, "C": [1, 30], "train_sizes": [40, "all"]},
    }
