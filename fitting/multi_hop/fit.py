"""Fit the two-hop models on HotpotQA and 2WikiMultihopQA, with plain and unanswerable questions as negatives."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import askspan
from askspan.answering.comparison.question import parse_comparison
from askspan.answering.executor import run_task
from askspan.answering.multi_hop.pairs import PARAMETERS_PATH, PairRetriever, PassagePair, rank_pairs
from askspan.answering.multi_hop.reading import ScoredCandidate, extract_trigger_features, rank_candidates, read_pairs
from askspan.answering.multi_hop.tasks import MIN_TRIGGER_PROBABILITY, is_supported
from askspan.answering.request import RequestConfig
from askspan.answering.tasks import answer_from_index
from askspan.linear.model import Features, LinearModel
from askspan.pipeline import Engine
from askspan.skills.question_type import is_yes_no
from askspan.text.normalization import normalize_unicode
from askspan.text.squad_metrics import compute_f1
from fitting.config import FittingConfig
from fitting.data.splits import load_train_questions
from fitting.multi_hop.dataset import HOTPOT_TEST_SIZE, MultiHopExample, create_index, load_dataset

WIKI_QUESTION_COUNT = 60
"""2WikiMultihopQA's questions follow a few templates, so more of them would outweigh HotpotQA's."""
UNANSWERABLE_INTERVAL = 4
"""One two-hop question in this many is also read without the paragraph that has its answer."""


@dataclass(frozen=True, slots=True)
class Question:
    example: MultiHopExample
    text: str
    engine: Engine
    retriever: PairRetriever

    @property
    def trigger_features(self) -> Features:
        return extract_trigger_features(self.text, self.retriever)

    def retrieve_pairs(self) -> list[PassagePair]:
        return self.retriever.retrieve_pairs(self.engine.get_store(), None)


type Reading = tuple[list[ScoredCandidate], Sequence[str]]
"""The candidates of a question, and its gold answers."""


def run_step(config: FittingConfig) -> None:
    with ExitStack() as stack:
        questions = list(load_questions(config, stack))
        trigger, pair_model = fit_trigger(questions), fit_pair_model(questions)
        triggered = [row for row in questions if trigger.predict_proba(row.trigger_features) >= MIN_TRIGGER_PROBABILITY]
        readings = [
            reading for index, row in enumerate(triggered) for reading in read_question(row, trigger, pair_model, index)
        ]
    span_model, confidence = fit_span_and_confidence_models(readings)
    models = {"trigger": trigger, "pair": pair_model, "span": span_model, "confidence": confidence}
    config.save_models(PARAMETERS_PATH, models)


def load_questions(config: FittingConfig, stack: ExitStack) -> Iterator[Question]:
    """Yield the training questions with their BM25 hits. `stack` closes the indexes."""
    directory, engine = Path(stack.enter_context(TemporaryDirectory())), stack.enter_context(askspan.open(config.index))
    plain = [row for name in ("squad", "nq", "absent") for row in load_train_questions(config.data_directory, name)]
    groups = [(engine, [MultiHopExample(row.question, row.golds) for row in plain])]
    for name in ("hotpotqa", "2wiki"):
        examples, documents = load_dataset(config.data_directory, name)
        compositional = [row for row in examples if row.kind == "compositional"][:WIKI_QUESTION_COUNT]
        store = stack.enter_context(create_index(directory / name, documents)).get_store()
        groups.append((engine.with_store(store), compositional or examples[HOTPOT_TEST_SIZE:]))
    for group_engine, examples in groups:
        for example in examples:
            text = normalize_unicode(example.question).text.strip()
            is_comparison = example.kind == "comparison" and (is_yes_no(text) or parse_comparison(text))
            if not is_comparison and (hits := group_engine.search(text, retriever="lexical")):
                yield Question(example, text, group_engine, PairRetriever(text, hits))


def fit_trigger(questions: Sequence[Question]) -> LinearModel:
    labels = [bool(row.example.titles) for row in questions]
    return LinearModel.fit([row.trigger_features for row in questions], labels)


def fit_pair_model(questions: Sequence[Question]) -> LinearModel:
    groups, gains = [], []
    for question in (row for row in questions if row.example.titles):
        pairs = question.retrieve_pairs()
        labels = [_get_titles(pair) == question.example.titles for pair in pairs]
        if any(labels):
            groups.append([pair.features for pair in pairs])
            gains.append([label / sum(labels) for label in labels])
    return LinearModel.fit_conditional_logit(groups, gains, l2=2)


def read_question(question: Question, trigger: LinearModel, pair_model: LinearModel, index: int) -> Iterator[Reading]:
    """Run the first pass and, unless it is supported, read the best pairs."""
    models, example, request = question.engine.models, question.example, RequestConfig(kind="span")
    store, reader = question.engine.get_store(), models.get_reader()
    logit = trigger.predict_logit(question.trigger_features)
    trace = run_task(answer_from_index(models, store, store.info(), question.text, request))
    if is_supported(trace) or not (pairs := question.retrieve_pairs()):
        return
    ranked = rank_pairs(pairs, pair_model)
    yield run_task(read_pairs(reader, question.text, ranked, trace.answer, logit)), example.answers
    if example.titles and not index % UNANSWERABLE_INTERVAL:
        answer = example.answers[0]
        kept = [pair for pair in pairs if answer not in f"{pair.first.text} {pair.second.text}"]
        others = tuple(row for row in trace.answer.candidates if answer not in row.evidence)
        first_pass = replace(trace.answer, candidates=others)
        if rows := run_task(read_pairs(reader, question.text, rank_pairs(kept, pair_model)[:1], first_pass, logit)):
            yield rows, ()


def fit_span_and_confidence_models(readings: Sequence[Reading]) -> tuple[LinearModel, LinearModel]:
    span_model = fit_span_model(readings)
    best = [(rank_candidates(rows, span_model)[0], answers) for rows, answers in readings if rows]
    scores = [compute_f1(row.candidate.text, answers) if answers else 0.0 for row, answers in best]
    print(f"{len(readings)} readings, F1 {fmean(scores):.3f}")
    return span_model, LinearModel.fit([row.features for row, _ in best], [score >= 0.5 for score in scores], l2=3)


def fit_span_model(readings: Sequence[Reading]) -> LinearModel:
    """Fit a softmax over each question's candidates, towards those with the highest F1."""
    groups, gains = [], []
    for rows, answers in readings:
        scores = [compute_f1(row.candidate.text, answers) if answers else 0.0 for row in rows]
        if (top := max(scores, default=0.0)) >= 0.5:
            groups.append([row.features for row in rows])
            gains.append([top * score**3 / sum(other**3 for other in scores) for score in scores])
    return LinearModel.fit_conditional_logit(groups, gains, l2=3)


def _get_titles(pair: PassagePair) -> set[str]:
    return {pair.first.original.title, pair.second.original.title}
