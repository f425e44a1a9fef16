"""The last two stages of the default search: topic names and competition."""

import random
from dataclasses import replace

import numpy as np
import pytest

from probtext import GramTransformer, ProbtextError, Tagger
from probtext.backends.devices import Resources
from probtext.datasets import Document
from probtext.features import build_dataset
from probtext.kernels import create_kernel
from probtext.model_selection.scorers import DecisionRuleScorer
from probtext.tagger import cross_validation, selection
from probtext.tagger.held_out import HeldOutValues, select_competition_weight
from probtext.tagger.model_file import save_model
from probtext.tagger.prediction import predict_batches
from probtext.tagger.selection import list_training_views
from probtext.tagger.settings import TrainingSettings, create_text_settings
from probtext.tagger.topic_names import TopicNames
from probtext.tagger.training import train_model
from tests.tagger.samples import LABELS, TEXTS, generate_corpus, pack_model, unpack_model

TEXT_SETTINGS = create_text_settings({})
NAMES = [first + second + "um" for first in ("bor", "cad", "hel", "lit", "sod") for second in "aeiouy"]


def generate_named_corpus(count, seed=0):
    """A text has its topic's name among ten random words. Each topic has few examples."""
    rng = random.Random(seed)
    labels = [NAMES[index % len(NAMES)] for index in range(count)]
    return [" ".join([name, *(f"w{rng.randrange(150)}" for _ in range(10))]) for name in labels], labels


def create_dataset(texts, labels, views=()):
    documents = (Document(str(i), text, tuple(labels[i])) for i, text in enumerate(texts))
    return build_dataset(documents, "test", TEXT_SETTINGS, views)


@pytest.fixture(scope="module")
def named_tagger():
    return Tagger(C=30, folds=2).fit(*generate_named_corpus(60))


@pytest.fixture(scope="module")
def competition_result():
    settings = TrainingSettings(C=[30], folds=2)
    dataset = create_dataset(*generate_corpus(150), list_training_views(settings))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "select_competition_weight", lambda scores: 0.2)
        return train_model(dataset, TEXT_SETTINGS, settings, Resources("cpu", jobs=1))


def test_names_that_occur_in_the_texts_beat_integer_labels(named_tagger):
    texts, labels = generate_named_corpus(60)
    new_texts, new_labels = generate_named_corpus(120, seed=1)
    numbered = Tagger(C=30, folds=2).fit(texts, list(map(NAMES.index, labels)))
    assert "(topic name)" not in numbered.model_.support_ids
    accuracy = named_tagger.score(new_texts, new_labels)
    assert accuracy > numbered.score(new_texts, list(map(NAMES.index, new_labels))) + 0.05
    assert accuracy > 0.95


@pytest.mark.parametrize("is_sampled", [False, True])
def test_svms_are_optimal_given_the_names_coefficient(is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(selection, "SAMPLE_CELLS", 100)
        monkeypatch.setattr(cross_validation, "_MAX_SAMPLE_DOCUMENTS", 80)
        monkeypatch.setattr(cross_validation, "_MAX_SAMPLE_TOPICS", 20)
    texts, labels = generate_named_corpus(90)
    tagger = Tagger(C=30, folds=2).fit(texts, labels)
    model = tagger.model_
    is_name = np.array(model.support_ids) == "(topic name)"
    coefficients = model.coefficients.toarray()
    assert coefficients[:, is_name].max() in (2, 4)
    # At the optimum of the squared hinge, a coefficient is twice its document's cost times its slack.
    rows = [int(name) for name in model.support_ids[: -len(NAMES)]]
    positive = (np.array(labels)[:, None] == model.topics)[rows]
    signs, costs = np.where(positive, 1, -1), 0.3 * np.where(positive, np.sqrt(len(NAMES) - 1), 1)
    biases = coefficients[:, ~is_name].sum(axis=1)
    values = tagger.decision_function(texts)[rows] - model.offsets + biases
    slacks = np.maximum(1 - signs * values, 0)
    np.testing.assert_allclose(coefficients[:, ~is_name].T / (2 * costs), signs * slacks, atol=0.05)


def test_misleading_names_are_not_used():
    texts, labels = generate_named_corpus(90)
    tagger = Tagger(C=30, folds=3).fit(texts, labels[1:] + labels[:1])
    assert "(topic name)" not in tagger.model_.support_ids


def test_explicit_kernel_gets_no_adjustment():
    model = Tagger("linear", 30, folds=2).fit(*generate_named_corpus(60)).model_
    assert "(topic name)" not in model.support_ids
    assert model.competition is None


def test_name_is_saved_and_explained_as_a_support_vector(named_tagger, tmp_path):
    named_tagger.save(tmp_path / "model")
    loaded, text = Tagger.load(tmp_path / "model"), "heloum w1 w2"
    assert np.array_equal(loaded.decision_function([text]), named_tagger.decision_function([text]))
    (explanation,) = loaded.explain(text)
    evidence = explanation.evidence[0]
    assert (explanation.topic, evidence.id, evidence.words) == ("heloum", "(topic name)", ["heloum"])


@pytest.mark.parametrize("kernel_name", ["linear", "k2"])
def test_kernel_values_are_those_of_the_names_known_words(kernel_name):
    renamed = {"farming": "wheat-barley", "finance": "interest_rates/zebra", "sport": "12"}
    dataset = create_dataset(TEXTS, [[renamed[label] for label in labels] for labels in LABELS])
    values = TopicNames(dataset, TEXT_SETTINGS).get_kernel_values(create_kernel(kernel_name), 1)
    transformer = GramTransformer(kernel_name, text={"log_counts": True}).fit(TEXTS)
    expected = transformer.transform(["interest rates", "wheat barley"]).T
    np.testing.assert_allclose(values[:, 1:], expected, atol=1e-6)
    assert not values[:, 0].any()  # "12" has no letter


def test_tokenized_corpus_has_no_names():
    dataset = build_dataset([Document("1", topics=("a",), counts={"a": 1})], "tokens", TEXT_SETTINGS)
    assert TopicNames(dataset, TEXT_SETTINGS).columns == []


def test_competition_is_selected_where_a_documents_values_shift_together():
    rng = np.random.default_rng(0)
    labels = np.eye(6, dtype=bool)[rng.integers(6, size=600)] | (rng.random((600, 6)) < 0.05)
    values = np.float32(0.5 * labels - 0.4 + rng.uniform(-0.4, 0.4, (600, 1)))
    values[0, 0] = -np.inf
    scorer, fold_starts = DecisionRuleScorer("at least one"), np.array([0, 300])
    held_out = HeldOutValues(values, labels, np.arange(600)[::-1], fold_starts, scorer)
    plain_score = scorer.score_candidate(values, labels, fold_starts, 0)
    assert select_competition_weight({0.0: plain_score} | held_out.score_competition()) == 0.2
    scores = held_out.compute_scores(0.2, np.full(6, 0.1), 600)[::-1]
    np.testing.assert_allclose(scores, values - 0.2 * values.max(axis=1)[:, None] - 0.1, atol=1e-6)


def test_prediction_subtracts_a_share_of_the_best_decision_value(competition_result):
    model, thresholds = competition_result.model, competition_result.selection.thresholds
    documents = [Document("new", text) for text in [*generate_corpus(20, seed=1)[0], "t0w1 t0w2 t0w3 t0w4"]]
    (batch,), (plain,) = (predict_batches(m, documents) for m in (model, replace(model, competition=None)))
    best_values = (plain.scores + thresholds).max(axis=1, keepdims=True)
    assert best_values.min() < 1 < best_values.max()
    np.testing.assert_allclose(batch.scores, plain.scores - 0.2 * np.minimum(best_values, 1))


def test_competition_is_saved_and_validated(competition_result, tmp_path):
    save_model(competition_result.model, path := tmp_path / "model")
    assert Tagger.load(path).model_.competition == competition_result.model.competition
    header, arrays = unpack_model(path)
    assert header["competition"]["thresholds"].pop() == competition_result.selection.thresholds[-1]
    with pytest.raises(ProbtextError, match="thresholds do not match the topics"):
        Tagger.load(pack_model(path, header, arrays))
