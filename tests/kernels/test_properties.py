"""Each property is tested once, over every kernel of the registry, with sums and products nested."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probtext.backends.cpu.pairwise import TILE_WIDTH
from probtext.kernels import KERNELS, Kernel, create_kernel, export_kernel
from probtext.kernels.fitted import Fitting, KernelFitter, fit_kernel, list_feature_settings
from tests.grams import DENSE, add_dense_view, create_row_source, create_test_backend, read_matrix
from tests.stories import build_dataset, generate_stories

PARAMETERS = {
    "p": st.sampled_from([1e-300, 1e-6, 1 - 1e-15]) | st.floats(0.01, 0.99),
    "mixing": st.sampled_from([1e-9, 1 - 1e-9]) | st.floats(0.01, 0.99),
    "weighting": st.sampled_from(["uniform", "idf"]),
    "gamma": st.floats(0.01, 100),
    "degree": st.integers(1, 6),
    "k1": st.floats(0, 10),
    "b": st.floats(0, 1),
    "alpha": st.floats(0.01, 10),
}
SPARSE_VIEWS = [{}, {"ngram_range": (1, 2)}, {"analyzer": "char", "ngram_range": (1, 3)}, {"min_df": 2}]
EDGE_CASES = [
    ["", ""],
    ["", "oil", "oil", "gas"],
    ["oil"],
    ["oil", "oil oil"],
    ["oil gas", "gas oil oil"],
    ["oil", "oil gas", "oil tax", ""],
    ["oil " * 2000 + "gas", "oil"],
]
SINGLE_NAMES = [name for name, kernel_class in KERNELS.items() if issubclass(kernel_class, Kernel)]
LENGTH_DEPENDENT_NAMES = ["sublinear", "bm25"]
NESTED_PARTS = [
    {"name": "pk", "weighting": "idf", "features": {"ngram_range": (1, 2)}},
    {"name": "product", "kernels": ["chi2", {"name": "gaussian", "features": DENSE}]},
    {"name": "sum", "weights": [2, 0.5], "kernels": ["bm25", {"name": "linear", "features": DENSE}]},
]

TEXTS = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=12).map(" ".join), min_size=1, max_size=8)
for_every_kernel = pytest.mark.parametrize("name", KERNELS)


@st.composite
def draw_kernel(draw, name, views=SPARSE_VIEWS, part_names=SINGLE_NAMES, depth=0):
    if name in SINGLE_NAMES:
        kernel_class = KERNELS[name]
        view = draw(st.sampled_from(views + [DENSE] * kernel_class.accepts_dense))
        parameters = {key: draw(PARAMETERS[key]) for key in kernel_class.get_parameter_names()}
        return create_kernel(name, {**parameters, "features": view})
    names = draw(
        st.lists(st.sampled_from(["sum", "product"] * (depth < 2) + part_names), min_size=2, max_size=3)
    )
    parts = [draw(draw_kernel(part, views, part_names, depth + 1)) for part in names]
    weights = draw(st.none() | st.lists(st.floats(0.1, 2), min_size=len(parts), max_size=len(parts)))
    return create_kernel(name, {"kernels": parts, "weights": weights})


def prepare_dataset(texts, kernel):
    """The texts in the kernel's views, and a fitting in which every second document is positive."""
    dataset = build_dataset([(text, ()) for text in texts], list_feature_settings([kernel]))
    vectors = np.random.default_rng(0).random((len(texts), 5)) * [[bool(text)] for text in texts]
    return add_dense_view(dataset, vectors), Fitting(None, np.arange(len(texts)) % 2 == 0)


def compute_rows(device, texts, kernel):
    """Every row by itself, as `compute_matrix` may mirror one triangle."""
    dataset, fitting = prepare_dataset(texts, kernel)
    return create_row_source(device, dataset, kernel, fitting).compute_rows(np.arange(len(texts)))


def compute_upper_bound(kernel):
    return kernel.combine_parts(2.0 ** getattr(part, "degree", 0) for part in kernel.get_parts())


@for_every_kernel
@settings(max_examples=20)
@given(data=st.data(), texts=TEXTS)
def test_matrix_is_symmetric_and_positive_semidefinite(device, name, data, texts):
    matrix = compute_rows(device, texts, data.draw(draw_kernel(name)))
    np.testing.assert_array_equal(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix.astype(float)).min() >= -1e-5 * max(1, matrix.max())


@pytest.mark.parametrize("name", [name for name in KERNELS if name not in LENGTH_DEPENDENT_NAMES])
@settings(max_examples=10)
@given(data=st.data(), texts=TEXTS)
def test_doubling_a_text_changes_no_value(device, name, data, texts):
    part_names = [name for name in SINGLE_NAMES if name not in LENGTH_DEPENDENT_NAMES]
    kernel = data.draw(draw_kernel(name, [{}], part_names))
    doubled = [" ".join(2 * texts[0].split()), *texts[1:]]
    np.testing.assert_array_equal(compute_rows(device, doubled, kernel), compute_rows(device, texts, kernel))


@for_every_kernel
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=10)
@given(data=st.data())
def test_values_are_bounded_in_edge_cases(device, name, data):
    kernel = data.draw(draw_kernel(name))
    for texts in EDGE_CASES:
        matrix = compute_rows(device, texts, kernel)
        assert matrix.min() >= 0
        assert matrix.max() <= 1.0001 * compute_upper_bound(kernel)


@for_every_kernel
@settings(max_examples=10)
@given(data=st.data())
def test_exported_entry_recreates_the_kernel(name, data):
    kernel = data.draw(draw_kernel(name))
    assert create_kernel(export_kernel(kernel)) == kernel


@for_every_kernel
def test_values_are_independent_of_the_access_path(device, name):
    kernel = create_kernel(name, None if name in SINGLE_NAMES else {"kernels": NESTED_PARTS})
    dataset, fitting = prepare_dataset([text for text, _ in generate_stories(TILE_WIDTH + 76)], kernel)
    backend, fitted = create_test_backend(device, dataset, kernel), fit_kernel(kernel, dataset, fitting)
    source, rows = backend.create_row_source(fitted), np.array([len(dataset) - 1, 0, TILE_WIDTH, 7])
    matrix = source.compute_matrix(jobs=3)
    np.testing.assert_array_equal(source.compute_rows(rows), matrix[rows])
    np.testing.assert_array_equal(read_matrix(backend.compute_gram(fitted), len(dataset)), matrix)
    subset = fitted.transform({name: view.matrix[rows] for name, view in dataset.views.items()})
    np.testing.assert_array_equal(
        backend.create_row_source(subset).compute_matrix(), matrix[np.ix_(rows, rows)]
    )


@pytest.mark.parametrize(
    "entry",
    [
        {"name": "k2", "weighting": "idf", "tune": {"p": [0.1, 0.5, 0.9]}},
        {"name": "k1", "tune": {"p": [0.1, 0.9], "weighting": ["uniform", "idf"]}},
        {"name": "gaussian", "features": DENSE, "tune": {"gamma": [0.5, 2]}},
        {"name": "chi2", "tune": {"gamma": [0.5, 2]}},
        {"name": "sum", "kernels": ["pk", "poly"], "tune": {"weights": [[0.2, 0.8], [1, 0]]}},
    ],
    ids=lambda entry: entry["name"],
)
def test_candidates_that_share_sums_match_separate_kernels(device, entry):
    kernel = create_kernel(entry)
    dataset, fitting = prepare_dataset([text for text, _ in generate_stories(200)], kernel)
    backend, candidates = create_test_backend(device, dataset, kernel), kernel.list_candidates()
    fitter = KernelFitter(dataset, fitting, candidates)
    assert fitter.shared_part_count
    for candidate in candidates:
        gram = backend.compute_gram(fitter.fit(candidate))
        expected = create_row_source(device, dataset, candidate).compute_matrix()
        np.testing.assert_allclose(read_matrix(gram, len(dataset)), expected, rtol=0, atol=2e-6)
        gram.release()
