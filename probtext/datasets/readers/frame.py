"""A table in memory: a pandas or Polars DataFrame, or a mapping from column name to values."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import Document
from probtext.datasets.tables.columns import Columns, Row
from probtext.datasets.tables.documents import read_table
from probtext.errors import ProbtextError


def read_corpus(frame: Any, context: ReaderContext) -> Iterator[Document]:
    return read_table(partial(_iterate_rows, frame), context.name, context)


def _iterate_rows(frame: Any, context: ReaderContext) -> Iterator[Row]:
    names = list(getattr(frame, "columns", frame))
    columns = Columns([str(name) for name in names], context, context.name, "header")
    values = {index: list(frame[names[index]]) for index in columns.used_indices}
    if len(lengths := set(map(len, values.values()))) > 1:
        raise ProbtextError(f"{context.name}: the columns have different lengths: {sorted(lengths)}.")
    cells: list[object] = [None] * len(names)
    for row_index in range(lengths.pop()):
        for index, column in values.items():
            cells[index] = column[row_index]
        yield columns.create_row(cells, f"row {row_index + 1}")
