"""Run inference tasks in batches, grouping their requests by model."""

from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice
from typing import Any

from askspan.runtime.inference import BatchFunction, InferenceRequest, InferenceTask
from askspan.system import cpu
from askspan.system.callers import track_caller

BATCH_SIZES = {"cpu": 16, "cuda": 64}
"""The number of tasks whose requests run together."""


def get_concurrency(device: str, thread_count: int | None = None) -> int:
    """Return the number of concurrent callers that saturates `device`: on a CPU, one for each thread."""
    return BATCH_SIZES[device] if device == "cuda" else thread_count or cpu.get_thread_count()


@track_caller()
def run_tasks[T](tasks: Iterable[InferenceTask[T]], device: str = "cpu") -> list[T]:
    """Run `tasks` to completion and return their results in order. The first exception cancels the others.

    Two batches alternate: one is in inference on a worker thread while the other's Python code runs on this one.
    """
    tasks, results = list(tasks), dict[int, T]()
    unstarted, batch_size = iter(range(len(tasks))), min(BATCH_SIZES[device], (len(tasks) + 1) // 2)

    def advance_batch(outputs: Mapping[int, list[Any]]) -> dict[int, InferenceRequest]:
        """Resume each task with its outputs, and start new tasks in place of those that finish."""
        requests = {}
        for index in chain(outputs, unstarted):
            try:
                requests[index] = tasks[index].send(outputs[index]) if index in outputs else next(tasks[index])
            except StopIteration as stop:
                results[index] = stop.value
            if len(requests) == batch_size:
                break
        return requests

    try:
        requests = advance_batch({})
        if len(tasks) == 1:  # There is nothing to overlap, and a thread switch would add latency.
            while requests:
                requests = advance_batch(_run_requests(requests))
        else:
            context = copy_context()  # Carries the preemption handler to the worker thread.

            def run_requests(batch: Mapping[int, InferenceRequest]) -> dict[int, list[Any]]:
                return context.run(_run_requests, batch)

            with ThreadPoolExecutor(1) as worker:
                in_flight = deque([worker.submit(run_requests, requests)])
                in_flight.append(worker.submit(run_requests, advance_batch({})))
                while in_flight:
                    if requests := advance_batch(in_flight.popleft().result()):
                        in_flight.append(worker.submit(run_requests, requests))
    finally:
        for task in tasks:
            task.close()
    return [results[index] for index in range(len(tasks))]


def run_task[T](task: InferenceTask[T]) -> T:
    """Run a batch of one task."""
    return run_tasks([task])[0]


def _run_requests(requests: Mapping[int, InferenceRequest]) -> dict[int, list[Any]]:
    groups: dict[BatchFunction, list[int]] = {}
    for index, request in requests.items():
        groups.setdefault(request.runner, []).append(index)
    outputs: dict[int, list[Any]] = {}
    for runner, indices in groups.items():
        rows = iter(runner([feeds for index in indices for feeds in requests[index].sequences]))
        outputs |= {index: list(islice(rows, len(requests[index].sequences))) for index in indices}
    return outputs
