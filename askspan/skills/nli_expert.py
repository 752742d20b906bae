"""The expert that wraps a natural language inference (NLI) model."""

from typing import TYPE_CHECKING

from askspan.runtime import hub
from askspan.skills.task import Opinion, Task, make_argmax_prediction
from askspan.text.normalization import normalize_unicode

if TYPE_CHECKING:
    from askspan.runtime.nli import NliModel


def is_nli_model(name: str) -> bool:
    """Return whether the model `name` has an "entailment" label."""
    if name == hub.SKILLS_MODEL:  # It must load from the graph cache alone.
        return False
    from askspan.runtime.nli import read_label_ids

    return "entailment" in read_label_ids(name)


def predict_with_nli(model: NliModel, task: Task) -> Opinion | None:
    """Use the context as the premise, and the claim, the question, or the question plus an option as the hypothesis."""
    entailment_id, contradiction_id = model.label_ids["entailment"], model.label_ids.get("contradiction")
    question, context = normalize_unicode(task.question).text, normalize_unicode(task.context).text
    if task.format == "choice":
        premise, prefix = (context, f"{question} ") if context else (question, "")
        hypotheses = [prefix + normalize_unicode(option).text for option in task.options]
        weights, answerable = model.predict_proba(premise, hypotheses)[:, entailment_id].tolist(), 1.0
    elif task.format != "span" and context:
        (scores,) = model.predict_proba(context, [question]).tolist()
        entailed = scores[entailment_id]
        weights = [entailed, 1 - entailed if contradiction_id is None else scores[contradiction_id]]
        answerable = min(sum(weights), 1.0)
    else:
        return None
    probabilities = {option: weight / sum(weights) for option, weight in zip(task.options, weights, strict=True)}
    return make_argmax_prediction(probabilities, answerable)
