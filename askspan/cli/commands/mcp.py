from typing import Any

import askspan
from askspan.cli import options


@options.with_settings(*options.ASK_SETTINGS)
def command(index: options.Index, mode: options.Mode = "balanced", **settings: Any) -> None:
    """Serve an index to an agent, read-only, over the Model Context Protocol on standard input and output."""
    from askspan.integrations.mcp import create_server

    with askspan.open(index, **settings) as engine:
        create_server(engine, mode).run("stdio")
