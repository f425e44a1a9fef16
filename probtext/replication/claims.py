"""The paper's seven claims, and the quantities that each is judged by."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from probtext.arrays import Doubles
from probtext.experiment.manifest import KernelRecord
from probtext.replication import paper
from probtext.replication.scope import Replication
from probtext.replication.verdicts import Outcome, Quantity, Verdict, evaluate_quantities
from probtext.report.wording import format_cells, format_names

MARGIN = 1.0  # F1 points: results closer than this match

_SWEPT_P = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
_UNIFORM_SWEEPS = [f"{name}(p={p})" for name in ("k1", "k2") for p in _SWEPT_P]
_GAUSSIANS = ["gaussian(gamma=0.5)", "gaussian(gamma=1.0)"]  # the two that the paper found best
_IDF_K2 = ["k2(p=0.3, weighting=idf)", "k2(p=0.5, weighting=idf)"]
_OTHER_FAMILIES = ("linear", "gaussian", "k1", "k2")  # the paper's, except pk
_IDF_TOPICS = ("E14", "E31")  # where the paper found idf most useful

Kernels = Sequence[KernelRecord]


@dataclass(frozen=True)
class Claim:
    statement: str
    rule: str
    required_kernels: Sequence[str]
    measure_quantities: Callable[[Replication], list[Quantity]]


class _MissingResultsError(Exception):
    """The run lacks something that a claim is about."""


def evaluate_claims(replication: Replication) -> list[tuple[Claim, Verdict]]:
    return [(_adapt_claim(claim, replication), _evaluate_claim(claim, replication)) for claim in CLAIMS]


def _adapt_claim(claim: Claim, replication: Replication) -> Claim:
    """Name the stand-ins in place of the paper's topics."""
    if not replication.has_stand_ins:
        return claim
    original, stand_ins = " and ".join(_IDF_TOPICS), " and ".join(map(replication.get_topic, _IDF_TOPICS))
    return replace(
        claim,
        statement=claim.statement.replace(original, f"{original} (here their stand-ins, {stand_ins})"),
        rule=claim.rule.replace(original, stand_ins),
    )


def _evaluate_claim(claim: Claim, replication: Replication) -> Verdict:
    try:
        _require_kernels(replication, claim.required_kernels)
        quantities = claim.measure_quantities(replication)
    except _MissingResultsError as error:
        return Verdict(Outcome.CANNOT_TELL, str(error))
    return evaluate_quantities(quantities, replication.summary.outer_folds, replication.description)


def _require_kernels(replication: Replication, kernels: Sequence[str]) -> None:
    summary, topics = replication.summary, replication.topics
    if absent := [topic for topic in topics if topic not in summary.corpus.topic_counts]:
        raise _MissingResultsError(
            f"It is about the paper's nine topics, and the run lacks {format_names(absent, limit=9)}."
        )
    if absent := [kernel for kernel in kernels if kernel not in summary.kernels]:
        raise _MissingResultsError(f"The run lacks {format_names(absent)}.")
    if unfinished := [(k, topic) for k in kernels for topic in topics if (k, topic) not in summary.cells]:
        raise _MissingResultsError(f"The run has not finished {format_cells(unfinished)}.")


def _select_f1(
    replication: Replication, kernels: Kernels, topics: Sequence[str] = (), is_worst: bool = False
) -> Doubles:
    """Each fold's held-out F1 of the kernel with the best inner F1, averaged over `topics` or all nine."""
    summary, labels = replication.summary, [kernel.label for kernel in kernels]
    if not labels:
        raise _MissingResultsError("The run has other kernels under the labels of the paper's.")
    _require_kernels(replication, labels)
    f1_by_topic = []
    for topic in topics or replication.topics:
        if any((label, topic) not in summary.choices for label in labels):
            raise _MissingResultsError(
                "The run directory lacks the inner F1 that selects the best kernel: choices.csv or cells."
            )
        inner_f1 = np.array(
            [[max(c.inner_scores) for c in summary.choices[label, topic]] for label in labels]
        )
        selected = inner_f1.argmin(axis=0) if is_worst else inner_f1.argmax(axis=0)
        f1_by_topic.append([summary.fold_scores[labels[i], topic][fold] for fold, i in enumerate(selected)])
    return np.asarray(np.mean(f1_by_topic, axis=0))


def _compute_difference(
    replication: Replication, kernels: Kernels, others: Kernels, topics: Sequence[str] = ()
) -> Doubles:
    return _select_f1(replication, kernels, topics) - _select_f1(replication, others, topics)


def _compare_by_topic(
    replication: Replication, name: str, kernels: Kernels, others: Kernels
) -> list[Quantity]:
    return [
        Quantity(f"{name}, {topic}", _compute_difference(replication, kernels, others, [topic]))
        for topic in replication.topics
    ]


def _measure_gaussian_gain(replication: Replication) -> list[Quantity]:
    gaussians, linear = replication.list_family("gaussian"), replication.list_family("linear")
    return _compare_by_topic(replication, "best gaussian − linear", gaussians, linear)


def _measure_p_range_gain(replication: Replication) -> list[Quantity]:
    quantities = []
    for name in ("k1", "k2"):
        sweep = replication.list_family(name, "uniform")
        inside = [kernel for kernel in sweep if 0.5 <= kernel.parameters["p"] <= 0.8]
        difference = _compute_difference(replication, inside, [k for k in sweep if k not in inside])
        quantities.append(Quantity(f"{name}, best p inside − best p outside", difference))
    return quantities


def _measure_p_sensitivity(replication: Replication) -> list[Quantity]:
    k1, k2 = (
        [k for k in replication.list_family(name) if k.label in _UNIFORM_SWEEPS] for name in ("k1", "k2")
    )
    k1_spread, k2_spread = (
        _select_f1(replication, sweep) - _select_f1(replication, sweep, is_worst=True) for sweep in (k1, k2)
    )
    return [
        Quantity("k1's spread over p − k2's", k1_spread - k2_spread),
        Quantity("best k1 − best k2", _compute_difference(replication, k1, k2), (0, 0), (-MARGIN, MARGIN)),
    ]


def _measure_pk_loss(replication: Replication) -> list[Quantity]:
    others = [kernel for name in _OTHER_FAMILIES for kernel in replication.list_family(name)]
    return _compare_by_topic(replication, "best other − best pk", others, replication.list_family("pk"))


def _measure_idf_gain(replication: Replication) -> list[Quantity]:
    sweeps = [replication.list_family("k2", weighting) for weighting in ("idf", "uniform")]
    shared_p = set.intersection(*({kernel.parameters["p"] for kernel in sweep} for sweep in sweeps))
    idf, uniform = ([kernel for kernel in sweep if kernel.parameters["p"] in shared_p] for sweep in sweeps)
    named_topics = [replication.get_topic(topic) for topic in _IDF_TOPICS]
    other_topics = [topic for topic in replication.topics if topic not in named_topics]
    named_gain, other_gain = (
        _compute_difference(replication, idf, uniform, topics) for topics in (named_topics, other_topics)
    )
    return [
        Quantity("best idf k2 − best uniform k2", _compute_difference(replication, idf, uniform)),
        Quantity(f"that gain on {' and '.join(named_topics)} − on the rest", named_gain - other_gain),
    ]


def _measure_idf_k2_gain(replication: Replication) -> list[Quantity]:
    idf_k2, gaussians = replication.list_family("k2", "idf"), replication.list_family("gaussian")
    difference = _compute_difference(replication, idf_k2, gaussians)
    return [Quantity("best idf k2 − best gaussian", difference, (-MARGIN, math.inf))]


def _measure_c_range_share(replication: Replication) -> list[Quantity]:
    grid = replication.summary.grid
    if not (grid[0] < 1 and grid[-1] > 100):
        raise _MissingResultsError("The grid of C does not reach past both ends of [1, 100].")
    cells = [replication.summary.cells[k, topic] for k in paper.KERNELS for topic in replication.topics]
    share = 100 * np.mean([[1 <= score.C <= 100 for score in cell.folds] for cell in cells], axis=0)
    chance_share = 100 * sum(1 <= C <= 100 for C in grid) / len(grid)
    name = f"% of choices in [1, 100] (by chance, {chance_share:.0f})"
    # Kernels choose alike on one topic and fold, so together they count as one trial.
    trial_count = len(replication.topics) * replication.summary.outer_folds
    return [Quantity(name, share, (50, math.inf), (max(50, chance_share), math.inf), trial_count)]


CLAIMS = (
    Claim(
        "linear is always worse than the best gaussian",
        "The best gaussian leads linear in F1 on each of the nine topics.",
        ["linear", *_GAUSSIANS],
        _measure_gaussian_gain,
    ),
    Claim(
        "The best uniform p lies in [0.5, 0.8]",
        "For k1 and for k2, the best p inside the range leads the best p outside it in macro F1.",
        _UNIFORM_SWEEPS,
        _measure_p_range_gain,
    ),
    Claim(
        "k1 is more sensitive to p than k2; their best results match",
        "Macro F1 falls further from the best p to the worst for k1 than for k2. "
        f"Their best results are within {MARGIN:g} point, and do not differ significantly.",
        _UNIFORM_SWEEPS,
        _measure_p_sensitivity,
    ),
    Claim(
        "pk is worse than another kernel on every topic",
        "The best of linear, gaussian, k1 and k2 leads the best pk in F1 on each of the nine topics.",
        paper.KERNELS,
        _measure_pk_loss,
    ),
    Claim(
        "idf weighting helps k2, most on E14 and E31",
        "Over the p run in both weightings, idf leads uniform in macro F1, "
        "and by more on E14 and E31 than on the other seven topics.",
        ["k2(p=0.5)", "k2(p=0.5, weighting=idf)"],
        _measure_idf_gain,
    ),
    Claim(
        "idf-weighted k2 matches or beats the gaussian baseline",
        "In macro F1 the best idf-weighted k2 leads the best gaussian, "
        f"or trails it by under {MARGIN:g} point.",
        [*_IDF_K2, *_GAUSSIANS],
        _measure_idf_k2_gain,
    ),
    Claim(
        "The best C lies mostly in [1, 100]",
        "Table 2's kernels choose such a C in over half of their folds, "
        "and more often than a random choice from the grid would. Under half contradicts it.",
        paper.KERNELS,
        _measure_c_range_share,
    ),
)
