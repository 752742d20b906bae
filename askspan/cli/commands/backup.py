from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument

from askspan.cli import options
from askspan.cli.output import print_text
from askspan.errors import StoreError


def command(target: Annotated[Path, Argument(description="A new or empty directory.")], index: options.Index) -> None:
    """Copy an index while it is in use. The copy is itself an index."""
    from askspan.store import open_store
    from askspan.store.local.store import LocalStore

    with closing(open_store(index)) as store:
        if not isinstance(store, LocalStore):
            raise StoreError("`backup` requires a local index. For a cluster, use its snapshots or `askspan export`.")
        store.backup(target)
    print_text(f"Backed up to {target}. To restore, pass that directory as --index.")
