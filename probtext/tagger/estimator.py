"""The tagger as a scikit-learn classifier of raw text."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from probtext.arrays import Doubles
from probtext.backends.devices import Resources
from probtext.datasets import Document, normalize_name
from probtext.datasets.labels import Topics
from probtext.errors import ProbtextError
from probtext.features import build_dataset
from probtext.kernels import create_kernel
from probtext.kernels.registry import KernelSpec
from probtext.resources import parse_size
from probtext.tagger.conversion import convert_job_count, iterate_documents
from probtext.tagger.evaluation import Evaluation, evaluate_batches
from probtext.tagger.explanation import Explanation, explain_batch
from probtext.tagger.model import Model
from probtext.tagger.model_file import load_model, save_model
from probtext.tagger.prediction import Batch, TopicFilter, predict_batches
from probtext.tagger.selection import list_training_views
from probtext.tagger.settings import TrainingSettings, create_text_settings
from probtext.tagger.targets import TargetEncoder, parse_targets
from probtext.tagger.training import check_trainable, train_model

_CORPUS_NAME = "the input"
_TEXT_PARAMETERS = ("numbers", "stem", "stop_words", "log_counts")
_ABSENT_CLASS_SCORE = -1.0


class Tagger(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns topics from raw text, as `probtext train` does.

    `kernel` and `C` are each one value, a list to choose from, or None for the default search.
    """

    model_: Model
    classes_: NDArray[Any]
    topics_: list[str]  # the classes as strings

    def __init__(
        self,
        kernel: KernelSpec | Sequence[KernelSpec] | None = None,
        C: float | Sequence[float] | None = None,
        *,
        embeddings: str | os.PathLike[str] | None = None,
        folds: int | None = 5,
        seed: int | np.random.RandomState | None = 0,
        numbers: bool = True,
        stem: bool = True,
        stop_words: str | Iterable[str] | None = (),
        log_counts: bool = True,
        jobs: int | None = None,
        memory: str | int | None = None,
        device: str = "auto",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.embeddings = embeddings
        self.folds = folds
        self.seed = seed
        self.numbers = numbers
        self.stem = stem
        self.stop_words = stop_words
        self.log_counts = log_counts
        self.jobs = jobs
        self.memory = memory
        self.device = device

    def fit(self, X: Iterable[str], y: Any, ids: Iterable[object] | None = None) -> Self:
        """`y` has a label or a list of labels for each text, or is an indicator matrix.

        Explanations name the texts by `ids`, or else by index.
        """
        settings = self._create_settings()
        check_trainable(settings.kernels or [])
        text = create_text_settings(
            {name: getattr(self, name) for name in _TEXT_PARAMETERS if getattr(self, name) is not None}
        )
        memory = None if self.memory is None else parse_size(self.memory)
        resources = Resources(self.device, memory, convert_job_count(self.jobs))
        topics, target_format = parse_targets(y)
        documents = _create_labelled_documents(X, topics, ids)
        dataset = build_dataset(
            documents, _CORPUS_NAME, text, list_training_views(settings), device=self.device
        )
        model = train_model(dataset, text, settings, resources).model
        return self._set_model(replace(model, target_format=target_format))

    def predict(self, X: Iterable[str]) -> Any:
        """The predicted labels, in the form and type of `y`."""
        topics = self.predict_topics(X)
        return self._encoder.convert_topics(topics)

    def predict_topics(
        self, X: Iterable[str], top_k: int | None = None, min_probability: float | None = None
    ) -> list[list[str]]:
        """Each text's topics as strings, best first. `top_k` and `min_probability` replace the usual rule."""
        limits = {"top_k": top_k, "min_probability": min_probability}
        topic_filter = None if top_k is None and min_probability is None else TopicFilter.parse(limits)
        batches = self._predict_batches(iterate_documents(X), topic_filter=topic_filter)
        return [topics for batch in batches for topics in batch.topics]

    def predict_proba(self, X: Iterable[str]) -> Doubles:
        """[text, class]. A row sums to 1 if each training document has exactly one label."""
        batches = self._predict_batches(iterate_documents(X))
        self.model_.get_calibration()
        return self._stack_rows([batch.probabilities for batch in batches], 0.0)

    def decision_function(self, X: Iterable[str]) -> Doubles:
        """[text, class], with each threshold at 0. For a binary `y`, one score: above 0 for `classes_[1]`."""
        batches = self._predict_batches(iterate_documents(X))
        scores = self._stack_rows([batch.scores for batch in batches], _ABSENT_CLASS_SCORE)
        is_binary = len(self.classes_) == 2 and self.model_.topics_per_document == "exactly one"
        return (scores[:, 1] - scores[:, 0]) / 2 if is_binary and self._encoder.has_single_labels else scores

    def explain(self, text: str) -> list[Explanation]:
        (batch,) = self._predict_batches(iterate_documents([text]), for_explanations=True)
        return explain_batch(batch)[0]

    def evaluate(self, X: Iterable[str], y: Any) -> Evaluation:
        self._check_fitted()
        batches = self._predict_batches(_create_labelled_documents(X, self._encoder.parse_topics(y)))
        return evaluate_batches(self.model_, batches, _CORPUS_NAME)

    def score(self, X: Iterable[str], y: Any) -> float:
        """From 0 to 1: accuracy for single labels, and otherwise micro-F1."""
        evaluation = self.evaluate(X, y)
        return (evaluation.micro_f1 if evaluation.accuracy is None else evaluation.accuracy) / 100

    def save(self, path: str | os.PathLike[str]) -> None:
        self._check_fitted()
        save_model(self.model_, Path(path), convert_job_count(self.jobs))

    @classmethod
    def load(cls, path: str | os.PathLike[str], embeddings: str | os.PathLike[str] | None = None) -> Self:
        """`embeddings` is another location of the embedding model that the file names."""
        model = load_model(Path(path), None if embeddings is None else os.fspath(embeddings))
        text_values = model.text.model_dump(include=set(_TEXT_PARAMETERS))
        return cls(model.kernel, model.C, **text_values)._set_model(model)

    def _create_settings(self) -> TrainingSettings:
        kernels: Sequence[Any] = self.kernel if isinstance(self.kernel, list | tuple) else [self.kernel]
        has_fixed_seed = not isinstance(self.seed, np.random.RandomState | None)
        values = {
            "kernels": None if self.kernel is None else [create_kernel(kernel) for kernel in kernels],
            "C": None if self.C is None else np.ravel(self.C).tolist(),
            "folds": self.folds,
            "seed": self.seed if has_fixed_seed else check_random_state(self.seed).randint(2**31 - 1),
            "embeddings": None if self.embeddings is None else os.fspath(self.embeddings),
        }
        return TrainingSettings.parse({key: value for key, value in values.items() if value is not None})

    def _set_model(self, model: Model) -> Self:
        self.model_, self._encoder = model, TargetEncoder(model.target_format, model.topics)
        self.classes_, self.topics_ = self._encoder.classes, self._encoder.topics
        return self

    def _check_fitted(self) -> None:
        """`check_is_fitted` builds the estimator's tags, which is slow beside one prediction."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)

    def _predict_batches(self, documents: Iterable[Document], **options: Any) -> Iterator[Batch]:
        self._check_fitted()
        return predict_batches(
            self.model_, documents, convert_job_count(self.jobs), device=self.device, **options
        )

    def _stack_rows(self, blocks: list[Doubles], fill_value: float) -> Doubles:
        values = np.vstack(blocks or [np.empty((0, len(self.model_.topics)))])
        return self._encoder.select_columns(values, fill_value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags


def _create_labelled_documents(
    texts: Iterable[str], topics: list[Topics], ids: Iterable[object] | None = None
) -> list[Document]:
    documents = list(iterate_documents(texts))
    names = [d.id for d in documents] if ids is None else [normalize_name(str(name)) for name in ids]
    for kind, values in (("labels", topics), ("ids", names)):
        if len(values) != len(documents):
            raise ProbtextError(f"There are {len(documents):,} texts, but {len(values):,} {kind}.")
    return [Document(name, d.text, own) for name, d, own in zip(names, documents, topics, strict=True)]
