import re
import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from probtext import ProbtextError, feature_map
from tests.conftest import ROOT


@given(
    arrays(float, st.tuples(st.integers(1, 4), st.integers(0, 5)), elements=st.floats(-2, 2)),
    st.integers(1, 5),
)
def test_dot_product_equals_the_kernel(vectors, degree):
    mapped = feature_map(vectors, degree)
    np.testing.assert_allclose(mapped @ mapped.T, (vectors @ vectors.T + 1) ** degree, rtol=1e-9, atol=1e-8)


def test_features_in_two_dimensions():
    root = np.sqrt(2)
    np.testing.assert_allclose(feature_map([2, 3]), [1, 2 * root, 3 * root, 4, 6 * root, 9])


@pytest.mark.parametrize(
    ("vectors", "degree", "cause"),
    [
        (np.ones(5000), 3, "limit"),
        (np.ones((2000, 500)), 2, "limit"),
        ([1, np.nan], 2, "finite"),
        (["a"], 2, "real numbers"),
        ([1], 0, "degree"),
    ],
)
def test_invalid_arguments_are_rejected(vectors, degree, cause):
    with pytest.raises(ProbtextError, match=cause):
        feature_map(vectors, degree)


def test_circle_example_separates_the_classes(capsys):
    runpy.run_path(ROOT / "examples" / "circle.py")
    linear, by_map, by_kernel = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert linear < 70
    assert by_map == by_kernel > 97
