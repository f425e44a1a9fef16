"""Tables that people lay out: a header somewhere near the top, then rows of cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from probtext.datasets.context import ReaderContext
from probtext.datasets.tables.columns import Columns, Row

HEADER_SEARCH_ROWS = 30


class Dialect(NamedTuple):
    delimiter: str = ","
    quote: str | None = '"'


class Header(NamedTuple):
    number: int
    cells: list[str]
    dialect: Dialect = Dialect()


def select_header(candidates: Iterable[Header], count_matches: Callable[[list[str]], int]) -> Header | None:
    """The first row with most of the expected column names. Titles may come before it."""
    return max(
        (header for header in candidates if any(map(str.strip, header.cells))),
        key=lambda header: (count_matches(header.cells), -header.number, len(header.cells)),
        default=None,
    )


def iterate_grid_rows(
    records: Iterable[tuple[int, Sequence[str]]],
    header: Header,
    source: str,
    unit: str,
    context: ReaderContext,
) -> Iterator[Row]:
    """The rows of the records below `header`. `unit` is what their numbers count: "line" or "row"."""
    columns = Columns(header.cells, context, source, f"{unit} {header.number}")
    may_repeat_header = len(header.cells) > 1 and not context.settings.no_header
    for number, cells in records:
        position = f"{unit} {number}"
        if not any(map(str.strip, cells)):
            context.record_skipped("empty rows", position)
        elif may_repeat_header and cells == header.cells:
            context.record_skipped("repeats of the header", position)
        else:
            yield columns.create_row(cells, position)
