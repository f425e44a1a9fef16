import pytest


@pytest.fixture
def cupy():
    """CuPy, where it has a GPU."""
    module = pytest.importorskip("cupy")
    try:
        module.cuda.runtime.getDeviceCount()
    except module.cuda.runtime.CUDARuntimeError:
        pytest.skip("there is no CUDA device")
    return module
