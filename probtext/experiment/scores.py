"""A run's three result tables: scores.csv, metrics.csv and choices.csv."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from probtext.datasets import read_table_rows
from probtext.errors import ProbtextError
from probtext.experiment.settings import ALL
from probtext.files import format_csv, unescape_csv_cell
from probtext.metrics.confusion import ConfusionCounts

SCORE_COLUMNS = ("kernel", "topic", "fold", "C", "tp", "fp", "fn", "f1")
PART_COLUMNS = ("corpus", "train_size")  # follow those in a run with several corpora or train sizes
METRIC_COLUMNS = ("corpus", "kernel", "train_size", "fold", "metric", "value")
CHOICE_COLUMNS = ("corpus", "kernel", "train_size", "topic", "fold", "C", "candidate", "inner_scores")
_F1_ROUNDING = 0.501  # a spreadsheet may show F1 as a whole number
_MAX_COUNT = 1e15


@dataclass(frozen=True, kw_only=True)
class FoldScore(ConfusionCounts):
    """One kernel on one topic and outer fold. `corpus` is empty unless the run has `corpora`."""

    kernel: str
    topic: str
    fold: int
    C: float
    corpus: str = ""
    train_size: str = ALL

    @property
    def key(self) -> tuple[str, str, int]:
        return self.kernel, self.topic, self.fold


@dataclass(frozen=True)
class MetricScore:
    """One metric over all topics of one outer fold, in percent."""

    corpus: str
    kernel: str
    train_size: str
    fold: int
    metric: str
    value: float


@dataclass(frozen=True)
class Choice:
    """What the inner folds selected for one outer fold. `topic` is empty if all topics share the choice."""

    corpus: str
    kernel: str
    train_size: str
    topic: str
    fold: int
    C: float
    candidate: str  # the kernel's label with its tuned values filled in; empty if nothing is tuned
    inner_scores: tuple[float, ...]  # of that candidate along the grid; a pruned C's is approximate


@dataclass(frozen=True)
class CellScores:
    """One kernel on one topic: an entry of the results table."""

    folds: tuple[FoldScore, ...]

    @property
    def f1(self) -> float:
        return statistics.fmean(fold.f1 for fold in self.folds)

    @property
    def sd(self) -> float:
        return statistics.stdev(fold.f1 for fold in self.folds) if len(self.folds) > 1 else 0.0


def group_scores(scores: Iterable[FoldScore]) -> dict[tuple[str, str], CellScores]:
    """The scores of one corpus and train size by (kernel, topic), in order of first appearance."""
    groups = defaultdict(list)
    for score in scores:
        groups[score.kernel, score.topic].append(score)
    return {
        key: CellScores(tuple(sorted(folds, key=lambda score: score.fold))) for key, folds in groups.items()
    }


def format_scores(scores: Sequence[FoldScore]) -> str:
    rows = [
        (s.kernel, s.topic, s.fold, f"{s.C:.12g}", s.tp, s.fp, s.fn, f"{s.f1:.2f}", s.corpus, s.train_size)
        for s in scores
    ]
    width = None if any(score.corpus or score.train_size != ALL for score in scores) else len(SCORE_COLUMNS)
    return format_csv(row[:width] for row in [SCORE_COLUMNS + PART_COLUMNS, *rows])


def format_metrics(metrics: Iterable[MetricScore]) -> str:
    return format_csv([METRIC_COLUMNS, *map(astuple, metrics)])


def format_choices(choices: Iterable[Choice]) -> str:
    rows = (
        (*astuple(choice)[:5], f"{choice.C:.12g}", choice.candidate, " ".join(map(str, choice.inner_scores)))
        for choice in choices
    )
    return format_csv([CHOICE_COLUMNS, *rows])


def read_scores(path: Path) -> list[FoldScore]:
    """The rows of a scores file, as written or as a spreadsheet saved it again."""
    scores = []
    first_lines: dict[tuple[object, ...], int] = {}
    for line, row in read_table_rows(path, SCORE_COLUMNS, PART_COLUMNS):
        with _locate_errors(path, line):
            score = _parse_score(row)
        if (first := first_lines.setdefault((score.corpus, score.train_size, *score.key), line)) != line:
            raise ProbtextError(
                f"{path}, line {line}: fold {score.fold} of {score.kernel} on {score.topic} "
                f"is already on line {first}. Keep one of the two."
            )
        scores.append(score)
    return scores


def read_metrics(path: Path) -> list[MetricScore]:
    metrics = []
    for line, row in read_table_rows(path, METRIC_COLUMNS):
        corpus, kernel, size, _, metric, _ = (unescape_csv_cell(row[column]) for column in METRIC_COLUMNS)
        with _locate_errors(path, line):
            fold, value = _parse_count(row, "fold"), _parse_number(row, "value")
        metrics.append(MetricScore(corpus, kernel, size, fold, metric, value))
    return metrics


def read_choices(path: Path) -> list[Choice]:
    choices = []
    for line, row in read_table_rows(path, CHOICE_COLUMNS):
        cells = (unescape_csv_cell(row[column]) for column in CHOICE_COLUMNS)
        corpus, kernel, size, topic, _, _, candidate, inner_text = cells
        with _locate_errors(path, line):
            fold, C = _parse_count(row, "fold"), _parse_number(row, "C")
            inner_scores = tuple(map(float, inner_text.split()))
        choices.append(Choice(corpus, kernel, size, topic, fold, C, candidate, inner_scores))
    return choices


@contextmanager
def _locate_errors(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ProbtextError(f"{path}, line {line}: {error}.") from None


def _parse_score(row: Mapping[str, str]) -> FoldScore:
    if empty := [column for column in SCORE_COLUMNS if not row[column]]:
        raise ValueError(f"{empty[0]} is empty")
    kernel, topic, corpus = (
        unescape_csv_cell(row.get(column, "")) for column in ("kernel", "topic", "corpus")
    )
    fold, tp, fp, fn = (_parse_count(row, column) for column in ("fold", "tp", "fp", "fn"))
    C, size = _parse_number(row, "C"), row.get("train_size") or ALL
    score = FoldScore(tp, fp, fn, kernel=kernel, topic=topic, fold=fold, C=C, corpus=corpus, train_size=size)
    if abs(_parse_number(row, "f1") - score.f1) > _F1_ROUNDING:
        raise ValueError(
            f"f1 is {row['f1']}, but tp, fp and fn give {score.f1:.2f}. Correct one or the other"
        )
    return score


def _parse_number(row: Mapping[str, str], column: str) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(row[column].replace(",", "."))) < math.inf:
            return number
    raise ValueError(f"{column} should be a number, 0 or more, not {row[column]!r:.40}")


def _parse_count(row: Mapping[str, str], column: str) -> int:
    number = _parse_number(row, column)
    if not number.is_integer() or number > _MAX_COUNT:
        raise ValueError(f"{column} should be a whole number of at most 15 digits, not {row[column]!r:.40}")
    return int(number)
