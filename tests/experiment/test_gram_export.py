import numpy as np
import pytest

from benchmarks import peer
from probtext.api import prepare_gram
from probtext.backends.cpu.pairwise import TILE_WIDTH
from probtext.backends.devices import Resources
from tests.stories import generate_stories


@pytest.mark.parametrize("size", [3, 64, 300, TILE_WIDTH + 76])
def test_summary_of_the_triangle_describes_the_whole_matrix(device, size):
    texts, parameters = [text for text, _ in generate_stories(size)], {"gamma": 1.0}
    exporter = prepare_gram(texts, "gaussian", parameters, None, None, None, Resources(device, jobs=2))
    expected = peer.compute_gram(exporter.dataset.counts, "gaussian", parameters)
    summary = exporter.summarize_matrix()
    np.testing.assert_allclose(
        [summary.minimum, summary.mean, summary.maximum],
        [expected.min(), expected.mean(), expected.max()],
        rtol=1e-6,
    )
    np.testing.assert_allclose(summary.corner, expected[:5, :5], atol=1e-6)
