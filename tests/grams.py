"""Gram matrices through the `Backend` protocol."""

from dataclasses import replace

import numpy as np

from probtext.backends.base import BLOCK_HEIGHT
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import Workload
from probtext.datasets.dataset import FeatureView
from probtext.features import FeatureSettings
from probtext.features.dense import normalize_vectors
from probtext.kernels.fitted import fit_kernel

DENSE = FeatureSettings(vectors="vectors.npy")  # `add_dense_view` stands in for the file


def add_dense_view(dataset, vectors):
    return replace(dataset, views=dataset.views | {DENSE.view_name: FeatureView(normalize_vectors(vectors))})


def create_test_backend(device, dataset, *kernels, jobs=2):
    workload = Workload.from_kernels(dataset, kernels, problem_count=30, path_length=8)
    backend = create_backend(workload, Resources(device, jobs=jobs))
    assert backend.name == device
    return backend


def create_row_source(device, dataset, kernel, fitting=None):
    backend = create_test_backend(device, dataset, kernel)
    return backend.create_row_source(fit_kernel(kernel, dataset, fitting))


def read_matrix(gram, size):
    """All of a `GramOperator`, on the host."""
    columns = np.arange(size)
    bands = np.split(columns, range(BLOCK_HEIGHT, size, BLOCK_HEIGHT))
    return np.vstack([gram.read_block(rows, columns) for rows in bands])
