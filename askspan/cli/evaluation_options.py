"""Options, progress display and table printing shared by the evaluation commands."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from askspan.cli.output import print_notice, sanitize_text
from askspan.cli.progress import show_progress

if TYPE_CHECKING:
    from askspan.evaluation.experiment import ProgressTracker
    from askspan.evaluation.report.tables import Table

Targets = Annotated[
    list[str] | None,
    Option(
        "--target",
        metavar="TARGET",
        description="askspan (default), askspan:MODE, reader, hf:MODEL, python:FILE.py:FUNCTION or a URL. Repeatable.",
    ),
]
Seed = Annotated[int, Option("--seed", metavar="N", description="The random seed.")]


@contextmanager
def track_progress(unit: str) -> Generator[ProgressTracker]:
    """Yield a progress tracker, and redirect stdout to stderr so that plug-in output cannot corrupt the result."""
    with redirect_stdout(sys.stderr), show_progress(unit) as update:

        def track(items: Iterable[Any], step: str, total: int) -> Iterator[Any]:
            update(sanitize_text(step), 0, total)
            for done, item in enumerate(items, start=1):
                update(sanitize_text(step), done, total)
                yield item

        yield track


@contextmanager
def handle_interrupt() -> Generator[None]:
    """On KeyboardInterrupt, print how to resume and exit with status 130."""
    try:
        yield
    except KeyboardInterrupt:
        print_notice("Interrupted. Run the same command again to resume.")
        raise Exit(130) from None


def print_table(table: Table) -> None:
    """Print `table` to stdout."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid

    from askspan.cli.console import stdout

    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for index, name in enumerate(table.header):
        grid.add_column(
            sanitize_text(name), justify="left" if index < table.label_column_count else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*("–" if cell is None else sanitize_text(str(cell)) for cell in row))
    stdout.print(f"\n{sanitize_text(table.title)}", style="bold")
    # Do not wrap output that is redirected.
    console = stdout if stdout.is_terminal else Console(width=1000, markup=False, highlight=False, emoji=False)
    console.print(grid)
    console.print(table.note, style="dim")
