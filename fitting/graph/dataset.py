"""The data files of the graph step."""

from dataclasses import replace
from pathlib import Path

from askspan.evaluation.data import read_records
from askspan.evaluation.formats import Case, parse_cases

CONCEPTNET_PATH = "graph/conceptnet-en.jsonl.xz"


def load_graph_cases(data_directory: Path, name: str) -> list[Case]:
    """Load graph/`name`.jsonl.xz as closed-book choices."""
    return [replace(case, context="") for case in parse_cases(read_records(data_directory / f"graph/{name}.jsonl.xz"))]
