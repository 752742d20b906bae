"""Find the proper names in a sentence, and the subject of a passage."""

import re

from askspan.types import Passage

_NAME = re.compile(r"\b[A-ZÀ-ÖØ-ÞĀ-Ž][\w&-]*(?:\.?(?: (?:of|the|de|van|von|del|la))* [A-ZÀ-ÖØ-ÞĀ-Ž\d][\w&-]*)*")
_TITLE_QUALIFIER = re.compile(r" \(.*|, .*")


def find_names(sentence: str) -> list[str]:
    """Return the capitalized phrases of `sentence`, except a lone first word and the headers of a table row."""
    matches = (match for match in _NAME.finditer(sentence) if not sentence.startswith(": ", match.end()))
    return [match[0] for match in matches if match.start() or " " in match[0]]


def get_subject(passage: Passage) -> str:
    """Return the heading or title of `passage`, without a qualifier such as "(film)"."""
    return _TITLE_QUALIFIER.sub("", passage.section[-1] if passage.section else passage.title)
