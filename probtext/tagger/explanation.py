"""Why a document got its topics: the training documents that weigh most, and the words shared with each."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import batched, pairwise

import numpy as np
from scipy.sparse import csr_array

from probtext.arrays import Indices
from probtext.kernels import Terms
from probtext.kernels.fitted import replace_values
from probtext.tagger.model import WORD_FEATURES
from probtext.tagger.prediction import Batch
from probtext.tagger.views import FittedView

_POSITIVE_EVIDENCE_COUNT, _NEGATIVE_EVIDENCE_COUNT = 3, 2
_MAX_SHARED_WORDS = 8
_DOCUMENTS_PER_BLOCK = 32  # their kernel rows stay in cache


@dataclass(frozen=True)
class Evidence:
    """A training document. Its `weight` is its part of the score: above 0 if it has the topic."""

    id: str
    weight: float
    words: list[str]


@dataclass(frozen=True)
class Explanation:
    topic: str
    score: float
    evidence: list[Evidence]


def explain_batch(batch: Batch) -> list[list[Explanation]]:
    """For each document, one for each of its topics. If it has none, one for the highest-scoring topic.

    `batch` must have been predicted with `for_explanations`.
    """
    model = batch.model
    columns = [own or [int(batch.scores[row].argmax())] for row, own in enumerate(batch.topic_columns)]
    rows_by_topic = defaultdict(list)
    for row in np.flatnonzero(batch.is_known | (model.calibration is None)).tolist():  # priors have none
        for topic in columns[row]:
            rows_by_topic[topic].append(row)
    found = [
        (row, topic, support, weight)
        for topic, rows in rows_by_topic.items()
        for block in batched(rows, _DOCUMENTS_PER_BLOCK)
        for row, support, weight in _find_evidence(batch, topic, np.array(block))
    ]
    shared_words = _list_shared_words(batch, [item[0] for item in found], [item[2] for item in found])
    evidence = defaultdict(list)
    for (row, topic, support, weight), words in zip(found, shared_words, strict=True):
        evidence[row, topic].append(Evidence(model.support_ids[support], weight, words))
    return [
        [Explanation(model.topics[t], float(batch.scores[row, t]), evidence[row, t]) for t in topics]
        for row, topics in enumerate(columns)
    ]


def _find_evidence(batch: Batch, topic: int, rows: Indices) -> list[tuple[int, int, float]]:
    """(row, support vector, weight) for the largest positive and negative terms of each row's score."""
    coefficients = batch.model.coefficients
    entries = slice(*coefficients.indptr[topic : topic + 2])
    support = coefficients.indices[entries]
    assert batch.kernel_rows is not None
    weights = batch.kernel_rows[rows].take(support, axis=1) * coefficients.data[entries]
    found: list[tuple[int, int, float]] = []
    for sign, count in ((1, _POSITIVE_EVIDENCE_COUNT), (-1, _NEGATIVE_EVIDENCE_COUNT)):
        remaining = sign * weights
        for _ in range(min(count, len(support))):
            cells = np.arange(len(rows)), remaining.argmax(axis=1)
            is_found = remaining[cells] > 0
            remaining[cells] = 0
            arrays = rows[is_found], support[cells[1][is_found]], weights[cells][is_found]
            found += zip(*(array.tolist() for array in arrays), strict=True)
    return found


def _list_shared_words(batch: Batch, rows: list[int], support: list[int]) -> list[list[str]]:
    """The terms that weigh most in each pair's template, min(x, z) (Eq. 14), with idf as their cost."""
    if not rows:
        return []
    view = batch.model.views[WORD_FEATURES]
    counts = batch.matrices.get(WORD_FEATURES)
    counts = view.transform(batch.documents) if counts is None else counts
    templates = _compute_term_costs(view, counts)[rows].minimum(
        _compute_term_costs(view, view.matrix[support])
    )
    pair_indices = np.repeat(np.arange(len(rows)), np.diff(templates.indptr))
    ranked_columns = templates.indices[np.lexsort((-templates.data, pair_indices))].tolist()
    counter = view.create_counter()
    spellings = {row: counter.find_surface_forms(batch.documents[row].text) for row in set(rows)}
    shared_words = []
    for row, (start, stop) in zip(rows, pairwise(templates.indptr.tolist()), strict=True):
        terms = [
            view.terms[column] for column in ranked_columns[start : min(stop, start + _MAX_SHARED_WORDS)]
        ]
        shared_words.append([spellings[row].get(term, term) for term in terms])
    return shared_words


def _compute_term_costs(view: FittedView, counts: csr_array) -> csr_array:
    assert view.statistics is not None
    terms = Terms(counts, view.statistics)
    return replace_values(counts, terms.frequency * terms.idf)[:, : len(view.terms)]
