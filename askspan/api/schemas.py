"""The fields and base classes that request schemas share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from askspan import limits
from askspan.types import Mode, RequestedKind, Scalar

Question = Annotated[str, Field(min_length=1, max_length=limits.MAX_QUESTION_CHARACTERS)]
Context = Annotated[str, Field(max_length=limits.MAX_CONTEXT_CHARACTERS)]
TopK = Annotated[int, Field(ge=1, le=limits.MAX_TOP_K)]
Operator = Literal["gt", "gte", "lt", "lte", "not"]
Filters = Annotated[
    dict[str, Scalar | list[Scalar] | dict[Operator, Scalar | list[Scalar]]] | None,
    Field(description="Use only documents whose metadata matches every key: a value, any of a list, or operators."),
]

EXAMPLE_CONTEXT = "The pottery opened in 1931. Oda Brenn lit the kiln on its first morning."
EXAMPLE_PAIR = {"question": "Who lit the kiln?", "context": EXAMPLE_CONTEXT}


class StrictRequest(BaseModel):
    """Reject unknown fields and values of the wrong type, with no coercion."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class AnswerOptions(StrictRequest):
    """The mode and the abstention options."""

    force: Annotated[bool, Field(description="Return the best candidate instead of abstaining.")] = False
    mode: Mode = "balanced"
    threshold: Annotated[float | None, Field(ge=0, le=1, description="Abstain below this confidence.")] = None


class SpanOptions(AnswerOptions):
    top_k: TopK = 3
    kind: Annotated[RequestedKind | None, Field(description='With "span", the answer is always a phrase.')] = None


class PairRequest(StrictRequest):
    question: Question
    context: Context


def make_example_config(**body: Any) -> ConfigDict:
    """Return a model config that adds `body` to the schema as its example."""
    return ConfigDict(json_schema_extra={"examples": [body]})
