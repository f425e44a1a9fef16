import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.svm import LinearSVC

from probtext.backends.descent.backend import create_descent_backend
from probtext.backends.descent.keywords import KeywordSum
from probtext.backends.devices import Resources
from probtext.backends.problems import ProblemBatch
from probtext.datasets.dataset import FeatureView
from probtext.features import FeatureSettings
from probtext.features.dense import normalize_vectors
from probtext.kernels import K2, Bm25, Gaussian, Hellinger, Intersection, Linear, Polynomial
from probtext.kernels.fitted import fit_kernel
from probtext.kernels.vector import has_explicit_features
from tests.stories import TOPICS, build_dataset, generate_stories

BIGRAMS, DENSE = FeatureSettings(ngram_range=(1, 2)), FeatureSettings(embeddings="random")
LINEAR_SUM = 0.5 * Linear() + 0.3 * Hellinger(features=BIGRAMS) + 0.4 * Linear(features=DENSE)
KEYWORD_SUM = KeywordSum(kernels=[LINEAR_SUM])
TRAINING = np.arange(150) % 5 > 0


@pytest.fixture(scope="module")
def dataset():
    dataset = build_dataset([*generate_stories(149), ("", ())], [BIGRAMS])
    vectors = normalize_vectors(np.random.default_rng(0).normal(size=(150, 6)))
    dataset.views[DENSE.view_name] = FeatureView(vectors)
    return dataset


def solve_problems(dataset, kernel, positive, C, tolerance, jobs=1, offsets=None):
    backend = create_descent_backend(dataset, [kernel], 0, Resources("cpu", jobs=jobs))
    operator = backend.compute_gram(fit_kernel(kernel, dataset))
    problems = ProblemBatch.from_masks(positive, np.broadcast_to(TRAINING, positive.shape), offsets)
    return operator, backend.solve_batch(operator, problems, np.resize(C, len(positive)), tolerance)


def compute_vectors(dataset):
    matrices = [csr_array(part.features.matrices[0]) for part in fit_kernel(LINEAR_SUM, dataset).parts]
    return hstack([w**0.5 * matrix for w, matrix in zip([0.5, 0.3, 0.4], matrices, strict=True)]).toarray()


def compute_liblinear_values(vectors, positive, C):
    share = positive[TRAINING].mean()
    class_weight = {True: np.sqrt((1 - share) / share), False: 1}
    svm = LinearSVC(C=C / 100, class_weight=class_weight, tol=1e-8, max_iter=100_000)
    return svm.fit(vectors[TRAINING], positive[TRAINING]).decision_function(vectors)


@pytest.mark.parametrize("C", [3.0, 300.0])
def test_explicit_features_give_the_decision_values_of_liblinear(dataset, C):
    positive = dataset.build_labels(list(TOPICS)).T
    operator, solutions = solve_problems(dataset, LINEAR_SUM, positive, C, 1e-9)
    vectors = compute_vectors(dataset)
    assert not operator.gram.size
    assert operator.matrix.shape[1] < vectors.shape[1] / 2
    expected = [compute_liblinear_values(vectors, row, C) for row in positive]
    np.testing.assert_allclose(solutions.weighted_sums + solutions.bias[:, None], expected, atol=1e-3)
    np.testing.assert_allclose(
        solutions.coefficients @ vectors @ vectors.T, solutions.weighted_sums, atol=1e-3
    )
    assert not solutions.coefficients[:, ~TRAINING].any()


def test_keywords_give_the_decision_values_of_liblinear_on_rescaled_terms(dataset):
    positive, vectors = dataset.build_labels(list(TOPICS)).T, compute_vectors(dataset)
    _, solutions = solve_problems(dataset, KEYWORD_SUM, positive, 30.0, 1e-9)
    for row, values in zip(positive, solutions.weighted_sums + solutions.bias[:, None], strict=True):
        centered = row[TRAINING] - row[TRAINING].mean()
        cosines = cosine_similarity(vectors[TRAINING].T, centered[None])[:, 0]
        is_keyword = (np.count_nonzero(vectors[row & TRAINING], axis=0) >= 2) & (cosines > 0)
        is_keyword[-6:] = False  # the dense view
        assert is_keyword.any()
        expected = compute_liblinear_values(vectors * np.sqrt(1 + 20 * cosines * is_keyword), row, 30)
        np.testing.assert_allclose(values, expected, atol=1e-3)


def test_gram_matrix_gives_the_decision_values_of_liblinear_on_its_factor(dataset):
    positive = dataset.build_labels(list(TOPICS)).T
    operator, solutions = solve_problems(dataset, K2() + Gaussian(features=DENSE), positive, 100.0, 1e-9)
    assert not operator.matrix.size
    eigenvalues, eigenvectors = np.linalg.eigh(operator.gram.astype(float))
    vectors = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    expected = [compute_liblinear_values(vectors, row, 100) for row in positive]
    np.testing.assert_allclose(solutions.weighted_sums + solutions.bias[:, None], expected, atol=2e-3)


def test_features_beside_a_gram_matrix_give_the_values_of_liblinear(dataset):
    positive, kernel = dataset.build_labels(list(TOPICS)).T, LINEAR_SUM + 0.7 * Gaussian(features=DENSE)
    _, solutions = solve_problems(dataset, kernel, positive, 100.0, 1e-9)
    dense_values = 0.7 * rbf_kernel(dataset.views[DENSE.view_name].matrix.astype(float), gamma=1)
    eigenvalues, eigenvectors = np.linalg.eigh(dense_values)
    vectors = np.hstack([compute_vectors(dataset), eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))])
    expected = [compute_liblinear_values(vectors, row, 100) for row in positive]
    np.testing.assert_allclose(solutions.weighted_sums + solutions.bias[:, None], expected, atol=2e-3)


def test_offsets_give_the_minimum_of_the_primal_objective(dataset):
    positive = dataset.build_labels(list(TOPICS)).T
    offsets = np.random.default_rng(0).normal(size=positive.shape).astype(np.float32)
    _, solutions = solve_problems(dataset, LINEAR_SUM, positive, 100.0, 1e-9, offsets=offsets)
    vectors = np.hstack([compute_vectors(dataset), np.ones((150, 1))])

    def compute_objective(weights, signs, costs, offset):
        losses = np.maximum(1 - signs * (vectors @ weights + offset), 0)
        return weights @ weights / 2 + costs @ losses**2, weights - 2 * (costs * signs * losses) @ vectors

    for index, row in enumerate(positive):
        share = row[TRAINING].mean()
        arguments = 2 * row - 1, TRAINING * np.where(row, np.sqrt((1 - share) / share), 1), offsets[index]
        start = np.zeros(vectors.shape[1])
        weights = minimize(compute_objective, start, arguments, "L-BFGS-B", jac=True, tol=1e-12).x
        values = solutions.weighted_sums[index] + solutions.bias[index]
        np.testing.assert_allclose(values, vectors @ weights + offsets[index], atol=2e-3)


@pytest.mark.parametrize(
    "kernel", [LINEAR_SUM, KEYWORD_SUM, K2(), Linear() + K2()], ids=["features", "keywords", "gram", "both"]
)
def test_solution_is_independent_of_the_batch_the_jobs_and_held_out_labels(dataset, kernel):
    positive = np.random.default_rng(0).random((70, 150)) < np.linspace(0.1, 0.6, 70)[:, None]
    C = np.geomspace(1, 1000, 70)
    _, batch = solve_problems(dataset, kernel, positive, C, 0.03, jobs=2)
    for index in (0, 37, 69):
        _, alone = solve_problems(dataset, kernel, positive[[index]] ^ ~TRAINING, C[index], 0.03)
        np.testing.assert_array_equal(alone.coefficients[0], batch.coefficients[index])
        np.testing.assert_array_equal(alone.weighted_sums[0], batch.weighted_sums[index])
        assert alone.bias[0] == batch.bias[index]


def test_only_sums_of_dot_products_have_explicit_features():
    class Squared(Linear):
        def formula(self, shared, own_x, own_z):
            return shared[0] ** 2

    assert all(map(has_explicit_features, [Linear(), Bm25(), LINEAR_SUM, 2 * LINEAR_SUM]))
    nonlinear = [Intersection(), Polynomial(), Squared(), Linear() * Bm25(), Linear() + K2()]
    assert not any(map(has_explicit_features, nonlinear))
