"""Each topic's name as one more support vector, with a fixed coefficient.

The SVM learns what the name leaves unexplained. A rare topic's documents often contain its name.
"""

import re
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, vstack

from probtext.arrays import Floats
from probtext.backends.cpu.gram import GramEvaluator
from probtext.datasets import Document
from probtext.datasets.dataset import Dataset
from probtext.features.settings import TextSettings
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import ViewMatrix
from probtext.tagger.scoring import list_scored_views
from probtext.tagger.views import FittedView, apply_kernel

_SUPPORT_ID = "(topic name)"
_SEPARATORS = re.compile(r"[-_./:]")
_DOCUMENTS_PER_BLOCK = 4096


class TopicNames:
    """The names that have a letter. A tokenised corpus has none, because its terms are not words."""

    def __init__(self, dataset: Dataset, text: TextSettings, device: str = "auto") -> None:
        self._dataset, self._text, self._device = dataset, text, device
        topics = [] if dataset.is_tokenized else list(dataset.topic_counts)
        self.columns = [column for column, topic in enumerate(topics) if any(map(str.isalpha, topic))]
        self.ids = [_SUPPORT_ID] * len(self.columns)
        self._documents = [Document(_SUPPORT_ID, _SEPARATORS.sub(" ", topics[i])) for i in self.columns]
        self._kernel_values: dict[object, Floats] = {}

    def append_rows(self, view: FittedView) -> FittedView:
        """`view` with a row for each name after those of its support vectors."""
        blocks = [view.matrix, self._compute_matrix(view)]
        return replace(view, matrix=np.vstack(blocks) if view.encoder else vstack(blocks, format="csr"))

    def append_coefficients(self, coefficients: csr_array, weight: float) -> csr_array:
        """[topic, support vector], with a column for each name that has `weight` for its own topic."""
        identity = eye_array(coefficients.shape[0], format="csr")
        return hstack([coefficients, weight * identity[:, self.columns]], format="csr")

    def get_kernel_values(self, kernel: BaseKernel, jobs: int) -> Floats:
        """K(document, name) as [document, topic], with 0 for a topic that is not in `columns`."""
        if kernel.cache_key not in self._kernel_values:
            self._kernel_values[kernel.cache_key] = self._compute_kernel_values(kernel, jobs)
        return self._kernel_values[kernel.cache_key]

    def _compute_kernel_values(self, kernel: BaseKernel, jobs: int) -> Floats:
        dataset = self._dataset
        views = {
            settings: FittedView.fit(
                settings, self._text, dataset.get_view(settings.view_name), device=self._device
            )
            for settings in list_scored_views(kernel)
        }
        name_views = {key: replace(view, matrix=self._compute_matrix(view)) for key, view in views.items()}
        evaluator = GramEvaluator(apply_kernel(kernel, name_views))
        values = np.zeros((len(dataset), len(dataset.topic_counts)), np.float32)
        for start in range(0, len(dataset), _DOCUMENTS_PER_BLOCK):
            rows = slice(start, start + _DOCUMENTS_PER_BLOCK)
            query = apply_kernel(kernel, views, {key: view.matrix[rows] for key, view in views.items()})
            values[rows, self.columns] = evaluator.compute_cross_matrix(query, jobs)
        return values

    def _compute_matrix(self, view: FittedView) -> ViewMatrix:
        """A row for each name, without the terms that `view` lacks."""
        return view.transform(self._documents, self._device)[:, : view.matrix.shape[1]]
