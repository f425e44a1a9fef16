"""Choosing a kernel and C by cross-validation.

Most of the grid loses by far more than loosely solved fits can be wrong. So the search tightens the KKT
tolerance in stages, and after each it prunes the values of C that can no longer win.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby

import numpy as np

from probtext.arrays import Doubles, Floats, Mask
from probtext.backends.base import Backend, GramOperator
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import KernelFitter
from probtext.model_selection.gram_cache import GramCache
from probtext.model_selection.path import RegularizationPath
from probtext.model_selection.problems import (
    find_complements,
    group_by_fitting,
    list_problems,
    read_decision_values,
    stack_problems,
)
from probtext.model_selection.scorers import Score, Scorer
from probtext.model_selection.splitters import Split
from probtext.threads import map_in_parallel

_MAX_ERROR_SHARE = 0.5  # of the tolerance: four to ten standard deviations of a decision value's error
_MIN_VALUES_TO_SCORE_IN_PARALLEL = 2**17


@dataclass(frozen=True, eq=False)
class Target:
    """Topics that share one choice of kernel and C, and the splits on which it is made."""

    labels: Mask  # [document, topic]
    splits: Sequence[Split]
    offsets: Floats | None = None  # [document, topic]: a fixed part of the decision values


@dataclass(frozen=True, eq=False)
class Trial[ScoreType: Score]:
    kernel: BaseKernel
    C: float
    score: ScoreType  # that of a pruned C comes from loosely solved fits


@dataclass(frozen=True, eq=False)
class SearchResult[ScoreType: Score]:
    trials: list[Trial[ScoreType]]  # for each candidate, along the grid
    best: Trial[ScoreType]  # of equals, the first candidate and the smallest C
    held_out_values: Floats  # of `best`: [document, topic], one split after another


def search_grid[ScoreType: Score](
    grams: GramCache,
    candidates: Sequence[BaseKernel],
    C_grid: Sequence[float],
    targets: Sequence[Target],
    scorer: Scorer[ScoreType],
    advance: Callable[[float], None] = lambda share: None,
) -> list[SearchResult[ScoreType]]:
    """One result for each target. `C_grid` ascends. The shares passed to `advance` add up to 1."""
    searches = [_TargetSearch(target, candidates, C_grid, scorer) for target in targets]
    members = [(search, index) for search in searches for index in search.unsolved_indices]
    problems = [search.problems[index] for search, index in members]
    for fitting, indices in group_by_fitting(problems, range(len(problems)), candidates):
        fitter = KernelFitter(grams.dataset, fitting, candidates)
        batches = list(_split_batches([members[i] for i in indices], grams.backend.plan.batch_size, scorer))
        for candidate_index, kernel in enumerate(candidates):
            with grams.acquire_gram(kernel, fitting, fitter) as gram:
                for batch in batches:
                    _solve_batch(grams.backend, gram, batch, candidate_index, C_grid, scorer)
                    advance(len(batch) / len(members) / len(candidates))
    if not members:
        advance(1)
    return [search.get_result() for search in searches]


class _CandidateState[ScoreType: Score]:
    """One candidate on one target, while it is being solved."""

    def __init__(self, constant_values: Floats, grid_size: int, unsolved_count: int) -> None:
        self.values = np.tile(constant_values, (grid_size, 1, 1))  # [C, topic, document]
        self.unsolved_count = unsolved_count
        self.scores: dict[int, ScoreType] = {}
        self.contenders = list(range(grid_size))


class _TargetSearch[ScoreType: Score]:
    def __init__(
        self,
        target: Target,
        candidates: Sequence[BaseKernel],
        C_grid: Sequence[float],
        scorer: Scorer[ScoreType],
    ) -> None:
        self._candidates, self._C_grid, self._scorer = candidates, C_grid, scorer
        self._labels = np.vstack([target.labels[split.held_out] for split in target.splits])
        self._split_starts = np.cumsum([0, *(np.count_nonzero(split.held_out) for split in target.splits)])
        self.problems = list_problems(target.labels, target.splits, target.offsets)
        self._constants = [problem.find_constant_value() for problem in self.problems]
        with_svm = [index for index, value in enumerate(self._constants) if value is None]
        self._complements = find_complements(self.problems, with_svm, candidates)
        self.unsolved_indices = [index for index in with_svm if index not in self._complements]
        self._states: dict[int, _CandidateState[ScoreType]] = {}
        self._trials: dict[int, list[Trial[ScoreType]]] = {}
        self._best: tuple[Trial[ScoreType], Floats] | None = None

    def get_state(self, candidate_index: int) -> _CandidateState[ScoreType]:
        if candidate_index not in self._states:
            values = np.empty(self._labels.shape[::-1], np.float32)
            for index, value in enumerate(self._constants):
                if value is not None:
                    values[self.locate_problem(index)] = value
            self._states[candidate_index] = _CandidateState(
                values, len(self._C_grid), len(self.unsolved_indices)
            )
        return self._states[candidate_index]

    def locate_problem(self, index: int) -> tuple[int, slice]:
        """The topic and the documents of a problem's held-out values."""
        split_index, topic = divmod(index, self._labels.shape[1])
        return topic, slice(*self._split_starts[split_index : split_index + 2])

    def store_values(self, candidate_index: int, grid_index: int, index: int, values: Doubles) -> None:
        """Record a problem's held-out values."""
        stored = self.get_state(candidate_index).values[grid_index]
        stored[self.locate_problem(index)] = values
        if index + 1 in self._complements:
            stored[self.locate_problem(index + 1)] = -values

    def prune_grid(self, candidate_index: int, tolerance: float, jobs: int = 1) -> bool:
        """Score the contenders and drop those that cannot win. Returns whether the rest need tighter fits."""
        state = self.get_state(candidate_index)

        def score_values(grid_index: int) -> ScoreType:
            values = np.ascontiguousarray(state.values[grid_index].T)
            return self._scorer.score_candidate(values, self._labels, self._split_starts[:-1], tolerance)

        jobs = jobs if self._labels.size >= _MIN_VALUES_TO_SCORE_IN_PARALLEL else 1
        scores = map_in_parallel(score_values, state.contenders, jobs)
        state.scores.update(zip(state.contenders, scores, strict=True))
        leader = max([*scores, *([self._best[0].score] if self._best else [])], key=lambda score: score.value)
        state.contenders = [
            index
            for index, score in zip(state.contenders, scores, strict=True)
            if leader.value - score.value <= math.hypot(leader.margin, score.margin)
        ]
        # The last contender's score matters only where it is compared with another candidate's.
        return len(state.contenders) > (len(self._candidates) == 1)

    def finish_candidate(self, candidate_index: int) -> None:
        state, kernel = self._states.pop(candidate_index), self._candidates[candidate_index]
        trials = [Trial(kernel, C, state.scores[index]) for index, C in enumerate(self._C_grid)]
        self._trials[candidate_index] = trials
        for index in state.contenders:
            if trials[index].score.value > self._get_best_value():
                self._best = trials[index], state.values[index].T.copy()

    def get_result(self) -> SearchResult[ScoreType]:
        for index in range(len(self._candidates)):
            if index not in self._trials:  # every problem has one class, so nothing was solved
                self.prune_grid(index, 0.0)
                self.finish_candidate(index)
        assert self._best is not None
        return SearchResult(
            [trial for index in sorted(self._trials) for trial in self._trials[index]], *self._best
        )

    def _get_best_value(self) -> float:
        return self._best[0].score.value if self._best else -math.inf


type _Member[ScoreType: Score] = tuple[_TargetSearch[ScoreType], int]  # a search, and one of its problems


def _split_batches[ScoreType: Score](
    members: list[_Member[ScoreType]], batch_size: int, scorer: Scorer[ScoreType]
) -> Iterator[Sequence[_Member[ScoreType]]]:
    """Pruning needs all of a target's problems in one batch."""
    if len(scorer.tolerances) == 1:
        yield from batched(members, batch_size)
        return
    batch: list[_Member[ScoreType]] = []
    for _, group in groupby(members, lambda member: member[0]):
        target_members = list(group)
        if batch and len(batch) + len(target_members) > batch_size:
            yield batch
            batch = []
        batch += target_members
    yield batch


def _solve_batch[ScoreType: Score](
    backend: Backend,
    gram: GramOperator,
    members: Sequence[_Member[ScoreType]],
    candidate_index: int,
    C_grid: Sequence[float],
    scorer: Scorer[ScoreType],
) -> None:
    problems, held_out = stack_problems([search.problems[index] for search, index in members])
    states = [search.get_state(candidate_index) for search, _ in members]
    locations = [search.locate_problem(index) for search, index in members]
    searches = dict.fromkeys(search for search, _ in members)
    has_whole_targets = len(members) == sum(len(search.unsolved_indices) for search in searches)
    tolerances = scorer.tolerances if has_whole_targets and backend.has_warm_start else scorer.tolerances[-1:]
    for state in states:
        state.unsolved_count -= 1
    complete = [search for search in searches if not search.get_state(candidate_index).unsolved_count]

    path = RegularizationPath(backend, gram, problems, C_grid)
    undecided = complete
    for stage, tolerance in enumerate(tolerances):
        if stage == 0:
            solved = path.solve_grid(tolerance, keep_solutions=len(tolerances) > 1)
        else:
            is_active = np.zeros((len(members), len(C_grid)), bool)
            for row, (search, _), state, location in zip(is_active, members, states, locations, strict=True):
                if search in undecided:  # tighter fits matter only where a decision could still change
                    distances = np.abs(state.values[state.contenders, *location]).min(axis=1)
                    row[state.contenders] = distances < _MAX_ERROR_SHARE * tolerances[stage - 1]
            solved = path.refine_solutions(tolerance, is_active)
        for grid_index, indices, solutions in solved:
            all_values = read_decision_values(backend, solutions, held_out[indices])
            for position, values in zip(indices, all_values, strict=True):
                search, index = members[position]
                search.store_values(candidate_index, grid_index, index, values)
        undecided = [
            search for search in undecided if search.prune_grid(candidate_index, tolerance, backend.plan.jobs)
        ]
        if not undecided:
            break
    for search in complete:
        search.finish_candidate(candidate_index)
