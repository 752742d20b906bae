"""The mixture of training examples."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import askspan
from askspan.evaluation.data import load_examples
from askspan.runtime import hub
from askspan.runtime.model import OnnxModel
from fitting.data.perturbations import add_typo, format_as_query
from fitting.reader_adapter import office_data, public_data
from fitting.reader_adapter.examples import EncodedExample, LabelledPassage, encode_passage

SOURCE_SHARES = {
    "queries": 0.24,
    "query lists": 0.13,
    "query negatives": 0.08,
    "query sentences": 0.05,
    "two hops": 0.04,
    "health": 0.03,
    "manual": 0.007,
    "distilled": 0.06,
    "distilled negatives": 0.04,
    "distractors": 0.07,
    "near misses": 0.06,
    "headings": 0.04,
    "statements": 0.12,
    "tables": 0.033,
}
"""The fraction of the examples from each source. A source that is exhausted gives fewer."""


def build_dataset(data_directory: Path, example_count: int) -> dict[str, list[EncodedExample]]:
    """Return the encoded examples by source."""
    rng, model, dataset = Random(0), OnnxModel(hub.READER, "reader", askspan.Settings(device="cpu")), {}
    with TemporaryDirectory() as directory, askspan.create(Path(directory, "index"), dense=False) as engine:
        for name, rows in _create_sources(data_directory, engine, rng).items():
            encoded = (encode_passage(model, _restyle_question(row, rng), rng) for row in rows)
            dataset[name] = list(islice(filter(None, encoded), round(SOURCE_SHARES[name] * example_count)))
    return dataset


def load_query_passages(data_directory: Path, rng: Random) -> tuple[list[LabelledPassage], list[LabelledPassage]]:
    """Return the Natural Questions with short answers that have a title, and those that have none."""
    titled = public_data.load_passages(data_directory / "reading/nq-train-qed.jsonl.xz", rng)
    untitled = public_data.load_passages(data_directory / "reading/nq-multispan-expand-train.jsonl.xz", rng)
    return [row for row in titled if row.answers], untitled


def _create_sources(data_directory: Path, engine: askspan.Engine, rng: Random) -> dict[str, Iterable[LabelledPassage]]:
    def load_passages(name: str) -> list[LabelledPassage]:
        return public_data.load_passages(data_directory / f"{name}.jsonl.xz", rng)

    def detokenize_most(rows: Iterable[LabelledPassage]) -> Iterator[LabelledPassage]:
        return (public_data.detokenize(row) if rng.random() < 0.8 else row for row in rows)

    def convert_variants(start: int, *kinds: str, is_distilled: bool = False) -> Iterator[LabelledPassage]:
        variants = public_data.iter_variants(squad[start::6], kinds, rng)
        return (public_data.convert_example(example, rng, is_distilled=is_distilled) for example in variants)

    titled, untitled = load_query_passages(data_directory, rng)
    sentences = load_passages("reading/nq-train-clapnq-sentences")
    corpus = {row.text: row.title for row in map(public_data.detokenize, titled + sentences)}
    engine.add(askspan.Document(id=str(n), title=title, text=text) for n, (text, title) in enumerate(corpus.items()))
    squad = public_data.load_squad_examples(data_directory, rng)
    unanswerable = [e for e in load_examples(data_directory / "reading/squad2-train-sample.json.xz") if not e.answers]
    single = [row for row in titled if len(row.answers or ()) == 1]
    lists = [row for row in titled + untitled if len(row.answers or ()) > 1]
    # Every third query has no title, so that a missing title does not predict a list.
    queries = (replace(row, title="") if index % 3 == 0 else row for index, row in enumerate(single))
    return {
        "queries": detokenize_most(chain(queries, (row for row in untitled if len(row.answers or ()) == 1))),
        "query lists": detokenize_most(lists),
        "query negatives": public_data.iter_retrieved_negatives(engine, single, rng),
        "query sentences": (
            replace(row, answers=None, evidence=row.answers, filter_ratios=(0.03, 0.1))
            for row in detokenize_most(row for row in sentences if row.answers)
        ),
        "two hops": (replace(row, filter_ratios=(0.0,)) for row in load_passages("reading/hotpot-train-halueval")),
        "health": load_passages("domains/sleepqa-train"),
        "manual": public_data.iter_manual_passages(data_directory, rng),
        "distilled": (public_data.convert_example(example, rng, is_distilled=True) for example in squad[::6]),
        "distilled negatives": chain(
            (replace(public_data.convert_example(example, rng), is_distilled=True) for example in unanswerable),
            convert_variants(1, "other_question", "other_subject", "answer_removed", is_distilled=True),
        ),
        "distractors": convert_variants(2, "attacked"),
        "near misses": convert_variants(
            3, "other_question", "other_subject", "decoy_instead", "roles_swapped", "plainly_stated", "loosely_stated"
        ),
        "headings": public_data.iter_heading_passages(squad[4::6] + squad[5::6], rng),
        "statements": chain.from_iterable(office_data.iter_statement_passages(rng) for _ in range(3)),
        "tables": office_data.iter_table_passages(rng),
    }


def _restyle_question(row: LabelledPassage, rng: Random) -> LabelledPassage:
    """Add a typo or remove the capitals, with and without an answer alike."""
    question = add_typo(row.question, rng) if rng.random() < 0.05 else row.question
    return replace(row, question=format_as_query(question) if rng.random() < 0.2 else question)
