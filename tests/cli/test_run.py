import re

import numpy as np
import pytest

import probtext
from probtext.backends import memory
from tests.runs import run_experiment
from tests.stories import build_config, generate_single_label_stories, generate_stories, write_stories


def test_own_corpus_runs_without_a_config_file(cli, stories_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("run", "demo", "--corpus", stories_csv)
    assert result.exit_code == 0
    assert "stories.csv: 300 documents" in result.stderr
    assert "k2(p=0.5, weighting=idf)" in result.stdout
    assert (tmp_path / "runs" / "demo-stories-csv" / "report.html").exists()
    again = cli("run", "demo", "--corpus", stories_csv, "--quiet")
    assert (again.stdout, again.stderr) == (result.stdout, "")


def test_dry_run_counts_the_fits_and_writes_nothing(cli, stories_csv, tmp_path):
    result = cli("run", "demo", "--corpus", stories_csv, "--out", tmp_path / "run", "--dry-run")
    assert f"{6 * 3 * 5 * (5 * 7 + 1):,}" in result.stdout
    assert "Gram matrix" in result.stdout
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--corpus", "nowhere.csv"], "nowhere.csv"),
        (["--set", "topics=comon"], "no topic 'comon'. Did you mean common?"),
        (["--set", "topics=rare", "--first", "40"], "at least 7 documents with a topic"),
        (["--first", "8"], "no topic with enough documents"),
        (["--set", "kernels={name: k1, p: 1.5}"], "p: should be less than 1"),
        (["--set", "evaluation.folds=3"], "evaluation.folds: unknown key"),
        (["--memory", "50M"], "--memory 50M is below the"),
        (["--set", "seed"], "--set seed needs a value"),
        (["--set", "evaluation.seed=1", "--set", "evaluation.seed=2"], "two values"),
        (["--test", "nowhere.csv"], "nowhere.csv"),
        (["--memory", "lots"], "as in 8G"),
    ],
)
def test_invalid_input_is_rejected_before_any_work(cli, stories_csv, tmp_path, options, cause):
    result = cli("run", "demo", "--corpus", stories_csv, "--out", tmp_path / "run", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert not (tmp_path / "run").exists()


def test_reference_search_is_rejected_where_libsvm_would_not_fit(cli, stories_csv, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "estimate_libsvm_bytes", lambda document_count: 2**40 * document_count)
    options = ["run", "demo", "--corpus", stories_csv, "--out", tmp_path, "--dry-run"]
    assert cli(*options).exit_code == 0
    assert "minimum for 300 documents" in cli(*options, "--set", "evaluation.search=libsvm").stderr


def test_test_option_replaces_the_outer_folds(cli, stories_csv, tmp_path):
    test_path = write_stories(tmp_path / "test.csv", generate_stories(50, seed=1) + generate_stories(3))
    options = ["--test", test_path, "--set", "kernels=k2,linear", "--out", tmp_path / "run"]
    result = cli("run", "demo", "--corpus", stories_csv, *options)
    assert "3 of 53 test documents are also in training" in result.stderr
    assert {score.fold for score in probtext.read_results(tmp_path / "run").scores} == {0}


@pytest.mark.parametrize("generate", [generate_stories, generate_single_label_stories])
def test_run_agrees_with_the_estimate_of_train(cli, tmp_path, generate):
    corpus = write_stories(tmp_path / "stories.csv", 2 * generate(400))
    result = cli("train", corpus, "--kernel", "linear", "--C", 3, "--out", tmp_path / "tagger.model")
    estimate = float(re.search(r"expect micro-F1 ([\d.]+\d)", result.output)[1])
    config = build_config(corpus, ["linear"], C=3) | {"text": {"log_counts": True}}  # as in train
    results = run_experiment(config, tmp_path / "run")
    values = [metric.value for metric in results.metrics if metric.metric == "micro_f1"]
    standard_error = np.std(values, ddof=1) / np.sqrt(len(values))
    assert np.mean(values) == pytest.approx(estimate, abs=2 * standard_error)
