"""The kernels that `train` compares. Each stage varies one property of the best kernel so far."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from probtext.backends.descent.keywords import KeywordSum
from probtext.datasets.dataset import Dataset
from probtext.features.settings import FeatureSettings
from probtext.kernels import K2, BaseKernel, Gaussian, Hellinger, Intersection, Kernel, Linear, Sum
from probtext.kernels.vector import has_explicit_features

WORDS = FeatureSettings()
BIGRAMS = FeatureSettings(ngram_range=(1, 2))
# On a long document this view also gives more weight to the start, which tends to name the topic.
CHARACTERS = FeatureSettings(analyzer="char_wb", ngram_range=(1, 5), max_characters=300)
LONG_CHARACTERS = FeatureSettings(analyzer="char_wb", ngram_range=(1, 5), max_characters=1000)
VIEW_LABELS = {
    WORDS: "words",
    BIGRAMS: "bigrams",
    CHARACTERS: "characters",
    LONG_CHARACTERS: "long characters",
}

MIN_DOCUMENTS_TO_COMPARE = 50  # with fewer, the differences between lexical kernels are noise
_MAX_TOPICS_FOR_NONLINEAR = 200
_MIN_LONG_ENTRY_RATIO = 1.2  # of LONG_CHARACTERS to CHARACTERS
_MAX_LONG_ENTRIES = 50_000_000
_EMBEDDING_WEIGHTS, _EMBEDDING_STEP = (0.5, 0.25, 0.75), 0.125
_NONLINEAR_PENALTY = 0.25  # points of F1: such a model predicts more slowly
_EMBEDDING_BONUS = 0.01  # decides a tie


class Stage(NamedTuple):
    list_kernels: Callable[[BaseKernel], list[BaseKernel]]  # from the best kernel so far
    C_count: int  # values of the grid to try, from the best so far upwards


class SearchSpace(NamedTuple):
    kernels: list[BaseKernel]  # each is tried at every C
    stages: list[Stage]
    get_bonus: Callable[[BaseKernel], float]  # added to a candidate's score when candidates are ranked

    def list_largest_kernels(self) -> list[BaseKernel]:
        """The candidates if the last of each stage were to win. They stand for all in memory estimates."""
        kernels = list(self.kernels)
        for stage in self.stages:
            kernels += stage.list_kernels(kernels[-1])
        return kernels


def create_search_space(
    dataset: Dataset, kernels: list[BaseKernel] | None, embeddings: str | None, can_use_gram: bool
) -> SearchSpace:
    """`kernels` is None for the defaults. Without `can_use_gram`, all kernels that this adds are linear."""
    stages = _list_embedding_stages(embeddings, can_use_gram) if embeddings else []
    if kernels:
        return SearchSpace(
            [each for kernel in kernels for each in kernel.list_candidates()],
            stages,
            _compute_embedding_bonus,
        )
    views = [view for view in (WORDS, BIGRAMS, CHARACTERS) if view.view_name in dataset.views]
    if len(dataset) >= MIN_DOCUMENTS_TO_COMPARE:
        stages[:0] = _list_lexical_stages(dataset, can_use_gram)
    return SearchSpace([_sum_views(Linear(), dict.fromkeys(views, 1))], stages, _compute_default_bonus)


def _list_lexical_stages(dataset: Dataset, can_use_gram: bool) -> list[Stage]:
    stages = [Stage(lambda best: [_replace_formula(best, Hellinger(weighting="idf"))], 2)]
    if all(view.view_name in dataset.views for view in VIEW_LABELS):
        weightings = [{WORDS: 3, BIGRAMS: 1, CHARACTERS: 1}, {WORDS: 1, BIGRAMS: 2, CHARACTERS: 2}]
        short_count, long_count = (
            dataset.views[view.view_name].matrix.size for view in (CHARACTERS, LONG_CHARACTERS)
        )
        if _MIN_LONG_ENTRY_RATIO * short_count < long_count <= _MAX_LONG_ENTRIES:
            weightings.append({WORDS: 1, BIGRAMS: 1, LONG_CHARACTERS: 2})
        stages.append(Stage(lambda best: [_sum_views(best.get_parts()[0], each) for each in weightings], 1))
    if max(map(len, dataset.topics)) > 1:  # with one topic for each document, keywords lose
        stages.append(Stage(lambda best: [_add_keywords(best)], 1))
    if can_use_gram and len(dataset.topic_counts) <= _MAX_TOPICS_FOR_NONLINEAR:
        formulas = [Intersection(weighting="idf"), K2(p=0.5, weighting="idf")]
        stages.append(Stage(lambda best: [_replace_formula(best, formula) for formula in formulas], 2))
    return stages


def _sum_views(formula: Kernel, shares: Mapping[FeatureSettings, float]) -> BaseKernel:
    """`formula` on each view, with weights in proportion to `shares` that sum to 1."""
    parts = [formula.replace({"features": view}) for view in shares]
    if len(parts) == 1:
        return parts[0]
    weights = [share / sum(shares.values()) for share in shares.values()]
    terms = " + ".join(f"{w:.2g} {VIEW_LABELS[view]}" for view, w in zip(shares, weights, strict=True))
    return Sum.parse({"kernels": parts, "weights": weights, "label": f"{formula.name}({terms})"})


def _replace_formula(kernel: BaseKernel, formula: Kernel) -> BaseKernel:
    views = [part.feature_settings for part in kernel.get_parts()]
    return _sum_views(
        formula, dict(zip(views, (weight for _, weight in kernel.iterate_summands()), strict=True))
    )


def _add_keywords(kernel: BaseKernel) -> BaseKernel:
    return KeywordSum.parse({"kernels": [kernel], "label": kernel.label})


def _list_embedding_stages(embeddings: str, can_use_gram: bool) -> list[Stage]:
    """A coarse grid of weights, and then the two weights beside the best."""
    dense = (Gaussian if can_use_gram else Linear)(features=FeatureSettings(embeddings=embeddings))

    def refine_weight(best: BaseKernel) -> list[BaseKernel]:
        if not (isinstance(best, Sum) and best.kernels[-1] is dense):
            return [_add_embeddings(best, dense, _EMBEDDING_STEP)]
        weights = [best.get_weights()[-1] + step for step in (-_EMBEDDING_STEP, _EMBEDDING_STEP)]
        return [_create_weighted_sum(type(best), best.kernels[0], dense, weight) for weight in weights]

    return [
        Stage(lambda best: [_add_embeddings(best, dense, weight) for weight in _EMBEDDING_WEIGHTS], 2),
        Stage(refine_weight, 1),
    ]


def _add_embeddings(kernel: BaseKernel, dense: Kernel, weight: float) -> Sum:
    if isinstance(kernel, KeywordSum):
        return _create_weighted_sum(KeywordSum, kernel.kernels[0], dense, weight)
    return _create_weighted_sum(Sum, kernel, dense, weight)


def _create_weighted_sum(sum_class: type[Sum], lexical: BaseKernel, dense: Kernel, weight: float) -> Sum:
    label = f"{1 - weight:g} {lexical.label} + {weight:g} {dense.name}(embeddings)"
    return sum_class.parse({"kernels": [lexical, dense], "weights": [1 - weight, weight], "label": label})


def _compute_embedding_bonus(kernel: BaseKernel) -> float:
    return _EMBEDDING_BONUS * any(part.feature_settings.is_dense for part in kernel.get_parts())


def _compute_default_bonus(kernel: BaseKernel) -> float:
    return _compute_embedding_bonus(kernel) - _NONLINEAR_PENALTY * (
        not has_explicit_features(kernel.get_parts()[0])
    )
