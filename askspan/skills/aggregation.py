"""Convert expert predictions into the results that the engine returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from askspan.answering.aggregation import get_abstention_reason
from askspan.answering.conflicts import CONFLICT_REASON, build_conflicts
from askspan.skills.evidence_retrieval import JoinedPassage, find_key_sentence
from askspan.skills.outputs import Choice, ClassificationResult, Evidence, Verdict, YesNo
from askspan.skills.task import Opinion, Task
from askspan.store.protocol import Store
from askspan.system.stopwatch import Stopwatch
from askspan.text.chunking import advance_page
from askspan.types import Answer, Candidate, Hop, Passage

THRESHOLD_ABOVE_CHANCE = 0.2
"""Default threshold, as a fraction of the range from random-guess accuracy to 1. It gives 0.6 for two options."""
_EVIDENCE_PADDING_CHARS = 400

type PassagePredictions = Sequence[tuple[Opinion, Passage | None]]


def build_result(
    task: Task, predictions: PassagePredictions, threshold: float | None, stopwatch: Stopwatch
) -> ClassificationResult:
    """Build the `Choice`, `YesNo` or `Verdict` for `task.format`. A `threshold` of 0 forces an answer."""
    prediction, passages = _aggregate_predictions(predictions) if predictions else (None, [])
    reason = _get_reason(task, prediction, threshold) if prediction else "nothing was found that bears on it"
    if reason and len(passages) > 1:
        reason = "the passages disagree"
    top_answer = prediction.answer if prediction else None
    answer: Any = None if reason else top_answer
    scores = (prediction.scores or {prediction.answer: 1.0}) if prediction else {}
    make_result: Callable[..., ClassificationResult] = (
        partial(Verdict, verdict=answer or "unknown")
        if task.format == "claim"
        else partial(YesNo if task.format == "yes-no" else Choice, answer=answer)
    )
    query = f"{task.question} {top_answer}" if task.format == "choice" else task.question
    return make_result(
        confidence=prediction.confidence if prediction else 0.0,
        calibrated=prediction.calibrated if prediction else True,
        scores=dict(sorted(scores.items(), key=lambda item: (item[0] != top_answer, -item[1]))),
        evidence=tuple(_iter_evidence(query, filter(None, passages))),
        reason=reason,
        timings_ms=stopwatch.get_timings_ms(),
    )


def _iter_evidence(query: str, passages: Iterable[Passage]) -> Iterator[Evidence]:
    for passage in passages:
        yield _build_evidence(query, passage)
        if isinstance(passage, JoinedPassage):
            yield replace(_build_evidence(query, passage.hop), is_hop=True)


def _build_evidence(query: str, passage: Passage) -> Evidence:
    start, end = find_key_sentence(query, passage.text)
    return Evidence(
        text=passage.text,
        start=passage.start,
        end=passage.start + len(passage.text),
        document_id=passage.document_id or None,
        title=passage.title,
        url=passage.url,
        page=passage.page,
        section=passage.section,
        key_sentence=(passage.start + start, passage.start + end),
    )


def _aggregate_predictions(predictions: PassagePredictions) -> tuple[Opinion, list[Passage | None]]:
    """Return the most confident prediction and its passage. A confident conflicting prediction discounts it."""
    (top, top_passage), *remaining = sorted(predictions, key=lambda item: -item[0].confidence)
    for competing, passage in remaining:
        if competing.answer != top.answer and competing.confidence > 0.5:
            # If both predictions are correct, the sources conflict, and each is true with probability 0.5.
            return replace(top, confidence=top.confidence * (1 - competing.confidence / 2)), [top_passage, passage]
    return top, [top_passage]


def _get_reason(task: Task, prediction: Opinion, threshold: float | None) -> str | None:
    if threshold is None:
        if prediction.answerable_probability < 0.5:
            return "the evidence does not decide it"
        threshold = THRESHOLD_ABOVE_CHANCE + (1 - THRESHOLD_ABOVE_CHANCE) / len(task.options)
    return get_abstention_reason(prediction.confidence, threshold)


def build_yes_no_answer(question: str, result: YesNo, top_k: int, store: Store | None = None) -> Answer:
    """Convert `result` to an `Answer`. Candidate offsets mark the evidence sentence that best matches `question`."""
    candidates = []
    max_score = max(result.scores.values(), default=1.0)
    sources = [evidence for evidence in result.evidence if not evidence.is_hop]
    hops = tuple(_build_hop(evidence) for evidence in result.evidence if evidence.is_hop)
    for (answer, score), evidence in zip(result.scores.items(), sources * 2, strict=False):
        start, end = evidence.key_sentence
        candidate = Candidate(
            text=answer,
            confidence=result.confidence * (score / max_score),
            document_id=evidence.document_id,
            title=evidence.title,
            start=start,
            end=end,
            evidence=evidence.text,
            evidence_start=evidence.start,
            url=evidence.url,
            page=advance_page(evidence.page, evidence.text, 0, start - evidence.start),
            section=evidence.section,
            hops=hops,
        )
        candidates.append(candidate)
    has_conflict = len({evidence.document_id for evidence in sources}) > 1
    return Answer(
        question=question,
        kind="yes-no",
        answer=result.answer,
        confidence=result.confidence,
        calibrated=result.calibrated,
        reason=CONFLICT_REASON if has_conflict and result.reason else result.reason,
        candidates=tuple(candidates[:top_k]),
        conflicts=build_conflicts(store, candidates) if store and has_conflict else (),
        timings_ms=result.timings_ms,
    )


def _build_hop(evidence: Evidence) -> Hop:
    fields = {name: getattr(evidence, name) for name in ("title", "text", "start", "url", "page", "section")}
    return Hop(document_id=evidence.document_id or "", **fields)


def apply_selected_span(
    answer: Answer, selected: Opinion, text: str, offset: int, threshold: float, top_k: int, stopwatch: Stopwatch
) -> Answer:
    """Make the `selected` span of `text` the top candidate of `answer`. `text` starts at `offset` in its document."""
    top = next((candidate for candidate in answer.candidates if candidate.text == selected.answer), None)
    if top is None:
        start = text.index(selected.answer)
        end, evidence_start = start + len(selected.answer), max(0, start - _EVIDENCE_PADDING_CHARS)
        top = replace(
            answer.candidates[0],
            text=selected.answer,
            start=offset + start,
            end=offset + end,
            evidence=text[evidence_start : end + _EVIDENCE_PADDING_CHARS],
            evidence_start=offset + evidence_start,
            alignment=None,
        )
    remaining = [
        replace(candidate, confidence=min(candidate.confidence, selected.confidence))
        for candidate in answer.candidates
        if candidate is not top
    ]
    reason, timings_ms = get_abstention_reason(selected.confidence, threshold), stopwatch.get_timings_ms()
    return replace(
        answer,
        answer=None if reason else selected.answer,
        confidence=selected.confidence,
        reason=reason,
        candidates=(replace(top, confidence=selected.confidence), *remaining)[:top_k],
        timings_ms={**answer.timings_ms, **timings_ms, "total": answer.timings_ms["total"] + timings_ms["total"]},
    )
