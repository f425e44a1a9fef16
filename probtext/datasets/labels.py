"""Columns of labels. The syntax of a cell is inferred from the whole column."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

from probtext.datasets.document import normalize_name, normalize_topics
from probtext.datasets.label_cells import (
    NUMBER,
    LabelCell,
    convert_cell,
    normalize_number,
    parse_collection,
    parse_flag,
    split_numbers,
    split_self_delimited,
    strip_brackets,
)
from probtext.datasets.settings import DISABLED
from probtext.errors import ProbtextError

Topics = tuple[str, ...]

_SEPARATORS = ";|\n"  # if a column has one of these, its commas are part of labels
_AMBIGUOUS_SEPARATORS = " \t#/+&、，；"
_NULL_MARKERS = {"", "\\N", "<NA>", "#N/A", "NaN", "NULL"}
_AMBIGUOUS_NULL_MARKERS = {"NA", "N/A", "nan", "None", "null"}
_VECTOR_VALUES = {"0", "1", "-1", "true", "false", "t", "f", "yes", "no"}
_MIN_TAG_COMBINATIONS = 50
_R_RANGE = re.compile(r"([0-9]{1,4}):([0-9]{1,4})")  # R prints c(1, 2, 3) as 1:3
_COMMA_IN_PARENTHESES = re.compile(r"\([^(),]*+,[^()]*+\)")


class LabelParser:
    """Parses the cells of one column. `locations` maps each distinct cell to its first location."""

    def __init__(
        self, locations: Mapping[LabelCell, str], separator: str | None = None, *, split_text: bool = True
    ) -> None:
        self.separator = separator
        self.notes: list[str] = []
        self._is_separator_given = separator is not None
        self._split_text = split_text
        self._null_markers = _NULL_MARKERS
        self._strip_brackets = False
        self._has_r_vectors = any(isinstance(cell, str) and cell.startswith("c(") for cell in locations)
        self._vector_length = 0
        self._topics: dict[LabelCell, Topics] = {}

        texts = self._infer_text_syntax(locations)
        if separator is None and split_text:
            self._infer_separator(texts)
        items = {}
        for cell, location in locations.items():
            with locate_errors(cell, location):
                items[self._split_cell(cell)] = location
        items.pop((), None)
        self._vector_length = _infer_vector_length(items)
        if self._vector_length:
            self.notes.append(f"labels are indicator vectors: topics are 0 to {self._vector_length - 1}.")

    def parse_cell(self, cell: LabelCell, location: str) -> Topics:
        if (topics := self._topics.get(cell)) is None:
            with locate_errors(cell, location):
                topics = self._topics[cell] = self._convert_items(self._split_cell(cell))
        return topics

    def _infer_text_syntax(self, locations: Mapping[LabelCell, str]) -> dict[str, str]:
        """Decide on null markers and brackets. Returns the cells that are not collections."""
        texts: dict[str, str] = {}
        has_collections = False
        for cell, location in locations.items():
            with locate_errors(cell, location):
                if isinstance(cell, tuple) or self._parse_collection(cell.strip()) is not None:
                    has_collections = True
                elif cell.strip() not in _NULL_MARKERS:
                    texts.setdefault(cell.strip(), location)
        names = texts.keys() - _AMBIGUOUS_NULL_MARKERS
        bracketed = {name for name in names if strip_brackets(name) is not None}
        self._strip_brackets = self.separator != DISABLED and (has_collections or bracketed == names)
        is_typed = all(re.fullmatch(r"(?:[-+.,;| 0-9]|(?<=[0-9])e\+)++", name) for name in names - bracketed)
        if (names or has_collections) and is_typed and self.separator != DISABLED:
            self._null_markers = _NULL_MARKERS | _AMBIGUOUS_NULL_MARKERS
        elif markers := texts.keys() - names:
            self.notes.append(f"{min(markers)!r} is read as a label. Empty the cell if it means no label.")
        return {
            self._unwrap_text(text): location
            for text, location in texts.items()
            if text not in self._null_markers
        }

    def _infer_separator(self, texts: Mapping[str, str]) -> None:
        used: set[str] = set()
        for text, location in texts.items():
            used.update(mark for mark in _SEPARATORS if mark in text)
            if len(used) > 1:
                raise _create_separator_error(location, f"hold {' and '.join(map(repr, sorted(used)))}")
        if used or any("," in text for text in texts):
            self.separator = used.pop() if used else ","
            self.notes.append(f"labels are split on {self.separator!r}. `label_separator` changes that.")
            if self.separator == ",":
                _check_commas(texts)
        else:
            _check_ambiguous_separators(texts)
            self._check_phrases(texts)

    def _check_phrases(self, texts: Mapping[str, str]) -> None:
        """Cells with spaces may be lists. A modifier, as in "very good", stays on one side of its label."""
        phrases = {text: text.split() for text in texts if " " in text}
        first_words, last_words = ({words[index] for words in phrases.values()} for index in (0, -1))
        free_labels = first_words & last_words & texts.keys()
        is_small = len(texts) <= _MIN_TAG_COMBINATIONS  # among many names, coincidences are expected
        for text, words in phrases.items():
            if is_small and free_labels.intersection(words):
                raise _create_separator_error(texts[text], f"such as {text!r:.60} may be separated by ' '")
        if phrase := next((text for text, words in phrases.items() if texts.keys() & words), None):
            self.notes.append(f"{phrase!r:.60} is read as one label. `label_separator` changes that.")

    def _parse_collection(self, text: str) -> tuple[str, ...] | None:
        if self.separator == DISABLED and not re.match(r"""\[\s*+['"\d\]]""", text):
            return None
        if self._has_r_vectors and (match := _R_RANGE.fullmatch(text)):
            return tuple(map(str, range(int(match[1]), int(match[2]) + 1)))
        items = parse_collection(text)
        if items is None and self._split_text and not self._is_separator_given:
            items = split_self_delimited(text) or ("..." not in text and split_numbers(text)) or None
            return items if items and len(items) > 1 else None
        return items

    def _unwrap_text(self, text: str) -> str:
        return (self._strip_brackets and strip_brackets(text)) or text

    def _split_cell(self, cell: LabelCell) -> tuple[str, ...]:
        items = cell if isinstance(cell, tuple) else self._split_string(cell.strip())
        return tuple(normalize_number(item.strip()) for item in items)

    def _split_string(self, text: str) -> Sequence[str]:
        if text in self._null_markers:
            return ()
        if (items := self._parse_collection(text)) is not None:
            return items
        text = self._unwrap_text(text)
        if self._split_text and not self._is_separator_given:
            marks = [mark for mark in _SEPARATORS + "," * (not self.separator) if mark in text]
            if set(marks) - {self.separator}:  # only on a pipe, past the rows that were inspected
                raise ValueError("has a separator that earlier rows lack. Give `label_separator`")
        return [text] if self.separator in (None, DISABLED) else text.split(self.separator)

    def _convert_items(self, items: tuple[str, ...]) -> Topics:
        if not self._vector_length or not items:
            return normalize_topics(items)
        if len(items) != self._vector_length or not _is_indicator_vector(items):
            raise ValueError(f"is not an indicator vector of length {self._vector_length} like earlier rows")
        return normalize_topics(str(index) for index, item in enumerate(items) if parse_flag(item))


class MultiColumnLabelParser:
    """Parses rows of several label columns: one indicator column for each topic, or columns of names."""

    def __init__(
        self,
        names: Sequence[str],
        locations: Mapping[tuple[LabelCell, ...], str],
        separator: str | None = None,
        *,
        split_text: bool = True,
    ) -> None:
        self._names = names
        self._cell_parser: LabelParser | None = None
        self.notes: list[str] = []
        if not _has_indicator_columns(names, locations):
            cells: dict[LabelCell, str] = {}
            for row, location in locations.items():
                cells |= {cell: location for cell in row if cell not in cells}
            self._cell_parser = LabelParser(cells, separator, split_text=split_text)
            self.notes = self._cell_parser.notes

    def parse_row(self, row: Sequence[LabelCell], location: str) -> Topics:
        if parser := self._cell_parser:
            if len(row) == 1:
                return parser.parse_cell(row[0], location)
            return normalize_topics(topic for cell in row for topic in parser.parse_cell(cell, location))
        flags = [_parse_cell_flag(cell) for cell in row]
        if None in flags:
            index = flags.index(None)
            raise ProbtextError(
                f"{location}: the label column {self._names[index]!r} holds {row[index]!r:.60}. With several "
                "of `label_column`, every cell should be 0 or 1, or every cell should hold label names."
            )
        return normalize_topics(name for name, flag in zip(self._names, flags, strict=True) if flag)


def parse_label_column(values: Any) -> list[Topics]:
    """The topics of each document, from labels in memory.

    `values` is a sequence of labels or of collections of labels, a dense or sparse indicator matrix, or a
    DataFrame of label columns. A string that is not a printed collection is one label.
    """
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ProbtextError(
            f"`labels` should have a label or a list of labels for each text: {values!r:.60}."
        )
    if hasattr(values, "tocsr"):
        return _parse_sparse_matrix(values.tocsr())
    names = [str(name) for name in getattr(values, "columns", [""])]
    if hasattr(values, "columns"):
        frame: Any = values
        values = zip(*(frame[name] for name in frame.columns), strict=True)
    else:
        values = ([value] for value in (values.tolist() if hasattr(values, "tolist") else values))
    rows = [tuple(_convert_value(value, index) for value in row) for index, row in enumerate(values)]
    locations: dict[tuple[LabelCell, ...], str] = {}
    for index, row in enumerate(rows):
        locations.setdefault(row, f"labels[{index}]")
    parser = MultiColumnLabelParser(names, locations, split_text=False)
    topics = {row: parser.parse_row(row, location) for row, location in locations.items()}
    return [topics[row] for row in rows]


@contextmanager
def locate_errors(cell: object, location: str) -> Iterator[None]:
    """Turn the ValueError of a cell into a ProbtextError that names `location`."""
    try:
        yield
    except RecursionError:
        raise ProbtextError(f"{location}: the labels are nested too deeply.") from None
    except ValueError as error:
        raise ProbtextError(f"{location}: the label cell {cell!r:.60} {error}.") from None


def _convert_value(value: object, index: int) -> LabelCell:
    with locate_errors(value, f"labels[{index}]"):
        is_fraction = isinstance(value, Real) and not math.isnan(value) and value % 1 != 0
        if is_fraction or type(value).__repr__ is object.__repr__:
            raise ValueError("should be a string or a whole number. Give None for no label")
        return convert_cell(value)


def _parse_sparse_matrix(matrix: Any) -> list[Topics]:
    if not ((matrix.data == 0) | (matrix.data == 1)).all():
        raise ProbtextError("`labels` is a sparse matrix with values other than 0 and 1.")
    labels: list[list[str]] = [[] for _ in range(matrix.shape[0])]
    for row, column in zip(*matrix.nonzero(), strict=True):
        labels[row].append(str(column))
    return [normalize_topics(row_labels) for row_labels in labels]


def _parse_cell_flag(cell: LabelCell) -> bool | None:
    return parse_flag(cell) if isinstance(cell, str) else None


def _has_indicator_columns(names: Sequence[str], rows: Iterable[tuple[LabelCell, ...]]) -> bool:
    """Numbers are label names only in numbered columns (label1, label2) with no repeat in a row."""
    if len(names) == 1:
        return False
    rows = [tuple(cell for cell in row if cell) for row in rows]
    cells = {cell for row in rows for cell in row}
    if all(_parse_cell_flag(cell) is not None for cell in cells):
        return True
    values = {cell for cell in cells if isinstance(cell, str) and NUMBER.fullmatch(cell.strip())}
    if len({re.sub(r"[0-9]", "", normalize_name(name)) for name in names}) == 1:
        has_fraction = any("." in normalize_number(value.strip()) for value in values)
        return has_fraction or any(row.count(cell) > 1 for row in rows for cell in values.intersection(row))
    return bool(values) or any(_parse_cell_flag(cell) for cell in cells if len(cell) > 1)


def _is_indicator_vector(items: Sequence[str]) -> bool:
    return all(item.lower() in _VECTOR_VALUES for item in items)


def _infer_vector_length(locations: Mapping[tuple[str, ...], str]) -> int:
    """The length of the column's indicator vectors, or 0 if its items are label names."""
    lengths = set(map(len, locations))
    if max(lengths, default=0) < 2:
        return 0
    if all(map(_is_indicator_vector, locations)):
        # Lists of the labels 0 and 1 vary in length, and never repeat an item.
        has_repeats = any(len(set(items)) < len(items) for items in locations)
        return len(next(iter(locations))) if has_repeats or len(lengths) == 1 < len(locations) else 0
    if all(NUMBER.fullmatch(item) for items in locations for item in items):
        is_distribution = all(abs(sum(map(float, items)) - 1) < 0.05 for items in locations)
        has_zeros = any(items.count("0") > 1 for items in locations)
        if len(lengths) == 1 and (is_distribution or has_zeros):
            items, location = next(pair for pair in locations.items() if not _is_indicator_vector(pair[0]))
            raise ProbtextError(
                f"{location}: the labels [{', '.join(items):.60}] are a vector of scores or counts. "
                "Convert each value to 0 or 1."
            )
    return 0


def _check_commas(texts: Mapping[str, str]) -> None:
    if len(texts) > 1 and all(re.fullmatch(r"[0-9]++,0", text) for text in texts):
        raise _create_separator_error(next(iter(texts.values())), "may have decimal commas")
    for text, location in texts.items():
        if _COMMA_IN_PARENTHESES.search(text):
            raise _create_separator_error(location, f"such as {text!r:.60} have a comma in parentheses")


def _check_ambiguous_separators(texts: Mapping[str, str]) -> None:
    """Refuse a column whose cells are combinations of its other cells, such as "oil", "tax" and "oil tax"."""
    for mark in _AMBIGUOUS_SEPARATORS:
        parts = {text: {part.strip() for part in text.split(mark)} - {""} for text in texts if mark in text}
        parts = {text: names for text, names in parts.items() if len(names) > 1}
        combinations = [text for text, names in parts.items() if names <= texts.keys()]
        is_tag_list = len(parts) > max(_MIN_TAG_COMBINATIONS, len(set().union(*parts.values())))
        if is_tag_list or (combinations and 3 * len(combinations) >= len(parts)):
            text = next(iter(combinations or parts))
            raise _create_separator_error(texts[text], f"such as {text!r:.60} may be separated by {mark!r}")


def _create_separator_error(location: str, problem: str) -> ProbtextError:
    return ProbtextError(
        f"{location}: labels {problem}. Give the separator with `label_separator`, or {DISABLED} to read "
        "each cell as one label."
    )
