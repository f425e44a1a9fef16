"""fastText's supervised format: one document on each line, with labels written as `__label__name`."""

import re
from collections.abc import Iterator
from pathlib import Path

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import Document, normalize_topics
from probtext.datasets.label_cells import normalize_number

_LABEL = re.compile(r"__label__(\S*?),?(?=__label__|\s|\Z)")


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    """As in fastText, a label may be anywhere on its line. The id is the line number."""
    for number, line in context.iterate_lines(path):
        if not line.strip():
            context.record_skipped("empty lines", f"line {number}")
            continue
        context.advance_progress()
        topics = normalize_topics(map(normalize_number, _LABEL.findall(line)))
        yield Document(str(number), _LABEL.sub("", line).strip(), topics)
