"""The ASGI application: routes, middleware and the web page."""

from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from askspan.api.access import AccessPolicy
from askspan.api.context import AppState
from askspan.api.error_handlers import EXCEPTION_HANDLERS
from askspan.api.middleware import RequestMiddleware
from askspan.api.openapi import build_openapi
from askspan.api.routes import answers, documents, huggingface, images, lab, operations, skills

_WEB_DIRECTORY = Path(__file__).with_name("web")
_ROUTE_MODULES = (answers, images, documents, skills, lab, huggingface, operations)


def create_app(app_state: AppState, policy: AccessPolicy) -> FastAPI:
    """Create the application that serves `app_state.engine` under `policy`."""
    app = FastAPI(
        title="askspan",
        summary="Extractive question answering that shows its evidence, and says when it has none.",
        version=version("askspan"),
        routes=[route for module in _ROUTE_MODULES for route in module.router.routes],
        exception_handlers=EXCEPTION_HANDLERS,
        lifespan=lambda _: app_state.embedder.run(),
        redirect_slashes=False,
        # FastAPI's documentation pages load scripts from a CDN, and its telemetry records exception messages.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.app_state = app_state
    app.add_middleware(RequestMiddleware, policy=policy, metrics=app_state.metrics)
    app.add_route("/", lambda _: FileResponse(_WEB_DIRECTORY / "index.html"))
    app.mount("/web", StaticFiles(directory=_WEB_DIRECTORY))
    app.openapi = cache(partial(build_openapi, app.openapi, bool(policy.keys)))  # type: ignore[method-assign]
    return app
