import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from probtext.errors import ProbtextError
from probtext.report import overview, parameters, topics
from probtext.report.confusion import compute_confusion_matrix
from probtext.report.report import Report
from probtext.report.summary import Metric
from tests.report.runs import (
    create_results,
    create_score,
    create_summary,
    create_test_set_results,
    list_cell_texts,
    merge_corpora,
)


def create_f1_table(results):
    return topics.orient_table(topics.create_f1_table(create_summary(results), ""))


def create_exact_results(f1_by_cell, **settings):
    kernels, topic_names = (list(dict.fromkeys(names)) for names in zip(*f1_by_cell, strict=True))
    scores = [
        create_score(*key, fold, f1) for key, folds in f1_by_cell.items() for fold, f1 in enumerate(folds)
    ]
    return replace(create_results(kernels=kernels, topics=topic_names, **settings), scores=scores)


def test_f1_table_has_means_deviations_marks_and_bold():
    f1_by_cell = {
        ("mine", "s"): [80, 81, 82, 83, 85],
        ("mine", "t"): [50, 51, 52, 53, 55],
        ("linear", "s"): [60, 61, 62, 63, 64],
        ("linear", "t"): [70, 72, 72, 73, 73],
    }
    table = create_f1_table(create_exact_results(f1_by_cell))
    assert list_cell_texts(table) == [
        ["mine", "82.2±1.9+", "52.2±1.9-", "67.2"],
        ["linear", "62.0±1.6", "72.0±1.2", "67.0"],
    ]
    assert [[entry.is_best for entry in row.entries] for row in table.rows] == [
        [True, False, True],
        [False, True, False],
    ]


def test_overview_ranks_kernels_with_their_intervals():
    f1_by_cell = {("linear", "t"): [70] * 5, ("mine", "t"): [71, 72, 73, 74, 75]}
    summary = create_summary(create_exact_results(f1_by_cell, protocol="standard"))
    table = overview.create_overview_table(summary)
    # The half-width is t(0.975, 4) · sqrt((1/5 + 1/4) · 2.5) = 2.945.
    assert list_cell_texts(table) == [["mine", *["73.0 (70.1–75.9)+"] * 2], ["linear", "70.0", "70.0"]]
    assert "equal in every fold has no interval" in table.notes[0]
    assert overview.describe_best_kernel(summary) == (
        "mine has the highest micro-F1, 73.0 (95% interval 70.1–75.9). "
        "The lead of 3.0 points over the baseline, linear, is significant."
    )


def test_micro_f1_pools_the_counts():
    results = create_results(kernels=["a"], topics=["s", "t"])
    scores = [
        replace(s, tp=90, fp=10, fn=10) if s.topic == "s" else replace(s, tp=0, fp=0, fn=40)
        for s in results.scores
    ]
    means = create_summary(replace(results, scores=scores)).means
    assert (means["a", Metric.MICRO_F1], means["a", Metric.MACRO_F1]) == (75, 45)


@given(
    st.lists(st.sampled_from([0, 0.1, 2, 2.1]), min_size=5, max_size=5)
    | st.integers(-3, 3).map(lambda d: [d] * 5)
)
def test_written_interval_agrees_with_written_p_value(differences):
    results = create_exact_results({("a", "t"): [70] * 5, ("b", "t"): [70 + value for value in differences]})
    rows = list(topics.iterate_significance_rows(create_summary(results)))
    assert [row[:3] for row in rows] == [("b", "t", "a"), ("b", "", "a")]
    for low, high, p_value in (map(float, row[4:7]) for row in rows):
        assert -100 <= low <= high <= 100
        assert (low > 0 or high < 0) == (p_value < 0.05)


def test_rounding_keeps_the_side_of_the_threshold():
    assert [overview.format_interval_end(end) for end in (0.0004, -0.002, 0, 1.234)] == [
        "0.0004",
        "-0.002",
        "0.00",
        "1.23",
    ]
    assert [overview.format_p_value(p) for p in (0.049996, 0.04912)] == ["0.049996", "0.0491"]


@pytest.mark.parametrize(
    ("kernels", "configured", "expected"),
    [
        (["a", "linear"], None, "linear"),
        (["a", "b"], None, "a"),
        (["linear", "b"], "b", "b"),
        (["a", "b"], "skipped", "a"),
    ],
)
def test_baseline_selection(kernels, configured, expected):
    summary = create_summary(create_results(kernels=kernels, baseline=configured))
    assert {kernel for kernel, _ in summary.comparisons} == set(kernels) - {expected}


def test_table_of_noise_rarely_has_a_mark():
    rng = np.random.default_rng(0)
    summaries = [create_summary(create_results(kernels=list("abcdef"), noise=3, rng=rng)) for _ in range(100)]
    tables = [[c for (_, column), c in s.comparisons.items() if column != Metric.MICRO_F1] for s in summaries]
    assert sum(any(c.difference.p_value < 0.05 for c in table) for table in tables) > 15
    assert sum(any(c.mark for c in table) for table in tables) <= 5


def test_repeats_add_folds_but_no_degrees_of_freedom():
    results = create_exact_results({("a", "t"): [70] * 10, ("b", "t"): [71] * 5 + [75] * 5}, repeats=2)
    difference = create_summary(results).comparisons["b", "t"].difference
    assert (difference.mean, difference.high - 3) == pytest.approx(
        (3, 2.776445 * np.sqrt((1 / 10 + 1 / 4) * 40 / 9))
    )
    assert "2 repeats of 5 outer folds" in create_f1_table(results).title


def test_unfinished_cell_has_no_score_and_its_kernel_no_mean():
    results = create_results(kernels=["a", "b"], topics=["s", "t"], noise=0)
    table = create_f1_table(replace(results, scores=results.scores[:-1]))
    assert list_cell_texts(table) == [["a", "70.0±0.0", "70.0±0.0", "70.0"], ["b", "70.0±0.0", "n/a", "n/a"]]
    assert table.notes[0] == "The run is unfinished. Missing 1 of 4 cells: b on t."


def test_precision_recall_and_c_tables():
    results = create_results(kernels=["a"], topics=["t"])
    scores = [
        replace(s, tp=6, fp=2, fn=4, C=C) for s, C in zip(results.scores, [3, 300, 10, 10, 300], strict=True)
    ]
    summary = create_summary(replace(results, scores=scores))
    assert list_cell_texts(topics.create_precision_recall_table(summary)) == [["a", "75.0 / 60.0"]]
    assert list_cell_texts(parameters.create_c_table(summary)) == [["a", "10 (3–300)*"]]
    assert "the largest, 300, in 2 of 5 folds" in parameters.describe_grid_edges(summary)
    assert not parameters.describe_grid_edges(create_summary(results))


def test_shared_c_is_counted_once_for_all_topics():
    summary = create_summary(create_results(kernels=["a"], chosen_c=[0.3], protocol="standard"))
    assert list_cell_texts(parameters.create_c_table(summary)) == [["a", "0.3*"]]
    assert "the smallest, 0.3, in 5 of 5 folds" in parameters.describe_grid_edges(summary)


@pytest.mark.parametrize(("protocol", "heading"), [("standard", "tuned"), ("paper", "tuned on t")])
def test_tuning_table_lists_the_choice_of_each_fold(protocol, heading):
    results = create_results(kernels=["fixed", "tuned"], topics=["t"], protocol=protocol)
    assert parameters.create_tuning_table(create_summary(results)) is None
    choices = [
        replace(c, candidate="k2(p=0.3)" if c.fold == 1 else "k2(p=0.7)", C=c.fold + 1)
        if c.kernel == "tuned"
        else c
        for c in results.choices
    ]
    assert list_cell_texts(
        parameters.create_tuning_table(create_summary(replace(results, choices=choices)))
    ) == [
        [heading, "", ""],
        ["k2(p=0.7)", "0, 2, 3, 4", "1, 3, 4, 5"],
        ["k2(p=0.3)", "1", "2"],
    ]


def test_many_topics_become_rows():
    table = create_f1_table(create_results(kernels=["a", "b"], topics=[f"t{index}" for index in range(90)]))
    assert (table.columns, len(table.rows)) == (["a", "b"], 91)


@pytest.mark.parametrize(
    ("protocol", "corpus", "expected_text"),
    [
        ("standard", {"duplicates": 40}, "40 of 4,000 documents are duplicates. Copies stay in one fold"),
        ("paper", {"duplicates": 40}, "lets copies cross folds"),
        ("standard", {"test_documents": 200, "test_overlap": 5}, "5 of 200 test documents (2.5%) repeat"),
    ],
)
def test_duplicates_and_overlap_are_described(protocol, corpus, expected_text):
    summary = create_summary(create_results(protocol=protocol, corpus=corpus))
    assert expected_text in topics.describe_duplicates(summary)


def test_corpora_are_ranked_with_a_skipped_kernel():
    def create_corpus(index):
        true_f1 = {"linear": 60, "good": 61 + index, "ngrams": 59 - index}
        kernels = list(true_f1)[: 2 if index == 7 else 3]
        return create_results(
            kernels=kernels, topics=["t"], true_f1=lambda k, t: true_f1[k], noise=0, name=f"c{index}"
        )

    comparison = Report(merge_corpora([create_corpus(index) for index in range(8)])).corpus_comparisons[0]
    assert list_cell_texts(comparison.create_rank_table()) == [
        ["good", "1.00", "1.00", "8/0/0", "0.00781", "0.0156+"],
        ["linear", "2.00", "2.00", "", "", ""],
        ["ngrams", "3.00", "n/a", "0/0/7", "0.0156", "0.0156-"],
    ]
    assert list_cell_texts(comparison.create_score_table())[2][-2:] == ["53.0", "n/a"]
    assert comparison.describe_best_kernel().startswith(
        "good has the best mean rank in macro-F1 over 7 corpora"
    )
    # Friedman's statistic for 7 unanimous blocks of 3 is 14, so p = exp(-7).
    assert next(comparison.iterate_rows()) == ("macro_f1", "linear", 7, "2.000", "0.000912", *[""] * 6)


@pytest.fixture
def test_set(tmp_path):
    """The results, the labels, and each kernel's predictions."""
    rng = np.random.default_rng(0)
    labels = np.arange(900) % 3
    linear = np.where(rng.random(900) < 0.7, labels, rng.integers(3, size=900))
    predictions = {"better": np.where(np.arange(900) < 90, labels, linear), "linear": linear, "equal": linear}
    return create_test_set_results(tmp_path, labels, predictions), labels, predictions


def test_test_corpus_gets_a_paired_bootstrap(test_set):
    results, labels, predictions = test_set
    summary = create_summary(results)
    accuracy = accuracy_score(labels, predictions["linear"])
    half_width = 196 * np.sqrt(accuracy * (1 - accuracy) / 900)
    linear, better = (summary.estimates[kernel, Metric.MICRO_F1] for kernel in ("linear", "better"))
    assert (linear.low, linear.high) == pytest.approx(
        (100 * accuracy - half_width, 100 * accuracy + half_width), abs=0.3
    )
    assert summary.means["linear", Metric.ACCURACY] == pytest.approx(100 * accuracy)
    # The two intervals overlap, so only a paired test finds the difference.
    assert better.low < linear.high
    assert [summary.get_mark(kernel, Metric.MICRO_F1) for kernel in predictions] == ["+", "", ""]
    expected = 100 * np.subtract(
        *(f1_score(labels, predictions[k], average=None) for k in ("better", "linear"))
    )
    assert [summary.comparisons["better", t].difference.mean for t in summary.topics] == pytest.approx(
        expected
    )


def test_accuracy_is_a_column_only_where_it_differs_from_micro_f1(test_set):
    results = test_set[0]
    table = overview.create_overview_table(create_summary(results))
    assert "accuracy" not in table.columns and "accuracy equals micro-F1" in table.notes[1]
    metrics = [replace(row, value=row.value - 1) for row in results.metrics]
    assert (
        "accuracy"
        in overview.create_overview_table(create_summary(replace(results, metrics=metrics))).columns
    )


def test_confusion_matrix_matches_scikit_learn(test_set):
    results, labels, predictions = test_set
    matrix = compute_confusion_matrix(create_summary(results))
    assert matrix.kernel == "better"
    assert matrix.counts.toarray().tolist() == confusion_matrix(labels, predictions["better"]).tolist()


def test_test_corpus_without_cells_has_no_intervals(test_set):
    shutil.rmtree(test_set[0].folder / "cells")
    summary = create_summary(test_set[0])
    assert (summary.estimates, summary.comparisons, compute_confusion_matrix(summary)) == ({}, {}, None)
    assert "needs the run's cells" in overview.create_overview_table(summary).notes[0]


def test_copied_cell_is_refused(test_set):
    results = test_set[0]
    shutil.copy(results.get_cell_path("linear", "t0"), results.get_cell_path("better", "t0"))
    with pytest.raises(ProbtextError, match="does not hold this run's results for better on t0"):
        compute_confusion_matrix(create_summary(results))
