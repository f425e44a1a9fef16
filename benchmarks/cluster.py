"""A real Dask scheduler and worker processes on loopback, for the benchmark and the tests."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


@contextmanager
def start_local_cluster(worker_count: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """Yields the scheduler's address and the workers, which have one thread each."""
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start_process(*arguments: str) -> subprocess.Popen[bytes]:
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            directory = stack.enter_context(tempfile.TemporaryDirectory())  # they share no files
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start_process("scheduler", "--port", str(port))
        processes = [
            start_process("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(worker_count)
        ]
        with Client(address, timeout=60) as client:
            client.wait_for_workers(worker_count, timeout=60)
        yield address, processes
