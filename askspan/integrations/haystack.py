"""A Haystack reader with the inputs and outputs of `ExtractiveReader`."""

from typing import Any

from askspan import limits
from askspan.errors import require_extra
from askspan.pipeline import Engine
from askspan.types import Candidate, Device, Mode, Settings

require_extra("haystack", "haystack", "The Haystack reader")

from haystack import Document, ExtractedAnswer, component  # noqa: E402


@component
class AskspanReader:
    """Extracts answers from documents. A score is askspan's confidence, and does not depend on the other documents."""

    def __init__(
        self,
        model: str | None = None,
        *,
        device: Device = "auto",
        top_k: int = 20,
        score_threshold: float | None = None,
        no_answer: bool = True,
        mode: Mode = "balanced",
    ) -> None:
        # Haystack serializes a component from the attributes that are named after its parameters.
        self.model = None if model is None else str(model)
        self.device = device
        self.top_k = top_k
        self.score_threshold = score_threshold
        self.no_answer = no_answer
        self.mode = mode
        self._engine = Engine(None, Settings(reader=self.model, device=device))

    def warm_up(self) -> None:
        """Load the models, which otherwise load at the first `run`."""
        self._engine.models.get_verifier()

    @component.output_types(answers=list[ExtractedAnswer])  # type: ignore[untyped-decorator]
    def run(
        self,
        query: str,
        documents: list[Document],
        top_k: int | None = None,
        score_threshold: float | None = None,
        no_answer: bool | None = None,
    ) -> dict[str, Any]:
        """Return answers by descending score. `no_answer` adds one with no data, scored 1 minus the best score."""
        limits.check_top_k(top_k := self.top_k if top_k is None else top_k)
        if not documents:
            return {"answers": []}
        answers = [answer for document in documents for answer in self._read_document(query, document, top_k)]
        answers = sorted(answers, key=lambda answer: -answer.score)[:top_k]
        if self.no_answer if no_answer is None else no_answer:
            answers.append(ExtractedAnswer(query=query, score=1 - (answers[0].score if answers else 0.0)))
            answers.sort(key=lambda answer: -answer.score)
        threshold = (self.score_threshold if score_threshold is None else score_threshold) or 0.0
        return {"answers": [answer for answer in answers if answer.score >= threshold]}

    def _read_document(self, query: str, document: Document, top_k: int) -> list[ExtractedAnswer]:
        """Return the document's answers, without those that overlap a better one."""
        if not (text := document.content or "").strip():
            return []
        selected: list[Candidate] = []
        for candidate in self._engine.read_span(query, text, top_k=top_k, mode=self.mode).candidates:
            if all(candidate.end <= other.start or other.end <= candidate.start for other in selected):
                selected.append(candidate)
        return [_convert_candidate(query, document, candidate) for candidate in selected]


def _convert_candidate(query: str, document: Document, candidate: Candidate) -> ExtractedAnswer:
    meta = {}
    if isinstance(first_page := document.meta.get("page_number"), int):
        meta["answer_page_number"] = first_page + (document.content or "").count("\f", 0, candidate.start)
    context_start = candidate.start - candidate.evidence_start
    return ExtractedAnswer(
        query=query,
        score=float(candidate.confidence),
        data=candidate.text,
        document=document,
        context=candidate.evidence,
        document_offset=ExtractedAnswer.Span(candidate.start, candidate.end),
        context_offset=ExtractedAnswer.Span(context_start, context_start + len(candidate.text)),
        meta=meta,
    )
