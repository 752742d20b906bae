from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from askspan.cli import options
from askspan.cli.output import print_json, print_text

command = Typer(
    description="Manage a knowledge graph for `choose --graph`.", no_args_is_help=True, rich_markup_mode=None
)


@command.command("build")
def build_command(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", description="Triples: TSV, CSV, JSONL or ConceptNet's assertions; may be compressed."),
    ],
    graph: Annotated[str, Option("--graph", envvar="ASKSPAN_GRAPH", metavar="DIR", description="The graph directory.")],
    encoding: Annotated[
        str | None, Option(metavar="NAME", description="The encoding of files that are not Unicode.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Store rows of head, relation, tail and an optional weight as a graph, replacing the one in DIR."""
    from askspan.skills.graph.builder import build_graph

    summary = build_graph(files, graph, encoding=encoding)
    if as_json:
        print_json(summary)
    else:
        counts = f"edges: {summary.edges:,}, nodes: {summary.nodes:,}, relations: {summary.relations:,}"
        print_text(f"Built {graph} ({counts}; {summary.bytes / 1e6:,.1f} MB).")
