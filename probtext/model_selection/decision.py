"""The rule that turns scores into topics, and what a corpus's labels imply for it."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Mask
from probtext.datasets.dataset import Dataset
from probtext.errors import ProbtextError
from probtext.progress import Progress

Scores = NDArray[np.floating[Any]]  # [document, topic]
TopicsPerDocument = Literal["exactly one", "at least one", "any number"]

MAX_TOPICS = 10_000
MAX_MISSING_LABEL_SHARE = 0.1
_MAX_IDS_LISTED = 5


def infer_topics_per_document(labels: Mask) -> TopicsPerDocument:
    counts = labels.sum(axis=1)
    if counts.min() == 0:
        return "any number"
    return "exactly one" if counts.max() == 1 else "at least one"


def predict_topics(scores: Scores, topics_per_document: TopicsPerDocument) -> Mask:
    """The topics that score above 0, constrained to the number that training documents have."""
    predicted = np.zeros(scores.shape, bool) if topics_per_document == "exactly one" else scores > 0
    if topics_per_document != "any number":
        predicted[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return predicted


def check_topic_count(corpus_name: str, topic_count: int) -> None:
    if topic_count > MAX_TOPICS:
        raise ProbtextError(
            f"{corpus_name} has {topic_count:,} topics, and the limit is {MAX_TOPICS:,}. "
            "Check `label_column` and `label_separator`."
        )


def find_missing_labels(dataset: Dataset) -> Mask:
    """The unlabelled documents of a single-label corpus, if they are few: up to a tenth, or just one.

    Otherwise an unlabelled document is a negative example of every topic.
    """
    label_counts = np.fromiter(map(len, dataset.topics), np.intp, len(dataset))
    is_unlabelled = label_counts == 0
    is_single_label = label_counts.max() == 1 and len(dataset.topic_counts) > 1
    are_few = is_unlabelled.sum() <= max(1, MAX_MISSING_LABEL_SHARE * len(dataset))
    missing: Mask = is_unlabelled & (is_single_label and are_few)
    return missing


def drop_missing_labels(dataset: Dataset, progress: Progress) -> Dataset:
    return drop_unlabelled_rows(dataset, find_missing_labels(dataset), progress)


def drop_unlabelled_rows(dataset: Dataset, missing: Mask, progress: Progress) -> Dataset:
    if not missing.any():
        return dataset
    ids = [dataset.ids[row] for row in np.flatnonzero(missing)]
    listed = ", ".join(ids[:_MAX_IDS_LISTED]) + (", …" if len(ids) > _MAX_IDS_LISTED else "")
    progress.note(
        f"{dataset.name}: skipped documents with no label, as every other has exactly one: "
        f"{len(ids):,} ({listed})."
    )
    return dataset.select(np.flatnonzero(~missing))
