"""Sentence segmentation."""

import re
from collections.abc import Iterator

from sentencex import get_sentence_boundaries

from askspan.text.surrogates import replace_surrogates

INITIAL_PRONOUN = re.compile(r"(?:He|She|It|They|This|These|His|Her|Its|Their)\b")
LIST_MARKER = r"(?:[-*•]|\(?(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-z]|[ivxIVX]{1,5})[.)])"

_ITEM_START = re.compile(rf"{LIST_MARKER}\s+")
_MARKER_ONLY = re.compile(LIST_MARKER)
_BLANK_LINE_SPACES = re.compile(r"\n[ \t\f]++(?=\r?\n)")


def split_sentences(text: str, language: str = "en") -> list[tuple[int, int]]:
    """Return the start and end offsets of each sentence, excluding surrounding whitespace."""
    if "\n" not in text:
        return list(iter_sentences_and_items(text, language))
    text = _BLANK_LINE_SPACES.sub(lambda match: "\n" * len(match[0]), text)  # sentencex needs an empty line.
    spans: list[tuple[int, int]] = []
    for start, end in iter_sentences_and_items(text, language):
        if spans and _MARKER_ONLY.fullmatch(text, *spans[-1]) and text[spans[-1][1] : start].strip(" ") == "":
            start = spans.pop()[0]
        if marker := _ITEM_START.match(text, start, end):
            offset = marker.end()
            for first, last in iter_sentences_and_items(text[offset:end], language):
                spans.append((offset + first if first else start, offset + last))
        else:
            spans.append((start, end))
    return spans


def iter_sentences_and_items(text: str, language: str = "en") -> Iterator[tuple[int, int]]:
    """Yield the offsets of each sentence, but of a whole item where sentencex finds a list."""
    for boundary in get_sentence_boundaries(language, replace_surrogates(text)):
        start, end = boundary["start_index"], boundary["end_index"]
        sentence = text[start:end]
        if stripped := sentence.strip():
            start += len(sentence) - len(sentence.lstrip())
            yield start, start + len(stripped)
