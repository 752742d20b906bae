"""The `askspan` entry point: import only the invoked command, and print expected errors without a traceback."""

import atexit
import sys
from collections import defaultdict
from collections.abc import Collection
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from askspan.cli.output import print_error
from askspan.errors import AskspanError
from askspan.system.shutdown import skip_final_collection

COMMAND_SUMMARIES = {
    "index": "Index files and directories.",
    "ask": "Answer a question from an index or an image.",
    "search": "Find the passages that best match a query.",
    "read": "Answer a question from a given text.",
    "yes-no": "Answer a yes/no question.",
    "choose": "Answer a multiple-choice question.",
    "check": "Classify a claim as supported, refuted or unknown.",
    "serve": "Serve the HTTP API and the web page.",
    "mcp": "Serve an index over the Model Context Protocol.",
    "info": "Show the size and settings of an index.",
    "embed": "Embed the passages that have no vector.",
    "delete": "Erase documents from an index.",
    "export": "Write every document as JSONL.",
    "backup": "Copy an index while it is in use.",
    "graph": "Build a knowledge graph for multiple-choice questions.",
    "eval": "Score a system on labelled questions.",
    "attack": "Perturb one example, and show the effect on its answer.",
    "checklist": "Run behavioural tests.",
    "explain": "Attribute an answer to the words of its input.",
    "bench": "Measure latency, throughput and memory.",
    "train": "Fine-tune a reader.",
    "select": "Train a selector that chooses among experts.",
    "fetch": "Download and build the models for offline use.",
    "doctor": "Report the device, threads and models in use.",
}
"""One entry for each module of `askspan.cli.commands`, so that `askspan --help` imports none of them."""


class _SectionedCommand(TyperCommand):
    """Group plain-text help by `rich_help_panel`. Rich's own help is slow to import, and gives each flag a type."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":
                    sections["Arguments"].append((record[0].split()[0], record[1]))  # Without its Python type.
                else:
                    sections[getattr(parameter, "rich_help_panel", None) or "Options"].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def create_app(loaded_names: Collection[str], *, add_help_option: bool = True) -> typer.Typer:
    """Create the Typer application. A command that is not in `loaded_names` has only its summary."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"max_content_width": 120},
    )
    app.callback(invoke_without_command=True, add_help_option=add_help_option)(_parse_options)
    for name, summary in COMMAND_SUMMARIES.items():
        if name not in loaded_names:
            app.command(name, summary=summary)(lambda: None)
        elif isinstance(
            command := import_module(f"askspan.cli.commands.{name.replace('-', '_')}").command, typer.Typer
        ):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=_SectionedCommand, summary=summary)(command)
    return app


def _parse_options(
    show_version: Annotated[bool, typer.Option("--version", description="Print the version.")] = False,
) -> None:
    """Answer questions with exact text from your documents."""
    if show_version:
        from importlib.metadata import version

        print(f"askspan {version('askspan')}")
        raise typer.Exit


def main() -> None:
    atexit.register(skip_final_collection)
    positional_arguments = [argument for argument in sys.argv[1:] if not argument.startswith("-")]
    # To parse its own absent --help, the application would import Pydantic, which doubles the time of COMMAND --help.
    starts_with_command = not COMMAND_SUMMARIES.keys().isdisjoint(sys.argv[1:2])
    try:
        create_app(positional_arguments[:1], add_help_option=not starts_with_command)(prog_name="askspan")
    except (AskspanError, OSError) as error:
        print_error(error)
        sys.exit(1)
