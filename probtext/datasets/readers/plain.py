"""Plain text: one document per line or per file, or a directory of files with a subdirectory per label."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from probtext.datasets.context import ReaderContext
from probtext.datasets.decoding import MAX_DOCUMENT_CHARACTERS, create_length_error, decode_text
from probtext.datasets.document import Document, normalize_name, normalize_topics
from probtext.datasets.storage import create_file_member, format_path, get_natural_sort_key, iterate_files

_METADATA_FILE_STEMS = {"readme", "license", "licence"}


def read_lines(path: Path, context: ReaderContext) -> Iterator[Document]:
    """A blank line is an empty document, so that results match the input line for line."""
    for number, line in context.iterate_lines(path):
        context.advance_progress()
        yield Document(str(number), line.removesuffix("\n"))


def read_file(path: Path, context: ReaderContext) -> Iterator[Document]:
    text = ""
    for _, line in context.iterate_lines(path):
        text += line
        if len(text) > MAX_DOCUMENT_CHARACTERS:
            raise create_length_error(format_path(path))
    if context.settings.input_format is None:
        context.add_note(
            "read as one document. If it is a table, or has one document per line, give `input_format`."
        )
    yield Document(normalize_name(path.name), text)


def read_directory(directory: Path, context: ReaderContext) -> Iterator[Document]:
    """Files come in order of their name within a label, so that `first` takes from every label."""
    labels_by_name = _group_labels_by_name(directory, context)
    for name in sorted(labels_by_name, key=get_natural_sort_key):
        labels_by_text = defaultdict(list)
        for label in labels_by_name[name]:
            file = create_file_member(str(directory / label / name))
            text = decode_text(file.load(), file.location, context.settings.encoding, context.add_note)
            labels_by_text[text.replace("\r\n", "\n")].append(label)
        for text, labels in labels_by_text.items():
            context.advance_progress()
            yield Document(normalize_name(Path(labels[0], name).as_posix()), text, normalize_topics(labels))


def _group_labels_by_name(directory: Path, context: ReaderContext) -> dict[str, list[str]]:
    """The subdirectories in which each relative name occurs. A file at the top has the label ""."""
    labels = defaultdict(list)
    top_level_names = []
    for file in iterate_files(directory):
        label, _, name = file.partition("/")
        if name:
            labels[name].append(label)
        else:
            top_level_names.append(file)
    has_labels, unlabelled_count = bool(labels), 0
    for name in top_level_names:
        if has_labels and Path(name).stem.lower() in _METADATA_FILE_STEMS:
            context.record_skipped("README and licence files", normalize_name(name))
        else:
            labels[name].append("")
            unlabelled_count += 1
    if has_labels and unlabelled_count:
        context.add_note(f"files outside the label directories, kept with no topic: {unlabelled_count:,}.")
    return labels
