"""A digest of a corpus's files, which detects changes without parsing them."""

import hashlib
import os
from pathlib import Path

from probtext.datasets.download import get_download_directory
from probtext.datasets.registry import NAMED_SOURCES
from probtext.datasets.settings import CorpusSettings
from probtext.datasets.storage import is_pipe, iterate_files

_MAX_HASHED_FILE_COUNT = 2_000


def compute_corpus_digest(settings: CorpusSettings) -> str | None:
    """A digest that changes when the corpus's files do, or None for a pipe or an unreadable file."""
    is_named = settings.source in NAMED_SOURCES
    path = get_download_directory(settings.source) if is_named else Path(settings.source)
    if is_pipe(path):
        return None
    if not path.exists():
        return "absent"
    directory, names = (path, list(iterate_files(path))) if path.is_dir() else (path.parent, [path.name])
    describe_file = _hash_content if len(names) <= _MAX_HASHED_FILE_COUNT else _format_status
    digest = hashlib.sha256()
    try:
        for name in names:
            digest.update(os.fsencode(f"{name}\0{describe_file(f'{directory}/{name}')}\0"))
    except OSError:
        return None  # the reader reports the error if it needs that file
    return digest.hexdigest()


def _hash_content(file: str) -> str:
    if not Path(file).is_file():
        return _format_status(file)
    with Path(file).open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _format_status(file: str) -> str:
    """The change time advances even when a tool restores the modification time."""
    status = os.stat(file)  # noqa: PTH116 (a Path costs more than the call)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
