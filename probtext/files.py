"""Atomic file writes, and escaping of users' text for CSV and the terminal."""

__lazy_modules__ = ["platformdirs", "tempfile"]

import csv
import io
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import platformdirs

from probtext.errors import ProbtextError

PARTIAL_SUFFIX = ".partial"
_ACL_ATTRIBUTE = "system.posix_acl_access"
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)'*[=+\-@\t\r]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def get_cache_directory() -> Path:
    """The user's cache, which holds downloads and counts."""
    return Path(os.environ.get("PROBTEXT_CACHE") or platformdirs.user_cache_path("probtext"))


def check_replaceable(path: Path, is_own_kind: Callable[[BinaryIO], bool], kind: str) -> None:
    """Raise unless `path` is writable and is absent, empty or accepted by `is_own_kind`.

    `is_own_kind` receives the file, open at offset 0. `kind` is a noun phrase for the error: "a model".
    """
    with _report_write_errors(path):
        _check_regular_file(path)
        if path.exists():
            with path.open("r+b") as file:  # fails on a read-only file
                if path.stat().st_size and not is_own_kind(file):
                    raise ProbtextError(
                        f"{path} exists and is not {kind}. Give another name, or remove it first."
                    )
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.resolve().parents))).close()


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path`, with the same permissions, once it is complete and on disk."""
    with _report_write_errors(path):
        _check_regular_file(path)
        target_path = path.resolve()  # preserves a symbolic link
        partial_path = target_path.with_name(f".{os.urandom(8).hex()}{PARTIAL_SUFFIX}")
        target_path.parent.mkdir(parents=True, exist_ok=True)
        # A replacement is private until it is complete; a new file gets the umask's mode.
        mode = 0o600 if target_path.exists() else 0o666
        try:
            with open(partial_path, "xb", opener=partial(os.open, mode=mode)) as file:
                yield file
                file.flush()
                if os.name == "posix" and target_path.exists():
                    _copy_permissions(target_path, file.fileno())
                os.fsync(file.fileno())
            partial_path.replace(target_path)
        finally:
            partial_path.unlink(missing_ok=True)


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProbtextError(f"Cannot write {path}: {error.strerror or error}.") from error


def _check_regular_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ProbtextError(f"Cannot write {path}: it is a directory or a device. Name a file.")


def _copy_permissions(source_path: Path, descriptor: int) -> None:
    """Give the open file the owner, group, access control list and mode of `source_path`, where allowed."""
    source = source_path.stat()
    for user_id, group_id in (source.st_uid, -1), (-1, source.st_gid):
        with suppress(OSError):
            os.fchown(descriptor, user_id, group_id)
    mode = stat.S_IMODE(source.st_mode)
    if os.fstat(descriptor).st_gid != source.st_gid:
        # Users move between the classes "group" and "other": keep only the access that both had.
        shared_bits = mode >> 3 & mode & 0o7
        mode = mode & stat.S_IRWXU | shared_bits << 3 | shared_bits
    elif hasattr(os, "setxattr"):
        with suppress(OSError):  # inherited from the directory
            os.removexattr(descriptor, _ACL_ATTRIBUTE)
        with suppress(OSError):
            os.setxattr(descriptor, _ACL_ATTRIBUTE, os.getxattr(source_path, _ACL_ATTRIBUTE))
    with suppress(OSError):  # FAT and some network file systems have no modes
        os.fchmod(descriptor, mode)


def write_text(path: Path, text: str) -> None:
    with open_atomically(path) as file:
        file.write(text.encode())


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which a leading apostrophe stops a spreadsheet from running text as a formula."""
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row
        )
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def unescape_csv_cell(cell: str) -> str:
    """The text that `format_csv` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def escape_control_characters(text: str) -> str:
    """`text` with control characters escaped, so that a terminal does not interpret them."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
