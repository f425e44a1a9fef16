"""The classifiers that default `train` is compared with. Each returns test scores and its training time."""

import tempfile
import time
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC

from probtext.arrays import Doubles, Mask
from probtext.datasets import Document
from probtext.features.tokenizer import TOKENIZER_VERSION, split_words
from probtext.model_selection.decision import infer_topics_per_document, predict_topics

_C_GRID = (0.1, 0.3, 1, 3, 10)
_FOLD_COUNT = 5


class PeerResult(NamedTuple):
    scores: Doubles  # [test document, topic], with the threshold at 0
    cpu_seconds: float
    choice: str


def run_linear_svc(
    training: Sequence[Document], labels: Mask, test: Sequence[Document], topic_step: int
) -> PeerResult:
    """One `LinearSVC` for each topic, on word 1-2-grams and character 2-5-grams.

    The search over C runs one of its five folds, on every `topic_step`-th topic by size.
    Its time is scaled to the whole search.
    """
    start_time = time.process_time()
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    if training[0].counts:
        vectorizer = TfidfVectorizer(sublinear_tf=True)
    vectors = vectorizer.fit_transform(list(map(format_text, training)))
    vectorizing_seconds = time.process_time() - start_time

    is_held_out = np.random.default_rng(0).permutation(len(labels)) % _FOLD_COUNT == 0
    sample = labels[:, np.argsort(labels.sum(axis=0), kind="stable")[topic_step // 2 :: topic_step]]
    f1_by_C, search_seconds = {}, 0.0
    for C in _C_GRID:
        scores, seconds = _fit_and_score(vectors[~is_held_out], sample[~is_held_out], C, vectors[is_held_out])
        predicted = predict_topics(scores, infer_topics_per_document(sample))
        f1_by_C[C] = sum(
            f1_score(sample[is_held_out], predicted, average=average, zero_division=0)
            for average in ("micro", "macro")
        )
        search_seconds += seconds * _FOLD_COUNT * labels.shape[1] / sample.shape[1]
    C = max(f1_by_C, key=f1_by_C.__getitem__)
    scores, seconds = _fit_and_score(vectors, labels, C, vectorizer.transform(list(map(format_text, test))))
    return PeerResult(scores, vectorizing_seconds + search_seconds + seconds, f"C = {C}")


def run_fasttext(training: Sequence[Document], labels: Mask, test: Sequence[Document]) -> PeerResult:
    """The last settings of fastText's tutorial, with softmax for single labels. There is no search."""
    fasttext = import_module("fasttext")
    loss = "softmax" if infer_topics_per_document(labels) == "exactly one" else "ova"
    start_time = time.process_time()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "training.txt")
        with path.open("w", encoding="utf-8") as file:
            for row in np.random.default_rng(0).permutation(len(training)):
                print(
                    *(f"__label__{t}" for t in np.flatnonzero(labels[row])),
                    _join_words(training[row]),
                    file=file,
                )
        ngram_length = 1 if training[0].counts else 2
        settings = {"lr": 0.5, "epoch": 25, "wordNgrams": ngram_length, "bucket": 200_000, "dim": 50}
        # With thread=1, fastText 0.9.3 stops with "Encountered NaN" on the RCV1 sample.
        model = fasttext.train_supervised(str(path), loss=loss, thread=12, verbose=0, **settings)
    seconds = time.process_time() - start_time
    scores = np.full((len(test), labels.shape[1]), -0.5)
    for row, names, probabilities in zip(
        scores, *model.predict(list(map(_join_words, test)), k=-1), strict=True
    ):
        row[[int(name.removeprefix("__label__")) for name in names]] += probabilities
    return PeerResult(scores, seconds, loss)


def format_text(document: Document) -> str:
    """A tokenised document's text is each term, repeated by its count."""
    counts = document.counts
    return "".join(f"{term} " * int(count) for term, count in counts.items()) if counts else document.text


def _join_words(document: Document) -> str:
    return " ".join(split_words(format_text(document), TOKENIZER_VERSION))


def _fit_and_score(vectors: Any, labels: Mask, C: float, held_out_vectors: Any) -> tuple[Doubles, float]:
    """The held-out scores, and the CPU seconds of the fits alone."""
    scores, seconds = np.full((held_out_vectors.shape[0], labels.shape[1]), -np.inf), 0.0
    for topic in np.flatnonzero(labels.any(axis=0)):
        start_time = time.process_time()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=C, random_state=0).fit(vectors, labels[:, topic])
        seconds += time.process_time() - start_time
        scores[:, topic] = svm.decision_function(held_out_vectors)
    return scores, seconds
