"""Sums, products and dense views."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel
from sklearn.preprocessing import normalize

import probtext
from probtext.kernels import K2, Gaussian, Linear, Product, Sum, create_kernel
from tests.stories import generate_stories

TEXTS = [text for text, _ in generate_stories(40)]
VECTORS = np.random.default_rng(0).normal(size=(40, 7)) * np.arange(1, 41)[:, None]


@pytest.fixture(scope="module")
def dense_view(tmp_path_factory):
    np.save(path := tmp_path_factory.mktemp("vectors") / "vectors.npy", VECTORS)
    return {"vectors": path}


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("linear", {}, linear_kernel(normalize(VECTORS))),
        ("gaussian", {"gamma": 0.7}, rbf_kernel(normalize(VECTORS), gamma=0.7)),
        ("poly", {"degree": 3}, polynomial_kernel(normalize(VECTORS), degree=3, gamma=1)),
    ],
)
def test_dense_kernels_match_scikit_learn(device, dense_view, name, parameters, expected):
    matrix = probtext.gram(TEXTS, name, features=dense_view, device=device, **parameters)
    np.testing.assert_allclose(matrix, expected, rtol=1e-6, atol=1e-6)


def test_nested_kernel_combines_the_matrices_of_its_parts(device, dense_view):
    parts = [K2(features={"analyzer": "char"}), Gaussian(features=dense_view), Linear(), K2(p=0.2)]
    a, b, c, d = (probtext.gram(TEXTS, part, device=device).astype(float) for part in parts)
    for kernel, expected in [
        (Sum(kernels=parts), (a + b + c + d) / 4),
        (Product(kernels=parts[:2], weights=[2, 3]), 6 * a * b),
        (parts[0] + parts[1] + parts[2], a + b + c),
        (0.3 * parts[0] + parts[1] * (parts[2] + parts[3] * 2), 0.3 * a + b * (c + 2 * d)),
        (sum(parts), a + b + c + d),
    ]:
        np.testing.assert_allclose(
            probtext.gram(TEXTS, kernel, device=device), expected, rtol=1e-6, atol=1e-7
        )


def test_label_names_parts_weights_and_views():
    parts = ["linear", {"name": "k2", "tune": {"p": [0.3, 0.5]}, "features": {"ngram_range": [1, 2]}}]
    assert (
        create_kernel({"name": "sum", "kernels": parts}).label == "sum(linear, k2(p=tuned, ngram_range=1-2))"
    )
    assert (Linear() + 2 * K2()).label == "sum(linear, k2(p=0.5), weights=[1.0, 2.0])"
    assert create_kernel({"name": "product", "kernels": parts, "label": "hybrid"}).label == "hybrid"


def test_candidates_cover_every_combination_of_nested_values():
    part = {"name": "k2", "tune": {"p": [0.3, 0.5, 0.7]}}
    inner = {"name": "product", "kernels": [part, "linear"]}
    kernel = create_kernel({"name": "sum", "kernels": [inner, "pk"], "tune": {"weights": [[1, 2], [2, 1]]}})
    combinations = [(each.weights[0], each.get_parts()[0].p) for each in kernel.list_candidates()]
    assert combinations == [(weight, p) for weight in (1, 2) for p in (0.3, 0.5, 0.7)]


def test_single_tuned_value_applies_at_any_depth():
    inner = {"name": "sum", "kernels": ["k2", "linear"], "tune": {"weights": [[1, 0]]}}
    matrix = probtext.gram(TEXTS, {"name": "sum", "kernels": [inner]})
    np.testing.assert_array_equal(matrix, probtext.gram(TEXTS, "k2"))


def test_gram_rejects_parameters_that_are_left_to_tune():
    with pytest.raises(probtext.ProbtextError, match="parameters to tune"):
        probtext.gram(TEXTS, "k2", tune={"p": [0.3, 0.5]})
