import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

import askspan
from askspan.cli import options
from askspan.cli.output import check_index, print_json
from askspan.types import RetrieverName

_PANEL = "Batch retrieval"


@options.with_settings("reranker", "encoder", "synonyms")
def command(
    index: options.Index,
    query: Annotated[str | None, Argument(description="The query, as plain text.")] = None,
    retriever: Annotated[
        RetrieverName | None,
        Option(metavar="NAME", description="lexical, dense or hybrid. Default: hybrid if the index has vectors."),
    ] = None,
    rerank: Annotated[bool, Option("--rerank", description="Rerank with the cross-encoder.")] = False,
    filter_pairs: options.Filter = None,
    top_k: options.TopK = 10,
    as_json: options.Json = False,
    topics: Annotated[
        Path | None, Option(metavar="FILE", description="A query file, instead of QUERY.", rich_help_panel=_PANEL)
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", description="The run file to write.", rich_help_panel=_PANEL),
    ] = None,
    run_format: Annotated[
        Literal["trec", "dpr"] | None,
        Option(
            "--format", description="Default: dpr with --json or a .json output, else trec.", rich_help_panel=_PANEL
        ),
    ] = None,
    **settings: Any,
) -> None:
    """Find the passages that best match a query."""
    from askspan.cli.formatting import print_hits

    if (query is None) == (topics is None) or (topics is None and (output or run_format)):
        raise BadParameter("Give either QUERY, or --topics with any --output and --format.")
    filters = options.parse_filters(filter_pairs)
    with askspan.open(index, **settings) as engine:
        check_index(engine.info(), index)
        search = partial(engine.search, retriever=retriever, rerank=rerank, filters=filters)
        if topics is None:
            hits = search(query or "", top_k=top_k)
            print_json({"passages": hits}) if as_json else print_hits(hits)
            return
        from askspan.evaluation.retrieval import run_files

        is_json = as_json or (output is not None and output.suffix.lower() == ".json")
        chunks = run_files.generate_run(search, topics, top_k, run_format or ("dpr" if is_json else "trec"))
        run_files.save_run(chunks, output) if output else sys.stdout.writelines(chunks)
