"""The run directory while a run writes it. Finished cells are reused by the same run, and never mixed."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from probtext.arrays import Mask
from probtext.errors import ProbtextError
from probtext.experiment.cell import StoredCell, create_foreign_cell_error, get_cell_path, load_cell
from probtext.experiment.manifest import CellKey, Manifest, read_manifest
from probtext.experiment.results import Results
from probtext.experiment.scores import format_choices, format_metrics, format_scores, read_scores
from probtext.experiment.tables import ResultTables
from probtext.files import PARTIAL_SUFFIX, format_csv, write_text

_FORMAT_2_OUTPUTS = ("metrics.csv", "choices.csv")
_OUTPUTS = ("scores.csv", "documents.csv", "cells/*.npz", *_FORMAT_2_OUTPUTS)
_SECONDS_BETWEEN_SAVES = 60
_PROBE_TOLERANCE = 1e-5


class RunStore:
    """`manifest` describes the run to be written. A directory with another run's results is refused.

    `reserved_patterns` match the other files that will be written there, such as the report's.
    """

    def __init__(
        self,
        path: Path,
        manifest: Manifest,
        labels: Mapping[str, Mask],
        reserved_patterns: tuple[str, ...] = (),
    ) -> None:
        self.path = path
        self.manifest = manifest.model_copy(deep=True)
        self._labels = labels  # by corpus key: [document, topic]
        self._tables = ResultTables(self.manifest)
        self.stale_paths: dict[Path, str] = {}  # cells to compute again, each with the reason
        self._last_save_time = time.monotonic()
        if path.exists() and not path.is_dir():
            raise ProbtextError(f"{path} is a file. `out` names a directory.")
        earlier = read_manifest(path / "manifest.json") if (path / "manifest.json").exists() else None
        foreign = (
            (*_OUTPUTS, *reserved_patterns) if earlier is None else _FORMAT_2_OUTPUTS * (earlier.format == 1)
        )
        if found := [file for pattern in foreign for file in path.glob(pattern)]:
            raise self._create_refusal(f"{found[0].name}, which no manifest.json there accounts for")
        if earlier:
            self._resume_run(earlier)

    def has_cell(self, key: CellKey) -> bool:
        return key in self._tables.scores

    def start_run(self, ids: Mapping[str, list[str]]) -> None:
        """`ids` has each corpus key's document ids."""
        partial_files = [
            file for d in (self.path, self.path / "cells") for file in d.glob(f".*{PARTIAL_SUFFIX}")
        ]
        for file in (*partial_files, *self.stale_paths):
            file.unlink()
        self.save_tables()
        rows = [(row, name, corpus) for corpus, names in ids.items() for row, name in enumerate(names)]
        width = 3 if any(ids) else 2
        write_text(
            self.path / "documents.csv", format_csv(row[:width] for row in [("row", "id", "corpus"), *rows])
        )

    def store_cell(self, key: CellKey, cell: StoredCell) -> None:
        cell.save(get_cell_path(self.path, key))
        self._register_cell(key, cell)
        if time.monotonic() - self._last_save_time > _SECONDS_BETWEEN_SAVES:
            self.save_tables()

    def add_time(self, name: str, seconds: float) -> None:
        self.manifest.timings[name] = round(self.manifest.timings.get(name, 0) + seconds, 3)

    def save_tables(self) -> Results:
        tables = self._tables
        results = Results(
            self.path, self.manifest, tables.list_scores(), tables.list_metrics(), tables.list_choices()
        )
        write_text(self.path / "manifest.json", self.manifest.to_json())
        if results.scores or self.stale_paths:
            write_text(self.path / "metrics.csv", format_metrics(results.metrics))
            write_text(self.path / "choices.csv", format_choices(results.choices))
            write_text(self.path / "scores.csv", format_scores(results.scores))
        self._last_save_time = time.monotonic()
        return results

    def _resume_run(self, earlier: Manifest) -> None:
        finished = [key for key in earlier.iterate_cell_keys() if get_cell_path(self.path, key).exists()]
        if not finished and not (self.path / "scores.csv").exists():
            return
        if difference := _find_difference(self.manifest, earlier):
            raise self._create_refusal(f"the results of a run with another {difference}")
        planned = set(self.manifest.iterate_cell_keys())
        for key in finished or earlier.iterate_cell_keys():
            if key not in planned:
                example = f"{key.kernel} on {key.topic} of {earlier.find_corpus(key.corpus).name}"
                raise self._create_refusal(f"results that this config leaves out, such as {example}")
        self.manifest.timings, self.manifest.device = earlier.timings, earlier.device
        self.manifest.created_format = earlier.created_format

        listed_counts = defaultdict(list)
        if earlier.created_format == 1 and (self.path / "scores.csv").exists():
            for score in read_scores(self.path / "scores.csv"):
                listed_counts[score.corpus, score.kernel, score.train_size, score.topic].append(
                    [score.tp, score.fp, score.fn]
                )
        stale_groups = _find_stale_groups(self.manifest, earlier)
        for key in finished:
            path = get_cell_path(self.path, key)
            if key[:2] in stale_groups:
                self.stale_paths[path] = stale_groups[key[:2]]
                continue
            cell = load_cell(self.path, self.manifest, key)
            if not str(cell.digest) and not self._is_own_format_1_cell(key, cell, listed_counts.get(key)):
                raise create_foreign_cell_error(path, key)
            self._register_cell(key, cell)

    def _is_own_format_1_cell(
        self, key: CellKey, cell: StoredCell, listed_counts: list[list[int]] | None
    ) -> bool:
        """It has no digest, but its counts were written to scores.csv with it."""
        column = list(self.manifest.find_corpus(key.corpus).topic_counts).index(key.topic)
        return (
            self.manifest.created_format == 1
            and np.array_equal(cell.positive, self._labels[key.corpus][:, column])
            and (listed_counts is None or sorted(listed_counts) == sorted(cell.confusion.tolist()))
        )

    def _register_cell(self, key: CellKey, cell: StoredCell) -> None:
        if not self.has_cell(key):
            self.manifest.folds_without_libsvm += int((~cell.by_libsvm).sum())
        self._tables.add_cell(key, cell)

    def _create_refusal(self, contents: str) -> ProbtextError:
        return ProbtextError(f"{self.path} holds {contents}. Give another `out`, or delete that directory.")


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Keep other runs out of the directory. The system releases the lock if this process dies."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock").acquire(blocking=False)
    except Timeout:
        raise ProbtextError(
            f"Another run is writing to {path}. Wait for it, or give another `out`."
        ) from None
    except OSError as error:
        raise ProbtextError(f"Cannot write to {path}: {error.strerror}.") from None
    with lock:
        yield


def _find_difference(current: Manifest, earlier: Manifest) -> str | None:
    """The first thing that both runs have, that scores depend on, and that differs."""
    ours, theirs = _collect_identity(current), _collect_identity(earlier)
    for name in (name for name in theirs if name in ours):
        if isinstance(ours[name], np.ndarray):
            tolerance = _PROBE_TOLERANCE * np.abs(theirs[name]).max()
            if ours[name].shape != theirs[name].shape or np.abs(ours[name] - theirs[name]).max() > tolerance:
                return name
        elif ours[name] != theirs[name]:
            return name
    return None


def _collect_identity(manifest: Manifest) -> dict[str, Any]:
    identity = manifest.collect_shared_settings()
    for kernel in manifest.kernels:
        identity[f"definition of {kernel.label}"] = kernel.definition
        identity[f"version of the code of {kernel.label}"] = kernel.code
    for corpus in manifest.corpora:
        name = f"corpus {manifest.get_corpus_key(corpus)}".strip()
        identity[name] = corpus.fingerprint, corpus.test_documents
        for label, digest in corpus.view_digests.items():
            identity[f"{name} in the features of {label}"] = digest
        for label, probe in corpus.plugin_probes.items():
            difference = f"version of the code of {label}: it computes other values on the {name}"
            identity[difference] = np.array(probe)
    return identity


def _find_stale_groups(current: Manifest, earlier: Manifest) -> dict[tuple[str, str], str]:
    """The (corpus key, kernel) pairs whose cells must be computed again, each with the reason."""
    earlier_corpora = {earlier.get_corpus_key(corpus): corpus for corpus in earlier.corpora}
    reasons = {}
    for corpus in current.corpora:
        if before := earlier_corpora.get(key := current.get_corpus_key(corpus)):
            for label in corpus.plugin_probes.keys() - before.plugin_probes.keys():
                reasons[key, label] = "format 1 did not record what a plug-in kernel computed"
            if current.protocol == "standard" and corpus.topics_digest != before.topics_digest:
                for kernel in current.kernels:
                    reasons[key, kernel.label] = "under the standard protocol a new topic affects the others"
    return reasons
