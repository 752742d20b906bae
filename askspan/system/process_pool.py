"""Worker processes for running tasks in parallel, and for isolating those that crash, hang or exhaust memory.

ProcessPoolExecutor does not fit: its workers import `__main__`, which reruns a script that has no main guard, and one
crash fails every pending task.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any, cast

from askspan.system import cpu

_WORKER_CODE = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import run_worker; run_worker()"


class ProcessPool(Executor):
    """Executor whose workers start on demand. A task that kills its worker raises BrokenExecutor; the rest continue.

    Workers exit with the parent and, on Linux, are limited to `max_worker_bytes` unless it is 0.
    """

    def __init__(self, worker_count: int, max_worker_bytes: int = 0) -> None:
        self._max_worker_bytes = max_worker_bytes
        self._threads = ThreadPoolExecutor(worker_count, "askspan-process")
        self._environment = os.environ | {
            "ASKSPAN_THREADS": str(max(1, cpu.get_thread_count() // worker_count)),
            "OPENBLAS_NUM_THREADS": "1",  # Each BLAS thread reserves buffers that count against the memory limit.
        }
        self._workers: dict[int, subprocess.Popen[bytes]] = {}  # By the id of the thread that owns the worker.
        self._lock = threading.Lock()
        self._is_cancelled = False

    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self.submit_with_timeout(partial(function, *args, **kwargs), threading.TIMEOUT_MAX)

    def submit_with_timeout[T](self, task: Callable[[], T], timeout_seconds: float) -> Future[T]:
        """Schedule `task`, and kill its worker if it runs for longer than `timeout_seconds`."""
        return self._threads.submit(self._run_task, task, timeout_seconds)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Wait for the tasks and stop the workers. `cancel_futures` also kills the running tasks."""
        if cancel_futures:
            with self._lock:
                self._is_cancelled = True
                for worker in self._workers.values():
                    worker.kill()
        self._threads.shutdown(cancel_futures=cancel_futures)
        while self._workers:
            _stop_worker(self._workers.popitem()[1])

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        self.shutdown(cancel_futures=True)

    def _run_task(self, task: Callable[[], Any], timeout_seconds: float) -> Any:
        request, worker = pickle.dumps(task), self._get_worker()
        timer = threading.Timer(timeout_seconds, worker.kill)
        timer.start()
        try:
            _write_message(cast(IO[bytes], worker.stdin), request)
            result, error = pickle.load(cast(IO[bytes], worker.stdout))
        except (EOFError, OSError, pickle.UnpicklingError) as pipe_error:
            with self._lock:
                _stop_worker(self._workers.pop(threading.get_ident()))
            raise BrokenExecutor(f"The worker process exited with status {worker.returncode}.") from pipe_error
        finally:
            timer.cancel()
        if error:
            raise error
        return result

    def _get_worker(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_cancelled:
                raise BrokenExecutor("The pool is shut down.")
            if (thread_id := threading.get_ident()) not in self._workers:
                self._workers[thread_id] = subprocess.Popen(
                    [sys.executable, "-c", _WORKER_CODE, str(self._max_worker_bytes), *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                    start_new_session=True,  # Only the parent process receives Ctrl-C.
                )
            return self._workers[thread_id]


def run_worker() -> None:
    """Run the tasks from standard input, and write each (result, error) to standard output."""
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Output from a library must not corrupt the responses.
    if sys.platform == "linux" and (max_bytes := int(sys.argv[1])):
        import resource

        with suppress(ValueError):  # A lower limit is already set.
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    tasks: SimpleQueue[Callable[[], Any]] = SimpleQueue()
    threading.Thread(target=_read_tasks, args=[tasks], daemon=True).start()
    try:
        while True:
            task = tasks.get()
            try:
                response = pickle.dumps((task(), None))
            except Exception as error:
                response = pickle.dumps((None, error))
            _write_message(responses, response)
    finally:
        os._exit(1)  # Interpreter shutdown would block on the thread that reads standard input.


def _read_tasks(tasks: SimpleQueue[Callable[[], Any]]) -> None:
    """Queue tasks until standard input closes, as it does when the parent dies, and then exit the process."""
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


def _write_message(stream: IO[bytes], message: bytes) -> None:
    stream.write(message)
    stream.flush()


def _stop_worker(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
    worker.wait()
