"""Share the device between jobs by their measured cost. Long jobs pause before each model call."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

from askspan.system.preemption import use_preemption_handler

TIME_SLICE_SECONDS = 0.5
"""A job that has run for longer is a long job."""
LONG_JOB_TIME_FRACTION = 0.25
"""The fraction of the time that long jobs get while short jobs could use all of it."""
LEASE_SECONDS = 1.0
"""A long job loses its slot after this time without a model call, since it may be blocked on I/O or on a paused job."""
MAX_PAUSE_SECONDS = 1.0
"""After this pause the oldest long job runs next, whatever its cost, so that none starves."""
_POLL_SECONDS = 0.05


class JobCancelledError(BaseException):
    """Unwinds a cancelled job. It is not an `Exception`, so that no handler reports it as a model's failure."""


@dataclass(eq=False, slots=True)
class Job:
    cost_seconds: float = 0
    """The initial estimate, plus the time for which the job has run."""
    is_local: bool = False
    """Whether the job must run in the server's own process, even if it has worker processes."""
    paused_seconds: float = 0
    is_cancelled: bool = False
    arrival_time: float = field(default_factory=perf_counter)
    lock: threading.Lock = field(default_factory=threading.Lock)  # A batch calls models from two threads.

    @property
    def priority(self) -> tuple[int, float]:
        """The sort key. Jobs whose costs are within a factor of two run in order of arrival, to bound memory."""
        return int(math.log2(1 + self.cost_seconds / TIME_SLICE_SECONDS)), self.arrival_time


class Scheduler:
    """A multilevel feedback scheduler. Short jobs never pause, and `slot_count` long jobs run at a time."""

    def __init__(self, slot_count: int) -> None:
        self.slot_count = slot_count
        self._condition = threading.Condition()
        self._short_jobs: set[Job] = set()
        self._pause_times: dict[Job, float] = {}
        self._resume_times: dict[Job, float] = {}
        self._throttled_until = 0.0

    def is_available(self) -> bool:
        """Return whether a job could start now."""
        return True

    def add_short_job(self, job: Job) -> None:
        """Give `job`, queued or running, priority over long jobs."""
        with self._condition:
            self._short_jobs.add(job)

    def remove_short_job(self, job: Job) -> None:
        with self._condition:
            self._short_jobs.discard(job)
            self._condition.notify_all()

    def cancel_job(self, job: Job) -> None:
        """Make `job` raise JobCancelledError before its next model call."""
        with self._condition:
            job.is_cancelled = True
            self._condition.notify_all()

    def run_job[T](self, job: Job, function: Callable[[], T]) -> T:
        """Call `function` on this thread, as `job`."""
        try:
            self._wait_for_slot(job)
            with use_preemption_handler(partial(self._wait_for_slot, job)):
                return function()
        finally:
            with self._condition:
                self._release_slot(job)

    def _wait_for_slot(self, job: Job) -> None:
        with job.lock, self._condition:
            if job not in self._short_jobs:
                self._release_slot(job)
                self._pause_times[job] = perf_counter()
                while not (job.is_cancelled or self._can_resume(job)):
                    self._condition.wait(_POLL_SECONDS)
                self._resume_times[job] = now = perf_counter()
                job.paused_seconds += now - self._pause_times.pop(job)
        if job.is_cancelled:
            raise JobCancelledError

    def _release_slot(self, job: Job) -> None:
        if job in self._resume_times:
            now = perf_counter()
            elapsed_seconds = now - self._resume_times.pop(job)
            job.cost_seconds += elapsed_seconds
            self._throttled_until = now + min(elapsed_seconds, LEASE_SECONDS) * (1 / LONG_JOB_TIME_FRACTION - 1)
            self._condition.notify_all()

    def _can_resume(self, job: Job) -> bool:
        now = perf_counter()
        running_count = sum(now - resume_time < LEASE_SECONDS for resume_time in self._resume_times.values())
        reserved_count = len(self._short_jobs) if now < self._throttled_until else 0
        if running_count + reserved_count >= self.slot_count:
            return False
        oldest_job = min(self._pause_times, key=lambda paused_job: paused_job.arrival_time)
        if now - self._pause_times[oldest_job] > MAX_PAUSE_SECONDS:
            return job is oldest_job
        return job is min(self._pause_times, key=lambda paused_job: paused_job.priority)
