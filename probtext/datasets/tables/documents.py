"""Documents from a table's rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import NamedTuple

from probtext.datasets.context import ReaderContext
from probtext.datasets.dates import parse_date
from probtext.datasets.document import Document, normalize_name, normalize_topics
from probtext.datasets.label_cells import LabelCell
from probtext.datasets.labels import MultiColumnLabelParser, Topics
from probtext.datasets.tables.columns import Row
from probtext.errors import ProbtextError
from probtext.progress import SILENT

_PIPE_LOOKAHEAD_ROWS = 1000
_CONFLICT_SAMPLE_ROWS = 100_000
_MAX_CONFLICT_SHARE = 0.05

LabelCells = tuple[LabelCell, ...]
DocumentKey = int  # a hash of the id and the text
LabelGroups = dict[DocumentKey, set[LabelCells]]  # the documents that have one row for each label
NumberedRow = tuple[int, Row]


class _LabelProfile(NamedTuple):
    parser: MultiColumnLabelParser
    groups: LabelGroups


def read_table(
    iterate_rows: Callable[[ReaderContext], Iterator[Row]],
    source: str,
    context: ReaderContext,
    *,
    is_pipe: bool = False,
) -> Iterator[Document]:
    """A table with labels is read twice, first to infer their syntax. A pipe's first rows serve for that."""
    rows: Iterator[NumberedRow] = enumerate(iterate_rows(context), 1)
    for number, row in rows:
        if row.label_cells:
            break
        yield _create_document(number, row, (), source, context)
    else:
        return
    buffered_rows = [(number, row), *islice(rows, _PIPE_LOOKAHEAD_ROWS if is_pipe else 0)]
    if is_pipe:
        sample: Iterable[Row] = (row for _, row in buffered_rows)
    else:
        sample = _suppress_errors(iterate_rows(ReaderContext(context.name, context.settings, SILENT, [])))
    parser, groups = _build_label_profile(sample, row.label_columns, source, context)
    rows = chain(buffered_rows, rows)
    for number, row, label_rows in _merge_rows(
        _group_adjacent(rows, groups) if is_pipe else rows, groups, context
    ):
        location = f"{source}, {row.position}"
        topic_sets = [parser.parse_row(cells, location) for cells in label_rows if cells]
        topics = topic_sets[0] if len(topic_sets) == 1 else normalize_topics(chain(*topic_sets))
        yield _create_document(number, row, topics, source, context)


def _create_document(number: int, row: Row, topics: Topics, source: str, context: ReaderContext) -> Document:
    try:
        date = parse_date(row.date) if row.date.strip() else None
    except ValueError as error:
        raise ProbtextError(f"{source}, {row.position}: {error}") from None
    context.advance_progress()
    return Document(normalize_name(row.id) if row.id.strip() else str(number), row.text, topics, date)


def _suppress_errors(rows: Iterator[Row]) -> Iterator[Row]:
    """The second pass reports an invalid row, if the selection reaches it."""
    with suppress(ProbtextError):
        yield from rows


def _get_document_key(row: Row) -> DocumentKey | None:
    return hash((name, row.text)) if (name := row.id.strip()) else None


def _build_label_profile(
    rows: Iterable[Row], column_names: tuple[str, ...], source: str, context: ReaderContext
) -> _LabelProfile:
    locations: dict[LabelCells, str] = {}
    first_cells: dict[DocumentKey, LabelCells] = {}
    groups: LabelGroups = defaultdict(set)
    shared_cells: dict[LabelCells, LabelCells] = {}  # equal rows share one tuple, to save memory
    cells_by_text: dict[int, LabelCells] = {}
    conflict_count = 0
    for index, row in enumerate(rows):
        cells = shared_cells.setdefault(row.label_cells, row.label_cells)
        if not row.id and index < _CONFLICT_SAMPLE_ROWS:
            conflict_count += cells_by_text.setdefault(hash(row.text), cells) != cells
        if cells and cells not in locations:
            locations[cells] = f"{source}, {row.position}"
        if (key := _get_document_key(row)) and first_cells.setdefault(key, cells) != cells:
            groups[key].update((first_cells[key], cells))
    if conflict_count > _MAX_CONFLICT_SHARE * len(cells_by_text):
        context.add_note(
            "texts are repeated with other labels. To merge one document's rows, give `id_column`."
        )
    parser = MultiColumnLabelParser(column_names, locations, context.settings.label_separator)
    for note in parser.notes:
        context.add_note(note)
    return _LabelProfile(parser, groups)


def _group_adjacent(rows: Iterable[NumberedRow], groups: LabelGroups) -> Iterator[NumberedRow]:
    """Extend `groups` while a pipe is read, from consecutive rows of one document."""
    for key, run in groupby(rows, lambda item: _get_document_key(item[1])):
        if key is None:
            yield from run
            continue
        document_rows = list(islice(run, _PIPE_LOOKAHEAD_ROWS))
        if len(cells := {row.label_cells for _, row in document_rows}) > 1:
            groups[key].update(cells)
        yield from chain(document_rows, run)  # noqa: B031 (the remainder of the group)


def _merge_rows(
    rows: Iterable[NumberedRow], groups: LabelGroups, context: ReaderContext
) -> Iterator[tuple[int, Row, Iterable[LabelCells]]]:
    """Rows with one id and one text but different labels are one document, at the first row's position."""
    merged_keys = set()
    for number, row in rows:
        if not groups or (key := _get_document_key(row)) is None or key not in groups:
            yield number, row, [row.label_cells]
        elif key not in merged_keys:
            merged_keys.add(key)
            context.add_note(
                "rows with the same id and text are merged into one document with all their labels."
            )
            yield number, row, groups[key]
