"""Run one example through a target and record what scoring needs."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from askspan.errors import InputError
from askspan.evaluation.data import Example
from askspan.evaluation.retrieval.answer_match import has_answer
from askspan.evaluation.targets import TOP_K, Pipeline, Target
from askspan.pipeline import Engine
from askspan.types import Answer, AnswerKind, Hit

RECALL_AT = (1, 3, 5, 10)
PASSAGES_TO_READ = 3  # Reranked passages given to a target that cannot search.


@dataclass(frozen=True, slots=True, kw_only=True)
class RetrievalRanks:
    """The 1-based ranks of the gold passage, and whether a passage with the answer was retrieved and read."""

    rank: int | None
    reranked_rank: int | None
    answer_rank: int | None = None  # The first hit that contains an answer, from any document.
    retrieved: bool
    read: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction:
    """A target's output for one example."""

    answer: str | None = None
    kind: AnswerKind = "span"
    candidates: tuple[str, ...] = ()
    confidence: float = 0.0
    calibrated: bool = True
    reason: str | None = None
    refused: bool = False  # The target rejected the input, for example as too long.
    evidence: str | None = None  # The text around the top candidate, in open domain.
    search: RetrievalRanks | None = None
    ms: float = field(default=0.0, compare=False)
    timings_ms: Mapping[str, float] = field(default_factory=dict, compare=False)

    @property
    def forced(self) -> str | None:
        return self.answer or next(iter(self.candidates), None)


@dataclass(frozen=True, slots=True)
class ExampleResult:
    """An example and the prediction for it."""

    example: Example
    reply: Prediction


def predict_example(example: Example, target: Target, engine: Engine, *, reranked_recall: bool = False) -> Prediction:
    """Predict the forced and unforced answers in one call. `reranked_recall` adds an untimed search."""
    start_time = time.perf_counter()
    try:
        if example.context is not None:
            return _make_prediction(target.read(example.question, example.context), start_time)
        answer, retrieved, read_hits = ask_index(example.question, target, engine)
    except InputError as error:
        return Prediction(reason=str(error), refused=True)
    evidence = answer.candidates[0].evidence if answer.candidates else None
    prediction = replace(_make_prediction(answer, start_time), evidence=evidence)
    if not example.answers or answer.kind == "yes-no":  # No passage is expected to contain the answer.
        return prediction
    reranked = engine.search(example.question, top_k=RECALL_AT[-1], rerank=True) if reranked_recall else []
    ranks = RetrievalRanks(
        rank=_find_gold_rank(example, retrieved),
        answer_rank=_find_gold_rank(replace(example, gold_id=None), retrieved),
        reranked_rank=_find_gold_rank(example, reranked),
        retrieved=any(_contains_answer(example, hit) for hit in retrieved),
        read=any(_contains_answer(example, hit) for hit in read_hits),
    )
    return replace(prediction, search=ranks)


def ask_index(question: str, target: Target, engine: Engine) -> tuple[Answer, Sequence[Hit], Sequence[Hit]]:
    """Return the answer and the hits retrieved and read. A reader-only target gives its most confident answer."""
    if isinstance(target, Pipeline):
        trace = engine.trace(question, top_k=TOP_K, mode=target.mode, threshold=target.threshold)
        return trace.answer, trace.retrieved, trace.read
    retrieved = engine.search(question, top_k=RECALL_AT[-1])
    read_hits = engine.search(question, top_k=PASSAGES_TO_READ, rerank=True)
    answers = [target.read(question, hit.text) for hit in read_hits]
    empty_answer = Answer(question=question, answer=None, confidence=0.0)
    best = max(answers, key=lambda answer: (answer.answer is not None, answer.confidence), default=empty_answer)
    candidates = (candidate for answer in answers for candidate in answer.candidates)
    ranked = {candidate.text: candidate for candidate in best.candidates[:1]}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.confidence):
        ranked.setdefault(candidate.text, candidate)
    return replace(best, candidates=tuple(ranked.values()), timings_ms={}), retrieved, read_hits


def _make_prediction(answer: Answer, start_time: float) -> Prediction:
    return Prediction(
        ms=1000 * (time.perf_counter() - start_time),
        answer=answer.answer,
        kind=answer.kind,
        candidates=tuple(candidate.text for candidate in answer.candidates[:TOP_K]),
        confidence=float(answer.confidence),
        calibrated=answer.calibrated,
        reason=answer.reason,
        timings_ms=dict(answer.timings_ms),
    )


def _find_gold_rank(example: Example, hits: Sequence[Hit]) -> int | None:
    """Rank the first hit from the `gold_id` document or, without `gold_id`, the first that contains an answer."""
    for rank, hit in enumerate(hits, start=1):
        if hit.document_id == example.gold_id if example.gold_id else _contains_answer(example, hit):
            return rank
    return None


def _contains_answer(example: Example, hit: Hit) -> bool:
    return example.gold_id in {None, hit.document_id} and has_answer(hit.text, example.golds)
