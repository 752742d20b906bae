"""Fit the list scorer on questions with one answer and with several, which the adapter was not trained on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from askspan.answering.executor import run_tasks
from askspan.answering.list_answers import PARAMETERS_PATH, extract_list_features, find_items
from askspan.answering.passage_reading import PassageSpan, read_and_verify
from askspan.evaluation.data import Example, Gold
from askspan.evaluation.retrieval.answer_match import has_answer
from askspan.linear.model import LinearModel
from askspan.modes import MODE_CONFIGS
from askspan.registry import ModelRegistry
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.system.stopwatch import Stopwatch
from askspan.types import Passage
from fitting.config import FittingConfig
from fitting.data.splits import SQUADSHIFTS_PATH, load_shuffled_examples
from fitting.reader_adapter.dataset import load_query_passages
from fitting.reader_adapter.public_data import detokenize

QUESTION_COUNT = 260
"""Of each kind: search queries with a list, search queries with one answer, and SQuADShifts questions."""


def iter_examples(data_directory: Path) -> Iterator[Example]:
    """Take search queries from the end of their lists, since the adapter takes them from the start."""
    _, queries = load_query_passages(data_directory, Random(0))
    for is_list in (True, False):
        rows = [row for row in queries if row.answers and (len(row.answers) > 1) == is_list]
        for row in map(detokenize, rows[-QUESTION_COUNT:]):
            answers = tuple(Gold(row.text[start:end]) for start, end in row.answers or ())
            yield Example(id="", question=row.question, context=row.text, title=row.title, answers=answers)
    yield from load_shuffled_examples(data_directory / SQUADSHIFTS_PATH)[:QUESTION_COUNT]


def fit_list_scorer(rows: Sequence[tuple[Example, PassageSpan]]) -> LinearModel:
    """Label a list correct if at least two of its items, and at least half of them, are in the gold answers."""
    features, labels = [], []
    for example, span in rows:
        if items := find_items(example.question, span):
            texts = [span.passage.text[item.start : item.end] for item in items]
            match_count = sum(has_answer(" ; ".join(example.golds), [text]) for text in set(texts))
            is_phrase = len(set(example.golds)) == 1 and " and " not in example.golds[0]
            features.append(extract_list_features(example.question, span, items))
            labels.append(not is_phrase and match_count >= max(2, len(texts) / 2))
    print(f"{len(rows)} questions, {len(labels)} with several items, {sum(labels)} of those correct")
    return LinearModel.fit(features, labels)


def read_examples(examples: Sequence[Example]) -> list[tuple[Example, PassageSpan]]:
    verifier = ModelRegistry().get_verifier()
    config = replace(MODE_CONFIGS["balanced"].context_read, escalation_threshold=math.inf)
    passages = (Passage(document_id="", title=row.title, text=row.context or "", start=0) for row in examples)
    results = run_tasks(
        read_and_verify(verifier, example.question, PreparedPassage(passage), config, Stopwatch())
        for example, passage in zip(examples, passages, strict=True)
    )
    return [(example, spans[0]) for example, spans in zip(examples, results, strict=True) if spans]


def run_step(config: FittingConfig) -> None:
    config.save_models(PARAMETERS_PATH, fit_list_scorer(read_examples(list(iter_examples(config.data_directory)))))
