"""Select the statement of a context that decides a yes/no question, as the premise of an entailment prompt."""

import math
from collections import Counter
from itertools import chain
from typing import NamedTuple

from askspan.retriever.reranker import Reranker
from askspan.runtime.inference import InferenceTask
from askspan.text.sentences import INITIAL_PRONOUN, split_sentences
from askspan.text.terms import find_term_keys, find_term_offsets
from askspan.types import Passage

MAX_STATEMENTS_RERANKED = 4
_MIN_STATEMENT_CHARS, _MAX_STATEMENT_CHARS = 20, 400


class Premise(NamedTuple):
    text: str
    """The first statement of the context, which is its title or introduces its topic, and the deciding statement."""
    span: tuple[int, int]
    """The offsets of the deciding statement in the context."""
    relevance: float


def select_premise(reranker: Reranker, question: str, context: str) -> InferenceTask[Premise]:
    """Rerank the statements of `context` that share the rarest terms with `question`, and return the best."""
    first, *others = split_statements(context) or [(0, len(context))]
    topic = context[slice(*first)][:_MAX_STATEMENT_CHARS]
    terms = find_term_keys(question)
    matches = {span: terms & find_term_offsets(context, *span).keys() for span in (first, *others)}
    frequencies = Counter(chain.from_iterable(matches.values()))
    others.sort(key=lambda span: -math.fsum(1 / frequencies[term] for term in matches[span]))
    texts = {first: topic} | {span: f"{topic} {context[slice(*span)]}" for span in others[:MAX_STATEMENTS_RERANKED]}
    passages = [Passage(document_id="", title="", text=text, start=0) for text in texts.values()]
    scores = yield from reranker.score(question, passages)
    return max(map(Premise, texts.values(), texts, scores, strict=True), key=lambda premise: premise.relevance)


def split_statements(text: str) -> list[tuple[int, int]]:
    """Return the offsets of each sentence, with the heading, question, lead-in or antecedent that it depends on."""
    statements: list[tuple[int, int]] = []
    previous_start, is_incomplete = 0, False
    for start, end in split_sentences(text):
        if is_incomplete and end - statements[-1][0] <= _MAX_STATEMENT_CHARS:
            statements[-1] = (statements[-1][0], end)
        else:
            statements.append(
                (previous_start if len(statements) > 1 and INITIAL_PRONOUN.match(text, start) else start, end)
            )
        is_fragment = start > 0 and end - start < _MIN_STATEMENT_CHARS
        previous_start, is_incomplete = start, is_fragment or not text.endswith((".", "!", '."', ".)"), start, end)
    return statements
