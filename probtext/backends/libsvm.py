"""Training with libsvm-official on part of a Gram matrix.

Its own wrapper converts a matrix in a Python loop, so this module fills libsvm's structures directly.
"""

import ctypes
from functools import cache

import numpy as np
from libsvm import svm
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from probtext.arrays import Doubles, Floats, Indices
from probtext.backends.base import GramOperator
from probtext.backends.jit import jit
from probtext.threads import raise_if_cancelled


def train_libsvm(
    gram: GramOperator,
    documents: Indices,
    signs: NDArray[np.int8],
    class_weights: Doubles,
    C: float,
    buffer: Doubles,
    options: str = "",
) -> Doubles:
    """The coefficients β, for every document, of libsvm's SVM on `documents`. `buffer` is a `Workspace`'s."""
    labels = signs[documents].astype(np.float64)
    addresses = _write_nodes(gram, documents, buffer)
    problem = svm.svm_problem([], [])
    problem.l = len(documents)
    problem.y = labels.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    problem.x = addresses.ctypes.data_as(ctypes.POINTER(ctypes.POINTER(svm.svm_node)))
    positive_weight, negative_weight = class_weights.tolist()
    parameters = svm.svm_parameter(
        f"-q -t 4 -c {float(C)!r} -w1 {positive_weight!r} -w-1 {negative_weight!r} {options}"
    )
    with _get_openmp_controller().limit(limits=1):  # fits already run concurrently
        model = svm.toPyModel(svm.libsvm.svm_train(problem, parameters))
    coefficients = np.zeros(len(signs))
    # Labels ±1 are always ordered (+1, −1), so the coefficients have the labels' signs.
    coefficients[documents[np.array(model.sv_indices[: model.l], np.intp) - 1]] = model.sv_coef[0][: model.l]
    return coefficients


@cache
def _get_openmp_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _write_nodes(gram: GramOperator, documents: Indices, buffer: Doubles) -> Indices:
    """Write the precomputed kernel into `buffer` as libsvm reads it. Returns each row's address.

    A node is an index and a value, 8 bytes each. On a precomputed kernel libsvm finds a value by position
    and never reads an index, so two rows interleave: each has its values in the other's index fields.
    """
    size = len(documents)
    pair_count = (size + 1) // 2
    nodes = buffer[: pair_count * (size + 1) * 2].reshape(pair_count, size + 1, 2)
    for first_row in range(0, size, gram.block_height):
        raise_if_cancelled()
        _fill_nodes(
            gram.read_block(documents[first_row : first_row + gram.block_height], documents), first_row, nodes
        )
    row = np.arange(size)
    first_value = nodes.ctypes.data + row // 2 * nodes.strides[0] + row % 2 * nodes.itemsize
    addresses: Indices = first_value - svm.svm_node.value.offset
    return addresses


@jit
def _fill_nodes(block: Floats, first_row: int, nodes: Doubles) -> None:
    for k in range(0, len(block), 2):
        even, odd = block[k], block[min(k + 1, len(block) - 1)]
        pair = nodes[(first_row + k) // 2].reshape(-1)
        pair[0], pair[1] = first_row + k + 1, first_row + k + 2  # the rows' serial numbers
        for column in range(len(even)):
            pair[2 * column + 2], pair[2 * column + 3] = even[column], odd[column]
