"""The parsed sentence of a candidate span, and the terms that occur near it."""

from bisect import bisect_left
from dataclasses import dataclass

from askspan.text.shallow_parser import ParsedSentence, parse_sentence
from askspan.text.terms import Term, find_term_offsets

type CharSpan = tuple[int, int]

MAX_SENTENCE_DISTANCE = 600
"""Characters kept on each side of a candidate, which bounds the work on text with no full stop."""
MAX_MENTION_DISTANCE = 1_500
"""Characters searched on each side of the sentence for mentions of a term."""


@dataclass(frozen=True, slots=True)
class SentenceContext:
    sentence: ParsedSentence
    start: int
    """Offset of the sentence in `text`."""
    answer_span: CharSpan
    """Relative to the sentence."""
    answer_terms: list[Term]
    term_keys: frozenset[str]
    nearby_mentions: dict[str, CharSpan]
    """Spans in `text` of the other sentences' terms, by term key."""
    title_keys: frozenset[str]
    text: str

    def is_mentioned(self, term: Term) -> bool:
        """Return whether `term` occurs in the title or in a nearby sentence."""
        return term.key in self.nearby_mentions or term.key in self.title_keys

    def is_in_answer(self, term: Term) -> bool:
        return term in self.answer_terms


class PassageParser:
    """Parses the sentences of a passage on demand, and caches the results."""

    def __init__(self, text: str, sentences: list[CharSpan], title: str = "") -> None:
        self._text = text
        self._sentences = sentences
        self._title_keys = frozenset(find_term_offsets(title, 0, min(len(title), MAX_SENTENCE_DISTANCE)))
        self._term_offsets: dict[CharSpan, dict[str, CharSpan]] = {}
        self._parsed: dict[CharSpan, tuple[ParsedSentence, dict[str, CharSpan]]] = {}

    def get_context(self, answer: CharSpan, sentence: CharSpan) -> SentenceContext:
        start, end = clipped = clip_to_max_distance(answer, sentence)
        if clipped not in self._parsed:
            self._parsed[clipped] = parse_sentence(self._text[start:end]), self._find_nearby_mentions(start, end)
        parsed, mentions = self._parsed[clipped]
        first, last = answer_span = answer[0] - start, answer[1] - start
        answer_terms = [term for term in parsed.terms if term.token.start < last and term.token.end > first]
        term_keys = frozenset([term.key for term in parsed.terms])
        return SentenceContext(
            parsed, start, answer_span, answer_terms, term_keys, mentions, self._title_keys, self._text
        )

    def get_term_offsets(self, sentence: CharSpan) -> dict[str, CharSpan]:
        if sentence not in self._term_offsets:
            self._term_offsets[sentence] = find_term_offsets(self._text, *sentence)
        return self._term_offsets[sentence]

    def _find_nearby_mentions(self, start: int, end: int) -> dict[str, CharSpan]:
        low, high = start - MAX_MENTION_DISTANCE, end + MAX_MENTION_DISTANCE
        near = self._sentences[max(0, bisect_left(self._sentences, (low,)) - 1) : bisect_left(self._sentences, (high,))]
        after = [(max(first, end), min(last, high)) for first, last in reversed(near) if last > end]
        before = [(max(first, low), min(last, start)) for first, last in near if first < start]
        mentions: dict[str, CharSpan] = {}
        for sentence in after + before:  # The nearest preceding mention is written last, so it takes precedence.
            mentions |= self.get_term_offsets(sentence)
        return mentions


def clip_to_max_distance(answer: CharSpan, sentence: CharSpan) -> CharSpan:
    return max(sentence[0], answer[0] - MAX_SENTENCE_DISTANCE), min(sentence[1], answer[1] + MAX_SENTENCE_DISTANCE)
