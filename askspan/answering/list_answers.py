"""Expand a span to the list of items that the reader tags around it, if the question probably asks for them all."""

import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from askspan.answering.evidence_answers import is_explanation_question
from askspan.answering.passage_reading import PassageSpan
from askspan.answering.segment_answers import is_single_answer_question
from askspan.answering.segments import Segment
from askspan.linear.model import Features, LinearModel
from askspan.reader.output import TokenTags
from askspan.reader.span_decoding import adjust_span_boundaries
from askspan.text.shallow_parser import parse_question

PARAMETERS_PATH = Path(__file__).with_name("list_scorer.json")
MIN_LIST_PROBABILITY = 0.55
MAX_ITEM_WORDS = 6
MIN_TOKEN_LOGIT = -1.5
MIN_ITEM_LOGIT, MIN_DISTANT_ITEM_LOGIT = -0.5, 0.0
"""The mean logit that an item needs in the span's sentence, and for a plural question in another."""

# The comma of a date such as "June 20, 2006" separates no items.
_SEPARATOR = re.compile(r"(?:\s?[,;])?\s(?:and|or|as well as)\s|\s?(?:;|,(?!\s\d{4}\b))\s")
_RANGE = re.compile(r"\b[Bb]etween\b")
_LEADING_WORDS = re.compile(r"(?:(?:and|or|in|at|by|of|on|to|from|with|including|either|both)\s)*")


class Item(NamedTuple):
    start: int
    end: int
    logit: float


def expand_to_list(question: str, span: PassageSpan) -> Segment | None:
    """Return the list that `span` is part of, if that is the more probable answer."""
    items = [] if is_explanation_question(question) else find_items(question, span)
    if not items or _load_model().predict_proba(extract_list_features(question, span, items)) < MIN_LIST_PROBABILITY:
        return None
    first, last = items[0], items[-1]
    sentences = [(start, end) for start, end in span.passage.sentences if start < last.end and first.start < end]
    return Segment(span.passage, sentences[0][0], sentences[-1][1], tuple(item[:2] for item in items))


def is_plural_question(question: str) -> bool:
    """Return whether the first common noun of `question` is plural, and nothing asks for one answer."""
    tags = (token.tag for token in parse_question(question).tokens if token.tag in ("NN", "NNS"))
    return next(tags, None) == "NNS" and not is_single_answer_question(question)


def split_into_items(span: PassageSpan) -> Segment | None:
    """Return `span` as a list if it is a series of short phrases. A reader with no tags marks a list as one span."""
    best, text = span.verified.span, span.passage.text
    items = _split_at_separators(text, best.start, best.end)
    is_series = len(items) > 2 or (len(items) == 2 and text[items[0][1] : items[1][0]].strip() not in (",", ";"))
    if not is_series or _is_range(text, *items[0]) or any(text.count(" ", *item) >= MAX_ITEM_WORDS for item in items):
        return None
    return Segment(span.passage, *best.sentence, tuple(items))


def find_items(question: str, span: PassageSpan) -> list[Item]:
    """Return the tagged items in order, if there are several and `span` overlaps one."""
    best, text = span.verified.span, span.passage.text
    min_distant_logit = MIN_DISTANT_ITEM_LOGIT if is_plural_question(question) else math.inf
    for tags in span.tags:
        if not tags.offsets[0, 0] <= best.start < tags.offsets[-1, 1]:
            continue
        items = [
            item
            for item in _iter_items(text, tags)
            if item.logit >= min_distant_logit
            or (item.logit >= MIN_ITEM_LOGIT and best.sentence[0] <= item.start < best.sentence[1])
        ]
        overlapping = [item for item in items if item.start < best.end and best.start < item.end]
        if len(overlapping) == 1 and not _SEPARATOR.search(span.text):  # The span heads give better boundaries.
            items[items.index(overlapping[0])] = Item(best.start, best.end, overlapping[0].logit)
        if overlapping and len({text[item.start : item.end] for item in items}) > 1:
            return [] if _is_range(text, items[0].start, items[0].end) else items
    return []


def extract_list_features(question: str, span: PassageSpan, items: list[Item]) -> Features:
    text, best = span.passage.text, span.verified.span
    gaps = [text[first.end : second.start] for first, second in pairwise(items)]
    logits = sorted(item.logit for item in items)
    return {
        "item count": math.log(len(items)),
        "longest item": math.log(max(len(text[item.start : item.end].split()) for item in items)),
        "top logit": logits[-1],
        "second logit": logits[-2],
        "separated": fmean(bool(_SEPARATOR.match(gap)) and len(gap) < 12 for gap in gaps),
        "conjunction": float(any(re.search(r"\b(?:and|or)\b", gap) and len(gap) < 40 for gap in gaps)),
        "one sentence": float(best.sentence[0] <= items[0].start and items[-1].end <= best.sentence[1]),
        "span covers items": float(best.start <= items[0].start and items[-1].end <= best.end),
        "single answer question": float(is_single_answer_question(question)),
    }


def _iter_items(text: str, tags: TokenTags) -> Iterator[Item]:
    """Yield the runs of tagged tokens, split at sentence boundaries, commas and conjunctions."""
    labels = np.where(tags.item_logits >= MIN_TOKEN_LOGIT, tags.sentence_indices, -1)
    boundaries = np.flatnonzero(np.diff(labels, prepend=-1, append=-1)).tolist()
    token_ends, logits = tags.offsets[:, 1].tolist(), tags.item_logits.tolist()
    for first, stop in pairwise(boundaries):
        if labels[first] < 0 or max(logits[first:stop]) < MIN_ITEM_LOGIT:
            continue
        for start, end in _split_at_separators(text, int(tags.offsets[first, 0]), token_ends[stop - 1]):
            start = prefix.end() if (prefix := _LEADING_WORDS.match(text, start, end)) else start
            item_logits = [logits[index] for index in range(first, stop) if start < token_ends[index] <= end]
            if item_logits and (bounds := adjust_span_boundaries(text, start, end)):
                yield Item(*bounds, fmean(item_logits))


def _split_at_separators(text: str, start: int, end: int) -> list[tuple[int, int]]:
    cuts = [start, *chain.from_iterable(match.span() for match in _SEPARATOR.finditer(text, start, end)), end]
    return [(first, last) for first, last in zip(cuts[::2], cuts[1::2], strict=True) if first < last]


def _is_range(text: str, start: int, end: int) -> bool:
    """Return whether the first item, at `start` to `end`, follows or contains "between"."""
    return bool(_RANGE.search(text, max(start - len("between "), 0), end))


@cache
def _load_model() -> LinearModel:
    return LinearModel.load(PARAMETERS_PATH)
