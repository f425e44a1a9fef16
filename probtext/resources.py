"""The cores and memory that this process may use, container limits included."""

__lazy_modules__ = ["psutil"]

import ctypes
import math
import os
import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from probtext.errors import ProbtextError

MEGABYTE = 2**20
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def count_usable_cores() -> int:
    core_counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for cgroup in _list_cgroups("cpu"):
        quota_and_period = _read_integers(cgroup, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota_and_period) == 2:
            quota, period = quota_and_period
            core_counts.append(math.ceil(quota / period))
    return min(core_counts)


def resolve_job_count(jobs: int | None) -> int:
    """The thread count: `jobs`, or by default one for each usable core."""
    if jobs is not None and jobs < 1:
        raise ProbtextError(f"`jobs` must be 1 or more, not {jobs}. Omit it to use every core.")
    return jobs or count_usable_cores()


def get_usable_memory() -> int:
    """The bytes that this process could grow to, less a tenth for the rest of the system."""
    resident_bytes = get_resident_memory()
    sizes = [psutil.virtual_memory().available + resident_bytes]
    for cgroup in _list_cgroups("memory"):
        if limits := _read_integers(cgroup, "memory.max", "memory.high", "memory.limit_in_bytes"):
            other_process_bytes = max(_read_unreclaimable_memory(cgroup) - resident_bytes, 0)
            sizes.append(max(min(limits) - other_process_bytes, 0))
    return int(0.9 * min(sizes))


def release_free_memory() -> None:
    """glibc keeps what a thread has freed for that thread, where it still counts as resident."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def get_resident_memory() -> int:
    return psutil.Process().memory_info().rss


def parse_size(size: str | int) -> int:
    """Bytes from `8G`, `1500 MB` or `1.5GiB`. Units are powers of 1024, and a whole number is bytes."""
    if isinstance(size, int):
        return size
    match = re.fullmatch(r"(\d{1,15}\.?\d*) *([KMGT])(I?B)?", size.strip().upper())
    if not match:
        raise ProbtextError(
            f"Cannot read the memory size {size!r}. Give a number and a unit, as in 8G or 1500M."
        )
    return int(float(match[1]) * _UNITS[match[2]])


def format_size(size: float) -> str:
    """The size rounded up, as `parse_size` reads it."""
    if size < 10 * _UNITS["G"]:
        return f"{math.ceil(size / MEGABYTE)}M"
    return f"{math.ceil(10 * size / _UNITS['G']) / 10}G"


def _list_cgroups(controller: str) -> Iterator[Path]:
    """The directories of this process's cgroup and its ancestors, in the v1 and v2 layouts."""
    if sys.platform != "linux" or not _CGROUP_MEMBERSHIP.exists():
        return
    for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            cgroup = Path(path.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / directory for directory in (cgroup, *cgroup.parents))


def _read_unreclaimable_memory(cgroup: Path) -> int:
    """The bytes charged to `cgroup`, less the caches that the kernel evicts on demand."""
    words = _read_words(cgroup / "memory.stat")
    statistics = dict(zip(words[::2], words[1::2], strict=False))
    # In cgroup v1, the keys with the prefix total_ include descendants, as all keys do in v2.
    reclaimable_bytes = sum(
        int(statistics.get(f"total_{key}", statistics.get(key, 0)))
        for key in ("active_file", "inactive_file", "slab_reclaimable")
    )
    return sum(_read_integers(cgroup, "memory.current", "memory.usage_in_bytes")) - reclaimable_bytes


def _read_integers(cgroup: Path, *file_names: str) -> list[int]:
    """The integers in the named control files. `max` and -1 mean no limit, and are omitted."""
    return [int(word) for name in file_names for word in _read_words(cgroup / name) if word.isdigit()]


def _read_words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:  # the file belongs to the other cgroup version, or access is denied
        return []
