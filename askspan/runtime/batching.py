"""Run sequences through a graph: each alone on a CPU, or in packed batches that callers share on a GPU."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from askspan.errors import ModelError
from askspan.runtime.packing import get_length, pack_sequences, unpack_output
from askspan.runtime.session import Feeds, Outputs, Session
from askspan.system.callers import get_caller_count
from askspan.system.preemption import allow_preemption, use_preemption_handler

MAX_BATCH_TOKENS = 1 << 15
MAX_WAIT_SECONDS = 0.002
"""How long a batch waits for the other active callers. A lone caller never waits."""

type _Job[T] = tuple[Feeds, Future[T]]


class SequenceRunner(Protocol):
    session: Session

    def __call__(self, sequences: Sequence[Feeds]) -> Outputs:
        """Return the graph's output for each sequence. Neither has a batch axis."""


class UnbatchedRunner:
    """Runs each sequence with batch size 1.

    Dynamic int8 has one activation scale per tensor, so batching would make an output depend on the other sequences.
    """

    def __init__(self, session: Session) -> None:
        self.session = session

    def __call__(self, sequences: Sequence[Feeds]) -> Outputs:
        jobs = [{name: value[None] for name, value in feeds.items()} for feeds in sequences]
        return [outputs[0][0] for outputs in self.session.run_each(jobs)]


class DynamicBatcher[T]:
    """Merges the sequences of concurrent callers into batches for `run_batch`.

    The first caller to find the queue empty waits for the others and for the device, and then runs all that is queued.
    """

    def __init__(self, run_batch: Callable[[Sequence[Feeds]], Sequence[T]]) -> None:
        self._run_batch = run_batch
        self._max_batch_tokens = MAX_BATCH_TOKENS
        self._queue: list[list[_Job[T]]] = []  # One item for each caller.
        self._queue_changed = threading.Condition()
        self._device_lock = threading.Lock()

    def __call__(self, sequences: Sequence[Feeds]) -> list[T]:
        allow_preemption()
        jobs: list[_Job[T]] = [(feeds, Future()) for feeds in sequences]
        with self._queue_changed:
            (queue := self._queue).append(jobs)
            self._queue_changed.notify()
        if queue[0] is jobs:
            self._run_queue(queue)
        return [future.result() for _, future in jobs]

    def _run_queue(self, queue: list[list[_Job[T]]]) -> None:
        try:
            with self._queue_changed:
                self._queue_changed.wait_for(lambda: len(queue) >= get_caller_count(), MAX_WAIT_SECONDS)
            with self._device_lock, use_preemption_handler(None):  # These batches include other callers' jobs.
                for batch in self._form_batches(self._detach_queue(queue)):
                    self._resolve_jobs(batch)
        except BaseException:  # After KeyboardInterrupt, no other caller may wait forever.
            for _, future in self._detach_queue(queue):
                future.cancel()
            raise

    def _detach_queue(self, queue: list[list[_Job[T]]]) -> list[_Job[T]]:
        """Make later callers start a new queue, and return the jobs of this one."""
        with self._queue_changed:
            if self._queue is queue:
                self._queue = []
        return [job for jobs in queue for job in jobs]

    def _form_batches(self, jobs: list[_Job[T]]) -> Iterator[list[_Job[T]]]:
        batch: list[_Job[T]] = []
        token_count = 0
        for job in jobs:
            if batch and token_count + get_length(job[0]) > self._max_batch_tokens:
                yield batch
                batch, token_count = [], 0
            batch.append(job)
            token_count += get_length(job[0])
        if batch:
            yield batch

    def _resolve_jobs(self, batch: list[_Job[T]]) -> None:
        """Run `batch`, and bisect it if it fails, so that an error reaches only the caller that caused it."""
        try:
            results = self._run_batch([feeds for feeds, _ in batch])
        except Exception as error:
            is_out_of_memory = _is_out_of_memory(error)
            if len(batch) == 1:
                reason = "The device is out of memory" if is_out_of_memory else "Inference failed"
                batch[0][1].set_exception(error if isinstance(error, ModelError) else ModelError(f"{reason}: {error}"))
                return
            if is_out_of_memory:
                token_count = sum(get_length(feeds) for feeds, _ in batch)
                self._max_batch_tokens = min(self._max_batch_tokens, token_count // 2)
            self._resolve_jobs(batch[: len(batch) // 2])
            self._resolve_jobs(batch[len(batch) // 2 :])
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)


class PackedRunner(DynamicBatcher[NDArray[np.float32]]):
    """Runs a packed graph."""

    def __init__(self, session: Session) -> None:
        super().__init__(lambda sequences: [output for (output,) in _run_packed([session], sequences)])
        self.session = session


class ChainedRunner(DynamicBatcher[tuple[NDArray[np.float32], ...]]):
    """Runs a model's lower and upper packed graphs in one call, and returns the output of each.

    The upper graph reads the lower graph's output on the device.
    """

    def __init__(self, lower: Session, upper: Session) -> None:
        super().__init__(partial(_run_packed, [lower, upper]))


def _run_packed(sessions: Sequence[Session], sequences: Sequence[Feeds]) -> list[tuple[NDArray[np.float32], ...]]:
    feeds = pack_sequences(sequences)
    outputs = sessions[0].run_chain(feeds, sessions[1:])
    return list(zip(*(unpack_output(output, feeds["sequence_starts"]) for output in outputs), strict=True))


def _is_out_of_memory(error: Exception) -> bool:
    """Match the messages of ONNX Runtime's arena, CUDA and cuBLAS, since there is no exception type for this."""
    return any(message in str(error) for message in ("Failed to allocate memory", "out of memory", "allocation failed"))
