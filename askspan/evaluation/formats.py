"""Load and score yes/no questions, multiple choices and claims (BoolQ, Cosmos QA, CommonsenseQA, FEVER)."""

import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from askspan import limits
from askspan.errors import InputError
from askspan.evaluation.data import Record, add_error_location
from askspan.evaluation.metrics.statistics import MeanWithInterval, compute_calibration_error, estimate_mean
from askspan.pipeline import Engine
from askspan.skills.outputs import ClassificationResult
from askspan.skills.task import Format, Task

_CONTEXT_KEYS = ("context", "passage", "evidence_sentence", "evidence")
_ANSWER_KEYS = ("answer", "answerKey", "label", "gold_label")
_LABELS = {
    "yes-no": {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"},
    "claim": {"supported": "supported", "supports": "supported", "true": "supported"}
    | {"refuted": "refuted", "refutes": "refuted", "false": "refuted"},
}
_UNANSWERABLE_LABELS = ("unknown", "not enough info", "null")


@dataclass(frozen=True, slots=True)
class Case:
    """A labelled task. It is open-domain if `context` is None, and unanswerable if `answer` is None."""

    task: Task
    context: str | None
    answer: str | None

    def is_correct(self, result: ClassificationResult) -> bool:
        """Return whether the forced answer of `result` is correct."""
        return self.answer is not None and result.forced == self.answer


def is_classification_record(record: Record) -> bool:
    """Return whether `record` is a yes/no question, a multiple choice or a claim."""
    return _detect_format(record) != "span"


def is_classification_file(records: Sequence[Record]) -> bool:
    """Decide by majority, since a span's `answer` may be "no". A null `answer` is valid in every format."""
    labelled = [record for record in records if record.get("answer", "") is not None] or records
    return 2 * sum(map(is_classification_record, labelled)) > len(labelled)


def parse_cases(rows: Iterable[tuple[str, Record]]) -> list[Case]:
    """Parse (location, record) pairs."""
    cases = []
    for location, record in rows:
        with add_error_location(location):
            cases.append(parse_case(record))
    return cases


def evaluate_cases(engine: Engine, cases: Iterable[Case]) -> dict[Format, dict[str, float | MeanWithInterval]]:
    """Answer `cases`, and return the metrics of each format."""
    return score_results([(case, engine.decide(case.task, case.context)) for case in cases])


def score_results(
    results: Sequence[tuple[Case, ClassificationResult]],
) -> dict[Format, dict[str, float | MeanWithInterval]]:
    """Return the metrics of each format.

    `accuracy` is forced, over the answerable cases. If there are none, it is the abstention rate.
    """
    metrics = {}
    for task_format in dict.fromkeys(case.task.format for case, _ in results):
        pairs = [(case, result) for case, result in results if case.task.format == task_format]
        correct = [case.is_correct(result) for case, result in pairs]
        answerable = [(case, result) for case, result in pairs if case.answer is not None]
        abstained = [result.reason is not None for case, result in pairs if case.answer is None]
        samples = {
            "accuracy": [case.is_correct(result) for case, result in answerable] or abstained,
            "answered": [result.reason is None for _, result in answerable],
            "right_when_answered": list(compress(correct, (result.reason is None for _, result in pairs))),
            "abstained_when_undecided": abstained,
        }
        metrics[task_format] = {name: estimate_mean(values) for name, values in samples.items() if values} | {
            "calibration_error": compute_calibration_error([result.confidence for _, result in pairs], correct),
            "median_milliseconds": statistics.median(result.timings_ms["total"] for _, result in pairs),
        }
    return metrics


def _detect_format(record: Record) -> Format:
    if "claim" in record:
        return "claim"
    if "options" in record or "choices" in record or "answer0" in record or isinstance(record.get("question"), dict):
        return "choice"
    if "answers" in record:
        return "span"
    if "answer" in record:  # An "answer" of 1 is a numeric span, not a label.
        is_label = _normalize_label(record["answer"]) in ("yes", "no", "true", "false", *_UNANSWERABLE_LABELS)
        return "yes-no" if is_label else "span"
    return "yes-no" if "label" in record else "span"


def parse_case(record: Record) -> Case:
    """Validate a record and convert it to a Case."""
    task_format = _detect_format(record)
    if task_format == "span":
        raise InputError('expected a "claim", "options", or an "answer" of yes or no.')
    if not any(key in record for key in _ANSWER_KEYS):
        raise InputError('the field "answer" is missing. Use "answer": null for an unanswerable task.')
    context = _get_first(record, _CONTEXT_KEYS)
    if isinstance(nested := record.get("question"), dict):
        record = {**record, "question": nested.get("stem"), "choices": nested.get("choices")}
    if context is None and "answerKey" in record:  # CommonsenseQA is closed-book.
        context = ""
    field = "claim" if task_format == "claim" else "question"
    options = _parse_options(record) if task_format == "choice" else []
    task = Task(task_format, _require_text(record.get(field), f'"{field}"'), choices=tuple(text for _, text in options))
    task.validate()
    if context is not None:
        limits.check_context(context := _require_text(context, "the context"))
    return Case(task, context, _parse_answer(task_format, record, options))


def _parse_options(record: Record) -> list[tuple[str | None, str]]:
    """Return each option's label, if any, and text."""
    match _get_first(record, ("options", "choices")):
        case {"label": list(letters), "text": list(texts)}:
            items = [{"label": letter, "text": text} for letter, text in zip(letters, texts, strict=False)]
        case list(items):
            pass
        case None if "answer0" in record:
            items = [record[key] for key in sorted(record) if key.removeprefix("answer").isdecimal()]
        case _:
            raise InputError('"options" must be a list.')
    options = [option if isinstance(option, dict) else {"text": option} for option in items]
    return [(option.get("label"), _require_text(option.get("text"), "an option")) for option in options]


def _parse_answer(task_format: Format, record: Record, options: list[tuple[str | None, str]]) -> str | None:
    label = _get_first(record, _ANSWER_KEYS)
    if task_format != "choice":
        if (normalized := _normalize_label(label)) in _LABELS[task_format] or normalized in _UNANSWERABLE_LABELS:
            return _LABELS[task_format].get(normalized)
        raise InputError(f"the answer is {label!r}, and must be {', '.join(Task(task_format, '').options)} or null.")
    if label is None:
        return None
    by_text = {text: text for _, text in options}
    by_index = {str(index): text for index, (_, text) in enumerate(options)}
    by_letter = {str(letter): text for letter, text in options if letter is not None}
    # An option may itself be a number or a letter, so the field name disambiguates.
    by_label = by_text if record.get("answer") is not None else by_text | (by_letter or by_index)
    if str(label) not in by_label:
        raise InputError(f'{label!r} is not an option. Use its text as "answer", or its 0-based index as "label".')
    return by_label[str(label)]


def _normalize_label(label: object) -> str:
    return (label if isinstance(label, str) else json.dumps(label)).strip().lower()


def _get_first(record: Record, keys: Iterable[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _require_text(value: object, name: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{name} must be text, got {json.dumps(value)[:60]}.")
    return str(value)
