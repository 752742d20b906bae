"""Decide a yes/no question or a claim that compares two values, such as "The oar is cheaper than the paddle"."""

from askspan.answering.comparison.comparer import Comparer
from askspan.answering.request import RequestConfig
from askspan.registry import ModelRegistry
from askspan.runtime.inference import InferenceTask
from askspan.skills.evidence_retrieval import join_passages
from askspan.skills.task import Opinion, Task, make_argmax_prediction
from askspan.store.protocol import Store
from askspan.system.stopwatch import Stopwatch
from askspan.types import Passage


def decide_comparison(
    models: ModelRegistry, task: Task, source: Store | str, request: RequestConfig, stopwatch: Stopwatch
) -> InferenceTask[tuple[Opinion, Passage | None] | None]:
    """Return a prediction and its evidence from the compared values, or None if the skills model is to decide."""
    if task.format == "choice":
        return None
    if (decision := (yield from Comparer(models, source, task.question, request, stopwatch).decide_claim())) is None:
        return None
    scores = dict(zip(task.options, (float(decision.is_true), float(not decision.is_true)), strict=True))
    passages = list(dict.fromkeys(value.cell.passage.original for value in reversed(decision.values)))
    evidence = join_passages(passages[0], passages[-1]) if len(passages) > 1 else next(iter(passages), None)
    return make_argmax_prediction(scores, decision.confidence), evidence
