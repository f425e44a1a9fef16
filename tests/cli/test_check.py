import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from probtext.experiment.scores import format_scores, read_scores
from probtext.replication import paper
from tests.report.runs import create_results, create_score, get_published_f1, merge_corpora, save_results


def join_output(result):
    return " ".join(result.output.split())


def shift_f1(points, kernel="k2(p=0.5)", topics=paper.TOPICS):
    return lambda k, t: get_published_f1(k, t) + points * (k == kernel and t in topics)


@pytest.fixture
def save_run(tmp_path):
    """Save a run that has the paper's figures, or others, with no noise."""

    def create_directory(
        name="run", true_f1=get_published_f1, edit=lambda scores: scores, has_manifest=True, **settings
    ):
        results = create_results(tmp_path / name, true_f1=true_f1, noise=0, **settings)
        return save_results(replace(results, scores=edit(results.scores)), has_manifest)

    return create_directory


def test_the_papers_own_figures_agree(cli, save_run):
    result = cli("check", save_run())
    assert result.exit_code == 0
    for expected_text in [
        "synthetic (4,000 documents)",
        "slack of 4 points",
        "not the paper's own",
        "all 108 cells",
    ]:
        assert expected_text in join_output(result)


def test_manifest_is_optional(cli, save_run):
    result = cli("check", save_run(has_manifest=False))
    assert result.exit_code == 0
    assert "corpus and size unknown" in join_output(result)


@pytest.mark.parametrize(
    ("points", "exit_code", "expected_text"),
    [(-3.9, 0, "Agrees"), (-4.1, 1, "mean: 76.60 against 80.70 is too low"), (4.1, 1, "is too high")],
)
def test_kernel_mean_is_bounded_on_both_sides(cli, save_run, points, exit_code, expected_text):
    result = cli("check", save_run(true_f1=shift_f1(points)))
    assert result.exit_code == exit_code
    assert expected_text in join_output(result)


@pytest.mark.parametrize(("points", "exit_code"), [(7.2, 0), (-7.2, 0), (7.3, 1), (-7.3, 1)])
def test_a_cell_is_allowed_the_slack_and_two_standard_errors(cli, save_run, points, exit_code):
    # The paper's deviation on E14 is 3.6, so 4 + 2 * 3.6 / √5 = 7.22.
    result = cli("check", save_run(true_f1=shift_f1(points, topics=["E14"])))
    assert result.exit_code == exit_code
    assert ("k2(p=0.5) on E14" in result.stdout) == bool(exit_code)


def test_slack_changes_the_verdict(cli, save_run):
    directory = save_run(true_f1=shift_f1(-5))
    assert [cli("check", directory, "--slack", slack).exit_code for slack in (4, 5, "nan", "inf", -1)] == [
        1,
        0,
        2,
        2,
        2,
    ]
    assert cli("check", directory, "--slack", 5, "--against", directory).exit_code == 2


@pytest.mark.parametrize("against_run", [False, True])
@pytest.mark.parametrize("has_manifest", [False, True])
@pytest.mark.parametrize("missing_count", [1, 45])
def test_missing_rows_need_partial(cli, save_run, missing_count, has_manifest, against_run):
    directory = save_run(edit=lambda scores: scores[:-missing_count], has_manifest=has_manifest)
    arguments = ["check", directory, "--against", save_run("other") if against_run else "paper"]
    refused = cli(*arguments)
    assert refused.exit_code == 2
    assert (
        f"lacks {missing_count} fold" in refused.stderr and "k2(p=0.5, weighting=idf) on E" in refused.stderr
    )
    assert cli(*arguments, "--partial").exit_code == 0


def test_smaller_run_reports_its_coverage(cli, save_run):
    result = cli("check", save_run(kernels=["linear", "intersection"], topics=["E11", "E12"]))
    assert result.exit_code == 0
    for expected_text in [
        "only 2 of 108 cells",
        "only in ours: 2 cells, intersection on E11, E12",
        "all nine topics",
    ]:
        assert expected_text in join_output(result)


@pytest.mark.parametrize("options", [[], ["--partial"]])
def test_disjoint_or_empty_scores_are_refused(cli, save_run, tmp_path, options):
    unrelated = save_run("unrelated", topics=["spam"])
    for arguments, expected_text in [
        ([unrelated], "nothing to compare"),
        ([save_run(), "--against", unrelated], "nothing to compare"),
        ([save_run("empty", edit=lambda scores: [])], "holds no scores"),
        ([save_run(), "--against", tmp_path / "empty"], "holds no scores"),
        ([tmp_path / "absent"], "does not exist"),
        ([tmp_path], "scores.csv does not exist"),
    ]:
        result = cli("check", *arguments, *options)
        assert (result.exit_code, result.stdout) == (2, "")
        assert expected_text in result.stderr


@pytest.mark.parametrize("content", ["{", "{}"])
def test_a_damaged_manifest_is_named(cli, save_run, content):
    directory = save_run()
    (directory / "manifest.json").write_text(content)
    result = cli("check", directory)
    assert result.exit_code == 2
    assert "manifest.json" in result.stderr


@pytest.mark.parametrize(("changed_count", "exit_code"), [(0, 0), (16, 0), (17, 1)])
def test_against_a_run_97_percent_of_folds_must_be_equal(cli, save_run, changed_count, exit_code):
    def edit_scores(scores):
        return [replace(s, fp=s.fp + 1) if i < changed_count else s for i, s in enumerate(scores)]

    result = cli("check", save_run(edit=edit_scores), "--against", save_run("other") / "scores.csv")
    assert result.exit_code == exit_code
    assert f"Equal counts in {540 - changed_count} of 540 folds" in join_output(result)


@pytest.mark.parametrize(("points", "exit_code"), [(8.9, 0), (9.1, 1), (-9.1, 1)])
def test_against_a_run_each_mean_must_be_within_a_fifth_of_a_point(cli, save_run, points, exit_code):
    def edit_scores(scores):
        return [create_score(*scores[0].key, scores[0].f1 + points), *scores[1:]]

    assert cli("check", save_run(edit=edit_scores), "--against", save_run("other")).exit_code == exit_code


def test_runs_on_other_folds_or_stories_cannot_be_compared(cli, save_run):
    larger = save_run(
        "larger", edit=lambda scores: [replace(s, fn=s.fn + 1) for s in scores], has_manifest=False
    )
    for other, expected_text in [
        (save_run("seeded", seed=1), "seed (0 and 1)"),
        (larger, "number of positives"),
    ]:
        result = cli("check", save_run(), "--against", other)
        assert result.exit_code == 2
        assert expected_text in result.stderr


def test_the_sample_needs_a_slack_of_3_6_and_fails_once_perfect(cli, find_data, tmp_path):
    shutil.copy(find_data("../reference/rcv1-sample-scores.csv"), tmp_path / "scores.csv")
    assert [cli("check", tmp_path, "--slack", slack).exit_code for slack in (3.5, 3.6)] == [1, 0]
    scores = read_scores(tmp_path / "scores.csv")
    (tmp_path / "scores.csv").write_text(
        format_scores([replace(s, tp=s.tp + s.fn, fp=0, fn=0) for s in scores])
    )
    assert cli("check", tmp_path).exit_code == 1


def test_check_loads_no_heavy_library(save_run):
    command = [sys.executable, "-X", "importtime", "-m", "probtext", "check", save_run()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "probtext.replication.check" in loaded
    assert not loaded & {"matplotlib", "sklearn", "numba", "scipy"}


@pytest.mark.parametrize(
    ("settings", "against_paper", "against_run"),
    [
        ({"protocol": "standard"}, "has the standard protocol", "protocol (standard and paper)"),
        ({"corpus": {"test_documents": 500}}, "has a test corpus", "test documents (500 and 0)"),
    ],
)
def test_different_protocols_are_refused(cli, save_run, settings, against_paper, against_run):
    directory = save_run(**settings)
    for against, expected_text in [("paper", against_paper), (save_run("other"), against_run)]:
        result = cli("check", directory, "--against", against)
        assert result.exit_code == 2
        assert expected_text in result.stderr


def test_corpora_and_train_sizes_are_compared_separately(cli, tmp_path):
    def save_corpora(name, edit=lambda scores: scores):
        settings = {"true_f1": get_published_f1, "noise": 0, "train_sizes": [10, "all"]}
        results = merge_corpora(
            [
                create_results(tmp_path / name, name="news", **settings),
                create_results(
                    kernels=["linear"], topics=["spam"], name="mail", corpus={"test_documents": 9}, **settings
                ),
            ]
        )
        return save_results(replace(results, scores=edit(results.scores)))

    def add_false_positives(scores):
        return [replace(s, fp=s.fp + 99) if (s.corpus, s.train_size) == ("mail", "10") else s for s in scores]

    original = save_corpora("original")
    assert "Compared all 1,082 folds" in cli("check", original, "--against", save_corpora("same")).stdout
    result = cli("check", save_corpora("changed", add_false_positives), "--against", original)
    assert result.exit_code == 1
    assert "linear [mail, train size 10], mean" in result.stdout and result.stdout.count("too low") == 1
    # At the train size 10 every F1 is 10 points below the paper's, and is not compared.
    assert "Agrees. Compared all 108 cells" in cli("check", original).stdout
    assert "linear [mail] on spam" in cli("check", save_corpora("short", lambda scores: scores[:-1])).stderr
