"""What is learnt about terms from a training part: idf, vocabulary cut-offs and class frequencies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from probtext.arrays import Doubles, Mask
from probtext.features.settings import FeatureSettings


@dataclass(frozen=True, eq=False)
class TermStatistics:
    document_count: int
    document_frequencies: NDArray[np.integer]  # by term; 0 for one that is unseen or cut off
    mean_length: float = 1.0
    has_cutoffs: bool = False
    positive_frequencies: NDArray[np.integer] | None = None  # among the documents that have the topic

    @classmethod
    def fit(cls, counts: csr_array, settings: FeatureSettings, positive: Mask | None = None) -> Self:
        document_count = counts.shape[0]
        frequencies = _count_documents(counts)
        if settings.has_cutoffs:
            shares = frequencies / document_count
            frequencies *= (frequencies >= settings.min_df) & (shares <= settings.max_df)
            if settings.max_features:
                frequencies[np.argsort(-frequencies, kind="stable")[settings.max_features :]] = 0
        kept = frequencies[counts.indices] > 0 if settings.has_cutoffs else True
        return cls(
            document_count,
            frequencies,
            float(counts.data.sum(dtype=np.float64, where=kept)) / document_count or 1.0,
            settings.has_cutoffs,
            None if positive is None else _count_documents(counts[positive]),
        )

    def apply_cutoffs(self, counts: csr_array) -> csr_array:
        """With any cut-off the vocabulary is closed, so terms unseen in training are dropped too."""
        if not self.has_cutoffs:
            return counts
        filtered = counts.copy()
        filtered.data *= self._is_seen.take(counts.indices, mode="clip")
        filtered.eliminate_zeros()
        return filtered

    def get_idf(self, columns: NDArray[np.integer]) -> Doubles:
        """A term that was never seen counts as seen once."""
        return self._idf.take(columns, mode="clip")

    def compute_log_count_ratios(self, columns: NDArray[np.integer], alpha: float) -> Doubles:
        """Wang and Manning's r on binarised counts, with smoothing `alpha`. It is 0 for an unseen term."""
        assert self.positive_frequencies is not None
        seen = self._is_seen[:-1]
        positive = self.positive_frequencies[seen] + alpha
        negative = self.document_frequencies[seen] - self.positive_frequencies[seen] + alpha
        ratios = np.zeros(len(self._is_seen))
        ratios[self._is_seen] = np.log(positive / positive.sum()) - np.log(negative / negative.sum())
        return ratios.take(columns, mode="clip")

    @cached_property
    def mean_idf(self) -> float:
        """The mean over the terms that were seen, or 1 where that would be 0."""
        idf = self._idf[self._is_seen]
        return float(idf.mean()) if idf.any() else 1.0

    # The last entry of these two stands for every column past the known ones.

    @cached_property
    def _idf(self) -> Doubles:
        idf: Doubles = np.log(self.document_count / np.maximum(np.append(self.document_frequencies, 0), 1))
        return idf

    @cached_property
    def _is_seen(self) -> Mask:
        return np.append(self.document_frequencies > 0, False)


def _count_documents(counts: csr_array) -> NDArray[np.intp]:
    return np.bincount(counts.indices, minlength=counts.shape[1])
