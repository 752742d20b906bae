"""Answer "Are A and B both X?" as two yes/no questions. The skills model says yes if only one of them is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from askspan.text.lexicon import lemmatize
from askspan.types import Answer, Hop

_SINGULAR = {"are": "Is", "were": "Was", "do": "Does", "have": "Has", "did": "Did", "can": "Can"}
_CONJUNCTION = re.compile(rf"(?i)({'|'.join(_SINGULAR)}) (both )?(.+?) and (.+)")
_PLURAL_PREDICATE = re.compile(r"(?!(?:in|on|at|from|of|for|an?|the|\w+ed) )((?:[\w-]+ )*)([a-z]{3,}(?<![sui])s)")


def split_conjunction(question: str, is_known_name: Callable[[str], bool]) -> list[str]:
    """Return a question for each of the two names, sorted, or nothing if `question` has another form."""
    match = _CONJUNCTION.fullmatch(" ".join(question.split()).rstrip("? "))
    if not match or re.search(r"\b(?:I|you|we|same|not|or|than|together|each other)\b", question):
        return []
    auxiliary, has_leading_both, first, tail = match.groups()
    second, _, predicate = tail.partition(" both ")
    if has_leading_both:
        words = tail.split()
        ends = [end for end in range(1, min(len(words), 8)) if not words[end - 1].islower()]
        end = next((end for end in reversed(ends) if is_known_name(" ".join(words[:end]))), len(words))
        second, predicate = " ".join(words[:end]), " ".join(words[end:])
    if not predicate:
        return []
    auxiliary = _SINGULAR[auxiliary.lower()]
    if auxiliary in ("Is", "Was") and (plural := _PLURAL_PREDICATE.fullmatch(predicate)):
        predicate = f"{'an' if predicate[0] in 'AEIOUaeiou' else 'a'} {plural[1]}{lemmatize(plural[2], 'NNS')}"
    return sorted(f"{auxiliary} {name} {predicate}?" for name in (first, second))


def join_answers(answers: Sequence[Answer]) -> Answer:
    """Return the most confident "no" of two yes/no `answers`, or else the weaker one, with the other as its hop."""
    denials = [answer for answer in answers if answer.candidates and answer.candidates[0].text == "no"]
    if denials:
        return max(denials, key=lambda answer: answer.confidence)
    weaker, stronger = sorted(answers, key=lambda answer: (answer.answer is not None, answer.confidence))
    hops = tuple(
        Hop(
            document_id=row.document_id or "",
            title=row.title,
            text=row.evidence,
            start=row.evidence_start,
            url=row.url,
            page=row.page,
            section=row.section,
        )
        for row in stronger.candidates[:1]
    )
    return replace(weaker, candidates=tuple(replace(row, hops=hops) for row in weaker.candidates))
