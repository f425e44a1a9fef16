"""Tables as LaTeX that needs no package but booktabs."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from probtext.files import escape_control_characters
from probtext.report.blocks import Entry, Row, Table

# What fits the text block of the article class at \footnotesize.
_WIDTH = 80  # characters
_HEIGHT = 40  # lines
_NAME_WIDTH = 28
_FLOATS_PER_FLUSH = 8  # LaTeX fails when too many floats are queued

PREAMBLE = r"""% Needs \usepackage{booktabs}.
% pdflatex shows a character outside the Latin alphabet by its number; lualatex and xelatex show it.
\providecommand{\probtextchar}[2]{\ifdefined\Umathchar#1\else\textsf{\tiny[U+#2]}\fi}
"""
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*-'"},  # these can combine with what precedes
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
}
# Latin letters, except those that the default font encoding lacks.
_TYPESETTABLE = re.compile(r"[ -~–—‘’“”€£]|(?![ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[À-ž]")


def format_latex(tables: Sequence[Table], name: str) -> str:
    """One float for each part that fits a page. The labels are tab:`name`, tab:`name`-2 and so on."""
    floats = []
    for table_number, table in enumerate(tables, start=1):
        label = f"tab:{name}" + (f"-{table_number}" if table_number > 1 else "")
        pages = table.split_rows(_HEIGHT, _NAME_WIDTH)
        parts = [part for page in pages for part in page.split_columns(_WIDTH, _NAME_WIDTH)]
        for number, part in enumerate(parts, start=1):
            title = table.title + (f" (part {number} of {len(parts)})" if len(parts) > 1 else "")
            notes = table.typeset_notes if number == len(parts) else []
            floats.append(_format_float(replace(part, title=title, notes=notes), label, number))
    for index in range(_FLOATS_PER_FLUSH - 1, len(floats), _FLOATS_PER_FLUSH):
        floats[index] += "\n\\clearpage\n"
    return "\n".join([PREAMBLE, *floats])


def _escape_text(text: str) -> str:
    return "".join(map(_escape_character, unicodedata.normalize("NFC", escape_control_characters(text))))


@lru_cache(maxsize=1024)
def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if _TYPESETTABLE.match(character):
        return character
    return rf"\probtextchar{{{character}}}{{{ord(character):04X}}}"


def _format_float(table: Table, label: str, part_number: int) -> str:
    is_continuation = part_number > 1
    header = [_format_name(table.row_heading, "l"), *(_format_name(column, "r") for column in table.columns)]
    lines = [
        r"\begin{table}[htbp]" + r"\addtocounter{table}{-1}" * is_continuation,
        rf"\caption{{{_escape_text(table.title)}.}}",
        rf"\label{{{label}{f'-part-{part_number}' * is_continuation}}}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\smallskip",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\toprule",
        rf"{' & '.join(header)} \\",
        r"\midrule",
        *map(_format_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        *([r"\par\smallskip\raggedright", *map(_escape_text, table.notes)] if table.notes else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _format_name(name: str, alignment: str) -> str:
    if len(name := escape_control_characters(name)) <= _NAME_WIDTH:
        return _escape_text(name)
    lines = map(_escape_text, textwrap.wrap(name, _NAME_WIDTH))
    return rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _format_row(row: Row) -> str:
    name = _format_name(row.name, "l")
    cells = [rf"\quad\textit{{{name}}}" if row.is_nested else name, *map(_format_entry, row.entries)]
    return " & ".join(cells) + r" \\"


def _format_entry(entry: Entry) -> str:
    value = _escape_text(entry.value)
    value = rf"\textbf{{{value}}}" if entry.is_best else value
    detail = rf"{{\scriptsize{{}}{_escape_text(entry.detail)}}}" if entry.detail else ""
    return value + detail + (rf"\rlap{{$^{entry.mark}$}}" if entry.mark else "")
