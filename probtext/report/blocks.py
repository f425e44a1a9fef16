"""A report's content as plain data, which the terminal, Markdown, LaTeX and HTML each format."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMN_GAP = 2  # characters


@dataclass(frozen=True)
class Entry:
    """A table cell. It holds numbers and fixed words, never a user's text."""

    value: str = ""
    deviation: str = ""
    interval: str = ""
    mark: str = ""
    is_best: bool = False

    @property
    def detail(self) -> str:
        """What follows the value in smaller type."""
        return (self.deviation and f"±{self.deviation}") + (self.interval and f" ({self.interval})")

    @property
    def plain_text(self) -> str:
        """For a fixed-width font. An absent mark is a space, so that digits align."""
        return self.value + self.detail + (self.mark or " ")


MISSING = Entry("n/a")


@dataclass(frozen=True)
class Row:
    name: str
    entries: list[Entry]
    is_nested: bool = False  # belongs to the preceding row


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"

    title: str
    row_heading: str
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)

    @property
    def typeset_notes(self) -> list[str]:
        """The notes, for the formats that have bold type."""
        has_bold = any(entry.is_best for row in self.rows for entry in row.entries)
        return ["Bold: the best of the kernels."] * has_bold + self.notes

    def transpose(self, row_heading: str) -> Self:
        rows = [Row(name, [row.entries[i] for row in self.rows]) for i, name in enumerate(self.columns)]
        return replace(self, row_heading=row_heading, columns=[row.name for row in self.rows], rows=rows)

    def split_columns(self, width: int, max_name_width: int = 40) -> list[Self]:
        """The fewest tables that each fit `width` characters, with longer names wrapped."""
        names = [self.row_heading, *(" " * _COLUMN_GAP * row.is_nested + row.name for row in self.rows)]
        available_width = width - min(max_name_width, max(map(len, names)))
        starts = [0]
        used_width = 0
        for index, column in enumerate(self.columns):
            entry_width = max((len(row.entries[index].plain_text) for row in self.rows), default=0)
            column_width = _COLUMN_GAP + max(min(max_name_width, len(column)), entry_width)
            if used_width and used_width + column_width > available_width:
                starts.append(index)
                used_width = 0
            used_width += column_width
        return [
            replace(
                self,
                columns=self.columns[start:end],
                rows=[Row(row.name, row.entries[start:end], row.is_nested) for row in self.rows],
            )
            for start, end in zip(starts, [*starts[1:], None], strict=True)
        ]

    def split_rows(self, height: int, max_name_width: int) -> list[Self]:
        """Tables of about `height` lines, with longer names wrapped. A nested row stays with its parent."""
        parts: list[list[Row]] = [[]]
        line_count = 0
        for row in self.rows:
            if line_count >= height and not row.is_nested:
                parts.append([])
                line_count = 0
            parts[-1].append(row)
            line_count += math.ceil(len(row.name) / max_name_width)
        return [replace(self, rows=rows) for rows in parts]


@dataclass(frozen=True)
class Plot:
    """The title and the caption are not drawn: they go into the page and the image's metadata."""

    kind: ClassVar[str] = "plot"

    name: str  # of its files, without a suffix
    title: str
    caption: str
    draw: Callable[["Figure"], None]


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"

    text: str
    style: Literal["plain", "lead", "note", "warning"] = "plain"
    status: str = ""  # an emphasised prefix


@dataclass(frozen=True)
class Heading:
    kind: ClassVar[str] = "heading"

    text: str


TextBlock = Table | Paragraph | Heading
Block = TextBlock | Plot


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: list[Block]
