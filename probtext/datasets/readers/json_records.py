"""JSON Lines, a JSON array of objects, or one object that wraps the records."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from probtext.datasets.context import ReaderContext
from probtext.datasets.decoding import MAX_DOCUMENT_CHARACTERS, iterate_lines
from probtext.datasets.document import Document
from probtext.datasets.storage import format_path, is_pipe
from probtext.datasets.tables.columns import Columns, Row, fold_name, get_configured_names, has_text_column
from probtext.datasets.tables.documents import read_table
from probtext.errors import ProbtextError

# Numbers keep their spelling. pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_NON_SPACE = re.compile(r"\S")
_EXPECTED = 'Expected one JSON object for each document, such as {"text": "…", "labels": ["a"]}.'


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    return read_table(partial(_iterate_rows, path), format_path(path), context, is_pipe=is_pipe(path))


class _JsonStream:
    """Decodes successive JSON values from numbered pieces of text, and holds about one value in memory."""

    def __init__(self, pieces: Iterator[tuple[int, str]], source: str) -> None:
        self._pieces, self._source = pieces, source
        self._buffer, self._offset = "", 0
        self.line = 1

    def peek_character(self) -> str:
        """Skip whitespace and return the next character, or "" at the end."""
        while not (match := _NON_SPACE.search(self._buffer, self._offset)):
            self._set_offset(len(self._buffer))
            if not self._extend_buffer(1):
                return ""
        self._set_offset(match.start())
        return match[0]

    def skip_character(self, character: str) -> bool:
        is_next = self.peek_character() == character
        self._offset += is_next
        return is_next

    def decode_value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._offset)
            except RecursionError:
                raise self.create_error("nested too deeply") from None
            except json.JSONDecodeError as error:
                # A token cannot span lines, so an error before the last line break is final.
                length, offset = len(self._buffer) - self._offset, self._offset
                if self._buffer.find("\n", error.pos) < 0:
                    self._check_length(length)
                    if self._extend_buffer(length):
                        continue
                line = self.line + error.doc.count("\n", offset, min(error.pos, len(error.doc.rstrip())))
                problem = error.msg.removesuffix(" at")
                start = f" in the value that starts on line {self.line}" if line != self.line else ""
                raise ProbtextError(f"{self._source}, line {line}: {problem}{start}. {_EXPECTED}") from None
            self._check_length(end - self._offset)
            self._set_offset(end)
            return value

    def create_error(self, problem: str) -> ProbtextError:
        return ProbtextError(f"{self._source}, line {self.line}: {problem}. {_EXPECTED}")

    def _check_length(self, length: int) -> None:
        if length > MAX_DOCUMENT_CHARACTERS:
            raise self.create_error(f"a value is over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters")

    def _set_offset(self, offset: int) -> None:
        self.line += self._buffer.count("\n", self._offset, offset)
        self._offset = offset

    def _extend_buffer(self, min_length: int) -> bool:
        pieces, length = [self._buffer[self._offset :]], 0
        for _, piece in self._pieces:
            pieces.append(piece)
            if (length := length + len(piece)) >= min_length:
                break
        self._buffer, self._offset = "".join(pieces), 0
        return length > 0


def _iterate_rows(path: Path, context: ReaderContext) -> Iterator[Row]:
    source, settings = format_path(path), context.settings
    stream = _JsonStream(iterate_lines(path, settings.encoding, context.add_note, split_long=True), source)
    optional_keys = get_configured_names("label", settings)
    columns_by_keys: dict[tuple[str, ...], Columns] = {}
    absent_keys = set(optional_keys)
    for position, record in _iterate_records(stream, context):
        keys = tuple(record)
        if keys not in columns_by_keys:
            # Exporters omit the key of a document that has no labels.
            header = [*keys, *(key for key in optional_keys if fold_name(key) not in map(fold_name, keys))]
            absent_keys &= set(header[len(keys) :])
            columns_by_keys[keys] = Columns(header, context, source, position)
        values = [json.dumps(value) if isinstance(value, bool) else value for value in record.values()]
        yield columns_by_keys[keys].create_row([*values, *(None for _ in optional_keys)], position)
    if absent_keys and columns_by_keys:
        Columns(list(dict.fromkeys(chain(*columns_by_keys))), context, source, "line 1")  # raises the error


def _iterate_records(stream: _JsonStream, context: ReaderContext) -> Iterator[tuple[str, dict[str, Any]]]:
    for index, (line, value) in enumerate(_iterate_values(stream)):
        if not isinstance(value, dict):
            raise stream.create_error("not an object")
        if index == 0 and _is_column_table(value, context) and not stream.peek_character():
            value = {key: dict(enumerate(column)) for key, column in value.items()}
        if (records := _unwrap_records(value, context)) is None:
            yield f"line {line}", value
        else:
            yield from ((f"record {number}", record) for number, record in enumerate(records, 1))


def _is_column_table(value: dict[str, Any], context: ReaderContext) -> bool:
    """Whether `value` is a table of columns, such as {"text": [...], "label": [...]}."""
    lengths = {len(item) if isinstance(item, list) else 0 for item in value.values()}
    is_rectangular = len(value) > 1 and len(lengths) == 1 and 0 not in lengths
    return is_rectangular and has_text_column(list(value), context.settings)


def _iterate_values(stream: _JsonStream) -> Iterator[tuple[int, Any]]:
    """Top-level values, with the elements of an array in the array's position."""
    while stream.peek_character():
        if not stream.skip_character("["):
            yield stream.line, stream.decode_value()
            continue
        while not stream.skip_character("]"):
            yield stream.line, stream.decode_value()
            if not stream.skip_character(",") and stream.peek_character() != "]":
                raise stream.create_error("expected ',' or ']', so the array may be truncated")


def _unwrap_records(value: dict[str, Any], context: ReaderContext) -> list[dict[str, Any]] | None:
    """The records of {"data": [...]} or of a layout of pandas' `to_json`. None if `value` is a record."""
    if not value or any(isinstance(value.get(key), str) for key in ("text", "id")):
        return None
    if all(isinstance(item, dict) for item in value.values()):
        if not has_text_column(list(value), context.settings):
            return list(value.values())
        indices = dict.fromkeys(chain(*value.values()))
        return [{key: column.get(index) for key, column in value.items()} for index in indices]
    if has_text_column(list(value), context.settings):
        return None
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    tables = [
        item
        for item in value.values()
        if isinstance(item, list) and item and all(isinstance(record, dict) for record in item)
        if has_text_column(list(item[0]), context.settings)
    ]
    return tables[0] if len(tables) == 1 else None
