"""Extract each option's subgraph: the paths of one or two edges from the question's nodes to the option's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askspan.runtime.static_embedder import Array, StaticEmbedder
from askspan.skills.graph.linking import Mention, link_entities
from askspan.skills.graph.names import split_name, split_words
from askspan.skills.graph.store import Adjacency, Indices, KnowledgeGraph, expand_ranges
from askspan.text.normalization import normalize_unicode
from askspan.text.terms import normalize_term

MAX_QUESTION_NODES, MAX_OPTION_NODES = 64, 12
MAX_BRIDGE_CANDIDATES, MAX_BRIDGE_NODES = 24, 8
"""A bridge is the middle node of a two-edge path. Degree selects the candidates, and relevance the nodes."""


@dataclass(frozen=True, slots=True)
class LinkedText:
    """A question or an option, with the nodes that it mentions."""

    words: list[str]
    content_words: list[str]
    vector: Array
    mentions: dict[int, Mention]


@dataclass(frozen=True, slots=True)
class Subgraph:
    """The edges between the question and one option. All are oriented toward the option."""

    option: LinkedText
    bridge_edges: Adjacency
    """From question nodes to bridges."""
    option_edges: Adjacency
    """From question nodes and bridges to option nodes."""


class SubgraphExtractor:
    def __init__(self, graph: KnowledgeGraph, embedder: StaticEmbedder) -> None:
        self.graph, self.embedder = graph, embedder

    def extract_subgraphs(self, question: str, options: Sequence[str]) -> tuple[LinkedText, list[Subgraph]]:
        """Return the linked `question`, and the subgraph of each of `options`."""
        linked = self._link_text(split_words(normalize_unicode(question).text), MAX_QUESTION_NODES)
        edges = self.graph.get_adjacency(np.array(list(linked.mentions), np.int64))
        edges = edges.select(edges.neighbors.argsort(stable=True))
        specificities = np.cumulative_sum(self._compute_specificity(edges.nodes), include_initial=True)
        return linked, [self._extract_subgraph(linked, edges, specificities, option) for option in options]

    def embed_nodes(self, nodes: Sequence[int]) -> Array:
        return self.embedder.embed_texts([split_name(self.graph.get_name(node)) for node in nodes])

    def _link_text(self, words: list[str], max_nodes: int) -> LinkedText:
        content_words = [word for word in words if normalize_term(word.lstrip("-"))] or words
        (vector,) = self.embedder.embed_texts([content_words])
        return LinkedText(words, content_words, vector, link_entities(self.graph, words, max_nodes))

    def _extract_subgraph(
        self,
        question: LinkedText,
        question_edges: Adjacency,
        cumulative_specificities: NDArray[np.float64],
        option_text: str,
    ) -> Subgraph:
        """Return the subgraph of `option_text`. `question_edges` is sorted by neighbor."""
        option = self._link_text(split_name(normalize_unicode(option_text).text), MAX_OPTION_NODES)
        for node in option.mentions.keys() & question.mentions.keys():
            if option.mentions[node].end - option.mentions[node].start < len(option.words):
                del option.mentions[node]  # A part of the option that repeats the question is no evidence.
        option_nodes = np.array(list(option.mentions), np.int64)
        reversed_edges = self.graph.get_adjacency(option_nodes)

        candidates = np.unique(reversed_edges.neighbors, sorted=True)
        starts, ends = (question_edges.neighbors.searchsorted(candidates, side) for side in ("left", "right"))
        scores = cumulative_specificities[ends] - cumulative_specificities[starts]
        candidates, scores = candidates[ends > starts], scores[ends > starts]
        is_bridge = _exclude_nodes(candidates, [*question.mentions, *option.mentions])
        candidates, scores = candidates[is_bridge], scores[is_bridge]
        scores = np.round(scores * self._compute_specificity(candidates), 6)  # Ties must not depend on rounding errors.
        candidates = candidates[(-scores).argsort(stable=True)[:MAX_BRIDGE_CANDIDATES]]
        relevances = self.embed_nodes(candidates.tolist()) @ (question.vector + option.vector)
        bridges = candidates[(-relevances).argsort(stable=True)[:MAX_BRIDGE_NODES]]

        bridge_edges = _select_edges_to(question_edges, bridges)
        bridge_edges = bridge_edges.select(_exclude_nodes(bridge_edges.nodes, list(option.mentions)))
        sources = [*(question.mentions.keys() - option.mentions.keys()), *set(bridge_edges.neighbors.tolist())]
        targets, origins, relations, weights = reversed_edges.select(~_exclude_nodes(reversed_edges.neighbors, sources))
        return Subgraph(option, bridge_edges, Adjacency(origins, targets, relations ^ 1, weights))

    def _compute_specificity(self, nodes: Indices) -> NDArray[np.float64]:
        """Return the Adamic-Adar weight of each node: a link through a hub is weak evidence."""
        return 1 / np.log(2 + self.graph.get_degrees(nodes))


def _select_edges_to(edges: Adjacency, targets: Indices) -> Adjacency:
    starts = edges.neighbors.searchsorted(targets)
    return edges.select(expand_ranges(starts, edges.neighbors.searchsorted(targets, "right") - starts))


def _exclude_nodes(nodes: Indices, excluded: Sequence[int]) -> NDArray[np.bool]:
    """Return a mask of the `nodes` that are not in `excluded`."""
    return (nodes[:, None] != np.array(excluded, np.int64)).all(axis=1)
