"""What the benchmarks share: the data, and timing a command as a user would run it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from probtext import read_results

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("PROBTEXT_DATA", ROOT.parent / "shared" / "data")).resolve()
SAMPLE = DATA / "rcv1-sample"
PAPER_SIZE = 23_360
# In the sample's first 23,360 stories, these are about as frequent as Table 1's topics.
PAPER_SIZE_TOPICS = ["M13", "C15", "E21", "C33", "CCAT", "E41", "ECAT", "GCAT", "C17"]
ECAT_CHANGES = {"corpus.source": str(SAMPLE)}
PAPER_SIZE_CHANGES = ECAT_CHANGES | {
    "corpus.within": None,
    "corpus.first": PAPER_SIZE,
    "topics": PAPER_SIZE_TOPICS,
}

# A child inherits its parent's peak memory, so a small intermediate process starts the command.
_MONITOR_SCRIPT = """
import os, subprocess, sys, time
start_time = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start_time, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, peak {self.peak_bytes / 2**20:,.0f} MiB"


def measure_command(*arguments: object) -> Measurement:
    """Run `probtext ARGUMENTS` in a new process."""
    return measure_python("-m", "probtext", "--quiet", *arguments)


def run_table2(changes: dict[str, Any], directory: Path, *options: str, device: str = "cpu") -> Measurement:
    """Table 2's config, with some values changed."""
    settings = [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]
    measurement = measure_command(
        "run", "table2", *settings, *options, "--device", device, "--out", directory
    )
    assert read_results(directory).manifest.device == device
    return measurement


def describe_agreement(*directories: Path) -> str:
    pairs = list(zip(*(read_results(directory).scores for directory in directories), strict=True))
    equal_count = sum((a.tp, a.fp, a.fn) == (b.tp, b.fp, b.fn) for a, b in pairs)
    identical_count = sum(a == b for a, b in pairs)
    return f"equal counts in {equal_count} of {len(pairs)} folds, and also equal C in {identical_count}"


def measure_python(*arguments: object) -> Measurement:
    command = [sys.executable, "-c", _MONITOR_SCRIPT, sys.executable, *map(str, arguments)]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if process.returncode:
        sys.exit(f"Failed with exit {process.returncode}: python {' '.join(command[4:])}")
    seconds, peak = process.stdout.split()
    return Measurement(float(seconds), int(peak))


def measure_call[Result](function: Callable[[], Result]) -> tuple[float, Result]:
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def call_in_new_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """A process's peak memory never falls, and its children inherit it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """A temporary directory that also holds probtext's cache, initially empty, while the context is open."""
    original_environment = os.environ.copy()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["PROBTEXT_CACHE"] = str(Path(directory, "cache"))
        try:
            yield Path(directory)
        finally:
            os.environ.clear()
            os.environ.update(original_environment)
