"""Decode start and end logits into character spans."""

import re
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from askspan.reader.output import Span

MAX_SPAN_TOKENS = 30
MAX_SPANS_PER_SENTENCE = 2
MAX_SPANS = 32
LENGTH_PENALTY = 0.5
"""Multiplies the logarithm of a span's length, in the choice among overlapping spans."""

# A partial word is completed by at most 12 characters, so that a span never expands over text without spaces.
_LETTER = "[A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u052f]"
_WORD_REMAINDER = re.compile(rf"(?<={_LETTER}){_LETTER}{{1,12}}(?!{_LETTER})|(?<=\d)\d{{1,12}}(?!\d)")
_TRAILING_PUNCTUATION = re.compile(r"(?<=\w)[,;:]$|(?:(?<=[a-z]{2})|(?<=[A-Z]{2})|(?<=\d))\.$")
"""After one letter, as in "U.S." and "Jr.", a full stop belongs to an abbreviation."""
_ABBREVIATION = re.compile(r"\b(?:Inc|Ltd|Corp|Bros|Ave|Blvd|Esq|Dept|etc|al)\.$")
_BULLET = re.compile(r"[-*•] +(?=[^\s\d])")
_MAX_ADDRESS_PART = 64
_ADDRESS = re.compile(r"(?<![\w.+-])(?:[\w.+-]++@[\w-]++(?:\.[\w-]++)+|[a-z][\w-]++(?:\.[a-z][\w-]++)+)", re.ASCII)
"""An e-mail address, or a dotted name such as a host, a file or a setting."""
_SUFFIX = re.compile(r"\.[a-z]")
_OPENING_DELIMITERS = {")": "(", "]": "[", "”": "“"}
_UNPAIRED_END = re.compile(r"(?<=\S)\)[.,]?\Z")
_CONTENT = re.compile(r"[^\s!-/:-@\[-`{-~]")


def decode_spans(
    text: str,
    sentences: list[tuple[int, int]],
    offsets: NDArray[np.int64],
    sentence_indices: NDArray[np.intp],
    positions: NDArray[np.intp],
    margins: NDArray[np.float32],
    window: int,
) -> Iterator[Span]:
    """Yield the best spans that start in each sentence. The arrays have one row for each token that was read."""
    ends, scores = find_best_ends(margins, positions)
    order, sentence_of = (
        np.argsort(LENGTH_PENALTY * np.log1p(ends - np.arange(len(ends))) - scores),
        sentence_indices.tolist(),
    )
    used = [False] * len(positions)
    remaining = dict.fromkeys(sentence_of, MAX_SPANS_PER_SENTENCE)
    for first, last in zip(order.tolist(), ends[order].tolist(), strict=True):
        if not remaining[sentence_of[first]] or any(used[first : last + 1]):
            continue
        if bounds := adjust_span_boundaries(text, int(offsets[first, 0]), int(offsets[last, 1])):
            used[first : last + 1] = [True] * (last + 1 - first)
            remaining[sentence_of[first]] -= 1
            sentence = min(sentences[sentence_of[first]][0], bounds[0]), max(sentences[sentence_of[last]][1], bounds[1])
            yield Span(*bounds, float(scores[first]), sentence, window)


def find_best_ends(
    logits: NDArray[np.float32], positions: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return the best end and the score for each start token. No span crosses a gap in `positions`."""
    steps = np.arange(min(MAX_SPAN_TOKENS, len(logits)))
    starts = np.arange(len(logits))
    ends = np.minimum(starts[:, None] + steps, len(logits) - 1)
    scores = np.where(positions[ends] - positions[:, None] == ends - starts[:, None], logits[ends, 1], -np.inf)
    lengths = (scores - LENGTH_PENALTY * np.log1p(steps)).argmax(axis=1)
    return starts + lengths, logits[:, 0] + scores[starts, lengths]


def adjust_span_boundaries(text: str, start: int, end: int) -> tuple[int, int] | None:
    """Complete words, addresses and brackets, and trim bullets and final punctuation. Return None without content."""
    span = text[start:end]
    if not _CONTENT.search(span):
        return None
    kept = span.rstrip()
    if kept[-1] in ".,;:" and not _ABBREVIATION.search(kept):
        kept = _TRAILING_PUNCTUATION.sub("", kept)
    start, end = end - len(span.lstrip()), start + len(kept)
    if (start == 0 or text[start - 1] == "\n") and (bullet := _BULLET.match(text, start, end)):
        start = bullet.end()
    if remainder := _WORD_REMAINDER.match(text, end):
        end = remainder.end()
    if remainder := _WORD_REMAINDER.match(text[max(0, start - 13) : start + 1][::-1], 1):
        start -= len(remainder[0])
    if "@" in text[max(0, start - 1) : end + 1] or text[start - 1 : start] == "." or _SUFFIX.match(text, end):
        for address in _ADDRESS.finditer(text, max(0, start - _MAX_ADDRESS_PART), end + _MAX_ADDRESS_PART):
            if address.start() < end and start < address.end():
                start, end = min(start, address.start()), max(end, address.end())
    return _balance_delimiters(text, start, end)


def _balance_delimiters(text: str, start: int, end: int) -> tuple[int, int]:
    """Include the adjacent bracket or quotation mark that completes a pair, and drop a final one that has no pair."""
    span, following = text[start:end], text[end : end + 1]
    if following == '"' and span.count('"') % 2:
        return start, end + 1
    if (opening := _OPENING_DELIMITERS.get(following)) and span.count(opening) > span.count(following):
        return start, end + 1
    if (unpaired := _UNPAIRED_END.search(span)) and "(" not in span and _CONTENT.search(span, 0, unpaired.start()):
        return start, start + unpaired.start()
    return start, end


def remove_overlapping_spans(spans: Iterable[Span]) -> list[Span]:
    """Keep the best non-overlapping spans, at most `MAX_SPANS_PER_SENTENCE` from each sentence."""
    kept: list[Span] = []
    intervals: list[tuple[int, int]] = []
    counts: Counter[int] = Counter()
    for span in sorted(spans, key=lambda span: -span.margin):
        index = bisect_left(intervals, (span.end, 0))
        if counts[span.sentence[0]] < MAX_SPANS_PER_SENTENCE and not (index and intervals[index - 1][1] > span.start):
            kept.append(span)
            insort(intervals, (span.start, span.end))
            counts[span.sentence[0]] += 1
    return kept[:MAX_SPANS]
