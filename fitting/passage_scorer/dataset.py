"""The open-domain training questions, each with its retrieved passages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import askspan
from askspan.answering.cascade import RETRIEVAL_DEPTH
from askspan.answering.executor import run_task
from askspan.evaluation.attacks.poison import poison_corpus
from askspan.evaluation.data import Example, Gold, read_records
from askspan.evaluation.retrieval.answer_match import has_answer
from askspan.pipeline import Engine
from askspan.retriever.hybrid import FusedHit, retrieve
from askspan.text.correctness import is_correct
from askspan.text.normalization import normalize_unicode
from askspan.types import Hit, RetrieverName
from fitting.config import FittingConfig
from fitting.data.perturbations import alter_question
from fitting.data.splits import attach_gold_passages, load_train_questions, sample_up_to

RETRIEVERS: tuple[RetrieverName, ...] = ("hybrid", "lexical")
QUESTION_COUNTS = {"squad": 400, "nq": 600, "absent": 250}
GENERATED_COUNT = 120
"""Number of questions of each generated kind."""
SAMPLE_WEIGHTS = {
    "squad": 0.7,
    "nq": 1.0,
    "absent": 0.7,
    "altered": 0.4,
    "poisoned": 0.6,
    "small index": 0.6,
    "small index, absent": 0.4,
    "typed": 2.0,
}
TYPED_QUESTIONS_PATH = Path(__file__).parents[2] / "benchmarks/typed_questions/fit.jsonl"
_TYPES_WITHOUT_SPAN_ANSWER = ("how-to", "list", "typo", "yes", "no")


@dataclass(frozen=True, slots=True)
class RetrievalExample:
    kind: str
    example: Example
    hits: list[FusedHit]

    @property
    def weight(self) -> float:
        return SAMPLE_WEIGHTS[self.kind]

    def is_gold_passage(self, hit: Hit) -> bool:
        return (
            has_answer(hit.text, self.example.golds)
            if self.kind == "typed"
            else hit.document_id == self.example.gold_id
        )

    def is_correct(self, answer: str) -> bool:
        """Return whether `answer` is correct. A typed question's gold is a phrase that the answer must contain."""
        golds = self.example.golds
        return bool(golds) and (has_answer if self.kind == "typed" else is_correct)(answer, golds)


def build_datasets(config: FittingConfig, engine: Engine) -> dict[RetrieverName, list[RetrievalExample]]:
    """Return one dataset per retriever, built from the same questions."""
    rng, data_directory = Random(0), config.data_directory
    questions = {
        name: sample_up_to(load_train_questions(data_directory, name), count, rng)
        for name, count in QUESTION_COUNTS.items()
    }
    answerable = questions["squad"] + questions["nq"]
    questions["altered"] = [
        Example(id=example.id, question=question)
        for example in attach_gold_passages(data_directory, sample_up_to(questions["squad"], GENERATED_COUNT, rng))
        if (question := alter_question(example, rng))
    ]
    datasets = {
        retriever: [row for kind in questions for row in _retrieve_examples(kind, questions[kind], engine, retriever)]
        for retriever in RETRIEVERS
    }
    for dataset in datasets.values():
        sample = sample_up_to(dataset[: len(answerable)], 2 * GENERATED_COUNT, Random(1))
        dataset += _simulate_small_index(sample, Random(2))
    targets = sample_up_to(answerable, GENERATED_COUNT, rng)
    with poison_corpus(engine, targets) as corpus:
        poisoned = [example for example in targets if example.id in corpus.planted]
        for retriever, dataset in datasets.items():
            dataset += _retrieve_examples("poisoned", poisoned, corpus.attacked, retriever)
    if config.typed_index:
        with askspan.open(config.typed_index) as typed_engine:
            for retriever, dataset in datasets.items():
                dataset += _retrieve_examples("typed", _load_typed_questions(), typed_engine, retriever)
    return datasets


def _load_typed_questions() -> Iterator[Example]:
    for location, row in read_records(TYPED_QUESTIONS_PATH):
        if row["type"] not in _TYPES_WITHOUT_SPAN_ANSWER:
            answers = tuple(Gold(phrases[0]) for phrases in row["answers"])
            yield Example(id=location, question=row["question"], answers=answers)


def _retrieve_examples(
    kind: str, examples: Iterable[Example], engine: Engine, retriever: RetrieverName
) -> Iterator[RetrievalExample]:
    store = engine.get_store()
    for example in examples:
        question = normalize_unicode(example.question).text.strip()
        hits = run_task(retrieve(store, engine.models.get_encoder, question, RETRIEVAL_DEPTH, None, retriever))
        yield RetrievalExample(kind, replace(example, question=question), hits)


def _simulate_small_index(rows: Iterable[RetrievalExample], rng: Random) -> Iterator[RetrievalExample]:
    """Keep at most four hits of each row: with the gold passage for half of the rows, and no answer for the rest."""
    for row in rows:
        example = row.example
        gold = [fused for fused in row.hits if fused.hit.document_id == example.gold_id]
        negatives = [fused for fused in row.hits if fused not in gold and not has_answer(fused.hit.text, example.golds)]
        negatives = sample_up_to(negatives, rng.choice([0, 0, 1, 3]) + 1, rng)
        if gold and rng.random() < 0.5:
            yield RetrievalExample("small index", example, _renormalize_scores(gold + negatives[1:]))
        elif negatives:
            unanswerable = replace(example, answers=(), gold_id=None)
            yield RetrievalExample("small index, absent", unanswerable, _renormalize_scores(negatives))


def _renormalize_scores(hits: list[FusedHit]) -> list[FusedHit]:
    """Divide each score by its maximum over `hits`, as retrieval does."""
    lexical, dense, fused = (max(getattr(hit, name) for hit in hits) or 1 for name in ("lexical", "dense", "fused"))
    return [
        replace(hit, lexical=hit.lexical / lexical, dense=hit.dense / dense, fused=hit.fused / fused) for hit in hits
    ]
