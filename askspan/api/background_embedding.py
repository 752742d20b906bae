"""Embed the passages that a large write or a crash has left without vectors."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress

from askspan.api.logs import log_exception
from askspan.api.work_queue import WorkQueue
from askspan.errors import UnavailableError
from askspan.pipeline import Engine
from askspan.store.protocol import WritableStore

STEP_SECONDS = 1.0
STEP_INTERVAL_SECONDS = 0.2
"""The writer's lock is free for this long between steps, so that another process can acquire it."""
POLL_INTERVAL_SECONDS = 10.0
"""Another process may die before it has embedded its passages, so an idle embedder checks the index this often."""


class BackgroundEmbedder:
    """Embed in short steps, interleaved with the writes in `write_queue`."""

    def __init__(self, engine: Engine, write_queue: WorkQueue) -> None:
        self._engine, self._write_queue = engine, write_queue
        self._woken, self._stopped = asyncio.Event(), asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    def embed_step(self) -> int:
        """Embed the newest passages for about `STEP_SECONDS`. Return how many remain, or 0 if the step failed."""
        try:
            return self._engine.embed_pending(max_seconds=STEP_SECONDS)
        except UnavailableError:
            return 0
        except Exception as error:  # The text is already committed, and a later step retries.
            log_exception(error)
            return 0

    @asynccontextmanager
    async def run(self) -> AsyncGenerator[None]:
        """Embed in the background until the context exits."""
        task = asyncio.create_task(self._embed_until_stopped())
        try:
            yield
        finally:
            self._stopped.set()
            self.wake()
            await task

    async def _embed_until_stopped(self) -> None:
        while isinstance(self._engine.store, WritableStore) and not self._stopped.is_set():
            self._woken.clear()
            remaining_count = await self._write_queue.run_background_step(self.embed_step, self._stopped.wait)
            with suppress(TimeoutError):
                timeout = STEP_INTERVAL_SECONDS if remaining_count else POLL_INTERVAL_SECONDS
                await asyncio.wait_for(self._woken.wait(), timeout)
