"""Fit the segment scorer on the how-to questions of the TV e-manual (Nandy et al. 2021), without its paraphrases."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import askspan
from askspan.answering.executor import run_tasks
from askspan.answering.segment_answers import (
    MAX_PASSAGES,
    PARAMETERS_PATH,
    extract_segment_features,
    is_how_to_question,
    select_segments,
)
from askspan.answering.segments import Segment
from askspan.evaluation.data import read_records
from askspan.linear.model import LinearModel
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.text.squad_metrics import normalize_answer
from fitting.config import FittingConfig

CORPUS_PATH, QUESTIONS_PATH = "domains/emanual-corpus.jsonl.xz", "domains/emanual-questions.jsonl.xz"
MIN_TOKEN_OVERLAP = 0.6


def is_correct(segment: Segment, question: Mapping[str, Any]) -> bool:
    """Return whether `segment` is from the gold section, or contains most of the gold answer as a duplicate does."""
    gold, tokens = (set(normalize_answer(text).split()) for text in (question["answer"], segment.text))
    is_gold_section = segment.passage.original.title.casefold() == question["section"].split(">")[-1].strip().casefold()
    return is_gold_section or len(gold & tokens) >= MIN_TOKEN_OVERLAP * len(gold)


def run_step(config: FittingConfig) -> None:
    questions = [
        row
        for row in _load_tv_rows(config.data_directory / QUESTIONS_PATH)
        if row["kind"] == "Normal Q&A" and is_how_to_question(row["question"])
    ]
    groups: list[tuple[Mapping[str, Any], Sequence[Segment]]] = []
    with TemporaryDirectory() as directory, askspan.create(Path(directory, "index"), dense=False) as engine:
        sections = _load_tv_rows(config.data_directory / CORPUS_PATH)
        engine.add(askspan.Document(id=row["id"], title=row["title"], text=row["text"]) for row in sections)
        for row in questions:
            passages = list(map(PreparedPassage, engine.search(row["question"], top_k=MAX_PASSAGES)))
            groups.append((row, select_segments(row["question"], passages, "passage")))
        reranker = engine.models.get_reranker()
        features = run_tasks(extract_segment_features(reranker, row["question"], segments) for row, segments in groups)
    labels = [is_correct(segment, row) for row, segments in groups for segment in segments]
    print(f"{len(questions)} questions, {len(labels)} segments, {sum(labels)} correct")
    config.save_models(PARAMETERS_PATH, LinearModel.fit([row for rows in features for row in rows], labels))


def _load_tv_rows(path: Path) -> list[Mapping[str, Any]]:
    return [row for _, row in read_records(path) if row["manual"] == "tv"]
