"""A corpus as named feature views, with its ids and topics."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from probtext.arrays import Floats, Indices, Mask
from probtext.datasets import normalize_name
from probtext.errors import ProbtextError
from probtext.settings import suggest_choices

WORD_VIEW = "words"  # single words under the run's text settings: every dataset has this view


@dataclass(frozen=True, eq=False)
class FeatureView:
    """A row for each document: sparse counts of the sorted `terms`, or dense vectors of unit length."""

    matrix: csr_array | Floats
    terms: list[str] = field(default_factory=list)

    def concatenate(self, other: Self) -> Self:
        """The rows of both views, over the union of their terms."""
        if isinstance(self.matrix, np.ndarray):
            return replace(self, matrix=np.vstack([self.matrix, other.matrix]))
        terms = sorted({*self.terms, *other.terms})
        columns = {term: column for column, term in enumerate(terms)}
        return type(self)(vstack([view._reindex(columns) for view in (self, other)], format="csr"), terms)

    def _reindex(self, columns: dict[str, int]) -> csr_array:
        counts = csr_array(self.matrix)
        indices = np.array([columns[term] for term in self.terms], np.int32)[counts.indices]
        return csr_array((counts.data, indices, counts.indptr), shape=(counts.shape[0], len(columns)))


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    name: str
    ids: list[str]
    topics: list[tuple[str, ...]]
    views: dict[str, FeatureView]
    text_digests: NDArray[np.uint64]  # equal for documents with the same sequence of words
    notes: tuple[str, ...] = ()
    is_tokenized: bool = False  # the corpus held term counts, and no raw text

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self):,} documents, {len(self.terms):,} terms>"

    @property
    def counts(self) -> csr_array:
        return self.views[WORD_VIEW].matrix

    @property
    def terms(self) -> list[str]:
        return self.views[WORD_VIEW].terms

    def get_view(self, name: str) -> FeatureView:
        if name not in self.views:
            raise ProbtextError(
                f"{self.name} holds term counts and no raw text, so it has no view with {name}. "
                "Use kernels on single words."
            )
        return self.views[name]

    def select(self, rows: Indices) -> Self:
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            topics=[self.topics[row] for row in rows],
            views={name: replace(view, matrix=view.matrix[rows]) for name, view in self.views.items()},
            text_digests=self.text_digests[rows],
        )

    def concatenate(self, other: Self) -> Self:
        """These documents followed by those of `other`, in the views that both have."""
        names = [name for name in self.views if name in other.views]
        return replace(
            self,
            ids=self.ids + other.ids,
            topics=self.topics + other.topics,
            views={name: self.views[name].concatenate(other.views[name]) for name in names},
            text_digests=np.concatenate([self.text_digests, other.text_digests]),
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )

    def build_labels(self, topics: Sequence[str]) -> Mask:
        """[document, topic]"""
        return build_label_matrix(self.topics, topics)

    def find_topic(self, name: str) -> str:
        """The corpus's spelling of a topic, which may be given in another case if that is unambiguous."""
        topic = normalize_name(name)
        if topic in self.topic_counts:
            return topic
        matches = [known for known in self.topic_counts if known.casefold() == topic.casefold()]
        if len(matches) != 1:
            raise ProbtextError(
                f"{self.name} has no topic {name!r}. {suggest_choices(topic, list(self.topic_counts))}"
            )
        return matches[0]

    @cached_property
    def topic_counts(self) -> dict[str, int]:
        return dict(sorted(Counter(topic for topics in self.topics for topic in topics).items()))

    @property
    def empty_document_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.counts.indptr) == 0))

    @cached_property
    def duplicate_groups(self) -> Indices:
        """For each document, the row of the first document with the same words."""
        _, first_rows, inverse = np.unique(self.text_digests, return_index=True, return_inverse=True)
        return first_rows[inverse]

    @property
    def duplicate_count(self) -> int:
        """The number of documents that repeat an earlier one."""
        return int(np.count_nonzero(self.duplicate_groups != np.arange(len(self))))

    @property
    def conflicting_duplicate_count(self) -> int:
        """The number of documents that repeat an earlier one with other labels."""
        return int(np.count_nonzero(self._find_conflicting_rows()))

    def find_redundant_rows(self) -> Mask:
        """The later copies of each text whose copies all have the same labels."""
        groups = self.duplicate_groups
        is_copy: Mask = groups != np.arange(len(self))
        return is_copy & ~np.isin(groups, groups[self._find_conflicting_rows()])

    def _find_conflicting_rows(self) -> Mask:
        pairs = zip(self.topics, self.duplicate_groups.tolist(), strict=True)
        return np.array([topics != self.topics[first_row] for topics, first_row in pairs])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal ids, word counts and topics. Run directories store it, so it must not change."""
        digest = hashlib.sha256(json.dumps([self.ids, self.topics, self.counts.shape]).encode())
        counts = self.counts
        for array, dtype in ((counts.indptr, "<i4"), (counts.indices, "<i4"), (counts.data, "<f4")):
            digest.update(np.ascontiguousarray(array, dtype).data)
        return digest.hexdigest()


def build_label_matrix(document_topics: Sequence[Sequence[str]], topics: Sequence[str]) -> Mask:
    """[document, topic]: which documents have each of `topics`."""
    columns = {topic: column for column, topic in enumerate(topics)}
    labels = np.zeros((len(document_topics), len(topics)), bool)
    cells = [
        row * len(topics) + columns[topic]
        for row, own_topics in enumerate(document_topics)
        for topic in own_topics
        if topic in columns
    ]
    labels.put(cells, True)
    return labels
