from contextlib import closing

from askspan.cli import options
from askspan.cli.output import UNFINISHED_MESSAGE, print_json, print_text


def command(index: options.Index, as_json: options.Json = False) -> None:
    """Show the size and settings of an index."""
    from askspan.store import open_store

    with closing(open_store(index)) as store:
        info = store.info()
    if as_json:
        print_json(info)
        return
    width = max(map(len, info))
    for name, value in info.items():
        print_text(f"{name.replace('_', ' '):<{width}}  {_format_value(value)}")
    if not info["finished"]:
        print_text(UNFINISHED_MESSAGE)
    if info.get("withdrawn"):
        print_text("Withdrawn documents have left their source and do not answer. `index --prune` erases them.")
    if info.get("encoder") and info["vectors"] < info["passages"]:
        print_text("Some passages have no vector yet. `askspan embed` adds them.")


def _format_value(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:,}" if isinstance(value, int) else str(value)
