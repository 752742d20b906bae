"""Answer yes/no questions, choices and claims with the experts, and apply a selector where one is enabled."""

from dataclasses import replace
from typing import TYPE_CHECKING

from askspan import limits
from askspan.answering.conflicts import MIN_SENTENCE_SIMILARITY
from askspan.answering.request import RequestConfig
from askspan.linear.calibration import apply_calibrator
from askspan.modes import MODE_CONFIGS
from askspan.runtime import hub
from askspan.runtime.inference import InferenceTask
from askspan.skills.aggregation import apply_selected_span, build_result
from askspan.skills.comparison import decide_comparison
from askspan.skills.evidence_retrieval import attach_context, find_key_sentence, retrieve_evidence
from askspan.skills.experts import ExpertRegistry
from askspan.skills.outputs import ClassificationResult
from askspan.skills.question_type import is_yes_no
from askspan.skills.selector import Selector
from askspan.skills.task import READER, SKILLS_MODEL, Format, Opinion, Task
from askspan.store.protocol import Store
from askspan.system.stopwatch import Stopwatch
from askspan.text.normalization import normalize_unicode
from askspan.text.terms import find_term_offsets
from askspan.types import Answer, Mode, Passage, Settings

if TYPE_CHECKING:
    from askspan.skills.graph.reasoner import GraphEvidence

RETRIEVED_NEUTRAL_ODDS_FACTOR = 4.0
"""Multiplies the odds that a passage is neutral if it was retrieved, and not given by the caller."""


def is_yes_no_question(question: str) -> bool:
    return len(question) <= limits.MAX_QUESTION_CHARACTERS and is_yes_no(normalize_unicode(question).text)


def get_calibrator_key(kind: Format, settings: Settings) -> str:
    """Return the key of a format and skills model in a calibration file."""
    return f"{kind} {hub.get_canonical_name(settings.skills_model or hub.SKILLS_MODEL)}"


def classify(
    experts: ExpertRegistry, selector: Selector | None, task: Task, source: Store | str, request: RequestConfig
) -> InferenceTask[ClassificationResult]:
    """Evaluate `task` on the top passages of `source`, an index or a context, until a prediction is confident."""
    stopwatch, config = Stopwatch(), MODE_CONFIGS[request.mode].evidence
    if isinstance(source, str):
        request.check_context(source)
    if compared := (yield from decide_comparison(experts.models, task, source, request, stopwatch)):
        return build_result(task, [compared], request.get_threshold(None), stopwatch)
    with stopwatch.measure("retrieve"):
        passages = yield from retrieve_evidence(experts.models, task, source, config, request.filters)
    selector = _get_enabled_selector(selector, task.format, request.mode)
    graph_evidence = None
    if task.format == "choice" and experts.models.settings.graph:
        with stopwatch.measure("graph"):
            graph_evidence = experts.get_graph_reasoner().find_evidence(task)
    if graph_evidence and not passages:
        passages = [None]
    predictions: list[tuple[Opinion, Passage | None]] = []
    deciding_passage: Passage | None = None
    for passage in passages:
        if deciding_passage and passage and not _may_conflict(task, deciding_passage, passage):
            continue
        is_retrieved = passage is not None and not isinstance(source, str)
        passage_task = replace(attach_context(task, passage), is_retrieved=is_retrieved)
        with stopwatch.measure("judge"):
            prediction = _predict(experts, selector, passage_task, graph_evidence)
        if prediction:
            predictions.append((prediction, passage))
            if prediction.confidence >= config.early_exit_confidence:
                deciding_passage = deciding_passage or passage
    result = build_result(task, predictions, request.get_threshold(None), stopwatch)
    return graph_evidence.attach_paths(result) if graph_evidence else result


def select_span(
    experts: ExpertRegistry,
    selector: Selector | None,
    answer: Answer,
    context: str | None,
    request: RequestConfig,
    default_threshold: float,
) -> Answer:
    """Let the selector choose between `answer` and the other experts' spans of `context`, or of its evidence."""
    selector = _get_enabled_selector(selector, "span", request.mode)
    if selector is None or answer.kind != "span" or not answer.candidates:
        return answer
    stopwatch, best = Stopwatch(), answer.candidates[0]
    text, start = (best.evidence, best.evidence_start) if context is None else (context, 0)
    task = Task("span", answer.question, text)
    with stopwatch.measure("select"):
        predictions = experts.predict_all([name for name in selector.experts if name != READER], task)
        selected = selector.select_prediction(task, {READER: Opinion(best.text, best.confidence), **predictions})
    assert selected is not None
    threshold = request.get_threshold(default_threshold)
    return apply_selected_span(answer, selected, text, start, threshold, request.top_k, stopwatch)


def _predict(
    experts: ExpertRegistry,
    selector: Selector | None,
    task: Task,
    graph_evidence: GraphEvidence | None,
) -> Opinion | None:
    if graph_evidence:
        task = graph_evidence.add_facts(task)
    predictions = experts.predict_all(selector.experts if selector else [SKILLS_MODEL], task)
    prediction = selector.select_prediction(task, predictions) if selector else predictions.get(SKILLS_MODEL)
    if prediction and graph_evidence:
        prediction = graph_evidence.rescore(prediction)
    if prediction and task.is_retrieved:
        prediction = prediction.scale_unanswerable_odds(RETRIEVED_NEUTRAL_ODDS_FACTOR)
    calibrator = experts.models.calibrators.get(get_calibrator_key(task.format, experts.models.settings))
    if prediction and calibrator and not selector:
        return replace(prediction, confidence=apply_calibrator(calibrator, prediction.confidence), calibrated=True)
    return prediction


def _may_conflict(task: Task, first: Passage, second: Passage) -> bool:
    """Return whether two documents have key sentences that share most of their terms, but not all."""
    a, b = (set(find_term_offsets(text, *find_key_sentence(task.question, text))) for text in (first.text, second.text))
    is_parallel = len(a & b) >= MIN_SENTENCE_SIMILARITY * min(len(a), len(b))
    return first.document_id != second.document_id and a != b and is_parallel


def _get_enabled_selector(selector: Selector | None, kind: Format, mode: Mode) -> Selector | None:
    return selector if mode == "accurate" and selector and kind in selector.enabled_formats else None
