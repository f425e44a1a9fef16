"""A feature view with what was learnt from a training corpus, to apply to new documents."""

__lazy_modules__ = ["probtext.features.embeddings"]

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from string import ascii_lowercase
from typing import Self

import numpy as np
from pydantic import Field

from probtext.arrays import Mask
from probtext.datasets import Document
from probtext.datasets.dataset import FeatureView
from probtext.errors import ProbtextError
from probtext.features.counting import TermCounter
from probtext.features.embeddings import embed_texts, load_encoder
from probtext.features.settings import FeatureSettings, TextSettings
from probtext.features.statistics import TermStatistics
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import FittedKernel, FittedPart, PartFeatures, ViewMatrix
from probtext.settings import Settings

# Character n-grams that any Latin text has, whatever it means.
_UNINFORMATIVE_NGRAMS = [
    pattern.format(letter) for letter in ["", *ascii_lowercase] for pattern in ("{}", " {}", "{} ", " {} ")
]

type ViewMatrices = Mapping[FeatureSettings, ViewMatrix]


class EncoderReference(Settings):
    """An embedding model: the name or directory to load it from, and the digest that it must have."""

    source: str = Field(min_length=1)
    fingerprint: str = Field(pattern=r"^[0-9a-f]{64}$")


@dataclass(frozen=True, eq=False, repr=False)
class FittedView:
    settings: FeatureSettings
    text: TextSettings
    matrix: ViewMatrix  # the documents that new ones are compared with
    terms: list[str]  # empty on a dense view
    statistics: TermStatistics | None  # None on a dense view
    encoder: EncoderReference | None = None

    @classmethod
    def fit(
        cls,
        settings: FeatureSettings,
        text: TextSettings,
        view: FeatureView,
        positive: Mask | None = None,
        device: str = "auto",
    ) -> Self:
        """Terms that are cut off, or that occur in no document, are left out of the vocabulary."""
        if name := settings.embeddings:
            source = str(Path(name).resolve()) if Path(name).is_dir() else name
            encoder = EncoderReference(source=source, fingerprint=load_encoder(name, device).fingerprint)
            return cls(settings, text, view.matrix, [], None, encoder)
        statistics = TermStatistics.fit(view.matrix, settings, positive)
        is_kept = statistics.document_frequencies > 0
        if is_kept.all():
            return cls(settings, text, view.matrix, view.terms, statistics)
        by_class = statistics.positive_frequencies
        statistics = replace(
            statistics,
            document_frequencies=statistics.document_frequencies[is_kept],
            positive_frequencies=None if by_class is None else by_class[is_kept],
        )
        return cls(settings, text, view.matrix[:, is_kept], list(compress(view.terms, is_kept)), statistics)

    def transform(self, documents: Sequence[Document], device: str = "auto") -> ViewMatrix:
        """Dense vectors, or counts whose first columns are `terms`."""
        if self.encoder:
            return self._embed_documents(self.encoder, documents, device)
        counter = self.create_counter()
        for document in documents:
            counter.add_document(document)
        return counter.build_view().matrix

    def create_counter(self) -> TermCounter:
        return TermCounter(self.text, self.settings, self.columns, self._token_cache)

    def find_known_documents(self, documents: Sequence[Document], matrix: ViewMatrix) -> Mask:
        """Which documents have a feature that training saw. `matrix` comes from `transform`."""
        if self.encoder:
            return np.array([bool(document.text.strip()) for document in documents])
        rows = np.repeat(np.arange(len(documents)), matrix.indptr[1:] - matrix.indptr[:-1])
        is_known = np.zeros(len(documents), bool)
        is_known[rows[self._is_informative.take(matrix.indices, mode="clip")]] = True
        return is_known

    @cached_property
    def columns(self) -> dict[str, int]:
        return dict(zip(self.terms, range(len(self.terms)), strict=True))

    @cached_property
    def _token_cache(self) -> dict[str, bytes]:
        return {}

    @cached_property
    def _is_informative(self) -> Mask:
        """By column. The last entry stands for every unseen term."""
        is_informative = np.append(np.ones(len(self.terms), bool), False)
        if self.settings.analyzer != "word":
            is_informative[[self.columns.get(ngram, -1) for ngram in _UNINFORMATIVE_NGRAMS]] = False
        return is_informative

    def _embed_documents(
        self, encoder: EncoderReference, documents: Sequence[Document], device: str
    ) -> ViewMatrix:
        if load_encoder(encoder.source, device).fingerprint != encoder.fingerprint:
            raise ProbtextError(
                f"The embedding model {encoder.source} differs from the {self.settings.embeddings} that this "
                "model was trained with. Give the original's directory with `embeddings`, or train again."
            )
        vectors = embed_texts(encoder.source, [document.text for document in documents], device=device)
        if vectors.shape[1] != self.matrix.shape[1]:
            raise ProbtextError(f"The model's vectors do not have the dimensions of {encoder.source}.")
        return vectors


def apply_kernel(
    kernel: BaseKernel, views: Mapping[FeatureSettings, FittedView], matrices: ViewMatrices | None = None
) -> FittedKernel:
    """The kernel on `matrices`, or by default on the views' own documents."""
    parts = []
    for part in kernel.get_parts():
        view = views[part.feature_settings]
        matrix = view.matrix if matrices is None else matrices[part.feature_settings]
        parts.append(FittedPart(part, PartFeatures.compute(part, matrix, view.statistics)))
    return FittedKernel(kernel, parts)
