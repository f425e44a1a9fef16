import threading
from functools import cache
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import issparse
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from probtext import GramTransformer, ProbtextError, Tagger
from probtext.backends.cpu.gram import GramEvaluator
from probtext.datasets import Document
from probtext.datasets.dataset import build_label_matrix
from probtext.kernels import Linear
from probtext.tagger import scoring
from probtext.tagger.batching import iterate_available_batches, iterate_full_batches
from probtext.tagger.input_kinds import check_input_kind, infer_input_kinds
from tests.tagger.samples import CHARACTERS, KERNEL_SPECS, LABELS, TEXTS, generate_classes, generate_corpus

NEW_TEXTS = [f"{text} new{n % 7} a{n}" for n, text in enumerate(generate_corpus(100, seed=1)[0])] + ["", "w1"]


@cache
def fit_tagger(kernel_name):
    return Tagger(KERNEL_SPECS[kernel_name], 30, folds=2).fit(*generate_corpus(150))


@pytest.mark.parametrize("kernel_name", KERNEL_SPECS)
@settings(max_examples=5)
@given(st.lists(st.integers(0, len(NEW_TEXTS) - 1), min_size=1, max_size=70))
def test_score_does_not_depend_on_its_batch(kernel_name, rows):
    tagger = fit_tagger(kernel_name)
    expected = tagger.decision_function(NEW_TEXTS)[rows]
    assert np.array_equal(tagger.decision_function([NEW_TEXTS[row] for row in rows]), expected)


@pytest.mark.parametrize(("topic_count", "is_sparse"), [(4, False), (40, False), (40, True)])
def test_large_weight_matrices_give_the_same_scores(topic_count, is_sparse, monkeypatch, tmp_path):
    corpus = generate_corpus(150, topic_count=topic_count)
    expected = Tagger("linear", 30, folds=2).fit(*corpus).decision_function(NEW_TEXTS)
    monkeypatch.setattr(scoring, "MAX_DOUBLE_WEIGHTS", 0)
    if is_sparse:
        monkeypatch.setattr(scoring, "_MAX_DENSE_WEIGHTS", 0)
    tagger = Tagger("linear", 30, folds=2).fit(*corpus)
    scores = tagger.decision_function(NEW_TEXTS)
    assert np.array_equal(tagger.decision_function(NEW_TEXTS), scores)  # only the second call folds all terms
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    weights = tagger.model_.scorer.get_weights(0)
    assert (weights.dtype, issparse(weights)) == (np.float32, is_sparse)
    tagger.save(tmp_path / "model")
    assert np.array_equal(Tagger.load(tmp_path / "model").decision_function(NEW_TEXTS[:1]), scores[:1])


def test_top_k_and_min_probability_replace_the_decision_rule():
    tagger = fit_tagger("linear")
    probabilities = tagger.predict_proba(NEW_TEXTS)
    for top_k, min_probability in [(3, None), (9, None), (None, 0.2), (1, 0.9)]:
        expected = [
            [
                tagger.topics_[c]
                for c in np.argsort(-row, kind="stable")[:top_k]
                if row[c] >= (min_probability or 0)
            ]
            for row in probabilities
        ]
        assert tagger.predict_topics(NEW_TEXTS, top_k, min_probability) == expected
    with pytest.raises(ProbtextError, match="min_probability: should be less"):
        tagger.predict_topics(NEW_TEXTS, min_probability=50)


@pytest.mark.parametrize("features", [{}, CHARACTERS, {"analyzer": "char_wb", "ngram_range": [1, 3]}])
def test_document_with_no_known_feature_gets_the_class_priors(features):
    labels = ["a"] * 3 + ["b"] * 7 + ["c"] * 4
    tagger = Tagger({"name": "linear", "features": features}, 10).fit(TEXTS, labels)
    unknown_texts = ["", "  ", "☃ ☃", "xx wwww"]
    np.testing.assert_allclose(tagger.predict_proba(unknown_texts), [[3 / 14, 7 / 14, 4 / 14]] * 4)
    assert tagger.predict(unknown_texts).tolist() == ["b"] * 4
    assert tagger.decision_function(unknown_texts).argmax(axis=1).tolist() == [1] * 4
    assert tagger.explain("")[0].evidence == []
    assert tagger.predict(["☃ tractors ploughed"]).tolist() == ["a"]


@pytest.mark.parametrize("iterate_batches", [iterate_full_batches, iterate_available_batches])
def test_endless_stream_is_batched_in_order_and_by_size(iterate_batches):
    batches = list(islice(iterate_batches((Document(str(n), "word") for n in count()), 1), 3))
    ids = [document.id for batch in batches for document in batch]
    assert ids == list(map(str, range(len(ids))))
    assert max(map(len, batches)) <= 2048
    long_documents = (Document(str(n), "w" * 2**20) for n in count())
    assert max(map(len, islice(iterate_batches(long_documents, 1), 3))) <= 4


def test_pipe_batch_holds_what_has_arrived_and_an_error_follows_it():
    is_answered, is_read = threading.Event(), threading.Event()

    def read_pipe():
        yield Document("first")
        is_answered.wait(60)
        yield from [Document("burst")] * 100
        is_read.set()
        raise ProbtextError("line 102")

    batches = iterate_available_batches(read_pipe(), 1)
    assert next(batches) == [Document("first")]
    is_answered.set()
    is_read.wait(60)
    assert len(next(batches)) == 100
    with pytest.raises(ProbtextError, match="line 102"):
        next(batches)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (["1", "17"], ["indices"]),
        (["t1", "t17"], ["tokens"]),
        (["1", "wheat"], ["text"]),
        (["the", "wheat"], ["text"]),
        (["café"], ["text"]),
        (["compani", "wheat"], ["text", "tokens"]),
    ],
)
def test_version_1_input_kind_is_inferred_from_the_terms(terms, expected):
    assert infer_input_kinds(terms) == expected


@pytest.mark.parametrize("model_kind", ["text", "tokens", "indices"])
def test_model_accepts_only_its_own_input_kind(model_kind):
    for kind, counts in {"text": None, "tokens": {"wheat": 1}, "indices": {"12": 1}}.items():
        if kind == model_kind:
            check_input_kind(
                [Document("7", counts=counts), Document("8", counts=counts and {})], [model_kind]
            )
        else:
            with pytest.raises(ProbtextError, match=r"trained on .* document 7 holds"):
                check_input_kind([Document("7", counts=counts)], [model_kind])


def test_evaluation_agrees_with_scikit_learn_and_lists_unseen_labels():
    texts, labels = generate_corpus(2500, seed=2, topic_count=3)
    labels[0], labels[-1] = ["novel"], [*labels[-1], "novel"]
    tagger = fit_tagger("k2")
    result = tagger.evaluate(texts, labels)
    true, predicted = (build_label_matrix(y, tagger.topics_) for y in (labels, tagger.predict(texts)))
    precision, recall, f1, support = precision_recall_fscore_support(
        true, predicted, average=None, zero_division=0
    )
    actual = [
        [c.precision / 100, c.recall / 100, c.f1 / 100, c.positive_count] for c in result.topics.values()
    ]
    np.testing.assert_allclose(actual, np.column_stack([precision, recall, f1, support]))
    assert result.topics["t3"].positive_count == 0
    assert result.macro_f1 == pytest.approx(100 * f1.mean())
    micro_f1 = precision_recall_fscore_support(true, predicted, average="micro")[2]
    assert result.micro_f1 == pytest.approx(100 * micro_f1)
    hits = [top in own for (top,), own in zip(tagger.predict_topics(texts, top_k=1), labels, strict=True)]
    assert result.precision_at_1 == pytest.approx(100 * np.mean(hits))
    assert (result.documents, result.unseen_labels, result.accuracy) == (2500, {"novel": 2}, None)


def test_single_label_evaluation_has_accuracy_and_confused_pairs():
    tagger = Tagger("linear", 10, folds=2).fit(*generate_classes(60, signal=0.1))
    texts, labels = generate_classes(2100, seed=1, signal=0.1)
    labels[0] = "novel"
    result, predicted = tagger.evaluate(texts, labels), tagger.predict(texts)
    assert result.accuracy == pytest.approx(100 * np.mean(predicted == labels))
    expected = confusion_matrix(labels, predicted, labels=tagger.classes_)
    assert np.array_equal(result.confusion_matrix, expected)
    np.fill_diagonal(expected, 0)
    pairs = result.list_confused_pairs(3)
    assert [pair.document_count for pair in pairs] == sorted(expected.ravel())[:-4:-1]
    assert all(expected[int(label[1]), int(other[1])] == number for label, other, number in pairs)


@pytest.mark.parametrize("features", [{}, CHARACTERS])
def test_explanation_shows_the_documents_own_words_rarest_first(features):
    tagger = Tagger({"name": "linear", "features": features}).fit(TEXTS, LABELS, ids=TEXTS)
    explanation = tagger.explain("The farmer is harvesting; a storm is arriving")[0]
    top = explanation.evidence[0]
    assert (explanation.topic, top.id) == ("farming", TEXTS[0])
    assert top.words == ["arriving", "storm", "harvesting", "farmer", "the"]


@pytest.mark.parametrize("kernel_name", ["linear", "k2", "composite"])
def test_evidence_is_the_largest_terms_of_the_score(kernel_name):
    (texts, labels), tagger = generate_corpus(150), fit_tagger(kernel_name)
    transformer = GramTransformer(KERNEL_SPECS[kernel_name], text={"log_counts": True}).fit(texts)
    model, explanation = tagger.model_, tagger.explain(NEW_TEXTS[0])[0]
    values = transformer.transform(NEW_TEXTS[:1])[0, list(map(int, model.support_ids))]
    topic = tagger.topics_.index(explanation.topic)
    weights = np.sort(model.coefficients.toarray()[topic] * values)
    actual = [evidence.weight for evidence in explanation.evidence]
    np.testing.assert_allclose(actual, [*weights[:-4:-1], *weights[:2]], rtol=1e-5)
    assert explanation.score == pytest.approx(weights.sum() + model.offsets[topic], abs=1e-4)
    for evidence in explanation.evidence:
        assert (evidence.weight > 0) == (explanation.topic in labels[int(evidence.id)])
        assert set(evidence.words) <= set(NEW_TEXTS[0].split()) & set(texts[int(evidence.id)].split())


def test_explanation_computes_the_kernel_row_once(monkeypatch):
    tagger, compute_rows, row_counts = fit_tagger("composite"), GramEvaluator.compute_cross_rows, []

    def record_rows(evaluator, query, rows, *arguments):
        row_counts.append(len(rows))
        return compute_rows(evaluator, query, rows, *arguments)

    monkeypatch.setattr(GramEvaluator, "compute_cross_rows", record_rows)
    assert len(tagger.explain("t0w1 t0w2 t0w3 t1w1 t1w2 t1w3")) == 2
    assert row_counts == [1, 1]  # of the non-linear parts, and of the linear ones


def test_document_with_no_topic_is_explained_by_the_highest_score():
    tagger = Tagger("linear", 10).fit(*generate_corpus(150, label_counts=[0, 1, 2], signal=0.6))
    (explanation,) = tagger.explain("w1 w2 w3 w4")
    assert explanation.score == tagger.decision_function(["w1 w2 w3 w4"]).max() < 0


def test_dot_product_formula_with_another_pairing_is_not_folded_into_weights():
    class MinimumSum(Linear):
        pairing = "min"

    tagger = Tagger(MinimumSum(), 10).fit(TEXTS, LABELS)
    model, transformer = tagger.model_, GramTransformer(MinimumSum(), text={"log_counts": True})
    values = transformer.fit_transform(TEXTS)[:, list(map(int, model.support_ids))]
    expected = values @ model.coefficients.T + model.offsets
    np.testing.assert_allclose(tagger.decision_function(TEXTS), expected, atol=1e-5)
