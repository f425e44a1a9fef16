from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from probtext.replication.report import ReplicationReport
from probtext.report import overview, parameters
from probtext.report.blocks import Plot
from probtext.report.canvas import apply_style
from probtext.report.confusion import compute_confusion_matrix
from probtext.report.report import Report
from tests.report.runs import (
    ALL_KERNELS,
    compute_parameter_f1,
    create_results,
    create_summary,
    create_test_set_results,
    draw_plot,
    list_legend_labels,
    list_plotted_values,
    merge_corpora,
)


def list_tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_overview_shows_every_kernel_with_its_interval():
    summary = create_summary(create_results(kernels=["a", "b"], true_f1=lambda k, t: 70 + 9 * (k == "b")))
    axes = draw_plot(overview.create_overview_plot([summary], summary.ranked_kernels)).axes[0]
    assert list_tick_labels(axes.yaxis) == ["b", "a"] and axes.yaxis_inverted()
    estimates = [summary.estimates[kernel, summary.primary_metric] for kernel in "ba"]
    bars = np.array(axes.containers[0].lines[2][0].get_segments())[..., 0]
    assert bars == pytest.approx(np.array([(estimate.low, estimate.high) for estimate in estimates]))


def test_learning_curve_has_a_point_for_each_train_size():
    report = Report(create_results(kernels=["a"], noise=0, train_sizes=[10, 100, "all"]))
    [axes] = draw_plot(overview.create_learning_plot(report.summaries_by_size)).axes
    assert list_tick_labels(axes.xaxis) == ["3,200", "100", "10"]
    assert list_plotted_values(axes) == [[60, 69, 70]]


def test_sweeps_with_several_points_are_plotted():
    kernels = ["linear", "k2(p=0.9)", "k2(p=0.1)", "k2(p=0.5, weighting=idf)"]
    summary = create_summary(create_results(kernels=kernels, true_f1=compute_parameter_f1, noise=0))
    figure = draw_plot(parameters.create_sweep_plot(summary, ""))
    assert list_legend_labels(figure) == ["k2, weighting=uniform"]
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0.1, 51], [0.9, 59]]
    assert parameters.create_sweep_plot(create_summary(create_results(kernels=kernels[2:])), "") is None


@pytest.mark.parametrize("protocol", ["paper", "standard"])
def test_inner_f1_is_plotted_against_c(protocol):
    summary = create_summary(create_results(kernels=["a"], noise=0, C=[1, 10, 1000], protocol=protocol))
    [axes] = draw_plot(parameters.create_c_plot(summary, "")).axes
    assert dict(zip(list_tick_labels(axes.xaxis)[::-1], *list_plotted_values(axes), strict=True)) == {
        "1": 69,
        "10": 70,
        "1,000": 66,
    }


def test_large_confusion_matrix_shows_the_most_confused_topics(tmp_path):
    labels = np.arange(770) % 77
    predicted = np.where(labels == 70, 60, labels)
    matrix = compute_confusion_matrix(
        create_summary(create_test_set_results(tmp_path, labels, {"a": predicted}))
    )
    [axes] = draw_plot(matrix.create_plot("")).axes
    assert list_tick_labels(axes.yaxis)[-2:] == ["t60", "t70"] and len(axes.get_yticks()) == 24
    assert sum(int(text.get_text()) for text in axes.texts) == 240
    assert [row.name for row in matrix.create_error_table().rows] == ["t70 → t60"]


def create_long_named_corpora():
    kernels = [f"sum({'k2(p=0.5, ngram_range=1-4), ' * count}linear)" for count in (0, 1, 2, 9)]
    settings = {"kernels": kernels, "train_sizes": [100, 110, 1000, "all"], "protocol": "standard", "C": [1]}
    return merge_corpora(
        [create_results(name=f"a long corpus name {index} " * 3, **settings) for index in range(5)]
    )


@pytest.mark.parametrize(
    "results", [create_results(kernels=ALL_KERNELS, noise=5), create_long_named_corpora()]
)
def test_labels_stay_inside_the_figure_and_do_not_overlap(results):
    sections = ReplicationReport(results).list_sections()
    plots = [block for section in sections for block in section.blocks if isinstance(block, Plot)]
    assert len(plots) >= 2
    for figure in map(draw_plot, plots):
        with apply_style():
            renderer = FigureCanvasAgg(figure).get_renderer()
            texts: list[Text] = [text for legend in figure.legends for text in legend.get_texts()]
            figure.draw(renderer)
            for axes in figure.axes:
                assert axes.get_xlabel() and all(bars.has_xerr or bars.has_yerr for bars in axes.containers)
                texts += [axes.title, axes.xaxis.label, axes.yaxis.label]
                for axis in (axes.xaxis, axes.yaxis):
                    low, high = sorted(axis.get_view_interval())
                    texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            boxes = [(t.get_text(), t.get_window_extent(renderer)) for t in texts if t.get_text()]
        assert [
            text for text, box in boxes if figure.bbox.padded(0.5).count_contains(box.corners()) < 4
        ] == []
        assert [(a[0], b[0]) for a, b in combinations(boxes, 2) if a[1].padded(-0.5).overlaps(b[1])] == []
