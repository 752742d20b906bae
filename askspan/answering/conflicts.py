"""Find another document that gives a different value for the same fact as the best answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from askspan.answering.comparison.value_difference import are_different_values
from askspan.answering.comparison.values import CURRENCY_SYMBOLS
from askspan.answering.passage_reading import PassageSpan
from askspan.answering.passage_scorer import PassageState
from askspan.linear.model import sigmoid
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.store.protocol import Store
from askspan.text.terms import find_term_keys
from askspan.types import Answer, Candidate, ConflictingAnswer

CONFLICT_REASON = "the documents disagree"
MAX_PASSAGES_COMPARED = 3
MIN_SENTENCE_SIMILARITY = 0.5
"""The fraction of a sentence's terms, other than its answer, that the other sentence must have."""
MIN_QUESTION_COVERAGE = 0.6
MIN_OVERLAP_RATIO = 0.7
_OVERLAP_FEATURE = "rare words in one sentence"


def attach_conflicts(
    store: Store,
    question: str,
    answer: Answer,
    states: Sequence[PassageState],
    read_passage: Callable[[PreparedPassage], InferenceTask[list[PassageSpan]]],
    threshold: float = 0.0,
) -> InferenceTask[Answer]:
    """Return `answer` with the differing answers of other documents in `states`, abstaining below `threshold`.

    An unread passage is read only if one of its sentences parallels the best answer's, so most questions run no model.
    """
    if answer.kind != "span" or not answer.candidates or not (located := _locate_span(answer.candidates[0], states)):
        return answer
    best_state, best = located
    if not _is_supported(best):
        return answer
    candidates, compared_count = [answer.candidates[0]], 0
    for state in states:
        if (
            compared_count == MAX_PASSAGES_COMPARED
            or state.hit.document_id in [candidate.document_id for candidate in candidates]
            or state.features[_OVERLAP_FEATURE] < MIN_OVERLAP_RATIO * best_state.features[_OVERLAP_FEATURE]
            or not (sentences := find_parallel_sentences(question, best, state.passage))
        ):
            continue
        compared_count += 1
        spans = state.spans if state.spans is not None else (yield from read_passage(state.passage))
        if (
            (span := next(iter(spans), None))
            and _is_supported(span)
            and any(start <= span.verified.span.start < end for start, end in sentences)
            and all(are_different_values(span.text, candidate.text) for candidate in candidates)
        ):
            candidates.append(span.to_candidate(sigmoid(span.verified.logit)))
    if len(candidates) == 1:
        return answer
    # At most one of the documents is right, so they share the probability.
    confidence = min(answer.confidence, 1 / (1 + sum(candidate.confidence for candidate in candidates[1:])))

    def cap_confidences(rows: Sequence[Candidate]) -> tuple[Candidate, ...]:
        return tuple(replace(row, confidence=min(row.confidence, confidence)) for row in rows)

    is_answered = answer.answer is not None and confidence >= threshold
    return replace(
        answer,
        answer=answer.answer if is_answered else None,
        confidence=confidence,
        reason=None if is_answered else CONFLICT_REASON,
        candidates=cap_confidences(answer.candidates),
        conflicts=build_conflicts(store, cap_confidences(candidates)),
    )


def find_parallel_sentences(question: str, best: PassageSpan, passage: PreparedPassage) -> list[tuple[int, int]]:
    """Return the sentences of `passage` that are about the same fact as the sentence of `best`, but lack its value."""
    question_terms, value = find_term_keys(question), find_term_keys(best.text)
    best_terms = find_term_keys(best.passage.text[slice(*best.verified.span.sentence)])
    matched = question_terms & (best_terms | find_term_keys(best.passage.title))
    if len(matched) < MIN_QUESTION_COVERAGE * len(question_terms):
        return []
    # Several names can answer one question, so their sentences must be more alike than those of numbers.
    select_length = min if any(term[0].isdigit() for term in value) else max
    title_terms, currencies, sentences = find_term_keys(passage.title), CURRENCY_SYMBOLS & set(best.text), []
    for sentence in passage.sentences:
        terms = find_term_keys(text := passage.text[slice(*sentence)])
        if (value <= terms and currencies <= set(text)) or not matched <= terms | title_terms:
            continue
        context_count = select_length(len(best_terms), len(terms)) - len(value)
        if len(terms & best_terms - value) >= MIN_SENTENCE_SIMILARITY * context_count:
            sentences.append(sentence)
    return sentences


def build_conflicts(store: Store, candidates: Sequence[Candidate]) -> tuple[ConflictingAnswer, ...]:
    """Return `candidates` with the file and date of each one's document."""
    conflicts = []
    for candidate in candidates:
        document = store.get(candidate.document_id or "")
        metadata = document.metadata if document else {}
        file, date = metadata.get("file.path"), metadata.get("date") or metadata.get("file.modified")
        conflicts.append(
            ConflictingAnswer(candidate=candidate, file=str(file) if file else None, date=str(date) if date else None)
        )
    return tuple(conflicts)


def _locate_span(candidate: Candidate, states: Sequence[PassageState]) -> tuple[PassageState, PassageSpan] | None:
    pairs = ((state, span) for state in states for span in state.spans or ())
    return next((pair for pair in pairs if _is_same_span(candidate, *pair)), None)


def _is_same_span(candidate: Candidate, state: PassageState, span: PassageSpan) -> bool:
    if candidate.document_id != state.hit.document_id:
        return False
    _, start, end = span.passage.get_original_span(span.verified.span.start, span.verified.span.end)
    return (start, end) == (candidate.start, candidate.end)


def _is_supported(span: PassageSpan) -> bool:
    return span.verified.logit > 0
