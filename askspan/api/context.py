"""The request context that route handlers receive, and the state that all requests share."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from threading import Event
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import to_json, to_jsonable_python

from askspan.api.background_embedding import BackgroundEmbedder
from askspan.api.error_handlers import ErrorResponse
from askspan.api.metrics import Metrics
from askspan.api.redaction import PathRedactor
from askspan.api.request_body import parse_json, receive_body
from askspan.api.scheduler import Job, Scheduler
from askspan.api.work_queue import RequestTimings, WorkQueue
from askspan.api.worker_pool import WorkerPool
from askspan.explain.explainer import Explainer
from askspan.pipeline import Engine

SECONDS_PER_BODY_BYTE = 5e-5
"""The scheduler's initial estimate of a request's cost."""
LARGE_BODY_BYTES = 4_000
"""A larger request starts as a long job, so that many of them never delay a question by a time slice each."""


class AppState:
    """The engine, queues and metrics of one server. Each queue has its own capacity, so that none fills another."""

    def __init__(
        self, engine: Engine, queue_size: int, *, is_public: bool = False, worker_pool: WorkerPool | None = None
    ) -> None:
        self.engine = engine
        self.explainer = Explainer(engine)
        self.metrics = Metrics()
        self.redactor = PathRedactor() if is_public else None
        if worker_pool:
            worker_pool.process_objects = {"engine": engine, "explainer": self.explainer}
        self.scheduler = scheduler = worker_pool or Scheduler(engine.concurrency)
        self.queue = WorkQueue(scheduler, scheduler.slot_count, queue_size, is_short=True)
        self.long_queue = WorkQueue(scheduler, scheduler.slot_count + queue_size, 0)  # The scheduler orders these.
        self.write_queue = WorkQueue(scheduler, 1, queue_size)
        self.load_queue = WorkQueue(scheduler, 2, queue_size)
        self.embedder = BackgroundEmbedder(engine, self.write_queue)
        self.is_skills_model_loaded = False
        self.ready = Event()
        self.index_check: asyncio.Task[bool] | None = None

    @property
    def queue_depth(self) -> int:
        return self.queue.depth + self.long_queue.depth + self.write_queue.depth


class RequestContext(Request):
    """A request with a size-limited JSON body, and access to the engine through the work queues."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.scope, request.receive)
        self.app_state: AppState = request.app.state.app_state
        self.engine = self.app_state.engine
        self.timings = RequestTimings()

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await receive_body(self)
        return self._body

    async def json(self) -> Any:
        return parse_json(await self.body())

    async def load_skills_model(self) -> None:
        """Load the model that startup does not, outside the work queue so that a download does not block it."""
        if not self.app_state.is_skills_model_loaded:
            load = self.engine.warm_skills
            await self.app_state.load_queue.run_step(Job(), load, self._wait_for_disconnect, self.timings)
            self.app_state.is_skills_model_loaded = True

    async def run_step[T](self, step: Callable[[], T], *, slow: bool = False, is_local: bool = False) -> T:
        """Run `step` under the scheduler. With `slow`, or a body over `LARGE_BODY_BYTES`, it starts as a long job.

        Unless `is_local`, it may run in a worker process, so it must be picklable apart from the engine and explainer.
        """
        body_bytes = len(getattr(self, "_body", b""))
        queue = self.app_state.long_queue if slow or body_bytes > LARGE_BODY_BYTES else self.app_state.queue
        return await self._run_in_queue(queue, Job(body_bytes * SECONDS_PER_BODY_BYTE, is_local), step)

    async def run_write[T](self, write: Callable[[], T]) -> T:
        """Run `write` in this process, after the writes that arrived before it."""
        return await self._run_in_queue(self.app_state.write_queue, Job(is_local=True), write)

    async def _run_in_queue[T](self, queue: WorkQueue, job: Job, step: Callable[[], T]) -> T:
        result = await queue.run_step(job, step, self._wait_for_disconnect, self.timings)
        self.app_state.metrics.queue_wait.observe(self.timings.queue_seconds)
        return result

    async def _wait_for_disconnect(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    async def resolve_id(self, public_id: str) -> str:
        """Return the stored id for an id that a response has shown."""
        if (redactor := self.app_state.redactor) is None:
            return public_id
        if redactor.has_unknown_alias(public_id):
            await self.run_step(partial(redactor.load_aliases, self.engine.get_store()), slow=True, is_local=True)
        return redactor.resolve_id(public_id)

    def make_response(self, value: object) -> Response:
        """Serialize `value` without validation: a route's `response_model` only documents it."""
        if redactor := self.app_state.redactor:
            value = redactor.redact_response(to_jsonable_python(value))
        queue_ms, engine_ms = self.timings.queue_seconds * 1000, self.timings.engine_seconds * 1000
        headers = {"server-timing": f"queue;dur={queue_ms:.3f}, engine;dur={engine_ms:.3f}"}
        return Response(to_json(value, inf_nan_mode="null"), media_type="application/json", headers=headers)


class _ContextRoute(APIRoute):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"name": kwargs["operation_id"]})  # The summary derives from the name.

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_with_context(request: Request) -> Response:
            return await handle_request(RequestContext(request))

        return handle_with_context


def create_router(tag: str) -> APIRouter:
    """Create a router whose handlers receive a `RequestContext`. Each route must set `operation_id`."""
    responses: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorResponse, "description": "The request is rejected. `error` gives the cause."},
        503: {"model": ErrorResponse, "description": "The queue is full or the index unavailable. See `Retry-After`."},
    }
    return APIRouter(route_class=_ContextRoute, tags=[tag], responses=responses)
