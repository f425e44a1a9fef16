"""How a claim is judged.

A claim is a few quantities, each with the range in which the paper puts it. It holds when every
quantity's interval lies in its range, and does not hold when one interval lies wholly outside.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from probtext.arrays import Doubles
from probtext.metrics.significance import ALPHA, Estimate, estimate_from_folds, estimate_unanimous_share
from probtext.report.blocks import Entry, Row, Table
from probtext.report.overview import format_interval_end


class Outcome(StrEnum):
    HOLDS = "holds"
    DOES_NOT_HOLD = "does not hold"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    fold_values: Doubles
    claimed_range: tuple[float, float] = (0, math.inf)  # an interval outside it contradicts the claim
    confirming_range: tuple[float, float] | None = None  # one inside confirms it; `claimed_range` by default
    trial_count: int = 0  # for a percentage of yes/no outcomes, how many of them count as independent

    def compute_estimate(self, outer_folds: int, alpha: float) -> Estimate:
        if self.trial_count and set(self.fold_values) in ({0}, {100}):
            return estimate_unanimous_share(float(self.fold_values[0]), self.trial_count, alpha)
        return estimate_from_folds(self.fold_values, outer_folds, alpha)

    def is_confirmed_by(self, low: float, high: float) -> bool:
        range_low, range_high = self.confirming_range or self.claimed_range
        return range_low < low and high < range_high

    def is_contradicted_by(self, low: float, high: float) -> bool:
        return high < self.claimed_range[0] or low > self.claimed_range[1]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str
    evidence: Table | None = None


def evaluate_quantities(quantities: Sequence[Quantity], outer_folds: int, heading: str) -> Verdict:
    # One quantity is enough to contradict a claim, so they share that error rate. All must confirm it.
    alphas = list(dict.fromkeys([ALPHA, ALPHA / len(quantities)]))
    outcomes, rows, favourable_count = {}, [], 0
    for quantity in quantities:
        estimates = [quantity.compute_estimate(outer_folds, alpha) for alpha in alphas]
        estimate, widest = estimates[0], estimates[-1]
        if quantity.is_contradicted_by(widest.low, widest.high):
            outcome = Outcome.DOES_NOT_HOLD
        elif quantity.is_confirmed_by(estimate.low, estimate.high):
            outcome = Outcome.HOLDS
        else:
            outcome = Outcome.CANNOT_TELL
        outcomes[quantity.name] = outcome
        favourable_count += quantity.is_confirmed_by(estimate.mean, estimate.mean)
        texts = [outcome, f"{estimate.mean:z.2f}", *map(_format_interval, estimates)]
        rows.append(Row(quantity.name, [Entry(text) for text in texts]))

    columns = ["verdict", "mean", *(f"{100 * (1 - alpha):.3g}% interval" for alpha in alphas)]
    evidence = Table("", heading, columns, rows)
    if contradicting := [name for name, outcome in outcomes.items() if outcome is Outcome.DOES_NOT_HOLD]:
        return Verdict(Outcome.DOES_NOT_HOLD, f"Contradicted by: {'; '.join(contradicting)}.", evidence)
    if Outcome.CANNOT_TELL in outcomes.values():
        reason = f"The intervals leave it open. Means on the claim's side: {favourable_count} of {len(rows)}."
        return Verdict(Outcome.CANNOT_TELL, reason, evidence)
    return Verdict(Outcome.HOLDS, "Every interval is where the claim puts it.", evidence)


def _format_interval(estimate: Estimate) -> str:
    if not estimate.is_bounded:
        return "unbounded: the folds tie"
    return f"{format_interval_end(estimate.low)} to {format_interval_end(estimate.high)}"
