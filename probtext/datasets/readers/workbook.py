"""Excel and OpenDocument workbooks."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from probtext.datasets.context import ReaderContext
from probtext.datasets.decoding import MAX_DOCUMENT_CHARACTERS, create_length_error
from probtext.datasets.document import Document
from probtext.datasets.label_cells import format_scalar
from probtext.datasets.readers import workbook_process
from probtext.datasets.settings import CorpusSettings
from probtext.datasets.storage import format_path, read_bytes
from probtext.datasets.tables.columns import Row, count_matching_columns, has_text_column
from probtext.datasets.tables.documents import read_table
from probtext.datasets.tables.grid import HEADER_SEARCH_ROWS, Header, iterate_grid_rows, select_header
from probtext.errors import ProbtextError
from probtext.settings import suggest_choices

Sheet = list[list[object]]


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    settings, source = context.settings, format_path(path)
    sheets = _load_sheets(path, settings.sheet)
    headers = {name: header for name, rows in sheets.items() if (header := _find_header(rows, settings))}
    if not headers:
        return iter(())
    names = [name for name in headers if settings.no_header or has_text_column(headers[name].cells, settings)]
    if len(names) > 1:
        raise ProbtextError(
            f"{source}: several sheets may hold the corpus. Give `sheet`: {', '.join(names)}."
        )
    name = next(iter(names or headers))
    if len(headers) > 1:
        context.add_note(f"only the sheet {name!r} is read. `sheet` changes that.")
    return read_table(partial(_iterate_rows, sheets[name], headers[name], source), source, context)


def _load_sheets(path: Path, sheet_name: str | None) -> dict[str, Sheet]:
    source = format_path(path)
    command = [sys.executable, "-P", workbook_process.__file__, sheet_name or ""]
    result = subprocess.run(command, input=read_bytes(path), capture_output=True, check=False)
    if result.returncode == workbook_process.INVALID_FILE:
        raise ProbtextError(
            f"{source} is not a readable workbook ({json.loads(result.stdout):.200}). Save it again with no "
            "password or, if it is delimited text, give `input_format` csv."
        )
    if result.returncode:
        raise ProbtextError(
            f"{source} is damaged, or over the limit of {workbook_process.MAX_CELL_COUNT:,} cells, "
            f"{workbook_process.MAX_MEMORY_BYTES // 10**9} GB of memory or "
            f"{workbook_process.MAX_CPU_SECONDS} s for a workbook. Save it as CSV."
        )
    sheets: dict[str, Sheet | None] = json.loads(result.stdout)
    loaded_sheets = {name: rows for name, rows in sheets.items() if rows is not None}
    if sheet_name and not loaded_sheets:
        raise ProbtextError(
            f"{source} has no sheet {sheet_name!r}. {suggest_choices(sheet_name, list(sheets))}"
        )
    return loaded_sheets


def _format_cells(values: list[object]) -> list[str]:
    """Cells as the spreadsheet's CSV export spells them."""
    return [str(value).upper() if isinstance(value, bool) else format_scalar(value) for value in values]


def _find_header(rows: Sheet, settings: CorpusSettings) -> Header | None:
    candidates = (
        Header(number, _format_cells(row)) for number, row in enumerate(rows[:HEADER_SEARCH_ROWS], 1)
    )
    return select_header(
        candidates, lambda cells: 0 if settings.no_header else count_matching_columns(cells, settings)
    )


def _iterate_rows(rows: Sheet, header: Header, source: str, context: ReaderContext) -> Iterator[Row]:
    for number, row in enumerate(rows[: header.number - 1], 1):
        if any(_format_cells(row)):
            context.record_skipped("rows above the header", f"row {number}")
    start = header.number - context.settings.no_header
    records = enumerate(map(_format_cells, rows[start:]), start + 1)
    for document_row in iterate_grid_rows(records, header, source, "row", context):
        if len(document_row.text) > MAX_DOCUMENT_CHARACTERS:
            raise create_length_error(f"{source}, {document_row.position}")
        yield document_row
