"""Load and sample the datasets. The first lines of each open-domain question file are its test split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from askspan.evaluation.data import Example, load_examples, read_records

TEST_SPLIT_SIZES = {"squad": 500, "nq": 500, "absent": 300}
SQUAD_TRAIN_PATH = "reading/squad1-train.json.xz"
DOCUMENTS_DIRECTORY = Path(__file__).with_name("documents")
"""Fictional office documents, which the model-labelled questions are about."""
SQUADSHIFTS_PATH = "reading/new-wiki.json.xz"
"""Questions on Wikipedia articles that are not in the readers' training data."""


def load_train_questions(data_directory: Path, name: str) -> list[Example]:
    return load_examples(data_directory / f"open/{name}.jsonl")[TEST_SPLIT_SIZES[name] :]


def load_test_questions(data_directory: Path, name: str) -> list[Example]:
    return load_examples(data_directory / f"open/{name}.jsonl", TEST_SPLIT_SIZES[name])


def load_shuffled_examples(path: Path) -> list[Example]:
    examples = load_examples(path)
    Random(0).shuffle(examples)
    return examples


def sample_up_to[T](rows: Sequence[T], count: int, rng: Random) -> list[T]:
    """Sample `count` rows without replacement, or shuffle all of them if there are fewer."""
    return rng.sample(rows, min(count, len(rows)))


def attach_gold_passages(data_directory: Path, examples: list[Example]) -> list[Example]:
    """Set each example's context and title to those of its gold document in wiki-24k."""
    gold_ids = {example.gold_id for example in examples}
    records = read_records(data_directory / "corpus/wiki-24k.jsonl.xz")
    documents = {record["id"]: record for _, record in records if record["id"] in gold_ids}
    return [
        replace(example, context=documents[example.gold_id]["text"], title=documents[example.gold_id]["title"])
        for example in examples
    ]
