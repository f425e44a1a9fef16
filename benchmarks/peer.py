"""Table 2 as a careful user would write it with scikit-learn. It shares no arithmetic with probtext.

The Gram matrix is made once for each kernel, each split is sliced once for all C, and topics run on threads.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.utils.extmath import safe_sparse_dot

Array = np.ndarray
Split = tuple[Array, Array]
C_GRID = (0.3, 1, 3, 10, 30, 100, 300)


class FoldResult(NamedTuple):
    C: float
    tp: int
    fp: int
    fn: int


def compute_gram(
    counts: sparse.csr_array, name: str, parameters: dict[str, Any], rows: slice = slice(None)
) -> Array:
    """Some rows of a kernel's matrix, for documents that are not empty and have more than one term."""
    x = sparse.csr_matrix(normalize(counts.astype(float), "l1"))
    idf = np.log(x.shape[0] / np.bincount(x.indices))

    def replace_values(values: Array) -> sparse.csr_matrix:
        return sparse.csr_matrix((values, x.indices, x.indptr), x.shape)

    if name in ("linear", "gaussian"):
        u = normalize(replace_values(x.data * idf[x.indices]))
        product = safe_sparse_dot(u[rows], u.T, dense_output=True)
        return product if name == "linear" else np.exp(2 * parameters["gamma"] * (product - 1), out=product)

    weight = idf / idf.mean() if parameters["weighting"] == "idf" else np.ones_like(idf)
    cost = -np.log(parameters["p"]) * weight[x.indices]
    if name == "k2":
        scaled = replace_values(cost * x.data)
        distance = manhattan_distances(scaled[rows], scaled)
        return np.exp(-distance, out=distance)
    if name == "k1":
        shared, own = _compute_min_sums(replace_values(cost * x.data), rows)
        scale = np.exp(-own) / np.sqrt(-np.expm1(-own))
        return np.exp(2 * shared) * -np.expm1(-shared) * scale[rows, None] * scale

    p = np.exp(-cost)
    t0, t1 = 1 - p, 1 - p ** (1 - x.data)
    g = (1 - parameters["mixing"]) / parameters["mixing"] * t0**2 / (p * cost)
    a, b = 1 + g / p * (1 / t1 - 1 / t0 + np.log(t1 / t0)), 1 + g * (1 / t1 - 1 / t0)
    (log_a, own_a), (log_b, own_b) = (
        _compute_min_sums(replace_values(np.log(factor)), rows) for factor in (a, b)
    )
    scale = 1 / np.sqrt(np.exp(own_a) - np.exp(own_b))
    return (np.exp(log_a, out=log_a) - np.exp(log_b, out=log_b)) * scale[rows, None] * scale


def _compute_min_sums(values: sparse.csr_matrix, rows: slice) -> tuple[Array, Array]:
    own = np.ravel(values.sum(axis=1))
    return (own[rows, None] + own - manhattan_distances(values[rows], values)) / 2, own


def list_splits(labels: Array, documents: Array, seed: int) -> list[Split]:
    splitter = StratifiedKFold(5, shuffle=True, random_state=seed)
    return [
        (documents[train], documents[test]) for train, test in splitter.split(documents, labels[documents])
    ]


def predict_grid(matrix: Array, labels: Array, split: Split, grid: tuple[float, ...] = C_GRID) -> list[Array]:
    train, test = split
    training_block, test_block = matrix[np.ix_(train, train)], matrix[np.ix_(test, train)]
    share = labels[train].mean()
    weights = {True: 1 - share, False: share}
    predicted = []
    for C in grid:
        model = SVC(kernel="precomputed", C=C, class_weight=weights, cache_size=2000)
        model.fit(training_block, labels[train])
        shift = _compute_midpoint_shift(model, training_block, labels[train])
        predicted.append(model.decision_function(test_block) + shift > 0)
    return predicted


def _compute_midpoint_shift(model: SVC, block: Array, positive: Array) -> float:
    """With no free variable, the bias is the middle of its interval. Rounding can move SVC's to an end."""
    bound_fraction = np.zeros(len(positive))
    bounds = model.C * model.class_weight_[positive[model.support_].astype(int)]
    bound_fraction[model.support_] = np.abs(model.dual_coef_[0]) / bounds
    if np.any((bound_fraction > 1e-10) & (bound_fraction < 1 - 1e-10)):
        return 0.0
    gradient = np.where(positive, 1, -1) - model.decision_function(block)
    can_increase = positive == (bound_fraction < 0.5)
    return (gradient[can_increase].max() + gradient[~can_increase].min()) / 2


def choose_c(matrix: Array, labels: Array, train: Array, seed: int) -> float:
    f1 = [
        [
            f1_score(labels[split[1]], predicted, zero_division=0)
            for predicted in predict_grid(matrix, labels, split)
        ]
        for split in list_splits(labels, train, seed)
    ]
    return C_GRID[int(np.argmax(np.mean(f1, axis=0).round(12)))]  # rounding error must not break a tie


def score_split(matrix: Array, labels: Array, split: Split, C: float) -> FoldResult:
    (predicted,) = predict_grid(matrix, labels, split, (C,))
    truth = labels[split[1]]
    return FoldResult(
        C, *(int(np.sum(part)) for part in (predicted & truth, predicted & ~truth, ~predicted & truth))
    )


def run_outer_fold(matrix: Array, labels: Array, fold: int, seed: int) -> FoldResult:
    split = list_splits(labels, np.arange(len(labels)), seed)[fold]
    return score_split(matrix, labels, split, choose_c(matrix, labels, split[0], seed))
