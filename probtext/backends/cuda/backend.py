"""The CUDA back end."""

import threading
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cupy
from numpy.typing import NDArray

from probtext.arrays import DeviceArray, Doubles
from probtext.backends.cuda.gram import FeatureCache, GramEvaluator
from probtext.backends.cuda.matrix import CudaGram, allocate_matrix
from probtext.backends.cuda.smo import run_smo
from probtext.backends.cuda.streams import use_device
from probtext.backends.memory import MemoryPlan
from probtext.backends.problems import ProblemBatch, SolutionBatch, create_state, extract_solutions
from probtext.errors import ProbtextError
from probtext.kernels.fitted import FittedKernel


def measure_free_memory() -> int:
    """The current GPU's free bytes. It raises `ProbtextError` unless CuPy can compile and run code there."""
    try:
        cupy.arange(1).get()
        cupy.get_default_memory_pool().free_all_blocks()
        free_bytes, _ = cupy.cuda.Device().mem_info
    except Exception as error:  # the driver, the runtime, NVRTC and the library loader each have their own
        raise ProbtextError(
            f"`device` cuda needs an NVIDIA GPU with a driver for CUDA 13, and none is usable ({error})."
        ) from error
    return int(free_bytes)


class CudaBackend:
    name = "cuda"
    array_module: ModuleType = cupy
    has_warm_start = True

    def __init__(self, plan: MemoryPlan) -> None:
        self.plan = plan
        self.workspace = plan.create_workspace()
        self._device = cupy.cuda.Device()
        self._free_matrices: list[DeviceArray] = []  # reused, because freeing one waits for every stream
        self._features: FeatureCache = WeakKeyDictionary()
        self._lock = threading.Lock()

    def create_row_source(self, kernel: FittedKernel) -> GramEvaluator:
        return GramEvaluator(kernel, self._device, self._features)

    def compute_gram(self, kernel: FittedKernel) -> CudaGram:
        with self._lock, use_device(self._device):
            self._free_matrices[:] = [matrix for matrix in self._free_matrices if len(matrix) == kernel.size]
            matrix = self._free_matrices.pop() if self._free_matrices else allocate_matrix(kernel.size)
        self.create_row_source(kernel).fill_matrix(matrix)
        return CudaGram(matrix, self._free_matrices.append)

    def solve_batch(
        self,
        gram: CudaGram,
        problems: ProblemBatch,
        C: Doubles,
        tolerance: float,
        warm_start: SolutionBatch | None = None,
    ) -> SolutionBatch:
        with use_device(self._device):
            state = create_state(cupy, problems, C, warm_start)
            run_smo(gram.matrix, state, tolerance)
            return extract_solutions(cupy, state, C, tolerance, self.to_host)

    def to_host(self, array: DeviceArray) -> NDArray[Any]:
        host_array: NDArray[Any] = cupy.asnumpy(array)
        return host_array
