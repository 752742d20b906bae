"""A labelled passage, and its encoding as the reader sees it after sentence selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from askspan.answering.sentence_selector import select_sentences
from askspan.reader.reader import format_question
from askspan.reader.windows import map_tokens_to_sentences, tokenize, tokenize_title
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.model import OnnxModel
from askspan.types import Passage
from askspan.verification.sentence_context import CharSpan

MAX_SEQUENCE_LENGTH = 208
UNLABELLED = -100


@dataclass(frozen=True, slots=True)
class LabelledPassage:
    question: str
    title: str
    text: str
    answers: Sequence[CharSpan] | None = None
    """One span, the items of a list, empty for no answer, or None if unlabelled."""
    evidence: Sequence[CharSpan] | None = None
    """Defaults to the sentences that contain `answers`."""
    is_distilled: bool = False
    """Whether the original reader's logits are a target, which keeps the adapter from forgetting SQuAD 2.0."""
    filter_ratios: Sequence[float] = (0.06, 0.15, 0.3)
    """Sentences are selected with one of these ratios. Labelled sentences are always kept."""


@dataclass(frozen=True, slots=True)
class EncodedExample:
    ids: NDArray[np.int64]
    text_mask: NDArray[np.bool_]
    boundaries: tuple[int, int]
    """Token indices of the answer's start and end: 0 for no answer, or `UNLABELLED`."""
    tags: NDArray[np.int8]
    """Each token's evidence label and list item label: 0, 1 or `UNLABELLED`."""
    is_distilled: bool


def encode_passage(model: OnnxModel, row: LabelledPassage, rng: Random) -> EncodedExample | None:
    """Return None if the sequence is too long to train on, or if normalization would move the labels."""
    passage = PreparedPassage(Passage(document_id="", title=row.title, text=row.text, start=0))
    if len(passage.text) != len(row.text) or not passage.sentences:
        return None
    ids, offsets = tokenize(model.tokenizer, passage.text)
    token_sentences = map_tokens_to_sentences(offsets, passage.sentences)
    is_answer = _mark_tokens(offsets, row.answers or ())
    is_evidence = _mark_tokens(offsets, row.evidence or ()) | np.isin(token_sentences, token_sentences[is_answer])
    selected = select_sentences(row.question, passage, rng.choice(row.filter_ratios))
    is_kept = np.isin(token_sentences, selected) | is_evidence
    title_ids = tokenize_title(model.tokenizer, passage.title)
    question_ids = model.tokenize(format_question(row.question))
    feeds, (_, context) = model.template(question_ids, title_ids + np.array(ids)[is_kept].tolist())
    text = slice(context.start + len(title_ids), context.stop)
    first_answer = np.flatnonzero(_mark_tokens(offsets, (row.answers or ())[:1])[is_kept]) + text.start
    if len(feeds["ids"]) > MAX_SEQUENCE_LENGTH or (row.answers and not len(first_answer)):
        return None
    text_mask, tags = np.zeros(len(feeds["ids"]), bool), np.full((len(feeds["ids"]), 2), UNLABELLED, np.int8)
    text_mask[text], boundaries = True, (UNLABELLED, UNLABELLED)
    if row.answers is not None or row.evidence is not None:
        tags[text, 0] = is_evidence[is_kept]
    if row.answers is not None:
        tags[text, 1] = is_answer[is_kept]
        boundaries = (int(first_answer[0]), int(first_answer[-1])) if row.answers else (0, 0)
    return EncodedExample(feeds["ids"], text_mask, boundaries, tags, row.is_distilled)


def _mark_tokens(offsets: NDArray[np.int64], spans: Sequence[CharSpan]) -> NDArray[np.bool_]:
    mask = np.zeros(len(offsets), bool)
    for start, end in spans:
        mask |= (offsets[:, 0] < end) & (offsets[:, 1] > start)
    return mask
