"""The paper's Figures 1 to 3, and a run's F1 against the published ones. Each is None if it has no data."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from probtext.experiment.manifest import KernelRecord
from probtext.replication.scope import Replication
from probtext.report.blocks import Plot
from probtext.report.plots import Point, TopicSeries, draw_agreement, draw_by_topic
from probtext.report.summary import Summary
from probtext.report.wording import format_count, format_names

_GAUSSIAN_STYLE = 6  # black


def create_uniform_plot(replication: Replication, name: str) -> Plot | None:
    if not (sweeps := _create_sweeps(replication, "uniform")):
        return None
    series = [*sweeps, _create_best_series(replication, "pk", "uniform", 2)]
    return _create_topic_plot(replication, name, "Figure 1. Uniform k1 and k2 over p", series)


def create_idf_plot(replication: Replication, name: str) -> Plot | None:
    if not (sweeps := _create_sweeps(replication, "idf")):
        return None
    series = [*sweeps, _create_p_series(replication, "k2", "uniform", 2, only_p=0.5)]
    return _create_topic_plot(replication, name, "Figure 2. idf-weighted k1 and k2 over p", series)


def create_baseline_plot(replication: Replication, name: str) -> Plot | None:
    families = [(kernel, weighting) for kernel in ("pk", "k2") for weighting in ("uniform", "idf")]
    series = [_create_best_series(replication, *family, index) for index, family in enumerate(families)]
    baseline = _create_best_series(replication, "gaussian", None, _GAUSSIAN_STYLE)
    if not (any(series) and baseline):
        return None
    title = "Figure 3. pk and k2 beside the gaussian baseline"
    return _create_topic_plot(replication, name, title, [*series, baseline])


def create_agreement_plot(replication: Replication, name: str) -> Plot | None:
    groups = defaultdict(list)
    for (kernel, topic), published in replication.published_scores.items():
        ours = _create_point(replication.summary, kernel, topic)
        groups[topic].append((Point.from_deviation(published.f1, published.sd), ours))
    if not groups:
        return None
    caption = "One point for each kernel and topic of the paper's Table 2. Bars are standard deviations."
    draw = partial(draw_agreement, x_label="the paper's F1 (%)", y_label="our F1 (%)", groups=groups)
    return _create_plot(replication, name, "Our F1 against the paper's", caption, draw)


PLOT_FACTORIES: dict[str, Callable[[Replication, str], Plot | None]] = {
    "figure1": create_uniform_plot,
    "figure2": create_idf_plot,
    "figure3": create_baseline_plot,
    "ours-against-paper": create_agreement_plot,
}


def _create_plot(
    replication: Replication, name: str, title: str, caption: str, draw: Callable[..., None]
) -> Plot:
    if missing := replication.summary.missing:
        caption += f" The run is unfinished, with {format_count(len(missing), 'cell')} missing."
    return Plot(name, f"{title}, on {replication.description}", f"{caption} {replication.relation}", draw)


def _create_topic_plot(
    replication: Replication, name: str, title: str, series: Sequence[TopicSeries | None]
) -> Plot:
    present = list(filter(None, series))
    caption = f"Mean and standard deviation over {replication.summary.fold_description}."
    if any(one.label.startswith("best") for one in present):
        caption += " “Best” is selected for each topic on the held-out folds, so it is optimistic."
    return _create_plot(replication, name, title, caption, partial(draw_by_topic, series=present))


def _create_sweeps(replication: Replication, weighting: str) -> list[TopicSeries]:
    """k1 and k2 over p. It is empty unless one of them has several values of p."""
    candidates = (_create_p_series(replication, name, weighting, i) for i, name in enumerate(("k1", "k2")))
    series = list(filter(None, candidates))
    return series if any(len(points) > 1 for one in series for points in one.points.values()) else []


def _create_p_series(
    replication: Replication, name: str, weighting: str, style_index: int, only_p: float | None = None
) -> TopicSeries | None:
    kernels = _list_started_kernels(replication, name, weighting)
    labels = {k.parameters["p"]: k.label for k in kernels if only_p in (None, k.parameters["p"])}
    if not (values := sorted(labels)):
        return None
    points = {
        topic: [_create_point(replication.summary, labels[p], topic) for p in values]
        for topic in _list_topics(replication)
    }
    label = f"{name}, {weighting}, p = {format_names((f'{p:g}' for p in values), limit=10)}"
    return TopicSeries(label + " (left to right)" * (len(values) > 1), style_index, points)


def _create_best_series(
    replication: Replication, name: str, weighting: str | None, style_index: int
) -> TopicSeries | None:
    summary, labels = (
        replication.summary,
        [k.label for k in _list_started_kernels(replication, name, weighting)],
    )
    if not labels:
        return None
    points = {
        topic: [
            max(
                (_create_point(summary, k, topic) for k in labels if (k, topic) in summary.cells),
                default=Point(),
            )
        ]
        for topic in _list_topics(replication)
    }
    family = f"{name}, {weighting}" if weighting else name
    return TopicSeries(f"best {family} (of {len(labels)})" if labels[1:] else labels[0], style_index, points)


def _list_topics(replication: Replication) -> list[str]:
    return [topic for topic in replication.topics if topic in replication.summary.corpus.topic_counts]


def _list_started_kernels(replication: Replication, name: str, weighting: str | None) -> list[KernelRecord]:
    return [
        kernel
        for kernel in replication.list_family(name, weighting)
        if any((kernel.label, topic) in replication.summary.cells for topic in replication.topics)
    ]


def _create_point(summary: Summary, kernel: str, topic: str) -> Point:
    key = kernel, topic
    return (
        Point.from_deviation(summary.means[key], summary.deviations[key]) if key in summary.cells else Point()
    )
