"""Run jobs in worker processes, and replace a worker that dies."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import IO, cast

from askspan.answering.executor import get_concurrency
from askspan.api.logs import logger
from askspan.api.scheduler import Job, JobCancelledError, Scheduler
from askspan.api.worker_protocol import (
    STARTUP_JOB_ID,
    CancelJob,
    DemoteJob,
    JobResult,
    RunJob,
    iter_messages,
    send_message,
    serialize_step,
)
from askspan.errors import AskspanError
from askspan.pipeline import Engine
from askspan.system import cpu

RESTART_DELAY_SECONDS = 1.0
"""The delay before a worker that died while starting is replaced."""


class WorkerDiedError(AskspanError):
    """The worker process that held a job exited."""


class _WorkerHandle:
    """The server's side of one worker process."""

    def __init__(self, open_engine: Callable[[], Engine], thread_count: int) -> None:
        env = os.environ | {"ASKSPAN_THREADS": str(thread_count), "PYTHONPATH": os.pathsep.join(sys.path)}
        # -P keeps the working directory off the module path. A new session keeps Ctrl-C from the worker.
        command = [sys.executable, "-P", "-m", "askspan.api.worker_process"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, start_new_session=True)
        self.startup: Future[JobResult] = Future()
        self.jobs: set[Job] = set()
        self._lock = threading.Lock()
        self._futures: dict[int, Future[JobResult]] = {STARTUP_JOB_ID: self.startup}
        self._has_exited = False
        self.outbox: SimpleQueue[object] = SimpleQueue()  # A full pipe must not block the event loop.
        self.outbox.put(open_engine)
        threading.Thread(target=self._send_messages, daemon=True).start()

    @property
    def has_started(self) -> bool:
        return self.startup.done() and self.startup.result().error is None

    @property
    def is_ready(self) -> bool:
        return self.has_started and not self._has_exited

    def submit(self, message: RunJob) -> Future[JobResult]:
        with self._lock:
            if self._has_exited:
                raise WorkerDiedError("No worker process is running. Retry later.")
            future = self._futures[message.job_id] = Future()
        self.outbox.put(message)
        return future

    def receive_results(self) -> None:
        """Resolve each job's future until the process exits, and then fail the rest."""
        try:
            with cast(IO[bytes], self.process.stdout) as stream:
                for job_id, result in iter_messages(stream):
                    self._futures.pop(job_id).set_result(result)
        finally:
            with self._lock:
                self._has_exited = True
            self.outbox.put(None)
            self.process.kill()
            error_message = f"A worker process exited with status {self.process.wait()}. Retry later."
            for future in self._futures.values():
                future.set_result(JobResult(error=WorkerDiedError(error_message)))

    def _send_messages(self) -> None:
        with suppress(OSError), cast(IO[bytes], self.process.stdin) as stream:
            for message in iter(self.outbox.get, None):
                send_message(stream, message)


class WorkerPool(Scheduler):
    """A scheduler that sends each job to the least loaded worker, whose own scheduler runs it.

    A job that `is_local` runs in this process. The step of any other must be picklable, apart from `process_objects`.
    """

    def __init__(self, worker_count: int, open_engine: Callable[[], Engine], device: str) -> None:
        core_count = cpu.get_thread_count()
        self._thread_counts = [max(1, (core_count + index) // worker_count) for index in range(worker_count)]
        super().__init__(sum(get_concurrency(device, thread_count) for thread_count in self._thread_counts))
        self.process_objects: Mapping[str, object] = {}
        self._open_engine = open_engine
        self._job_ids = count(STARTUP_JOB_ID + 1)
        self._assignments: dict[Job, tuple[_WorkerHandle, int]] = {}
        self._closed = threading.Event()
        self._workers = [_WorkerHandle(open_engine, thread_count) for thread_count in self._thread_counts]
        self._startups = [worker.startup for worker in self._workers]
        for index in range(worker_count):
            threading.Thread(target=self._supervise_worker, args=[index], daemon=True).start()

    def wait_until_ready(self) -> None:
        """Wait for the first workers to load their models, and raise the error of any that cannot."""
        for startup in self._startups:
            if error := startup.result().error:
                raise error

    def is_available(self) -> bool:
        return any(worker.is_ready for worker in self._workers)

    def close(self) -> None:
        with self._condition:
            self._closed.set()
        for worker in self._workers:
            worker.process.kill()
            worker.process.wait()

    def remove_short_job(self, job: Job) -> None:
        super().remove_short_job(job)
        self._notify_worker(job, DemoteJob)

    def cancel_job(self, job: Job) -> None:
        super().cancel_job(job)
        self._notify_worker(job, CancelJob)

    def run_job[T](self, job: Job, function: Callable[[], T]) -> T:
        if job.is_local:
            return super().run_job(job, function)
        step, job_id = serialize_step(function, self.process_objects), next(self._job_ids)
        with self._condition:
            if job.is_cancelled:
                raise JobCancelledError
            is_short = job in self._short_jobs
            worker = min(self._workers, key=lambda worker: self._get_load(worker, is_short))
            future = worker.submit(RunJob(job_id, step, job.cost_seconds, is_short))
            self._assignments[job] = worker, job_id
            worker.jobs.add(job)
        result = future.result()
        with self._condition:
            del self._assignments[job]
            worker.jobs.remove(job)
        job.paused_seconds = result.paused_seconds
        if result.error:
            raise result.error
        return cast(T, result.value)

    def _get_load(self, worker: _WorkerHandle, is_short: bool) -> tuple[bool, int, int]:
        """Return the sort key of `worker` for a new job. Jobs of the same kind, short or long, matter most."""
        same_kind_count = sum((job in self._short_jobs) == is_short for job in worker.jobs)
        return not worker.is_ready, same_kind_count, len(worker.jobs)

    def _notify_worker(self, job: Job, make_message: Callable[[int], object]) -> None:
        with self._condition:
            if job in self._assignments:
                worker, job_id = self._assignments[job]
                worker.outbox.put(make_message(job_id))

    def _supervise_worker(self, index: int) -> None:
        while True:
            worker = self._workers[index]
            worker.receive_results()
            self._closed.wait(0 if worker.has_started else RESTART_DELAY_SECONDS)
            with self._condition:
                if self._closed.is_set():
                    return
                logger.warning("A worker exited with status %d, and is being replaced.", worker.process.returncode)
                self._workers[index] = _WorkerHandle(self._open_engine, self._thread_counts[index])
