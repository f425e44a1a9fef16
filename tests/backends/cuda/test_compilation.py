"""The device code is type-checked and compiled, which needs CuPy and NVRTC, and no GPU."""

import io
import re
from importlib import import_module

import numpy as np
import pytest

cupy = pytest.importorskip("cupy")
compiler, types = map(import_module, ["cupyx.jit._compile", "cupyx.jit._cuda_types"])

# Each argument's NumPy type code and number of dimensions. M is the flat matrix.
SIGNATURES = {
    "smo.take_steps": "M b2 d2 d2 d2 d2 b2 i2 d0 i0",
    "pairwise.sum_tiles": "i1 i1 f1 i1 i1 f1 i0 l1 f2",
    "matrix.gather_block": "M l0 l1 f2",
    "matrix.multiply_rows": "M i1 i1 d1 d2",
}
MAX_REGISTERS_PER_BLOCK = 65_536
ARCHITECTURES = ["75", "90", "120"]  # the oldest that CUDA 13 supports, Hopper and Blackwell


def create_type(code):
    if code == "M":
        return types.CArray(np.float32, 1, True, index_32_bits=False)
    return types.Scalar(code[0]) if code[1] == "0" else types.CArray(code[0], int(code[1]), True, True)


def transpile_kernel(name):
    module_name, function_name = name.split(".")
    kernel = getattr(import_module(f"probtext.backends.cuda.{module_name}"), function_name)
    argument_types = [create_type(code) for code in SIGNATURES[name].split()]
    return compiler.transpile(kernel._func, ['extern "C"', "__global__"], "cuda", argument_types, types.void)


def count_registers(name, architecture):
    """Compile a kernel to machine code, and read its registers per thread from the assembler's log."""
    result, log, core = transpile_kernel(name), io.StringIO(), cupy._core.core
    options = (*result.options, "-ftz=true", "--ptxas-options=-v")  # CuPy always adds -ftz
    options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(options))
    cupy.cuda.compiler.compile_using_nvrtc(result.code, options, architecture, log_stream=log)
    return int(re.search(r"Used (\d+) registers", log.getvalue())[1])


@pytest.fixture(autouse=True)
def stub_device_properties(monkeypatch):
    monkeypatch.setattr(cupy._core, "_get_warpsize", lambda: 32)
    monkeypatch.setattr(cupy._core, "_full_mask", lambda: 0xFFFFFFFF)
    monkeypatch.setattr(
        cupy.cuda.compiler, "_get_arch_for_options_for_nvrtc", lambda arch: (f"-arch=sm_{arch}", "cubin")
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SIGNATURES)
def test_kernel_translates_to_cuda_without_atomic_operations(name):
    code = transpile_kernel(name).code
    assert f"__global__ void {name.split('.')[1]}(" in code
    assert "atomic" not in code  # their order would vary from run to run


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", SIGNATURES)
def test_compiled_kernel_has_few_enough_registers_to_launch(name, architecture):
    module = import_module(f"probtext.backends.cuda.{name.split('.')[0]}")
    thread_count = getattr(module, "_THREAD_COUNT", None) or module.WARP_SIZE
    assert count_registers(name, architecture) * thread_count <= MAX_REGISTERS_PER_BLOCK
