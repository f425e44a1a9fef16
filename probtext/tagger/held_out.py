"""The best trial's held-out decision values, and the choice of competition, which needs no further fit."""

from dataclasses import dataclass

import numpy as np

from probtext.arrays import Doubles, Floats, Indices, Mask
from probtext.model_selection.decision import Scores
from probtext.model_selection.scorers import DecisionRuleScorer, RuleScore
from probtext.tagger.competition import compute_penalties

_COMPETITION_WEIGHT = 0.2


def select_competition_weight(scores: dict[float, RuleScore]) -> float:
    """The best, and the first among equals."""
    return max(scores, key=lambda weight: scores[weight].value)


@dataclass(frozen=True, eq=False)
class HeldOutValues:
    """The matrices are [document, topic], one fold after another."""

    values: Floats
    labels: Mask
    rows: Indices  # each document's index in the corpus
    fold_starts: Indices
    scorer: DecisionRuleScorer

    def score_competition(self) -> dict[float, RuleScore]:
        """By weight. It is empty unless a document can have several topics."""
        if self.scorer.topics_per_document == "exactly one" or self.labels.shape[1] == 1:
            return {}
        values = self._adjust_values(_COMPETITION_WEIGHT)
        return {_COMPETITION_WEIGHT: self.scorer.score_candidate(values, self.labels, self.fold_starts, 0.0)}

    def compute_scores(self, competition_weight: float, thresholds: Doubles, document_count: int) -> Floats:
        """The adjusted values less `thresholds`, in corpus order. A document in no fold has NaN."""
        scores = np.full((document_count, len(thresholds)), np.nan, np.float32)
        scores[self.rows] = self._adjust_values(competition_weight) - thresholds.astype(np.float32)
        return scores

    def _adjust_values(self, competition_weight: float) -> Scores:
        return self.values - compute_penalties(self.values, competition_weight)
