import numpy as np
import pytest
from scipy.special import expit, softmax

from probtext.model_selection.calibration import Calibration

LOGIT_FUNCTIONS = {
    "linear": lambda scores: 5 * scores - 1,
    "saturating": lambda scores: 3 * np.tanh(2 * scores),
}


@pytest.mark.parametrize("compute_logits", LOGIT_FUNCTIONS.values(), ids=list(LOGIT_FUNCTIONS))
@pytest.mark.parametrize("link", ["softmax", "sigmoid"])
def test_true_probabilities_are_recovered(link, compute_logits):
    rng = np.random.default_rng(0)
    scores = rng.normal(-0.3, 0.6, (10_000, 5))
    if link == "softmax":
        expected = softmax(compute_logits(scores), axis=1)
        labels = rng.multinomial(1, expected).astype(bool)
    else:
        expected = expit(compute_logits(scores))
        labels = rng.random(scores.shape) < expected
    calibration = Calibration.fit(scores.astype(np.float32), labels)
    assert calibration.link == link
    assert np.abs(calibration.compute_probabilities(scores) - expected).mean() < 0.01
    np.testing.assert_allclose(calibration.priors, labels.mean(axis=0))


@pytest.mark.parametrize("labels", [[[1, 0], [0, 1], [1, 0]], [[1, 0], [1, 1], [0, 0]]])
def test_separable_reversed_and_non_finite_scores_give_an_increasing_function(labels):
    labels = np.array(labels, bool)
    exact = 2.0 * labels - 1
    for scores in (exact, -exact, exact * np.nan, np.where(labels, -np.inf, 1), np.where(labels, 1, -np.inf)):
        ((low, high),) = Calibration.fit(scores, labels).compute_probabilities(np.array([[-1.0, 1.0]]))
        assert 0 < low < high < 1
