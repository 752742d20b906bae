"""Routes for span answers, from the index or from a given context, and for search."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import batched, chain
from typing import Annotated

from fastapi import Response
from pydantic import Field

from askspan import limits
from askspan.api.context import RequestContext, create_router
from askspan.api.schemas import (
    EXAMPLE_PAIR,
    Filters,
    PairRequest,
    Question,
    SpanOptions,
    StrictRequest,
    TopK,
    make_example_config,
)
from askspan.pipeline import Engine
from askspan.retriever.highlighting import Highlighter
from askspan.skills.classifier import is_yes_no_question
from askspan.types import Answer, Hit, RetrieverName

SLOW_RERANK_TOP_K = 50
SLOW_BATCH_SIZE = 8

router = create_router("answers")


class AskRequest(SpanOptions):
    model_config = make_example_config(question="Who lit the kiln?", top_k=3, mode="balanced")
    question: Question
    filters: Filters = None


class AskBatchRequest(SpanOptions):
    model_config = make_example_config(questions=["Who lit the kiln?", "When did the pottery open?"])
    questions: Annotated[list[Question], Field(max_length=limits.MAX_BATCH_SIZE)]
    filters: Filters = None


class ReadRequest(SpanOptions, PairRequest):
    model_config = make_example_config(**EXAMPLE_PAIR)


class ReadBatchRequest(SpanOptions):
    model_config = make_example_config(pairs=[EXAMPLE_PAIR])
    pairs: Annotated[list[PairRequest], Field(max_length=limits.MAX_BATCH_SIZE)]


class SearchRequest(StrictRequest):
    model_config = make_example_config(query="pottery kiln", top_k=5)
    query: Question
    top_k: TopK = 10
    retriever: RetrieverName | None = None
    rerank: bool = False
    highlight: bool = Field(False, description="Give each passage `matches`: the offsets of the query's words.")
    filters: Filters = None


@dataclass(frozen=True, slots=True)
class AnswersResponse:
    answers: list[Answer]


@dataclass(frozen=True, slots=True, kw_only=True)
class HighlightedHit(Hit):
    matches: list[tuple[int, int]]  # Offsets into the document.


@dataclass(frozen=True, slots=True)
class PassagesResponse:
    passages: Sequence[Hit | HighlightedHit]


@router.post("/v1/ask", operation_id="ask", response_model=Answer)
async def ask_question(body: AskRequest, request: RequestContext) -> Response:
    """Answer a question from the index."""
    return await _answer_question(request, request.engine.ask, body)


@router.post("/v1/read", operation_id="read", response_model=Answer)
async def read_context(body: ReadRequest, request: RequestContext) -> Response:
    """Answer a question from the given context. Offsets count its code points."""
    return await _answer_question(request, request.engine.read, body)


@router.post("/v1/search", operation_id="search", response_model=PassagesResponse)
async def search_passages(body: SearchRequest, request: RequestContext) -> Response:
    """Retrieve passages. The default retriever is hybrid, or lexical if the index has no embeddings."""
    slow = body.rerank and body.top_k > SLOW_RERANK_TOP_K
    hits = await request.run_step(partial(_search, request.engine, body), slow=slow)
    return request.make_response(PassagesResponse(hits))


@router.post("/v1/ask/batch", operation_id="ask_batch", response_model=AnswersResponse)
async def ask_batch(body: AskBatchRequest, request: RequestContext) -> Response:
    """Answer several questions from the index, in order."""
    ask_many = partial(request.engine.ask_many, **body.model_dump(exclude={"questions"}))
    return await _answer_batch(request, ask_many, body.questions, body.questions, body)


@router.post("/v1/read/batch", operation_id="read_batch", response_model=AnswersResponse)
async def read_batch(body: ReadBatchRequest, request: RequestContext) -> Response:
    """Answer several questions, each from its own context, in order."""
    read_many = partial(request.engine.read_many, **body.model_dump(exclude={"pairs"}))
    pairs = [(pair.question, pair.context) for pair in body.pairs]
    return await _answer_batch(request, read_many, pairs, [pair.question for pair in body.pairs], body)


def _search(engine: Engine, body: SearchRequest) -> Sequence[Hit]:
    hits = engine.search(**body.model_dump(exclude={"highlight"}))
    if not body.highlight:
        return hits
    highlighter = Highlighter(body.query, engine.info().get("stemmer", "english"))
    return [HighlightedHit(**asdict(hit), matches=highlighter.find_matches(hit)) for hit in hits]


async def _answer_question(
    request: RequestContext, get_answer: Callable[..., Answer], body: AskRequest | ReadRequest
) -> Response:
    await _load_skills_model_if_needed(request, [body.question], body)
    answer = await request.run_step(partial(get_answer, **vars(body)))
    request.app_state.metrics.record_answer(answer, body.mode)
    return request.make_response(answer)


async def _answer_batch[T](
    request: RequestContext,
    get_answers: Callable[[Sequence[T]], list[Answer]],
    items: list[T],
    questions: list[str],
    options: SpanOptions,
) -> Response:
    for index, question in enumerate(questions):
        limits.check_question(question, f"question at index {index}")
    await _load_skills_model_if_needed(request, questions, options)
    group_size = request.engine.concurrency if request.engine.device == "cuda" else 1
    step = partial(_answer_in_groups, get_answers, items, group_size)
    answers = await request.run_step(step, slow=len(items) > SLOW_BATCH_SIZE)
    for answer in answers:
        request.app_state.metrics.record_answer(answer, options.mode)
    return request.make_response(AnswersResponse(answers))


async def _load_skills_model_if_needed(request: RequestContext, questions: list[str], options: SpanOptions) -> None:
    if options.kind != "span" and any(map(is_yes_no_question, questions)):
        await request.load_skills_model()


def _answer_in_groups[T](get_answers: Callable[[Sequence[T]], list[Answer]], items: list[T], size: int) -> list[Answer]:
    """Answer `size` items at a time. On a CPU that is one, so that the stage timings of an answer are its own."""
    return list(chain.from_iterable(map(get_answers, batched(items, size, strict=False))))
