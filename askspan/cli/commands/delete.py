import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from askspan.cli import options
from askspan.cli.output import print_json, print_text
from askspan.errors import InputError


def command(
    index: options.Index,
    ids: Annotated[
        list[str] | None, Argument(description="Exact ids. A file's id is its absolute path.", metavar="ID")
    ] = None,
    source: Annotated[
        str | None,
        Option(metavar="PATH", description="Delete the documents from this file, directory or wikipedia:LANG."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Erase documents from an index."""
    from askspan.index_build.indexer import delete_by_source, delete_documents, find_unknown_ids
    from askspan.store import open_store

    if bool(ids) == (source is not None):
        raise InputError("Give either ids or --source.")
    with closing(open_store(index)) as store:
        missing_ids = find_unknown_ids(store, ids or ())
        counts = delete_documents(store, ids or ()) if source is None else delete_by_source(store, source)
    if as_json:
        print_json(counts)
    else:
        print_text(f"Documents: {counts.deleted:,} deleted.")
    if missing_ids:
        path = next((document_id for document_id in missing_ids if document_id and Path(document_id).exists()), None)
        hint = f" To delete the documents from a file or directory, use --source {shlex.quote(path)}" if path else ""
        raise InputError(f"The index has no document with id {', '.join(map(repr, missing_ids))}.{hint}")
    if source is not None and not counts.deleted:
        raise InputError(f"The index has no document from source {source!r}.")
