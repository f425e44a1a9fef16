"""A trained tagger: an SVM for each topic, all on one kernel."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from scipy.sparse import csr_array

from probtext.arrays import Doubles
from probtext.errors import ProbtextError
from probtext.features.settings import FeatureSettings, TextSettings
from probtext.kernels import BaseKernel
from probtext.model_selection.calibration import Calibration
from probtext.model_selection.decision import TopicsPerDocument
from probtext.tagger.competition import Competition
from probtext.tagger.input_kinds import InputKind
from probtext.tagger.scoring import KeywordWeights, Scorer, TermWeights
from probtext.tagger.targets import TargetFormat
from probtext.tagger.views import FittedView

WORD_FEATURES = FeatureSettings()  # every model has this view: explanations show its terms


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A topic's score is Σ coefficient · K(document, support vector) + offset.

    Its keywords add to that, and `competition` adjusts it.
    """

    text: TextSettings
    input_kinds: list[InputKind]
    kernel: BaseKernel
    C: float
    topics: list[str]
    topics_per_document: TopicsPerDocument
    training_document_count: int
    views: dict[FeatureSettings, FittedView]  # each with a row for each support vector
    support_ids: list[str]
    coefficients: csr_array  # [topic, support vector]
    offsets: Doubles  # by topic: the SVM's bias less the threshold
    calibration: Calibration | None  # None from a version 1 file
    expected_micro_f1: float
    expected_macro_f1: float
    target_format: TargetFormat
    competition: Competition | None = None
    keyword_weights: KeywordWeights = field(default_factory=dict)
    stored_weights: dict[int, TermWeights] = field(default_factory=dict)  # by linear part, from the file

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.kernel, self.views, self.coefficients, self.keyword_weights, self.stored_weights)

    def get_calibration(self) -> Calibration:
        if self.calibration is None:
            raise ProbtextError(
                "This model has no probabilities, because it was trained by probtext 0.1 (model file "
                "version 1). Train it again, or use its scores."
            )
        return self.calibration

    def relocate_encoder(self, source: str) -> Self:
        """A copy that loads its embedding model from `source`. The fingerprint must still match."""
        relocated = {
            settings: replace(view, encoder=view.encoder.model_copy(update={"source": source}))
            for settings, view in self.views.items()
            if view.encoder
        }
        if not relocated:
            raise ProbtextError("`embeddings` does not apply: this model was trained without embeddings.")
        return replace(self, views=self.views | relocated)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the scorer, which is derived data."""
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}
