"""Score a choice's options with a knowledge graph, and combine the scores with an expert's prediction."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from askspan.linear.model import Features, LinearModel
from askspan.registry import ModelRegistry
from askspan.runtime.static_embedder import Array
from askspan.skills.graph.features import FeatureBuilder
from askspan.skills.graph.names import split_relation
from askspan.skills.graph.network import WEIGHTS_PATH, NetworkInput, run_network
from askspan.skills.graph.relations import CUSTOM_RELATION_TYPE, get_relation_type
from askspan.skills.graph.store import KnowledgeGraph
from askspan.skills.graph.subgraph import Subgraph, SubgraphExtractor
from askspan.skills.outputs import Choice, ClassificationResult, Edge, GraphPath
from askspan.skills.task import Opinion, Task, make_argmax_prediction

COMBINATION_PATH = Path(__file__).with_name("combination.json")
MAX_PATHS_PER_OPTION = 3
MIN_COMMONSENSE_EDGES = 100_000
"""In a graph of this size, an edge with one of ConceptNet's relations is common sense, and is not read as a fact."""

_MIN_PROBABILITY = 1e-6
_EXTRA_FACT_CHARACTERS = 80
_MAX_FACT_CHARACTERS = 600


@dataclass(frozen=True, slots=True)
class GraphEvidence:
    """The network's scores, paths and facts for one task."""

    scores: Mapping[str, float]
    """The network's logit for each option."""
    paths: Mapping[str, Sequence[GraphPath]]
    facts: str
    """Sentences for the expert to read. The network alone cannot follow the wording of a custom relation."""
    combination: LinearModel

    def add_facts(self, task: Task) -> Task:
        """Return `task` with `facts` after its context. A closed-book task stays one, so they precede its question."""
        if not self.facts:
            return task
        if task.context:
            return replace(task, context=f"{task.context}\n{self.facts}")
        return replace(task, question=f"{self.facts}\n\n{task.question}")

    def extract_features(self, prediction: Opinion) -> list[Features]:
        """Return the inputs of `combination` for each option of `scores`."""
        remainder = (1 - prediction.confidence) / (len(self.scores) - 1)
        default_scores = dict.fromkeys(self.scores, remainder) | {prediction.answer: prediction.confidence}
        probabilities = prediction.scores or default_scores
        return [
            {"expert": math.log(max(probabilities.get(option, 0.0), _MIN_PROBABILITY)), "graph": score}
            for option, score in self.scores.items()
        ]

    def rescore(self, prediction: Opinion) -> Opinion:
        """Combine an expert's `prediction` with the network's scores."""
        probabilities = self.combination.predict_softmax(self.extract_features(prediction))
        scores = dict(zip(self.scores, probabilities, strict=True))
        return make_argmax_prediction(scores, prediction.answerable_probability, calibrated=prediction.calibrated)

    def attach_paths(self, result: ClassificationResult) -> Choice:
        """Return `result` with the paths of its options, top option first."""
        assert isinstance(result, Choice)
        return replace(result, paths=tuple(path for option in result.scores for path in self.paths[option]))


class GraphReasoner:
    """Runs the network on the graph in `directory`. Thread-safe."""

    def __init__(
        self, directory: str | Path, models: ModelRegistry, weights: Mapping[str, Array] | None = None
    ) -> None:
        self.graph = KnowledgeGraph(directory)
        self._extractor = SubgraphExtractor(self.graph, models.get_static_embedder())
        self._weights = weights or _load_weights()
        self._combination = LinearModel.load(COMBINATION_PATH)

    def find_evidence(self, task: Task) -> GraphEvidence | None:
        """Return the evidence for a choice `task`, or None if no path joins its question to an option."""
        question, subgraphs = self._extractor.extract_subgraphs(task.question, task.options)
        if not any(len(subgraph.option_edges.nodes) for subgraph in subgraphs):
            return None
        inputs = FeatureBuilder(self._extractor, question, subgraphs).build_input()
        node_scores, attentions = run_network(self._weights, inputs)
        scores = dict(zip(task.options, node_scores[:, 0].tolist(), strict=False))
        paths = self._trace_paths(task.options, subgraphs, inputs, attentions)
        ranked_paths = [paths[option] for option in sorted(scores, key=lambda option: -scores[option])]
        return GraphEvidence(scores, paths, self._verbalize_paths(task, ranked_paths), self._combination)

    def _trace_paths(
        self, options: Sequence[str], subgraphs: Sequence[Subgraph], inputs: NetworkInput, attentions: Sequence[Array]
    ) -> dict[str, list[GraphPath]]:
        """Return each option's top paths. A path's weight is its fraction of the products of attention along paths."""
        bridge_attention, option_attention, context_attention = (attention.tolist() for attention in attentions)
        option_node_attention = dict(zip(inputs.layers[2].sources.tolist(), context_attention, strict=True))
        target_rows = inputs.layers[1].targets.tolist()
        first_weights = iter(bridge_attention)
        last_weights = (w * option_node_attention[row] for w, row in zip(option_attention, target_rows, strict=True))
        paths = {}
        for option, subgraph in zip(options, subgraphs, strict=True):
            prefixes: dict[int, list[tuple[float, list[tuple[int, int, int]]]]] = defaultdict(list)
            for source, bridge, relation, _ in subgraph.bridge_edges.iter_edges():
                prefixes[bridge].append((next(first_weights), [(source, relation, bridge)]))
            candidates = []
            for source, target, relation, _ in subgraph.option_edges.iter_edges():
                weight, last_edge = next(last_weights), (source, relation, target)
                candidates += [(w * weight, [*edges, last_edge]) for w, edges in prefixes.get(source, [(1.0, [])])]
            total_weight = sum(weight for weight, _ in candidates)
            paths[option] = [
                GraphPath(option, tuple(self.graph.get_edge(*edge) for edge in edges), weight / total_weight)
                for weight, edges in sorted(candidates, reverse=True)[:MAX_PATHS_PER_OPTION]
            ]
        return paths

    def _verbalize_paths(self, task: Task, ranked_paths: Sequence[Sequence[GraphPath]]) -> str:
        """Write each option's best path as sentences, then its second, until they are about as long as `task`."""
        max_length = min(_MAX_FACT_CHARACTERS, _EXTRA_FACT_CHARACTERS + len(task.question + "".join(task.options)))
        sentences: dict[str, None] = {}
        for path in filter(None, chain.from_iterable(zip_longest(*ranked_paths))):
            extended = sentences | dict.fromkeys(map(_verbalize_edge, path.edges))
            if any(map(self._is_fact, path.edges)) and sum(map(len, extended)) <= max_length:
                sentences = extended
        return " ".join(sentences)

    def _is_fact(self, edge: Edge) -> bool:
        return self.graph.edge_count < MIN_COMMONSENSE_EDGES or get_relation_type(edge.relation) == CUSTOM_RELATION_TYPE


def _verbalize_edge(edge: Edge) -> str:
    return f"{edge.head} {' '.join(split_relation(edge.relation)) or edge.relation} {edge.tail}.".replace("_", " ")


def _load_weights() -> dict[str, Array]:
    with np.load(WEIGHTS_PATH) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}
