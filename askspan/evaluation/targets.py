"""Systems under evaluation. Any object with `read(question, context) -> Answer` is one, including an Engine."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, cast, get_args
from urllib.parse import urlsplit

from askspan.answering.executor import run_task
from askspan.errors import InputError, ModelError
from askspan.evaluation.response_parsing import parse_response
from askspan.linear.model import sigmoid
from askspan.pipeline import Engine
from askspan.registry import ModelRegistry
from askspan.system.plugins import load_function, wrap_plugin_errors
from askspan.text.surrogates import replace_surrogates
from askspan.types import Answer, Candidate, Mode

TOP_K = 3  # Candidates requested from a target, among which the gold rank is measured.
TIMEOUT_SECONDS = 120
TOKEN_VARIABLE = "ASKSPAN_TARGET_TOKEN"
_JSON_HEADERS = {"Content-Type": "application/json"}


class Target(Protocol):
    """A question-answering system under test."""

    def read(self, question: str, context: str) -> Answer:
        """Answer from `context`. On abstention `answer` is None, and `candidates` still has the top spans."""


def get_forced_answer(answer: Answer) -> str | None:
    """Return the answer or, on abstention, the text of the top candidate."""
    return answer.answer or next((candidate.text for candidate in answer.candidates), None)


@dataclass(frozen=True, slots=True)
class Pipeline:
    """The full askspan pipeline, with normalization, verification and calibration."""

    engine: Engine
    mode: Mode = "balanced"
    threshold: float | None = None

    def read(self, question: str, context: str) -> Answer:
        return self.engine.read(question, context, top_k=TOP_K, mode=self.mode, threshold=self.threshold)


class ReaderTarget:
    """An extractive model alone, without the adapter. It abstains if the null answer outscores its best span."""

    def __init__(self, model: str | None = None, models: ModelRegistry | None = None) -> None:
        self.models = models or ModelRegistry()
        self.reader = self.models.get_reader(model).without_adapter

    def read(self, question: str, context: str) -> Answer:
        spans = run_task(self.reader.read(replace_surrogates(question), replace_surrogates(context))).spans[:TOP_K]
        candidates = tuple(
            Candidate(
                text=context[span.start : span.end],
                confidence=sigmoid(span.margin),
                document_id=None,
                title="",
                start=span.start,
                end=span.end,
                evidence=context[slice(*span.sentence)],
                evidence_start=span.sentence[0],
            )
            for span in spans
        )
        return Answer(
            question=question,
            answer=candidates[0].text if spans and spans[0].margin > 0 else None,
            confidence=candidates[0].confidence if spans else 0.0,
            calibrated=False,
            candidates=candidates,
        )


@dataclass(frozen=True, slots=True)
class Function:
    """A callable of question and context, whose result `parse_response` accepts."""

    function: Callable[[str, str], object]

    def read(self, question: str, context: str) -> Answer:
        with wrap_plugin_errors("The target", question):
            response = self.function(question, context)
        return parse_response(question, context, response)


class HttpTarget:
    """An HTTP service. It uses askspan's schema if the path is empty or ends in /v1/read, else Hugging Face's."""

    def __init__(self, url: str, token: str = "") -> None:
        import httpx2

        try:
            parsed = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise InputError(f"The target's URL is not valid: {error}") from None
        self._name = get_display_name(url)
        self._url = parsed if urlsplit(url).path else parsed.copy_with(path="/v1/read")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._client = httpx2.Client(timeout=TIMEOUT_SECONDS, headers=headers)

    def read(self, question: str, context: str) -> Answer:
        import httpx2

        inputs = {"question": question, "context": context}
        if self._url.path.endswith("/v1/read"):
            request: dict[str, object] = {**inputs, "top_k": TOP_K}
        else:
            request = {"inputs": inputs, "parameters": {"top_k": TOP_K + 1, "handle_impossible_answer": True}}
        try:
            response = self._client.post(self._url, content=json.dumps(request), headers=_JSON_HEADERS)
        except httpx2.HTTPError as error:
            raise ModelError(f"{self._name} cannot be reached: {error}") from None
        if not response.is_success:
            error_type = InputError if response.status_code in {413, 422} else ModelError
            raise error_type(f"{self._name} returned HTTP {response.status_code}: {response.text[:200]!r}")
        try:
            value = response.json()
        except ValueError:
            raise ModelError(f"{self._name} returned invalid JSON: {response.text[:200]!r}") from None
        return parse_response(question, context, value)


def open_targets(
    specs: Iterable[str], engine: Engine, mode: Mode = "balanced", threshold: float | None = None
) -> dict[str, Target]:
    """Create the targets that `--target` values specify, keyed by display name. They share the models of `engine`."""
    specs = list(dict.fromkeys(specs))
    tokens = _read_tokens([spec for spec in specs if spec.startswith(("http:", "https:"))])
    targets: dict[str, Target] = {}
    for number, spec in enumerate(specs, start=1):
        name = get_display_name(spec)
        target = HttpTarget(spec, tokens[spec]) if spec in tokens else _open_local_target(spec, engine, mode, threshold)
        targets[f"{name} ({number})" if name in targets else name] = target
    return targets


def open_target(spec: str, engine: Engine) -> Target:
    """Create the target that `spec` specifies."""
    (target,) = open_targets([spec], engine).values()
    return target


def _read_tokens(urls: Sequence[str]) -> dict[str, str]:
    """Read one bearer token per URL, so that no service receives another's."""
    value = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not urls or not value:
        return dict.fromkeys(urls, "")
    tokens = [token.strip() for token in value.split(",")]
    if len(tokens) != len(urls) or not (value.isascii() and value.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} must contain one ASCII token for each URL, comma-separated, in order.")
    return dict(zip(urls, tokens, strict=True))


def _open_local_target(spec: str, engine: Engine, mode: Mode, threshold: float | None) -> Target:
    match spec.split(":", 1):
        case ["askspan"]:
            return Pipeline(engine, mode, threshold)
        case ["askspan", mode_name] if mode_name in get_args(Mode):
            return Pipeline(engine, cast(Mode, mode_name), threshold)
        case ["reader"]:
            return ReaderTarget(None, engine.models)
        case ["hf", model] if model:
            return ReaderTarget(model, engine.models)
        case ["python", import_path]:
            return Function(load_function(import_path))
    raise InputError(
        f"{spec!r} is not a target. Use askspan, askspan:MODE, reader, hf:MODEL, python:FILE.py:FUNCTION or a URL."
    )


def get_display_name(spec: str) -> str:
    """Return `spec` without URL credentials or query, which may contain secrets."""
    return re.sub(r"^(https?://)(?:[^/?#]*@)?([^?#]*).*", r"\1\2", spec)
