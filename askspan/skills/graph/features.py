"""Convert the subgraphs of a question to the network's input: one connected component for each option."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from askspan.runtime.static_embedder import Array
from askspan.skills.graph.linking import Mention
from askspan.skills.graph.names import split_relation
from askspan.skills.graph.network import EdgeSet, NetworkInput
from askspan.skills.graph.relations import RELATION_TYPE_COUNT, get_relation_type
from askspan.skills.graph.store import Adjacency
from askspan.skills.graph.subgraph import LinkedText, Subgraph, SubgraphExtractor
from askspan.text.terms import NEGATION_KEY, normalize_term

NODE_FEATURE_COUNT, EDGE_FEATURE_COUNT = 25, 10
CONTEXT_RELATION_TYPE = 2 * RELATION_TYPE_COUNT
"""The type of the edges from option nodes to the context node. Lower types are directed graph relations."""

_QUESTION_WORDS = ("where", "who", "why", "how")
_CONTEXT, _QUESTION, _BRIDGE, _OPTION = range(4)
_SIMILARITY_SCALE = 3.0  # Brings cosine similarities to about unit variance.


class FeatureBuilder:
    """Computes features for one question. Node `index` of the input, for each option `index`, is its context node."""

    def __init__(self, extractor: SubgraphExtractor, question: LinkedText, subgraphs: Sequence[Subgraph]) -> None:
        self._graph, self._question, self._subgraphs = extractor.graph, question, subgraphs
        self._rows: dict[tuple[int, int], int] = {(index, -1): index for index in range(len(subgraphs))}
        """The input row of each pair of an option index and a node. The node -1 is the context node."""
        self._linked_options: dict[int, set[int]] = defaultdict(set)
        self._sibling_weights: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
        """For a node and a relation, the weight of its edge to each option that it reaches as a whole."""
        relations: set[int] = set()
        for index, subgraph in enumerate(subgraphs):
            edges = subgraph.option_edges
            for node in (*subgraph.option.mentions, *subgraph.bridge_edges.nodes.tolist(), *edges.nodes.tolist()):
                self._rows.setdefault((index, node), len(self._rows))
            for source, target, relation, weight in edges.iter_edges():
                self._linked_options[source].add(index)
                if _get_coverage(subgraph.option.mentions[target], subgraph.option) == 1:
                    self._sibling_weights[source, relation][index] = weight
            relations.update(edges.relations.tolist(), subgraph.bridge_edges.relations.tolist())

        nodes = sorted({node for _, node in self._rows} - {-1})
        self._vectors: dict[int, Array] = dict(zip(nodes, extractor.embed_nodes(nodes), strict=True))
        self._degrees = dict(zip(nodes, self._graph.get_degrees(np.array(nodes, np.int64)).tolist(), strict=True))
        self._word_vectors = extractor.embedder.embed_texts([[word] for word in question.content_words or [""]])
        self._relation_features = {relation: self._get_relation_features(extractor, relation) for relation in relations}

    def build_input(self) -> NetworkInput:
        node_features = np.array([self._get_node_features(*key) for key in self._rows], np.float32)
        contexts = np.array([index for index, _ in self._rows])
        option_rows = np.array(
            [self._rows[index, node] for index, part in enumerate(self._subgraphs) for node in part.option.mentions],
            np.int64,
        )
        context_edges = EdgeSet(
            option_rows,
            contexts[option_rows],
            np.full(len(option_rows), CONTEXT_RELATION_TYPE),
            np.zeros((len(option_rows), EDGE_FEATURE_COUNT), np.float32),
        )
        bridge_edges = self._build_edge_set([subgraph.bridge_edges for subgraph in self._subgraphs])
        option_edges = self._build_edge_set([subgraph.option_edges for subgraph in self._subgraphs])
        return NetworkInput(node_features, contexts, (bridge_edges, option_edges, context_edges))

    def _get_node_features(self, index: int, node: int) -> list[float]:
        question, option = self._question, self._subgraphs[index].option
        kind, text = _CONTEXT if node < 0 else _BRIDGE, option
        if node in option.mentions:
            kind = _OPTION
        elif node in question.mentions:
            kind, text = _QUESTION, question
        features = [float(kind == other) for other in range(4)]
        if kind == _CONTEXT:
            return [*features, *[0.0] * 11, *self._get_context_features(option)]
        vector = self._vectors[node]
        features += [
            math.log(self._degrees[node]) / 4,
            _SIMILARITY_SCALE * float(vector @ question.vector),
            _SIMILARITY_SCALE * float(vector @ option.vector),
            len(self._linked_options[node]) / len(self._subgraphs),
            float(index in self._linked_options[node]),
        ]
        if mention := text.mentions.get(node):
            position, length = mention.end / len(text.words), math.log(mention.end - mention.start)
            coverage = _get_coverage(mention, text)
            features += [position, length, coverage, coverage == 1, mention.is_exact, mention.is_nested]
        return features + [0.0] * (NODE_FEATURE_COUNT - len(features))

    def _get_context_features(self, option: LinkedText) -> list[float]:
        question = self._question
        question_terms = set(map(normalize_term, question.content_words))
        return [
            *(float(word in question.words) for word in _QUESTION_WORDS),
            float(NEGATION_KEY in question_terms),
            math.log1p(len(question.words)) / 3,
            math.log1p(len(option.words)),
            _SIMILARITY_SCALE * float(question.vector @ option.vector),
            float((self._word_vectors @ option.vector).max()),
            fmean([normalize_term(word) in question_terms for word in option.content_words] or [0]),
        ]

    def _get_relation_features(self, extractor: SubgraphExtractor, relation: int) -> tuple[int, tuple[float, ...]]:
        """Return the directed type of `relation`, and the features of its name: negation, and relevance."""
        name = self._graph.relation_names[relation // 2]
        terms = {word: normalize_term(word) for word in split_relation(name)}
        words = [word for word, term in terms.items() if term not in ("", NEGATION_KEY)] or list(terms) or [""]
        vectors = extractor.embedder.embed_texts([[word] for word in words])
        relevances = _SIMILARITY_SCALE * (vectors @ self._word_vectors.T).max(axis=1)
        features = NEGATION_KEY in terms.values(), float(relevances.max()), float(relevances.mean())
        return 2 * get_relation_type(name) + relation % 2, features

    def _build_edge_set(self, edges_by_option: Sequence[Adjacency]) -> EdgeSet:
        indices, features = [], []
        for index, edges in enumerate(edges_by_option):
            edge_counts = Counter(zip(edges.nodes.tolist(), edges.neighbors.tolist(), strict=True))
            for source, target, relation, weight in edges.iter_edges():
                relation_type, relation_features = self._relation_features[relation]
                indices.append((self._rows[index, source], self._rows[index, target], relation_type))
                siblings = self._sibling_weights.get((source, relation), {})
                is_sibling = index in siblings and target in self._subgraphs[index].option.mentions
                features.append(
                    (
                        weight - 1,
                        weight < 1,
                        *relation_features,
                        _SIMILARITY_SCALE * float(self._vectors[source] @ self._vectors[target]),
                        math.log(edge_counts[source, target]),
                        2 * len(siblings) / len(self._subgraphs),
                        is_sibling and len(siblings) == 1,
                        weight - fmean(siblings.values()) if is_sibling else 0.0,
                    )
                )
        sources, targets, relations = np.array(indices, np.int64).reshape(-1, 3).T
        return EdgeSet(sources, targets, relations, np.array(features, np.float32).reshape(-1, EDGE_FEATURE_COUNT))


def _get_coverage(mention: Mention, text: LinkedText) -> float:
    return (mention.end - mention.start) / len(text.words)
