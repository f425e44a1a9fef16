"""Each back end's solver and the final fit, against libsvm through its own Python wrapper."""

import math
import weakref
from dataclasses import replace

import numpy as np
import pytest
from libsvm import svmutil
from sklearn.svm import SVC

from probtext import ProbtextError
from probtext.backends import final_fit
from probtext.backends.cpu import solver
from probtext.backends.cpu.backend import CpuBackend
from probtext.backends.cpu.gram import GramEvaluator
from probtext.backends.final_fit import fit_final_models, solve_with_libsvm
from probtext.backends.memory import MIN_SIZE_TO_ROUND
from probtext.backends.problems import TOLERANCE, ProblemBatch, SolutionBatch
from probtext.backends.workspace import Workspace
from probtext.kernels import K2, Linear, Polynomial
from probtext.kernels.fitted import fit_kernel
from probtext.model_selection.path import RegularizationPath
from tests.grams import DENSE, add_dense_view, create_test_backend, read_matrix
from tests.stories import TOPICS, build_dataset, generate_stories

KINDS = ["plain", "opposite duplicates", "rare positives", "zero vectors"]


class RandomProblem:
    """One binary problem on a linear kernel of random vectors. Every fifth document is held out."""

    def __init__(self, device, kind="plain", seed=0):
        random = np.random.default_rng(seed)
        size = int(random.integers(70, 160))
        vectors = random.normal(size=(size, 200)) + random.normal(size=200)
        self.positive = np.arange(size) < (2 if kind == "rare positives" else size // 3)
        self.training = np.arange(size) % 5 != 4
        vectors[self.positive, :20] += 1
        if kind == "opposite duplicates":
            vectors[-8:] = vectors[:8]
        if kind == "zero vectors":
            vectors[::9] = 0
        dataset, kernel = add_dense_view(build_dataset([("a", ())] * size), vectors), Linear(features=DENSE)
        self.backend = create_test_backend(device, dataset, kernel)
        self.gram = self.backend.compute_gram(fit_kernel(kernel, dataset))
        self.matrix = read_matrix(self.gram, size).astype(float)
        self.signs = np.where(self.positive, 1, -1) * self.training
        self.positive_share = float(self.positive[self.training].mean())

    def create_batch(self, count=1):
        return ProblemBatch.from_masks(np.tile(self.positive, (count, 1)), np.tile(self.training, (count, 1)))

    def solve(self, C, tolerance=TOLERANCE, warm_start=None):
        C = np.array(C, float, ndmin=1)
        return self.backend.solve_batch(self.gram, self.create_batch(len(C)), C, tolerance, warm_start)

    def fit_final_models(self, C):
        C = np.array(C, float, ndmin=1)
        return fit_final_models(self.backend, self.gram, self.create_batch(len(C)), C)

    def solve_with_wrapper(self, C, tolerance=1e-7):
        """Coefficients and bias."""
        rows, share = np.flatnonzero(self.training), self.positive_share
        nodes = [[serial, *row] for serial, row in enumerate(self.matrix[np.ix_(rows, rows)].tolist(), 1)]
        data = svmutil.svm_problem(self.signs[rows].tolist(), nodes, isKernel=True)
        model = svmutil.svm_train(data, f"-q -t 4 -e {tolerance} -c {C} -w1 {1 - share} -w-1 {share}")
        coefficients = np.zeros(len(self.signs))
        coefficients[rows[np.array(model.get_sv_indices()) - 1]] = np.ravel(model.get_sv_coef())
        return coefficients, -model.rho[0]

    def compute_bounds(self, C):
        return C * np.where(self.positive, 1 - self.positive_share, self.positive_share) * self.signs

    def compute_objective(self, coefficients):
        return self.signs @ coefficients - coefficients @ self.matrix @ coefficients / 2

    def compute_midpoint_bias(self, coefficients):
        gradients = self.signs - self.matrix @ coefficients
        return (gradients[self.signs < 0].max() + gradients[self.signs > 0].min()) / 2


def read_values(backend, solutions):
    return backend.to_host(solutions.weighted_sums) + solutions.bias[:, None]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_solutions_match_libsvm(device, kind, seed):
    problem, C_grid = RandomProblem(device, kind, seed), [1e-4, 0.3, 10, 1e4]
    final_models, by_libsvm = problem.fit_final_models(C_grid)
    assert by_libsvm.all()
    batches = [problem.solve(C_grid), final_models]
    for index, C in enumerate(C_grid):
        expected_coefficients, bias = problem.solve_with_wrapper(C)
        if np.allclose(expected_coefficients, problem.compute_bounds(C), rtol=1e-9, atol=0):
            bias = problem.compute_midpoint_bias(expected_coefficients)
        expected_values = problem.matrix @ expected_coefficients + bias
        for solutions in batches:
            coefficients = problem.backend.to_host(solutions.coefficients)[index]
            values = read_values(problem.backend, solutions)[index]
            assert problem.compute_objective(coefficients) == pytest.approx(
                problem.compute_objective(expected_coefficients), rel=1e-5
            )
            np.testing.assert_allclose(values, expected_values, rtol=0, atol=3e-3)
            assert abs(coefficients.sum()) < 1e-9 * max(C, 1)
            assert not coefficients[~problem.training].any()


@pytest.mark.parametrize("tolerance", [0.2, 0.03, TOLERANCE])
def test_solutions_are_feasible_and_meet_the_tolerance(device, tolerance):
    problem, C_grid = RandomProblem(device), [0.3, 3, 30]
    all_coefficients = problem.backend.to_host(problem.solve(C_grid, tolerance).coefficients)
    for C, coefficients in zip(C_grid, all_coefficients, strict=True):
        bounds = problem.compute_bounds(C)
        lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
        assert np.all((lower - 1e-12 <= coefficients) & (coefficients <= upper + 1e-12))
        gradients = problem.signs - problem.matrix @ coefficients
        gap = gradients[coefficients < upper - 1e-9].max() - gradients[coefficients > lower + 1e-9].min()
        assert gap < 1.01 * tolerance


def test_rounding_error_at_a_bound_leaves_the_bias_at_the_midpoint(device):
    problem = RandomProblem(device)
    coefficients = problem.compute_bounds(1e-3)[None]
    expected = problem.compute_midpoint_bias(coefficients[0])
    coefficients[0, 0] = np.nextafter(coefficients[0, 0], 0)
    warm_start = SolutionBatch.from_coefficients(
        problem.backend.array_module.asarray(coefficients),
        problem.gram.multiply(coefficients),
        np.array([1e-3]),
    )
    solutions = problem.solve(1e-3, math.inf, warm_start)
    assert np.diff(solutions.gap_limits[0]) > 1  # the interval is wide, so its ends are far from its midpoint
    assert solutions.bias[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_path_refined_in_stages_matches_cold_starts(device, kind):
    problem, C_grid = RandomProblem(device, kind, 5), [0.01, 0.3, 1, 10, 100, 1000]
    path = RegularizationPath(problem.backend, problem.gram, problem.create_batch(), C_grid)
    list(path.solve_grid(0.3, keep_solutions=True))
    list(path.refine_solutions(0.02, np.isin(range(6), [1, 4])[None]))
    refined = path.refine_solutions(TOLERANCE, np.ones((1, 6), bool))
    values = [read_values(problem.backend, solutions)[0] for *_, solutions in refined]
    np.testing.assert_allclose(values, read_values(problem.backend, problem.solve(C_grid, 1e-7)), atol=3e-3)


def test_warm_start_is_not_modified(device):
    problem = RandomProblem(device)
    warm_start = problem.solve(0.3, 0.2)
    before = warm_start.select(np.array([0]))
    problem.solve(3, TOLERANCE, warm_start)
    for name in ("coefficients", "weighted_sums"):
        assert (getattr(warm_start, name) == getattr(before, name)).all()


@pytest.mark.parametrize("seed", range(4))  # odd and even sizes, as rows interleave in pairs
def test_libsvm_binding_matches_the_official_wrapper(device, seed):
    problem = RandomProblem(device, "zero vectors", seed)
    solutions = solve_with_libsvm(
        problem.backend,
        problem.gram,
        problem.create_batch(),
        np.array([3.0]),
        [np.flatnonzero(problem.training)],
    )
    expected, _ = problem.solve_with_wrapper(3.0, 1e-3)
    np.testing.assert_allclose(
        problem.backend.to_host(solutions.coefficients)[0], expected, rtol=0, atol=1e-12
    )


def test_final_fit_adds_support_vectors_that_the_proposal_missed(device, monkeypatch):
    problem = RandomProblem(device, seed=1)
    expected = read_values(problem.backend, problem.solve(10, 1e-7))
    subset = problem.training & (np.arange(len(problem.signs)) % 3 == 0)
    solve_batch = problem.backend.solve_batch

    def solve_on_subset(gram, problems, C, tolerance, warm_start=None):
        if warm_start is None:
            problems = ProblemBatch.from_masks(problem.positive[None], subset[None])
        return solve_batch(gram, problems, C, tolerance, warm_start)

    monkeypatch.setattr(problem.backend, "solve_batch", solve_on_subset)
    monkeypatch.setattr("probtext.backends.final_fit._CANDIDATE_MARGIN", -10)
    models, by_libsvm = problem.fit_final_models(10)
    assert by_libsvm.all()
    np.testing.assert_allclose(read_values(problem.backend, models), expected, atol=3e-3)


def test_final_fit_keeps_the_solvers_model_when_libsvm_has_no_memory(device):
    problem = RandomProblem(device, seed=1)
    problem.backend.workspace = Workspace(1000, 0)
    models, by_libsvm = problem.fit_final_models(10)
    assert not by_libsvm.any()
    coefficients, bias = problem.solve_with_wrapper(10)
    expected = problem.matrix @ coefficients + bias
    np.testing.assert_allclose(read_values(problem.backend, models)[0], expected, atol=3e-3)


def test_multiply_matches_a_matrix_product(device):
    problem, random = RandomProblem(device), np.random.default_rng(0)
    coefficients = random.normal(size=(3, len(problem.signs))) * (random.random(len(problem.signs)) < 0.7)
    coefficients[1] = 0
    products = problem.backend.to_host(problem.gram.multiply(coefficients))
    np.testing.assert_allclose(products, coefficients @ problem.matrix, rtol=0, atol=1e-12)


def test_single_class_problem_is_rejected():
    with pytest.raises(ProbtextError, match="with and without"):
        ProblemBatch.from_masks(np.ones((1, 3), bool), np.ones((1, 3), bool))


@pytest.fixture(scope="module", params=[600, MIN_SIZE_TO_ROUND + 50], ids=["exact rows", "rounded rows"])
def dataset(request):
    return build_dataset(generate_stories(request.param))


def create_masks(dataset):
    """Positive and training masks for three folds of each topic."""
    training = np.arange(len(dataset)) % 3 != np.arange(3)[:, None]
    return np.repeat(dataset.build_labels(list(TOPICS)).T, 3, axis=0), np.tile(training, (3, 1))


def compute_all_values(backend, dataset, problems):
    """[problem, stage, document]: a loose fit, its warm-started successor, and the final model."""
    gram, C = backend.compute_gram(fit_kernel(K2(), dataset)), np.full(len(problems), 3.0)
    loose = backend.solve_batch(gram, problems, C, 0.2)
    tight = backend.solve_batch(gram, problems, 10 * C, TOLERANCE, loose)
    final, _ = fit_final_models(backend, gram, problems, C)
    return np.stack([read_values(backend, solutions) for solutions in (loose, tight, final)], axis=1)


@pytest.mark.parametrize(
    ("kernel", "C"),
    [(Linear(), 3.0), (K2(p=0.99), 300.0), (Polynomial(degree=8), 3.0)],
    ids=["sparse values", "narrow range", "wide range"],
)
def test_solutions_on_text_match_scikit_learn(device, dataset, kernel, C):
    backend, (positive, training) = create_test_backend(device, dataset, kernel), create_masks(dataset)
    positive, training, C_grid = positive[3], training[3], np.array([C, 30 * C])
    gram = backend.compute_gram(fit_kernel(kernel, dataset))
    problems = ProblemBatch.from_masks(np.tile(positive, (2, 1)), np.tile(training, (2, 1)))
    all_values = read_values(backend, backend.solve_batch(gram, problems, C_grid, TOLERANCE))
    matrix, share = read_matrix(gram, len(dataset))[:, training], positive[training].mean()
    for C, values in zip(C_grid, all_values, strict=True):
        model = SVC(kernel="precomputed", C=C, class_weight={1: 1 - share, 0: share}, tol=1e-6)
        expected = model.fit(matrix[training], positive[training]).decision_function(matrix)
        np.testing.assert_allclose(values, expected, rtol=0, atol=3e-3)


@pytest.mark.parametrize("has_dense_part", [True, False], ids=["signed range", "range estimated wrongly"])
def test_rare_negative_values_give_the_exact_decision_values(monkeypatch, has_dense_part):
    size = MIN_SIZE_TO_ROUND + 1
    vectors = np.zeros((size, 41))
    vectors[:, 1:] = np.random.default_rng(0).random((size, 40)) ** 4
    vectors[1:3, 0] = 9, -9
    dataset, kernel = add_dense_view(build_dataset([("a", ())] * size), vectors), Linear(features=DENSE)
    monkeypatch.setattr(GramEvaluator, "has_dense_part", has_dense_part)
    backend, positive = create_test_backend("cpu", dataset, kernel), vectors[:, 1] > vectors[:, 2]
    gram = backend.compute_gram(fit_kernel(kernel, dataset))
    assert math.isfinite(gram.rounding_error) == has_dense_part

    problems = ProblemBatch.from_masks(positive[None], np.ones((1, size), bool))
    solutions = backend.solve_batch(gram, problems, np.ones(1), TOLERANCE)
    expected = solutions.coefficients @ read_matrix(gram, size)
    np.testing.assert_allclose(solutions.weighted_sums, expected, rtol=0, atol=TOLERANCE / 2)


def test_held_out_labels_change_no_decision_value(device, dataset):
    backend, (positive, training) = create_test_backend(device, dataset, K2()), create_masks(dataset)
    original, flipped = (
        compute_all_values(backend, dataset, ProblemBatch.from_masks(labels, training))
        for labels in (positive, positive ^ ~training)
    )
    np.testing.assert_array_equal(flipped, original)


def test_solution_is_independent_of_its_batch_and_of_jobs(device, dataset):
    problems = ProblemBatch.from_masks(*create_masks(dataset))
    expected = compute_all_values(create_test_backend(device, dataset, K2(), jobs=3), dataset, problems)
    backend = create_test_backend(device, dataset, K2(), jobs=1)
    for indices in (np.array([4]), np.array([8, 0, 1])):
        values = compute_all_values(backend, dataset, problems.select(indices))
        np.testing.assert_array_equal(values, expected[indices])


def test_row_cache_shared_by_threads_matches_the_whole_matrix(dataset):
    backend = create_test_backend("cpu", dataset, K2())
    rounded_capacity = min(backend.plan.rounded_capacity, 1000)
    plan = replace(backend.plan, jobs=3, row_capacity=3 * 64, rounded_capacity=rounded_capacity)
    caching_backend = CpuBackend(plan)
    problems = ProblemBatch.from_masks(*create_masks(dataset)).select(np.array([4, 7, 8]))
    np.testing.assert_array_equal(
        compute_all_values(caching_backend, dataset, problems), compute_all_values(backend, dataset, problems)
    )


def test_fit_that_runs_alone_takes_the_rounded_copys_memory_and_changes_no_result(monkeypatch):
    dataset = build_dataset(generate_stories(MIN_SIZE_TO_ROUND))
    backend = create_test_backend("cpu", dataset, K2(), jobs=2)
    backend.workspace = Workspace(limit_bytes=2**30, shared_bytes=0)
    gram, C = backend.compute_gram(fit_kernel(K2(), dataset)), np.full(3, 3.0)
    problems = ProblemBatch.from_masks(*create_masks(dataset)).select(np.array([0, 4, 8]))
    expected, copy = backend.solve_batch(gram, problems, C, 0.2), weakref.ref(gram.rounded.matrix)
    train_libsvm, observations = final_fit.train_libsvm, []

    def solve_and_train(*arguments):
        concurrent = solver.solve_batch(gram, problems, C, 0.2, None, jobs=1)
        observations.append((copy(), len(gram.rounded.matrix), concurrent.weighted_sums.tobytes()))
        return train_libsvm(*arguments)

    monkeypatch.setattr(final_fit, "train_libsvm", solve_and_train)
    fit_final_models(backend, gram, problems, C)
    assert set(observations) == {(None, 512, expected.weighted_sums.tobytes())}
    assert gram.rounded.is_complete
    np.testing.assert_array_equal(
        backend.solve_batch(gram, problems, C, 0.2).weighted_sums, expected.weighted_sums
    )


def test_matrix_without_a_rounded_copy_keeps_double_precision_gradients():
    problem = RandomProblem("cpu")
    solutions = problem.solve(10)
    expected = solutions.coefficients @ problem.matrix
    np.testing.assert_allclose(solutions.weighted_sums, expected, rtol=0, atol=1e-10)
