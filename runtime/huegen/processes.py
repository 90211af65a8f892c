"""What a runtime inside somebody else's process has to mind: its share of the CPUs, and forks."""

import math
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from huegen.errors import require

MAX_THREADS = 1024
# Each holds a quota and its period, together or in two files: cgroup v2, then v1.
QUOTA_FILES = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)
T = TypeVar("T")


def thread_count(threads: int | None) -> int:
    """By default, the CPUs that this process may use."""
    if threads is None:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(allowed, cpu_quota())
    require(1 <= threads <= MAX_THREADS, f"threads must be from 1 to {MAX_THREADS}, got {threads}.")
    return threads


@cache
def cpu_quota() -> int:
    """A container that is limited by time, as `docker --cpus` does it, still sees all of the host's CPUs."""
    for files in QUOTA_FILES:
        try:
            quota, period = (int(word) for file in files for word in Path(file).read_text().split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return MAX_THREADS


class PerProcess(Generic[T]):
    """A value that a forked child makes anew, since a lock or a pool is no use without its threads.

    The parent's is never released in the child, where that would wait for those threads.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        if (pid := os.getpid()) not in self._values:
            self._values.setdefault(pid, self._make())
        return self._values[pid]
