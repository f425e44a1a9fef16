import csv
import shutil
from dataclasses import replace
from fnmatch import fnmatch

import lxml.html
import pytest

from probtext.experiment.results import read_results
from probtext.replication import figures, paper
from probtext.replication.report import REPORT_PATTERNS, ReplicationReport, write_report
from probtext.replication.scope import detect_replication
from tests.conftest import ROOT
from tests.report.runs import (
    ALL_KERNELS,
    compute_parameter_f1,
    create_results,
    create_summary,
    draw_plot,
    get_published_f1,
    list_cell_texts,
    list_legend_labels,
    list_plotted_values,
    save_results,
)

PAPER_FILES = {
    "claims.md",
    *(
        f"{name}.{suffix}"
        for name in ("figure1", "figure2", "figure3", "ours-against-paper")
        for suffix in ("png", "pdf")
    ),
}


def create_replication(**settings):
    return detect_replication(create_summary(create_results(**settings)))


def list_file_names(directory):
    return {path.name for path in directory.iterdir()}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("replication")
    report = write_report(create_results(directory, true_f1=get_published_f1, noise=0))
    assert sorted(report.written_paths) == sorted(directory.iterdir())
    return directory


@pytest.mark.parametrize(
    ("settings", "expected_topics"),
    [
        ({"topics": paper.TOPICS}, paper.TOPICS),
        ({"topics": ["E21", "E41"]}, paper.TOPICS),
        ({"topics": [*paper.TOPICS, "M13"]}, paper.TOPICS),
        ({"topics": paper.STAND_IN_TOPICS[::-1]}, paper.STAND_IN_TOPICS),
        ({"topics": paper.STAND_IN_TOPICS[1:]}, None),
        ({"topics": ["spam"]}, None),
        ({"protocol": "standard"}, None),
        ({"corpus": {"test_documents": 100}}, None),
        ({"train_sizes": [100]}, None),
    ],
)
def test_replication_is_detected(settings, expected_topics):
    assert getattr(create_replication(kernels=["linear"], **settings), "topics", None) == expected_topics


def test_table_2_writes_the_papers_files(directory):
    names = list_file_names(directory)
    assert names > PAPER_FILES
    assert all(any(fnmatch(name, pattern) for pattern in REPORT_PATTERNS) for name in names)
    with (directory / "table2.csv").open(newline="") as file:
        expected = [[*key, f"{score.f1:.1f}", "0.0"] for key, score in paper.TABLE2.items()]
        assert list(csv.reader(file)) == [["kernel", "topic", "f1", "sd"], *expected]


def test_every_table_and_figure_names_its_corpus(directory):
    page = lxml.html.parse(directory / "report.html")
    assert len(page.xpath("//*[contains(@class, 'status')]")) == 7
    texts = page.xpath("//@alt | //p[@class='title']/text()")
    texts += [(directory / name).read_text(encoding="utf-8") for name in ("table2.md", "claims.md")]
    assert len(texts) == 14
    assert all("synthetic (4,000 documents)" in text for text in texts)


@pytest.mark.parametrize("created_format", [1, 2])
def test_other_runs_do_not_mention_the_paper(directory, tmp_path, created_format):
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    results = create_results(tmp_path, ["linear", "k2(p=0.5)"], ["E11", "spam"], C=[1])
    results.manifest.created_format = created_format
    write_report(results)
    assert list_file_names(tmp_path) & PAPER_FILES == (PAPER_FILES if created_format == 1 else set())
    text = lxml.html.parse(tmp_path / "report.html").xpath("string(//body)").partition('"format"')[0]
    assert "paper" not in text + (tmp_path / "table2.md").read_text(encoding="utf-8")


def test_published_scores_are_nested_under_ours():
    report = ReplicationReport(create_results(kernels=["mine", "linear"], topics=["E11", "E12"], noise=0))
    assert list_cell_texts(report.create_f1_table(report.summaries[0]))[1:] == [
        ["linear", "70.0±0.0", "70.0±0.0", "70.0"],
        ["paper", "57.1±1.8", "75.5±0.6", "66.3"],
    ]


def test_stand_ins_are_marked_and_get_no_published_scores(tmp_path):
    kernels = ["linear", "gaussian(gamma=0.5)", "gaussian(gamma=1.0)", "k2(p=0.5)"]
    report = write_report(create_results(tmp_path, kernels, paper.STAND_IN_TOPICS, C=[1]))
    assert [row.name for row in report.create_f1_table(report.summaries[0]).rows] == kernels
    assert list_file_names(tmp_path) & PAPER_FILES == {"claims.md", "figure3.png", "figure3.pdf"}
    for name in ("claims.md", "table2.md"):
        assert "not the paper's topics: M13, C15" in (tmp_path / name).read_text(encoding="utf-8")
    assert (
        "other topics than the paper's"
        in (tmp_path / "claims.md").read_text(encoding="utf-8").splitlines()[0]
    )


def test_verdicts_are_rebuilt_from_choices_without_cells(tmp_path):
    results = create_results(tmp_path, true_f1=lambda kernel, topic: 70 - 9 * (kernel == "linear"))
    verdicts = ReplicationReport(read_results(save_results(results))).verdicts
    assert verdicts == ReplicationReport(results).verdicts
    assert verdicts[0][1].outcome == "holds"


def test_format_1_directory_takes_inner_f1_from_its_cells(tmp_path):
    shutil.copytree(ROOT / "tests/experiment/format-1", tmp_path, dirs_exist_ok=True)
    results = read_results(tmp_path)
    [cell_scores] = results.cell_scores.values()
    write_report(results)
    assert f",{cell_scores.f1:.1f},{cell_scores.sd:.1f}" in (tmp_path / "table2.csv").read_text()
    assert (tmp_path / "f1-by-c.png").exists()


@pytest.mark.parametrize(
    ("create_plot", "expected"),
    [
        (figures.create_uniform_plot, [[41, 43, 45, 47, 48, 49], [51, 53, 55, 57, 58, 59], [69]]),
        (figures.create_idf_plot, [[71, 73, 75, 77, 78, 79], [81, 83, 85, 87, 88, 89], [55]]),
        (figures.create_baseline_plot, [[69], [99], [59], [89], [25]]),
    ],
)
def test_figures_show_their_kernels(create_plot, expected):
    replication = create_replication(
        kernels=ALL_KERNELS[::-1], topics=["E11"], true_f1=compute_parameter_f1, noise=0
    )
    figure = draw_plot(create_plot(replication, ""))
    assert list_plotted_values(figure.axes[0]) == expected
    assert len(list_legend_labels(figure)) == len(expected)


def test_one_point_sweep_has_no_figure():
    assert figures.create_uniform_plot(create_replication(kernels=["k1(p=0.5)", "k2(p=0.7)"]), "") is None


def test_unfinished_topic_is_a_gap_in_the_figure():
    results = create_results(kernels=["k2(p=0.5)", "k2(p=0.7)"], topics=["E11", "E12"], noise=0)
    replication = detect_replication(create_summary(replace(results, scores=results.scores[:-1])))
    plot = figures.create_uniform_plot(replication, "")
    assert list_plotted_values(draw_plot(plot).axes[0]) == [[70] * 3] and "1 cell missing" in plot.caption


def test_our_f1_is_plotted_against_the_published():
    plot = figures.create_agreement_plot(create_replication(kernels=["linear"], topics=["E11"], noise=0), "")
    assert draw_plot(plot).axes[0].lines[0].get_xydata().tolist() == [[57.1, 70]]


@pytest.mark.parametrize(
    ("document_count", "topic_count", "expected_text"),
    [(23_360, 1700, "may be"), (23_360, 300, "are not"), (4037, 1727, "are not")],
)
def test_only_a_similar_corpus_may_be_the_papers(document_count, topic_count, expected_text):
    assert expected_text in paper.describe_relation(document_count, {"E11": topic_count})


def test_published_scores_match_the_reference(find_data):
    with find_data("../reference/table2.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    assert {(k, t): paper.PublishedScore(float(f1), float(sd)) for k, t, f1, sd in rows} == paper.TABLE2
