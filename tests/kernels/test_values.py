import json
import math
import re
from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad

import probtext
from benchmarks import peer
from probtext.backends.cpu.pairwise import TILE_WIDTH
from probtext.kernels import K1, K2, Gaussian, Intersection, Linear, PKernel, Polynomial
from probtext.kernels.fitted import Fitting
from tests.grams import create_row_source
from tests.stories import build_dataset, count_texts, generate_stories

TEXTS = ["oil oil gas bank", "oil bank bank rate rate", "gas gas gas oil tax", "corn tax oil"]


@pytest.fixture
def compute_gram(device):
    return partial(probtext.gram, device=device)


def test_matrices_match_the_reference(compute_gram, find_data):
    reference = json.loads(find_data("../reference/kernel-values.json").read_text())
    assert len(reference["gram"]) == 14
    for label, expected in reference["gram"].items():
        parameters = dict(re.findall(r"(\w+)=([\w.]+)", label))
        matrix = compute_gram(reference["documents"], label.partition("(")[0], **parameters)
        np.testing.assert_allclose(matrix, expected, rtol=0, atol=1e-6, err_msg=label)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (K2(p=0.5), 0.5**1.0),  # x = (½, ½, 0) and z = (½, 0, ½) are 1 apart
        (K1(p=0.5), 0.5 * (1 - 0.5**0.5) / (1 - 0.5)),
        (Intersection(), 0.5),
        (Linear(), (cosine := math.log(1.5) ** 2 / (math.log(1.5) ** 2 + math.log(3) ** 2))),
        (Gaussian(gamma=2), math.exp(-2 * (2 - 2 * cosine))),
        (Polynomial(degree=3), (cosine + 1) ** 3),
    ],
)
def test_values_match_the_formulas(compute_gram, kernel, expected):
    assert compute_gram(["a b", "a c", "d"], kernel)[0, 1] == pytest.approx(expected, abs=1e-6)


def integrate_pk(x, z, probabilities, mixing):
    """Eq. 8 to 10, word by word."""
    total = without_prior = 1.0
    for x_w, z_w, p in zip(x, z, probabilities, strict=True):

        def compute_likelihood(t, x_w=x_w, z_w=z_w, p=p):
            return p ** (x_w - t) * p ** (z_w - t) / quad(lambda value: p ** (value - t), t, 1)[0] ** 2

        absent, template = mixing * compute_likelihood(0), min(x_w, z_w)
        total *= absent + (1 - mixing) * quad(compute_likelihood, 0, template)[0]
        without_prior *= (
            absent + (1 - mixing) * quad(lambda t, p=p: compute_likelihood(t) * p**t, 0, template)[0]
        )
    return total - without_prior


@pytest.mark.parametrize("weighting", ["uniform", "idf"])  # oil is in every text, so idf makes its cost 0
@pytest.mark.parametrize(("p", "mixing"), [(0.7, 0.5), (0.01, 0.2), (0.999, 0.9)])
def test_pk_matches_numerical_integration(compute_gram, p, mixing, weighting):
    counts = count_texts(TEXTS).toarray().astype(float)
    x = counts / counts.sum(axis=1, keepdims=True)
    idf = np.log(len(x) / (x > 0).sum(axis=0))
    probabilities = p ** (idf / idf.mean() if weighting == "idf" else np.ones_like(idf))
    raw = np.array([[integrate_pk(a, b, probabilities, mixing) for b in x] for a in x])
    expected = raw / np.sqrt(np.outer(raw.diagonal(), raw.diagonal()))
    matrix = compute_gram(TEXTS, "pk", p=p, mixing=mixing, weighting=weighting)
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "kernel",
    [Linear(), Gaussian(), PKernel(p=0.7), K1(p=0.3, weighting="idf"), K2(p=0.5)],
    ids=lambda kernel: kernel.label,
)
def test_matrix_of_several_tiles_matches_scikit_learn(device, kernel):
    dataset = build_dataset(generate_stories(TILE_WIDTH + 76))
    expected = peer.compute_gram(dataset.counts, kernel.name, kernel.get_parameters())
    matrix = create_row_source(device, dataset, kernel).compute_matrix(jobs=2)
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=1e-6)


def test_long_documents_keep_float32_precision(compute_gram):
    first, second = (" ".join(f"w{n}" for n in range(start, start + 30_000)) for start in (0, 3000))
    assert compute_gram([first, second], "intersection", text={"stem": False})[0, 1] == pytest.approx(
        0.9, abs=2e-7
    )


def test_k1_tends_to_intersection(compute_gram):
    np.testing.assert_allclose(
        compute_gram(TEXTS, "k1", p=1 - 1e-9), compute_gram(TEXTS, "intersection"), atol=1e-6
    )


@pytest.mark.parametrize("weighting", ["uniform", "idf"])
def test_pk_of_a_single_term_document_is_its_limit(compute_gram, weighting):
    matrix = compute_gram(["oil", "oil oil", "oil " * 500 + "gas", "gas"], "pk", weighting=weighting)
    np.testing.assert_allclose(matrix[0], [1, 1, 0, 0], atol=1e-6)


def test_empty_document_is_the_zero_vector(compute_gram):
    expected = {"k1": [0, 0], "pk": [0, 0], "intersection": [0, 0], "linear": [0, 0], "k2": [1, 0.5]}
    expected |= {"gaussian": [1, math.exp(-1)], "poly": [1, 1]}
    for name, row in expected.items():
        np.testing.assert_allclose(compute_gram(["", "oil gas"], name)[0], row, atol=1e-6, err_msg=name)


def test_unseen_term_counts_as_seen_once(device):
    dataset = build_dataset((text, ()) for text in ["a b", "a c", "c c", "a zebra"])
    idf_a, idf_once = math.log(3 / 2), math.log(3)
    mean = (2 * idf_a + idf_once) / 3
    distance = (idf_once / 2 + idf_once / 2) / mean  # b on one side, and zebra on the other
    source = create_row_source(device, dataset, K2(p=0.5, weighting="idf"), Fitting(np.arange(4) < 3))
    assert source.compute_matrix()[3, 0] == pytest.approx(0.5**distance, abs=1e-6)
