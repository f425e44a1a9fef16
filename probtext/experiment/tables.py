"""Deriving the rows of the result tables from cells."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from probtext.experiment.cell import StoredCell
from probtext.experiment.manifest import CellKey, Manifest
from probtext.experiment.scores import Choice, FoldScore, MetricScore
from probtext.metrics.classification import compute_average_precision, compute_metrics
from probtext.metrics.confusion import ConfusionTable

_INNER_SCORE_DECIMALS = 8


class ResultTables:
    """Holds a few numbers for each fold of each cell, and none of its per-document arrays."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.scores: dict[CellKey, list[FoldScore]] = {}
        self._choices: dict[CellKey, list[Choice]] = {}
        self._average_precisions: dict[CellKey, list[float]] = {}
        self._held_out_counts: dict[str, list[int]] = {}  # by corpus; topics share folds where this is read

    def add_cell(self, key: CellKey, cell: StoredCell) -> None:
        corpus, kernel, size, topic = key
        folds = list(enumerate(cell.C.tolist()))
        self.scores[key] = [
            FoldScore(
                *cell.confusion[fold].tolist(),
                kernel=kernel,
                topic=topic,
                fold=fold,
                C=C,
                corpus=corpus,
                train_size=size,
            )
            for fold, C in folds
        ]
        choice_key = key if self._manifest.protocol == "paper" else key._replace(topic="")
        inner_scores = cell.inner_f1.round(_INNER_SCORE_DECIMALS).tolist()
        self._choices[choice_key] = [
            Choice(*choice_key, fold, C, str(cell.candidate[fold]), tuple(inner_scores[fold]))
            for fold, C in folds
        ]
        entries = [np.nonzero(cell.fold == fold) for fold, _ in folds]
        self._average_precisions[key] = [
            compute_average_precision(cell.decision_values[repeats, rows], cell.positive[rows])
            for repeats, rows in entries
        ]
        self._held_out_counts[corpus] = [len(rows) for _, rows in entries]

    def list_scores(self) -> list[FoldScore]:
        return [score for key in self._manifest.iterate_cell_keys() for score in self.scores.get(key, [])]

    def list_choices(self) -> list[Choice]:
        keys = (
            either for key in self._manifest.iterate_cell_keys() for either in (key, key._replace(topic=""))
        )
        return [choice for key in dict.fromkeys(keys) for choice in self._choices.get(key, [])]

    def list_metrics(self) -> list[MetricScore]:
        """For each corpus, kernel and train size that has every topic."""
        groups = defaultdict(list)
        for key in self._manifest.iterate_cell_keys():
            groups[key[:3]].append(key)
        complete = (keys for keys in groups.values() if all(key in self.scores for key in keys))
        return [metric for keys in complete for metric in self._iterate_metrics(keys)]

    def _iterate_metrics(self, keys: list[CellKey]) -> Iterator[MetricScore]:
        corpus_key, kernel, size, _ = keys[0]
        corpus = self._manifest.find_corpus(corpus_key)
        has_accuracy = corpus.is_single_label and self._manifest.protocol == "standard"
        for fold, scores in enumerate(zip(*(self.scores[key] for key in keys), strict=True)):
            table = ConfusionTable(np.array([(score.tp, score.fp, score.fn) for score in scores]))
            precisions = [self._average_precisions[key][fold] for key in keys]
            document_count = self._held_out_counts[corpus_key][fold] if has_accuracy else None
            for metric, value in compute_metrics(table, precisions, document_count).items():
                yield MetricScore(corpus.name, kernel, size, fold, metric, value)
