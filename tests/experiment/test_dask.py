"""Runs on Dask clusters that these tests start on the loopback interface."""

import os
import signal
from contextlib import contextmanager

import pytest

from probtext import ProbtextError
from probtext.progress import Progress
from tests.runs import RecordingProgress, assert_results_equal, run_experiment, write_corpora_config

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("benchmarks.cluster")


class FirstResultProgress(Progress):
    """Calls `callback` once, when the first task has finished."""

    def __init__(self, callback):
        self.pending_callbacks = [callback]

    @contextmanager
    def task(self, description, total=None):
        def advance(amount):
            if description.startswith("Cross-validating") and self.pending_callbacks:
                self.pending_callbacks.pop()()

        yield advance


def start_threaded_cluster(worker_count):
    return distributed.LocalCluster(
        n_workers=worker_count,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        threads_per_worker=2,
        memory_limit=0,
    )


def test_adaptive_cluster_starts_with_no_workers(tmp_path):
    config, progress = write_corpora_config(tmp_path, "paper"), RecordingProgress()
    with start_threaded_cluster(0) as adaptive:
        adaptive.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        results = run_experiment(
            config, tmp_path / "dask", scheduler=adaptive.scheduler_address, progress=progress
        )
    assert any("Waiting for a worker" in note for note in progress.notes)
    assert_results_equal(results, run_experiment(config, tmp_path / "local"))


def test_worker_processes_and_their_failures(tmp_path, monkeypatch):
    """One test, because each cluster takes seconds to start."""
    config = write_corpora_config(tmp_path, "standard")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "local_plugin.py").write_text("from probtext.kernels import K2\nclass Mine(K2): ...\n")
    with cluster.start_local_cluster(2) as (address, workers), distributed.Client(address) as client:
        progress = FirstResultProgress(workers[0].kill)
        results = run_experiment(config, "dask", scheduler=address, progress=progress)
        assert not progress.pending_callbacks
        assert_results_equal(results, run_experiment(config, "local"))

        with pytest.raises(ProbtextError, match=r"Cannot import the kernel local_plugin:Mine.*PYTHONPATH"):
            run_experiment(config | {"kernels": ["local_plugin:Mine"]}, "plugin", scheduler=address)

        with monkeypatch.context() as patch:
            patch.setattr("probtext.experiment.dask_executor.__version__", "0.0.1")
            with pytest.raises(ProbtextError, match=r"version of the worker .* this run's is 0\.0\.1"):
                run_experiment(config, "version", scheduler=address)

        scheduler_id = client.run_on_scheduler(os.getpid)
        client.close()
        progress = FirstResultProgress(lambda: os.kill(scheduler_id, signal.SIGKILL))
        with pytest.raises(ProbtextError, match=f"Lost the scheduler at {address}"):
            run_experiment(config, "lost", scheduler=address, progress=progress)


def test_unreachable_address_is_reported(stories_csv, tmp_path, monkeypatch):
    monkeypatch.setattr("probtext.experiment.dask_executor._CONNECT_TIMEOUT_SECONDS", 0.3)
    port = cluster.find_free_port()
    for address in (f"127.0.0.1:{port}", f"nonsense://127.0.0.1:{port}"):
        with pytest.raises(ProbtextError, match=f"No Dask scheduler answers at {address}"):
            run_experiment("demo", tmp_path, stories_csv, scheduler=address)
