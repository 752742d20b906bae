from typing import Annotated

from typer import Argument

from askspan.cli.classification import make_classification_command
from askspan.skills.task import Task


def _build_task(
    question: Annotated[str, Argument(description="The question.")],
    options: Annotated[list[str], Argument(description="Two or more possible answers, in any order.")],
) -> Task:
    """Choose one of the options, from an index, a given context or a knowledge graph."""
    return Task("choice", question, choices=tuple(options))


command = make_classification_command(_build_task, "graph")
