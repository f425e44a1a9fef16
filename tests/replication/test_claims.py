from dataclasses import replace

import numpy as np
import pytest

from probtext.replication import paper
from probtext.replication.claims import evaluate_claims
from probtext.replication.scope import detect_replication
from tests.report.runs import ALL_KERNELS, GRID, create_record, create_results, create_summary

KERNELS = {label: create_record(label) for label in ALL_KERNELS}


def list_verdicts(results):
    return [verdict for _, verdict in evaluate_claims(detect_replication(create_summary(results)))]


def list_outcomes(**settings):
    return [verdict.outcome for verdict in list_verdicts(create_results(kernels=ALL_KERNELS, **settings))]


def compute_claimed_f1(label, topic):
    kernel = KERNELS[label]
    f1 = {"linear": 62, "pk": 62}.get(kernel.name, 70)
    if kernel.name in ("k1", "k2"):
        f1 -= {"k1": 40, "k2": 20}[kernel.name] * abs(kernel.parameters["p"] - 0.7)
    if kernel.name == "k2" and kernel.parameters["weighting"] == "idf":
        f1 += 6 if topic in ("E14", "E31") else 2
    return f1


def shift_f1(points, predicate):
    return lambda label, topic: compute_claimed_f1(label, topic) + points * predicate(label, topic)


def test_every_claim_holds_for_scores_that_follow_the_paper():
    assert list_outcomes(true_f1=compute_claimed_f1, chosen_c=[10] * 20 + [300]) == ["holds"] * 7


@pytest.mark.parametrize(
    ("claim", "settings"),
    [
        (1, {"true_f1": shift_f1(16, lambda k, t: (k, t) == ("linear", "E13"))}),
        (2, {"true_f1": shift_f1(20, lambda k, t: k == "k2(p=0.1)")}),
        (3, {"true_f1": shift_f1(-30, lambda k, t: k == "k2(p=0.1)")}),
        (3, {"true_f1": shift_f1(3, lambda k, t: k.startswith("k1"))}),
        (4, {"true_f1": shift_f1(20, lambda k, t: (k, t) == ("pk(p=0.9)", "E21"))}),
        (5, {"true_f1": shift_f1(-8, lambda k, t: "idf" in k)}),
        (5, {"true_f1": shift_f1(-6, lambda k, t: "idf" in k and t in ("E14", "E31"))}),
        (6, {"true_f1": shift_f1(8, lambda k, t: k == "gaussian(gamma=2.0)")}),
        (7, {"chosen_c": (0.3, 10, 300)}),
    ],
)
def test_each_claim_can_fail(claim, settings):
    assert list_outcomes(**settings)[claim - 1] == "does not hold"


def test_noise_gives_cannot_tell():
    rng = np.random.default_rng(0)
    trials = np.array([list_outcomes(noise=5, chosen_c=GRID, rng=rng) for _ in range(30)])
    assert (trials == "cannot tell").mean(axis=0).min() >= 0.9


def test_insignificant_difference_is_not_a_match():
    def compute_equal_f1(label, topic):
        return 70 - 60 * (label == "k1(p=0.1)")

    close, noisy = (
        list_outcomes(true_f1=compute_equal_f1, noise=0.2),
        list_outcomes(true_f1=compute_equal_f1, noise=6),
    )
    assert [close[2], close[5]] == ["holds"] * 2
    assert [noisy[2], noisy[5]] == ["cannot tell"] * 2


def test_the_best_kernel_is_chosen_without_the_held_out_scores():
    results = create_results(
        true_f1=lambda k, t: {"gaussian(gamma=0.5)": 90, "gaussian(gamma=1.0)": 60}.get(k, 70), noise=0
    )
    choices = [
        replace(c, inner_scores=(99,) * 7) if c.kernel == "gaussian(gamma=1.0)" else c
        for c in results.choices
    ]
    results = replace(results, choices=choices)
    assert [row.entries[1].value for row in list_verdicts(results)[0].evidence.rows] == ["-10.00"] * 9


@pytest.mark.parametrize(
    ("results", "claim", "expected_text"),
    [
        (create_results(topics=paper.TOPICS[:-1]), 1, "lacks E71"),
        (create_results(), 2, "lacks k1(p=0.1)"),
        (create_results(kernels=["k2(p=0.5)"]), 5, "lacks k2(p=0.5, weighting=idf)"),
        (
            replace(create_results(), scores=create_results().scores[:-1]),
            6,
            "not finished k2(p=0.5, weighting=idf) on E71",
        ),
        (replace(create_results(), choices=[]), 1, "lacks the inner F1"),
        (create_results(C=[1, 10, 100]), 7, "past both ends"),
    ],
)
def test_missing_results_give_cannot_tell(results, claim, expected_text):
    verdict = list_verdicts(results)[claim - 1]
    assert (verdict.outcome, verdict.evidence) == ("cannot tell", None)
    assert expected_text in verdict.reason


def test_five_tied_differences_decide_no_claim():
    assert list_outcomes(true_f1=compute_claimed_f1, noise=0)[:6] == ["cannot tell"] * 6


@pytest.mark.parametrize(("C", "expected"), [(10, "holds"), (300, "does not hold")])
def test_unanimous_choices_of_c_decide_their_claim(C, expected):
    assert list_outcomes(chosen_c=[C])[6] == expected


def test_stand_ins_take_the_positions_of_the_papers_topics():
    paper_topics = dict(zip(paper.STAND_IN_TOPICS, paper.TOPICS, strict=True))
    results = create_results(
        kernels=ALL_KERNELS,
        topics=sorted(paper.STAND_IN_TOPICS),
        true_f1=lambda kernel, topic: compute_claimed_f1(kernel, paper_topics[topic]),
        chosen_c=[10] * 20 + [300],
    )
    evaluated = evaluate_claims(detect_replication(create_summary(results)))
    assert [verdict.outcome for _, verdict in evaluated] == ["holds"] * 7
    claim, verdict = evaluated[4]
    assert "stand-ins, C33 and E41" in claim.statement and "more on C33 and E41" in claim.rule
    assert float(verdict.evidence.rows[1].entries[1].value) == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("key", ["tune", "features"])
def test_kernels_that_the_paper_lacks_are_not_candidates(key):
    other = "gaussian(gamma=3.0)"
    results = create_results(kernels=[*paper.KERNELS, other], true_f1=lambda k, t: 70 + 20 * (k == other))
    assert list_verdicts(results)[0].outcome == "holds"
    results.manifest.kernels[-1].parameters[key] = {}
    assert list_verdicts(results)[0].outcome == "cannot tell"
