"""The state that a reader receives besides its path."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from probtext.datasets.decoding import iterate_lines
from probtext.datasets.document import Document
from probtext.datasets.settings import CorpusSettings
from probtext.progress import Progress

_DOCUMENTS_PER_UPDATE = 200


class ReaderContext:
    """One pass over a corpus: its settings, its progress task, its notes and its counts of skipped input."""

    def __init__(self, name: str, settings: CorpusSettings, progress: Progress, notes: list[str]) -> None:
        self.name = name
        self.settings = settings
        self.progress = progress
        self.seen_topics: set[str] = set()
        self._notes = notes
        self._skipped_counts: Counter[str] = Counter()
        self._first_skipped: dict[str, str] = {}
        self._document_count = 0
        self._task = ExitStack()
        self._advance: Callable[[float], None] | None = None

    def iterate_lines(self, path: Path) -> Iterator[tuple[int, str]]:
        """The numbered lines of `path`, in the configured or detected encoding."""
        return iterate_lines(path, self.settings.encoding, self.add_note)

    def is_selected(self, document: Document) -> bool:
        """Whether `document` satisfies `within` and `until`."""
        within, until = self.settings.within, self.settings.until
        self.seen_topics.update(document.topics)
        if within is not None and within not in document.topics:
            return False
        if until is not None and document.date is None:
            self.record_skipped("documents with no date", document.id)
        return until is None or (document.date is not None and document.date <= until)

    def add_note(self, message: str) -> None:
        if (note := f"{self.name}: {message}") not in self._notes:
            self._notes.append(note)
            self.progress.note(note)

    def has_note(self, fragment: str) -> bool:
        return any(fragment in note for note in self._notes)

    def record_skipped(self, kind: str, location: str) -> None:
        """Count one skipped item. `kind` is a plural, such as "empty rows"."""
        self._skipped_counts[kind] += 1
        self._first_skipped.setdefault(kind, location)

    def report_skipped(self) -> None:
        for kind, count in self._skipped_counts.items():
            self.add_note(f"skipped {kind}: {count:,} (the first is {self._first_skipped[kind]}).")

    def advance_progress(self) -> None:
        """Count one parsed document."""
        self._document_count += 1
        if self._document_count % _DOCUMENTS_PER_UPDATE:
            return
        if self._advance is None:
            self._advance = self._task.enter_context(self.progress.task(f"Reading {self.name}"))
            self._advance(self._document_count)
        else:
            self._advance(_DOCUMENTS_PER_UPDATE)

    def close_progress(self) -> None:
        """End the progress task. `advance_progress` starts a new one."""
        self._task.close()
        self._advance = None
