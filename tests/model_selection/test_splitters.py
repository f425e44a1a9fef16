import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.model_selection import StratifiedKFold

from probtext.model_selection.splitters import (
    SharedSplitter,
    TopicSplitter,
    compute_min_class_size,
    sample_stratified,
)

CLASSES = np.random.default_rng(0).permutation(np.repeat(range(4), [120, 53, 20, 7]))
LABELS = np.eye(4, dtype=bool)[CLASSES]
ALL_ROWS = np.ones(200, bool)


@given(arrays(bool, (30, 3)), arrays(int, 30, elements=st.integers(0, 20)), arrays(bool, 30).filter(np.any))
def test_shared_folds_partition_the_part_and_keep_groups_together(labels, groups, part):
    folds = SharedSplitter(4, 0, groups).split(labels, part)
    np.testing.assert_array_equal(np.sum(folds, axis=0), part)
    assert all(fold.any() for fold in folds)
    assert sum(len(set(groups[fold])) for fold in folds) == len(set(groups[part]))
    np.testing.assert_array_equal(SharedSplitter(4, 0, groups).split(labels ^ ~part[:, None], part), folds)


def test_shared_folds_are_stratified_and_seeded():
    folds, other_folds = (SharedSplitter(5, seed, np.arange(200)).split(LABELS, ALL_ROWS) for seed in (0, 1))
    assert np.ptp([LABELS[fold].sum(axis=0) for fold in folds], axis=0).max() == 1
    assert [fold.sum() for fold in folds] == [40] * 5
    assert not np.array_equal(folds, other_folds)


def test_samples_are_stratified_nested_and_seeded():
    part = np.arange(200) >= 20
    previous = np.zeros(200, bool)
    for size in (10, 45, 100, 180):
        sample = sample_stratified(LABELS, part, size, seed=0)
        assert sample.sum() == size
        assert np.all((previous <= sample) & (sample <= part))
        np.testing.assert_allclose(LABELS[sample].sum(axis=0), size * LABELS[part].mean(axis=0), atol=1)
        previous = sample
    assert not np.array_equal(*(sample_stratified(LABELS, part, 45, seed) for seed in (0, 1)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("outer_count", "inner_count"), [(5, 5), (2, 5), (10, 3), (3, 2)])
def test_min_class_size_is_the_smallest_that_fills_every_fold(outer_count, inner_count):
    def is_every_fold_filled(positive_count):
        labels = np.arange(200)[:, None] < positive_count
        outer = TopicSplitter(outer_count, 0).split(labels, ALL_ROWS)
        inner = [
            fold for held_out in outer for fold in TopicSplitter(inner_count, 0).split(labels, ~held_out)
        ]
        return all(labels[fold].any() for fold in outer + inner)

    minimum = compute_min_class_size(outer_count, inner_count)
    assert is_every_fold_filled(minimum)
    assert not is_every_fold_filled(minimum - 1)


@given(st.integers(2, 6), st.integers(6, 40), st.integers(6, 40), st.integers(0, 2**32 - 1))
def test_topic_folds_equal_those_of_scikit_learn(fold_count, positive_count, negative_count, seed):
    # Class 2 is outside the part.
    classes = np.random.default_rng(seed).permutation(
        np.repeat(range(3), [negative_count, positive_count, 9])
    )
    documents = np.flatnonzero(classes < 2)
    expected = StratifiedKFold(fold_count, shuffle=True, random_state=seed).split(
        documents, classes[documents]
    )
    folds = TopicSplitter(fold_count, seed).split(classes[:, None] == 1, classes < 2)
    for fold, (_, held_out) in zip(folds, expected, strict=True):
        np.testing.assert_array_equal(np.flatnonzero(fold), documents[held_out])
