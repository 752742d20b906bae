"""Entity linking: find the nodes whose names occur in a text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from askspan.skills.graph.names import ARTICLES, split_name
from askspan.skills.graph.store import KnowledgeGraph
from askspan.text.terms import normalize_term

MAX_MENTION_WORDS = 10
"""A longer name is linked only if it is the whole text."""
MAX_NODES_PER_MENTION = 2


class Mention(NamedTuple):
    """The words from index `start` to `end` that name a node."""

    start: int
    end: int
    is_exact: bool
    """False if the name is another inflection of the words."""
    is_nested: bool
    """Whether a longer mention contains this one."""


def link_entities(graph: KnowledgeGraph, words: Sequence[str], max_nodes: int) -> dict[int, Mention]:
    """Return up to `max_nodes` nodes that n-grams of `words` name, longest mention first.

    An n-gram needs a content word, unless it is the whole text.
    """
    is_content = [bool(normalize_term(word.lstrip("-"))) for word in words]
    spans = [(0, len(words))] if words else []
    spans += [
        (start, start + length)
        for length in range(min(MAX_MENTION_WORDS, len(words) - 1), 0, -1)
        for start in range(len(words) - length + 1)
        if words[start] not in ARTICLES and any(is_content[start : start + length])
    ]
    mentions: dict[int, Mention] = {}
    for start, end in spans:
        if candidates := graph.find_nodes(words[start:end]):
            is_nested = any(other.start <= start and end <= other.end for other in mentions.values())
            for is_exact, node in _rank_candidates(graph, candidates, list(words[start:end])):
                mentions.setdefault(node, Mention(start, end, is_exact, is_nested))
        if len(mentions) >= max_nodes:
            break
    return dict(list(mentions.items())[:max_nodes])


def _rank_candidates(graph: KnowledgeGraph, candidates: range, words: list[str]) -> list[tuple[bool, int]]:
    """Return the best `candidates` with their exact match flags: exact matches first, then by degree."""
    degrees = graph.get_degrees(np.array(candidates)).tolist()
    matches = [split_name(graph.get_name(node)) == words for node in candidates]
    ranked = sorted(zip(matches, degrees, candidates, strict=True), reverse=True)
    return [(is_exact, node) for is_exact, _, node in ranked[:MAX_NODES_PER_MENTION]]
