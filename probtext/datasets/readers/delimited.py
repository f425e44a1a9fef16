"""CSV and TSV, as spreadsheets and scripts write them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import Document
from probtext.datasets.settings import DISABLED
from probtext.datasets.storage import format_path, is_pipe
from probtext.datasets.tables.columns import Row, count_matching_columns
from probtext.datasets.tables.delimited import (
    DEFAULT_QUOTES,
    DELIMITERS,
    find_first_row,
    find_header,
    iterate_records,
)
from probtext.datasets.tables.documents import read_table
from probtext.datasets.tables.grid import HEADER_SEARCH_ROWS, Header, iterate_grid_rows
from probtext.errors import ProbtextError


def read_csv(path: Path, context: ReaderContext) -> Iterator[Document]:
    return read_table(partial(_iterate_rows, path, ","), format_path(path), context, is_pipe=is_pipe(path))


def read_tsv(path: Path, context: ReaderContext) -> Iterator[Document]:
    return read_table(partial(_iterate_rows, path, "\t"), format_path(path), context, is_pipe=is_pipe(path))


def _iterate_rows(path: Path, default_delimiter: str, context: ReaderContext) -> Iterator[Row]:
    settings, source = context.settings, format_path(path)
    delimiters = default_delimiter + DELIMITERS.replace(default_delimiter, "")
    quote = settings.quote_character
    quotes = DEFAULT_QUOTES if quote is None else [None if quote == DISABLED else quote]
    lines = context.iterate_lines(path)
    top_lines = list(islice(lines, HEADER_SEARCH_ROWS))
    if settings.no_header:
        header = find_first_row(top_lines, delimiters, quotes[0])
    else:
        header = find_header(
            top_lines, delimiters, quotes, partial(count_matching_columns, settings=settings)
        )
    if header is None:
        return
    for number, line in top_lines[: header.number - 1]:
        if line.strip():
            context.record_skipped("lines above the header", f"line {number}")
    records = iterate_records(chain(top_lines[header.number - settings.no_header :], lines), header, source)
    yield from iterate_grid_rows(
        _check_widths(records, header, source, context), header, source, "line", context
    )


def _check_widths(
    records: Iterator[tuple[int, list[str]]], header: Header, source: str, context: ReaderContext
) -> Iterator[tuple[int, list[str]]]:
    width = min_width = len(header.cells)
    while not context.settings.no_header and not header.cells[min_width - 1].strip():
        min_width -= 1
    for number, cells in records:
        if len(cells) != width and any(map(str.strip, cells if len(cells) < min_width else cells[width:])):
            advice = f"Fill the row, or quote a cell that holds {header.dialect.delimiter!r} or a line break."
            if any(cell.startswith("'") for cell in cells):
                advice = 'If the file has single quotes around its cells, give `quote_character` "\'".'
            raise ProbtextError(
                f"{source}, line {number}: the {'first row' if context.settings.no_header else 'header'} has "
                f"{width} cells and this row has {len(cells)}. {advice}"
            )
        yield number, cells
