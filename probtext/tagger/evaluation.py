"""A model's quality on labelled documents."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from probtext.datasets.dataset import build_label_matrix
from probtext.errors import ProbtextError
from probtext.metrics.confusion import ConfusionCounts, ConfusionTable, count_label_pairs
from probtext.tagger.model import Model
from probtext.tagger.prediction import Batch


class ConfusedPair(NamedTuple):
    label: str
    predicted: str
    document_count: int


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Figures in percent, over every topic of the training data."""

    documents: int
    topics: dict[str, ConfusionCounts]
    micro: ConfusionCounts
    macro_f1: float
    precision_at_1: float  # of the labelled documents, those whose highest-scoring topic is a label
    unseen_labels: dict[str, int]  # with their document counts; they count in no F1
    confusion_matrix: NDArray[np.intp] | None  # [label, predicted topic], for single labels

    @property
    def micro_f1(self) -> float:
        return self.micro.f1

    @property
    def accuracy(self) -> float | None:
        """None unless the model and the corpus give each document one topic."""
        return None if self.confusion_matrix is None else self.precision_at_1

    def list_confused_pairs(self, max_count: int) -> list[ConfusedPair]:
        """The most frequent errors first."""
        if self.confusion_matrix is None:
            return []
        labels, predicted = np.nonzero(self.confusion_matrix)
        names, counts = list(self.topics), self.confusion_matrix[labels, predicted].tolist()
        pairs = map(ConfusedPair, (names[i] for i in labels), (names[i] for i in predicted), counts)
        errors = (pair for pair in pairs if pair.label != pair.predicted)
        return sorted(errors, key=lambda pair: -pair.document_count)[:max_count]


def evaluate_batches(model: Model, batches: Iterable[Batch], corpus_name: str) -> Evaluation:
    topic_count = len(model.topics)
    table = ConfusionTable(np.zeros((topic_count, 3), np.intp))
    matrix = np.zeros((topic_count,) * 2, np.intp) if model.topics_per_document == "exactly one" else None
    label_counts: Counter[str] = Counter()
    document_count = labelled_count = top_hit_count = 0
    for batch in batches:
        document_topics = [document.topics for document in batch.documents]
        labels = build_label_matrix(document_topics, model.topics)
        table += ConfusionTable.from_predictions(batch.predicted, labels)
        if matrix is not None and max(map(len, document_topics)) <= 1:
            matrix += count_label_pairs(batch.predicted, labels)
        else:
            matrix = None
        label_counts.update(topic for topics in document_topics for topic in topics)
        document_count += len(labels)
        labelled_count += sum(map(bool, document_topics))
        top_hit_count += int(labels[np.arange(len(labels)), batch.scores.argmax(axis=1)].sum())
    if not labelled_count:
        raise ProbtextError(
            f"No document of {corpus_name} has a label, so there is nothing to compare with. "
            "In a table, name their column with `label_column`."
        )
    topics = dict(zip(model.topics, table.by_topic, strict=True))
    return Evaluation(
        documents=document_count,
        topics=topics,
        micro=table.total,
        macro_f1=table.macro_f1,
        precision_at_1=100 * top_hit_count / labelled_count,
        unseen_labels={label: count for label, count in sorted(label_counts.items()) if label not in topics},
        confusion_matrix=matrix,
    )
