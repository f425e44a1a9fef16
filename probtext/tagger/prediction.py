"""A model's scores, probabilities and topics for a stream of documents, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from pydantic import Field

from probtext.arrays import Doubles, Floats, Mask
from probtext.datasets import Document
from probtext.model_selection.decision import predict_topics
from probtext.progress import SILENT, Progress
from probtext.resources import resolve_job_count
from probtext.settings import Settings
from probtext.tagger.batching import iterate_available_batches, iterate_full_batches
from probtext.tagger.input_kinds import check_input_kind
from probtext.tagger.model import Model
from probtext.tagger.views import ViewMatrices

_KERNEL_VALUES_PER_SIZE_UNIT = 8  # bounds a batch's kept kernel rows at 128 MiB

_resolve_job_count = cache(resolve_job_count)  # reading the cgroup limits takes as long as scoring a text


class TopicFilter(Settings):
    """Either field replaces the model's decision rule."""

    top_k: int | None = Field(default=None, ge=1)
    min_probability: float | None = Field(default=None, ge=0, le=1)


@dataclass(frozen=True, eq=False)
class Batch:
    model: Model
    documents: list[Document]
    matrices: ViewMatrices
    scores: Doubles  # [document, topic]
    is_known: Mask  # by document: whether it has a feature that training saw
    kernel_rows: Floats | None  # [document, support vector], if kept for explanations
    topic_filter: TopicFilter | None = None

    @cached_property
    def probabilities(self) -> Doubles:
        calibration = self.model.get_calibration()
        probabilities = calibration.compute_probabilities(self.scores)
        probabilities[~self.is_known] = calibration.priors
        return probabilities

    @cached_property
    def predicted(self) -> Mask:
        limits = self.topic_filter
        if limits is None or (limits.top_k is None and limits.min_probability is None):
            return predict_topics(self.scores, self.model.topics_per_document)
        predicted = np.zeros(self.scores.shape, bool)
        np.put_along_axis(predicted, np.argsort(-self.scores, kind="stable")[:, : limits.top_k], True, axis=1)
        if limits.min_probability is not None:
            predicted &= self.probabilities >= limits.min_probability
        return predicted

    @cached_property
    def topic_columns(self) -> list[list[int]]:
        """The columns of each document's predicted topics, best first."""
        rows, columns = np.nonzero(self.predicted)
        order = np.lexsort((-self.scores[rows, columns], rows))
        by_document: list[list[int]] = [[] for _ in self.documents]
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            by_document[row].append(column)
        return by_document

    @cached_property
    def topics(self) -> list[list[str]]:
        return [[self.model.topics[column] for column in columns] for columns in self.topic_columns]


def predict_batches(
    model: Model,
    documents: Iterable[Document],
    jobs: int | None = None,
    progress: Progress = SILENT,
    *,
    device: str = "auto",
    topic_filter: TopicFilter | None = None,
    for_explanations: bool = False,
    is_pipe: bool = False,
) -> Iterator[Batch]:
    """With `is_pipe`, a batch does not wait for documents that have not arrived.

    `device` runs the embedding model, if there is one. Kernels are always evaluated on the CPU.
    """
    if topic_filter and topic_filter.min_probability is not None:
        model.get_calibration()
    if device == "cuda" and not any(view.encoder for view in model.views.values()):
        progress.note("This model has no embeddings, so it predicts on the CPU.")
    overhead = len(model.topics) + for_explanations * len(model.support_ids) // _KERNEL_VALUES_PER_SIZE_UNIT
    job_count, unknown_count, first_unknown_id = _resolve_job_count(jobs), 0, None
    for group in (iterate_available_batches if is_pipe else iterate_full_batches)(documents, overhead):
        yield (batch := _predict_batch(model, group, job_count, device, topic_filter, for_explanations))
        for row in np.flatnonzero(~batch.is_known):
            unknown_count, first_unknown_id = unknown_count + 1, first_unknown_id or group[row].id
    if unknown_count:
        outcome = "they get the class priors" if model.calibration else "their topics are guesses"
        progress.note(
            f"Documents with no feature that the model knows, so that {outcome}: {unknown_count:,} "
            f"(the first is {first_unknown_id})."
        )


def _predict_batch(
    model: Model,
    documents: list[Document],
    jobs: int,
    device: str,
    topic_filter: TopicFilter | None,
    keep_rows: bool,
) -> Batch:
    check_input_kind(documents, model.input_kinds)
    scorer, matrices, is_known = model.scorer, {}, np.zeros(len(documents), bool)
    for settings, view in scorer.views.items():
        matrices[settings] = matrix = view.transform(documents, device)
        if not is_known.all():
            is_known |= view.find_known_documents(documents, matrix)
    shape = (len(documents), len(model.support_ids))
    kernel_rows = np.zeros(shape, np.float32) if keep_rows else None
    scores = scorer.compute_sums(matrices, jobs, kernel_rows) + model.offsets
    if model.competition:
        scores = model.competition.adjust_scores(scores)
    if model.calibration and not is_known.all():
        scores[~is_known] = 2 * np.array(model.calibration.priors) - 1  # the mean of the ±1 labels
    return Batch(model, documents, matrices, scores, is_known, kernel_rows, topic_filter)
