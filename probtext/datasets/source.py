"""From a corpus's settings to the documents that they select."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from probtext.datasets.context import ReaderContext
from probtext.datasets.detection import detect_format
from probtext.datasets.document import Document, normalize_name
from probtext.datasets.readers import frame as frame_reader
from probtext.datasets.registry import FORMATS, NAMED_CORPORA, TABLE_KEYS
from probtext.datasets.settings import CorpusSettings
from probtext.datasets.storage import format_path, is_pipe
from probtext.errors import ProbtextError
from probtext.progress import SILENT, Progress
from probtext.settings import suggest_choices


def get_corpus_name(settings: CorpusSettings) -> str:
    """A short name for figures and notes, with no directory in it."""
    if settings.source in NAMED_CORPORA:
        return NAMED_CORPORA[settings.source].title
    path = os.path.abspath(format_path(Path(settings.source)))  # noqa: PTH100 (resolve() follows symlinks)
    return normalize_name(Path(path).name)


def is_ordered_by_id(settings: CorpusSettings) -> bool:
    """Whether a dataset's rows must be sorted by integer id, because the storage order is arbitrary."""
    return (NAMED_CORPORA.get(settings.source) or FORMATS[detect_format(settings)]).is_ordered_by_id


def read_documents(
    settings: CorpusSettings, progress: Progress = SILENT, notes: list[str] | None = None
) -> Iterator[Document]:
    """Stream the selected documents. Notes on the corpus go to `progress` and are appended to `notes`."""
    context = ReaderContext(get_corpus_name(settings), settings, progress, [] if notes is None else notes)
    yield from _select_documents(_open_reader(context), context)


def read_frame(
    frame: Any, settings: CorpusSettings, progress: Progress = SILENT, notes: list[str] | None = None
) -> Iterator[Document]:
    """Like `read_documents`, for a DataFrame or a mapping of columns. `settings.source` only names it."""
    context = ReaderContext(settings.source, settings, progress, [] if notes is None else notes)
    _check_keys((*TABLE_KEYS, "no_header"), context)
    yield from _select_documents(frame_reader.read_corpus(frame, context), context)


def _open_reader(context: ReaderContext) -> Iterator[Document]:
    source = context.settings.source
    if corpus := NAMED_CORPORA.get(source):
        _check_keys(corpus.keys, context)
        if Path(source).exists():
            context.progress.note(f"{source} means {context.name}. For the local path, write ./{source}.")
        return _import_reader(corpus.reader)(context)
    corpus_format = FORMATS[detect_format(context.settings)]
    _check_keys((*corpus_format.keys, "input_format"), context)
    return _import_reader(corpus_format.reader)(Path(source), context)


def _import_reader(name: str) -> Callable[..., Iterator[Document]]:
    reader: Callable[..., Iterator[Document]] = resolve_name(f"probtext.datasets.readers.{name}")
    return reader


def _select_documents(documents: Iterator[Document], context: ReaderContext) -> Iterator[Document]:
    first, count = context.settings.first, 0
    try:
        for document in islice(filter(context.is_selected, documents), first):
            count += 1
            yield document
    finally:
        context.close_progress()
    context.report_skipped()
    if not count and not is_pipe(Path(context.settings.source)):
        raise ProbtextError(_explain_empty_selection(context))
    if first and count < first:
        context.add_note(f"the selection has {count:,} documents, fewer than the {first:,} asked for.")


def _check_keys(supported_keys: tuple[str, ...], context: ReaderContext) -> None:
    unsupported = context.settings.model_dump(
        exclude_defaults=True, exclude={"source", "within", "first", *supported_keys}
    )
    if "until" in unsupported:
        raise ProbtextError(f"{context.name} has no dates, so `until` cannot apply. Select with `first`.")
    if "split" in unsupported:
        raise ProbtextError(f"`split` selects the halves of Reuters-21578, and {context.name} is not that.")
    if unsupported:
        context.add_note(f"settings that do not apply to this format: {', '.join(unsupported)}.")


def _explain_empty_selection(context: ReaderContext) -> str:
    settings = context.settings
    if settings.within and settings.within not in context.seen_topics:
        choices = suggest_choices(settings.within, sorted(context.seen_topics))
        return f"{settings.source} has no topic {settings.within!r} to select within. {choices}"
    date_clause = f" up to {settings.until}" if settings.until else ""
    return f"{settings.source} holds no documents{date_clause}."
