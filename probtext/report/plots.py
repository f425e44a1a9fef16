"""The kinds of chart. Each function draws onto an empty figure."""

__lazy_modules__ = ["matplotlib.axes", "matplotlib.figure", "matplotlib.ticker", "probtext.report.canvas"]

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from probtext.arrays import Doubles, Indices
from probtext.report.canvas import (
    GRID_COLOUR,
    LINE_HEIGHT,
    PADDING,
    WIDTH,
    Margins,
    create_panels,
    get_series_style,
    measure_width,
    shorten_label,
    wrap_label,
)

_MAX_INTERVAL_COLUMNS = 3
_KERNEL_LABEL_WIDTH = 44  # characters
_TOPIC_LABEL_WIDTH = 40
_MIN_LOG_SCALE_RATIO = 20
_TITLE_MARGIN = 0.26


class Point(NamedTuple):
    """A percentage and the ends of its error bar. NaN is not drawn."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def from_deviation(cls, mean: float, deviation: float) -> "Point":
        return cls(mean, mean - deviation, mean + deviation)


@dataclass(frozen=True)
class IntervalPanel:
    title: str
    x_label: str
    points: Mapping[str, Point]  # by kernel
    baseline: str


@dataclass(frozen=True)
class CurvePanel:
    title: str
    x_label: str
    curves: Mapping[str, Mapping[float, Point]]  # by legend label, then by x


@dataclass(frozen=True)
class TopicSeries:
    """Kernels that are drawn in one colour: for each topic, their points from left to right."""

    label: str
    style_index: int
    points: Mapping[str, Sequence[Point]]


def _split_points(points: Sequence[Point]) -> tuple[Doubles, Doubles]:
    """The values, and the [2, point] lengths of their error bars within 0 to 100."""
    value, low, high = np.clip(points, 0, 100).T
    return value, np.maximum([value - low, high - value], 0)


def _create_locator(bin_count: int) -> "MaxNLocator":
    return MaxNLocator(bin_count, steps=[1, 2, 5, 10])


def _configure_y_axis(axes: "Axes", label: str) -> None:
    axes.yaxis.set_major_locator(_create_locator(7))
    axes.set_ylabel(label)
    axes.grid(axis="y")


def draw_intervals(figure: "Figure", kernels: Sequence[str], panels: Sequence[IntervalPanel]) -> None:
    """A row for each kernel, with its score and interval in each panel."""
    labels = [wrap_label(kernel, _KERNEL_LABEL_WIDTH, 2) for kernel in kernels]
    row_height = 0.04 + LINE_HEIGHT * (1 + any("\n" in label for label in labels))
    margins = Margins(
        left=0.1,
        right=0.15,
        top=_TITLE_MARGIN if panels[0].title else PADDING,
        outer_left=min(measure_width(labels) + 2 * PADDING, WIDTH / 2),
    )
    column_count = math.ceil(len(panels) / math.ceil(len(panels) / _MAX_INTERVAL_COLUMNS))
    all_axes = create_panels(figure, len(panels), column_count, row_height * (len(kernels) + 0.4), margins)
    rows = range(len(kernels))
    for index, (axes, panel) in enumerate(zip(all_axes, panels, strict=True)):
        values, errors = _split_points([panel.points.get(kernel, Point()) for kernel in kernels])
        axes.errorbar(values, rows, xerr=errors, capsize=2, **get_series_style(0, linestyle=""))
        axes.hlines(rows, 0, 1, GRID_COLOUR, linewidth=0.6, transform=axes.get_yaxis_transform(), zorder=0)
        if panel.baseline in panel.points:
            axes.axvline(panel.points[panel.baseline].value, color="#777777", linewidth=0.7, linestyle="--")
        axes.set_yticks(*((rows, labels) if index % column_count == 0 else ([], [])))
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(_create_locator(7 - column_count))
        low, high = axes.get_xlim()
        padding = max(0, 1 - (high - low)) / 2  # the axis spans at least one point
        axes.set_xlim(
            max(low - padding, -0.02 * high), min(high + padding, 100 + 0.03 * (100 - low + padding))
        )
        axes.set(ylim=(len(kernels) - 0.3, -0.7), xlabel=panel.x_label)
        axes.set_title(shorten_label(panel.title, 66 // column_count))


def draw_curves(figure: "Figure", y_label: str, panels: Sequence[CurvePanel]) -> None:
    """Lines with error bars. A legend label has the same style in every panel."""
    labels = dict.fromkeys(label for panel in panels for label in panel.curves)
    styles = {label: get_series_style(index) for index, label in enumerate(labels)}
    margins = Margins(right=0.2, top=_TITLE_MARGIN if panels[0].title else 0.08)
    all_axes = create_panels(figure, len(panels), 2, 2.6 if len(panels) == 1 else 2.1, margins, styles)
    for axes, panel in zip(all_axes, panels, strict=True):
        ticks = sorted({x for curve in panel.curves.values() for x in curve})
        is_log = ticks[0] > 0 and ticks[-1] / ticks[0] >= _MIN_LOG_SCALE_RATIO
        positions = dict(zip(ticks, np.log(ticks) if is_log else ticks, strict=True))
        span = positions[ticks[-1]] - positions[ticks[0]] or 1
        # The curves are shifted slightly, so that their error bars do not overlap.
        offsets = np.arange(len(panel.curves)) - (len(panel.curves) - 1) / 2
        offsets *= span * min(0.008, 0.05 / len(panel.curves))
        for (label, curve), offset in zip(panel.curves.items(), offsets, strict=True):
            values, errors = _split_points([curve[x] for x in sorted(curve)])
            x = [positions[x] + offset for x in sorted(curve)]
            axes.errorbar(x, values, errors, elinewidth=0.6, **styles[label])
        _set_spaced_ticks(axes, positions, span / (axes.get_position().width * WIDTH))
        axes.set_xlabel(shorten_label(panel.x_label, 40) + " (log scale)" * is_log)
        axes.set_title(shorten_label(panel.title, 40))
        _configure_y_axis(axes, y_label)


def _set_spaced_ticks(axes: "Axes", positions: Mapping[float, float], units_per_inch: float) -> None:
    """Label the values from the largest down, omitting those that would overlap."""
    labels = {value: f"{value:,.10g}" for value in positions}
    min_distance = units_per_inch * (measure_width(labels.values()) + PADDING)
    ticks: list[float] = []
    for value in reversed(list(positions)):
        if not ticks or positions[ticks[-1]] - positions[value] >= min_distance:
            ticks.append(value)
    axes.set_xticks([positions[tick] for tick in ticks], [labels[tick] for tick in ticks])


def draw_by_topic(figure: "Figure", series: Sequence[TopicSeries]) -> None:
    """F1 with error bars, grouped by topic. Every series has the same few topics."""
    topics = list(series[0].points)
    sizes = [len(one.points[topics[0]]) for one in series]
    offsets = np.split(np.linspace(-0.48, 0.48, sum(sizes) + 2)[1:-1], np.cumsum(sizes)[:-1])
    styles = {one.label: get_series_style(one.style_index) for one in series}
    [axes] = create_panels(figure, 1, 1, 3.0, Margins(), styles)
    for one, series_offsets in zip(series, offsets, strict=True):
        # The NaN after each topic breaks the line.
        x = np.add.outer(range(len(topics)), [*series_offsets, math.nan]).ravel()
        values, errors = _split_points([point for topic in topics for point in (*one.points[topic], Point())])
        axes.errorbar(x, values, errors, elinewidth=0.5, markersize=2.8, **styles[one.label])
    axes.set_xticks(range(len(topics)), topics)
    axes.tick_params(axis="x", length=0)
    for index in range(1, len(topics), 2):
        axes.axvspan(index - 0.5, index + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
    axes.set(xlim=(-0.5, len(topics) - 0.5), xlabel="topic")
    _configure_y_axis(axes, "F1 (%)")


def draw_agreement(
    figure: "Figure", x_label: str, y_label: str, groups: Mapping[str, Sequence[tuple[Point, Point]]]
) -> None:
    """A scatter plot of (x, y) pairs by legend label, around the line where both are equal."""
    styles = {
        label: get_series_style(index, linestyle="", fillstyle="none") for index, label in enumerate(groups)
    }
    diagonal_style: dict[str, Any] = {"color": "#777777", "linewidth": 0.8}
    [axes] = create_panels(figure, 1, 1, 3.8, Margins(), styles | {"equal": diagonal_style}, width=4.5)
    for label, pairs in groups.items():
        (x, x_errors), (y, y_errors) = (_split_points(points) for points in zip(*pairs, strict=True))
        bars = axes.errorbar(x, y, y_errors, x_errors, elinewidth=0.5, **styles[label])
        for collection in bars.lines[2]:
            collection.set_alpha(0.3)
    limits = min(axes.get_xlim() + axes.get_ylim()), max(axes.get_xlim() + axes.get_ylim())
    axes.plot(limits, limits, zorder=1, **diagonal_style)
    axes.set(xlim=limits, ylim=limits, xlabel=x_label)
    axes.xaxis.set_major_locator(_create_locator(7))
    axes.grid(axis="x")
    _configure_y_axis(axes, y_label)


def draw_confusion(
    figure: "Figure", true_topics: Sequence[str], predicted_topics: Sequence[str], counts: Indices
) -> None:
    """Each cell shows its count, and is shaded by its share of the row."""
    y_labels, x_labels = (
        [shorten_label(topic, _TOPIC_LABEL_WIDTH) for topic in topics]
        for topics in (true_topics, predicted_topics)
    )
    y_label_width, x_label_width = measure_width(y_labels), measure_width(x_labels)
    left = y_label_width + LINE_HEIGHT + 3 * PADDING
    cell_size = min(0.7, max(WIDTH - left - PADDING, 3) / len(x_labels))
    is_rotated = x_label_width > cell_size - PADDING
    bottom = (x_label_width if is_rotated else LINE_HEIGHT) + LINE_HEIGHT + 3 * PADDING
    margins = Margins(left=left, right=PADDING, top=PADDING, bottom=bottom)
    width = left + cell_size * len(x_labels) + PADDING
    [axes] = create_panels(figure, 1, 1, cell_size * len(y_labels), margins, width=width)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # The square root keeps small shares visible.
    axes.pcolormesh(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.4)
    font_size = min(9.5, 72 * cell_size / (0.55 * len(str(counts.max())) + 0.4))
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.36 else "black"
        text = str(counts[row, column])
        axes.text(column + 0.5, row + 0.55, text, color=colour, size=font_size, ha="center", va="center")
    axes.set_xticks(np.arange(len(x_labels)) + 0.5, x_labels, rotation=90 * is_rotated)
    axes.set_yticks(np.arange(len(y_labels)) + 0.5, y_labels)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set(ylim=(len(y_labels), 0), xlabel="predicted topic", ylabel="true topic")
