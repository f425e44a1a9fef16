import random
import re

import numpy as np
import pytest

from probtext.backends import memory
from probtext.backends.cpu.gram import GramEvaluator
from probtext.backends.descent.keywords import KeywordSum
from probtext.backends.devices import Resources
from probtext.datasets import CorpusSettings, Document
from probtext.datasets.dataset import FeatureView
from probtext.errors import ProbtextError
from probtext.features import FeatureSettings, TextSettings, load_dataset
from probtext.features import build_dataset as build_from_documents
from probtext.features.dense import normalize_vectors
from probtext.kernels import K2, Linear
from probtext.kernels.fitted import fit_kernel
from probtext.model_selection.splitters import SharedSplitter
from probtext.progress import Progress
from probtext.tagger import candidates, cross_validation, selection
from probtext.tagger.selection import list_training_views, select_and_fit
from probtext.tagger.settings import TrainingSettings, create_text_settings
from tests.stories import build_dataset, generate_stories

DEFAULT_VIEWS = list_training_views(TrainingSettings())


def select_model(dataset, resources=None, progress=None, **settings):
    labels = dataset.build_labels(list(dataset.topic_counts))
    resources = resources or Resources("cpu", jobs=1)
    return select_and_fit(dataset, labels, TrainingSettings(**settings), resources, progress or Progress())


def list_formulas(result):
    return {part.name for trial in result.trials for part in trial.kernel.get_parts()}


def attach_embeddings(dataset, vectors):
    dataset.views[FeatureSettings(embeddings="model").view_name] = FeatureView(normalize_vectors(vectors))
    return dataset


@pytest.fixture(scope="module")
def dataset():
    return build_dataset(generate_stories(200), DEFAULT_VIEWS)


def test_default_search_compares_formulas_and_is_independent_of_jobs(dataset):
    first, second = (select_model(dataset, Resources("cpu", jobs=jobs)) for jobs in (1, 2))
    assert list_formulas(first) == {"linear", "hellinger", "intersection", "k2"}
    assert "coordinate descent" in first.method
    assert (first.kernel, first.C) == (second.kernel, second.C)
    np.testing.assert_array_equal(first.out_of_fold_scores, second.out_of_fold_scores)
    for model, other in zip(first.models, second.models, strict=True):
        np.testing.assert_array_equal(model.coefficients, other.coefficients)


def test_models_satisfy_the_optimality_conditions_with_the_selected_kernel(dataset, monkeypatch):
    monkeypatch.setattr(candidates, "_add_keywords", lambda kernel: kernel)  # test_keywords.py has that case
    result = select_model(dataset, C=[30])
    gram = GramEvaluator(fit_kernel(result.kernel, dataset)).compute_matrix()
    for model, positive in zip(
        result.models, dataset.build_labels(list(dataset.topic_counts)).T, strict=True
    ):
        signs, costs = (
            np.where(positive, 1, -1),
            0.3 * np.where(positive, (1 / positive.mean() - 1) ** 0.5, 1),
        )
        slacks = np.maximum(1 - signs * (model.coefficients @ gram[model.support] + model.bias), 0)
        actual = np.bincount(model.support, model.coefficients, len(dataset)) / (2 * costs)
        np.testing.assert_allclose(actual, signs * slacks, atol=0.05)


def test_character_view_separates_topics_whose_words_never_repeat():
    generator = random.Random(0)

    def generate_word(suffix):
        return "".join(generator.choices("bcdfghklmnprstvz", k=6)) + suffix

    stories = [(generate_word(suffix), (suffix,)) for suffix in ("ovax", "ulok") * 30]
    assert select_model(build_dataset(stories, DEFAULT_VIEWS)).expected.micro_f1 > 95
    assert select_model(build_dataset(stories), kernels=[Linear()]).expected.micro_f1 < 70


def test_long_character_view_is_selected_where_the_start_is_uninformative():
    generator = random.Random(0)
    prefix = "standard header " * 20
    stories = [
        (prefix + " ".join(f"{generator.randrange(10**6)}{suffix}" for _ in range(5)), (suffix,))
        for suffix in ("ovax", "ulok") * 30
    ]
    result = select_model(build_dataset(stories, DEFAULT_VIEWS))
    assert "long characters" in result.kernel.label
    assert result.expected.micro_f1 > 95


def test_tokenized_corpus_uses_the_word_view_alone():
    documents = [
        Document(str(index), topics=topics, counts=dict.fromkeys(text.split(), 1))
        for index, (text, topics) in enumerate(generate_stories(80))
    ]
    tokenized = build_from_documents(documents, "tokens", TextSettings(), DEFAULT_VIEWS)
    (part,) = select_model(tokenized).kernel.get_parts()
    assert part.feature_settings == FeatureSettings()
    with pytest.raises(ProbtextError, match="no raw text"):
        select_model(tokenized, embeddings="model")


@pytest.mark.parametrize("kernels", [None, [K2()]], ids=["default", "k2"])
def test_informative_embeddings_are_selected_and_noise_does_no_harm(kernels):
    stories = build_dataset(generate_stories(150), DEFAULT_VIEWS)
    noise = np.random.default_rng(0).normal(size=(150, 3))
    signal = stories.build_labels(list(stories.topic_counts)) - 0.5 + 0.05 * noise
    lexical = select_model(stories, kernels=kernels)
    with_noise = select_model(attach_embeddings(stories, noise), kernels=kernels, embeddings="model")
    with_signal = select_model(attach_embeddings(stories, signal), kernels=kernels, embeddings="model")
    assert with_signal.kernel.get_parts()[-1].feature_settings.embeddings == "model"
    assert with_signal.expected.micro_f1 > 97 > lexical.expected.micro_f1
    assert with_noise.expected.micro_f1 > lexical.expected.micro_f1 - 3


@pytest.mark.parametrize(("winner", "expected"), [(None, [0.125]), (0, [0.375, 0.625]), (2, [0.625, 0.875])])
def test_weight_of_the_embeddings_is_refined_beside_the_best(dataset, winner, expected):
    lexical = KeywordSum(kernels=[Linear()])
    coarse, fine = candidates.create_search_space(dataset, [lexical], "model", can_use_gram=True).stages
    kernels = fine.list_kernels(lexical if winner is None else coarse.list_kernels(lexical)[winner])
    assert [kernel.weights for kernel in kernels] == [[1 - weight, weight] for weight in expected]
    assert all(kernel.label.endswith("gaussian(embeddings) with keywords") for kernel in kernels)


def test_large_corpus_needs_no_gram_matrix(dataset, monkeypatch):
    monkeypatch.setattr(selection, "MAX_GRAM_DOCUMENTS", 100)
    assert list_formulas(select_model(dataset)) == {"linear", "hellinger"}
    assert "explicit features" in select_model(dataset, kernels=[Linear()]).method
    assert "SMO" in select_model(dataset, kernels=[Linear(), K2()], C=[10]).method


def test_memory_without_space_for_a_gram_matrix_gives_linear_kernels_and_a_notice(monkeypatch):
    stories = build_dataset((f"w{index % 70} w{index % 9}", (f"t{index % 2}",)) for index in range(12_000))
    monkeypatch.setattr(memory, "get_resident_memory", lambda: 0)
    notices, progress = [], Progress()
    progress.note = notices.append
    result = select_model(stories, Resources("cpu", 400 * 2**20, 1), progress, C=[30])
    assert list_formulas(result) == {"linear", "hellinger"}
    (notice,) = notices
    assert re.search(r"`memory` 400M is below .* only linear kernels", notice)
    with pytest.raises(ProbtextError, match="`memory` 100M is below"):
        select_model(stories, Resources("cpu", 100 * 2**20, 1))


def test_embeddings_beside_keywords_get_a_gaussian_kernel_and_no_keywords(monkeypatch):
    def compute_bonus(kernel):
        return 100 * ("keywords" in kernel.label) + 100 * ("embeddings" in kernel.label)

    monkeypatch.setattr(candidates, "_compute_default_bonus", compute_bonus)
    stories = build_dataset(generate_stories(80), DEFAULT_VIEWS)
    attach_embeddings(stories, np.random.default_rng(0).normal(size=(80, 8)))
    result = select_model(stories, C=[30], embeddings="model")
    *lexical, dense = result.kernel.get_parts()
    assert (dense.name, dense.feature_settings.embeddings) == ("gaussian", "model")
    assert list(result.keyword_weights) == [part.feature_settings for part in lexical]


@pytest.mark.parametrize(("max_deficit", "finalist_count"), [(100, 3), (0, 1)])
def test_sample_selects_finalists_that_are_validated_on_every_document(
    dataset, monkeypatch, max_deficit, finalist_count
):
    monkeypatch.setattr(selection, "_MAX_FINALIST_DEFICIT", max_deficit)
    monkeypatch.setattr(selection, "SAMPLE_CELLS", 300)
    for name, value in {"SAMPLE_CELLS": 300, "_MAX_SAMPLE_DOCUMENTS": 120, "_MAX_SAMPLE_TOPICS": 2}.items():
        monkeypatch.setattr(cross_validation, name, value)
    search_grid, calls = cross_validation.search_grid, []

    def record_search(grams, kernels, C_grid, targets, *arguments):
        calls.append((*targets[0].labels.shape, len(targets[0].splits)))
        return search_grid(grams, kernels, C_grid, targets, *arguments)

    monkeypatch.setattr(cross_validation, "search_grid", record_search)
    result = select_model(dataset, C=[1e-3, 100])
    assert calls == [(120, 2, 1)] * 5 + [(200, 3, 5)] * finalist_count
    assert result.C == 100
    assert np.isfinite(result.out_of_fold_scores).all()
    assert result.expected.total.positive_count == sum(dataset.topic_counts.values())


def test_out_of_fold_scores_are_in_corpus_order_and_match_the_best_trial(dataset):
    result = select_model(dataset, kernels=[Linear()])
    labels, predicted = dataset.build_labels(list(dataset.topic_counts)), result.out_of_fold_scores > 0
    (trial,) = result.trials
    assert trial.score.confusion.total.tp == (predicted & labels).sum() > 0.6 * labels.sum()


def test_held_out_document_of_a_small_corpus_adds_nothing_to_the_idf_of_its_fold():
    stories = generate_stories(40)
    values = []
    for first_text in (stories[0][0], " ".join(text for text, _ in stories)):
        changed = build_dataset([(first_text, stories[0][1]), *stories[1:]], DEFAULT_VIEWS[:1])
        result = select_model(changed, C=[100])
        values.append(result.out_of_fold_scores + result.thresholds)
    labels = changed.build_labels(list(changed.topic_counts))
    folds = SharedSplitter(5, 0, changed.duplicate_groups).split(labels, np.ones(40, bool))
    before, after = (each[next(fold for fold in folds if fold[0])] for each in values)
    assert not np.allclose(before[0], after[0], atol=1e-3)
    np.testing.assert_allclose(before[1:], after[1:], atol=1e-4)


def test_selection_among_many_candidates_does_not_inflate_the_expected_f1():
    winners, expected = [], []
    for seed in range(12):
        topics = np.random.default_rng(seed).permutation(["a", "b"] * 40)
        stories = [(text, (str(t),)) for (text, _), t in zip(generate_stories(80, seed), topics, strict=True)]
        result = select_model(build_dataset(stories))
        winners.append(max(trial.score.confusion.micro_f1 for trial in result.trials))
        expected.append(result.expected.micro_f1)
    assert np.mean(expected) == pytest.approx(50, abs=4)  # the labels are random
    assert np.mean(winners) > np.mean(expected) + 2


def test_default_search_keeps_its_accuracy_on_eleven_topics_of_banking77(find_data):
    corpus = CorpusSettings(source=str(find_data("banking77/train.csv")), label_column="category", first=1400)
    result = select_model(load_dataset(corpus, create_text_settings({}), DEFAULT_VIEWS), C=[100])
    assert result.expected.micro_f1 > 94.5
