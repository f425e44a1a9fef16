"""Runs as real processes: killed, interrupted and bounded in memory."""

import re
import signal
import subprocess
import sys
import time

import pytest
import yaml

import probtext
from benchmarks.common import measure_command
from tests.runs import assert_results_equal, run_experiment
from tests.stories import build_config, generate_stories, write_stories


@pytest.fixture(scope="module")
def config_path(stories_csv, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "sweep.yaml"
    kernels = [{"name": "k2", "p": [step / 20 for step in range(1, 15)]}]
    path.write_text(yaml.safe_dump(build_config(stories_csv, kernels)))
    return path


def start_run(config_path, directory):
    command = [sys.executable, "-m", "probtext", "run", config_path, "--out", directory]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_cells(directory, cell_count, process):
    while len(list(directory.glob("cells/*.npz"))) < cell_count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def test_run_resumes_after_a_kill_and_an_interrupt(config_path, tmp_path):
    """test_store.py covers a failure at each write."""
    expected, directory = run_experiment(config_path, tmp_path / "expected"), tmp_path / "run"
    with start_run(config_path, directory) as process:
        wait_for_cells(directory, 2, process)
        process.kill()
    finished_scores = probtext.read_results(directory).scores
    assert set() < set(finished_scores) < set(expected.scores)
    (directory / "cells" / ".0123456789abcdef.partial").write_bytes(b"PK")  # as a kill during a write leaves

    with start_run(config_path, directory) as process:
        wait_for_cells(directory, len(finished_scores) // 5 + 2, process)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip().endswith("Run the same command again to resume.")
    assert process.returncode == 130
    assert probtext.read_results(directory).missing
    assert_results_equal(run_experiment(config_path, directory), expected)
    assert not list(tmp_path.rglob("*.partial"))


def test_minimum_memory_is_sufficient_and_respected(tmp_path):
    stories = generate_stories(11_000)  # their Gram matrix takes 462M
    corpus = {
        "source": str(write_stories(tmp_path / "train.csv", stories[:10_000])),
        "test": str(write_stories(tmp_path / "test.csv", stories[10_000:])),
    }
    config = {
        "corpora": {"large": corpus, "small": corpus | {"first": 200}},
        "kernels": ["k2"],
        "topics": ["rare"],
        "evaluation": {"C": [3, 30], "train_sizes": [100, 1500], "inner_folds": 2},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    arguments = [
        "run",
        tmp_path / "config.yaml",
        "--device",
        "cpu",
        "--out",
        tmp_path / "bounded",
        "--memory",
    ]
    rejected = subprocess.run(
        [sys.executable, "-m", "probtext", *arguments, "100M"], capture_output=True, text=True
    )
    assert (rejected.returncode, (tmp_path / "bounded").exists()) == (2, False)
    minimum = int(re.search(r"--memory 100M is below the (\d+)M minimum", rejected.stderr)[1])

    assert measure_command(*arguments, f"{minimum}M").peak_bytes <= minimum * 2**20
    expected = run_experiment(config, tmp_path / "unbounded", device="cpu")
    assert probtext.read_results(tmp_path / "bounded").scores == expected.scores
