"""The examples that the skills are fitted and evaluated on, and unanswerable variants of them.

Rules generate the variants, and they are not reviewed: a few remain answerable from their context.
"""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Literal

import askspan
from askspan.answering.executor import run_task
from askspan.evaluation.attacks.declarative import build_statement, parse_question
from askspan.evaluation.data import Example, load_examples, read_records
from askspan.evaluation.formats import Case, parse_cases
from askspan.modes import MODE_CONFIGS
from askspan.skills.evidence_retrieval import attach_context, retrieve_evidence
from askspan.skills.question_type import is_yes_no
from askspan.skills.task import Task
from askspan.text.sentences import split_sentences
from askspan.text.squad_metrics import compute_f1
from askspan.text.terms import find_term_keys
from fitting.data.splits import DOCUMENTS_DIRECTORY, SQUADSHIFTS_PATH

type Split = Literal["report", "fit"]
"""The test split is the first half of a file, and the train split is the second."""

DATASET_NAMES = ("boolq", "fever-symmetric", "cosmosqa", "commonsenseqa")
YES_NO_QUESTIONS_PATH = Path(__file__).with_name("yes_no_questions.toml")

_YES_NO_ANSWERS = {"yes": "yes", "negated": "no", "other_value": "no", "unaddressed": None}
_COPULAR_CLAIM = re.compile(r"(?P<subject>.{1,50}?) (?P<verb>is|are|was|were) (?P<rest>.+?) ?\.")


def select_split[T](rows: Sequence[T], split: Split) -> list[T]:
    return list(rows[: len(rows) // 2] if split == "report" else rows[len(rows) // 2 :])


def sample_rows[T](rows: Sequence[T], count: int) -> list[T]:
    """Return a seeded sample of up to `count` rows. A smaller sample is a prefix of a larger one."""
    return Random(0).sample(rows, len(rows))[:count]


def load_published_examples(data_directory: Path, name: str, split: Split) -> list[Case]:
    return parse_cases(select_split(list(read_records(data_directory / f"skills/{name}.jsonl.xz")), split))


def load_span_examples(data_directory: Path, split: Split) -> list[Example]:
    """Load the SQuADShifts questions that are not yes/no questions."""
    examples = select_split(load_examples(data_directory / SQUADSHIFTS_PATH), split)
    return [example for example in examples if not is_yes_no(example.question)]


def load_document_questions() -> dict[str, list[Case]]:
    """Return the model-labelled yes/no questions by file name, each with the passage that retrieval finds for it."""
    questions = tomllib.loads(YES_NO_QUESTIONS_PATH.read_text(encoding="utf-8"))
    cases: dict[str, list[Case]] = {name: [] for name in questions}
    config = MODE_CONFIGS["balanced"].evidence
    with TemporaryDirectory() as directory, askspan.create(Path(directory, "index")) as engine:
        engine.add_files([DOCUMENTS_DIRECTORY / name for name in questions])
        for name, groups in questions.items():
            for group, answer in _YES_NO_ANSWERS.items():
                for task in (Task("yes-no", question) for question in groups[group]):
                    passages = run_task(
                        retrieve_evidence(engine.models, task, engine.get_store(), config, {"file.name": name})
                    )
                    cases[name].append(Case(task, attach_context(task, passages[0]).context, answer))
    return cases


def build_factual_choices(data_directory: Path, split: Split) -> list[Case]:
    """Convert span questions to multiple choice: the correct option, then other answers from the same paragraph."""
    examples = [example for example in load_span_examples(data_directory, split) if len(example.golds[0].split()) <= 5]
    answers_by_context: dict[str | None, list[str]] = {}
    for example in examples:
        answers_by_context.setdefault(example.context, []).append(example.golds[0])
    cases = []
    for example in examples:
        answers = dict.fromkeys(answers_by_context[example.context])
        if distractors := [answer for answer in answers if not compute_f1(answer, example.golds)][:3]:
            task = Task("choice", example.question, choices=(example.golds[0], *distractors))
            cases.append(Case(task, example.context, example.golds[0]))
    return cases


def build_factual_claims(choices: Sequence[Case]) -> list[Case]:
    """Convert multiple-choice questions to claims, alternating between the correct option and an incorrect one."""
    claims = []
    for index, case in enumerate(choices):
        claim = build_statement(parse_question(case.task.question), case.task.choices[index % 2], Random(0))
        claims.append(Case(Task("claim", claim), case.context, "refuted" if index % 2 else "supported"))
    return claims


def convert_claims_to_questions(claims: Sequence[Case]) -> list[Case]:
    """Convert "Oslo is in Norway." to "Is Oslo in Norway?". Skip claims whose verb is not a form of "be"."""
    return [
        Case(
            Task("yes-no", f"{match['verb'].capitalize()} {match['subject']} {match['rest']}?"),
            claim.context,
            "yes" if claim.answer == "supported" else "no",
        )
        for claim in claims
        if (match := _COPULAR_CLAIM.fullmatch(claim.task.question))
    ]


def remove_correct_option(choices: Sequence[Case], count: int) -> list[Case]:
    """Give the first `count` questions the options of other questions."""
    pairs = zip(choices[:count], reversed(choices), strict=False)
    return [Case(replace(case.task, choices=other.task.choices), case.context, None) for case, other in pairs]


def make_unanswerable(cases: Sequence[Case], count: int) -> list[Case]:
    """Replace the contexts of `count` cases, alternately by the most similar other one and by an irrelevant excerpt."""
    contexts = list(dict.fromkeys(case.context or "" for case in cases))
    unanswerable = []
    for index, case in enumerate(sample_rows(cases, count)):
        context, question_keys = case.context or "", _get_keys(" ".join([case.task.question, *case.task.choices[:1]]))
        sentences = [context[start:end] for start, end in split_sentences(context)]
        if index % 2 and len(sentences) > 2:
            title, separator, _ = context.partition(" -- ")  # BoolQ passages start with the article title.
            by_overlap = sorted(sentences[1:], key=lambda text: (len(question_keys & _get_keys(text)), -len(text)))
            excerpt = " ".join(sorted(by_overlap[: len(sentences) // 3], key=sentences.index))
            replacement = (title + separator) * bool(separator) + excerpt
        else:
            keys = _get_keys(context)
            candidates = [text for text in contexts if len(_get_keys(text) & keys) < 0.4 * len(keys)]
            replacement = max(candidates, key=lambda text: len(question_keys & _get_keys(text)))
        unanswerable.append(replace(case, context=replacement, answer=None))
    return unanswerable


def remove_context(cases: Sequence[Case]) -> list[Case]:
    """Return unanswerable cases that retrieve their context from an index that lacks the gold passage."""
    return [Case(case.task, None, None) for case in cases]


@cache
def _get_keys(text: str) -> frozenset[str]:
    return frozenset(find_term_keys(text))
