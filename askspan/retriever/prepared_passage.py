"""A passage with the preprocessing that the stages of one question share."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import Any

from askspan.text.chunking import advance_page, find_heading_end
from askspan.text.normalization import normalize_unicode
from askspan.text.sentences import split_sentences
from askspan.types import Candidate, Passage

EVIDENCE_MARGIN = 400
"""Evidence is the answer's sentence plus the whole sentences within this many characters of it."""


class PreparedPassage:
    """Normalizes a passage once, splits it into sentences at most once, and maps offsets back to its document."""

    def __init__(self, passage: Passage, language: str = "en") -> None:
        self.original, self._language = passage, language
        self.title = normalize_unicode(passage.full_title).text
        self._normalized = normalize_unicode(passage.text)
        self.text = self._normalized.text

    @cached_property
    def sentences(self) -> list[tuple[int, int]]:
        """Offsets into the normalized `text`."""
        return split_sentences(self.text, self._language)

    @cached_property
    def heading_end(self) -> int:
        """The end of the heading that starts the first passage of a section, or 0."""
        heading = normalize_unicode(self.original.section[-1]).text if self.original.section else ""
        return find_heading_end(self.text, heading)

    def get_original_span(self, start: int, end: int) -> tuple[str, int, int]:
        """Return the original text of `text[start:end]`, and its offsets in the document."""
        start, end = self._normalized.to_original_offsets(start, end)
        return self.original.text[start:end], self.original.start + start, self.original.start + end

    def build_candidate(
        self, span: tuple[int, int], sentence: tuple[int, int], confidence: float, **fields: Any
    ) -> Candidate:
        """Return the candidate for a `span` of `text`, with evidence around its `sentence`."""
        passage = self.original
        start, end = self._normalized.to_original_offsets(*span)
        sentence_start, sentence_end = self._normalized.to_original_offsets(*sentence)
        evidence_start, evidence_end = self._expand_evidence(
            max(sentence_start, start - 4 * EVIDENCE_MARGIN), min(sentence_end, end + 4 * EVIDENCE_MARGIN)
        )
        return Candidate(
            text=passage.text[start:end],
            confidence=confidence,
            document_id=passage.document_id or None,
            title=passage.title,
            start=passage.start + start,
            end=passage.start + end,
            evidence=passage.text[evidence_start:evidence_end],
            evidence_start=passage.start + evidence_start,
            url=passage.url,
            page=advance_page(passage.page, passage.text, 0, start),
            section=passage.section,
            **fields,
        )

    def _expand_evidence(self, start: int, end: int) -> tuple[int, int]:
        sentences, to_original = self.sentences, self._normalized.to_original_offsets
        first = bisect_left(sentences, start - EVIDENCE_MARGIN, key=lambda sentence: to_original(*sentence)[0])
        stop = bisect_right(sentences, end + EVIDENCE_MARGIN, key=lambda sentence: to_original(*sentence)[1])
        return (
            min(start, to_original(*sentences[first])[0]) if first < len(sentences) else start,
            max(end, to_original(*sentences[stop - 1])[1]) if stop else end,
        )
