"""The record that every reader yields."""

import datetime
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Document:
    """Raw `text`, or `counts` of terms if the corpus is already tokenised."""

    id: str
    text: str = ""
    topics: tuple[str, ...] = ()
    date: datetime.date | None = None
    counts: Mapping[str, float] | None = None


def normalize_name(name: str) -> str:
    """An id or a label, stripped, in NFC and encodable as UTF-8."""
    return unicodedata.normalize("NFC", name.strip()).encode(errors="backslashreplace").decode()


def normalize_topics(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({normalize_name(label) for label in labels} - {""}))
