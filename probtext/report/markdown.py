"""Tables and paragraphs as Markdown."""

import html
import re
from collections.abc import Iterable, Iterator

from probtext.files import escape_control_characters
from probtext.report.blocks import Entry, Heading, Paragraph, Row, Table, TextBlock

_WIDTH = 170  # characters: nine topics and their mean fit
_SYNTAX = re.compile(r"[\\`*_\[\]|$~#]|^[+-]|:(?=//)|(?<=www)\.")


def format_markdown(blocks: Iterable[TextBlock], title: str = "") -> str:
    parts = [f"# {_escape_text(title)}"] if title else []
    parts += [part for block in blocks for part in _format_block(block)]
    return "\n\n".join(parts) + "\n"


def _escape_text(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", html.escape(escape_control_characters(text), quote=False))


def _format_block(block: TextBlock) -> Iterator[str]:
    match block:
        case Heading():
            yield f"## {_escape_text(block.text)}"
        case Paragraph():
            yield (block.status and f"**{block.status.capitalize()}.** ") + _escape_text(block.text)
        case Table():
            if block.title:
                yield f"**{_escape_text(block.title)}**"
            yield from map(_format_grid, block.split_columns(_WIDTH))
            yield from map(_escape_text, block.typeset_notes)


def _format_grid(table: Table) -> str:
    lines = [
        [_escape_text(name) for name in (table.row_heading, *table.columns)],
        [":--", *["--:"] * len(table.columns)],
        *map(_format_row, table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _format_row(row: Row) -> list[str]:
    name = _escape_text(row.name)
    return [f"&emsp;*{name}*" if row.is_nested else name, *map(_format_entry, row.entries)]


def _format_entry(entry: Entry) -> str:
    value = f"**{entry.value}**" if entry.is_best else entry.value
    return value + entry.detail + (f"<sup>{entry.mark}</sup>" if entry.mark else "")
