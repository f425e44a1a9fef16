"""Bytes to text. Errors name the line."""

__lazy_modules__ = ["chardet"]

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import chardet

from probtext.datasets.storage import format_path, is_pipe, open_binary
from probtext.errors import ProbtextError
from probtext.progress import SILENT

MAX_DOCUMENT_CHARACTERS = 20_000_000
_BLOCK_BYTES = 1 << 22
_MAX_BLOCK_COUNT = 64
_MIN_CONFIDENCE = 0.01
_BYTE_ORDER_MARK = "\ufeff"
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")

AddNote = Callable[[str], None]


def decode_text(data: bytes, location: str, encoding: str | None, add_note: AddNote) -> str:
    """The text of a whole file."""
    encoding = encoding or _detect_encoding(data, add_note)
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError:
        raise _create_encoding_error(location, 1, encoding) from None
    _check_text(text, location, 1, encoding)
    return text.removeprefix(_BYTE_ORDER_MARK)


def iterate_lines(
    path: Path, encoding: str | None = None, add_note: AddNote = SILENT.note, *, split_long: bool = False
) -> Iterator[tuple[int, str]]:
    """Each line of a file or a pipe with its number. Every line ending becomes a line feed.

    A line over MAX_DOCUMENT_CHARACTERS is an error or, with `split_long`, several items with one number.
    """
    encoding = encoding or ("utf-8" if is_pipe(path) else _detect_encoding(_read_non_ascii(path), add_note))
    location, number = format_path(path), 1
    with open_binary(path) as file:
        text = io.TextIOWrapper(file, encoding, "surrogateescape")
        try:
            while line := text.readline(MAX_DOCUMENT_CHARACTERS + (not split_long)):
                _check_text(line, location, number, encoding)
                yield number, line.removeprefix(_BYTE_ORDER_MARK)
                number += line[-1] == "\n"
        except UnicodeError:
            raise _create_encoding_error(location, number, encoding) from None
        finally:
            if not file.closed:
                text.detach()  # otherwise the wrapper closes standard input


def create_length_error(location: str) -> ProbtextError:
    return ProbtextError(
        f"{location}: over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters for a document. Split it."
    )


def _detect_encoding(data: bytes, add_note: AddNote) -> str:
    """UTF-8 is the result for unidentified data too, so that decoding fails at the invalid line."""
    if _is_mostly_utf8(data):
        return "utf-8"
    result = chardet.detect(
        data, max_bytes=len(data), encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    if not result["encoding"] or result["confidence"] < _MIN_CONFIDENCE:
        return "utf-8"
    if not result["encoding"].lower().startswith("utf"):
        add_note(
            f"text that is not UTF-8 is read as {result['encoding']}. If that is wrong, give `encoding`."
        )
    return result["encoding"]


def _is_mostly_utf8(data: bytes) -> bool:
    """chardet rules UTF-8 out at one invalid byte, and can then give a code page a confidence of 0.16."""
    valid_text = data.decode(errors="ignore")
    invalid_count = len(data.decode(errors="replace")) - len(valid_text)
    return invalid_count <= len(valid_text) - len(valid_text.encode("ascii", "ignore"))


def _read_non_ascii(path: Path) -> bytes:
    """The first block that is not ASCII, and the next one: a large file is not held in memory."""
    with open_binary(path) as file:
        blocks = islice(iter(partial(file.read, _BLOCK_BYTES), b""), _MAX_BLOCK_COUNT)
        block = next((block for block in blocks if not block.isascii()), b"")
        return block and block + file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)


def _check_text(text: str, location: str, line: int, encoding: str) -> None:
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise ProbtextError(
            f"{location}, line {line}: a NUL byte, so this is not plain text. Remove the file or the byte, "
            "or give `encoding` utf-16-le for UTF-16 with no byte-order mark."
        )
    if not text.isascii() and (match := _UNDECODED_BYTE.search(text)):
        raise _create_encoding_error(location, line + text.count("\n", 0, match.start()), encoding)
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        raise create_length_error(f"{location}, line {line}")


def _create_encoding_error(location: str, line: int, encoding: str) -> ProbtextError:
    return ProbtextError(
        f"{location}, line {line}: this is not {encoding} text. "
        "Repair the line or, if the file has another encoding, give `encoding`."
    )
