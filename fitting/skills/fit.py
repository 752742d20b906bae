"""Fit the calibration of the default skills model. The index supplies contexts that lack the answer."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import askspan
from askspan.evaluation.formats import Case
from askspan.linear.model import LinearModel
from askspan.pipeline import Engine
from askspan.runtime import hub
from askspan.skills.aggregation import build_result
from askspan.skills.classifier import RETRIEVED_NEUTRAL_ODDS_FACTOR
from askspan.skills.evidence_retrieval import attach_top_passage
from askspan.skills.t5_expert import PARAMETERS_PATH, PREMISE_KEY, CalibrationFeatures, T5Expert, get_calibration_key
from askspan.skills.task import Task, make_argmax_prediction
from askspan.system.stopwatch import Stopwatch
from fitting.config import FittingConfig
from fitting.skills.dataset import (
    DATASET_NAMES,
    build_factual_choices,
    build_factual_claims,
    convert_claims_to_questions,
    load_document_questions,
    load_published_examples,
    make_unanswerable,
    remove_context,
    remove_correct_option,
    sample_rows,
)

UNANSWERABLE_PRIOR = 0.15
"""Unanswerable examples are reweighted to this fraction of the data."""

type Row = tuple[Case, CalibrationFeatures]


def build_training_cases(data_directory: Path) -> list[Case]:
    boolq, fever, cosmos, commonsense = (load_published_examples(data_directory, name, "fit") for name in DATASET_NAMES)
    choices = sample_rows(build_factual_choices(data_directory, "fit"), 600)
    claims = build_factual_claims(choices)
    questions = convert_claims_to_questions([*fever, *claims[:200]])
    return [
        *sample_rows(boolq, 300),
        *make_unanswerable(boolq, 100),
        *remove_context(boolq[:80]),
        *(replace(case, context="") for case in sample_rows(boolq, 200)),
        *sample_rows(questions, 200),
        *make_unanswerable(questions, 70),
        *remove_context(sample_rows(questions, 30)),
        *sample_rows(fever, 160),
        *make_unanswerable(fever, 50),
        *remove_context(sample_rows(fever, 50)),
        *claims[:100],
        *make_unanswerable(claims, 60),
        *sample_rows(cosmos, 80),
        *choices[:80],
        *make_unanswerable(choices, 60),
        *remove_context(choices[-30:]),
        *remove_correct_option(choices, 30),
        *sample_rows(commonsense, 200),
    ]


def build_premise_rows(engine: Engine, data_directory: Path) -> dict[str, list[Row]]:
    """Return the features of the yes/no questions that have a short premise, by the document that they are about."""
    boolq, fever = (load_published_examples(data_directory, name, "fit") for name in DATASET_NAMES[:2])
    claims = build_factual_claims(sample_rows(build_factual_choices(data_directory, "fit"), 200))
    questions = convert_claims_to_questions([*fever, *claims])
    wikipedia = [
        *sample_rows(boolq, 120),
        *make_unanswerable(boolq, 40),
        *remove_context(boolq[:30]),
        *sample_rows(questions, 60),
        *make_unanswerable(questions, 20),
    ]
    expert = T5Expert(engine.models.get_t5(hub.SKILLS_MODEL), engine.models)
    return {
        name: [
            (case, expert.extract_entailment_features(replace(task, is_retrieved=True), premise))
            for case in cases
            if (premise := expert.find_premise(task := _attach_passage(engine, case)))
        ]
        for name, cases in {**load_document_questions(), "Wikipedia": wikipedia}.items()
    }


def _attach_passage(engine: Engine, case: Case) -> Task:
    source = engine.get_store() if case.context is None else case.context
    return attach_top_passage(engine.models, case.task, source, "balanced")


def fit_models(rows: list[Row]) -> dict[str, LinearModel]:
    """Fit the option model, and the answerability model if `rows` has unanswerable examples."""
    answerable = [(case, features) for case, features in rows if case.answer is not None]
    gains = [[float(option == case.answer) for option in case.task.options] for case, _ in answerable]
    models = {"options": LinearModel.fit_conditional_logit([features.options for _, features in answerable], gains)}
    if unanswerable_count := len(rows) - len(answerable):
        negative_weight = UNANSWERABLE_PRIOR / (1 - UNANSWERABLE_PRIOR) * len(answerable) / unanswerable_count
        labels = [case.answer is not None for case, _ in rows]
        models["decided"] = LinearModel.fit(
            [features.answerable or {} for _, features in rows],
            labels,
            sample_weights=[1.0 if label else negative_weight for label in labels],
        )
    return models


def print_cross_validation(rows_by_document: dict[str, list[Row]]) -> None:
    """Print the unforced answers of `ask` for each label, leaving out one document at a time."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for held_out in rows_by_document.keys() - {"Wikipedia"}:
        models = fit_models([row for name, rows in rows_by_document.items() if name != held_out for row in rows])
        for case, features in rows_by_document[held_out]:
            scores = dict(zip(case.task.options, models["options"].predict_softmax(features.options), strict=True))
            prediction = make_argmax_prediction(scores, models["decided"].predict_proba(features.answerable or {}))
            predictions = [(prediction.scale_unanswerable_odds(RETRIEVED_NEUTRAL_ODDS_FACTOR), None)]
            result = build_result(case.task, predictions, None, Stopwatch())
            counts[case.answer, None if result.reason else result.forced] += 1
    for label in ("yes", "no", None):
        print(f"Label {label}:", {answer: counts[label, answer] for answer in ("yes", "no", None)})


def run_step(config: FittingConfig) -> None:
    rows_by_key: dict[str, list[Row]] = defaultdict(list)
    with askspan.open(config.index) as engine:
        expert = T5Expert(engine.models.get_t5(hub.SKILLS_MODEL), engine.models)
        for case in build_training_cases(config.data_directory):
            task = _attach_passage(engine, case)
            rows_by_key[get_calibration_key(task)].append((case, expert.extract_features(task)))
        premise_rows = build_premise_rows(engine, config.data_directory)
    rows_by_key[PREMISE_KEY] = [row for rows in premise_rows.values() for row in rows]
    config.save_models(PARAMETERS_PATH, {key: fit_models(rows) for key, rows in rows_by_key.items()})
    print_cross_validation(premise_rows)
