"""The start of a report: each kernel's score over all topics, with its interval."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from probtext.metrics.significance import ALPHA, ROUNDING_ERROR
from probtext.report.blocks import MISSING, Entry, Plot, Row, Table
from probtext.report.plots import CurvePanel, IntervalPanel, Point, draw_curves, draw_intervals
from probtext.report.summary import Metric, ScoreKey, Summary
from probtext.report.wording import describe_corpus, format_cells, format_count, format_names

LEVEL = f"{1 - ALPHA:.0%}"
TITLE_PREFIX = "Held-out "  # of every table here


def describe_best_kernel(summary: Summary) -> str:
    if not summary.ranked_kernels:
        return "No kernel has finished every topic."
    best, metric = summary.ranked_kernels[0], summary.primary_metric
    score = f"{summary.means[best, metric]:.1f}"
    if interval := _format_interval(summary, (best, metric)):
        score += f" ({LEVEL} interval {interval})"
    if len(summary.ranked_kernels) == 1:
        return f"{best} has a {metric.value} of {score}."
    tied = [k for k in summary.ranked_kernels if summary.means[k, metric] == summary.means[best, metric]]
    sentence = (
        f"{format_names(tied, 3)} {'share' if tied[1:] else 'has'} the highest {metric.value}, {score}."
    )
    if comparison := summary.comparisons.get((best, metric)):
        if summary.baseline in tied:
            return sentence
        verdict = "significant" if comparison.mark else "not significant"
        lead = f"{comparison.difference.mean:.1f} points"
        return f"{sentence} The lead of {lead} over the baseline, {summary.baseline}, is {verdict}."
    compared = [kernel for kernel in summary.kernels if (kernel, metric) in summary.comparisons]
    if not compared:
        return sentence
    lower_count = sum(summary.get_mark(kernel, metric) == "-" for kernel in compared)
    others = format_count(len(compared), "other kernel")
    return f"{sentence} As the baseline, {best} is significantly above {lower_count} of {others}."


def describe_missing_cells(summary: Summary) -> str:
    if not summary.missing:
        return ""
    total = format_count(len(summary.kernels) * len(summary.topics), "cell")
    cells = format_cells(summary.missing)
    return f"The run is unfinished. Missing {len(summary.missing):,} of {total}: {cells}."


def describe_marks(summary: Summary, keys: Iterable[ScoreKey]) -> str:
    """The legend of the significance marks on the scores with these keys."""
    marks = [summary.comparisons[key].mark for key in keys if key in summary.comparisons]
    if not marks:
        return ""
    test = f"{summary.baseline} ({summary.describe_test()})"
    if any(marks):
        return f"+ and - mark results significantly above and below {test}. No mark does not mean equal."
    return f"No result differs significantly from {test}. That does not make them equal."


def describe_intervals(summaries: Sequence[Summary]) -> str:
    """The method of the intervals, and the cause of any that are absent."""
    methods = dict.fromkeys(
        "a bootstrap of the test documents"
        if s.corpus.test_documents
        else "the corrected t-test over the folds"
        for s in summaries
    )
    estimates = [
        s.estimates.get((k, metric)) for s in summaries for k in s.ranked_kernels for metric in s.metrics
    ]
    text = f"{LEVEL} intervals, from {' or '.join(methods)}."
    if not all(estimates):
        text += " The bootstrap needs the run's cells directory, which is absent or incomplete."
    if any(estimate and not estimate.is_bounded for estimate in estimates):
        text += " A score that is equal in every fold has no interval."
    return text


def _get_interval(summary: Summary, key: ScoreKey) -> tuple[float, float] | None:
    estimate = summary.estimates.get(key)
    return (max(estimate.low, 0), min(estimate.high, 100)) if estimate and estimate.is_bounded else None


def _format_interval(summary: Summary, key: ScoreKey) -> str:
    interval = _get_interval(summary, key)
    return f"{interval[0]:.1f}–{interval[1]:.1f}" if interval else ""


def create_interval_point(summary: Summary, kernel: str, metric: Metric) -> Point:
    return Point(summary.means[kernel, metric], *(_get_interval(summary, (kernel, metric)) or ()))


def create_metric_entry(summary: Summary, kernel: str, metric: Metric, has_interval: bool = True) -> Entry:
    if (kernel, metric) not in summary.means:
        return MISSING
    values = [summary.means.get((other, metric), 0) for other in summary.kernels]
    value = f"{summary.means[kernel, metric]:.1f}"
    return Entry(
        value,
        interval=_format_interval(summary, (kernel, metric)) if has_interval else "",
        mark=summary.get_mark(kernel, metric),
        is_best=len(values) > 1 and value == f"{max(values):.1f}",
    )


def create_overview_table(summary: Summary) -> Table:
    means = summary.means
    # Accuracy differs from micro-F1 only if a held-out document has none of the topics, or several.
    accuracy_gaps = [
        abs(means[kernel, Metric.ACCURACY] - means[kernel, Metric.MICRO_F1])
        for kernel in summary.kernels
        if (kernel, Metric.ACCURACY) in means
    ]
    metrics = [*summary.metrics, *[Metric.ACCURACY] * any(gap > ROUNDING_ERROR for gap in accuracy_gaps)]
    if any((kernel, Metric.AVERAGE_PRECISION) in means for kernel in summary.kernels):
        metrics.append(Metric.AVERAGE_PRECISION)
    kernels = dict.fromkeys(summary.ranked_kernels + summary.kernels)
    rows = [Row(kernel, [create_metric_entry(summary, kernel, m) for m in metrics]) for kernel in kernels]
    skipped_kernels = format_names(summary.corpus.skipped_kernels)
    notes = [
        describe_missing_cells(summary),
        f"In brackets: {describe_intervals([summary])}",
        "Each document has one topic, so accuracy equals micro-F1."
        * bool(accuracy_gaps and Metric.ACCURACY not in metrics),
        "AP: average precision, averaged over the topics." * (Metric.AVERAGE_PRECISION in metrics),
        describe_marks(summary, ((kernel, metric) for kernel in kernels for metric in metrics)),
        skipped_kernels and f"Skipped, because the corpus has no raw text: {skipped_kernels}.",
    ]
    title = f"{TITLE_PREFIX}scores (%) on {summary.corpus_description}, over {summary.fold_description}"
    return Table(title, "kernel", [metric.value for metric in metrics], rows, list(filter(None, notes)))


def describe_corpora(summaries: Sequence[Summary]) -> str:
    return ", ".join(summary.corpus_description for summary in summaries)


def create_overview_plot(summaries: Sequence[Summary], kernel_order: Sequence[str]) -> Plot | None:
    """One corpus has a panel for each metric. Several have one panel each, for the primary metric."""
    if not (summaries := [summary for summary in summaries if summary.ranked_kernels]):
        return None
    is_single = len(summaries) == 1
    panels = [
        IntervalPanel(
            "" if is_single else summary.corpus.name,
            f"{metric.value} (%)",
            {kernel: create_interval_point(summary, kernel, metric) for kernel in summary.ranked_kernels},
            summary.baseline,
        )
        for summary in summaries
        for metric in (summary.metrics if is_single else [summary.primary_metric])
    ]
    kernels = [kernel for kernel in kernel_order if any(kernel in panel.points for panel in panels)]
    caption = f"Bars are {describe_intervals(summaries)}"
    if baselines := format_names(panel.baseline for panel in panels if panel.baseline in panel.points):
        caption += (
            f" The dashed line is the baseline, {baselines}. "
            "The tests are paired, so kernels whose bars overlap can still differ significantly."
        ) * (len(kernels) > 1)
    draw = partial(draw_intervals, kernels=kernels, panels=panels)
    return Plot("summary", f"{TITLE_PREFIX}scores on {describe_corpora(summaries)}", caption, draw)


def create_learning_table(summaries: Sequence[Summary]) -> Table:
    """`summaries` are those of one corpus, by ascending train size."""
    largest, metric = summaries[-1], summaries[-1].primary_metric
    rows = [
        Row(kernel, [create_metric_entry(s, kernel, metric, has_interval=False) for s in summaries])
        for kernel in dict.fromkeys(largest.ranked_kernels + largest.kernels)
    ]
    title = (
        f"{TITLE_PREFIX}{metric.value} (%) by number of training documents, on "
        f"{describe_corpus(largest.corpus)}"
    )
    notes = [
        f"+ and - mark results significantly above and below {largest.baseline} at the same size."
        * any(entry.mark for row in rows for entry in row.entries),
    ]
    columns = [f"{summary.training_count:,}" for summary in summaries]
    return Table(title, "kernel", columns, rows, list(filter(None, notes)))


def create_learning_plot(summaries_by_corpus: Sequence[Sequence[Summary]]) -> Plot | None:
    panels = []
    for summaries in summaries_by_corpus:
        curves = {
            kernel: {
                float(summary.training_count): create_interval_point(summary, kernel, summary.primary_metric)
                for summary in summaries
                if kernel in summary.ranked_kernels
            }
            for kernel in summaries[-1].kernels
        }
        if curves := {kernel: curve for kernel, curve in curves.items() if len(curve) > 1}:
            title = summaries[-1].corpus.name if len(summaries_by_corpus) > 1 else ""
            panels.append(CurvePanel(title, "training documents", curves))
    if not panels:
        return None
    largest = [summaries[-1] for summaries in summaries_by_corpus]
    caption = f"Bars are {describe_intervals([s for group in summaries_by_corpus for s in group])}"
    draw = partial(draw_curves, y_label=f"{largest[0].primary_metric.value} (%)", panels=panels)
    return Plot("learning-curves", f"Learning curves on {describe_corpora(largest)}", caption, draw)


SUMMARY_COLUMNS = (
    *("corpus", "train_size", "kernel", "metric", "value", "low", "high"),
    *("baseline", "difference", "difference_low", "difference_high", "p", "p_holm"),
)


def iterate_summary_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    for kernel in summary.ranked_kernels:
        for metric in (metric for metric in Metric if (kernel, metric) in summary.means):
            key = kernel, metric
            interval = _get_interval(summary, key)
            row = (
                *(summary.corpus.name, summary.train_size, kernel, metric.name.lower()),
                f"{summary.means[key]:.2f}",
                *((f"{end:.2f}" for end in interval) if interval else ("", "")),
                *(format_comparison(summary, key) if key in summary.comparisons else ()),
            )
            yield row + ("",) * (len(SUMMARY_COLUMNS) - len(row))


def format_comparison(summary: Summary, key: ScoreKey) -> tuple[str, ...]:
    """The baseline, the difference, the ends of its interval, and its p-value before and after correction."""
    comparison = summary.comparisons[key]
    difference = comparison.difference
    return (
        summary.baseline,
        f"{difference.mean:z.2f}",
        *(format_interval_end(max(-100, min(end, 100))) for end in (difference.low, difference.high)),
        *map(format_p_value, (difference.p_value, comparison.holm_p_value)),
    )


def format_interval_end(value: float) -> str:
    """Two decimals, or more where rounding would hide the sign."""
    decimals = next((count for count in range(2, 12) if round(value, count)), 2)
    return f"{value:z.{decimals}f}"


def format_p_value(p_value: float) -> str:
    """Three digits, or all of them where rounding would reach the significance level."""
    text = f"{p_value:.3g}"
    return repr(p_value) if float(text) == ALPHA else text
