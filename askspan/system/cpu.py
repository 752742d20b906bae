"""The CPU thread budget that all models share."""

import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from askspan.errors import InputError
from askspan.system.preemption import allow_preemption

THREADS_PER_WORKER = 4
"""About how many cores one process keeps busy before its Python code, under the GIL, is the bottleneck."""
MAX_DEFAULT_WORKERS = {"cpu": 8, "cuda": 4}
"""Bounds the default memory use. On CUDA each worker has its own context and copy of the weights."""


class _InferenceLock:
    """A lock on all the cores, or on some with `reserve_cores`. Its acquisition is a preemption point."""

    def __init__(self) -> None:
        self._turnstile = threading.Lock()  # Later callers queue here, so that a request for all cores cannot starve.
        self._condition = threading.Condition()
        self._reserved_count = 0

    def __enter__(self) -> None:
        self._acquire(get_thread_count())

    def __exit__(self, *_: object) -> None:
        self._release(get_thread_count())

    @contextmanager
    def reserve_cores(self, core_count: int) -> Iterator[None]:
        self._acquire(core_count)
        try:
            yield
        finally:
            self._release(core_count)

    def _acquire(self, core_count: int) -> None:
        allow_preemption()
        with self._turnstile, self._condition:
            self._condition.wait_for(lambda: self._reserved_count + core_count <= get_thread_count())
            self._reserved_count += core_count

    def _release(self, core_count: int) -> None:
        with self._condition:
            self._reserved_count -= core_count
            self._condition.notify()


CPU_INFERENCE_LOCK = _InferenceLock()
"""Held during CPU inference, so that concurrent callers never exceed the thread budget."""


@cache
def get_thread_count() -> int:
    """Return ASKSPAN_THREADS, or the core count that both the CPU affinity and the cgroup quota allow."""
    if requested := os.environ.get("ASKSPAN_THREADS"):
        if not requested.isdecimal() or int(requested) < 1:
            raise InputError(f"ASKSPAN_THREADS must be a positive integer, got {requested!r}.")
        return int(requested)
    cores = os.process_cpu_count() or 1
    return min(cores, read_cgroup_cpu_quota(Path("/sys/fs/cgroup")) or cores)


def get_default_worker_count(device: str) -> int:
    """Return the number of engine processes for this machine: one for each `THREADS_PER_WORKER` cores."""
    return max(1, min(MAX_DEFAULT_WORKERS[device], get_thread_count() // THREADS_PER_WORKER))


def read_cgroup_cpu_quota(cgroup: Path) -> int | None:
    """Return the CPU quota of a version 2 or version 1 cgroup, in whole cores."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroup / names[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            return max(1, math.floor(int(quota) / int(period))) if quota.isdecimal() else None
    return None


@cache
def get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(get_thread_count(), thread_name_prefix="askspan")
