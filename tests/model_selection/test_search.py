from dataclasses import replace

import numpy as np
import pytest

from probtext.backends.cpu import gram as cpu_gram
from probtext.backends.cpu.backend import CpuBackend
from probtext.kernels import K2, Gaussian, Linear, NbSvm, create_kernel
from probtext.model_selection.gram_cache import GramCache
from probtext.model_selection.problems import BinaryProblem
from probtext.model_selection.scorers import DecisionRuleScorer, MeanF1Scorer
from probtext.model_selection.search import Target, search_grid
from probtext.model_selection.splitters import Split, TopicSplitter
from probtext.model_selection.training import train_models
from tests.grams import DENSE, add_dense_view, create_test_backend
from tests.stories import TOPICS, build_dataset, generate_stories

DATASET = build_dataset(generate_stories(400))
LABELS = DATASET.build_labels(list(TOPICS))
C_GRID = [0.3, 1, 3, 10, 30, 100, 300]
TUNED_ENTRIES = [
    {"name": "k2", "weighting": "idf", "tune": {"p": [0.01, 0.5, 0.95]}},
    {"name": "pk", "tune": {"mixing": [0.1, 0.9]}},
    {"name": "nbsvm", "tune": {"alpha": [0.1, 10]}},
    {"name": "sum", "kernels": ["k1", "linear"], "tune": {"weights": [[0, 1], [0.5, 0.5], [1, 0]]}},
]


def create_target(labels, fold=0):
    training = ~TopicSplitter(5, 0).split(labels, np.ones(len(labels), bool))[fold]
    inner_folds = TopicSplitter(5, 0).split(labels, training)
    return Target(labels, [Split(training & ~held_out, held_out) for held_out in inner_folds])


def create_topic_targets(fold_count):
    return [create_target(LABELS[:, [column]], fold) for column in range(3) for fold in range(fold_count)]


def create_grams(device, candidates, dataset=DATASET):
    return GramCache(dataset, create_test_backend(device, dataset, *candidates))


@pytest.mark.parametrize("C_grid", [C_GRID, [1e-4, 1e-3, 0.01, 0.1], [1e-3, 1e5]], ids=str)
@pytest.mark.parametrize("kernel", [Linear(), K2(p=0.9), Gaussian(gamma=5)], ids=lambda kernel: kernel.label)
def test_pruning_keeps_the_c_that_exact_fits_select(device, kernel, C_grid):
    grams, targets = create_grams(device, [kernel]), create_topic_targets(5)
    pruned, exact = (
        [result.best.C for result in search_grid(grams, [kernel], C_grid, targets, scorer)]
        for scorer in (MeanF1Scorer(), MeanF1Scorer([1e-3]))
    )
    assert pruned == exact


@pytest.mark.parametrize(("kernel", "solved_count"), [(K2(), 1), (NbSvm(), 2)], ids=["k2", "uses labels"])
def test_second_of_two_classes_is_the_negation_of_the_first(monkeypatch, kernel, solved_count):
    labels = np.column_stack([LABELS[:, 0], ~LABELS[:, 0]])
    split, grams = create_target(labels[:, :1]).splits[0], create_grams("cpu", [kernel])
    scorer = DecisionRuleScorer("any number", tolerances=[1e-3])

    def compute_values(columns):
        (result,) = search_grid(grams, [kernel], [3], [Target(labels[:, columns], [split])], scorer)
        problems = [BinaryProblem(labels[:, column], split) for column in columns]
        models = train_models(grams, kernel, problems, [3] * len(columns))
        return np.hstack([result.held_out_values.T, [model.held_out_values for model in models]])

    expected = np.vstack([compute_values([0]), compute_values([1])])
    signs, solve_batch = set(), grams.backend.solve_batch

    def record_problems(gram, problems, *arguments):
        signs.update(row.tobytes() for row in problems.signs)
        return solve_batch(gram, problems, *arguments)

    monkeypatch.setattr(grams.backend, "solve_batch", record_problems)
    np.testing.assert_allclose(compute_values([0, 1]), expected, rtol=0, atol=2e-3)
    assert len(signs) == solved_count


def test_tie_selects_the_first_candidate_and_the_smallest_c(device):
    labels = np.arange(400)[:, None] < 200
    dataset = add_dense_view(DATASET, np.hstack([labels, ~labels]))
    candidates = Gaussian(features=DENSE, tune={"gamma": [2, 1]}).list_candidates()
    grams = create_grams(device, candidates, dataset)
    (result,) = search_grid(grams, candidates, [3, 10, 30], [create_target(labels)], MeanF1Scorer())
    assert (result.best.kernel.gamma, result.best.C) == (2, 3)
    assert [trial.score.value for trial in result.trials] == [100] * 6


@pytest.mark.parametrize("entry", TUNED_ENTRIES, ids=lambda entry: entry["name"])
def test_tuning_matches_a_loop_over_the_candidates(device, entry):
    candidates = create_kernel(entry).list_candidates()
    grams, targets = create_grams(device, candidates), create_topic_targets(1)
    separate = [search_grid(grams, [kernel], C_GRID, targets, MeanF1Scorer([1e-3])) for kernel in candidates]
    for index, result in enumerate(search_grid(grams, candidates, C_GRID, targets, MeanF1Scorer())):
        expected = max((results[index].best for results in separate), key=lambda trial: trial.score.value)
        assert (result.best.kernel, result.best.C) == (expected.kernel, expected.C)


@pytest.mark.parametrize(("entry", "part_count"), [(TUNED_ENTRIES[0], 1), (TUNED_ENTRIES[3], 2)])
def test_tuning_computes_the_pairwise_sums_once(monkeypatch, entry, part_count):
    candidates, calls, compute = create_kernel(entry).list_candidates(), [], cpu_gram.compute_shared_sums
    monkeypatch.setattr(cpu_gram, "compute_shared_sums", lambda *arguments: calls.append(compute(*arguments)))

    def count_calls(kernels):
        calls.clear()
        search_grid(create_grams("cpu", kernels), kernels, [1], create_topic_targets(1), MeanF1Scorer())
        return len(calls)

    assert count_calls(candidates) == part_count * count_calls([K2()]) > 0


@pytest.mark.parametrize("kernel", [create_kernel(TUNED_ENTRIES[0]), NbSvm()], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("is_standard", [False, True])
def test_result_is_independent_of_the_memory_plan(kernel, is_standard):
    candidates = kernel.list_candidates()
    plan = create_test_backend("cpu", DATASET, kernel).plan
    scorer = DecisionRuleScorer("any number") if is_standard else MeanF1Scorer()
    targets = [create_target(LABELS[:, :2])] if is_standard else create_topic_targets(1)[:2]

    def run_search(**changes):
        shares, grams = [], GramCache(DATASET, CpuBackend(replace(plan, **changes)))
        results = search_grid(grams, candidates, [1, 30], targets, scorer, shares.append)
        assert sum(shares) == pytest.approx(1)
        return [(r.best.kernel, r.best.C, r.best.score.value, r.held_out_values.tobytes()) for r in results]

    expected = run_search()
    assert run_search(batch_size=7, jobs=3, shared_sums_count=0) == expected
    assert run_search(batch_size=5, jobs=1, row_capacity=390) == expected
