"""What the inner folds selected, and how the scores depend on C and on swept parameters."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np

from probtext.arrays import Doubles
from probtext.experiment.manifest import KernelRecord
from probtext.experiment.scores import CellScores
from probtext.report.blocks import Entry, Plot, Row, Table
from probtext.report.overview import create_interval_point, describe_intervals
from probtext.report.plots import CurvePanel, Point, draw_curves
from probtext.report.summary import Summary
from probtext.report.topics import create_cell_table
from probtext.report.wording import format_count

_MAX_CURVES = 12  # with more kernels, each sweep is one curve


def _list_searches(summary: Summary) -> list[tuple[str, CellScores]]:
    """(kernel, cell) for each separate choice of C."""
    if not summary.has_shared_choices:
        return [(kernel, cell) for (kernel, _), cell in summary.cells.items()]
    return list({kernel: cell for (kernel, _), cell in summary.cells.items()}.items())


def _find_grid_edge(grid: Sequence[float], C: float) -> str:
    """The name of the edge that `C` is on, or an empty string. scores.csv holds `C` rounded."""
    if len(grid) == 1:
        return ""
    return "smallest" if (grid[0] + grid[1]) / 2 > C else "largest" if (grid[-2] + grid[-1]) / 2 < C else ""


def describe_grid_edges(summary: Summary) -> str:
    grid = summary.grid
    counts = Counter(_find_grid_edge(grid, s.C) for _, cell in _list_searches(summary) for s in cell.folds)
    edges = [
        f"the {edge}, {C:g}, in {counts[edge]:,}"
        for edge, C in (("smallest", grid[0]), ("largest", grid[-1]))
        if counts[edge]
    ]
    if not edges:
        return ""
    return (
        f"C was on the grid's edge: {' and '.join(edges)} of {format_count(counts.total(), 'fold')}. "
        "A wider evaluation.C may do better there; ties go to the smallest."
    )


def create_c_table(summary: Summary) -> Table:
    def create_entry(cell: CellScores) -> Entry:
        values = sorted(score.C for score in cell.folds)
        return Entry(
            f"{median_low(values):g}",
            interval=f"{values[0]:g}–{values[-1]:g}" if values[0] != values[-1] else "",
            mark="*" * any(_find_grid_edge(summary.grid, C) for C in (values[0], values[-1])),
        )

    title = f"The chosen C on {summary.corpus_description}: median and range over {summary.fold_description}"
    notes = [f"The grid is {', '.join(f'{C:g}' for C in summary.grid)}."]
    if edge_note := describe_grid_edges(summary):
        notes.append(f"* {edge_note}")
    if not summary.has_shared_choices:
        return create_cell_table(summary, title, create_entry, notes)
    rows = [Row(kernel, [create_entry(cell)]) for kernel, cell in _list_searches(summary)]
    return Table(title, "kernel", ["C"], rows, notes)


def create_tuning_table(summary: Summary) -> Table | None:
    """Under each tuned kernel, the candidates that were chosen, with their folds and those folds' C."""
    rows = []
    for (kernel, topic), choices in summary.choices.items():
        by_candidate = defaultdict(list)
        for choice in choices:
            by_candidate[choice.candidate].append(choice)
        if any(by_candidate):
            rows.append(Row(f"{kernel} on {topic}" if topic else kernel, [Entry(), Entry()]))
            for candidate, group in sorted(by_candidate.items(), key=lambda item: -len(item[1])):
                folds, values = ", ".join(str(c.fold) for c in group), ", ".join(f"{c.C:g}" for c in group)
                rows.append(Row(candidate, [Entry(folds), Entry(values)], is_nested=True))
    if not rows:
        return None
    title = f"What each fold chose for the tuned kernels on {summary.corpus_description}"
    notes = ["Each fold chose from its own training documents. Folds are numbered as in choices.csv."]
    return Table(title, "kernel and choice", ["folds", "C"], rows, notes)


def create_sweep_plot(summary: Summary, name: str) -> Plot | None:
    metric = summary.primary_metric
    sweeps: dict[tuple[str, str], dict[float, Point]] = defaultdict(dict)
    for kernel in summary.finished_kernels:
        for parameter in _list_numeric_parameters(kernel):
            point = create_interval_point(summary, kernel.label, metric)
            sweeps[parameter, _describe_sweep(kernel, [parameter])][kernel.parameters[parameter]] = point
    curves: dict[str, dict[str, dict[float, Point]]] = defaultdict(dict)
    for (parameter, label), points in sweeps.items():
        if len(points) > 1:
            curves[parameter][label] = points
    if not curves:
        return None
    panels = [CurvePanel("", parameter, curves[parameter]) for parameter in curves]
    title = f"Held-out {metric.value} against each swept parameter, on {summary.corpus_description}"
    draw = partial(draw_curves, y_label=f"{metric.value} (%)", panels=panels)
    return Plot(name, title, f"Bars are {describe_intervals([summary])}", draw)


def create_c_plot(summary: Summary, name: str) -> Plot | None:
    is_pooled = len(summary.kernels) > _MAX_CURVES
    inner_scores: dict[str, list[Any]] = defaultdict(list)  # by label: [search, fold, C]
    for kernel in summary.finished_kernels:
        keys = [(kernel.label, topic) for topic in summary.choice_topics]
        if all(key in summary.choices for key in keys):
            label = _describe_sweep(kernel, _list_numeric_parameters(kernel)) if is_pooled else kernel.label
            inner_scores[label] += [[choice.inner_scores for choice in summary.choices[key]] for key in keys]
    if not inner_scores or len(summary.grid) == 1:
        return None
    curves = {
        label: dict(zip(summary.grid, map(_create_deviation_point, np.mean(scores, axis=0).T), strict=True))
        for label, scores in inner_scores.items()
    }
    score_name = "mean of micro-F1 and macro-F1" if summary.has_shared_choices else "macro-F1"
    caption = (
        f"The {score_name} in the inner folds, which chooses C{', averaged over each sweep' * is_pooled}. "
        + f"Bars are standard deviations over {summary.fold_description}. " * (summary.fold_count > 1)
        + "A C that could not win may have been solved only approximately."
    )
    draw = partial(draw_curves, y_label="inner F1 (%)", panels=[CurvePanel("", "C", curves)])
    return Plot(name, f"Inner F1 against C, on {summary.corpus_description}", caption, draw)


def _create_deviation_point(values: Doubles) -> Point:
    mean = float(values.mean())
    return Point.from_deviation(mean, float(values.std(ddof=1))) if len(values) > 1 else Point(mean)


def _list_numeric_parameters(kernel: KernelRecord) -> list[str]:
    tuned = kernel.parameters.get("tune", {})
    return [
        name for name, value in kernel.parameters.items() if type(value) in (int, float) and name not in tuned
    ]


def _describe_sweep(kernel: KernelRecord, swept_parameters: Sequence[str]) -> str:
    """A label that the kernels share which differ only in `swept_parameters`."""
    parameters: dict[str, Any] = kernel.parameters
    if not swept_parameters:
        return kernel.label
    tuned = parameters.get("tune", {})
    values = parameters | parameters.get("features", {}) | dict.fromkeys(tuned, "tuned")
    omitted = {*swept_parameters, "label", "tune", *["features"] * ("features" not in tuned)}
    return ", ".join(
        [kernel.name, *(f"{name}={value}" for name, value in values.items() if name not in omitted)]
    )
