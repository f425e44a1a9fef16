"""The columns of a table that hold the text, the labels, the id and the date."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import normalize_name
from probtext.datasets.label_cells import LabelCell, convert_cell, format_scalar
from probtext.datasets.labels import locate_errors
from probtext.datasets.settings import CorpusSettings
from probtext.errors import ProbtextError
from probtext.settings import suggest_choices

_DEFAULT_NAMES = {"text": ("text",), "label": ("labels", "label"), "id": ("id",), "date": ("date",)}


class Row(NamedTuple):
    """A table's row before its labels and its date are parsed. `position` reads like "line 7"."""

    position: str
    text: str
    label_cells: tuple[LabelCell, ...]
    label_columns: tuple[str, ...]
    id: str
    date: str


class Columns:
    """The column indices of each role. With `no_header`, `header` is the first row and gives the width."""

    def __init__(self, header: Sequence[str], context: ReaderContext, source: str, position: str) -> None:
        settings = context.settings
        self._source = source
        self._header = [str(index + 1) for index in range(len(header))] if settings.no_header else header
        self._indices = {
            role: self._find_indices(role, settings, f"{source}, {position}") for role in _DEFAULT_NAMES
        }
        self._label_columns = tuple(self._header[index] for index in self._indices["label"])
        self.used_indices = sorted({index for indices in self._indices.values() for index in indices})
        names = (name for index, name in enumerate(self._header) if index not in self.used_indices)
        unused = [f"{name:.40}" for name in names if name.strip()]
        if unused and not self._label_columns and not context.has_note("`label_column`"):
            context.add_note(
                f"{position}: no column is named 'labels'. "
                f"To take them from {' or '.join(unused[:5])}, give `label_column`."
            )
        if settings.no_header and {"text", "label", "labels"} & set(map(fold_name, header)):
            context.add_note(f"{position} looks like a header, but `no_header` makes it a document.")

    def create_row(self, cells: Sequence[object], position: str) -> Row:
        label_cells = tuple([self._convert_label(cells[index], position) for index in self._indices["label"]])
        text = self._join_cells(cells, "text", position)
        name, date = self._join_cells(cells, "id", position), self._join_cells(cells, "date", position)
        return Row(position, text, label_cells, self._label_columns, name, date)

    def _convert_label(self, value: object, position: str) -> LabelCell:
        if type(value) is str:
            return value
        with locate_errors(value, f"{self._source}, {position}"):
            return convert_cell(value)

    def _join_cells(self, cells: Sequence[object], role: str, position: str) -> str:
        texts = []
        for index in self._indices[role]:
            try:
                texts.append(format_scalar(cells[index]))
            except ValueError as error:
                raise ProbtextError(f"{self._source}, {position}: {self._header[index]!r} {error}.") from None
        return "\n".join(texts)

    def _find_indices(self, role: str, settings: CorpusSettings, location: str) -> list[int]:
        if role == "date" and settings.until is None:
            return []
        names = get_configured_names(role, settings)
        if role == "text" and not names and settings.no_header and len(self._header) == 1:
            return [0]
        is_required = bool(names) or role in ("text", "date") or (role == "label" and bool(settings.within))
        indices = []
        for name in names or [_find_default_name(role, self._header)]:
            matches = _match_name(name, self._header)
            if role == "text" and _is_column_number(name) and not all(map(_is_column_number, self._header)):
                matches = []  # a numeric label in the first row of a table that has no header
            if len(matches) > 1 and names:
                matches = [index for index in matches if self._header[index] == name] or matches
            if len(matches) > 1:
                raise ProbtextError(f"{location}: more than one column is named {name!r}. Rename the others.")
            if is_required and not matches:
                raise ProbtextError(f"{location}: {self._explain_missing_column(name, role, settings)}")
            indices += matches
        return indices

    def _explain_missing_column(self, name: str, role: str, settings: CorpusSettings) -> str:
        if settings.no_header:
            return f"with `no_header`, give `{role}_column` a number from 1 to {len(self._header)}."
        choices = suggest_choices(name, [f"{other.strip():.40}" for other in self._header if other.strip()])
        return (
            f"no column is named {name!r}. Give its name with `{role}_column`. {choices} "
            "If the table has no header, give `no_header` and column numbers."
        )


@lru_cache(maxsize=1024)
def fold_name(name: str) -> str:
    """A column name without differences of case and spacing."""
    return re.sub(r"[\s_-]+", " ", normalize_name(name)).casefold()


def get_configured_names(role: str, settings: CorpusSettings) -> tuple[str, ...]:
    names: str | tuple[str, ...] | None = getattr(settings, f"{role}_column")
    return (names,) if isinstance(names, str) else names or ()


def count_matching_columns(cells: Sequence[str], settings: CorpusSettings) -> int:
    """How many of the expected column names are among `cells`: the score of a candidate header."""
    folded_cells = set(map(fold_name, cells))
    return sum(
        fold_name(name) in folded_cells
        for role in _DEFAULT_NAMES
        for name in get_configured_names(role, settings) or [_find_default_name(role, cells)]
    )


def has_text_column(header: Sequence[str], settings: CorpusSettings) -> bool:
    return any(_match_name(name, header) for name in get_configured_names("text", settings) or ["text"])


def _is_column_number(name: str) -> bool:
    return bool(re.fullmatch(r"\s*[0-9]{0,3}\s*", name))


def _find_default_name(role: str, header: Sequence[str]) -> str:
    names = _DEFAULT_NAMES[role]
    return next((name for name in names if _match_name(name, header)), names[0])


def _match_name(name: str, header: Sequence[str]) -> list[int]:
    folded_name = fold_name(name)
    return [index for index, other in enumerate(header) if fold_name(other) == folded_name]
