"""Corpora of every format, streamed as documents."""

__lazy_modules__ = [
    "probtext.datasets.decoding",
    "probtext.datasets.digest",
    "probtext.datasets.document",
    "probtext.datasets.labels",
    "probtext.datasets.settings",
    "probtext.datasets.source",
    "probtext.datasets.tables.delimited",
]

from probtext.datasets.decoding import iterate_lines
from probtext.datasets.digest import compute_corpus_digest
from probtext.datasets.document import Document, normalize_name, normalize_topics
from probtext.datasets.labels import parse_label_column
from probtext.datasets.registry import NAMED_SOURCES, STDIN
from probtext.datasets.settings import CorpusSettings
from probtext.datasets.source import get_corpus_name, is_ordered_by_id, read_documents, read_frame
from probtext.datasets.tables.delimited import read_table_rows

__all__ = [
    "NAMED_SOURCES",
    "STDIN",
    "CorpusSettings",
    "Document",
    "compute_corpus_digest",
    "get_corpus_name",
    "is_ordered_by_id",
    "iterate_lines",
    "normalize_name",
    "normalize_topics",
    "parse_label_column",
    "read_documents",
    "read_frame",
    "read_table_rows",
]
