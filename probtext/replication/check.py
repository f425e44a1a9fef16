"""Checking that a run's scores agree with the paper's Table 2, or with another run."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean

from probtext.errors import ProbtextError
from probtext.experiment.manifest import CellKey, Manifest
from probtext.experiment.scores import CellScores, FoldScore
from probtext.experiment.settings import ALL
from probtext.replication import paper
from probtext.replication.score_file import FoldKey, ScoreFile, format_cell_keys, format_kernel
from probtext.report.wording import format_count, format_names

SLACK = 4.0  # F1 points
EQUAL_FOLDS_PERCENT = 97
MEAN_TOLERANCE = 0.2  # F1 points
_ROUNDING_ERROR = 1e-9


@dataclass(frozen=True)
class KernelMeans:
    """One kernel's mean F1 on each side, over the topics that both have."""

    kernel: str
    topic_count: int
    ours: float
    theirs: float

    @property
    def difference(self) -> float:
        return self.ours - self.theirs


@dataclass(frozen=True)
class CheckResult:
    details: list[str]  # what was compared, and by which rule
    kernel_means: list[KernelMeans]
    violations: list[str]
    coverage: str  # how much of the other side was compared

    @property
    def agrees(self) -> bool:
        return not self.violations


def check_against_paper(run: ScoreFile, slack: float = SLACK, partial: bool = False) -> CheckResult:
    """The loose rule. It is two-sided, because scores that are too high indicate a leak."""
    if not 0 <= slack < math.inf:
        raise ProbtextError(f"`slack` should be a number of F1 points, 0 or more, not {slack}.")
    ours = _group_cells(run.scores)
    corpora = list(dict.fromkeys(key.corpus for key in ours if (key.kernel, key.topic) in paper.TABLE2))
    published = {
        CellKey(corpus, kernel, ALL, topic): score
        for corpus in corpora
        for (kernel, topic), score in paper.TABLE2.items()
    }
    published_folds = [(key, fold) for key in published for fold in range(paper.FOLD_COUNT)]
    _require_coverage(run, published_folds, "the paper's Table 2", partial)
    details = [
        f"Ours: {run.description}.",
        f"Theirs: the paper's Table 2, from RCV1 ({paper.STORY_COUNT:,} stories).",
    ]
    if manifest := run.manifest:
        records = [record for record in manifest.corpora if manifest.get_corpus_key(record) in corpora]
        if manifest.protocol != "paper" or any(record.test_documents for record in records):
            cause = (
                "has a test corpus"
                if manifest.protocol == "paper"
                else f"has the {manifest.protocol} protocol"
            )
            raise ProbtextError(
                f"Cannot compare {run.path} with the paper: the run {cause}. "
                "Only outer folds under `evaluation.protocol: paper` are comparable."
            )
        details += dict.fromkeys(paper.describe_relation(r.documents, r.topic_counts) for r in records)

    shared = {key: ours[key] for key in published if key in ours}
    violations = []
    for key, cell in shared.items():
        tolerance = slack + 2 * math.sqrt((cell.sd**2 + published[key].sd ** 2) / paper.FOLD_COUNT)
        violations += _check_difference(
            f"{format_kernel(key)} on {key.topic}", cell.f1, published[key].f1, tolerance
        )
    means = _compute_kernel_means(shared, {key: published[key].f1 for key in shared})
    # The slack was set for a mean over nine topics. A mean over fewer has a larger variance.
    complete_means = [mean for mean in means if mean.topic_count == len(paper.TOPICS)]
    for mean in complete_means:
        violations += _check_difference(f"{mean.kernel}, mean", mean.ours, mean.theirs, slack)

    details.append(
        f"Rule: with a slack of {slack:g} points, each cell is within the slack plus two standard errors, "
        "and each kernel's mean is within the slack. "
        "It guards against regressions and proves no reproduction."
    )
    if len(complete_means) < len(means):
        details.append("The rule for the mean is applied only to kernels that have all nine topics.")
    details += _describe_unshared_cells(ours, published)
    return CheckResult(details, means, violations, _describe_coverage(len(shared), len(published), "cell"))


def check_against_run(run: ScoreFile, other: ScoreFile, partial: bool = False) -> CheckResult:
    """The tight rule, for two runs on the same corpora and folds."""
    _require_coverage(run, other.scores, str(other.path), partial)
    if not partial:
        other.require_planned_folds()
    ours = {key: run.scores[key] for key in other.scores if key in run.scores}
    theirs = {key: other.scores[key] for key in ours}
    _require_same_folds(run, other, ours)

    unequal = [key[0] for key in ours if _get_counts(ours[key]) != _get_counts(theirs[key])]
    equal_count = len(ours) - len(unequal)
    violations = []
    if 100 * equal_count < EQUAL_FOLDS_PERCENT * len(ours):
        violations.append(
            f"tp, fp or fn differ in {format_count(len(unequal), 'fold')}: {format_cell_keys(unequal)}"
        )
    their_f1 = {key: cell.f1 for key, cell in _group_cells(theirs).items()}
    means = _compute_kernel_means(_group_cells(ours), their_f1)
    for mean in means:
        violations += _check_difference(f"{mean.kernel}, mean", mean.ours, mean.theirs, MEAN_TOLERANCE)

    details = [
        f"Ours: {run.description}.",
        "Theirs: the same file." if run.path.samefile(other.path) else f"Theirs: {other.description}.",
        f"Rule: {EQUAL_FOLDS_PERCENT}% of folds have equal tp, fp and fn, "
        f"and each kernel's mean F1 is within {MEAN_TOLERANCE}.",
        f"Equal counts in {equal_count:,} of {format_count(len(ours), 'fold')} "
        f"({equal_count / len(ours):.1%}).",
        *_describe_unshared_cells(_group_cells(run.scores), _group_cells(other.scores)),
    ]
    return CheckResult(details, means, violations, _describe_coverage(len(ours), len(other.scores), "fold"))


def _require_coverage(
    run: ScoreFile, their_folds: Collection[FoldKey], their_name: str, partial: bool
) -> None:
    if not any(key in run.scores for key in their_folds):
        raise ProbtextError(
            f"{run.path} has no kernel and topic in common with {their_name}: nothing to compare. "
            f"It has {format_cell_keys((key for key, _ in run.scores), limit=3)}. "
            "Give `against` a run of the same corpora, train sizes, kernels and topics."
        )
    if partial:
        return
    # Only a manifest can show that a run is smaller by design, and has not lost rows.
    if run.manifest:
        run.require_planned_folds()
    else:
        run.require_folds(their_folds, f"it covers only part of {their_name}")


def _require_same_folds(run: ScoreFile, other: ScoreFile, shared_folds: Collection[FoldKey]) -> None:
    differences = []
    if run.manifest and other.manifest:
        ours, theirs = _collect_split_settings(run.manifest), _collect_split_settings(other.manifest)
        differences = [
            f"{name} ({value} and {theirs[name]})"
            for name, value in ours.items()
            if theirs.get(name, value) != value
        ]
    mismatches_by_corpus = defaultdict(list)
    for key in shared_folds:
        mismatches_by_corpus[key[0].corpus].append(
            run.scores[key].positive_count != other.scores[key].positive_count
        )
    for corpus, mismatches in mismatches_by_corpus.items():
        if fmean(mismatches) > 0.5:
            differences.append("the number of positives in most folds" + (corpus and f" of {corpus}"))
    if differences:
        raise ProbtextError(
            f"{run.path} and {other.path} differ in {format_names(differences)}. "
            "Two runs can be compared only under the same protocol, on the same corpus and folds."
        )


def _collect_split_settings(manifest: Manifest) -> dict[str, object]:
    settings = {name: manifest.config["evaluation"][name] for name in ("protocol", "outer_folds", "seed")}
    for corpus in manifest.corpora:
        suffix = (key := manifest.get_corpus_key(corpus)) and f" of {key}"
        settings |= {f"documents{suffix}": corpus.documents, f"test documents{suffix}": corpus.test_documents}
    return settings


def _get_counts(score: FoldScore) -> tuple[int, int, int]:
    return score.tp, score.fp, score.fn


def _group_cells(scores: Mapping[FoldKey, FoldScore]) -> dict[CellKey, CellScores]:
    groups = defaultdict(list)
    for (key, _), score in scores.items():
        groups[key].append(score)
    return {key: CellScores(tuple(folds)) for key, folds in groups.items()}


def _compute_kernel_means(
    ours: Mapping[CellKey, CellScores], theirs: Mapping[CellKey, float]
) -> list[KernelMeans]:
    keys_by_kernel = defaultdict(list)
    for key in ours:
        keys_by_kernel[format_kernel(key)].append(key)
    return [
        KernelMeans(
            kernel, len(keys), fmean(ours[key].f1 for key in keys), fmean(theirs[key] for key in keys)
        )
        for kernel, keys in keys_by_kernel.items()
    ]


def _check_difference(subject: str, ours: float, theirs: float, tolerance: float) -> list[str]:
    if abs(ours - theirs) <= tolerance + _ROUNDING_ERROR:
        return []
    side = "high" if ours > theirs else "low"
    return [f"{subject}: {ours:.2f} against {theirs:.2f} is too {side} (±{tolerance:.2f} allowed)"]


def _describe_unshared_cells(ours: Collection[CellKey], theirs: Collection[CellKey]) -> list[str]:
    unshared = {
        "ours": [key for key in ours if key not in theirs],
        "theirs": [key for key in theirs if key not in ours],
    }
    return [
        f"Not compared, only in {side}: {format_count(len(keys), 'cell')}, {format_cell_keys(keys, limit=3)}."
        for side, keys in unshared.items()
        if keys
    ]


def _describe_coverage(compared_count: int, total_count: int, noun: str) -> str:
    total = format_count(total_count, noun)
    return f"all {total}" if compared_count == total_count else f"only {compared_count:,} of {total}"
