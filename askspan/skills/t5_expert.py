"""The default expert: one T5 model for every format, after UnifiedQA (Khashabi et al. 2020).

It scores the options instead of generating, so its answer is always an option. The prompts follow FLAN's templates
(Wei et al. 2022), with an extra option which states that the context does not determine the answer.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from askspan.answering.executor import run_task
from askspan.linear.model import Features, LinearModel, sigmoid
from askspan.registry import ModelRegistry
from askspan.runtime import hub
from askspan.skills.hypothesis import build_hypothesis
from askspan.skills.premise import Premise, select_premise
from askspan.skills.premise_features import extract_premise_features
from askspan.skills.task import Opinion, Task, make_argmax_prediction
from askspan.text.language import is_english
from askspan.text.normalization import normalize_unicode
from askspan.text.terms import find_term_offsets
from askspan.types import Passage

PARAMETERS_PATH = Path(__file__).with_name("t5_expert.json")
"""Calibration weights of the default model, keyed by `get_calibration_key` or `PREMISE_KEY`."""
PREMISE_KEY = "yes-no, short premise"
MAX_PREMISE_CHARS = 260
"""A yes/no question gets a second, entailment pass if the statement that decides it is at most this long."""
MAX_VOTING_PREMISE_CHARS = 160
"""For a longer premise or a caller's context, the entailment pass affects only abstention: it lowers BoolQ accuracy."""

_UNANSWERABLE_OPTION = "not enough information"
_MIN_CONTEXT_CHARS = 60  # The length feature is clipped here, because few training passages are shorter.


class OptionScorer(Protocol):
    name: str

    def covers_vocabulary(self, text: str) -> bool: ...

    def score(self, prompt: str, answers: Sequence[str]) -> list[float]: ...


@dataclass(frozen=True, slots=True)
class CalibrationFeatures:
    """Inputs of the option model and of the answerability model. `answerable` is None for a closed-book task."""

    options: list[Features]
    answerable: Features | None


def get_calibration_key(task: Task) -> str:
    """Return the key of the calibration weights for `task`."""
    return task.format if task.context else "closed choice" if task.format == "choice" else "closed yes-no"


def build_prompt(task: Task) -> tuple[str, list[str]]:
    """Return the prompt and the target text of each option. With a context, an extra last target means unanswerable."""
    question, context = normalize_unicode(task.question).text.strip(), normalize_unicode(task.context).text
    if task.format == "claim" and context:
        neutral = "it is not possible to tell"
        prompt = f"Premise: {context}\n\nHypothesis: {question}\n\nDoes the premise entail the hypothesis?"
        return _append_options(prompt, ["yes", neutral, "no"]), ["yes", "no", neutral]
    extra = [_UNANSWERABLE_OPTION] if context else []
    if task.format == "choice":
        targets = [normalize_unicode(option).text.strip() for option in task.options] + extra
        return _append_options(f"{context}\n\n{question}", list(dict.fromkeys(targets))), targets
    question = f"Is it true that {question}" if task.format == "claim" else question
    return _append_options(f"{context}\n\n{question.rstrip('?.! ')}?", ["no", "yes", *extra]), ["yes", "no", *extra]


def _append_options(prompt: str, options: Sequence[str]) -> str:
    return "\n- ".join([f"{prompt.strip()}\n\nOPTIONS:", *options])


class T5Expert:
    """Expert for yes/no questions, choices and claims. Only the default model has calibration weights."""

    def __init__(self, model: OptionScorer, models: ModelRegistry) -> None:
        self._model = model
        self._models = models

    def __call__(self, task: Task) -> Opinion | None:
        if task.format == "span":
            return None
        if not self._model.covers_vocabulary(normalize_unicode(" ".join([task.question, *task.choices])).text):
            return make_argmax_prediction(dict.fromkeys(task.options, 1 / len(task.options)), 0.0)
        if self._model.name != hub.SKILLS_MODEL:
            log_probabilities, unanswerable_logit = self._score_options(task)
            probabilities = {option: math.exp(score) for option, score in log_probabilities.items()}
            return make_argmax_prediction(probabilities, sigmoid(-unanswerable_logit))
        premise = self.find_premise(task)
        features = self.extract_entailment_features(task, premise) if premise else self.extract_features(task)
        weights = _load_parameters()[PREMISE_KEY if premise else get_calibration_key(task)]
        scores = LinearModel(weights["options"]).predict_softmax(features.options)
        answerable = LinearModel(weights["decided"]).predict_proba(features.answerable) if features.answerable else 1.0
        calibrated = is_english(normalize_unicode(f"{task.question} {task.context}").text)
        return make_argmax_prediction(dict(zip(task.options, scores, strict=True)), answerable, calibrated=calibrated)

    def extract_features(self, task: Task) -> CalibrationFeatures:
        """Run the T5 model and the reranker on `task`, and return the calibration features."""
        scores, unanswerable_logit = self._score_options(task)
        options: list[Features] = [{"score": score} for score in scores.values()]
        if not task.context:
            return CalibrationFeatures(options, None)
        if task.format == "claim":  # The model's bias toward "supported" grows with passage length.
            log_length = math.log(max(len(task.context), _MIN_CONTEXT_CHARS) / _MIN_CONTEXT_CHARS)
            options[0] = {**options[0], "supported": 1.0, "supported, by length": log_length}
        # On an irrelevant passage the model mostly predicts "no". The reranker detects such passages better.
        question, top_option = normalize_unicode(task.question).text, max(scores, key=scores.__getitem__)
        option = normalize_unicode(top_option).text if task.format == "choice" else ""
        passage = Passage(document_id="", title="", text=task.context, start=0)
        reranker = self._models.get_reranker(hub.RERANKER)  # The calibration weights are specific to this reranker.
        (relevance,) = run_task(reranker.score(f"{question} {option}".rstrip(), [passage]))
        is_affirmative = task.format != "choice" and top_option == task.options[0]
        answerable = {"undecided": unanswerable_logit, "relevance": relevance, "affirms": float(is_affirmative)}
        return CalibrationFeatures(options, answerable | _extract_missing_term_features(question, option, task.context))

    def find_premise(self, task: Task) -> Premise | None:
        """Return the statement that decides a yes/no `task`, or None if there is no short one."""
        question, context = normalize_unicode(task.question).text, normalize_unicode(task.context).text
        if task.format != "yes-no" or not context.strip():
            return None
        premise = run_task(select_premise(self._models.get_reranker(hub.RERANKER), question, context))
        return premise if len(premise.text) <= MAX_PREMISE_CHARS else None

    def extract_entailment_features(self, task: Task, premise: Premise) -> CalibrationFeatures:
        """Run the T5 model on a yes/no `task` and on its `premise`, and return the calibration features."""
        scores, unanswerable_logit = self._score_options(task)
        hypothesis = build_hypothesis(normalize_unicode(task.question).text)
        entailed, contradicted, neutral = self._model.score(*build_prompt(Task("claim", hypothesis.text, premise.text)))
        is_voting = task.is_retrieved and len(premise.text) <= MAX_VOTING_PREMISE_CHARS
        entailment = entailed - contradicted if is_voting else 0.0
        is_affirmative = scores["yes"] - scores["no"] + entailment > 0
        features = extract_premise_features(hypothesis, premise, normalize_unicode(task.context).text)
        if is_affirmative:
            features = {"affirms": 1.0, "affirms, subject absent": features["subject absent"]}
        support = (entailed if is_affirmative else contradicted) - neutral
        answerable = {**features, "undecided": unanswerable_logit, "relevance": premise.relevance, "support": support}
        return CalibrationFeatures(
            [{"score": scores["yes"], "entailment": entailment}, {"score": scores["no"]}], answerable
        )

    def _score_options(self, task: Task) -> tuple[dict[str, float], float]:
        """Return the log-probability of each option, and the log-odds of the unanswerable option."""
        scores = self._model.score(*build_prompt(task))
        log_total = float(np.logaddexp.reduce(scores[: len(task.options)]))
        log_probabilities = {option: score - log_total for option, score in zip(task.options, scores, strict=False)}
        return log_probabilities, scores[-1] - log_total if task.context else -math.inf


@cache
def _load_parameters() -> dict[str, dict[str, Features]]:
    parameters: dict[str, dict[str, Features]] = json.loads(PARAMETERS_PATH.read_bytes())
    return parameters


def _extract_missing_term_features(question: str, option: str, context: str) -> dict[str, float]:
    """Measure the terms of `question` and `option` that do not occur in `context`."""
    texts = question, option, normalize_unicode(context).text
    question_terms, option_terms, context_terms = (find_term_offsets(text, 0, len(text)) for text in texts)
    missing_starts = [start for key, (start, _) in question_terms.items() if key not in context_terms]
    is_name_missing = any(start and question[start].isupper() for start in missing_starts) and not question.isupper()
    # A short option should occur literally in the context. A long option is a paraphrase or an inference.
    is_literal = option_terms and len(option.split()) <= 4
    return {
        "words missing": math.log1p(len(missing_starts)),
        "a name missing": float(is_name_missing),
        "option missing": len(option_terms.keys() - context_terms.keys()) / len(option_terms) if is_literal else 0.0,
    }
