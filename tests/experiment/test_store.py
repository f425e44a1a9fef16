"""The run directory: its files, resuming, and what it refuses."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import probtext
from probtext import ProbtextError
from probtext.experiment import describe
from probtext.experiment.executor import FoldExecutor
from probtext.experiment.scores import read_scores
from probtext.experiment.store import lock_directory
from tests.runs import RecordingProgress, assert_results_equal, run_experiment
from tests.stories import build_config, generate_stories, write_stories

K2_LABEL = "k2(p=0.5)"
PLUGIN_SOURCE = """
import probtext, plugin_helper
class Mine(probtext.Kernel):
    def features(self, terms): return [terms.frequency ** plugin_helper.POWER]
    def formula(self, shared, own_x, own_z): return shared[0]
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    corpus = write_stories(tmp_path_factory.mktemp("corpus") / "stories.csv", generate_stories(120))
    return build_config(corpus, ["linear", "k2"], C=[1, 30])


@pytest.fixture(scope="module")
def finished(config, tmp_path_factory):
    return run_experiment(config, tmp_path_factory.mktemp("finished"))


@pytest.fixture
def directory(finished, tmp_path):
    return Path(shutil.copytree(finished.folder, tmp_path / "run"))


@pytest.fixture
def executed_kernels(monkeypatch):
    """The labels of the kernels that have had a task."""
    labels, run_task = set(), FoldExecutor.run_task

    def record_task(self, task, *arguments):
        labels.add(task.kernel.label)
        return run_task(self, task, *arguments)

    monkeypatch.setattr(FoldExecutor, "run_task", record_task)
    return labels


def read_files(directory):
    return {
        path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.name != ".lock"
    }


def test_tables_agree_with_the_cells(finished):
    lines = (finished.folder / "scores.csv").read_text().splitlines()
    assert (lines[0], len(lines)) == ("kernel,topic,fold,C,tp,fp,fn,f1", 1 + 2 * 3 * 5)
    assert (finished.manifest.corpus.documents, finished.manifest.folds_without_libsvm) == (120, 0)
    for score in finished.scores:
        cell = finished.cell(score.kernel, score.topic)
        rows = cell.fold[0] == score.fold
        predicted, positive = cell.decision_values[0, rows] > 0, cell.positive[rows]
        expected = sum(predicted & positive), sum(predicted & ~positive), sum(~predicted & positive)
        assert (score.tp, score.fp, score.fn) == expected
    assert_results_equal(probtext.read_results(finished.folder), finished)


def test_added_kernel_is_the_only_one_computed(config, finished, directory, executed_kernels):
    results = run_experiment(config | {"kernels": ["k1", "linear", "k2"]}, directory)
    assert executed_kernels == {"k1(p=0.5)"}
    assert results.scores[15:] == finished.scores


@pytest.mark.parametrize("protocol", ["paper", "standard"])
def test_added_topic_gives_the_results_of_a_new_run(config, tmp_path, protocol):
    overrides, progress = {"evaluation.protocol": protocol}, RecordingProgress()
    run_experiment(config | {"topics": ["common"]}, tmp_path / "run", overrides=overrides)
    resumed = run_experiment(config, tmp_path / "run", overrides=overrides, progress=progress)
    assert_results_equal(resumed, run_experiment(config, tmp_path / "new", overrides=overrides))
    assert any("computed again" in note for note in progress.notes) == (protocol == "standard")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"corpus.first": 119}, "another corpus"),
        ({"text.stem": False}, "another text.stem"),
        ({"evaluation.seed": 1}, "another evaluation.seed"),
        ({"evaluation.C": [1]}, "another evaluation.C"),
        ({"evaluation.protocol": "paper"}, "another evaluation.protocol"),
        ({"evaluation.train_sizes": [50]}, "leaves out"),
        ({"kernels.0": {"name": "pk", "label": "linear"}}, "another definition of linear"),
        ({"kernels": ["linear"]}, "leaves out, such as k2"),
        ({"topics": ["common"]}, "leaves out"),
    ],
)
def test_resume_rejects_a_different_config(config, directory, overrides, cause):
    expected_files = read_files(directory)
    with pytest.raises(ProbtextError, match=cause):
        run_experiment(config, directory, overrides=overrides)
    assert read_files(directory) == expected_files


def test_resume_rejects_a_different_method_version(config, directory, monkeypatch):
    monkeypatch.setattr(describe, "METHOD", describe.METHOD + 1)
    with pytest.raises(ProbtextError, match="another version of the method"):
        run_experiment(config, directory)


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [("edited_plugin", "shared[0]", "shared[0] ** 2"), ("plugin_helper", "1", "0.5")],
)
def test_resume_rejects_an_edited_plugin(config, tmp_path, monkeypatch, executed_kernels, module, old, new):
    def run_plugin():
        for name in sources:
            sys.modules.pop(name, None)
            Path(f"{name}.py").write_text(sources[name])
        run_experiment(
            config | {"kernels": [{"name": "sum", "kernels": ["edited_plugin:Mine", "k2"]}]}, "run"
        )

    monkeypatch.chdir(tmp_path)
    sources = {"edited_plugin": PLUGIN_SOURCE, "plugin_helper": "POWER = 1"}
    run_plugin()
    executed_kernels.clear()
    run_plugin()
    assert not executed_kernels
    sources[module] = sources[module].replace(old, new)
    with pytest.raises(ProbtextError, match=r"the code of sum\(Mine"):
        run_plugin()


def test_resume_follows_the_contents_of_a_vector_file(config, tmp_path, executed_kernels):
    def run_with_vectors(subdirectory, seed):
        path = tmp_path / subdirectory / "vectors.npy"
        path.parent.mkdir()
        np.save(path, np.random.default_rng(seed).normal(size=(120, 4)))
        run_experiment(
            config | {"kernels": [{"name": "linear", "features": {"vectors": path}}]}, tmp_path / "run"
        )

    run_with_vectors("original", seed=0)
    executed_kernels.clear()
    run_with_vectors("moved", seed=0)
    assert not executed_kernels
    with pytest.raises(ProbtextError, match="in the features of linear"):
        run_with_vectors("changed", seed=1)


@pytest.mark.parametrize("origin", ["kernel", "topic", "run"])
def test_copied_cell_is_rejected(config, finished, directory, tmp_path, origin):
    results = probtext.read_results(directory)
    path = results.get_cell_path("linear", "rare")
    if origin == "run":
        other = run_experiment(config | {"kernels": [{"name": "k1", "label": "linear"}]}, tmp_path / "other")
        shutil.copy(other.get_cell_path("linear", "rare"), path)
    else:
        shutil.copy(
            results.get_cell_path(*(K2_LABEL, "rare") if origin == "kernel" else ("linear", "common")), path
        )
    for read_cell in (lambda: run_experiment(config, directory), lambda: results.cell("linear", "rare")):
        with pytest.raises(ProbtextError, match=f"{path.name} does not hold this run's results"):
            read_cell()
    path.unlink()
    assert_results_equal(run_experiment(config, directory), finished)


@pytest.mark.parametrize("name", ["scores.csv", "metrics.csv", "report.html", "figure1.png", "manifest.json"])
def test_foreign_file_is_not_replaced(config, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ProbtextError, match=name):
        run_experiment(config, tmp_path)
    assert read_files(tmp_path) == {tmp_path / name: b"mine"}


def test_concurrent_run_is_rejected(config, directory):
    with lock_directory(directory), pytest.raises(ProbtextError, match="Another run"):
        run_experiment(config, directory)


@pytest.mark.parametrize("successful_write_count", range(12))
def test_run_resumes_after_a_failure_at_any_write(
    config, finished, tmp_path, monkeypatch, successful_write_count
):
    """Every later write fails too, so the directory is left as a kill at that point would leave it."""
    remaining_writes = iter(range(successful_write_count))

    def fail_when_full(descriptor):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_when_full)
        with pytest.raises(ProbtextError, match="No space left"):
            run_experiment(config, tmp_path)
    assert not list(tmp_path.rglob("*.partial"))
    if successful_write_count:
        scores = probtext.read_results(tmp_path).scores
        assert set(scores) <= set(finished.scores)
        assert len(scores) == 5 * len(list(tmp_path.glob("cells/*.npz")))
    assert_results_equal(run_experiment(config, tmp_path), finished)


def test_corrupt_cell_and_newer_format_are_reported(config, directory):
    path = next(directory.glob("cells/*.npz"))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ProbtextError, match=f"{path.name} is damaged"):
        run_experiment(config, directory)
    (directory / "manifest.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(ProbtextError, match=r"format 3.*Upgrade"):
        probtext.read_results(directory)


def test_special_characters_in_names_survive_a_round_trip(tmp_path):
    names = {"common": "=1+1", "middling": "../R&D_50%", "rare": "<b>"}
    stories = [(text, map(names.get, topics)) for text, topics in generate_stories(150)]
    corpora = {"@a/b": str(write_stories(tmp_path / "stories.csv", stories))}
    config = {
        "corpora": corpora,
        "kernels": [{"name": "k2", "label": '-k, "2"'}],
        "evaluation": {"protocol": "paper"},
    }
    results = run_experiment(config, tmp_path / "run")
    assert {score.topic for score in results.scores} == set(names.values())
    assert ",'=1+1," in (results.folder / "scores.csv").read_text()
    assert_results_equal(probtext.read_results(results.folder), results)


def test_finished_format_1_directory_opens_and_resumes(tmp_path, executed_kernels):
    directory = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run")
    stored = probtext.read_results(directory)
    assert (stored.kernels, stored.topics, len(stored.scores)) == ([K2_LABEL], ["common"], 5)
    assert stored.cell(K2_LABEL, "common").decision_values.shape == (1, 40)
    config = json.loads((directory / "manifest.json").read_text())["config"]
    assert_results_equal(run_experiment(config, directory, directory / "stories.csv"), stored)
    assert not executed_kernels


@pytest.fixture
def format_1_project(tmp_path):
    """Written by probtext 0.1.0: Thai and Persian text, a stop list, a plug-in, and five of six cells."""
    return shutil.copytree(Path(__file__).with_name("format-1-unfinished"), tmp_path / "project")


def test_unfinished_format_1_directory_resumes_with_the_old_results(format_1_project, executed_kernels):
    directory, progress = format_1_project / "run", RecordingProgress()
    expected_scores = read_scores(format_1_project / "expected-scores.csv")
    stored = probtext.read_results(directory)
    assert (stored.scores, stored.missing) == (expected_scores[:25], [("k2(p=0.5, weighting=idf)", "経済")])
    for expected_kernels in ({"hellinger(power=2.0)", "k2(p=0.5, weighting=idf)"}, set()):
        executed_kernels.clear()
        results = run_experiment(format_1_project / "config.yaml", directory, progress=progress)
        assert (results.scores, executed_kernels) == (expected_scores, expected_kernels)
    assert (results.manifest.format, results.manifest.protocol) == (2, "paper")
    assert "keeps the paper protocol" in progress.notes[0]


def test_format_1_directory_rejects_the_standard_protocol(format_1_project):
    overrides = {"evaluation.protocol": "standard"}
    with pytest.raises(ProbtextError, match=r"another evaluation\.protocol"):
        run_experiment(format_1_project / "config.yaml", format_1_project / "run", overrides=overrides)


def test_copied_format_1_cell_is_rejected(format_1_project):
    stored = probtext.read_results(format_1_project / "run")
    shutil.copy(*(stored.get_cell_path(kernel, "café") for kernel in ("hellinger(power=2.0)", "linear")))
    with pytest.raises(ProbtextError, match="does not hold this run's results for linear on café"):
        run_experiment(format_1_project / "config.yaml", format_1_project / "run")
