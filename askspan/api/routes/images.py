"""The route for questions about an image."""

from functools import partial
from typing import Annotated

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile

from askspan import limits
from askspan.api.context import RequestContext, create_router
from askspan.api.request_body import describe_form, receive_form
from askspan.api.schemas import Question, SpanOptions
from askspan.errors import InputError
from askspan.types import Answer, ImageKind

router = create_router("answers")


class AskImageRequest(SpanOptions):
    model_config = ConfigDict(strict=False)  # Every form field is a string.
    question: Question
    image: Annotated[bytes, Field(description="A JPEG, PNG or WebP file.")]
    image_kind: Annotated[ImageKind | None, Field(description="By default it is detected.")] = None


@router.post(
    "/v1/ask-image",
    operation_id="ask_image",
    response_model=Answer,
    openapi_extra=describe_form(AskImageRequest.model_json_schema()),
)
async def ask_image(request: RequestContext) -> Response:
    """Answer a question about a photograph, or about a picture of a page, where each candidate has a `box`."""
    async with receive_form(request, limits.MAX_IMAGE_BYTES) as form:
        if not isinstance(image := form.get("image"), UploadFile) or len(form) != len(form.multi_items()):
            raise InputError("Send one file in the field `image`, and each other field at most once.")
        try:
            body = AskImageRequest.model_validate({**form, "image": await image.read()})
        except ValidationError as error:
            raise RequestValidationError([{**item, "loc": ("body", *item["loc"])} for item in error.errors()]) from None
    answer = await request.run_step(partial(request.engine.ask_image, **vars(body)), slow=True)
    request.app_state.metrics.record_answer(answer, body.mode)
    return request.make_response(answer)
