"""Routes for classification tasks: multiple choice, yes/no questions and claim checking."""

from collections.abc import Callable
from functools import partial

from fastapi import Response
from pydantic import Field

from askspan.api.context import RequestContext, create_router
from askspan.api.schemas import EXAMPLE_CONTEXT, AnswerOptions, Context, Filters, Question, make_example_config
from askspan.skills.outputs import Choice, ClassificationResult, Verdict, YesNo

router = create_router("skills")


class ClassificationOptions(AnswerOptions):
    context: Context | None = Field(None, description="Omit to retrieve from the index. Empty means closed book.")
    filters: Filters = None


class ChooseRequest(ClassificationOptions):
    model_config = make_example_config(
        question="Who lit the kiln?", context=EXAMPLE_CONTEXT, options=["Oda Brenn", "Ida Voss"]
    )
    question: Question
    options: list[Question]


class AskYesNoRequest(ClassificationOptions):
    model_config = make_example_config(question="Did Oda Brenn light the kiln?", context=EXAMPLE_CONTEXT)
    question: Question


class CheckRequest(ClassificationOptions):
    model_config = make_example_config(claim="The pottery opened in 1931.", context=EXAMPLE_CONTEXT)
    claim: Question


@router.post("/v1/choose", operation_id="choose", response_model=Choice)
async def choose_option(body: ChooseRequest, request: RequestContext) -> Response:
    """Choose one of the options. The result does not depend on their order."""
    return await _run_classifier(request, request.engine.choose, body)


@router.post("/v1/yes-no", operation_id="yes_no", response_model=YesNo)
async def answer_yes_no(body: AskYesNoRequest, request: RequestContext) -> Response:
    """Answer yes or no, or null if the evidence is inconclusive."""
    return await _run_classifier(request, request.engine.yes_no, body)


@router.post("/v1/check", operation_id="check", response_model=Verdict)
async def check_claim(body: CheckRequest, request: RequestContext) -> Response:
    """Classify a claim as supported, refuted or unknown, given the evidence."""
    return await _run_classifier(request, request.engine.check, body)


async def _run_classifier(
    request: RequestContext, classify: Callable[..., ClassificationResult], body: ClassificationOptions
) -> Response:
    await request.load_skills_model()
    result = await request.run_step(partial(classify, **vars(body)))
    request.app_state.metrics.record_stages(result.timings_ms, body.mode)
    return request.make_response(result)
