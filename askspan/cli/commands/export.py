import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument

from askspan.cli import options
from askspan.cli.output import print_notice


def command(
    index: options.Index,
    file: Annotated[
        Path | None, Argument(description="A new file; .gz, .xz or .zst compresses. Default: standard output.")
    ] = None,
) -> None:
    """Write every document as JSONL. `askspan index` reads it back."""
    from askspan.index_build.export import export_documents
    from askspan.store import open_store

    with closing(open_store(index)) as store:
        document_count = export_documents(store, file or sys.stdout.buffer)
    if file:
        print_notice(f"Exported {document_count:,} documents.")
