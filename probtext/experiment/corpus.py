"""One corpus of an experiment: its dataset, topics, test rows and train sizes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from probtext.arrays import Mask
from probtext.datasets import CorpusSettings
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.experiment.config import Config
from probtext.experiment.settings import ALL, EvaluationSettings
from probtext.features import FeatureSettings, attach_vectors
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import list_feature_settings
from probtext.model_selection.decision import check_topic_count, drop_unlabelled_rows, find_missing_labels
from probtext.model_selection.splitters import compute_min_class_size
from probtext.progress import Progress

_MAX_TOPICS_LISTED = 10

DatasetLoader = Callable[[CorpusSettings, Sequence[FeatureSettings]], Dataset]


@dataclass(frozen=True, eq=False)
class CorpusInputs:
    """What all tasks on one corpus share. Test documents are the last `test_count` rows."""

    key: str  # its name in `corpora`, or empty
    dataset: Dataset
    topics: list[str]
    labels: Mask  # [document, topic]
    test_count: int
    is_trainable: Mask  # false for test documents and, under the standard protocol, for redundant copies
    train_sizes: list[str]
    settings: EvaluationSettings

    @property
    def fold_count(self) -> int:
        return self.settings.repeats * (1 if self.test_count else self.settings.outer_folds)

    @property
    def is_test(self) -> Mask:
        return np.arange(len(self.dataset)) >= len(self.dataset) - self.test_count

    def can_run(self, kernel: BaseKernel) -> bool:
        return all(view.view_name in self.dataset.views for view in list_feature_settings([kernel]))

    def count_test_overlap(self) -> int:
        """The number of test documents that repeat a training document."""
        return int(np.count_nonzero(~self.is_test[self.dataset.duplicate_groups[self.is_test]]))


def prepare_corpus(key: str, config: Config, load: DatasetLoader, progress: Progress) -> CorpusInputs:
    entry, settings, features = config.corpora[key], config.evaluation, list_feature_settings(config.kernels)
    parts = [load(corpus, features) for corpus in (entry.training, entry.test) if corpus]
    dataset = attach_vectors(parts[0].concatenate(parts[1]) if entry.test else parts[0], features)
    if entry.test and not parts[1].topic_counts:
        raise ProbtextError(
            f"{parts[1].name} has no labels to test against. In a table, give `label_column`."
        )
    if settings.protocol == "standard":
        # A test document with no label is a negative example, unless training has a single label each.
        missing = [find_missing_labels(part) for part in parts]
        is_single_label = all(len(topics) == 1 for topics in compress(parts[0].topics, ~missing[0]))
        if is_single_label and any(mask.any() for mask in missing):
            dataset = dataset.select(np.flatnonzero(~np.concatenate(missing)))
            parts = [drop_unlabelled_rows(*pair, progress) for pair in zip(parts, missing, strict=True)]
    training, test_count = replace(parts[0], name=key or dataset.name), len(dataset) - len(parts[0])
    topics = _select_topics(entry.topics or config.topics, training, settings, bool(entry.test), progress)
    is_trainable = ~(training.find_redundant_rows() & (settings.protocol == "standard"))
    inputs = CorpusInputs(
        key=key,
        dataset=replace(dataset, name=training.name),
        topics=topics,
        labels=dataset.build_labels(topics),
        test_count=test_count,
        is_trainable=np.pad(is_trainable, (0, test_count)),
        train_sizes=_select_train_sizes(
            training.name, int(is_trainable.sum()), settings, bool(entry.test), progress
        ),
        settings=settings,
    )
    _check_views(inputs, config, progress)
    if entry.test:
        _check_test_topics(training, parts[1], progress)
    if overlap := inputs.count_test_overlap():
        progress.note(
            f"{inputs.dataset.name}: {overlap:,} of {test_count:,} test documents are also in training."
        )
    return inputs


def _check_test_topics(training: Dataset, test: Dataset, progress: Progress) -> None:
    unknown = [topic for topic in test.topic_counts if topic not in training.topic_counts]
    if len(unknown) == len(test.topic_counts):
        raise ProbtextError(
            f"The test corpus {test.name} has no topic in common with {training.name}: it has "
            f"{_format_topics(unknown)}. Check `label_column` and `label_separator`."
        )
    if unknown:
        progress.note(f"{test.name}: topics that training lacks are not scored: {_format_topics(unknown)}.")


def _format_topics(topics: list[str]) -> str:
    rest = f" and {len(topics) - _MAX_TOPICS_LISTED:,} more" if len(topics) > _MAX_TOPICS_LISTED else ""
    return ", ".join(topics[:_MAX_TOPICS_LISTED]) + rest


def _check_views(inputs: CorpusInputs, config: Config, progress: Progress) -> None:
    """Among several corpora, one with no raw text skips the kernels that need it."""
    skipped = [kernel for kernel in config.kernels if not inputs.can_run(kernel)]
    if len(config.corpora) == 1 or len(skipped) == len(config.kernels):
        for view in list_feature_settings(skipped):
            inputs.dataset.get_view(view.view_name)
    if skipped:
        labels = ", ".join(kernel.label for kernel in skipped)
        progress.note(f"{inputs.dataset.name} has no raw text, so these kernels are skipped on it: {labels}.")


def _select_topics(
    names: list[str] | None,
    dataset: Dataset,
    settings: EvaluationSettings,
    has_test: bool,
    progress: Progress,
) -> list[str]:
    """The paper's protocol stratifies each topic's folds, so it takes only topics with enough documents."""
    counts = dataset.topic_counts
    if not counts:
        raise ProbtextError(f"{dataset.name} has no labels. In a table, give `label_column`.")
    minimum, folds = settings.inner_folds, f"{settings.inner_folds} inner"
    if not has_test:
        minimum = compute_min_class_size(settings.outer_folds, settings.inner_folds)
        folds = f"{settings.outer_folds} outer and {folds}"
    rule = f"{folds} folds need at least {minimum} documents with a topic and {minimum} without"
    topics = list(dict.fromkeys(map(dataset.find_topic, names))) if names else list(counts)
    too_rare = [topic for topic in topics if not minimum <= counts[topic] <= len(dataset) - minimum]
    is_paper = settings.protocol == "paper"
    if names and too_rare and (is_paper or too_rare == topics):
        raise ProbtextError(
            f"{counts[too_rare[0]]:,} of the {len(dataset):,} documents of {dataset.name} have the topic "
            f"{too_rare[0]}, and {rule}. Leave it out of topics, or use fewer folds."
        )
    if too_rare == topics:
        raise ProbtextError(f"{dataset.name} has no topic with enough documents: {rule}.")
    if not is_paper and (distinct_count := len(dataset) - dataset.duplicate_count) < minimum:
        raise ProbtextError(
            f"{dataset.name} has only {distinct_count} distinct texts, and {folds} folds need {minimum}."
        )
    if is_paper and too_rare:
        progress.note(f"Topics left out, as {rule}: {_format_topics(too_rare)}.")
        topics = sorted(set(topics) - set(too_rare))
    check_topic_count(dataset.name, len(topics))
    return topics


def _select_train_sizes(
    name: str, document_count: int, settings: EvaluationSettings, has_test: bool, progress: Progress
) -> list[str]:
    available = document_count - (0 if has_test else -(-document_count // settings.outer_folds))
    numbers = [size for size in settings.train_sizes if size != ALL]
    if numbers and int(numbers[0]) < 2 * settings.inner_folds:
        raise ProbtextError(
            f"evaluation.train_sizes: {numbers[0]} is too few for {settings.inner_folds} inner folds."
        )
    if too_large := [size for size in numbers if int(size) > available]:
        progress.note(
            f"{name} trains on {available:,} documents, so the train size {too_large[0]} means {ALL}."
        )
    return list(dict.fromkeys(ALL if size in too_large else size for size in settings.train_sizes))
