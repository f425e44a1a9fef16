"""The results of a run, as a runner returns them or as they are read from its directory."""

__lazy_modules__ = ["pandas"]

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from probtext.errors import ProbtextError
from probtext.experiment.cell import StoredCell, get_cell_path, load_cell
from probtext.experiment.manifest import CellKey, Manifest, read_manifest
from probtext.experiment.scores import (
    PART_COLUMNS,
    SCORE_COLUMNS,
    CellScores,
    Choice,
    FoldScore,
    MetricScore,
    group_scores,
    read_choices,
    read_metrics,
    read_scores,
)
from probtext.experiment.tables import ResultTables
from probtext.settings import suggest_choices


@dataclass(frozen=True, repr=False)
class Results:
    """`kernels`, `topics`, `f1` and `cell` describe one corpus at its largest train size: see `select`."""

    folder: Path
    manifest: Manifest
    scores: list[FoldScore]
    metrics: list[MetricScore]
    choices: list[Choice]

    def __repr__(self) -> str:
        extent = f"{len(self.corpora)} corpora" if len(self.corpora) > 1 else f"{len(self.topics)} topics"
        return f"<Results in {self.folder}: {len(self.kernels)} kernels, {extent}>"

    def _repr_html_(self) -> str:
        """For notebooks: the mean of each metric over the folds."""
        if not self.metrics:
            table = self.to_frame().pivot_table("f1", "kernel", "topic", sort=False)
        else:
            table = pd.DataFrame(self.metrics).pivot_table(
                "value", ["corpus", "train_size", "kernel"], "metric", sort=False
            )
        return str(table.to_html(float_format="{:.1f}".format))

    @property
    def corpora(self) -> list[str]:
        return [corpus.name for corpus in self.manifest.corpora]

    @property
    def kernels(self) -> list[str]:
        labels = [kernel.label for kernel in self.manifest.kernels]
        return [
            label for label in labels if any(label not in c.skipped_kernels for c in self.manifest.corpora)
        ]

    @property
    def topics(self) -> list[str]:
        return list(dict.fromkeys(topic for corpus in self.manifest.corpora for topic in corpus.topic_counts))

    @property
    def missing(self) -> list[tuple[str, str]]:
        """The (kernel, topic) pairs that are unfinished on some corpus or train size."""
        finished = set(map(_get_cell_key, self.scores))
        keys = self.manifest.iterate_cell_keys()
        return list(dict.fromkeys((key.kernel, key.topic) for key in keys if key not in finished))

    def select(self, corpus: str | None = None, train_size: str | int | None = None) -> Self:
        """One corpus at one train size. The defaults are the only corpus and the largest size."""
        name = self.corpora[0] if corpus is None and len(self.corpora) == 1 else corpus
        if name not in self.corpora:
            raise ProbtextError(
                f"Select one of the run's corpora. {suggest_choices(name or '', self.corpora)}"
            )
        record = self.manifest.corpora[self.corpora.index(name)]
        size = record.train_sizes[-1] if train_size is None else str(train_size)
        if size not in record.train_sizes:
            raise ProbtextError(
                f"{name} has no train size {size}. {suggest_choices(size, record.train_sizes)}"
            )
        key = self.manifest.get_corpus_key(record)
        return replace(
            self,
            manifest=self.manifest.model_copy(
                update={"corpora": [record.model_copy(update={"train_sizes": [size]})]}
            ),
            scores=[score for score in self.scores if (score.corpus, score.train_size) == (key, size)],
            metrics=[metric for metric in self.metrics if (metric.corpus, metric.train_size) == (name, size)],
            choices=[choice for choice in self.choices if (choice.corpus, choice.train_size) == (key, size)],
        )

    @cached_property
    def cell_scores(self) -> dict[tuple[str, str], CellScores]:
        """By (kernel, topic)."""
        return group_scores(self.select().scores)

    def f1(self, kernel: str, topic: str) -> float:
        """The mean F1 over the outer folds, in percent."""
        self._check_names(kernel, topic)
        return self.cell_scores[kernel, topic].f1

    def cell(self, kernel: str, topic: str) -> StoredCell:
        """Everything that is stored of a kernel on a topic, the held-out decision values included."""
        self._check_names(kernel, topic)
        return load_cell(self.folder, self.manifest, self._create_cell_key(kernel, topic))

    def get_cell_path(self, kernel: str, topic: str) -> Path:
        """The file may be absent: a run directory can be shared without its `cells`."""
        return get_cell_path(self.folder, self._create_cell_key(kernel, topic))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of `scores`, with its counts, F1, precision and recall."""
        columns = [*PART_COLUMNS, *SCORE_COLUMNS, "precision", "recall"]
        frame = pd.DataFrame(
            [[getattr(score, name) for name in columns] for score in self.scores], columns=columns
        )
        frame["corpus"] = frame["corpus"].replace("", self.corpora[0])
        return frame

    def _create_cell_key(self, kernel: str, topic: str) -> CellKey:
        corpus = self.manifest.corpus if len(self.corpora) == 1 else self.select().manifest.corpus
        return CellKey(self.manifest.get_corpus_key(corpus), kernel, corpus.train_sizes[-1], topic)

    def _check_names(self, kernel: str, topic: str) -> None:
        if (kernel, topic) in self.cell_scores:
            return
        for kind, name, choices in (("kernel", kernel, self.kernels), ("topic", topic, self.topics)):
            if name not in choices:
                raise ProbtextError(f"The run has no {kind} {name!r}. {suggest_choices(name, choices)}")
        raise ProbtextError(f"{kernel} on {topic} is not finished. Resume the run.")


def read_results(folder: str | Path) -> Results:
    directory = Path(folder)
    if not (directory / "manifest.json").is_file():
        raise ProbtextError(f"{directory} is not a run directory: it has no manifest.json.")
    manifest = read_manifest(directory / "manifest.json")

    def read_table[Row](name: str, read: Callable[[Path], list[Row]]) -> list[Row]:
        return read(directory / name) if (directory / name).exists() else []

    scores = read_table("scores.csv", read_scores)
    metrics = read_table("metrics.csv", read_metrics) if manifest.format > 1 else []
    choices = read_table("choices.csv", read_choices) if manifest.format > 1 else []
    listed = set(map(_get_cell_key, scores))
    paths = {key: get_cell_path(directory, key) for key in manifest.iterate_cell_keys()}
    unlisted = {key for key, path in paths.items() if key not in listed and path.exists()}
    if unlisted or not choices:  # the run is in progress or was killed, or has format 1
        tables = ResultTables(manifest)
        for key in (key for key, path in paths.items() if path.exists()):
            tables.add_cell(key, load_cell(directory, manifest, key))
        scores += [score for score in tables.list_scores() if _get_cell_key(score) in unlisted]
        metrics, choices = tables.list_metrics(), tables.list_choices()
    return Results(directory, manifest, scores, metrics, choices)


def _get_cell_key(score: FoldScore) -> CellKey:
    return CellKey(score.corpus, score.kernel, score.train_size, score.topic)
