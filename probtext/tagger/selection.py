"""Selecting a kernel, C and thresholds by cross-validation, and fitting them on all documents."""

from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import cast

import numpy as np

from probtext.arrays import Doubles, Floats, Mask
from probtext.backends.base import Backend
from probtext.backends.descent.backend import DescentBackend, create_descent_backend
from probtext.backends.descent.keywords import KeywordSum
from probtext.backends.descent.operators import DescentOperator
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import InsufficientMemoryError, Workload
from probtext.datasets.dataset import Dataset
from probtext.features.settings import FeatureSettings
from probtext.kernels import BaseKernel
from probtext.kernels.fitted import Fitting, list_feature_settings
from probtext.kernels.vector import has_explicit_features, split_summands
from probtext.metrics.confusion import ConfusionTable
from probtext.model_selection.gram_cache import GramCache
from probtext.model_selection.problems import list_problems
from probtext.model_selection.scorers import estimate_confusion
from probtext.model_selection.splitters import Split
from probtext.model_selection.training import BinaryModel, stack_coefficients, train_models
from probtext.progress import SILENT, Progress
from probtext.tagger.candidates import MIN_DOCUMENTS_TO_COMPARE, VIEW_LABELS, SearchSpace, create_search_space
from probtext.tagger.cross_validation import (
    SAMPLE_CELLS,
    SMALL_DOCUMENT_COUNT,
    CrossValidation,
    NameValues,
    TaggerTrial,
    create_sample_validation,
)
from probtext.tagger.held_out import select_competition_weight
from probtext.tagger.scoring import KeywordWeights
from probtext.tagger.settings import TrainingSettings
from probtext.tagger.topic_names import TopicNames

MAX_GRAM_DOCUMENTS = 15_000  # their Gram matrix takes 860M
_C_GRID = [3.0, 10.0, 30.0, 100.0, 300.0]
_SMALL_CORPUS_C_GRID = _C_GRID[2:]  # the smaller values underfit, and would win every tie
_MAX_FINALISTS = 3
_MAX_FINALIST_DEFICIT = 0.5  # points of F1 on the sample


@dataclass(frozen=True, eq=False)
class Selection:
    """A topic's score is Σ coefficient · K(document, support vector) + bias, adjusted, less the threshold."""

    kernel: BaseKernel
    C: float
    name_weight: float  # the coefficient of each topic's name
    competition_weight: float
    thresholds: Doubles  # [topic]
    models: list[BinaryModel]  # by topic, with term statistics from all documents
    keyword_weights: KeywordWeights
    # [document, topic], less the thresholds. NaN for a document that was never held out, and −inf where
    # the training part had no document of the topic.
    out_of_fold_scores: Floats
    expected: ConfusionTable  # each fold under the choices of the other folds
    trials: list[TaggerTrial]  # the best of each candidate that was cross-validated in full
    method: str


def list_training_views(settings: TrainingSettings) -> list[FeatureSettings]:
    views = list_feature_settings(settings.kernels) if settings.kernels else list(VIEW_LABELS)
    return [*views, FeatureSettings(embeddings=settings.embeddings)] if settings.embeddings else views


def select_and_fit(
    dataset: Dataset,
    labels: Mask,
    settings: TrainingSettings,
    resources: Resources,
    progress: Progress = SILENT,
    names: TopicNames | None = None,
) -> Selection:
    """`labels` is [document, topic]."""
    is_small = settings.kernels is None and len(dataset) < SMALL_DOCUMENT_COUNT
    C_grid = settings.C or (_SMALL_CORPUS_C_GRID if is_small else _C_GRID)
    task_bytes = labels.size * (4 * len(C_grid) + 48)  # held-out values at each C, names and the scorer
    space, backend = _plan_search(dataset, settings, task_bytes, resources, progress)
    grams = GramCache(dataset, backend)
    can_adjust = settings.kernels is None and len(dataset) >= MIN_DOCUMENTS_TO_COMPARE
    name_values = None
    if can_adjust and names and names.columns:
        name_values = partial(names.get_kernel_values, jobs=backend.plan.jobs)
    validation = _cross_validate(grams, labels, settings, space, name_values, C_grid, progress)
    ranking = validation.rank_trials()
    best, everything = ranking[0], np.ones(len(dataset), bool)
    offsets = best.name_weight * name_values(best.kernel) if name_values and best.name_weight else None
    problems = list_problems(labels, [Split(everything, ~everything)], offsets)
    with progress.task("Training", 1) as advance:
        models = train_models(grams, best.kernel, problems, [best.C] * len(problems), advance)
        keyword_weights = _compute_keyword_weights(grams, best.kernel, labels, models)
    if not isinstance(backend, DescentBackend) and (count := sum(not model.by_libsvm for model in models)):
        progress.note(
            f"libsvm's copy of the Gram matrix did not fit in memory for {count:,} topics. "
            "They keep the SVM of the search's solver, which has the same tolerance."
        )
    held_out = validation.get_held_out_values()
    scores = {0.0: best.score} | (held_out.score_competition() if can_adjust else {})
    competition_weight = select_competition_weight(scores)
    thresholds = scores[competition_weight].thresholds
    best_trials = {(trial.kernel.cache_key, trial.name_weight > 0): trial for trial in reversed(ranking)}
    return Selection(
        kernel=best.kernel.remove_keywords() if isinstance(best.kernel, KeywordSum) else best.kernel,
        C=best.C,
        name_weight=best.name_weight,
        competition_weight=competition_weight,
        thresholds=thresholds,
        models=models,
        keyword_weights=keyword_weights,
        out_of_fold_scores=held_out.compute_scores(competition_weight, thresholds, len(dataset)),
        expected=estimate_confusion([*(trial.score for trial in validation.trials), *scores.values()]),
        trials=[trial for trial in validation.trials if trial in best_trials.values()],
        method=_describe_method(backend, best.kernel),
    )


def _plan_search(
    dataset: Dataset, settings: TrainingSettings, task_bytes: int, resources: Resources, progress: Progress
) -> tuple[SearchSpace, Backend]:
    """A user's kernels get the paper's SVM, unless they are linear and the corpus is large."""
    space = create_search_space(dataset, settings.kernels, settings.embeddings, can_use_gram=True)
    is_large = len(dataset) > MAX_GRAM_DOCUMENTS
    if settings.kernels and not (is_large and all(map(has_explicit_features, space.kernels))):
        kernels = space.list_largest_kernels()
        problem_count = len(dataset.topic_counts) * (len(kernels) * settings.folds + 1)
        workload = Workload.from_kernels(dataset, kernels, problem_count=problem_count, task_bytes=task_bytes)
        return space, create_backend(workload, resources, progress)

    def plan_descent(space: SearchSpace) -> tuple[SearchSpace, Backend]:
        kernels = space.list_largest_kernels()
        return space, create_descent_backend(dataset, kernels, task_bytes, resources, progress)

    linear_space = create_search_space(dataset, settings.kernels, settings.embeddings, can_use_gram=False)
    linear_plan = plan_descent(linear_space)
    try:
        return linear_plan if is_large else plan_descent(space)
    except InsufficientMemoryError as error:
        progress.note(f"{error} That minimum includes a Gram matrix, so only linear kernels are compared.")
        return linear_plan


def _cross_validate(
    grams: GramCache,
    labels: Mask,
    settings: TrainingSettings,
    space: SearchSpace,
    name_values: NameValues | None,
    C_grid: list[float],
    progress: Progress,
) -> CrossValidation:
    validation = CrossValidation(grams, labels, settings, space, name_values)
    has_few_trials = not space.stages and len(space.kernels) * len(C_grid) <= _MAX_FINALISTS
    if has_few_trials or labels.size * settings.folds <= 2 * SAMPLE_CELLS:
        with progress.task("Cross-validating", 2 + len(space.stages)) as advance:
            validation.run_stages(C_grid, advance)
            validation.select_name_weight(advance)
        return validation
    sample = create_sample_validation(grams, labels, settings, space, name_values)
    with progress.task("Comparing candidates on a sample", 2 + len(space.stages)) as advance:
        sample.run_stages(C_grid, advance)
        finalists = _select_finalists(sample.rank_trials())
        name_weight = sample.select_name_weight(advance)
    del sample  # frees its Gram matrix
    with progress.task("Cross-validating", len(finalists)) as advance:
        for trial in finalists:
            validation.run_trials([trial.kernel], [trial.C], advance, name_weight)
    return validation


def _select_finalists(ranking: list[TaggerTrial]) -> list[TaggerTrial]:
    """The best trial, the best with another C, and the best with another kernel, if they are close."""
    best = ranking[0]
    ranking = [trial for trial in ranking if best.score.value - trial.score.value <= _MAX_FINALIST_DEFICIT]
    other_C = next((trial for trial in ranking if trial.C != best.C), best)
    other_kernel = next((trial for trial in ranking if trial.kernel is not best.kernel), best)
    return list(dict.fromkeys([best, other_C, other_kernel]))


def _compute_keyword_weights(
    grams: GramCache, kernel: BaseKernel, labels: Mask, models: list[BinaryModel]
) -> KeywordWeights:
    if not isinstance(kernel, KeywordSum):
        return {}
    with grams.acquire_gram(kernel, Fitting()) as operator:
        signs = 2 * labels.T.astype(np.int8) - 1
        return cast(DescentOperator, operator).compute_keyword_weights(
            signs, stack_coefficients(models, len(labels))
        )


def _describe_method(backend: Backend, kernel: BaseKernel) -> str:
    if not isinstance(backend, DescentBackend):
        return "the paper's SVM, by SMO on the Gram matrix"
    operator = " and ".join(compress(["explicit features", "the Gram matrix"], split_summands(kernel)))
    return f"a squared-hinge SVM, by coordinate descent on {operator}"
