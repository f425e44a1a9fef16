"""A batch of problems along an ascending grid of C."""

from collections.abc import Iterator, Sequence

import numpy as np

from probtext.arrays import Indices, Mask
from probtext.backends.base import Backend, GramOperator
from probtext.backends.problems import ProblemBatch, SolutionBatch


class RegularizationPath:
    """Each C starts from the solution at the one below. Later passes refine only the solutions asked for."""

    def __init__(
        self, backend: Backend, gram: GramOperator, problems: ProblemBatch, C_grid: Sequence[float]
    ) -> None:
        self._backend = backend
        self._gram = gram
        self._problems = problems
        self._C_grid = C_grid
        self._solutions: list[SolutionBatch] = []

    def solve_grid(
        self, tolerance: float, keep_solutions: bool
    ) -> Iterator[tuple[int, Indices, SolutionBatch]]:
        """Yield each grid index with all problem indices and their solutions."""
        indices, solutions = np.arange(len(self._problems)), None
        for grid_index, C in enumerate(self._C_grid):
            C_values = np.full(len(indices), float(C))
            solutions = self._backend.solve_batch(self._gram, self._problems, C_values, tolerance, solutions)
            if keep_solutions:
                self._solutions.append(solutions)
            yield grid_index, indices, solutions

    def refine_solutions(
        self, tolerance: float, is_active: Mask
    ) -> Iterator[tuple[int, Indices, SolutionBatch]]:
        """The same, for the [problem, grid index] pairs that are active."""
        # A solution with no variable at its bound is also the solution at every larger C.
        unbounded_at = np.full(len(self._problems), -1)
        for grid_index, stored in enumerate(self._solutions):
            if not len(indices := np.flatnonzero(is_active[:, grid_index])):
                continue
            start = stored.select(indices)
            for source in set(unbounded_at[indices].tolist()) - {-1}:
                positions = np.flatnonzero(unbounded_at[indices] == source)
                start.assign(positions, self._solutions[source].select(indices[positions]))
            problems = self._problems.select(indices)
            solutions = self._backend.solve_batch(self._gram, problems, stored.C[indices], tolerance, start)
            stored.assign(indices, solutions)
            unbounded_at[indices[solutions.bounded_share == 0]] = grid_index
            yield grid_index, indices, solutions
