"""Figure style, layout and rendering, on Matplotlib's own objects and without pyplot.

Margins are computed from the widths of the labels, because a layout engine draws every figure twice.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, get_font_names
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from probtext.files import escape_control_characters
from probtext.report.blocks import Plot
from probtext.report.outputs import format_creator

WIDTH = 6.75  # inches, as are all lengths here: the text width of a two-column page
LINE_HEIGHT = 0.16
PADDING = 0.06
_DOTS_PER_INCH = 160
_LEGEND_HANDLE_WIDTH = 0.53
_MAX_LEGEND_LABEL_LENGTH = 100

# Okabe and Ito's colours, without yellow. The markers distinguish the series in greyscale.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvP"
_LINE_STYLES = ("-", "--", ":")
# Embedding the first font in a PDF is several times faster than embedding the second.
_FONTS = (
    *("STIXGeneral", "DejaVu Sans"),
    *("Noto Sans CJK SC", "Hiragino Sans", "Microsoft YaHei", "Droid Sans Fallback"),
)
GRID_COLOUR = "#e3e3e3"
_STYLE = {
    "text.parse_math": False,  # a topic named $x$ is text
    "pdf.fonttype": 42,  # TrueType; publishers reject Type 3
    "font.size": 9.5,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID_COLOUR,
    "lines.markersize": 4,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.labelspacing": 0.2,
    "legend.columnspacing": 1.2,
}


class Image(NamedTuple):
    png: bytes
    pdf: bytes


@dataclass(frozen=True)
class Margins:
    """Around each panel, except `outer_left`, which precedes the first column only."""

    left: float = 0.55
    right: float = 0.12
    top: float = 0.08
    bottom: float = 0.48
    outer_left: float = 0


@contextmanager
def apply_style() -> Iterator[None]:
    """Ignore the user's Matplotlib settings, and restore them afterwards."""
    fonts = [font for font in _FONTS if font in get_font_names()]
    with matplotlib.style.context(["default", {**_STYLE, "font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        yield


def render_plots(plots: Iterable[Plot]) -> dict[str, Image]:
    with apply_style():
        return {plot.name: _render_plot(plot) for plot in plots}


def _render_plot(plot: Plot) -> Image:
    figure = Figure(dpi=_DOTS_PER_INCH)
    plot.draw(figure)
    title, caption = map(escape_control_characters, (plot.title, plot.caption))
    creator = format_creator(plot.name)
    png, pdf = io.BytesIO(), io.BytesIO()
    png_metadata = {"Software": creator, "Title": title, "Description": caption}
    figure.savefig(png, format="png", metadata=png_metadata, pil_kwargs={"compress_level": 2})
    pdf_metadata = {"Creator": creator, "Title": title, "Subject": caption, "CreationDate": None}
    figure.savefig(pdf, format="pdf", metadata=pdf_metadata)
    return Image(png.getvalue(), pdf.getvalue())


def get_series_style(index: int, **overrides: Any) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINE_STYLES[index // len(_COLOURS) % len(_LINE_STYLES)],
        **overrides,
    }


def measure_width(labels: Iterable[str]) -> float:
    """The width of the widest line of `labels`."""
    font = FontProperties()
    lines = [line for label in labels for line in label.split("\n")]
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return float(max(widths, default=0)) / 72


def shorten_label(text: str, length: int) -> str:
    """Keeps both ends of a long name, because names usually differ there."""
    text = escape_control_characters(text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length // 2 - 1) :]}"


def wrap_label(text: str, width: int, line_count: int) -> str:
    """At most `line_count` lines of `width` characters."""
    length = width * line_count
    while len(lines := textwrap.wrap(shorten_label(text, length), width)) > line_count:
        length -= 2
    return "\n".join(lines)


def create_panels(
    figure: Figure,
    count: int,
    column_count: int,
    height: float,
    margins: Margins,
    legend: Mapping[str, Mapping[str, Any]] | None = None,
    width: float = WIDTH,
) -> list[Axes]:
    """Size the figure for `count` panels of `height`, above a legend of line styles by label."""
    legend_height = _add_legend(figure, legend, width) if legend else 0
    column_count = min(column_count, count)
    row_pitch = margins.top + height + margins.bottom
    column_pitch = (width - margins.outer_left) / column_count
    total_height = math.ceil(count / column_count) * row_pitch + legend_height
    figure.set_size_inches(width, total_height)
    panels = []
    for row, column in (divmod(index, column_count) for index in range(count)):
        x = margins.outer_left + column * column_pitch + margins.left
        y = total_height - (row + 1) * row_pitch + margins.bottom
        panel_width = column_pitch - margins.left - margins.right
        axes = figure.add_axes((x / width, y / total_height, panel_width / width, height / total_height))
        # Explicit positions also save a pass over the tick labels.
        axes.xaxis.set_label_coords(0.5, -(margins.bottom - LINE_HEIGHT - PADDING) / height)
        y_label_offset = margins.outer_left + margins.left - LINE_HEIGHT - PADDING / 2
        axes.yaxis.set_label_coords(-y_label_offset / panel_width, 0.5)
        panels.append(axes)
    return panels


def _add_legend(figure: Figure, styles: Mapping[str, Mapping[str, Any]], width: float) -> float:
    """Returns its height."""
    labels = [shorten_label(label, _MAX_LEGEND_LABEL_LENGTH) for label in styles]
    max_column_count = max(1, int(width / (measure_width(labels) + _LEGEND_HANDLE_WIDTH)))
    row_count = math.ceil(len(labels) / max_column_count)
    handles: Sequence[Line2D] = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="lower center", ncols=math.ceil(len(labels) / row_count))
    return row_count * LINE_HEIGHT + 2 * PADDING
