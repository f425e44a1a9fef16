"""The terminal: results go to stdout, progress and notices to stderr."""

__lazy_modules__ = ["rich.console", "rich.progress", "rich.table", "rich.text"]

import re
import shutil
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

import click
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar
from rich.table import Table
from rich.text import Text

from probtext.cli.streams import write_stderr, write_stdout
from probtext.files import escape_control_characters
from probtext.progress import SILENT, Progress

_LOG_INTERVAL_SECONDS = 10
_MAX_PROSE_WIDTH = 100
_PIPED_WIDTH = 10_000
# Start-up costs dominate the first updates, so an estimate needs one of these (fraction done, seconds).
_ESTIMATE_THRESHOLDS = ((0.2, 2), (0.05, 60), (0.01, 300))


class TerminalProgress(Progress):
    """A progress bar on a terminal, and a periodic plain line elsewhere."""

    def __init__(self) -> None:
        self._context = click.get_current_context(silent=True)  # thread-local, and workers send notices too

    def note(self, message: str) -> None:
        print_notice(_substitute_flags(message, self._context))

    @contextmanager
    def task(self, description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
        open_display = _open_bar if sys.stderr.isatty() else _open_log
        start_time, completed, lock = monotonic(), 0.0, threading.Lock()

        def advance_task(amount: float) -> None:
            nonlocal completed
            with lock:
                completed += amount
                update_display(completed, monotonic() - start_time)

        with open_display(escape_control_characters(description), total) as update_display:
            yield advance_task


@contextmanager
def _open_bar(description: str, total: float | None) -> Iterator[Callable[[float, float], None]]:
    columns = [TextColumn("{task.description}", markup=False), BarColumn()]
    if total:
        columns += [TaskProgressColumn(), TextColumn("{task.fields[estimate]}")]
    else:
        columns += [TextColumn("{task.completed:,.0f}"), TimeElapsedColumn()]
    with ProgressBar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task_id = bar.add_task(description, total=total, estimate="")

        def update_bar(completed: float, elapsed_seconds: float) -> None:
            estimate = _format_estimate(completed / total, elapsed_seconds) if total else ""
            bar.update(task_id, completed=completed, estimate=estimate)

        yield update_bar


@contextmanager
def _open_log(description: str, total: float | None) -> Iterator[Callable[[float, float], None]]:
    last_line_seconds = 0.0

    def update_log(completed: float, elapsed_seconds: float) -> None:
        nonlocal last_line_seconds
        if elapsed_seconds - last_line_seconds < _LOG_INTERVAL_SECONDS or not completed:
            return
        last_line_seconds = elapsed_seconds
        if total:
            fraction = min(completed / total, 1)
            estimate = _format_estimate(fraction, elapsed_seconds)
            print_notice(f"{description}: {fraction:.0%}" + (estimate and f", {estimate}"))
        else:
            print_notice(f"{description}: {completed:,.0f}")

    yield update_log


def _format_estimate(fraction: float, elapsed_seconds: float) -> str:
    """The remaining time, or an empty string while `fraction` is too small to extrapolate from."""
    if not any(
        fraction >= min_fraction and elapsed_seconds >= min_seconds
        for min_fraction, min_seconds in _ESTIMATE_THRESHOLDS
    ):
        return ""
    return f"about {timedelta(seconds=round(elapsed_seconds * max(1 - fraction, 0) / fraction))} left"


def get_progress() -> Progress:
    """The running command's progress reporter, which is silent under --quiet."""
    return SILENT if click.get_current_context().meta.get("quiet") else TerminalProgress()


def print_notice(message: str) -> None:
    """Print to stderr. A backticked name of one of the running command's options becomes its flag."""
    message = _substitute_flags(message, click.get_current_context(silent=True))
    write_stderr(_escape_lines(message))


def _substitute_flags(message: str, context: click.Context | None) -> str:
    flags: dict[str | None, str] = {}
    for option in context.command.params if context else []:
        for flag in [*option.opts, *option.secondary_opts]:
            if flag.startswith("--"):
                flags.setdefault(option.name, flag)
                flags[flag.removeprefix("--").replace("-", "_")] = flag
    return re.sub(r"`(\w+)`", lambda match: flags.get(match[1], match[0]), message)


def print_result(text: str = "") -> None:
    write_stdout(_escape_lines(text))


def print_wrapped(*paragraphs: str) -> None:
    width = min(shutil.get_terminal_size().columns, _MAX_PROSE_WIDTH)
    for paragraph in paragraphs:
        print_result(
            textwrap.fill(
                escape_control_characters(paragraph),
                width,
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left_columns: int = 1) -> None:
    """Print aligned columns: the first `left_columns` are left-aligned, the rest right-aligned."""
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for index, title in enumerate(header):
        justify = "left" if index < left_columns else "right"
        table.add_column(Text(escape_control_characters(title)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    with console.capture() as capture:
        console.print(table)
    write_stdout("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _escape_lines(text: str) -> str:
    return "\n".join(escape_control_characters(line) for line in text.split("\n"))
