"""The shared implementation of the `choose`, `yes-no` and `check` commands."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

import askspan
from askspan.cli import options
from askspan.cli.output import check_index, print_json
from askspan.skills.task import Task

Context = Annotated[
    str | None,
    Option(metavar="TEXT", description='The evidence, instead of the index: - for standard input, "" for closed book.'),
]


def make_classification_command(build_task: Callable[..., Task], *extra_settings: str) -> options.Command:
    """Make a command that runs the task from `build_task`, with that function's parameters and `_run_task`'s."""
    task_parameters = inspect.signature(build_task).parameters
    _, *shared_parameters = inspect.signature(_run_task).parameters.values()

    def run_command(**kwargs: Any) -> None:
        _run_task(build_task(**{name: kwargs.pop(name) for name in task_parameters}), **kwargs)

    run_command.__doc__ = build_task.__doc__
    options.set_signature(run_command, [*task_parameters.values(), *shared_parameters])
    return options.with_settings("skills_model", "reranker", "calibration", "selector", "synonyms", *extra_settings)(
        run_command
    )


def _run_task(
    task: Task,
    context: Context = None,
    index: options.OptionalIndex = None,
    force: options.Force = False,
    mode: options.Mode = "balanced",
    filter_pairs: options.Filter = None,
    threshold: options.Threshold = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    from askspan.cli.formatting import print_classification

    text = context and options.read_context(context)
    index = index if text is None else None
    with askspan.open(index, **settings) as engine:
        if index is not None:
            check_index(engine.info(), index)
        filters = options.parse_filters(filter_pairs)
        result = engine.decide(task, text, force=force, mode=mode, threshold=threshold, filters=filters)
    abstention_label = "Unknown" if task.format == "claim" else "No answer"
    print_json(result) if as_json else print_classification(result, abstention_label)
