import numpy as np
import pytest
from sklearn.metrics import f1_score

from probtext.model_selection.decision import infer_topics_per_document, predict_topics
from probtext.model_selection.scorers import DecisionRuleScorer, estimate_confusion
from probtext.model_selection.thresholds import compute_f1_curves, select_thresholds


def select_for_values(values, labels):
    return select_thresholds(compute_f1_curves(values, labels), labels.sum(axis=0))


def generate_values(shares, boundaries, noise=0.05, document_count=3000):
    random = np.random.default_rng(0)
    labels = random.random((document_count, len(shares))) < shares
    values = boundaries + np.where(labels, 0.3, -0.3) + random.normal(0, noise, labels.shape)
    return values.astype(np.float32), labels


def test_thresholds_separate_the_classes_and_follow_topic_size():
    boundaries = np.repeat([0.2, -0.5], 3)
    thresholds = select_for_values(*generate_values(np.repeat([0.4, 0.01], 3), boundaries))
    np.testing.assert_allclose(thresholds, boundaries, atol=0.15)


def test_large_topics_of_equal_size_get_their_own_thresholds():
    boundaries = np.array([0.2, -0.4])
    thresholds = select_for_values(*generate_values([0.4, 0.4], boundaries, noise=0.15))
    np.testing.assert_allclose(thresholds, boundaries, atol=0.1)


def test_topic_with_one_example_takes_the_threshold_of_similar_topics():
    labels = np.eye(500, 60, dtype=bool)
    values = np.where(labels, -0.2, -0.9)
    values[0, 0] = -np.inf  # its only example was held out
    thresholds = select_for_values(values, labels)
    assert -0.8 < thresholds[0] == thresholds[1] < -0.2


def test_two_inseparable_examples_do_not_put_the_threshold_below_every_value():
    (threshold,) = select_for_values(np.full((10, 1), -0.7), np.arange(10)[:, None] < 2)
    assert threshold > -0.5


@pytest.mark.parametrize(
    ("rows", "rule", "expected"),
    [
        ([[1, 0], [0, 1]], "exactly one", [[1, 0], [0, 1]]),
        ([[1, 1], [0, 1]], "at least one", [[1, 1], [0, 1]]),
        ([[1, 0], [0, 0]], "any number", [[1, 1], [0, 0]]),
    ],
)
def test_predictions_follow_the_number_of_training_labels(rows, rule, expected):
    assert infer_topics_per_document(np.array(rows, bool)) == rule
    np.testing.assert_array_equal(predict_topics(np.array([[0.5, 0.2], [-0.5, -0.2]]), rule), expected)


def test_score_is_the_mean_of_micro_and_macro_f1():
    values, labels = generate_values([0.4, 0.1, 0.02], np.array([0, -0.2, -0.4]), noise=0.3)
    score = DecisionRuleScorer("any number").score_candidate(values, labels, np.array([0, 1500]), 0.03)
    predicted = values > score.thresholds
    expected = [100 * f1_score(labels, predicted, average=average) for average in ("micro", "macro")]
    assert score.value == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("is_shifted", [False, True])
def test_single_labels_get_thresholds_only_if_they_help_on_other_folds(is_shifted):
    random = np.random.default_rng(0)
    labels = np.tile(np.eye(20, dtype=bool), (300, 1))
    values = labels - 0.5 + random.normal(0, 0.4, labels.shape) + is_shifted * np.linspace(-0.5, 0.5, 20)
    score = DecisionRuleScorer("exactly one").score_candidate(values, labels, np.array([0, 3000]), 0.03)
    assert score.thresholds.any() == is_shifted


def test_thresholds_stay_low_for_a_topic_that_usually_has_the_best_value():
    """A high threshold would seem free, until it makes another topic the best."""
    random = np.random.default_rng(0)
    labels = np.eye(4, dtype=bool)[random.choice(4, 3000, p=[0.7, 0.1, 0.1, 0.1])]
    labels[:30, :2] = True
    values = np.where(labels, 0.2, -0.2) + random.normal(0, 0.15, labels.shape)
    score = DecisionRuleScorer("at least one").score_candidate(values, labels, np.array([0, 1500]), 0.03)
    assert -0.1 <= score.thresholds[0] <= 0  # the optimum for this topic alone is −0.05


def test_estimate_uses_the_candidate_that_the_other_fold_selects():
    labels = np.tile(np.eye(2, dtype=bool), (20, 1))
    correct, is_first_fold = np.where(labels, 1.0, -1.0), np.arange(40)[:, None] < 20
    scorer = DecisionRuleScorer("exactly one", is_nested=True)
    scores = [  # each candidate is right on one fold and wrong on the other
        scorer.score_candidate(np.where(is_right, correct, -correct), labels, np.array([0, 20]), 0.03)
        for is_right in (is_first_fold, ~is_first_fold)
    ]
    assert min(score.value for score in scores) >= 40
    assert estimate_confusion(scores).micro_f1 == 0
