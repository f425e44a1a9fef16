"""What the search needs from a device."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Protocol

from numpy.typing import NDArray

from probtext.arrays import DeviceArray, Doubles, Floats, Indices
from probtext.backends.memory import MemoryPlan
from probtext.backends.problems import ProblemBatch, SolutionBatch
from probtext.backends.workspace import Workspace
from probtext.kernels.fitted import FittedKernel

BLOCK_HEIGHT = 64


class RowSource(Protocol):
    """A Gram matrix that is computed on request, returned on the host, and not stored."""

    def compute_matrix(self, jobs: int = 1) -> Floats: ...

    def compute_rows(self, rows: Indices) -> Floats: ...

    def map_triangle[Result](
        self, function: Callable[[slice, slice, Floats], Result], jobs: int
    ) -> list[Result]:
        """Apply `function` to the rows, the columns and the values of each block of the lower triangle.

        A block that reaches the diagonal ends in the whole square of its rows, and `columns.stop` is then
        `rows.stop`.
        """


class GramOperator(Protocol):
    """One Gram matrix, stored or computed on demand. Many threads may use it at once."""

    block_height: int  # even

    def read_block(self, rows: Indices, columns: Indices) -> Floats:
        """A submatrix of up to `block_height` rows, on the host."""

    def multiply(self, coefficients: Doubles) -> DeviceArray:
        """`coefficients @ K`, for [problem, document] coefficients that are mostly zero."""

    def shrink_memory(self) -> AbstractContextManager[None]:
        """Free the host memory that only makes the solver faster, and restore it afterwards."""

    def release(self) -> None:
        """Give the memory back to the back end. The operator is not used afterwards."""


class Backend(Protocol):
    """No problem's solution may depend on the other problems of its batch or on the number of threads."""

    name: str
    array_module: ModuleType  # numpy or cupy
    has_warm_start: bool  # if not, the search solves each problem once, at its last tolerance
    plan: MemoryPlan
    workspace: Workspace  # for libsvm's final fits

    def create_row_source(self, kernel: FittedKernel) -> RowSource: ...

    def compute_gram(self, kernel: FittedKernel) -> GramOperator: ...

    def solve_batch(
        self,
        gram: Any,  # from this back end's `compute_gram`
        problems: ProblemBatch,
        C: Doubles,
        tolerance: float,
        warm_start: SolutionBatch | None = None,
    ) -> SolutionBatch:
        """Solve each problem at its C until its KKT gap is under `tolerance`."""

    def to_host(self, array: DeviceArray) -> NDArray[Any]: ...
