"""The choice of a device and the memory plan, with a stand-in for the GPU's free memory."""

import sys
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probtext import ProbtextError
from probtext.backends.cuda.memory import estimate_minimum_bytes, plan_device_memory
from probtext.backends.devices import Resources, create_backend
from probtext.backends.memory import Workload, plan_memory
from tests.runs import RecordingProgress

GIGABYTE = 2**30
BACKEND_MODULE = "probtext.backends.cuda.backend"


def create_table2_workload(document_count):
    return Workload(document_count, 3000 * document_count, problem_count=2700, path_length=8, task_count=540)


@pytest.fixture(scope="module", autouse=True)
def fix_host_memory():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("probtext.backends.memory.get_usable_memory", lambda: 100 * GIGABYTE)
        patch.setattr("probtext.backends.memory.get_resident_memory", lambda: GIGABYTE // 4)
        yield


def install_gpu(monkeypatch, measure_free_memory):
    monkeypatch.setattr("probtext.backends.devices._MIN_GPU_WORK", 2 * 10**9)
    module = SimpleNamespace(
        measure_free_memory=measure_free_memory,
        CudaBackend=lambda plan: SimpleNamespace(name="cuda", plan=plan),
    )
    monkeypatch.setitem(sys.modules, BACKEND_MODULE, module)


def raise_no_gpu():
    raise ProbtextError("no usable GPU")


@pytest.mark.parametrize(
    ("device", "document_count", "expected"),
    [("auto", 300, "cpu"), ("auto", 23_360, "cuda"), ("cuda", 300, "cuda"), ("cpu", 23_360, "cpu")],
)
def test_auto_takes_the_gpu_only_for_a_large_job(monkeypatch, device, document_count, expected):
    install_gpu(monkeypatch, lambda: 78 * GIGABYTE)
    assert create_backend(create_table2_workload(document_count), Resources(device, jobs=16)).name == expected


@pytest.mark.parametrize("cause", [r"probtext\[cuda\]", "no usable GPU"])
def test_missing_extra_or_gpu_is_an_error_for_cuda_and_silent_for_auto(monkeypatch, cause):
    install_gpu(monkeypatch, raise_no_gpu)
    if "cuda" in cause:
        monkeypatch.setitem(sys.modules, BACKEND_MODULE, None)
    workload, progress = create_table2_workload(5000), RecordingProgress()
    with pytest.raises(ProbtextError, match=cause):
        create_backend(workload, Resources("cuda", jobs=1))
    assert create_backend(workload, Resources("auto", jobs=1), progress).name == "cpu"
    assert not progress.notes


def test_failing_cuda_runtime_is_reported(monkeypatch):
    cupy = pytest.importorskip("cupy")
    monkeypatch.setattr(cupy, "arange", lambda count: cupy.cuda.runtime.setDevice(10**6))
    with pytest.raises(ProbtextError, match=r"needs an NVIDIA GPU.*cudaError"):
        create_backend(create_table2_workload(300), Resources("cuda"))


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_matrix_larger_than_the_gpu_moves_to_the_cpu_with_a_notice(monkeypatch, device):
    install_gpu(monkeypatch, lambda: 2 * GIGABYTE)
    progress = RecordingProgress()
    assert create_backend(create_table2_workload(23_360), Resources(device, jobs=2), progress).name == "cpu"
    (note,) = progress.notes
    assert "23,360 documents" in note and "2048M is free" in note and "CPU" in note


def test_rows_for_export_need_no_matrix_on_the_gpu(monkeypatch):
    install_gpu(monkeypatch, lambda: 2 * GIGABYTE)
    backend = create_backend(Workload(500_000, 10**8), Resources("cuda", jobs=2))
    assert backend.name == "cuda"
    assert not backend.plan.holds_whole_matrix


@pytest.mark.parametrize(("document_count", "has_several_matrices"), [(23_360, True), (119_920, False)])
def test_h100_takes_a_whole_kernel_of_table2_in_one_batch(document_count, has_several_matrices):
    workload = create_table2_workload(document_count)
    plan = plan_device_memory(workload, plan_memory(workload, jobs=16), 78 * GIGABYTE)
    assert plan.batch_size >= 9 * 5 * 5
    assert plan.holds_whole_matrix
    assert (plan.matrix_count > 1) == has_several_matrices
    assert plan.libsvm_bytes > 80 * GIGABYTE  # the host holds no matrix


@given(st.integers(2, 150_000), st.integers(0, 50 * GIGABYTE), st.integers(2, 100), st.integers(1, 64))
def test_plan_stays_within_both_memories(document_count, extra_bytes, host_gigabytes, jobs):
    workload = create_table2_workload(document_count)
    free_bytes, limit = estimate_minimum_bytes(workload) + extra_bytes, host_gigabytes * GIGABYTE
    plan = plan_device_memory(workload, plan_memory(workload, limit, jobs), free_bytes)
    variable_count = plan.task_count * plan.batch_size * document_count
    assert 1 <= plan.matrix_count <= plan.task_count <= jobs
    # A variable has a float64 coefficient and gradient at each C, and two such copies on the host.
    assert plan.matrix_count * 4 * document_count**2 + variable_count * 16 * 8 < free_bytes
    assert plan.libsvm_bytes > 0
    assert plan.libsvm_bytes + variable_count * 32 < limit
