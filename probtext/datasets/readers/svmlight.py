"""Counts in svmlight's multilabel format: `label,label index:count index:count # comment`."""

import re
from collections.abc import Iterator
from pathlib import Path

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import Document, normalize_topics
from probtext.datasets.storage import format_path
from probtext.errors import ProbtextError

_MIN_COUNT, _MAX_COUNT = 1e-30, 1e15  # their sums and squares fit in 32-bit floats
_WHOLE_NUMBER = re.compile(r"\+?(-?[0-9]+)(?:\.0*)?")
_SIZE_HEADER = re.compile(r"([0-9]{1,18})\s+[0-9]+\s+[0-9]+\s*")  # rows, features and labels
_IGNORED_FIELDS = ("qid", "sid", "cost")


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    """A feature's index is its term, so it does not matter whether indices start at 0 or 1."""
    row_count, declared_count = 0, None
    for number, line in context.iterate_lines(path):
        content, comment_mark, _ = line.partition("#")
        if line.isspace() and line != " \n":  # one space is a row with no labels and no terms
            context.record_skipped("empty lines", f"line {number}")
        elif not row_count and declared_count is None and (match := _SIZE_HEADER.fullmatch(content)):
            declared_count = int(match[1])  # as in the Extreme Classification Repository
        elif content.strip() or not comment_mark:
            row_count += 1
            context.advance_progress()
            try:
                document = _parse_row(str(row_count), content)
            except ValueError as error:
                raise ProbtextError(f"{format_path(path)}, line {number}: {error}") from None
            yield document
    if declared_count not in (None, row_count):
        context.add_note(f"its first line declares {declared_count:,} rows, but it has {row_count:,}.")


def _parse_row(document_id: str, content: str) -> Document:
    fields = content.split()
    # Spaces alone separate labels only if features follow, so that a row such as "1 3" is an error.
    label_count = next((index for index, field in enumerate(fields) if ":" in field), None)
    if label_count is None:
        label_count = len(fields) if "," in content else 1
    counts = {}
    for field in fields[label_count:]:
        index, _, value = field.partition(":")
        if index in _IGNORED_FIELDS:
            continue
        try:
            term, count = str(int(index)), float(value)
        except ValueError:
            raise ValueError(f"expected index:count, such as 12:3, not {field!r:.60}.") from None
        if count and not _MIN_COUNT <= count <= _MAX_COUNT:
            raise ValueError(f"{field!r:.60} is not a count: give 0, or {_MIN_COUNT:g} to {_MAX_COUNT:g}.")
        if term in counts:
            raise ValueError(f"index {term} is repeated. Give the sum of its counts.")
        counts[term] = count
    labels = ",".join(fields[:label_count]).split(",")
    topics = (match[1] if (match := _WHOLE_NUMBER.fullmatch(label)) else label for label in labels)
    return Document(document_id, topics=normalize_topics(topics), counts=counts)
