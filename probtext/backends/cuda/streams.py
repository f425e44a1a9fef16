"""Two CUDA streams for each thread, so that concurrent searches and libsvm's transfers overlap."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cupy

from probtext.errors import ProbtextError

_HIGH_PRIORITY = -1


class _ThreadStreams(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, tuple[cupy.cuda.Stream, cupy.cuda.Stream]] = {}

    def get_streams(self) -> tuple[cupy.cuda.Stream, cupy.cuda.Stream]:
        """The current device's streams for short work and for long work."""
        if (device_id := cupy.cuda.get_device_id()) not in self.by_device:
            self.by_device[device_id] = (
                cupy.cuda.Stream(non_blocking=True, priority=_HIGH_PRIORITY),
                cupy.cuda.Stream(non_blocking=True),
            )
        return self.by_device[device_id]


_thread_streams = _ThreadStreams()


@contextmanager
def use_device(device: cupy.cuda.Device) -> Iterator[None]:
    """Run device code. The thread's stream stays current afterwards, for the search's own array operations.

    The main thread belongs to the calling program, so it keeps its stream.
    """
    try:
        device.use()
        if threading.current_thread() is not threading.main_thread():
            _thread_streams.get_streams()[0].use()
        yield
    except MemoryError:  # the base class of CuPy's OutOfMemoryError
        raise ProbtextError(
            "The GPU ran out of memory, most likely because another process is using it. "
            "Run the same command again, or give `device` cpu."
        ) from None


@contextmanager
def run_at_low_priority() -> Iterator[None]:
    """Let other threads' short work overtake the launches in the block, and wait for those to finish."""
    (_, stream), previous_stream = _thread_streams.get_streams(), cupy.cuda.get_current_stream()
    stream.wait_event(previous_stream.record())
    stream.use()  # `with stream` would not restore a stream that `use` made current
    try:
        yield
        wait_for_stream()
    finally:
        previous_stream.use()


def wait_for_stream() -> None:
    """Block until the current stream is idle. `Stream.synchronize` would spin on a core that libsvm needs."""
    event = cupy.cuda.Event(block=True, disable_timing=True)
    event.record()
    event.synchronize()
