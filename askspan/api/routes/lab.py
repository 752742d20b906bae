"""Routes for robustness evaluation of a single example: attacks, saliency and behavioural tests."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated

from fastapi import Response
from pydantic import Field

from askspan.api.context import RequestContext, create_router
from askspan.api.schemas import EXAMPLE_PAIR, PairRequest, Question, StrictRequest, make_example_config
from askspan.errors import InputError
from askspan.evaluation import checklist
from askspan.evaluation.attacks import ATTACKS
from askspan.evaluation.attacks.single_example import Result, attack_once
from askspan.explain.explainer import Explanation

router = create_router("lab")
_get_tests = cache(checklist.load_tests)

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class AttackRequest(PairRequest):
    model_config = make_example_config(**EXAMPLE_PAIR, answers=["Oda Brenn"], attack="distractor")
    attack: str = Field(description="One of the attacks in /v1/lab.")
    answers: list[Question] = Field([], max_length=32, description="Gold answers. Default: the unattacked answer.")
    seed: Seed = 0
    rate: float | None = Field(None, ge=0, le=1, description="The perturbation rate, if the attack has one.")


class ExplainRequest(PairRequest):
    model_config = make_example_config(**EXAMPLE_PAIR, method="occlusion")
    method: str = Field("occlusion", description="One of the methods in /v1/lab.")


class RunTestRequest(StrictRequest):
    model_config = make_example_config(test="comparatives", cases=5)
    test: str = Field(description="One of the tests in /v1/lab.")
    cases: int = Field(20, ge=1, le=100)
    seed: Seed = 0


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    name: str
    description: str


@dataclass(frozen=True, slots=True)
class AttackCatalogEntry(CatalogEntry):
    rate: float | None  # The default rate, or None if the attack has no rate.


@dataclass(frozen=True, slots=True)
class CatalogResponse:
    attacks: list[AttackCatalogEntry]
    methods: tuple[str, ...]
    tests: list[CatalogEntry]
    unavailable_methods: list[CatalogEntry]  # Each description says what to install.


@router.get("/v1/lab", operation_id="lab", response_model=CatalogResponse)
async def get_catalog(request: RequestContext) -> Response:
    """List the available attacks, saliency methods and behavioural tests."""
    attacks = [AttackCatalogEntry(name, attack.summary, attack.rate) for name, attack in ATTACKS.items()]
    tests = [CatalogEntry(name, test.description) for name, test in _get_tests().items()]
    explainer = request.app_state.explainer
    unavailable_methods = [CatalogEntry(*item) for item in explainer.list_unavailable_methods().items()]
    return request.make_response(CatalogResponse(attacks, explainer.list_methods(), tests, unavailable_methods))


@router.post("/v1/attack", operation_id="attack", response_model=Result)
async def run_attack(body: AttackRequest, request: RequestContext) -> Response:
    """Answer before and after an attack. `outcome` is I (incorrect before), C2C (correct), C2U (abstained) or C2I."""
    if body.attack in ("paraphrase", "strategic-paraphrase"):
        await request.load_skills_model()
    return request.make_response(await request.run_step(partial(attack_once, request.engine, **vars(body)), slow=True))


@router.post("/v1/explain", operation_id="explain", response_model=Explanation)
async def explain_answer(body: ExplainRequest, request: RequestContext) -> Response:
    """Attribute the score of the reader's best span to each word of the question and the context."""
    step = partial(request.app_state.explainer.explain, **vars(body))
    return request.make_response(await request.run_step(step, slow=True))


@router.post("/v1/checklist", operation_id="run_test", response_model=checklist.Tally)
async def run_test(body: RunTestRequest, request: RequestContext) -> Response:
    """Run one behavioural test. Return its failure rates, in percent, and a sample of the failed cases."""
    if body.test not in _get_tests():
        raise InputError(f"There is no such test. `test` must be one of {', '.join(_get_tests())}.")
    step = partial(checklist.run_test, _get_tests()[body.test], request.engine, body.cases, body.seed)
    return request.make_response(await request.run_step(step, slow=True))
