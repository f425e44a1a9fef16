import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

from probtext import ProbtextError, Tagger
from tests.tagger.samples import LABELS, TEXTS, generate_classes, generate_corpus

FOUR_TEXTS = ["wheat farm", "bank loan", "goal match", "wheat field"]
INDICATORS = np.array([[1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 1, 1], [1, 0, 0, 1]])


def create_tagger(**parameters):
    return Tagger("linear", 30, folds=2, **parameters)


def fit_and_reload(y, directory):
    tagger = create_tagger().fit(FOUR_TEXTS, y)
    tagger.save(directory / "model")
    return tagger, Tagger.load(directory / "model"), pickle.loads(pickle.dumps(tagger))


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a, c", " d", "b"],
        [10, 2, -1, 10],
        np.array([10, 2, 1, 10], np.uint8),
        np.array([1.0, 0.0, 2.0, 1.0]),
        np.array([[3], [1], [2], [3]]),
        [True, False, False, True],
        ["1.0", "02", "3", "1.0"],
        pd.Series(["b", "a", "c", "b"], [9, 8, 7, 6], dtype="category"),
        pd.Series([10, 2, 1, 10], dtype="Int64"),
        pd.DataFrame({"label": [10, 2, 1, 10]}),
    ],
    ids=repr,
)
def test_single_labels_are_predicted_in_their_own_type(y, tmp_path):
    expected = np.ravel(np.asarray(y))
    for tagger in fit_and_reload(y, tmp_path):
        predicted = tagger.predict(FOUR_TEXTS)
        assert predicted.tolist() == expected.tolist()
        assert predicted.dtype == (object if expected.dtype.kind == "U" else expected.dtype)
        assert tagger.classes_.tolist() == np.unique(expected).tolist()
        assert tagger.classes_[tagger.predict_proba(FOUR_TEXTS).argmax(axis=1)].tolist() == expected.tolist()
        assert tagger.score(FOUR_TEXTS, y) == 1


@pytest.mark.parametrize(
    "y",
    [
        INDICATORS,
        INDICATORS.astype(bool),
        INDICATORS.astype(np.float32),
        INDICATORS.tolist(),
        np.eye(4, dtype=int)[[0, 2, 3, 0]],
        sparse.csr_matrix(INDICATORS),
        sparse.csr_array(INDICATORS),
        pd.DataFrame(INDICATORS, columns=["z", "y", "x", "w"]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_indicator_matrix_keeps_its_columns_even_an_empty_one(y, tmp_path):
    expected = y.toarray() if sparse.issparse(y) else np.asarray(y)
    for tagger in fit_and_reload(y, tmp_path):
        predicted = tagger.predict(FOUR_TEXTS)
        assert type(predicted) is (type(y) if sparse.issparse(y) else np.ndarray)
        np.testing.assert_array_equal(sparse.csr_array(predicted).toarray(), expected, strict=True)
        assert tagger.classes_.tolist() == list(getattr(y, "columns", range(4)))
        assert np.array_equal(tagger.decision_function(FOUR_TEXTS) > 0, expected)
        assert not tagger.predict_proba(FOUR_TEXTS)[:, 1].any()
        assert tagger.score(FOUR_TEXTS, y) == tagger.score(FOUR_TEXTS, expected) == 1


@pytest.mark.parametrize(
    ("y", "classes", "expected"),
    [
        ([[10], [2], [2, 3], [10]], [2, 3, 10], [{10}, {2}, {2, 3}, {10}]),
        ([["a"], ["b"], ["c"], ["a"]], ["a", "b", "c"], [{"a"}, {"b"}, {"c"}, {"a"}]),
        (["a", np.int64(7), {"b", 7}, None], ["7", "a", "b"], [{"a"}, {"7"}, {"7", "b"}, set()]),
        (["('a',)", "('b', 'c')", "('c',)", "('a',)"], ["a", "b", "c"], [{"a"}, {"b", "c"}, {"c"}, {"a"}]),
        (pd.Series([("a", "b"), ("c",), ("b",), ()]), ["a", "b", "c"], [{"a", "b"}, {"c"}, {"b"}, set()]),
    ],
)
def test_label_lists_are_predicted_as_lists(y, classes, expected, tmp_path):
    for tagger in fit_and_reload(y, tmp_path):
        assert isinstance(predicted := tagger.predict(iter(FOUR_TEXTS)), list)
        assert list(map(set, predicted)) == expected
        assert tagger.classes_.tolist() == classes
        assert tagger.decision_function([]).shape == tagger.predict_proba([]).shape == (0, 3)


def test_a_few_missing_labels_are_skipped_and_many_are_negatives():
    texts, labels = generate_classes(40, signal=0.7)
    tagger = create_tagger().fit(texts, pd.Series([None, np.nan, *labels[2:]]))
    assert (tagger.model_.topics_per_document, tagger.model_.training_document_count) == ("exactly one", 38)
    y = [label if label != "t0" else None for label in labels]
    assert create_tagger().fit(texts, y).predict(texts).tolist() == y


def test_cross_validation_stratifies_sorted_labels():
    frame = pd.DataFrame(dict(zip(("text", "label"), generate_classes(90, signal=0.6), strict=True)))
    frame = frame.sort_values("label")
    assert is_classifier(Tagger())
    scores = cross_val_score(create_tagger(), frame.text, frame.label, cv=3)
    assert scores.min() > 0.8
    assert np.array_equal(
        cross_val_score(create_tagger(), frame.text, frame.label, cv=3, scoring="accuracy"), scores
    )
    predicted = cross_val_predict(create_tagger(), frame.text, frame.label, cv=3)
    assert accuracy_score(frame.label, predicted) == pytest.approx(scores.mean())
    probabilities = cross_val_predict(create_tagger(), frame.text, frame.label, cv=3, method="predict_proba")
    assert np.array_equal(np.unique(frame.label)[probabilities.argmax(axis=1)], predicted)


def test_several_labels_work_in_cross_validation_and_grid_search():
    texts, labels = generate_corpus(90, signal=0.6)
    binarizer = MultiLabelBinarizer().fit(labels)
    indicators = binarizer.transform(labels)
    predicted = cross_val_predict(create_tagger(), texts, indicators, cv=3)
    assert f1_score(indicators, predicted, average="micro") > 0.8
    lists = cross_val_predict(create_tagger(), texts, labels, cv=KFold(3))
    assert np.array_equal(binarizer.transform(lists), predicted)
    probabilities = cross_val_predict(create_tagger(), texts, indicators, cv=3, method="predict_proba")
    assert roc_auc_score(indicators, probabilities) > 0.9
    search = GridSearchCV(create_tagger(), {"stem": [True, False]}, cv=KFold(3)).fit(texts, labels)
    assert 0.8 < search.best_score_ <= 1


@pytest.mark.parametrize("topic_count", [2, 3])
def test_meta_estimators_accept_a_data_frame(topic_count):
    texts, labels = generate_classes(120, topic_count=topic_count, signal=0.5)
    frame, y = pd.DataFrame({"text": texts, "other": 0}), pd.Series(labels)
    calibrated = CalibratedClassifierCV(create_tagger(), cv=2).fit(frame.text[:80], y[:80])
    assert calibrated.score(frame.text[80:], y[80:]) > 0.9
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["text"])), create_tagger())
    search = GridSearchCV(pipeline, {"tagger__C": [1, 30]}, scoring="roc_auc_ovr", cv=2, error_score="raise")
    assert search.fit(frame[:80], y[:80]).score(frame[80:], y[80:]) > 0.9


def test_binary_decision_function_is_one_score_for_the_second_class():
    tagger = create_tagger().fit(FOUR_TEXTS, [10, 9, 9, 10])
    assert (tagger.decision_function(FOUR_TEXTS) > 0).tolist() == [True, False, False, True]


def test_none_and_negative_values_follow_scikit_learn():
    expected = create_tagger().fit(TEXTS, LABELS).decision_function(TEXTS)
    for jobs in (-1, -2, np.int64(1)):
        tagger = clone(create_tagger(jobs=jobs, stop_words=None, seed=np.int64(0))).fit(TEXTS, LABELS)
        assert np.array_equal(tagger.decision_function(TEXTS), expected)
    for seed in (None, np.random.RandomState(0)):
        assert Tagger("linear", 30, seed=seed, folds=None).fit(TEXTS, LABELS).score(TEXTS, LABELS) > 0.8


@pytest.mark.parametrize(
    ("tagger", "texts", "labels", "message"),
    [
        (Tagger(), "one text", ["a"], "one column of strings"),
        (Tagger(), pd.DataFrame({"a": ["x"], "b": ["y"]}), ["a"], "one column of strings"),
        (Tagger(), ["text", None], ["a", "b"], r"X\[1\] should be a string"),
        (Tagger(), TEXTS, LABELS[:3], "14 texts, but 3 labels"),
        (Tagger(), TEXTS, None, "should have a label"),
        (Tagger(), ["a", "b"], [0.5, 1.5], "whole number"),
        (Tagger("k3"), TEXTS, LABELS, "no kernel 'k3'"),
        (Tagger("nbsvm"), None, None, "term weights differ for each topic"),
        (
            Tagger({"name": "linear", "features": {"vectors": "a.npy"}}),
            None,
            None,
            "no rows for new documents",
        ),
        (Tagger(C=0), TEXTS, LABELS, "C.0: should be greater"),
        (Tagger(jobs=0), TEXTS, LABELS, "`jobs` must be 1 or more"),
        (Tagger(device="gpu"), TEXTS, LABELS, "`device` cannot be 'gpu'"),
        (Tagger(memory="1M"), TEXTS, LABELS, "`memory` 1M is below"),
    ],
)
def test_invalid_input_is_named(tagger, texts, labels, message):
    with pytest.raises(ProbtextError, match=message):
        tagger.fit(texts, labels)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "explain", "save"])
def test_unfitted_tagger_raises_not_fitted_error(method):
    with pytest.raises(NotFittedError):
        getattr(Tagger(), method)("text")
