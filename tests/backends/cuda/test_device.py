"""What is particular to the GPU. The solver's and the kernels' own tests run on both devices."""

import numpy as np
import pytest
from scipy import special

import probtext
from probtext.backends.problems import TOLERANCE, ProblemBatch
from probtext.features import FeatureSettings
from probtext.kernels import K1, K2, Linear, create_kernel
from probtext.kernels.fitted import FittedKernel, fit_kernel
from tests.grams import create_row_source, create_test_backend
from tests.stories import TOPICS, build_config, build_dataset, generate_stories

pytestmark = pytest.mark.usefixtures("cupy")


class SharedSum(probtext.Kernel):
    def features(self, terms):
        return [terms.frequency]

    def formula(self, shared, own_x, own_z):
        return shared[0]


class HarmonicSum(SharedSum):
    pairing = "harmonic"


class HostOnly(SharedSum):
    def formula(self, shared, own_x, own_z):
        shared *= 2  # so a second attempt must not reuse the array
        return special.erf(np.asarray(shared[0]))


@pytest.fixture(scope="module")
def dataset():
    """More than two tiles of documents, with an empty one and one with more terms than a warp has lanes."""
    stories = [*generate_stories(2100), ("", ()), (" ".join(f"w{rank}" for rank in range(200)), ())]
    return build_dataset(stories, [FeatureSettings()])


def compute_on_both_devices(dataset, kernel):
    return (create_row_source(device, dataset, kernel).compute_matrix() for device in ("cuda", "cpu"))


def create_problems(dataset):
    positive = dataset.build_labels(list(TOPICS)).T
    return ProblemBatch.from_masks(positive, np.tile(np.arange(len(dataset)) % 5 != 0, (len(positive), 1)))


@pytest.mark.parametrize("kernel", [SharedSum(), HarmonicSum(), Linear()], ids=lambda kernel: kernel.label)
def test_pairwise_sums_equal_the_cpus(dataset, kernel, monkeypatch):
    monkeypatch.setattr("probtext.backends.cuda.gram.BAND_ENTRIES", 500 * len(dataset))
    np.testing.assert_array_equal(*compute_on_both_devices(dataset, kernel))


@pytest.mark.parametrize(
    "name", ["k1", "k2", "pk", "intersection", "linear", "gaussian", "poly", "chi2", "bm25", "hellinger"]
)
def test_built_in_formula_stays_on_the_device(dataset, name, cupy, monkeypatch):
    evaluate, blocks = FittedKernel.evaluate, []
    monkeypatch.setattr(FittedKernel, "evaluate", lambda *args: blocks.append(evaluate(*args)) or blocks[-1])
    create_row_source("cuda", dataset, create_kernel(name)).compute_rows(np.arange(3))
    assert [type(block) for block in blocks] == [cupy.ndarray]


def test_formula_that_needs_numpy_arrays_runs_on_the_host(dataset):
    np.testing.assert_allclose(*compute_on_both_devices(dataset, HostOnly() + K1()), rtol=0, atol=1e-6)


def test_solution_is_independent_of_the_launch_length(dataset, monkeypatch):
    backend, problems = create_test_backend("cuda", dataset, K2()), create_problems(dataset)
    gram, C = backend.compute_gram(fit_kernel(K2(), dataset)), np.full(len(problems), 10.0)
    expected = backend.solve_batch(gram, problems, C, TOLERANCE)
    monkeypatch.setattr("probtext.backends.cuda.smo._COLUMNS_PER_LAUNCH", 3 * len(dataset))
    solutions = backend.solve_batch(gram, problems, C, TOLERANCE)
    assert (solutions.coefficients == expected.coefficients).all()
    np.testing.assert_array_equal(solutions.bias, expected.bias)


def test_step_limit_is_an_error(dataset, monkeypatch):
    monkeypatch.setattr("probtext.backends.cuda.smo._COLUMNS_PER_LAUNCH", len(dataset))
    monkeypatch.setattr("probtext.backends.cuda.smo.MAX_STEPS", 2)
    backend, problems = create_test_backend("cuda", dataset, K2()), create_problems(dataset)
    gram = backend.compute_gram(fit_kernel(K2(), dataset))
    with pytest.raises(probtext.ProbtextError, match="does not converge at C = 10"):
        backend.solve_batch(gram, problems, np.full(len(problems), 10.0), TOLERANCE)


def test_exhausted_device_memory_is_an_error(dataset, cupy):
    backend, pool = create_test_backend("cuda", dataset, K2()), cupy.get_default_memory_pool()
    pool.set_limit(size=2**20)
    try:
        with pytest.raises(probtext.ProbtextError, match="GPU ran out of memory"):
            backend.compute_gram(fit_kernel(K2(), dataset))
    finally:
        pool.set_limit(size=0)


def test_offsets_beyond_32_bits(cupy):
    size = 66_000
    if cupy.cuda.Device().mem_info[0] < 5 * size**2:
        pytest.skip("the GPU has less than 22 GB free")
    stories = generate_stories(1000)
    small, large = build_dataset(stories), build_dataset([("", ())] * (size - 1000) + stories)
    values = []
    for dataset in (small, large):
        backend, is_story = create_test_backend("cuda", dataset, K2()), np.arange(-len(dataset), 0) >= -1000
        gram, rows = backend.compute_gram(fit_kernel(K2(), dataset)), np.flatnonzero(is_story)
        problems = ProblemBatch.from_masks(dataset.build_labels(["common"]).T, is_story[None])
        solutions = backend.solve_batch(gram, problems, np.array([3.0]), 1e-6)
        products = gram.multiply(backend.to_host(solutions.coefficients))
        assert abs(products - solutions.weighted_sums).max() < 1e-9
        values.append((gram.read_block(rows[-2:], rows), backend.to_host(products)[0, rows]))
    np.testing.assert_array_equal(values[0][0], values[1][0])
    np.testing.assert_allclose(values[0][1], values[1][1], rtol=0, atol=1e-4)


@pytest.mark.parametrize("protocol", ["paper", "standard"])
def test_run_repeats_exactly_and_resumes_on_the_other_device(stories_csv, tmp_path, protocol):
    def run_kernels(directory, device, kernels, jobs=3):
        config = build_config(stories_csv, kernels, protocol=protocol, C=[1, 30])
        return probtext.run(config, out=tmp_path / directory, device=device, jobs=jobs)

    kernels = ["k2", {"name": "k1", "tune": {"p": [0.3, 0.7]}}, "nbsvm"]
    first, second = run_kernels("first", "cuda", kernels), run_kernels("second", "cuda", kernels, jobs=1)
    assert first.manifest.device == "cuda"
    assert (first.scores, first.choices) == (second.scores, second.choices)
    for cell in sorted((tmp_path / "second" / "cells").iterdir())[:2]:
        cell.unlink()
    resumed = run_kernels("second", "cpu", kernels)
    assert resumed.manifest.device == "cpu"
    assert np.mean([a.f1 for a in resumed.scores]) == pytest.approx(
        np.mean([a.f1 for a in first.scores]), abs=0.2
    )
