"""Inference requests, and the generators that yield them. `askspan.answering.executor` runs them."""

from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:  # The store imports this module, and needs no ONNX Runtime.
    from askspan.runtime.session import Feeds

type BatchFunction = Callable[[Sequence[Feeds]], list[Any]]


class InferenceRequest(NamedTuple):
    runner: BatchFunction
    sequences: Sequence[Feeds]


type InferenceTask[T] = Generator[InferenceRequest, list[Any], T]
"""A generator that yields requests, receives one output for each sequence, and returns a `T`."""


def gather_tasks[T](tasks: Iterable[InferenceTask[T]]) -> InferenceTask[list[T]]:
    """Run `tasks` concurrently, merging their requests for the same runner, and return their results in order."""
    tasks, requests, results = list(tasks), dict[int, InferenceRequest](), dict[int, T]()

    def advance_task(index: int, outputs: Any) -> None:
        try:
            requests[index] = tasks[index].send(outputs)
        except StopIteration as stop:
            results[index] = stop.value

    try:
        for index in range(len(tasks)):
            advance_task(index, None)
        while requests:
            runner = next(iter(requests.values())).runner
            group = {
                index: requests.pop(index).sequences for index in list(requests) if requests[index].runner == runner
            }
            outputs = iter((yield InferenceRequest(runner, [feeds for batch in group.values() for feeds in batch])))
            for index, sequences in group.items():
                advance_task(index, list(islice(outputs, len(sequences))))
    finally:
        for task in tasks:
            task.close()
    return [results[index] for index in range(len(tasks))]
