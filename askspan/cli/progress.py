"""Progress reporting on standard error: a bar in a terminal, otherwise a periodic log line."""

import time
from collections.abc import Generator
from contextlib import contextmanager
from datetime import timedelta

from askspan.cli.output import print_notice, sanitize_text
from askspan.types import Progress

LOG_INTERVAL_SECONDS = 15
_BYTE_STEPS = ("Downloading", "Reading")


def format_progress(completed: int, total: int, rate: float, unit: str | None = None) -> str:
    """Format the count, the rate and the estimated time remaining. Without `unit`, the counts are bytes."""
    if unit:
        text = f"{completed:,} of {total:,} {unit}, {rate:,.1f} a second"
    else:
        text = f"{completed / 1e6:,.1f} of {total / 1e6:,.1f} MB, {rate / 1e6:,.1f} MB a second"
    remaining = total - completed
    return f"{text}, {timedelta(seconds=round(remaining / rate))} left" if rate and remaining > 0 else text


@contextmanager
def show_progress(unit: str | None = None) -> Generator[Progress]:
    """Yield a callback `(step, completed, total)` that updates one progress bar for each step."""
    from rich import progress

    from askspan.cli.console import stderr

    step_column = progress.TextColumn("{task.description:<11}", markup=False)
    columns = step_column, progress.BarColumn(20), progress.TextColumn("{task.fields[status]}")
    bars = progress.Progress(*columns, console=stderr, redirect_stdout=False, disable=not stderr.is_terminal)
    tasks = {}
    last_log_time = time.monotonic()

    def update_progress(step: str, completed: int, total: int) -> None:
        nonlocal last_log_time
        now = time.monotonic()
        if step not in tasks:
            tasks[step] = bars.add_task(sanitize_text(step), status=""), now, completed
        task_id, start_time, initial_count = tasks[step]
        rate = (completed - initial_count) / max(now - start_time, 1e-3)
        status = format_progress(completed, total, rate, None if step in _BYTE_STEPS else unit)
        bars.update(task_id, completed=completed, total=total, status=status)
        if bars.disable and now - last_log_time >= LOG_INTERVAL_SECONDS:
            print_notice(f"{step}: {status}")
            last_log_time = now

    with bars:
        yield update_progress
