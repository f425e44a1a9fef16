"""A Gram matrix that is stored on the device."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import cupy
import cupyx
import numpy as np
from cupyx import jit
from scipy.sparse import csr_array

from probtext.arrays import DeviceArray, Doubles, Floats, Indices
from probtext.backends.cuda.jit import rawkernel
from probtext.backends.cuda.memory import BAND_ENTRIES
from probtext.backends.cuda.pairwise import upload_sparse_matrix
from probtext.backends.cuda.streams import use_device, wait_for_stream

_THREAD_COUNT = 256


def allocate_matrix(size: int) -> DeviceArray:
    """Outside CuPy's pool, which would keep the memory after the run and tie it to one stream."""
    try:
        memory = cupy.cuda.Memory(4 * size**2)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise MemoryError from error
    return cupy.ndarray((size, size), np.float32, cupy.cuda.MemoryPointer(memory, 0))


class CudaGram:
    def __init__(self, matrix: DeviceArray, recycle: Callable[[DeviceArray], None]) -> None:
        self.matrix = matrix
        self.block_height = 2 * max(1, BAND_ENTRIES // (2 * len(matrix)))
        self._recycle = recycle

    def read_block(self, rows: Indices, columns: Indices) -> Floats:
        with use_device(self.matrix.device):
            block = cupy.empty((len(rows), len(columns)), np.float32)
            indices = cupy.asarray(np.concatenate([rows, columns]))
            arguments = (self.matrix.ravel(), np.int64(len(self.matrix)), indices, block)
            gather_block(_compute_grid(block), (_THREAD_COUNT,), arguments)
            host_block: Floats = block.get(out=cupyx.empty_like_pinned(block), blocking=False)
            wait_for_stream()
        return host_block

    def multiply(self, coefficients: Doubles) -> DeviceArray:
        with use_device(self.matrix.device):
            products = cupy.empty(coefficients.shape)
            arguments = (self.matrix.ravel(), *upload_sparse_matrix(csr_array(coefficients)), products)
            multiply_rows(_compute_grid(products), (_THREAD_COUNT,), arguments)
        return products

    def shrink_memory(self) -> AbstractContextManager[None]:
        return nullcontext()

    def release(self) -> None:
        self._recycle(self.matrix)


def _compute_grid(out: DeviceArray) -> tuple[int, int]:
    """A thread for each entry of `out`."""
    return len(out), -(-out.shape[1] // _THREAD_COUNT)


@rawkernel
def gather_block(matrix: DeviceArray, size: int, indices: DeviceArray, out: DeviceArray) -> None:
    """`matrix` is flat, and `indices` has the rows and then the columns."""
    row = jit.blockIdx.x
    column = jit.blockIdx.y * _THREAD_COUNT + jit.threadIdx.x
    if column < out.shape[1]:
        out[row, column] = matrix[indices[row] * size + indices[len(out) + column]]


@rawkernel
def multiply_rows(
    matrix: DeviceArray, starts: DeviceArray, rows: DeviceArray, weights: DeviceArray, out: DeviceArray
) -> None:
    """A sparse matrix of float64 weights times the flat `matrix`."""
    problem = jit.blockIdx.x
    column = jit.blockIdx.y * _THREAD_COUNT + jit.threadIdx.x
    if column < out.shape[1]:
        total = np.float64(0)
        for entry in range(starts[problem], starts[problem + 1]):
            total += weights[entry] * matrix[rows[entry] * out.shape[1] + column]
        out[problem, column] = total
