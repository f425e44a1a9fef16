"""Ranking training documents by how much their labels disagree with their out-of-fold scores."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from probtext.datasets import Document
from probtext.datasets.dataset import Dataset
from probtext.features.loading import hash_document
from probtext.files import check_replaceable, escape_control_characters, format_csv, write_text
from probtext.model_selection.decision import Scores, predict_topics
from probtext.tagger.model import Model

_HEADER = ["id", "labels", "suggested", "disagreement", "text"]
_MAX_TEXT_LENGTH = 200


class LabelError(NamedTuple):
    row: int
    suggested_topics: list[str]
    disagreement: float  # 1 − the probability of exactly the document's labels


def rank_label_errors(model: Model, dataset: Dataset, scores: Scores) -> list[LabelError]:
    """The documents whose out-of-fold topics differ from their labels, by descending disagreement."""
    labels = dataset.build_labels(model.topics)
    # A label that its fold's training part lacked has no score to disagree with.
    rows = np.flatnonzero(~np.isnan(scores).any(axis=1) & (np.isfinite(scores) | ~labels).all(axis=1))
    predicted = predict_topics(scores[rows], model.topics_per_document)
    differs = (predicted != labels[rows]).any(axis=1)
    rows, predicted = rows[differs], predicted[differs]
    calibration = model.get_calibration()
    probabilities = calibration.compute_probabilities(scores[rows])
    # Under softmax, the label's own probability already accounts for the other topics.
    factors = np.where(labels[rows], probabilities, 1 - probabilities * (calibration.link == "sigmoid"))
    likelihoods = factors.prod(axis=1)
    return [
        LabelError(
            int(rows[index]),
            [model.topics[column] for column in np.flatnonzero(predicted[index])],
            1 - float(likelihoods[index]),
        )
        for index in np.argsort(likelihoods, kind="stable")
    ]


def check_label_errors_destination(path: Path) -> None:
    header = format_csv([_HEADER]).encode()
    check_replaceable(path, lambda file: file.read(len(header)) == header, "a list of label errors")


def write_label_errors(
    path: Path, errors: list[LabelError], model: Model, dataset: Dataset, documents: Iterable[Document]
) -> None:
    """A dataset holds no text, so `documents` supplies it: the corpus read again, or nothing for a pipe."""
    keys = [(dataset.ids[error.row], dataset.text_digests[error.row].tobytes()) for error in errors]
    ids = {document_id for document_id, _ in keys}
    texts = {
        (document.id, hash_document(document, model.text.tokenizer)): " ".join(document.text.split())
        for document in documents
        if document.id in ids
    }
    rows: list[list[object]] = [[*_HEADER]]
    for (row, suggested_topics, disagreement), key in zip(errors, keys, strict=True):
        text = escape_control_characters(texts.get(key, "")[:_MAX_TEXT_LENGTH])
        rows.append(
            [key[0], ";".join(dataset.topics[row]), ";".join(suggested_topics), round(disagreement, 6), text]
        )
    check_label_errors_destination(path)
    write_text(path, format_csv(rows))
