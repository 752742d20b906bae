from typing import Annotated, Any

from typer import Argument

import askspan
from askspan.cli import options
from askspan.cli.output import print_json


@options.with_settings("reader", "skills_model", "calibration", "selector")
def command(
    question: Annotated[str, Argument(description="The question.")],
    context: options.Context,
    force: options.Force = False,
    mode: options.Mode = "balanced",
    top_k: options.TopK = 3,
    threshold: options.Threshold = None,
    kind: options.Kind = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Answer a question from a given context."""
    from askspan.cli.formatting import print_answer

    text = options.read_context(context)
    with askspan.open(**settings) as engine:
        answer = engine.read(question, text, top_k=top_k, force=force, mode=mode, threshold=threshold, kind=kind)
    print_json(answer) if as_json else print_answer(answer)
