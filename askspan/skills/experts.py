"""Experts by name: the built-in ones, each loaded at its first use, and the user's own."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from askspan.answering.executor import run_task
from askspan.answering.request import RequestConfig
from askspan.answering.tasks import answer_from_context
from askspan.errors import InputError
from askspan.registry import ModelRegistry
from askspan.runtime import hub
from askspan.skills.nli_expert import is_nli_model, predict_with_nli
from askspan.skills.t5_expert import T5Expert
from askspan.skills.task import READER, SKILLS_MODEL, Expert, Opinion, Task, make_argmax_prediction
from askspan.system.lazy_cache import LazyCache
from askspan.system.plugins import load_function
from askspan.text.squad_metrics import compute_f1

if TYPE_CHECKING:
    from askspan.skills.graph.reasoner import GraphReasoner

BUILT_IN = f"{READER}, {SKILLS_MODEL}, entailment, reader:MODEL, t5:MODEL and entailment:MODEL"
EXPERTS_VARIABLE = "ASKSPAN_EXPERTS"
"""Lists the user's experts as comma-separated MODULE:FUNCTION. A selector file alone can never name code to run."""


def get_custom_expert_names() -> list[str]:
    return os.environ.get(EXPERTS_VARIABLE, "").replace(",", " ").split()


class ExpertRegistry:
    def __init__(self, models: ModelRegistry) -> None:
        self.models = models
        self._cache = LazyCache()

    def register(self, name: str, expert: Expert) -> None:
        """Add an expert, or replace the one of that name."""
        self._cache.put(name, expert)

    def __getitem__(self, name: str) -> Expert:
        return self._cache.get(name, partial(self._load_expert, name))

    def get_graph_reasoner(self) -> GraphReasoner:
        """Return the reasoner over `settings.graph`, which loads at its first use."""
        from askspan.skills.graph.reasoner import GraphReasoner

        return self._cache.get(GraphReasoner, partial(GraphReasoner, self.models.settings.graph or "", self.models))

    def predict_all(self, names: Sequence[str], task: Task) -> dict[str, Opinion]:
        """Return the validated predictions of the named experts that do not decline `task`."""
        predictions = {name: prediction for name in names if (prediction := self[name](task)) is not None}
        for name, prediction in predictions.items():
            if not isinstance(prediction, Opinion) or not isinstance(prediction.answer, str):
                raise InputError(f"The expert {name} must return an Opinion whose answer is text, or None.")
            if not 0 <= prediction.confidence <= 1:
                raise InputError(f"The expert {name} gave a confidence of {prediction.confidence}, not from 0 to 1.")
            if not prediction.answer or prediction.answer not in (task.options or task.context):
                expected = f"one of {list(task.options)}" if task.options else "a substring of the context"
                raise InputError(f"The expert {name} answered {prediction.answer!r}, which is not {expected}.")
        return predictions

    def _load_expert(self, name: str) -> Expert:
        match name.split(":", 1):
            case _ if name in get_custom_expert_names():
                return load_function(name)
            case ["skills-model"]:
                model = self.models.settings.skills_model or hub.SKILLS_MODEL
                return self[f"entailment:{model}" if is_nli_model(model) else f"t5:{model}"]
            case ["t5", model]:
                return T5Expert(self.models.get_t5(model), self.models)
            case ["entailment", *models]:
                return partial(predict_with_nli, self.models.get_nli_model(*models))
            case ["reader"]:
                return partial(_predict_with_reader, self.models)
            case ["reader", model]:
                return partial(_predict_with_reader, self.models.with_reader(model))
        raise InputError(
            f"There is no expert named {name!r}. The built-in ones are {BUILT_IN}. "
            f"List your own in {EXPERTS_VARIABLE} as MODULE:FUNCTION, or call engine.experts.register."
        )


def _predict_with_reader(models: ModelRegistry, task: Task) -> Opinion | None:
    """Predict a span, or for a choice the option with the highest token F1 against that span."""
    if task.format not in ("span", "choice") or not task.context:
        return None
    request = RequestConfig(top_k=1, force=True, mode="accurate", kind="span")
    answer = run_task(answer_from_context(models, task.question, task.context, request))
    if answer.answer is None:
        return None
    if task.format == "span":
        return Opinion(answer.answer, answer.confidence, calibrated=answer.calibrated)
    overlaps = {option: compute_f1(answer.answer, [option]) for option in task.options}
    if not (total := sum(overlaps.values())):
        return None
    return make_argmax_prediction({option: overlap / total for option, overlap in overlaps.items()}, answer.confidence)
