"""Kernels that users define."""

import numpy as np
import pytest

import probtext
from probtext.kernels import K2, create_kernel
from probtext.kernels.fitted import Fitting, KernelFitter
from tests.grams import create_test_backend, read_matrix
from tests.stories import build_dataset, count_texts, generate_stories


class RareTerms(K2):
    def features(self, terms):
        return [terms.idf * self.p**2]


class Overlap(probtext.Kernel):
    def features(self, terms):
        return [terms.frequency]

    def formula(self, shared, own_x, own_z):
        return shared[0] / own_x[0]


def test_subclass_has_its_own_label_and_dependencies():
    assert (K2().label, K2().find_dependencies()) == ("k2(p=0.5)", set())
    assert (RareTerms().label, RareTerms().find_dependencies()) == ("RareTerms(p=0.5)", {"statistics"})


@pytest.mark.parametrize(
    ("pairing", "pair_values"),
    [("min", np.minimum), ("product", np.multiply), ("harmonic", lambda a, b: 2 * a * b / (a + b + 1e-300))],
)
def test_pairing_and_numpy_formula_give_the_expected_values(device, pairing, pair_values):
    class Paired(probtext.Kernel):
        def features(self, terms):
            return [terms.count, np.sqrt(terms.count)]

        def formula(self, shared, own_x, own_z):
            return np.log1p(shared[0]) + probtext.normalised(shared[1], own_x[1], own_z[1])

    Paired.pairing = pairing
    texts = [text for text, _ in generate_stories(20)]
    counts = count_texts(texts).toarray().astype(float)
    first, second = (pair_values(values[:, None], values).sum(axis=2) for values in (counts, np.sqrt(counts)))
    expected = np.log1p(first) + second / np.sqrt(np.outer(second.diagonal(), second.diagonal()))
    np.testing.assert_allclose(probtext.gram(texts, Paired(), device=device), expected, rtol=1e-6)


def test_tuned_subclass_does_not_take_its_parents_sums(device):
    stories = generate_stories(20)
    dataset, candidates = build_dataset(stories), RareTerms(tune={"p": [0.2, 0.4]}).list_candidates()
    backend, fitter = (
        create_test_backend(device, dataset, *candidates),
        KernelFitter(dataset, Fitting(), candidates),
    )
    for candidate in candidates:
        expected = probtext.gram([text for text, _ in stories], candidate, device=device)
        np.testing.assert_array_equal(read_matrix(backend.compute_gram(fitter.fit(candidate)), 20), expected)


def test_invalid_pairing_is_rejected():
    class Dot(Overlap):
        pairing = "dot"

    with pytest.raises(probtext.ProbtextError, match=r"pairing 'dot'.*min, product, harmonic"):
        probtext.gram(["oil"], Dot())


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"features": lambda self, terms: [-terms.frequency]}, "negative"),
        ({"features": lambda self, terms: [terms.frequency[1:]]}, "one value for each feature"),
        ({"formula": lambda self, shared, own_x, own_z: shared}, "one value for each pair"),
        ({}, "finite value"),
    ],
)
def test_invalid_kernel_values_are_rejected(device, methods, cause):
    kernel = type("Faulty", (Overlap,), {"__module__": __name__, **methods})()
    with pytest.raises(probtext.ProbtextError, match=f"Faulty .*{cause}"):
        probtext.gram(["oil gas", ""], kernel, device=device)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("absent_module:Kernel", "ModuleNotFoundError"),
        ("math:pi", "subclass"),
        ("probtext:Kernel", "defines"),
    ],
)
def test_invalid_reference_is_rejected(reference, cause):
    with pytest.raises(probtext.ProbtextError, match=cause):
        create_kernel(reference)
