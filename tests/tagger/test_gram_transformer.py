import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from probtext import GramTransformer, ProbtextError
from probtext.kernels import K2, KERNELS, Gaussian, Hellinger, Linear
from tests.tagger.samples import CHARACTERS, NEW_TEXTS, TEXTS, generate_classes

COUNTS = np.random.default_rng(0).poisson(0.7, (30, 12)) + np.eye(30, 12)


@parametrize_with_checks(
    [GramTransformer(name) for name in KERNELS if name not in ("sum", "product")]
    + [GramTransformer(K2() + Linear() * Gaussian())]
)
def test_scikit_learn_checks_pass(estimator, check):
    assert check(estimator) is None


def test_idf_comes_from_the_fitted_documents():
    counts = COUNTS
    idf = np.log(20 / np.count_nonzero(counts[:20], axis=0))
    x = counts / counts.sum(axis=1, keepdims=True) * idf / idf.mean()
    expected = 0.3 ** cdist(x, x[:20], "cityblock")
    for transformer in (
        GramTransformer("k2", p=0.3, weighting="idf"),
        GramTransformer(K2(weighting="idf"), p=0.3),
    ):
        np.testing.assert_allclose(transformer.fit_transform(counts[:20]), expected[:20], atol=1e-6)
        np.testing.assert_allclose(transformer.transform(counts[20:]), expected[20:], atol=1e-6)


def test_non_canonical_input_is_summed_and_not_modified():
    non_canonical = sparse.csr_matrix((np.float32([1, 0, 2, 1, 1]), [2, 1, 2, 0, 1], [0, 3, 5]), shape=(2, 3))
    transformer = GramTransformer("pk", weighting="idf")
    assert np.array_equal(
        transformer.fit_transform(non_canonical), transformer.fit_transform([[0, 0, 3], [1, 1, 0]])
    )
    assert non_canonical.indices.tolist() == [2, 1, 2, 0, 1]


def test_grid_search_tunes_a_kernel_parameter():
    texts, labels = generate_classes(160, signal=0.5)
    pipeline = make_pipeline(CountVectorizer(), GramTransformer(), SVC(kernel="precomputed"))
    grid = {"gramtransformer__p": [0.999999, 0.5], "svc__C": [1, 10]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(texts[:120], labels[:120])
    assert search.best_params_["gramtransformer__p"] == 0.5
    assert search.score(texts[120:], labels[120:]) > 0.9


def test_every_kernel_parameter_is_an_argument():
    for kernel in KERNELS.values():
        for name in kernel.get_parameter_names():
            assert clone(GramTransformer(**{name: 7})).get_params()[name] == 7
    with pytest.raises(TypeError, match="'gama'"):
        GramTransformer(gama=1)


def test_sums_and_products_combine_their_parts():
    k2, linear = (GramTransformer(name).fit(COUNTS[:20]).transform(COUNTS) for name in ("k2", "linear"))
    transformer = GramTransformer(K2() * Linear() + Linear(), weights=[2, 3]).fit(COUNTS[:20])
    np.testing.assert_allclose(transformer.transform(COUNTS), 2 * k2 * linear + 3 * linear, atol=1e-5)


@pytest.mark.parametrize("convert", [list, iter, np.array, pd.Series, pd.DataFrame])
def test_raw_texts_give_the_kernel_on_their_views(convert):
    vectorizer = CountVectorizer(analyzer="char", ngram_range=(1, 3))
    roots = np.sqrt(normalize(vectorizer.fit_transform(TEXTS + NEW_TEXTS).toarray(), "l1"))
    transformer = GramTransformer(Hellinger(features=CHARACTERS)).fit(convert(TEXTS))
    expected = roots[len(TEXTS) :] @ roots[: len(TEXTS)].T
    np.testing.assert_allclose(transformer.transform(convert(NEW_TEXTS)), expected, atol=1e-6)


def test_text_settings_apply_to_raw_texts():
    for stem in (True, False):
        assert GramTransformer("hellinger", text={"stem": stem}).fit_transform(["cats", "cat"])[0, 1] == stem


def test_nbsvm_takes_its_weights_from_y():
    y, present = np.arange(20) % 3 == 0, COUNTS > 0
    positive, negative = (1 + present[:20][rows].sum(axis=0) for rows in (y, ~y))
    features = normalize(present * np.log(positive / positive.sum() / (negative / negative.sum())))
    transformer = GramTransformer("nbsvm").fit(COUNTS[:20], np.where(y, "spam", "ham"))
    np.testing.assert_allclose(transformer.transform(COUNTS), features @ features[:20].T, atol=1e-6)


@pytest.mark.parametrize(
    ("transformer", "X", "y", "message"),
    [
        (GramTransformer("linear", p=0.5), [[1]], None, "kernel linear: p: unknown key"),
        (GramTransformer(features=CHARACTERS), [[1]], None, "computed from raw text"),
        (GramTransformer(text={"stem": False}), [[1]], None, "applies to raw text"),
        (GramTransformer("linear", features={"vectors": "a.npy"}), TEXTS, None, "no rows for new documents"),
        (GramTransformer(K2(tune={"p": [0.3, 0.5]})), [[1]], None, "GridSearchCV"),
        (GramTransformer("nbsvm"), [[1]], None, "y is None"),
        (GramTransformer("nbsvm"), np.eye(3), [1, 2, 3], "3 classes"),
        (GramTransformer(), ["text", None], None, r"X\[1\] should be a string"),
    ],
)
def test_invalid_input_is_named(transformer, X, y, message):
    with pytest.raises(ProbtextError, match=message):
        transformer.fit(X, y)
