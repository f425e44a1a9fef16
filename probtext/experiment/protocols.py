"""The two protocols: how each divides a corpus, scores a candidate and decides a document's topics."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from probtext.arrays import Floats, Mask
from probtext.experiment.corpus import CorpusInputs
from probtext.experiment.settings import ALL
from probtext.model_selection.decision import infer_topics_per_document, predict_topics
from probtext.model_selection.scorers import DecisionRuleScorer, MeanF1Scorer, RuleScore, Score, Scorer
from probtext.model_selection.search import Target
from probtext.model_selection.splitters import (
    SharedSplitter,
    Split,
    Splitter,
    TopicSplitter,
    sample_stratified,
)


class OuterFold(NamedTuple):
    """The topics that share one search, on one outer fold."""

    columns: range
    fold: int
    train_size: str


class EvaluationProtocol(Protocol):
    def group_topics(self, topic_count: int) -> list[range]: ...

    def create_splitter(self, inputs: CorpusInputs, fold_count: int, seed: int) -> Splitter: ...

    def create_scorer(self, training_labels: Mask) -> Scorer[Any]: ...

    def decide_topics(self, values: Floats, score: Any, training_labels: Mask) -> tuple[Floats, Mask]:
        """The [document, topic] values less their thresholds, and the predictions."""


class PaperProtocol:
    """§5: each topic has its own folds and its own C, and a document is positive above 0."""

    def group_topics(self, topic_count: int) -> list[range]:
        return [range(column, column + 1) for column in range(topic_count)]

    def create_splitter(self, inputs: CorpusInputs, fold_count: int, seed: int) -> Splitter:
        return TopicSplitter(fold_count, seed)

    def create_scorer(self, training_labels: Mask) -> MeanF1Scorer:
        return MeanF1Scorer()

    def decide_topics(self, values: Floats, score: Score, training_labels: Mask) -> tuple[Floats, Mask]:
        return values, values > 0


class StandardProtocol:
    """What `train` does: shared folds that keep duplicates together, one C, and a selected decision rule."""

    def group_topics(self, topic_count: int) -> list[range]:
        return [range(topic_count)]

    def create_splitter(self, inputs: CorpusInputs, fold_count: int, seed: int) -> Splitter:
        return SharedSplitter(fold_count, seed, inputs.dataset.duplicate_groups)

    def create_scorer(self, training_labels: Mask) -> DecisionRuleScorer:
        return DecisionRuleScorer(infer_topics_per_document(training_labels))

    def decide_topics(self, values: Floats, score: RuleScore, training_labels: Mask) -> tuple[Floats, Mask]:
        scores = values - score.thresholds.astype(np.float32)
        return scores, predict_topics(scores, infer_topics_per_document(training_labels))


PROTOCOLS: dict[str, EvaluationProtocol] = {"paper": PaperProtocol(), "standard": StandardProtocol()}


def split_outer_fold(inputs: CorpusInputs, outer_fold: OuterFold) -> tuple[Split, Target]:
    """The outer split, and the inner splits of its training part. Every kernel gets the same."""
    settings, labels = inputs.settings, inputs.labels[:, outer_fold.columns]
    protocol = PROTOCOLS[settings.protocol]
    repeat, position = divmod(outer_fold.fold, inputs.fold_count // settings.repeats)
    seed = settings.seed + repeat
    held_out = inputs.is_test
    if not inputs.test_count:
        held_out = protocol.create_splitter(inputs, settings.outer_folds, seed).split(labels, ~held_out)[
            position
        ]
    training = inputs.is_trainable & ~held_out
    if outer_fold.train_size != ALL:
        training = sample_stratified(labels, training, int(outer_fold.train_size), seed)
    statistics_rows = training if settings.document_frequencies == "training" else None
    inner_folds = protocol.create_splitter(inputs, settings.inner_folds, seed).split(labels, training)
    inner_splits = [Split(training & ~fold, fold, statistics_rows) for fold in inner_folds]
    return Split(training, held_out, statistics_rows), Target(labels, inner_splits)
