"""How concurrent tasks share Gram matrices and threads."""

import threading
import time
from dataclasses import replace

import numpy as np

from probtext.backends import devices, final_fit
from probtext.backends.cpu.backend import CpuBackend
from probtext.backends.problems import ProblemBatch
from probtext.backends.workspace import Workspace
from probtext.experiment import executor
from probtext.kernels import K2
from probtext.kernels.fitted import fit_kernel
from probtext.threads import map_in_parallel
from tests.grams import create_test_backend
from tests.runs import run_experiment
from tests.stories import TOPICS, build_config, build_dataset, generate_stories


def test_waiting_task_does_not_evict_a_matrix_before_its_final_fits(stories_csv, tmp_path, monkeypatch):
    labels, train_models = [], executor.train_models

    class RecordingBackend(CpuBackend):
        def __init__(self, plan):
            super().__init__(replace(plan, task_count=2, matrix_count=1, batch_size=512))

        def compute_gram(self, kernel):
            labels.append(kernel.kernel.label)
            return super().compute_gram(kernel)

    def train_after_delay(*arguments):
        time.sleep(0.1)
        return train_models(*arguments)

    monkeypatch.setattr(devices, "CpuBackend", RecordingBackend)
    monkeypatch.setattr(executor, "train_models", train_after_delay)
    config = build_config(stories_csv, ["k1", "k2"], protocol="paper", C=[1])
    run_experiment(config, tmp_path / "run", device="cpu")
    assert sorted(labels) == ["k1(p=0.5)", "k2(p=0.5)"]


def test_fit_that_waits_for_memory_leaves_its_thread_to_other_work(monkeypatch):
    dataset = build_dataset(generate_stories(100))
    backend = create_test_backend("cpu", dataset, K2(), jobs=2)
    backend.workspace = Workspace(limit_bytes=2**30, shared_bytes=0)  # one fit at a time
    gram, positive = backend.compute_gram(fit_kernel(K2(), dataset)), dataset.build_labels(list(TOPICS)).T
    problems, documents = ProblemBatch.from_masks(positive, np.ones_like(positive)), np.arange(len(dataset))
    train_libsvm, were_finished = final_fit.train_libsvm, []

    def train_beside_other_work(*arguments):
        other_work = threading.Thread(target=map_in_parallel, args=(abs, [1, 2], 2))
        other_work.start()
        other_work.join(timeout=5)
        were_finished.append(not other_work.is_alive())
        return train_libsvm(*arguments)

    monkeypatch.setattr(final_fit, "train_libsvm", train_beside_other_work)
    final_fit.solve_with_libsvm(backend, gram, problems, np.ones(len(problems)), [documents] * len(problems))
    assert were_finished == [True] * len(problems)
