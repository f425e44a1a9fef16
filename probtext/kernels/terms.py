"""What a kernel may know about each term of each document."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from probtext.arrays import Doubles
from probtext.errors import ProbtextError
from probtext.features.statistics import TermStatistics


class Terms:
    """Flat arrays with one entry for each distinct term of each document."""

    def __init__(self, counts: csr_array, statistics: TermStatistics) -> None:
        self._counts = counts
        self._statistics = statistics
        self.dependencies: set[str] = set()  # records what was read, for `Kernel.find_dependencies`

    @property
    def count(self) -> Doubles:
        return np.array(self._counts.data, dtype=np.float64)

    @property
    def frequency(self) -> Doubles:
        """The paper's x: counts that sum to one in each document."""
        return self.count / self.document_total(self.count)

    @property
    def idf(self) -> Doubles:
        self.dependencies.add("statistics")
        return self._statistics.get_idf(self._counts.indices)

    @property
    def relative_idf(self) -> Doubles:
        """idf over its mean in the vocabulary (Eq. 23)."""
        return self.idf / self._statistics.mean_idf

    @property
    def relative_length(self) -> Doubles:
        """The document's length over the mean length."""
        self.dependencies.add("statistics")
        return self.document_total(self.count) / self._statistics.mean_length

    @property
    def unit_tfidf(self) -> Doubles:
        return self.normalize_length(self.frequency * self.idf)

    def compute_log_count_ratio(self, alpha: float) -> Doubles:
        """Naive Bayes's log-count ratio for the topic, from the labels of the part being fitted."""
        self.dependencies.add("labels")
        if self._statistics.positive_frequencies is None:
            raise ProbtextError("This kernel takes its weights from one topic's labels. Give `topic`.")
        return self._statistics.compute_log_count_ratios(self._counts.indices, alpha)

    def normalize_length(self, values: Doubles) -> Doubles:
        """`values` scaled to Euclidean length one in each document, or left at zero."""
        length = np.sqrt(self.document_total(values**2))
        return values / np.where(length > 0, length, 1)

    def document_total(self, values: Doubles) -> Doubles:
        """For each entry, the sum of `values` over its document."""
        return np.asarray(np.bincount(self.rows, values)[self.rows], dtype=np.float64)

    @cached_property
    def rows(self) -> np.ndarray:
        """For each entry, its document's index in the batch."""
        row_starts = self._counts.indptr
        return np.arange(len(row_starts) - 1).repeat(row_starts[1:] - row_starts[:-1])
