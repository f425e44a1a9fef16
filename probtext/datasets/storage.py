"""Bytes from files, directories and archives. Nothing is unpacked to disk."""

import bz2
import gzip
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from probtext.datasets.registry import STDIN
from probtext.errors import ProbtextError

MAX_MEMBER_BYTES = 20_000_000
MAX_BUFFERED_BYTES = 200_000_000
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2")
DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".xz": lzma.open,
    ".txz": lzma.open,
    ".bz2": bz2.open,
}
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_SYSTEM_FILE_NAMES = {"__MACOSX", "Thumbs.db", "desktop.ini"}
_DIGITS = re.compile(r"[0-9]+")


class Member(NamedTuple):
    """A file in a directory or an archive. Call `load` before advancing to the next member."""

    location: str
    load: Callable[[], bytes]


def format_path(path: Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def is_pipe(path: Path) -> bool:
    """Whether `path` can be read only once."""
    return str(path) == STDIN or path.is_fifo() or path.is_char_device()


@contextmanager
def _translate_errors(location: object, *extra_errors: type[Exception]) -> Iterator[None]:
    error_types: tuple[type[Exception], ...] = (*_READ_ERRORS, *extra_errors)
    try:
        yield
    except ProbtextError:
        raise
    except error_types as error:
        if isinstance(error, OSError) and error.strerror:
            raise ProbtextError(f"Cannot read {location}: {error.strerror}.") from error
        raise ProbtextError(f"{location} is truncated or damaged ({error}). Get a fresh copy.") from error


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a file or of standard input, decompressed according to the suffix."""
    if str(path) == STDIN:
        yield sys.stdin.buffer
        return
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    with _translate_errors(path), decompress(path) if decompress else path.open("rb") as file:
        yield file


def read_bytes(path: Path) -> bytes:
    """The whole content of a file or a pipe, for a format that cannot be streamed."""
    content = bytearray()
    with open_binary(path) as file:
        while block := file.read(MAX_MEMBER_BYTES):
            content += block
            if len(content) > MAX_BUFFERED_BYTES:
                raise ProbtextError(
                    f"{format_path(path)} is over the limit of {MAX_BUFFERED_BYTES // 10**6} MB for a file "
                    "that is read whole. Give an uncompressed Parquet file, CSV or JSON Lines."
                )
    return bytes(content)


def get_natural_sort_key(name: str) -> tuple[str, str]:
    """A sort key that puts 9.txt before 10.txt."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name), name


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name in _SYSTEM_FILE_NAMES


def iterate_files(directory: Path, _ancestors: tuple[Path, ...] = ()) -> Iterator[str]:
    """The relative name of each file under `directory` that is not hidden, in sorted order."""
    with _translate_errors(directory), os.scandir(directory) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing if not _is_hidden(entry.name))
    ancestors = (*_ancestors, directory.resolve())
    for name, is_directory in entries:
        if not is_directory:
            yield name
        elif (directory / name).resolve() not in ancestors:  # a symlink to an ancestor would recurse forever
            yield from (f"{name}/{child}" for child in iterate_files(directory / name, ancestors))


def iterate_members(path: Path) -> Iterator[Member]:
    """The visible files of a tar, of a zip, or of a directory and the zips in it; or else `path` itself."""
    if path.is_dir():
        for name in iterate_files(path):
            if name.lower().endswith(".zip"):
                yield from _iterate_zip_members(path / name)
            else:
                yield create_file_member(f"{path}/{name}")
    elif path.name.lower().endswith(TAR_SUFFIXES):
        with open_binary(path) as file:
            yield from iterate_tar_members(file, str(path))
    elif path.suffix.lower() == ".zip":
        yield from _iterate_zip_members(path)
    else:
        yield create_file_member(str(path))


def _check_size(size: int, location: object) -> None:
    if not 0 <= size <= MAX_MEMBER_BYTES:
        raise ProbtextError(
            f"{location} is over the limit of {MAX_MEMBER_BYTES // 10**6} MB for one file of a corpus. "
            "Remove it or split it."
        )


def create_file_member(location: str) -> Member:
    def load() -> bytes:
        with _translate_errors(location):
            size = os.stat(location).st_size  # noqa: PTH116 (a Path for each story costs as much as its read)
            _check_size(size, location)
            if not size:  # opening a named pipe would block
                return b""
            with open(location, "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()

    return Member(location, load)


def _iterate_zip_members(path: Path) -> Iterator[Member]:
    def load(entry: zipfile.ZipInfo, location: str) -> bytes:
        _check_size(entry.file_size, location)
        with _translate_errors(location, RuntimeError, ValueError), archive.open(entry) as file:
            return file.read(entry.file_size + 1)  # with no size, all is inflated before any check

    with _translate_errors(path, RuntimeError, ValueError), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if not entry.filename.endswith("/") and not any(map(_is_hidden, entry.filename.split("/"))):
                location = f"{path}/{entry.filename}"
                yield Member(location, partial(load, entry, location))


class _HeaderReader:
    """The file that tarfile reads headers from. tarfile itself accepts a header of any declared size."""

    def __init__(self, file: IO[bytes], location: str) -> None:
        self._file, self._location = file, f"A header in {location}"
        self.seek, self.tell = file.seek, file.tell
        self.byte_count = 0  # for the current member: a long header arrives in several reads

    def read(self, size: int) -> bytes:
        self.byte_count += size
        _check_size(self.byte_count if size >= 0 else size, self._location)
        return self._file.read(size)


def iterate_tar_members(file: IO[bytes], archive_location: str) -> Iterator[Member]:
    """The visible files of the decompressed tar archive in `file`."""

    def load(entry: tarfile.TarInfo, location: str) -> bytes:
        _check_size(entry.size, location)
        with _translate_errors(archive_location):
            file.seek(entry.offset_data)
            if len(content := file.read(entry.size)) < entry.size:
                raise EOFError(f"it ends inside {entry.name}")
            return content

    header_reader: Any = _HeaderReader(file, archive_location)
    with _translate_errors(archive_location, ValueError, RecursionError):
        with tarfile.open(fileobj=header_reader, mode="r:") as archive:
            while entry := archive.next():
                header_reader.byte_count = 0
                archive.members.clear()  # type: ignore[attr-defined]  # RCV1 has 807,000 headers
                if entry.size < 0:
                    raise tarfile.ReadError("a member has a negative size")
                if entry.isfile() and not any(map(_is_hidden, entry.name.split("/"))):
                    location = f"{archive_location}/{entry.name}"
                    yield Member(location, partial(load, entry, location))
        # tarfile treats an invalid header as the end. Reading on also makes the decompressor verify its CRC.
        padding = file.read(MAX_MEMBER_BYTES)
        if not padding or padding.strip(b"\0"):
            raise tarfile.ReadError("the end-of-archive marker is missing")
