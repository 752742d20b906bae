"""Fit the passage scorer of each retriever. Rerun it after the reader or the verifier changes.

The ranker decides which passages the cascade reads, and so which data it is fitted on. The fit is therefore
iterative: each round collects its data with the previous round's ranker, starting from the current one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import askspan
from askspan.answering.cascade import Cascade
from askspan.answering.executor import run_tasks
from askspan.answering.passage_reading import PassageSpan
from askspan.answering.passage_scorer import (
    PARAMETERS_PATH,
    PassageScorer,
    PassageState,
    create_passage_states,
    load_passage_scorer,
    rank_spans,
)
from askspan.linear.model import BIAS, Features, LinearModel
from askspan.modes import MODE_CONFIGS
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.runtime.inference import InferenceTask
from askspan.system.stopwatch import Stopwatch
from askspan.text.squad_metrics import compute_exact_match
from askspan.types import Mode
from fitting.config import FittingConfig
from fitting.passage_scorer.dataset import RetrievalExample, build_datasets

MAX_SPANS_PER_PASSAGE = 3
READER_ACCURACY = 0.85
"""Approximate probability that reading the gold passage gives a correct answer."""
INEXACT_MATCH_GAIN = 0.3
"""Gain of a correct answer that is not an exact match, relative to one that is."""
SUBSAMPLING_STEPS: dict[Mode, int] = {"fast": 2, "balanced": 1, "accurate": 4}
"""Each mode's cascade runs on every nth example. All of them read as `balanced` does, so that they share a cache."""
PRIOR_STRENGTH = 10

type Trajectory = tuple[RetrievalExample, list[list[PassageState]]]
"""An example, and its passage states at the start and after each action of the cascade."""


@dataclass(frozen=True, slots=True)
class CachedCascade(Cascade):
    """Caches reranker scores and spans by question and passage text, for reuse in later rounds."""

    relevances: dict[tuple[str, str], float] = field(default_factory=dict)
    spans: dict[tuple[str, str], list[PassageSpan]] = field(default_factory=dict)

    def rerank(self, passages: Sequence[PreparedPassage]) -> InferenceTask[list[float]]:
        for passage in passages:
            if (key := (self.question, passage.text)) not in self.relevances:
                (self.relevances[key],) = yield from super().rerank([passage])
        return [self.relevances[self.question, passage.text] for passage in passages]

    def read(self, passage: PreparedPassage) -> InferenceTask[list[PassageSpan]]:
        if (key := (self.question, passage.text)) not in self.spans:
            self.spans[key] = (yield from super().read(passage))[:MAX_SPANS_PER_PASSAGE]
        return self.spans[key]


def collect_trajectories(
    cascade: Cascade, dataset: Sequence[RetrievalExample], ranker: LinearModel
) -> list[Trajectory]:
    trajectories: list[Trajectory] = []
    for mode, step in SUBSAMPLING_STEPS.items():
        rows, config = dataset[::step], MODE_CONFIGS[mode].cascade
        cascades = [replace(cascade, question=row.example.question, stopwatch=Stopwatch()) for row in rows]
        states = [create_passage_states(row.example.question, row.hits) for row in rows]
        tasks = (cascade.run(initial, ranker, config) for cascade, initial in zip(cascades, states, strict=True))
        trajectories += zip(rows, run_tasks(tasks), strict=True)
    return trajectories


def fit_ranker(trajectories: Sequence[Trajectory], prior: LinearModel) -> LinearModel:
    groups, gains = [], []
    for row, history in trajectories:
        for states in history:
            options, targets = _build_options(row, states)
            groups.append(options)
            gains.append([target * row.weight / len(history) ** 0.5 for target in targets])
    return LinearModel.fit_conditional_logit(groups, gains, PRIOR_STRENGTH, prior).with_zero_weights(prior.weights)


def fit_confidence_model(trajectories: Sequence[Trajectory], ranker: LinearModel, prior: LinearModel) -> LinearModel:
    rows, labels, sample_weights = [], [], []
    for row, history in trajectories:
        for span, features in rank_spans(history[-1], ranker)[:1]:
            rows.append(features)
            labels.append(row.is_correct(span.text))
            sample_weights.append(row.weight)
    return LinearModel.fit(rows, labels, sample_weights=sample_weights, l2=2 * PRIOR_STRENGTH, prior=prior)


def fit_scorer(cascade: Cascade, dataset: Sequence[RetrievalExample], prior: PassageScorer) -> dict[str, LinearModel]:
    """Return the ranker and the confidence model, by their keys in passage_scorer.json."""
    ranker = fit_ranker(collect_trajectories(cascade, dataset, prior.ranker), prior.ranker)
    trajectories = collect_trajectories(cascade, dataset, ranker)
    ranker = fit_ranker(trajectories, prior.ranker)
    return {"ranker": ranker, "confidence": fit_confidence_model(trajectories, ranker, prior.confidence_model)}


def _build_options(row: RetrievalExample, states: Sequence[PassageState]) -> tuple[list[Features], list[float]]:
    """Return the features of each span, each unread passage and "no answer", with target probabilities."""
    options: list[Features] = []
    gains = []
    for state in states:
        if state.spans is None:
            options.append({**state.features, BIAS: 1.0})
            gains.append(READER_ACCURACY * row.is_gold_passage(state.hit))
        for rank, span in enumerate(state.spans or ()):
            options.append({**state.get_features(rank), BIAS: 1.0})
            gain = 1.0 if compute_exact_match(span.text, row.example.golds) else INEXACT_MATCH_GAIN
            gains.append(row.is_correct(span.text) * gain)
    total = sum(gains)
    no_answer_gain = 1 - READER_ACCURACY if total == READER_ACCURACY else float(not total)
    return [*options, {}], [gain / (total + no_answer_gain) for gain in (*gains, no_answer_gain)]


def run_step(config: FittingConfig) -> None:
    with askspan.open(config.index) as engine:
        datasets, adapted_reader = build_datasets(config, engine), engine.models.get_reader()
        for reader in (adapted_reader, adapted_reader.without_adapter):
            cascade = CachedCascade(engine.models, "", MODE_CONFIGS["balanced"].passage_read, Stopwatch(), reader)
            for retriever, dataset in datasets.items():
                models = fit_scorer(cascade, dataset, load_passage_scorer(reader.variant, retriever))
                config.save_models(PARAMETERS_PATH, {f"{reader.variant}, {retriever}": models})
