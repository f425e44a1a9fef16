"""Delimited text: its dialect, its header and its records."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, product
from pathlib import Path

from probtext.datasets.decoding import MAX_DOCUMENT_CHARACTERS, create_length_error, iterate_lines
from probtext.datasets.tables.columns import fold_name
from probtext.datasets.tables.grid import HEADER_SEARCH_ROWS, Dialect, Header, select_header
from probtext.errors import ProbtextError

DELIMITERS = ",;\t|"
DEFAULT_QUOTES = ('"', "'")
_MAX_HEADER_LENGTH = 100_000
_DELIMITER_HINT = re.compile(r'"?sep=.?"?\s*', re.IGNORECASE)  # Excel's first line

NumberedLine = tuple[int, str]


def read_table_rows(
    path: Path, column_names: Sequence[str], optional_names: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the stripped cells, by column, of each nonempty row of a delimited file."""
    folded_names = {fold_name(name) for name in column_names}

    def count_matches(cells: list[str]) -> int:
        return len(folded_names.intersection(map(fold_name, cells)))

    lines = iterate_lines(path)
    top_lines = list(islice(lines, HEADER_SEARCH_ROWS))
    header = find_header(top_lines, DELIMITERS, DEFAULT_QUOTES, count_matches)
    expected = f"Expected the columns {', '.join(column_names)}."
    if header is None or not count_matches(header.cells):
        raise ProbtextError(f"{path} has no header. {expected}")
    names = [fold_name(cell) for cell in header.cells]
    for name in column_names:
        if names.count(fold_name(name)) != 1:
            raise ProbtextError(
                f"{path}, line {header.number}: one column should be named {name}. {expected}"
            )
    found_names = [name for name in (*column_names, *optional_names) if fold_name(name) in names]
    indices = {name: names.index(fold_name(name)) for name in found_names}
    for number, cells in iterate_records(chain(top_lines[header.number :], lines), header, str(path)):
        row = {name: cells[index].strip() if index < len(cells) else "" for name, index in indices.items()}
        if any(row.values()):
            yield number, row


def find_header(
    lines: Iterable[NumberedLine],
    delimiters: str,
    quotes: Sequence[str | None],
    count_matches: Callable[[list[str]], int],
) -> Header | None:
    """The line and the dialect that give most of the expected columns. Earlier dialects win ties."""
    dialects = [Dialect(delimiter, quote) for quote, delimiter in product(quotes, delimiters)]
    candidates = (
        Header(number, next(_create_reader([line[:_MAX_HEADER_LENGTH]], dialect), []), dialect)
        for number, line in lines
        if not _DELIMITER_HINT.fullmatch(line)
        for dialect in dialects
        if dialect.quote == quotes[0] or str(dialect.quote) in line[:1]
    )
    return select_header(candidates, count_matches)


def find_first_row(lines: Sequence[NumberedLine], delimiters: str, quote: str | None) -> Header | None:
    """For a table with no header: the delimiter that gives most rows the first row's width, above 1."""
    lines = [(number, line) for number, line in lines if line.strip() and not _DELIMITER_HINT.fullmatch(line)]
    if not lines:
        return None
    candidates = []
    for delimiter in delimiters:
        dialect = Dialect(delimiter, quote)
        sample = (line[:_MAX_HEADER_LENGTH] for _, line in lines)
        rows = list(_create_reader(sample, dialect))
        if delimiter == "\t" and len({line.count("\t") for _, line in lines}) == 1:
            rows = [line.split("\t") for _, line in lines]
        share = Counter(map(len, rows))[len(rows[0])] / len(rows)
        candidates.append((share if len(rows[0]) > 1 else 0, Header(lines[0][0], rows[0], dialect)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def iterate_records(
    lines: Iterator[NumberedLine], header: Header, source: str
) -> Iterator[tuple[int, list[str]]]:
    """The first line number and the cells of each record."""
    delimiter, quote = header.dialect
    tab_count = len(header.cells) - 1 if delimiter == "\t" else 0
    pending: deque[NumberedLine] = deque()

    def read_line() -> NumberedLine | None:
        return pending.popleft() if pending else next(lines, None)

    def is_next_line_complete() -> bool:
        """Whether the next nonblank line, if there is one, has the header's width."""
        for item in lines if not pending or pending[-1][1].isspace() else ():
            pending.append(item)
            if not item[1].isspace() or len(pending) > HEADER_SEARCH_ROWS:
                break
        line = pending[-1][1] if pending else "\n"
        may_close_quote = len(pending) > 1 and str(quote) in line  # a quoted cell with several paragraphs
        return line.isspace() or (line.count("\t") == tab_count and not may_close_quote)

    for number, line in iter(read_line, None):
        cells = line.removesuffix("\n").split(delimiter)
        if quote is None or quote not in line:
            yield number, [cell.lstrip(" ") for cell in cells]
        elif 0 < tab_count == len(cells) - 1 and (
            not _has_open_quote(cells, quote) or is_next_line_complete()
        ):
            # Many TSV files quote nothing, so a quote at the start of a cell must not consume later rows.
            yield number, [_unquote_cell(cell, quote) for cell in cells]
        else:
            record_lines = chain([line], (text for _, text in iter(read_line, None)))
            yield number, _parse_record(record_lines, header.dialect, f"{source}, line {number}")


def _create_reader(lines: Iterable[str], dialect: Dialect, *, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_CHARACTERS))
    return csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quotechar=dialect.quote,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def _parse_record(lines: Iterable[str], dialect: Dialect, location: str) -> list[str]:
    try:
        return next(_create_reader(lines, dialect, strict=True))
    except csv.Error as error:
        if "field limit" in str(error):
            raise create_length_error(location) from None
        raise ProbtextError(
            f"{location}: a quote is left open or is followed by more text. Quote the whole cell and double "
            "each quote inside it or, if the file quotes no cell, give `quote_character` none."
        ) from None


def _has_open_quote(cells: list[str], quote: str) -> bool:
    return any(cell.startswith(quote) and quote not in cell[1:].replace(quote * 2, "") for cell in cells)


def _unquote_cell(cell: str, quote: str) -> str:
    is_quoted = (
        len(cell) > 1 and cell[0] == cell[-1] == quote and quote not in cell[1:-1].replace(quote * 2, "")
    )
    return cell[1:-1].replace(quote * 2, quote) if is_quoted else cell
