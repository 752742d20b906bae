import os
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Annotated, Any

from typer import BadParameter, Option

import askspan
from askspan.cli import options
from askspan.cli.output import check_index
from askspan.errors import UnavailableError

Host = Annotated[
    str,
    Option(
        envvar="ASKSPAN_HOST",
        metavar="ADDRESS",
        description="The bind address. Needs a key or --public unless loopback.",
    ),
]
Port = Annotated[
    int, Option(envvar="ASKSPAN_PORT", metavar="PORT", ge=0, le=65535, description="The port. 0 selects a free port.")
]
Public = Annotated[bool, Option("--public", envvar="ASKSPAN_PUBLIC", description="Allow reads without an API key.")]
AllowHost = Annotated[
    list[str] | None,
    Option(
        envvar="ASKSPAN_ALLOW_HOST", metavar="NAME", description="An additional allowed Host name, as behind a proxy."
    ),
]
QueueSize = Annotated[
    int, Option(envvar="ASKSPAN_QUEUE_SIZE", ge=0, metavar="N", description="Queued requests before a 503.")
]
Workers = Annotated[
    int | None,
    Option(
        envvar="ASKSPAN_WORKERS",
        ge=1,
        le=256,
        metavar="N",
        description="Engine processes. Default: one per four cores.",
    ),
]
Create = Annotated[
    bool,
    Option(
        "--create", envvar="ASKSPAN_CREATE", description="Create the index if needed, by default in this directory."
    ),
]
Cluster = Annotated[
    str | None, Option(envvar="ASKSPAN_CLUSTER", metavar="URL/NAME", description="The search cluster for --create.")
]
AccessLog = Annotated[
    bool, Option("--access-log", envvar="ASKSPAN_ACCESS_LOG", description="Log each request's route, status and time.")
]


@options.with_settings()
def command(
    index: options.OptionalIndex = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    public: Public = False,
    allow_host: AllowHost = None,
    queue_size: QueueSize = 64,
    workers: Workers = None,
    create: Create = False,
    cluster: Cluster = None,
    access_log: AccessLog = False,
    **settings: Any,
) -> None:
    """Serve the HTTP API and the web page.

    API keys are read from ASKSPAN_API_KEY, comma-separated.
    """
    from askspan.api.access import API_KEY_VARIABLE, AccessPolicy
    from askspan.api.server import run_server
    from askspan.api.worker_pool import WorkerPool
    from askspan.store.directory import index_exists
    from askspan.system.cpu import get_default_worker_count

    if cluster and not create:
        raise BadParameter("--cluster needs --create.")
    if create and index is None:
        index = "."
    keys = options.split_commas([os.environ.get(API_KEY_VARIABLE, "")])
    policy = AccessPolicy(host, tuple(keys), public, tuple(options.split_commas(allow_host)))
    if create and index and not index_exists(index):
        engine = askspan.create(index, cluster=cluster, **settings)
    else:
        engine = askspan.open(index, **settings)
    with engine, ExitStack() as stack:
        with suppress(UnavailableError):  # An unavailable cluster may recover before the first request.
            # Missing vectors need no warning, because the server embeds them.
            if index and (info := engine.info())["passages"] and not info.get("sources_read"):
                check_index(info, index)
        worker_pool = None
        if (worker_count := workers or get_default_worker_count(engine.device)) > 1:
            open_engine = partial(askspan.open, index, **settings)
            worker_pool = stack.enter_context(closing(WorkerPool(worker_count, open_engine, engine.device)))
        run_server(engine, policy, port=port, queue_size=queue_size, access_log=access_log, worker_pool=worker_pool)
