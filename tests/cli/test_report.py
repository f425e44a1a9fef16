import csv
import re
import shutil
from dataclasses import replace

import pytest

from probtext.cli.results import print_report
from probtext.replication import paper
from probtext.replication.report import ReplicationReport
from tests.report.runs import ALL_KERNELS, SPECIAL_NAMES, create_results, get_published_f1, save_results


@pytest.fixture
def capture_report(capsys, monkeypatch):
    def print_and_capture(results, columns=80):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_report(ReplicationReport(results))
        return capsys.readouterr().out

    return print_and_capture


def test_results_fit_80_columns(capture_report):
    results = create_results(kernels=ALL_KERNELS, noise=15)
    text = capture_report(results)
    assert max(map(len, text.splitlines())) <= 80
    assert len(re.findall(r"\d±\d", text)) >= len(results.kernels) * len(results.topics)


def test_output_opens_with_the_answer_and_stays_short_with_700_topics(capture_report):
    def compute_f1(kernel, topic):
        return 60 + 10 * (kernel == "mine") - 40 * (topic == "t123")

    topics = [f"t{index}" for index in range(700)]
    text = capture_report(
        create_results(kernels=["linear", "mine"], topics=topics, true_f1=compute_f1, protocol="standard")
    )
    assert text.startswith("mine has the highest micro-F1, 69.9 (95% interval")
    assert len(text.splitlines()) < 25 and max(map(len, text.splitlines())) <= 80
    assert "The lowest for mine: t123 " in " ".join(text.split())


def test_table_2_is_printed_with_the_published_scores(capture_report):
    text = capture_report(
        create_results(true_f1=lambda k, t: get_published_f1(k, t) + 1, noise=0), columns=200
    )
    lines = [line.split() for line in text.splitlines()]
    header = lines.index(["kernel", *paper.TOPICS, "macro"])
    ours, theirs = lines[header + 1 : header + 3]
    assert (ours[:2], ours[-1]) == (["linear", "58.1±0.0"], "79.7")
    assert (theirs[:2], theirs[-1]) == (["paper", "57.1±1.8"], "78.7")
    assert ["E11", "Economic", "Performance", "100", "2.5%", "1,727", "7.4%"] in lines
    for expected_text in ["synthetic (4,000 documents)", "not the paper's own", "[1, 100]: holds"]:
        assert expected_text in text


def test_another_corpus_gets_no_figures_of_the_paper(capture_report):
    text = capture_report(create_results(kernels=["linear"], topics=["spam"], chosen_c=[300]))
    assert "paper" not in text
    assert "the largest, 300, in 5 of 5 folds" in text


def test_control_characters_are_escaped(capture_report):
    text = capture_report(
        create_results(kernels=["[bold]a", "\x1b[2Jb"], topics=SPECIAL_NAMES, name="\x1b]0;title\x07")
    )
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)
    for name in ["[bold]a", "R&D_50%", "<b>", "$x$", "=1+1", r"\x1b[31mred"]:
        assert name in text


def test_a_moved_run_directory_gives_the_same_report(cli, tmp_path):
    corpus, config, out, moved = (tmp_path / name for name in ("corpus.csv", "config.yaml", "out", "moved"))
    with corpus.open("w", newline="") as file:
        rows = [(f"{topic} word{i % 7} word{i % 5}", topic) for topic in ("=one", "<two>") for i in range(15)]
        csv.writer(file).writerows([("text", "labels"), *rows])
    config.write_text("corpus: {source: corpus.csv}\nkernels: [{name: linear}]")
    run_result = cli("run", config, "--out", out)
    assert run_result.exit_code == 0, run_result.output
    corpus.unlink()
    shutil.copytree(
        out, moved, ignore=shutil.ignore_patterns("table2.*", "summary.*", "*.png", "*.pdf", "*.html")
    )

    report_result = cli("report", moved)
    assert report_result.exit_code == 0
    assert "100.0±0.0" in report_result.stdout and report_result.stdout in run_result.stdout
    for name in ("table2.csv", "f1-by-c.png", "confusion.png", "report.html"):
        assert (moved / name).read_bytes() == (out / name).read_bytes()


def test_unfinished_run_lists_missing_cells(cli, tmp_path):
    results = create_results(tmp_path, ["linear", "mine"], ["s", "t"])
    result = cli("report", save_results(replace(results, scores=results.scores[:15])))
    assert result.exit_code == 0
    for text in (
        result.stdout,
        *((tmp_path / n).read_text() for n in ("table2.md", "table2.tex", "report.html")),
    ):
        assert "Missing 1 of 4 cells: mine on t." in text


def test_a_directory_that_holds_no_run_is_refused(cli, tmp_path):
    result = cli("report", tmp_path)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "manifest.json" in result.stderr
