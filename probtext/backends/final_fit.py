"""The models that are reported or stored: libsvm's, trained on the documents that can be support vectors."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
from numpy.typing import NDArray

from probtext.arrays import Doubles, Indices, Mask
from probtext.backends.base import Backend, GramOperator
from probtext.backends.libsvm import train_libsvm
from probtext.backends.problems import TOLERANCE, ProblemBatch, SolutionBatch
from probtext.resources import MEGABYTE, release_free_memory
from probtext.threads import call_on_pool, iterate_completed

_CANDIDATE_MARGIN = 5 * TOLERANCE  # a document this close to the margin may be a support vector of libsvm's
# Nearly all candidates stay active, so shrinking would only cost time. A tolerance below libsvm's default
# costs little on so few, and leaves fewer held-out documents whose side depends on where the solver stopped.
_OPTIONS = f"-h 0 -e {TOLERANCE / 5}"
_MAX_RETAINED_CACHE_MEGABYTES = 200  # a smaller one is left to the next fit, as fresh pages are slow
_UNCACHED_SHARE = 0.9  # of the rows of bounded variables: libsvm seldom reads one twice


def fit_final_models(
    backend: Backend, gram: GramOperator, problems: ProblemBatch, C: Doubles
) -> tuple[SolutionBatch, Mask]:
    """The SVMs, and which of them libsvm trained. One too large for libsvm keeps the back end's solution."""
    solutions = backend.solve_batch(gram, problems, C, TOLERANCE)
    margins = problems.signs * (backend.to_host(solutions.weighted_sums) + solutions.bias[:, None])
    magnitudes = np.abs(backend.to_host(solutions.coefficients))
    candidates = (problems.signs != 0) & ((margins < 1 + _CANDIDATE_MARGIN) | (magnitudes > 0))
    by_libsvm = np.zeros(len(problems), bool)
    pending = np.arange(len(problems))
    while len(pending := pending[[backend.workspace.can_fit(int(candidates[i].sum())) for i in pending]]):
        subset = problems.select(pending)
        documents = [_order_documents(candidates[i], problems.signs[i], magnitudes[i]) for i in pending]
        cached_shares = 1 - _UNCACHED_SHARE * solutions.bounded_share[pending]
        models = solve_with_libsvm(backend, gram, subset, C[pending], documents, cached_shares, _OPTIONS)
        violators = _find_violators(backend, subset, models) & ~candidates[pending]
        candidates[pending] |= violators
        is_optimal = ~violators.any(axis=1)
        solutions.assign(pending[is_optimal], models.select(np.flatnonzero(is_optimal)))
        by_libsvm[pending[is_optimal]] = True
        if not len(pending := pending[~is_optimal]):
            break
    return solutions, by_libsvm


def solve_with_libsvm(
    backend: Backend,
    gram: GramOperator,
    problems: ProblemBatch,
    C: Doubles,
    documents: Sequence[Indices],
    cached_shares: Doubles | float = 1.0,
    options: str = "",
) -> SolutionBatch:
    """Train each problem on its `documents`, on the host's threads. libsvm caches a share of their rows."""
    coefficients, jobs = np.empty(problems.signs.shape), backend.plan.jobs
    cache_megabytes = 4 * np.array(list(map(len, documents))) ** 2 * cached_shares / MEGABYTE + 1

    def train_problem(index: int) -> Doubles:
        problem = documents[index], problems.signs[index], problems.class_weights[index], C[index]
        all_options = f"{options} -m {cache_megabytes[index]}"
        # Waiting for memory on a thread of the pool would keep that thread from another task's search.
        with backend.workspace.allocate(len(documents[index])) as buffer:
            trained = call_on_pool(partial(train_libsvm, gram, *problem, buffer, all_options), jobs)
            if cache_megabytes[index] > _MAX_RETAINED_CACHE_MEGABYTES:
                release_free_memory()
        return trained

    def train_within_peak(index: int) -> Doubles:
        """A fit too large to share the workspace takes the solver's memory, until its buffer is freed."""
        with nullcontext() if backend.workspace.can_share(len(documents[index])) else gram.shrink_memory():
            return train_problem(index)

    largest_first = sorted(range(len(documents)), key=lambda index: -len(documents[index]))
    for index, trained in iterate_completed(train_within_peak, largest_first, jobs):
        coefficients[index] = trained
    start = SolutionBatch.from_coefficients(
        backend.array_module.asarray(coefficients), gram.multiply(coefficients), C
    )
    return backend.solve_batch(gram, problems, C, math.inf, start)  # takes no step, and computes the bias


def _order_documents(is_candidate: Mask, signs: NDArray[np.int8], magnitudes: Doubles) -> Indices:
    """By class, as libsvm reads each row, and then by descending α, so that its branches are predictable."""
    rows = np.flatnonzero(is_candidate)
    return rows[np.lexsort((-magnitudes[rows], -signs[rows]))]


def _find_violators(backend: Backend, problems: ProblemBatch, models: SolutionBatch) -> Mask:
    """The training documents that would violate the KKT conditions with a coefficient of zero."""
    gradients = problems.signs - backend.to_host(models.weighted_sums)
    highest, lowest = models.gap_limits[:, :1], models.gap_limits[:, 1:]
    violators: Mask = (problems.signs > 0) & (gradients - lowest >= TOLERANCE)
    violators |= (problems.signs < 0) & (highest - gradients >= TOLERANCE)
    return violators
