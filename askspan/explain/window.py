"""The model input that is explained: the question, and the context tokens around the answer span."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from askspan.errors import InputError, LimitError
from askspan.explain.attribution import CharSpan, Weight, split_words
from askspan.reader.reader import format_question
from askspan.reader.windows import MAX_SEQUENCE_LENGTH, tokenize
from askspan.runtime.model import OnnxModel
from askspan.text.normalization import normalize_unicode

type FloatArray = NDArray[np.floating]

_MAX_DISTANCE = 4_000
"""Text more than this many characters from the span cannot be in its window, and is not tokenized."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AttributionWindow:
    """One input sequence of the reader. Each array has one row per token."""

    ids: NDArray[np.int64]
    types: NDArray[np.int64]
    offsets: NDArray[np.int64]
    """Character offsets into the original question or context."""
    in_context: NDArray[np.bool_]
    word_indices: NDArray[np.intp]
    """Indices into `words`, or -1 for a special token."""
    words: tuple[Weight, ...]
    """The question's words, then the context's, all with weight 0."""
    question_word_count: int
    first_token: int
    last_token: int

    def score_span(self, start_logits: Any, end_logits: Any) -> Any:
        """Return the span's start and end logits minus the null-answer logits."""
        return start_logits[self.first_token] + end_logits[self.last_token] - start_logits[0] - end_logits[0]

    def delete_tokens(self, mask: NDArray[np.bool_]) -> AttributionWindow:
        """Delete the tokens in `mask`. If that includes the entire span, the next token becomes the span."""
        first = int((~mask[: self.first_token]).sum())
        last = max(first, int((~mask[: self.last_token + 1]).sum()) - 1)
        rows = {name: getattr(self, name)[~mask] for name in ("ids", "types", "offsets", "in_context", "word_indices")}
        return replace(self, **rows, first_token=first, last_token=last)

    def sum_by_word(self, token_weights: FloatArray) -> FloatArray:
        mask = self.word_indices >= 0
        return np.bincount(self.word_indices[mask], token_weights[mask], len(self.words))

    def attach_weights(self, weights: FloatArray) -> tuple[tuple[Weight, ...], tuple[Weight, ...]]:
        """Return the question's words and the context's words with `weights`."""
        words = tuple(replace(word, weight=float(weight)) for word, weight in zip(self.words, weights, strict=True))
        return words[: self.question_word_count], words[self.question_word_count :]


def build_window(model: OnnxModel, question: str, context: str, span: CharSpan) -> AttributionWindow:
    """Tokenize the question and as much of `context` as fits in one sequence, centered on `span`."""
    indent, formatted = len(question) - len(question.lstrip()), format_question(question.strip())
    question_ids, question_offsets = _tokenize_range(model.tokenizer, formatted, 0, len(formatted))
    question_offsets = indent + question_offsets.clip(max=len(question.strip()))
    if len(question_ids) > model.max_content_tokens // 2:
        raise LimitError(f"`question` has {len(question_ids)} tokens; the limit is {model.max_content_tokens // 2}.")
    ids, offsets = _tokenize_range(model.tokenizer, context, max(0, span[0] - _MAX_DISTANCE), span[1] + _MAX_DISTANCE)
    span_tokens = np.flatnonzero((offsets[:, 1] > span[0]) & (offsets[:, 0] < span[1])).tolist()
    if not span_tokens or not normalize_unicode(question).text.strip():
        raise InputError("There is nothing to explain: the question or the answer has no words.")
    max_tokens = min(MAX_SEQUENCE_LENGTH, model.max_content_tokens) - len(question_ids)
    start = max(0, min((span_tokens[0] + span_tokens[-1] - max_tokens) // 2, len(ids) - max_tokens, span_tokens[0]))
    ids, offsets = ids[start : start + max_tokens], offsets[start : start + max_tokens]
    inputs, (question_slice, context_slice) = model.template(question_ids, ids)
    size = len(inputs["ids"])
    all_offsets, word_indices, in_context = np.zeros((size, 2), np.int64), np.full(size, -1), np.zeros(size, bool)
    all_offsets[question_slice], all_offsets[context_slice], in_context[context_slice] = question_offsets, offsets, True
    question_words, word_indices[question_slice] = _map_tokens_to_words(question, question_offsets)
    context_words, word_indices[context_slice] = _map_tokens_to_words(context, offsets)
    word_indices[context_slice] += len(question_words)
    return AttributionWindow(
        ids=inputs["ids"],
        types=inputs["types"],
        offsets=all_offsets,
        in_context=in_context,
        word_indices=word_indices,
        words=(*question_words, *context_words),
        question_word_count=len(question_words),
        first_token=context_slice.start + span_tokens[0] - start,
        last_token=min(context_slice.stop - 1, context_slice.start + span_tokens[-1] - start),
    )


def _tokenize_range(tokenizer: Tokenizer, text: str, start: int, end: int) -> tuple[list[int], NDArray[np.int64]]:
    """Normalize and tokenize `text[start:end]`. The returned offsets are into `text`."""
    normalized = normalize_unicode(text[start:end])
    ids, offsets = tokenize(tokenizer, normalized.text)
    original_offsets = [normalized.to_original_offsets(*pair) for pair in offsets.tolist()]
    return ids, start + np.array(original_offsets, np.int64).reshape(-1, 2)


def _map_tokens_to_words(text: str, offsets: NDArray[np.int64]) -> tuple[list[Weight], NDArray[np.intp]]:
    """Return the words that the tokens cover, and each token's word index. A line break maps to the next word."""
    low, high = int(offsets[0, 0]), int(offsets[-1, 1])
    spans = [(low + start, low + end) for start, end in split_words(text[low:high])]
    indices = np.searchsorted([end for _, end in spans], offsets[:, 0], "right")
    return [Weight(text[start:end], start, end, 0.0) for start, end in spans], np.minimum(indices, len(spans) - 1)
