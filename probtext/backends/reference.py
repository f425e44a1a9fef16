"""The slow reference back end: libsvm makes every fit, on all of its training documents."""

import math

import numpy as np

from probtext.arrays import Doubles
from probtext.backends.cpu.backend import CpuBackend
from probtext.backends.cpu.operator import CpuGram
from probtext.backends.final_fit import solve_with_libsvm
from probtext.backends.problems import ProblemBatch, SolutionBatch


class LibsvmBackend(CpuBackend):
    has_warm_start = False

    def solve_batch(
        self,
        gram: CpuGram,
        problems: ProblemBatch,
        C: Doubles,
        tolerance: float,
        warm_start: SolutionBatch | None = None,
    ) -> SolutionBatch:
        if tolerance == math.inf:
            return super().solve_batch(gram, problems, C, tolerance, warm_start)
        return solve_with_libsvm(self, gram, problems, C, list(map(np.flatnonzero, problems.signs)))
