"""Word-level explanations of an engine's answers."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, get_args

from askspan import limits
from askspan.answering.reader_selection import select_reader
from askspan.answering.request import normalize_question
from askspan.errors import InputError, MissingExtraError, require_extra
from askspan.explain.attribution import Weight
from askspan.explain.occlusion import compute_occlusion
from askspan.explain.window import build_window
from askspan.pipeline import Engine
from askspan.reader.reader import Reader
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.types import Passage

Method = Literal["occlusion", "gradient", "integrated-gradients", "smoothgrad", "attention", "scaled-attention"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """Offsets are into `question` and `context`. Of a long context, only the words around the answer are listed."""

    method: str
    question: str
    context: str
    answer: str
    start: int
    end: int
    score: float
    """The answer's start and end logits, minus the null-answer logits."""
    baseline_score: float | None
    """For integrated gradients, the score with no words. The weights sum to `score` minus this."""
    question_words: tuple[Weight, ...]
    context_words: tuple[Weight, ...]


def is_torch_installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def get_answering_reader(engine: Engine, question: str, context: str) -> Reader:
    """Return the reader, with adapted or public upper layers, that `engine.read` uses for this input."""
    passage = PreparedPassage(Passage(document_id="", title="", text=context, start=0))
    return select_reader(engine.models.get_reader(), normalize_question(question), [passage])


def _require_packages(method: str) -> None:
    for module in ("torch", "transformers") if method != "occlusion" else ():
        require_extra("torch", module, f"The {method} method")


class Explainer:
    """Computes word attributions. It is thread-safe, and loads the torch model on first use."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def list_methods(self) -> tuple[str, ...]:
        """Return the methods that the installed packages support."""
        return get_args(Method) if is_torch_installed() else ("occlusion",)

    def list_unavailable_methods(self) -> dict[str, str]:
        """Map each method that needs a missing package to the message that says how to install it."""
        messages = {}
        for method in get_args(Method):
            try:
                _require_packages(method)
            except MissingExtraError as error:
                messages[method] = str(error)
        return messages

    def explain(self, question: str, context: str, *, method: str = "occlusion") -> Explanation:
        """Attribute the score of the forced answer to the words of `question` and `context`."""
        limits.check_choice("method", method, Method)
        _require_packages(method)
        candidates = self._engine.read_span(question, context, force=True, top_k=1).candidates
        if not candidates:
            raise InputError("There is nothing to explain: `context` has no words.")
        reader = get_answering_reader(self._engine, question, context)
        span, baseline = (candidates[0].start, candidates[0].end), None
        window = build_window(reader.model, question, context, span)
        if method == "occlusion":
            score, weights = compute_occlusion(reader, window, context)
        else:
            from askspan.explain.saliency import SALIENCY_METHODS

            saliency = SALIENCY_METHODS[method](self._engine.models.get_torch_reader(reader), window)
            score, weights, baseline = saliency.score, window.sum_by_word(saliency.weights), saliency.baseline
        question_words, context_words = window.attach_weights(weights)
        return Explanation(
            method=method,
            question=question,
            context=context,
            answer=candidates[0].text,
            start=span[0],
            end=span[1],
            score=score,
            baseline_score=baseline,
            question_words=question_words,
            context_words=context_words,
        )
