"""Dividing a stream of documents into batches of bounded size."""

import sys
import threading
from collections.abc import Iterable, Iterator

from probtext.datasets import Document

_MAX_BATCH_DOCUMENTS = 2048
_MAX_BATCH_SIZE = 2**22  # characters or counted terms, plus each document's overhead


class _PendingBatch:
    def __init__(self) -> None:
        self.documents: list[Document] = []
        self.size = 0

    def add_document(self, document: Document, overhead: int) -> None:
        self.documents.append(document)
        self.size += len(document.counts or document.text) + overhead

    @property
    def is_full(self) -> bool:
        return len(self.documents) == _MAX_BATCH_DOCUMENTS or self.size >= _MAX_BATCH_SIZE


def iterate_full_batches(documents: Iterable[Document], overhead: int) -> Iterator[list[Document]]:
    """`overhead` is the size of one document's results."""
    batch = _PendingBatch()
    for document in documents:
        batch.add_document(document, overhead)
        if batch.is_full:
            yield batch.documents
            batch = _PendingBatch()
    if batch.documents:
        yield batch.documents


def iterate_available_batches(documents: Iterable[Document], overhead: int) -> Iterator[list[Document]]:
    """Each batch has the documents that have arrived: one from a slow pipe, and many from a fast one."""
    condition = threading.Condition()
    batch, is_finished = _PendingBatch(), False
    errors: list[Exception] = []

    # This thread may be blocked on standard input when the process exits. Its reference to the stream stops
    # the interpreter from closing it then, which would abort on the stream's lock.
    def read_documents(_stdin: object) -> None:
        nonlocal is_finished
        try:
            for document in documents:
                with condition:
                    while batch.is_full and not is_finished:
                        condition.wait()
                    if is_finished:
                        return
                    batch.add_document(document, overhead)
                    condition.notify()
        except Exception as error:  # raised in the caller's thread, after the documents before it
            errors.append(error)
        with condition:
            is_finished = True
            condition.notify()

    threading.Thread(target=read_documents, args=[sys.stdin], daemon=True).start()
    try:
        while True:
            with condition:
                while not (batch.documents or is_finished):
                    condition.wait()
                available, batch = batch.documents, _PendingBatch()
                condition.notify()
            if not available:
                break
            yield available
    finally:
        with condition:
            is_finished = True
            condition.notify()
    if errors:
        raise errors[0]
