"""Cross-validating the candidates of `train`, on a whole corpus or on a sample of its problems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from probtext.arrays import Floats, Mask
from probtext.kernels import BaseKernel
from probtext.model_selection.decision import infer_topics_per_document
from probtext.model_selection.gram_cache import GramCache
from probtext.model_selection.scorers import DecisionRuleScorer, RuleScore
from probtext.model_selection.search import Target, Trial, search_grid
from probtext.model_selection.splitters import SharedSplitter, Split, sample_stratified
from probtext.tagger.candidates import SearchSpace
from probtext.tagger.held_out import HeldOutValues
from probtext.tagger.settings import TrainingSettings

# Below this, each fold takes its idf from the other folds. Above it, all folds share one Gram matrix.
SMALL_DOCUMENT_COUNT = 2000
SAMPLE_CELLS = 3_000_000  # documents times topics times folds
_MAX_SAMPLE_DOCUMENTS, _MAX_SAMPLE_TOPICS = 50_000, 128
_NAME_WEIGHTS = (2.0, 4.0)

type NameValues = Callable[[BaseKernel], Floats]  # K(document, topic name), as [document, topic]


@dataclass(frozen=True, eq=False)
class TaggerTrial(Trial[RuleScore]):
    name_weight: float  # the fixed coefficient of each topic's name

    @property
    def label(self) -> str:
        return f"{self.kernel.label}, with names" if self.name_weight else self.kernel.label


class CrossValidation:
    """Collects trials on one set of folds, and keeps the held-out values of the best."""

    def __init__(
        self,
        grams: GramCache,
        labels: Mask,
        settings: TrainingSettings,
        space: SearchSpace,
        name_values: NameValues | None,
        sampled_fold_count: int | None = None,
    ) -> None:
        splitter = SharedSplitter(settings.folds, settings.seed, grams.dataset.duplicate_groups)
        folds = splitter.split(labels, np.ones(len(labels), bool))[:sampled_fold_count]
        is_small = len(labels) < SMALL_DOCUMENT_COUNT
        self._grams, self._space, self._name_values = grams, space, name_values
        self._target = Target(labels, [Split(~fold, fold, ~fold if is_small else None) for fold in folds])
        self._scorer = DecisionRuleScorer(infer_topics_per_document(labels), is_nested=not sampled_fold_count)
        self._best_values = np.empty(0, np.float32)
        self.trials: list[TaggerTrial] = []

    def rank_trials(self) -> list[TaggerTrial]:
        """The best first. Equal trials keep the order in which they ran."""

        def get_key(trial: TaggerTrial) -> tuple[float, float]:  # the sum alone could round to a tie
            return trial.score.value + self._space.get_bonus(trial.kernel), trial.score.value

        return sorted(self.trials, key=get_key, reverse=True)

    def run_trials(
        self,
        kernels: Sequence[BaseKernel],
        C_grid: Sequence[float],
        advance: Callable[[float], None],
        name_weight: float = 0.0,
    ) -> None:
        """`kernels` must have the same bonus, and be just one with a `name_weight`.

        The shares passed to `advance` add up to 1.
        """
        target = self._target
        if name_weight and self._name_values:
            target = replace(target, offsets=name_weight * self._name_values(*kernels))
        (result,) = search_grid(self._grams, kernels, C_grid, [target], self._scorer, advance)
        self.trials += [
            TaggerTrial(trial.kernel, trial.C, trial.score, name_weight) for trial in result.trials
        ]
        if self.rank_trials()[0].score is result.best.score:
            self._best_values = result.held_out_values

    def run_stages(self, C_grid: Sequence[float], advance: Callable[[float], None]) -> None:
        """Each stage, and the first kernels before them, passes a total of 1 to `advance`."""
        self.run_trials(self._space.kernels, C_grid, advance)
        for stage in self._space.stages:
            best = self.rank_trials()[0]
            self.run_trials(
                stage.list_kernels(best.kernel), C_grid[C_grid.index(best.C) :][: stage.C_count], advance
            )

    def select_name_weight(self, advance: Callable[[float], None]) -> float:
        """Raise the names' weight in the best trial while its score rises. `advance` gets a total of 1."""
        best = self.rank_trials()[0]
        weights = _NAME_WEIGHTS if self._name_values else ()
        remaining_share = 1.0
        for weight in weights:
            self.run_trials([best.kernel], [best.C], lambda share: advance(share / len(weights)), weight)
            remaining_share -= 1 / len(weights)
            if self.rank_trials()[0] is not self.trials[-1]:
                break
        advance(remaining_share)
        return self.rank_trials()[0].name_weight

    def get_held_out_values(self) -> HeldOutValues:
        """Those of the best trial."""
        folds = [np.flatnonzero(split.held_out) for split in self._target.splits]
        rows, fold_starts = np.concatenate(folds), np.cumsum([0, *map(len, folds[:-1])])
        return HeldOutValues(self._best_values, self._target.labels[rows], rows, fold_starts, self._scorer)


def create_sample_validation(
    grams: GramCache,
    labels: Mask,
    settings: TrainingSettings,
    space: SearchSpace,
    name_values: NameValues | None,
) -> CrossValidation:
    """About `SAMPLE_CELLS`: a stratified sample of documents, topics of every size, and the first folds."""
    dataset, (rows, columns) = grams.dataset, map(np.arange, labels.shape)
    if len(dataset) > _MAX_SAMPLE_DOCUMENTS:
        everything = np.ones(len(dataset), bool)
        rows = np.flatnonzero(sample_stratified(labels, everything, _MAX_SAMPLE_DOCUMENTS, settings.seed))
        dataset = dataset.select(rows)
    if len(columns) > _MAX_SAMPLE_TOPICS:
        ranks = ((np.arange(_MAX_SAMPLE_TOPICS) + 0.5) * len(columns) / _MAX_SAMPLE_TOPICS).astype(np.intp)
        columns = np.argsort(labels[rows].sum(axis=0), kind="stable")[ranks]
    cells, fold_count = np.ix_(rows, columns), max(1, round(SAMPLE_CELLS / len(rows) / len(columns)))
    sample_values = (lambda kernel: name_values(kernel)[cells]) if name_values else None
    return CrossValidation(
        GramCache(dataset, grams.backend), labels[cells], settings, space, sample_values, fold_count
    )
