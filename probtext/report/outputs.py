"""Writing a report's files without replacing or deleting a file that probtext did not write."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from probtext.files import open_atomically

_MAX_INSPECTED_BYTES = 64 << 20  # a PDF's metadata is at its end
# Format 1 did not sign its figures. They are Matplotlib's, 9 inches wide, at 140 dpi or with no date.
_FORMAT_1_FIGURE = (
    rb"\A\x89PNG.{8}IHDR\x00\x00\x04\xec.{17}tEXtSoftware\x00Matplotlib"
    rb"|\A%PDF(?!.*/CreationDate)(?=.*/MediaBox \[ 0 0 648 ).*/Creator \(Matplotlib"
)


@dataclass(frozen=True)
class Output:
    name: str
    content: bytes | None  # None if the file does not apply to this run
    signature: bytes  # a regular expression that matches only the files that probtext wrote under `name`


def create_text_output(name: str, text: str | None, prefix: str) -> Output:
    """Every version of the file starts with `prefix`."""
    # Git may convert the line endings.
    signature = rb"\A" + rb"\r?\n".join(re.escape(line.encode()) for line in prefix.split("\n"))
    return Output(name, None if text is None else text.encode(), signature)


def format_creator(plot_name: str) -> str:
    """For an image's metadata. It holds the name, so a renamed copy is the user's file."""
    return f"probtext report: {plot_name};"


def create_image_output(plot_name: str, suffix: str, content: bytes | None, is_format_1: bool) -> Output:
    """`is_format_1` says that the directory may hold this figure as run directory format 1 wrote it."""
    signature = re.escape(format_creator(plot_name).encode()) + (b"|" + _FORMAT_1_FIGURE) * is_format_1
    return Output(f"{plot_name}.{suffix}", content, signature)


def save_outputs(directory: Path, outputs: Iterable[Output]) -> tuple[list[Path], list[Path]]:
    """The paths written, and those not written because they hold a user's file."""
    written_paths, blocked_paths = [], []
    for output in outputs:
        path = directory / output.name
        if path.exists(follow_symlinks=False) and not _has_signature(path, output.signature):
            blocked_paths += [path] * (output.content is not None)
        elif output.content is None:
            path.unlink(missing_ok=True)
        else:
            with open_atomically(path) as file:
                file.write(output.content)
            written_paths.append(path)
    return written_paths, blocked_paths


def _has_signature(path: Path, signature: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(signature, file.read(_MAX_INSPECTED_BYTES), re.DOTALL))
