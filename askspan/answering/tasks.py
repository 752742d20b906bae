"""Span answers and searches, as inference tasks: retrieve, rerank, read, verify, aggregate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from askspan import limits
from askspan.answering.aggregation import AnswerPolicy, RankedAnswer, aggregate_answers
from askspan.answering.cascade import RETRIEVAL_DEPTH, Cascade, rerank_passages
from askspan.answering.confidence_rules import adjust_confidence
from askspan.answering.conflicts import attach_conflicts
from askspan.answering.evidence_answers import is_explanation_question, rank_evidence
from askspan.answering.list_answers import expand_to_list, is_plural_question, split_into_items
from askspan.answering.passage_reading import read_and_verify
from askspan.answering.passage_scorer import RankedSpan, create_passage_states, select_passage_scorer
from askspan.answering.reader_selection import attach_tags, select_reader
from askspan.answering.request import RequestConfig, normalize_question
from askspan.answering.segment_answers import (
    MAX_PASSAGES,
    SegmentAnswer,
    SegmentKind,
    is_how_to_question,
    rank_segments,
    select_segments,
)
from askspan.answering.structure import find_outmatched_records
from askspan.linear.calibration import Operation, get_calibrator_key
from askspan.linear.model import sigmoid
from askspan.modes import MAX_SMALL_INDEX_PASSAGES, MODE_CONFIGS
from askspan.reader.reader import Reader
from askspan.registry import ModelRegistry
from askspan.retriever.hybrid import retrieve
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime import hub
from askspan.runtime.inference import InferenceTask
from askspan.store.protocol import Store
from askspan.system.stopwatch import Stopwatch
from askspan.text.normalization import normalize_unicode
from askspan.types import Answer, AnswerKind, Filters, Hit, Passage, RetrieverName
from askspan.verification.verifier import Verifier

RERANK_DEPTH = 20
MIN_LIST_PROBABILITY = 0.5
MIN_PHRASE_CONFIDENCE = 0.5


@dataclass(frozen=True, slots=True)
class Trace:
    """An answer, and the passages that reached each stage."""

    answer: Answer
    retrieved: list[Hit]
    read: list[Hit]


def answer_from_index(
    models: ModelRegistry, store: Store, info: Mapping[str, Any], question: str, request: RequestConfig
) -> InferenceTask[Trace]:
    """Answer `question` from `store`, whose `info()` is `info`."""
    stopwatch, query, config = Stopwatch(), normalize_question(question), MODE_CONFIGS[request.mode]
    with stopwatch.measure("retrieve"):
        ratio = config.cascade.bm25_only_score_ratio
        hits = yield from retrieve(store, models.get_encoder, query, RETRIEVAL_DEPTH, request.filters, None, ratio)
        states = create_passage_states(query, hits, info.get("language", "en"))
    passages = [state.passage for state in states]
    if outmatched := find_outmatched_records(query, passages):
        states = [state.with_spans([]) if state.passage in outmatched else state for state in states]
    reader = select_reader(models.get_reader(), query, passages[:MAX_PASSAGES])
    scorer = select_passage_scorer(reader.variant, hits)
    is_small = (info.get("passages") or 0) <= MAX_SMALL_INDEX_PASSAGES
    cascade = Cascade(models, query, config.passage_read, stopwatch, reader)
    if is_small:
        cascade = replace(cascade, min_filtered_logit=config.min_filtered_logit)

    def read_spans() -> InferenceTask[Iterable[RankedSpan]]:
        *_, states[:] = yield from cascade.run(states, scorer.ranker, config.cascade)
        return (
            (span, adjust_confidence(store, query, span, confidence, is_small=is_small))
            for span, confidence in scorer.score_spans(states)
        )

    is_calibrated = models.settings.reranker in (None, hub.RERANKER) and info.get("encoder") in (None, hub.ENCODER)
    policy = _build_policy(models, "ask", request, is_calibrated)
    kind, ranked = yield from _rank_answers(models, "ask", query, passages, read_spans(), request, stopwatch)
    answer = replace(aggregate_answers(question, ranked, policy, stopwatch), kind=kind)
    answer = yield from attach_conflicts(store, query, answer, states, cascade.read, policy.threshold)
    return Trace(answer, [state.hit for state in states], [state.hit for state in states if state.spans])


def answer_from_context(
    models: ModelRegistry, question: str, context: str, request: RequestConfig
) -> InferenceTask[Answer]:
    """Answer `question` from `context`."""
    request.check_context(context)
    stopwatch, query, config = Stopwatch(), normalize_question(question), MODE_CONFIGS[request.mode].context_read
    passage = PreparedPassage(Passage(document_id="", title="", text=context, start=0))
    verifier = Verifier(select_reader(models.get_reader(), query, [passage]))

    def read_spans() -> InferenceTask[Iterable[RankedSpan]]:
        spans = yield from read_and_verify(verifier, query, passage, config, stopwatch)
        return ((span, sigmoid(span.verified.logit)) for span in spans)

    kind, ranked = yield from _rank_answers(models, "read", query, [passage], read_spans(), request, stopwatch)
    policy = _build_policy(models, "read", request, True)
    return replace(aggregate_answers(question, ranked, policy, stopwatch), kind=kind)


def search_index(
    models: ModelRegistry,
    store: Store,
    query: str,
    top_k: int,
    filters: Filters | None = None,
    retriever: RetrieverName | None = None,
    *,
    rerank: bool = False,
) -> InferenceTask[list[Hit]]:
    """Return the top passages. With `rerank`, the passage scorer orders them, given the cross-encoder's scores."""
    limits.check_question(query, "query")
    limits.check_top_k(top_k)
    limits.check_choice("retriever", retriever or "hybrid", RetrieverName)
    query, depth = normalize_unicode(query).text, max(top_k, RERANK_DEPTH) if rerank else top_k
    hits = yield from retrieve(store, models.get_encoder, query, depth, filters, retriever)
    if not rerank:
        return [hit.hit for hit in hits]
    ranker, states = select_passage_scorer("public", hits).ranker, create_passage_states(query, hits)
    relevances = yield from rerank_passages(models, query, [state.passage for state in states])
    reranked = [
        Hit.from_passage(state.hit, state.with_relevance(relevance).compute_logit(ranker))
        for state, relevance in zip(states, relevances, strict=True)
    ]
    return sorted(reranked, key=lambda hit: -hit.score)[:top_k]


def _rank_answers(
    models: ModelRegistry,
    operation: Operation,
    query: str,
    passages: Sequence[PreparedPassage],
    read_spans: InferenceTask[Iterable[RankedSpan]],
    request: RequestConfig,
    stopwatch: Stopwatch,
) -> InferenceTask[tuple[AnswerKind, Iterable[RankedAnswer]]]:
    """Rank segments for a how-to question, or for a question that a list probably answers. Otherwise read spans."""
    kind: SegmentKind = "passage" if is_how_to_question(query) else "list"
    if request.kind != "span" and (segments := select_segments(query, passages, kind)):
        with stopwatch.measure("rerank"):
            answers = yield from rank_segments(models.get_reranker(), query, segments)
        if kind == "passage" or answers[0].probability >= MIN_LIST_PROBABILITY:
            return kind, ((answer, answer.probability) for answer in answers)
    spans = yield from read_spans
    if request.kind == "span":
        return "span", spans
    return (yield from _expand_answer(models.get_reader(), operation, query, spans))


def _expand_answer(
    reader: Reader, operation: Operation, query: str, ranked: Iterable[RankedSpan]
) -> InferenceTask[tuple[AnswerKind, Iterable[RankedAnswer]]]:
    """Answer with a list if the reader tags one, or with sentences if no phrase is a probable explanation."""
    remaining = iter(ranked)
    if (first := next(remaining, None)) is None:
        return "span", ()
    best, confidence = first
    is_plural = is_plural_question(query)
    # `ask` reads only some sentences of a passage, so it gives a list only where the question calls for one.
    if best.tags:
        segment = expand_to_list(query, best) if is_plural or operation == "read" else None
    else:
        segment = split_into_items(best) if is_plural else None
    if segment:
        return "list", [(SegmentAnswer(segment, confidence), confidence)]
    ranked = chain([first], remaining)
    if confidence < MIN_PHRASE_CONFIDENCE and is_explanation_question(query):
        best = yield from attach_tags(reader, query, best)
        ranked = list(ranked)
        answers = rank_evidence([best, *(span for span, _ in ranked)])
        if answers and answers[0].probability > confidence:
            return "passage", ((answer, answer.probability) for answer in answers)
    return "span", ranked


def _build_policy(
    models: ModelRegistry, operation: Operation, request: RequestConfig, is_calibrated: bool
) -> AnswerPolicy:
    config, reader_name = MODE_CONFIGS[request.mode], models.get_reader_name()
    key = get_calibrator_key(operation, request.mode, reader_name) if models.calibrators else ""
    return AnswerPolicy(
        top_k=request.top_k,
        threshold=request.get_threshold(config.ask_threshold if operation == "ask" else config.read_threshold),
        is_calibrated=is_calibrated and models.get_verifier().is_calibrated,
        calibrator=models.calibrators.get(key),
    )
