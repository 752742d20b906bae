"""Train the graph attention network, then fit its combination with the default skills model.

The skills model was trained on the network's training questions, and is too confident on them. So the network is
trained alone, and the combination is fitted on the fit half of CommonsenseQA's dev set.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import askspan
from askspan.evaluation.formats import Case
from askspan.linear.model import LinearModel
from askspan.registry import ModelRegistry
from askspan.runtime.static_embedder import Array, StaticEmbedder
from askspan.skills.graph.builder import build_graph, write_graph
from askspan.skills.graph.features import FeatureBuilder
from askspan.skills.graph.network import WEIGHTS_PATH
from askspan.skills.graph.reasoner import COMBINATION_PATH, GraphReasoner
from askspan.skills.graph.store import KnowledgeGraph
from askspan.skills.graph.subgraph import SubgraphExtractor
from askspan.skills.task import SKILLS_MODEL
from askspan.system.atomic_write import write_atomically
from fitting.config import FittingConfig
from fitting.graph.dataset import CONCEPTNET_PATH, load_graph_cases
from fitting.graph.synthetic import FIT_RELATIONS, generate_cases
from fitting.graph.training import Example, train_network
from fitting.skills.dataset import load_published_examples

SYNTHETIC_CASE_COUNT = 2_500


def encode_cases(graph_directory: Path, cases: Sequence[Case]) -> list[Example]:
    extractor = SubgraphExtractor(KnowledgeGraph(graph_directory), StaticEmbedder())
    examples = []
    for case in cases:
        options = case.task.options
        inputs = FeatureBuilder(extractor, *extractor.extract_subgraphs(case.task.question, options)).build_input()
        examples.append(Example(inputs, len(options), options.index(case.answer)))
    return examples


def fit_combination(graph_directory: Path, weights: Mapping[str, Array], cases: Sequence[Case]) -> LinearModel:
    reasoner, groups, gains = GraphReasoner(graph_directory, ModelRegistry(), weights), [], []
    with askspan.open() as engine:
        for case in cases:
            if evidence := reasoner.find_evidence(case.task):
                prediction = engine.experts[SKILLS_MODEL](evidence.add_facts(case.task))
                assert prediction is not None
                groups.append(evidence.extract_features(prediction))
                gains.append([float(option == case.answer) for option in evidence.scores])
    return LinearModel.fit_conditional_logit(groups, gains)


def run_step(config: FittingConfig) -> None:
    data_directory = config.data_directory
    cases = load_graph_cases(data_directory, "commonsenseqa-train")
    # Without other questions the network prefers any linked option, which suits only a dataset built from ConceptNet.
    cases += load_graph_cases(data_directory, "openbookqa-train")[1::4]
    triples, synthetic_cases = generate_cases(SYNTHETIC_CASE_COUNT, FIT_RELATIONS)
    with TemporaryDirectory() as temporary_directory:
        conceptnet, synthetic = Path(temporary_directory, "conceptnet"), Path(temporary_directory, "synthetic")
        build_graph(data_directory / CONCEPTNET_PATH, conceptnet)
        write_graph(triples, synthetic)
        weights = train_network(encode_cases(conceptnet, cases) + encode_cases(synthetic, synthetic_cases))
        combination = fit_combination(
            conceptnet, weights, load_published_examples(data_directory, "commonsenseqa", "fit")
        )
    with write_atomically(config.prepare_output_path(WEIGHTS_PATH)) as temporary_path:
        np.savez(temporary_path, allow_pickle=False, **weights)
    config.save_models(COMBINATION_PATH, combination)
