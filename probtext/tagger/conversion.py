"""Converting the arguments that scikit-learn's conventions allow."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from probtext.datasets import Document
from probtext.errors import ProbtextError
from probtext.resources import count_usable_cores


def convert_job_count(jobs: int | None) -> int | None:
    """As in joblib, -1 is every core, -2 all but one, and so on."""
    if jobs is None or jobs >= 0:
        return jobs
    return None if jobs == -1 else max(1, count_usable_cores() + 1 + jobs)


def iterate_documents(texts: Any) -> Iterator[Document]:
    """`texts` is an iterable of strings, or a table with one column."""
    if getattr(texts, "shape", ())[1:] == (1,) and not hasattr(texts, "tocsr"):
        texts = np.asarray(texts)[:, 0]
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable) or getattr(texts, "ndim", 1) != 1:
        raise ProbtextError("X should be a list or one column of strings, with one string for each document.")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise ProbtextError(f"X[{index}] should be a string, not {text!r:.60}.")
        yield Document(str(index), text)
