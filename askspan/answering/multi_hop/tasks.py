"""Questions that one passage does not answer, as inference tasks around the plain answer: two hops, and comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from askspan.answering.aggregation import get_abstention_reason
from askspan.answering.cascade import RETRIEVAL_DEPTH
from askspan.answering.comparison.comparer import Comparer
from askspan.answering.comparison.entities import CELL_CONFIDENCE
from askspan.answering.comparison.outcomes import UNDECIDED_CONFIDENCE
from askspan.answering.comparison.question import get_keys
from askspan.answering.multi_hop.decomposition import (
    Decomposition,
    decompose_question,
    find_second_cell,
    get_answer_sentence,
    has_bridge,
    is_column,
)
from askspan.answering.multi_hop.pairs import PairRetriever, build_hop, load_model, rank_pairs
from askspan.answering.multi_hop.reading import extract_trigger_features, rank_candidates, read_pairs
from askspan.answering.request import RequestConfig
from askspan.answering.tasks import Trace
from askspan.linear.model import sigmoid
from askspan.modes import MODE_CONFIGS
from askspan.registry import ModelRegistry
from askspan.runtime.inference import InferenceTask
from askspan.store.protocol import Store
from askspan.system.stopwatch import Stopwatch
from askspan.text.chunking import find_table_rows
from askspan.text.normalization import normalize_unicode
from askspan.text.squad_metrics import normalize_answer
from askspan.types import Answer, Candidate, Hit, Passage

MIN_TRIGGER_PROBABILITY = 0.2
CONFIDENT_FIRST_PASS = 0.7
"""From this confidence on, a question must more probably need two hops than not."""
MIN_TOP_PAIR_PROBABILITY = 0.35
MAX_BRIDGE_WORDS = 8

type PlainAnswerer = Callable[[str, RequestConfig], InferenceTask[Trace]]


def answer_with_hops(
    models: ModelRegistry, store: Store, question: str, request: RequestConfig, answer_plain: PlainAnswerer
) -> InferenceTask[Trace]:
    """Answer an English `question` as a comparison, or with `answer_plain` and then a second hop if it needs one."""
    stopwatch, traces = Stopwatch(), list[Trace]()

    def answer_and_record(text: str) -> InferenceTask[Answer]:
        traces.append((yield from answer_plain(text, request)))
        return traces[-1].answer

    comparer = Comparer(models, store, question, request, stopwatch)
    answer = yield from comparer.answer(answer_and_record)
    if not traces:
        return Trace(answer, comparer.hits, comparer.hits)
    trace = replace(traces[-1], answer=answer)
    if comparer.is_comparison or answer.kind != "span" or answer.conflicts or not trace.retrieved:
        return trace
    query = normalize_unicode(question).text.strip()
    result = yield from _SecondHop(models, store, query, request, answer_plain, stopwatch).run(trace)
    if result is trace:
        return trace
    timings_ms = {**answer.timings_ms, **stopwatch.get_timings_ms()}
    return replace(result, answer=replace(result.answer, question=question, timings_ms=timings_ms))


def is_supported(trace: Trace) -> bool:
    """Return whether the first pass gave an answer whose evidence supports every part of the question."""
    alignment = trace.answer.candidates[0].alignment if trace.answer.candidates else None
    return bool(alignment and all(link.supported for link in alignment.links)) and trace.answer.confidence >= 0.8


def needs_decomposition(store: Store, decomposition: Decomposition, trace: Trace, request: RequestConfig) -> bool:
    """Return whether the first pass left the description, or the rest of the question, unsupported."""
    sentence = get_answer_sentence(trace.answer.candidates[0]) if trace.answer.candidates else ""
    if decomposition.is_described_in(sentence):
        if is_column(decomposition, sentence):
            return True
        is_confident = trace.answer.confidence >= MODE_CONFIGS[request.mode].ask_threshold
        if is_confident and not decomposition.remaining_keys.isdisjoint(get_keys(sentence)):
            return False
    return decomposition.is_explicit or has_bridge(store, decomposition, request.filters)


@dataclass(frozen=True, slots=True)
class _SecondHop:
    models: ModelRegistry
    store: Store
    question: str
    request: RequestConfig
    answer_plain: PlainAnswerer
    stopwatch: Stopwatch

    def run(self, trace: Trace) -> InferenceTask[Trace]:
        """Return `trace` itself if the question needs no second hop."""
        decomposition = decompose_question(self.question)
        if decomposition and needs_decomposition(self.store, decomposition, trace, self.request):
            with self.stopwatch.measure("second hop"):
                trace = yield from self._answer_in_steps(decomposition, trace)
            if trace.answer.candidates and trace.answer.candidates[0].hops and self._is_confident(trace.answer):
                return trace
        # Table rows are joined by decomposition only.
        if self.request.mode == "fast" or is_supported(trace) or find_table_rows(trace.retrieved[0].text):
            return trace
        return (yield from self._read_pairs(trace))

    def _answer_in_steps(self, decomposition: Decomposition, trace: Trace) -> InferenceTask[Trace]:
        """Ask for the name that the description stands for, and then ask the question with that name."""
        request = replace(self.request, kind="span")
        first = yield from self.answer_plain(decomposition.first_question, request)
        bridge = first.answer.candidates[0] if self._is_confident(first.answer) else None
        reason = f'nothing supports "{decomposition.description}"'
        if bridge and _is_valid_bridge(bridge.text, decomposition):
            second = yield from self.answer_plain(decomposition.build_second_question(bridge.text), request)
            hops = tuple(build_hop(hit, bridge.text) for hit in first.retrieved if _contains(hit, bridge))[:1]
            if candidates := self._select_second_candidates(decomposition, bridge.text, second):
                linked = [
                    replace(row, confidence=min(row.confidence, bridge.confidence), hops=hops) for row in candidates
                ]
                return self._finish(_merge_traces(second, first, trace), linked)
            reason = f'"{decomposition.description}" is {bridge.text}, and nothing answers the rest of the question'
        if not trace.answer.candidates:
            return trace
        guess = trace.answer.candidates[0]
        sentence = get_answer_sentence(guess)
        is_refuted = is_column(decomposition, sentence) or (bridge and bridge.text in guess.text)
        if not is_refuted and (decomposition.is_described_in(sentence) or not (bridge or decomposition.is_explicit)):
            return trace
        guesses = [
            replace(row, confidence=min(row.confidence, UNDECIDED_CONFIDENCE)) for row in trace.answer.candidates
        ]
        return self._finish(trace, guesses, reason)

    def _select_second_candidates(self, decomposition: Decomposition, name: str, second: Trace) -> list[Candidate]:
        """Return the cell in the table row of `name`, or else the candidates about `name` if the best is one."""
        if cell := find_second_cell(decomposition, name, second.retrieved):
            return [cell.build_candidate(CELL_CONFIDENCE)]
        about = [
            candidate
            for candidate in second.answer.candidates
            if _is_about(candidate, name) and not is_column(decomposition, get_answer_sentence(candidate))
        ]
        return about if self._is_confident(second.answer) and second.answer.candidates[0] in about else []

    def _read_pairs(self, trace: Trace) -> InferenceTask[Trace]:
        """Read pairs of passages if the trigger fires and one pair stands out. Neither test runs a model."""
        retriever = PairRetriever(self.question, trace.retrieved[:RETRIEVAL_DEPTH])
        trigger_logit = load_model("trigger").predict_logit(extract_trigger_features(self.question, retriever))
        is_confident = trace.answer.confidence >= CONFIDENT_FIRST_PASS
        if sigmoid(trigger_logit) < (0.5 if is_confident else MIN_TRIGGER_PROBABILITY):
            return trace
        pairs = rank_pairs(retriever.retrieve_pairs(self.store, self.request.filters), load_model("pair"))
        if not pairs or pairs[0][1] < MIN_TOP_PAIR_PROBABILITY:
            return trace
        with self.stopwatch.measure("second hop"):
            reader = self.models.get_reader()
            rows = yield from read_pairs(reader, self.question, pairs, trace.answer, trigger_logit)
        ranked = rank_candidates(rows, load_model("span")) if rows else []
        if not ranked or not ranked[0].candidate.hops:
            return replace(trace)  # A copy, so that the answer's timings include the second hop.
        candidates, confidence = dict[str, Candidate](), 1.0
        for row in ranked:
            if (key := normalize_answer(row.candidate.text)) not in candidates:
                confidence = min(confidence, load_model("confidence").predict_proba(row.features))
                candidates[key] = replace(row.candidate, confidence=confidence)
        best = pairs[0][0]
        read = [Hit.from_passage(passage.original, 0.0) for passage in (best.first, best.second)]
        return self._finish(_merge_traces(trace, Trace(trace.answer, read, read)), list(candidates.values()))

    def _is_confident(self, answer: Answer) -> bool:
        """Compare with the mode's own threshold, so that `force` and `threshold` do not change the candidates."""
        return bool(answer.candidates) and answer.confidence >= MODE_CONFIGS[self.request.mode].ask_threshold

    def _finish(self, trace: Trace, candidates: Sequence[Candidate], cause: str | None = None) -> Trace:
        threshold = self.request.get_threshold(MODE_CONFIGS[self.request.mode].ask_threshold)
        reason = get_abstention_reason(candidates[0].confidence, threshold)
        answer = Answer(
            question=self.question,
            answer=None if reason else candidates[0].text,
            confidence=candidates[0].confidence,
            calibrated=False,
            reason=reason and (cause or reason),
            candidates=tuple(candidates[: self.request.top_k]),
        )
        return replace(trace, answer=answer)


def _is_valid_bridge(name: str, decomposition: Decomposition) -> bool:
    is_new = not get_keys(name) <= decomposition.description_keys | decomposition.remaining_keys
    is_short = len(name.split()) <= MAX_BRIDGE_WORDS and len(name) <= len(decomposition.description) + 40
    return is_new and is_short


def _is_about(candidate: Candidate, name: str) -> bool:
    """Return whether the sentence or title of `candidate` has most of `name`, and `candidate` is not the name."""
    keys = get_keys(name)
    is_named = 2 * len(keys & get_keys(get_answer_sentence(candidate))) >= len(keys)
    return is_named and not keys <= get_keys(candidate.text)


def _contains(passage: Passage, candidate: Candidate) -> bool:
    return passage.document_id == candidate.document_id and 0 <= candidate.start - passage.start < len(passage.text)


def _merge_traces(*traces: Trace) -> Trace:
    """Return the first of `traces` with the passages of all of them."""

    def merge_hits(hits: list[Hit]) -> list[Hit]:
        return list({(hit.document_id, hit.start): hit for hit in hits}.values())

    retrieved, read = ([hit for trace in traces for hit in getattr(trace, name)] for name in ("retrieved", "read"))
    return Trace(traces[0].answer, merge_hits(retrieved), merge_hits(read))
