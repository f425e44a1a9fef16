"""`first` for corpora whose documents are stored in any order."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import Document

DocumentLoader = tuple[int, Callable[[], Document]]  # the id, and a function that parses the document


def select_lowest_ids(loaders: Iterable[DocumentLoader], context: ReaderContext) -> Iterator[Document]:
    """The `first` selected documents in order of id or, without `first`, all documents in storage order."""
    count = context.settings.first
    if count is None:
        yield from (load_document() for _, load_document in loaders)
        return
    heap: list[tuple[int, int, Document]] = []  # the highest id is at the top
    for index, (number, load_document) in enumerate(loaders):
        is_full = len(heap) == count
        if not (is_full and number >= -heap[0][0]) and context.is_selected(document := load_document()):
            (heapq.heapreplace if is_full else heapq.heappush)(heap, (-number, -index, document))
    yield from (document for _, _, document in sorted(heap, reverse=True))
