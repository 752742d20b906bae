"""Check that an answer has the form that its question asks for, such as a number for "how many"."""

import re
from dataclasses import replace

from askspan.reader.output import Span
from askspan.text.question_words import build_word_pattern

_NUMBER = (
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundreds?|thousands?"
    r"|[mb]illions?|dozens?|half|quarter|double|once|twice|several|few|many|all|any|free|no|none|nothing|unlimited"
    r"|indefinitely|forever|until|an?)\b"
)
_TIME = (
    r"\d|day|week|month|year|hour|minute|second|morning|evening|night|noon|annual|quarter|time|spring|summer|autumn"
    r"|winter|centur|decade|period|season|ly\b|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|easter|christmas)"
    r"|\b(?:every|each|after|before|when|whenever|while|during|until|if|on|upon|at|as|once|twice|never|always|fall|era"
    r"|ages?|term|reign|war|end|start|beginning)\b|\bthe (?-i:[A-Z])"
)
_PATTERNS = [
    (re.compile(question, re.IGNORECASE), re.compile(answer, re.IGNORECASE))
    for question, answer in (
        (r"^when\b|\bhow (?:often|soon)\b", _TIME),
        (r"\bwhat time\b(?! zone)", r"\d|noon|midnight|midday|o'clock|dawn|dusk|sunrise|sunset|\b(?:half|quarter)\b"),
        (r"^who\b", r"[^\W\d]"),
        (r"\bhow (?:much|many|long|deep|wide|tall|high|heavy|old|big|far|fast)\b", _NUMBER),
        (r"^what(?:'s| is) (?:\S+ ){0,4}(?:price|cost|fee|salary|number|weight)(?: (?:of|for) |\W*$)", _NUMBER),
    )
]
"""The first pattern that matches a question gives the pattern that its answer must match."""
_QUESTION_WORD = re.compile(build_word_pattern(), re.IGNORECASE)
_RECURRING_DATE = re.compile(
    r"\b(?:the\s)?(?:first|second|third|fourth|last)\s(?:working\s|business\s)?(?:\w*day|week|weekend)"
    r"\s(?:of|in)\s(?:(?:each|every|the)\s(?:month|quarter|year)|(?-i:[A-Z][a-z]+))\b",
    re.IGNORECASE,
)


def has_expected_type(question: str, answer: str) -> bool:
    """Return False if `question` asks for a number, a time or a person, and `answer` cannot be one."""
    if len(_QUESTION_WORD.findall(question)) > 1:  # "When a key is lost, who pays?" does not ask for a time.
        return True
    return next((bool(expected.search(answer)) for pattern, expected in _PATTERNS if pattern.search(question)), True)


def complete_date(question: str, text: str, span: Span) -> Span:
    """For a "when" question, extend a `span` that is part of a date such as "the last Sunday of October"."""
    if question.lower().startswith("when "):
        for date in _RECURRING_DATE.finditer(text, *span.sentence):
            if date.start() <= span.start and span.end <= date.end():
                return replace(span, start=date.start(), end=date.end())
    return span
