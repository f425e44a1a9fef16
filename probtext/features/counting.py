"""Counting the terms of documents into a sparse matrix."""

import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from probtext.arrays import Indices
from probtext.datasets import Document
from probtext.datasets.dataset import FeatureView
from probtext.features.settings import FeatureSettings, TextSettings
from probtext.features.tokenizer import normalize_text, split_words, stem_word

_ENTRIES_PER_BLOCK = 2**18
_CHARACTERS_PER_BLOCK = 2**18
_MIN_VECTORIZED_CHARACTERS = 500  # below this, NumPy's overhead outweighs a loop over the n-grams
_MAX_TABLE_ENTRIES_PER_KEY = 32
_MAX_CACHED_TOKENS, _MAX_CACHED_TOKEN_LENGTH = 2**16, 30
_COLUMN_BYTES = 4


class _Memo[Value](dict[str, Value]):
    """Computes a key's value once. Later lookups stay in C."""

    def __init__(self, compute: Callable[[str], Value]) -> None:
        self._compute = compute

    def __missing__(self, key: str) -> Value:
        value = self[key] = self._compute(key)
        return value


class TermCounter:
    """Builds one sparse view, a document at a time.

    `vocabulary` maps known terms to the first columns, and is not modified. New terms take the following
    columns in sorted order, so the order within a row never depends on the other documents.
    `token_cache` keeps the columns of known tokens for later counters with the same settings and vocabulary.
    """

    def __init__(
        self,
        text: TextSettings,
        features: FeatureSettings,
        vocabulary: Mapping[str, int] | None = None,
        token_cache: dict[str, bytes] | None = None,
    ) -> None:
        self._token_cache = token_cache
        self._text = features.override_text(text)
        self._features = features
        self._lengths = range(features.ngram_range[0], features.ngram_range[1] + 1)
        self._stop_words = frozenset(self._text.stop_words)
        self._vocabulary = vocabulary or {}
        self._new_terms: list[str] = []
        self._rows = _SparseRowBuilder()
        self._pending_texts: list[str] = []  # for the char analyzer, which counts a block of texts at a time
        self._pending_length = 0
        # Columns are packed int32 bytes, which join faster than lists of integers convert.
        self._term_columns = _Memo(self._assign_column)
        self._word_terms = _Memo(self._convert_word)
        self._token_columns = _Memo(self._encode_token if token_cache is None else self._encode_cached_token)

    def add_document(self, document: Document) -> None:
        text = document.text[: self._features.max_characters]
        if document.counts is not None:
            self._flush_texts()
            counts = {term: count for term, count in document.counts.items() if count}
            self._rows.add_weighted_row(self._encode_terms(counts), list(counts.values()))
        elif self._features.analyzer == "char":
            self._pending_texts.append(" ".join(normalize_text(text, self._text.tokenizer).split()))
            self._pending_length += len(text)
            if self._pending_length >= _CHARACTERS_PER_BLOCK:
                self._flush_texts()
        else:
            self._rows.add_row(self._encode_text(text))

    def build_view(self) -> FeatureView:
        """The counts, and the terms that are not in `vocabulary`."""
        self._flush_texts()
        known_count, terms = len(self._vocabulary), sorted(self._new_terms)
        counts = self._rows.build_matrix(known_count, np.frombuffer(self._encode_terms(terms), np.int32))
        if self._text.log_counts:  # a weight under 1 stays as it is, where 1 + log(count) would turn negative
            counts.data = np.minimum(counts.data, 1) + np.log(np.maximum(counts.data, 1))
        return FeatureView(counts, terms)

    def find_surface_forms(self, text: str) -> dict[str, str]:
        """For each single-word term of `text`, its most frequent spelling there."""
        forms: dict[str, str] = {}
        for word, _ in Counter(split_words(text, self._text.tokenizer)).most_common():
            if term := self._word_terms[word]:
                forms.setdefault(term, word)
        return forms

    def _flush_texts(self) -> None:
        if self._pending_length < _MIN_VECTORIZED_CHARACTERS:
            for text in self._pending_texts:
                self._rows.add_row(self._encode_rare_terms(list(_iterate_ngrams(text, self._lengths, ""))))
        else:
            rows, columns = [], []
            for ngrams, ranks, text_indices in _index_character_ngrams(self._pending_texts, self._lengths):
                rows.append(text_indices)
                columns.append(np.frombuffer(self._encode_rare_terms(ngrams), np.int32)[ranks])
            self._rows.add_rows(len(self._pending_texts), np.concatenate(rows), np.concatenate(columns))
        self._pending_texts, self._pending_length = [], 0

    def _encode_text(self, text: str) -> bytes:
        analyzer, version = self._features.analyzer, self._text.tokenizer
        tokens = split_words(text, version) if analyzer == "word" else normalize_text(text, version).split()
        if analyzer == "word" and self._lengths[-1] > 1:
            terms = list(filter(None, map(self._word_terms.__getitem__, tokens)))
            return self._encode_rare_terms(list(_iterate_ngrams(terms, self._lengths, " ")))
        return b"".join(map(self._token_columns.__getitem__, tokens))

    def _encode_cached_token(self, token: str) -> bytes:
        cache = self._token_cache
        assert cache is not None
        if (columns := cache.get(token)) is None:
            columns = self._encode_token(token)
            is_known = max(memoryview(columns).cast("i"), default=-1) < len(self._vocabulary)
            if is_known and len(token) <= _MAX_CACHED_TOKEN_LENGTH and len(cache) < _MAX_CACHED_TOKENS:
                cache[token] = columns
        return columns

    def _encode_token(self, token: str) -> bytes:
        if self._features.analyzer == "word":
            return self._term_columns[term] if (term := self._convert_word(token)) else b""
        padded = f" {token} "  # one that is shorter than every n-gram counts once, whole
        return self._encode_terms(_iterate_ngrams(padded, self._lengths, "")) or self._term_columns[padded]

    def _encode_terms(self, terms: Iterable[str]) -> bytes:
        return b"".join(map(self._term_columns.__getitem__, terms))

    def _encode_rare_terms(self, terms: list[str]) -> bytes:
        """Like `_encode_terms`, but faster for known terms that seldom recur, and so miss the memo."""
        if not self._vocabulary:
            return self._encode_terms(terms)
        columns = np.fromiter(map(self._vocabulary.get, terms, repeat(-1)), np.int32, len(terms))
        if new_indices := (columns < 0).nonzero()[0].tolist():
            columns[new_indices] = np.frombuffer(self._encode_terms(terms[i] for i in new_indices), np.int32)
        return columns.tobytes()

    def _convert_word(self, word: str) -> str:
        """The word's term, or the empty string for a word that is excluded."""
        if word in self._stop_words or (not self._text.numbers and word.isdecimal()):
            return ""
        return stem_word(word) if self._text.stem else word

    def _assign_column(self, term: str) -> bytes:
        column = self._vocabulary.get(term)
        if column is None:
            column = len(self._vocabulary) + len(self._new_terms)
            self._new_terms.append(term)
        return column.to_bytes(_COLUMN_BYTES, sys.byteorder)


def _iterate_ngrams(units: Sequence[str], lengths: range, separator: str) -> Iterator[str]:
    shifted = [units[offset:] for offset in range(lengths[-1])]
    return chain.from_iterable(map(separator.join, zip(*shifted[:n], strict=False)) for n in lengths)


def _index_character_ngrams(
    texts: Sequence[str], lengths: range
) -> Iterator[tuple[list[str], Indices, Indices]]:
    """For each length: the distinct n-grams, and each occurrence's index among them and its text's index."""
    joined, text_lengths = "".join(texts), np.array([len(text) for text in texts])
    code_points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.intp)
    characters, alphabet_size = _rank_keys(code_points)
    text_indices = np.repeat(np.arange(len(texts)), text_lengths)
    starts, ranks = np.arange(len(joined)), np.zeros(len(joined), np.intp)
    remaining_lengths = np.cumsum(text_lengths)[text_indices] - starts
    for length in range(1, lengths.stop):  # an n-gram is a shorter one and a character
        fits = remaining_lengths[starts] >= length
        starts = starts[fits]
        ranks, count = _rank_keys(ranks[fits] * alphabet_size + characters[starts + (length - 1)])
        if length in lengths:
            examples = np.empty(count, np.intp)
            examples[ranks] = starts
            yield [joined[start : start + length] for start in examples.tolist()], ranks, text_indices[starts]


def _rank_keys(keys: Indices) -> tuple[Indices, int]:
    """Each key's rank among the distinct keys, and their number. A table is faster than sorting, if small."""
    table_size = keys.max(initial=0) + 1
    if table_size > _MAX_TABLE_ENTRIES_PER_KEY * len(keys):
        distinct, ranks = np.unique(keys, return_inverse=True)
        return ranks, len(distinct)
    is_used = np.zeros(table_size, bool)
    is_used[keys] = True
    distinct = np.flatnonzero(is_used)
    table = np.empty(table_size, np.int32)
    table[distinct] = np.arange(len(distinct))
    return table[keys].astype(np.intp), len(distinct)


class _SparseRowBuilder:
    """A CSR matrix that grows by rows. Repeated columns are counted a block of rows at a time."""

    def __init__(self) -> None:
        self._data, self._indices, self._row_starts = array("f"), array("i"), array("i", [0])
        self._pending_columns = bytearray()
        self._pending_lengths: list[int] = []

    def add_row(self, columns: bytes) -> None:
        """Each occurrence of a column counts 1."""
        self._pending_columns += columns
        self._pending_lengths.append(len(columns) // _COLUMN_BYTES)
        if len(self._pending_columns) >= _ENTRIES_PER_BLOCK * _COLUMN_BYTES:
            self._flush_rows()

    def add_weighted_row(self, distinct_columns: bytes, amounts: list[float]) -> None:
        self._flush_rows()
        self._indices.frombytes(distinct_columns)
        self._data.fromlist(amounts)
        self._row_starts.append(len(self._data))

    def add_rows(self, row_count: int, rows: Indices, columns: NDArray[np.int32]) -> None:
        """Append `row_count` rows, in which each (row, column) pair counts 1."""
        self._flush_rows()
        cells = rows.astype(np.int64, copy=False) << 32 | columns
        cells.sort()
        is_boundary = np.ones(len(cells) + 1, bool)
        np.not_equal(cells[1:], cells[:-1], out=is_boundary[1:-1])
        (boundaries,) = is_boundary.nonzero()
        cells = cells[boundaries[:-1]]
        row_ends = len(self._data) + cells.searchsorted(np.arange(1, row_count + 1, dtype=np.int64) << 32)
        self._row_starts.fromlist(row_ends.tolist())
        self._indices.frombytes(cells.astype(np.int32).tobytes())
        self._data.frombytes((boundaries[1:] - boundaries[:-1]).astype(np.float32).tobytes())

    def build_matrix(self, known_count: int, new_columns: NDArray[np.int32]) -> csr_array:
        """All rows, with the column `new_columns[j]` moved to `known_count + j`."""
        self._flush_rows()
        indices = np.array(self._indices, np.int32)
        if len(new_columns):
            destinations = np.empty(len(new_columns), np.int32)
            destinations[new_columns - known_count] = np.arange(known_count, known_count + len(new_columns))
            is_new = indices >= known_count if known_count else slice(None)
            indices[is_new] = destinations[indices[is_new] - known_count]
        arrays = np.frombuffer(self._data, np.float32), indices, np.array(self._row_starts, np.int32)
        matrix = csr_array(arrays, shape=(len(self._row_starts) - 1, known_count + len(new_columns)))
        matrix.sort_indices()
        return matrix

    def _flush_rows(self) -> None:
        if lengths := self._pending_lengths:
            columns = np.frombuffer(self._pending_columns, np.int32)
            self._pending_columns, self._pending_lengths = bytearray(), []
            self.add_rows(len(lengths), np.arange(len(lengths)).repeat(lengths), columns)
