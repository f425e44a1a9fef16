"""A run's report in the terminal."""

import shutil

from probtext.cli.console import get_progress, print_result, print_table, print_wrapped
from probtext.report.blocks import Paragraph, Table
from probtext.report.report import Report


def print_report(report: Report) -> None:
    blocks = report.list_terminal_blocks()
    for index, block in enumerate(blocks):
        if index and (isinstance(blocks[index - 1], Table) or not isinstance(block, Paragraph)):
            print_result()
        if isinstance(block, Table):
            _print_in_parts(block)
        else:
            print_wrapped(block.text)
    if (page_path := report.results.folder / "report.html") in report.written_paths:
        get_progress().note(f"The figures and the full report are in {page_path}")


def _print_in_parts(table: Table) -> None:
    print_wrapped(table.title)
    for part in table.split_columns(shutil.get_terminal_size().columns):
        print_result()
        print_table(
            [part.row_heading, *part.columns],
            [["  " * row.is_nested + row.name, *(e.plain_text for e in row.entries)] for row in part.rows],
        )
    if table.notes:
        print_wrapped("", *table.notes)
