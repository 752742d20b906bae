"""Count the callers that are using the models, so that a lone caller and concurrent ones can be run differently."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_callers: set[object] = set()
_is_tracked = ContextVar("is_tracked", default=False)


@contextmanager
def track_caller() -> Iterator[None]:
    """Count the current context as one caller during the block. A nested block adds none."""
    if _is_tracked.get():
        yield
        return
    token = _is_tracked.set(True)
    _callers.add(caller := object())
    try:
        yield
    finally:
        _callers.remove(caller)
        _is_tracked.reset(token)


def get_caller_count() -> int:
    return len(_callers)
