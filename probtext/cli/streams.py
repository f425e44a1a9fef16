"""The standard streams, which may be closed, full or set to an encoding that lacks a character."""

import errno
import io
import os
import sys
from typing import NoReturn, TextIO

import click

from probtext.errors import ProbtextError


class _ClosedInput(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> NoReturn:
        raise ProbtextError("Cannot read standard input: it is closed.")


def configure_streams() -> None:
    """Replace closed streams, and make stdout accept every character."""
    # Each os.open takes the lowest free descriptor. Otherwise an output file would get
    # descriptor 1 or 2, and receive whatever libsvm prints.
    if sys.stdin is None:
        os.open(os.devnull, os.O_RDONLY)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedInput()))
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")  # read-only, so that writes fail
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Files and pipes get UTF-8, which is lossless. A terminal keeps its encoding.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def write_stdout(line: str) -> None:
    try:
        click.echo(line)
    except BrokenPipeError:
        raise  # click exits silently on this
    except OSError as error:
        raise ProbtextError(discard_stdout(error)) from error


def discard_stdout(error: OSError) -> str:
    """Drop buffered output after a failed write, and return the message for `error`."""
    _redirect_to_null(sys.stdout)
    cause = "it is closed" if error.errno == errno.EBADF else error.strerror
    return f"Cannot write to standard output: {cause}."


def write_stderr(line: str) -> None:
    """Write a notice. A failure to write it does not stop the command."""
    try:
        click.echo(line, file=sys.stderr)
    except OSError:
        _redirect_to_null(sys.stderr)


def _redirect_to_null(stream: TextIO) -> None:
    """Without this, the interpreter's flush at exit fails again, and the exit status becomes 120."""
    with open(os.devnull, "wb") as null_file:  # noqa: PTH123
        os.dup2(null_file.fileno(), stream.fileno())
