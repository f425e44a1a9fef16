"""Keywords, from the default search to a saved model."""

import numpy as np
import pytest

from probtext import ProbtextError, Tagger
from probtext.datasets import Document
from probtext.tagger import candidates, cross_validation, scoring, selection
from probtext.tagger.prediction import predict_batches
from tests.tagger.samples import generate_classes, generate_corpus, pack_model, unpack_model

TEXTS, LABELS = generate_corpus(120)
# A topic of every document has no SVM, and one of a single document has no keyword.
LABELS = [[*labels, "all", *["once"] * (index == 0)] for index, labels in enumerate(LABELS)]


@pytest.fixture(scope="module")
def tagger():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_compute_default_bonus", lambda kernel: 100 * ("keywords" in kernel.label))
        patch.setattr(selection, "select_competition_weight", lambda scores: 0.0)
        patch.setattr(cross_validation, "_NAME_WEIGHTS", ())
        return Tagger(C=30, folds=2).fit(TEXTS, LABELS)


def compute_scores(model, texts):
    (batch,) = predict_batches(model, [Document(str(index), text) for index, text in enumerate(texts)])
    return batch.scores


def test_keywords_are_selected_where_few_terms_decide_a_topic():
    texts, labels = generate_corpus(300, signal=0.15)
    assert Tagger(C=30, folds=3).fit(texts, labels).model_.keyword_weights


def test_single_labels_get_no_keywords():
    assert not Tagger(C=30, folds=3).fit(*generate_classes(300, signal=0.15)).model_.keyword_weights


def test_scores_satisfy_the_optimality_conditions(tagger):
    """A support vector's slack is its coefficient over twice its cost, up to the topic's threshold."""
    model = tagger.model_
    scores = compute_scores(model, [TEXTS[int(id)] for id in model.support_ids])
    assert all(weights.nnz for weights in model.keyword_weights.values())
    for topic in ("t0", "t1", "t2", "t3", "once"):
        column, share = model.topics.index(topic), np.mean([topic in labels for labels in LABELS])
        coefficients = model.coefficients[[column]].toarray()[0]
        costs = 0.3 * np.where(coefficients > 0, (1 / share - 1) ** 0.5, 1)
        residuals = scores[:, column] + coefficients / (2 * costs) - np.sign(coefficients)
        assert np.ptp(residuals[coefficients != 0]) < 0.1


@pytest.mark.parametrize("max_double_weights", [scoring.MAX_DOUBLE_WEIGHTS, 0], ids=["float64", "float32"])
def test_saved_model_gives_equal_scores_alone_and_in_a_batch(
    tagger, tmp_path, monkeypatch, max_double_weights
):
    expected = compute_scores(tagger.model_, TEXTS)
    tagger.save(path := tmp_path / "model")
    np.testing.assert_array_equal(compute_scores(Tagger.load(path).model_, TEXTS), expected)

    header, arrays = unpack_model(path)
    arrays = {name: array for name, array in arrays.items() if not name.startswith("weights")}
    monkeypatch.setattr(scoring, "MAX_DOUBLE_WEIGHTS", max_double_weights)
    monkeypatch.setattr(scoring.LinearPart, "_has_dense_weights", lambda self: bool(max_double_weights))
    model = Tagger.load(pack_model(path, header | {"weights": []}, arrays)).model_
    unfolded, folded = compute_scores(model, TEXTS[:1]), compute_scores(model, TEXTS)
    np.testing.assert_array_equal(unfolded[0], folded[0])
    np.testing.assert_allclose(folded, expected, atol=1e-5)


def test_keyword_outside_the_vocabulary_is_rejected(tagger, tmp_path):
    tagger.save(path := tmp_path / "model")
    header, arrays = unpack_model(path)
    arrays["keyword_columns0"][-1] = len(header["sparse_views"][0]["terms"])
    with pytest.raises(ProbtextError, match="keyword columns are out of range"):
        Tagger.load(pack_model(path, header, arrays))
