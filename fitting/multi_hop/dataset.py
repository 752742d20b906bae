"""Load HotpotQA (Yang et al. 2018) and 2WikiMultihopQA (Ho et al. 2020), and index all paragraphs of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import askspan
from askspan.evaluation.data import read_records
from askspan.pipeline import Engine

HOTPOT_TEST_SIZE = 300
"""The first questions of HotpotQA are its test split."""


@dataclass(frozen=True, slots=True)
class MultiHopExample:
    question: str
    answers: Sequence[str]
    kind: str = "plain"
    titles: frozenset[str] = frozenset()
    """The titles of the supporting paragraphs."""


def load_dataset(data_directory: Path, name: str) -> tuple[list[MultiHopExample], list[askspan.Document]]:
    """Return the questions of the dataset `name`, and the distinct paragraphs of all of them."""
    rows = [row for _, row in read_records(data_directory / f"multihop/{name}.jsonl.xz")]
    texts = {
        paragraph["title"]: " ".join(sentence.strip() for sentence in paragraph["sentences"])
        for row in rows
        for paragraph in row["paragraphs"]
    }
    examples = [
        MultiHopExample(row["question"], row["answers"], row["type"], frozenset(dict(row["supporting_facts"])))
        for row in rows
    ]
    return examples, [askspan.Document(id=title, title=title, text=text) for title, text in texts.items()]


def create_index(directory: Path, documents: Sequence[askspan.Document], *, dense: bool = False) -> Engine:
    engine = askspan.create(directory, dense=dense)
    engine.add(documents)
    return engine
