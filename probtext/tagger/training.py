"""From a labelled dataset to a model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from probtext.backends.devices import Resources
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.features.settings import TextSettings
from probtext.kernels import BaseKernel
from probtext.model_selection.calibration import Calibration
from probtext.model_selection.decision import (
    check_topic_count,
    drop_missing_labels,
    infer_topics_per_document,
)
from probtext.model_selection.training import stack_coefficients
from probtext.progress import SILENT, Progress
from probtext.tagger.competition import Competition
from probtext.tagger.input_kinds import get_input_kind
from probtext.tagger.model import WORD_FEATURES, Model
from probtext.tagger.scoring import list_scored_views
from probtext.tagger.selection import Selection, select_and_fit
from probtext.tagger.settings import TrainingSettings
from probtext.tagger.targets import TargetFormat
from probtext.tagger.topic_names import TopicNames
from probtext.tagger.views import FittedView

_MIN_EXAMPLE_COUNT = 3


@dataclass(frozen=True, eq=False)
class TrainingResult:
    model: Model
    dataset: Dataset  # without redundant copies and documents whose label is missing
    selection: Selection


def check_trainable(kernels: Iterable[BaseKernel]) -> None:
    """Refuse a kernel that cannot score a new document for all topics at once."""
    for part in (
        part for kernel in kernels for each in kernel.list_candidates() for part in each.get_parts()
    ):
        if part.feature_settings.vectors:
            raise ProbtextError(
                f"A tagger cannot use {part.label}: a `vectors` file has no rows for new documents. "
                "Use `embeddings`, or compare the kernel with the run command."
            )
        if "labels" in part.find_dependencies():
            raise ProbtextError(
                f"A tagger cannot use {part.label}: its term weights differ for each topic, and a model has "
                "one kernel for all topics. Compare the kernel with the run command."
            )


def train_model(
    dataset: Dataset,
    text: TextSettings,
    settings: TrainingSettings,
    resources: Resources,
    progress: Progress = SILENT,
) -> TrainingResult:
    """`dataset` was built with `text` and the views of `list_training_views(settings)`."""
    dataset = _drop_redundant_rows(drop_missing_labels(dataset, progress), progress)
    _check_dataset(dataset, progress)
    topics = list(dataset.topic_counts)
    labels = dataset.build_labels(topics)
    names = TopicNames(dataset, text, resources.device)
    selection = select_and_fit(dataset, labels, settings, resources, progress, names)
    coefficients = stack_coefficients(selection.models, len(dataset))
    support = np.flatnonzero(np.bincount(coefficients.indices))
    coefficients = coefficients[:, support]
    support_ids, views = [dataset.ids[row] for row in support], {}
    for features in dict.fromkeys([WORD_FEATURES, *list_scored_views(selection.kernel)]):
        view = FittedView.fit(features, text, dataset.get_view(features.view_name), device=resources.device)
        views[features] = replace(view, matrix=view.matrix[support])
    name_weight, competition_weight = selection.name_weight, selection.competition_weight
    if name_weight:
        views = {features: names.append_rows(view) for features, view in views.items()}
        coefficients = names.append_coefficients(coefficients, name_weight)
        support_ids += names.ids
    thresholds = selection.thresholds.tolist()
    topics_per_document = infer_topics_per_document(labels)
    model = Model(
        text=text,
        input_kinds=[get_input_kind(dataset)],
        kernel=selection.kernel,
        C=selection.C,
        topics=topics,
        topics_per_document=topics_per_document,
        training_document_count=len(dataset),
        views=views,
        support_ids=support_ids,
        coefficients=coefficients,
        keyword_weights=selection.keyword_weights,
        offsets=np.array([binary_model.bias for binary_model in selection.models]) - selection.thresholds,
        calibration=Calibration.fit(selection.out_of_fold_scores, labels),
        expected_micro_f1=selection.expected.micro_f1,
        expected_macro_f1=selection.expected.macro_f1,
        target_format=TargetFormat(form="labels" if topics_per_document == "exactly one" else "lists"),
        competition=Competition(weight=competition_weight, thresholds=thresholds)
        if competition_weight
        else None,
    )
    return TrainingResult(model, dataset, selection)


def _drop_redundant_rows(dataset: Dataset, progress: Progress) -> Dataset:
    """A repeated row would act as a larger C for that document, and shift the estimates."""
    is_redundant = dataset.find_redundant_rows()
    if not is_redundant.any():
        return dataset
    progress.note(
        f"{dataset.name}: documents that repeat an earlier one and its labels, learnt once: "
        f"{np.count_nonzero(is_redundant):,} (the first is {dataset.ids[is_redundant.argmax()]})."
    )
    return dataset.select(np.flatnonzero(~is_redundant))


def _check_dataset(dataset: Dataset, progress: Progress) -> None:
    topic_counts = dataset.topic_counts
    if not topic_counts:
        raise ProbtextError(
            f"No document of {dataset.name} has a label. In a table, name their column with `label_column`."
        )
    check_topic_count(dataset.name, len(topic_counts))
    if min(topic_counts.values()) == len(dataset):
        raise ProbtextError(
            f"Every document of {dataset.name} has the same labels, so there is nothing to learn. "
            "Add documents with other labels, or with none."
        )
    if not dataset.counts.nnz:
        raise ProbtextError(
            f"No document of {dataset.name} has a word. Check `text_column` and `stop_words`."
        )
    if rare_topics := [topic for topic, count in topic_counts.items() if count < _MIN_EXAMPLE_COUNT]:
        progress.note(
            f"{dataset.name}: topics with one or two examples, learnt but seldom predicted: "
            f"{len(rare_topics):,} (the first is {rare_topics[0]})."
        )
