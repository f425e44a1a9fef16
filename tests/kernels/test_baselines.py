"""Each baseline against scikit-learn, or against its published formula on a dense matrix."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import normalize

import probtext
from probtext.kernels import Bm25, ChiSquared, Hellinger, NbSvm, SublinearTfidf
from probtext.kernels.fitted import Fitting
from tests.grams import create_row_source
from tests.stories import build_dataset, generate_stories

DATASET = build_dataset(generate_stories(150))
COUNTS = DATASET.counts.toarray().astype(float)
TRAINING = np.arange(len(DATASET)) % 4 > 0
IDF = np.log(TRAINING.sum() / np.maximum((COUNTS[TRAINING] > 0).sum(axis=0), 1))


def assert_matrix_equal(device, kernel, expected, positive=None):
    matrix = create_row_source(device, DATASET, kernel, Fitting(TRAINING, positive)).compute_matrix()
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=1e-6)


def test_sublinear_matches_scikit_learn(device):
    term_frequencies = TfidfTransformer(norm=None, use_idf=False, sublinear_tf=True).fit_transform(COUNTS)
    assert_matrix_equal(device, SublinearTfidf(), cosine_similarity(term_frequencies.toarray() * IDF))


@pytest.mark.parametrize(("k1", "b"), [(1.2, 0.75), (2, 0), (0.5, 1)])
def test_bm25_matches_robertsons_formula(device, k1, b):
    lengths = COUNTS.sum(axis=1, keepdims=True)
    weights = IDF * COUNTS * (k1 + 1) / (COUNTS + k1 * (1 - b + b * lengths / lengths[TRAINING].mean()))
    assert_matrix_equal(device, Bm25(k1=k1, b=b), cosine_similarity(weights))


def test_hellinger_matches_the_bhattacharyya_coefficient(device):
    frequencies = normalize(COUNTS, "l1")
    assert_matrix_equal(device, Hellinger(), [np.sqrt(row * frequencies).sum(axis=1) for row in frequencies])


def test_hellinger_with_idf_is_the_bhattacharyya_coefficient_of_tfidf(device):
    roots = np.sqrt(normalize(COUNTS * IDF, "l1"))
    assert_matrix_equal(device, Hellinger(weighting="idf"), roots @ roots.T)


@pytest.mark.parametrize("gamma", [0.3, 2])
def test_chi2_matches_scikit_learn(device, gamma):
    assert_matrix_equal(device, ChiSquared(gamma=gamma), chi2_kernel(normalize(COUNTS, "l1"), gamma=gamma))


@pytest.mark.parametrize("alpha", [0.1, 1])
def test_nbsvm_matches_naive_bayes_on_the_training_part(device, alpha):
    positive = DATASET.build_labels(["common"])[:, 0]
    presence = COUNTS[:, COUNTS[TRAINING].any(axis=0)] > 0
    model = MultinomialNB(alpha=alpha).fit(presence[TRAINING], positive[TRAINING])
    ratios = model.feature_log_prob_[1] - model.feature_log_prob_[0]
    assert_matrix_equal(device, NbSvm(alpha=alpha), cosine_similarity(presence * ratios), positive)


def test_nbsvm_requires_a_topic():
    with pytest.raises(probtext.ProbtextError, match="Give `topic`"):
        probtext.gram(["oil gas", "oil"], "nbsvm")
