"""Confusion counts and metrics, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics

from probtext.metrics.classification import compute_average_precision, compute_metrics
from probtext.metrics.confusion import ConfusionCounts, ConfusionTable, count_label_pairs

COUNTS = st.integers(0, 30)
MASKS = arrays(bool, (12, 3))
CLASSES = arrays(int, 12, elements=st.integers(0, 3))


@given(COUNTS, COUNTS, COUNTS)
def test_precision_recall_and_f1_match_scikit_learn(tp, fp, fn):
    labels, predicted = [1] * tp + [0] * fp + [1] * fn + [0], [1] * (tp + fp) + [0] * (fn + 1)
    expected = metrics.precision_recall_fscore_support(labels, predicted, average="binary", zero_division=0)
    counts = ConfusionCounts(tp, fp, fn)
    assert [counts.precision, counts.recall, counts.f1] == pytest.approx(100 * np.array(expected[:3]))


@given(MASKS, MASKS)
def test_micro_and_macro_f1_match_scikit_learn(predicted, labels):
    table = ConfusionTable.from_predictions(predicted, labels)
    expected = [
        100 * metrics.f1_score(labels, predicted, average=a, zero_division=0) for a in ("micro", "macro")
    ]
    assert [table.micro_f1, table.macro_f1] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:No positive class")
@given(CLASSES, arrays(bool, 12))
def test_average_precision_with_ties_matches_scikit_learn(scores, positive):
    expected = 100 * metrics.average_precision_score(positive, scores)
    assert compute_average_precision(scores.astype(float), positive) == pytest.approx(expected)


@given(CLASSES, CLASSES)
def test_accuracy_and_confusion_matrix_match_scikit_learn(predicted, labels):
    masks = np.eye(4, dtype=bool)[predicted], np.eye(4, dtype=bool)[labels]
    accuracy = compute_metrics(ConfusionTable.from_predictions(*masks), [0], len(labels))["accuracy"]
    assert accuracy == pytest.approx(100 * metrics.accuracy_score(labels, predicted))
    expected_matrix = metrics.confusion_matrix(labels, predicted, labels=range(4))
    np.testing.assert_array_equal(count_label_pairs(*masks), expected_matrix)
