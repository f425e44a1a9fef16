"""Competition between a document's topics: the higher its best decision value, the higher every threshold."""

from typing import Annotated

from pydantic import Field

from probtext.arrays import Doubles
from probtext.model_selection.decision import Scores
from probtext.settings import Settings


def compute_penalties(values: Scores, weight: float) -> Scores:
    """[document, 1]: the amount to subtract from each document's decision `values`."""
    penalties: Scores = weight * values.max(axis=1, keepdims=True).clip(-1, 1)
    return penalties


class Competition(Settings):
    weight: float = Field(gt=0, le=1)
    thresholds: list[Annotated[float, Field(ge=-1e6, le=1e6)]]  # by topic

    def adjust_scores(self, scores: Doubles) -> Doubles:
        """`scores` is the decision values less `thresholds`."""
        return scores - compute_penalties(scores + self.thresholds, self.weight)
