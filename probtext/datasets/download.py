"""Free corpora, downloaded once into the user's cache."""

__lazy_modules__ = ["http.client", "pooch", "urllib.request"]

import gzip
import hashlib
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import pooch

from probtext.datasets.context import ReaderContext
from probtext.errors import ProbtextError
from probtext.files import get_cache_directory
from probtext.progress import Progress

_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class RemoteFile:
    """A gzip file, its URLs in order of preference, and its published size and checksums."""

    name: str
    urls: tuple[str, ...]
    size: int | None = None
    sha256: str | None = None
    uncompressed_sha256: str | None = None


def get_download_directory(source: str) -> Path:
    """A mirror has its own directory, because its files are not verified against the published checksums."""
    mirror = _get_mirror_url()
    suffix = f"-{hashlib.sha256(mirror.encode()).hexdigest()[:8]}" if mirror else ""
    return get_cache_directory() / "downloads" / f"{source}{suffix}"


def fetch_file(remote: RemoteFile, context: ReaderContext, required_files: Sequence[RemoteFile]) -> Path:
    """The cached copy of `remote`. If the download fails, the error lists `required_files`."""
    path = get_download_directory(context.settings.source) / remote.name
    if path.exists():
        return path
    if mirror := _get_mirror_url():
        remote = RemoteFile(remote.name, (f"{mirror}/{remote.name}",))
    context.close_progress()
    context.progress.note(f"Downloading {remote.name} into {path.parent}")
    pooch.get_logger().setLevel("WARNING")  # it logs each download to stderr
    downloader = partial(_download_file, remote, context.progress)
    failures = []
    for url in remote.urls:
        try:
            pooch.retrieve(url, remote.sha256, remote.name, path.parent, downloader=downloader)
        except (OSError, HTTPException, ValueError, EOFError, zlib.error) as error:
            failures.append(f"  {url}: {getattr(error, 'reason', error)}\n")
        else:
            return path
    raise ProbtextError(
        f"Cannot download {remote.name}:\n{''.join(failures)}"
        f"Try again, or get {', '.join(file.name for file in required_files)} another way and give the "
        "path of your copy as the `corpus`."
    )


def _get_mirror_url() -> str:
    return os.environ.get("PROBTEXT_MIRROR", "").rstrip("/")


def _download_file(remote: RemoteFile, progress: Progress, url: str, output_file: str, _: object) -> None:
    """A downloader for pooch. Its own would decompress a .gz file served with `Content-Encoding: gzip`."""
    path = Path(output_file)
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        size = remote.size or int(response.headers.get("Content-Length", 0)) or None
        with progress.task(f"Downloading {remote.name}", size) as advance:
            while block := response.read(_BLOCK_BYTES):
                advance(file.write(block))
    # A file with the published content is accepted even if it was compressed again.
    received_size = path.stat().st_size
    if not received_size or (size and received_size != size and not remote.uncompressed_sha256):
        raise ValueError(f"truncated or changed: received {received_size:,} bytes, expected {size or 1:,}")
    with gzip.open(path) as content:  # gzip verifies its CRC at the end
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if remote.uncompressed_sha256 not in (None, digest):
        raise ValueError(f"the SHA256 of its content is {digest}, expected {remote.uncompressed_sha256}")
