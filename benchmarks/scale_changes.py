"""Benchmark opening, searching, filtering and updating an index, at 1x and 10x size.

python -m benchmarks.scale_changes DATA WORK

It copies the indexes that `scale_lexical build` wrote to WORK and adds synthetic vectors. The copies are kept.
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from askspan.index_build.indexer import add_documents, delete_documents, reembed_passages
from askspan.store.local.store import LocalStore
from askspan.store.vectors.dense_index import Vectors
from askspan.types import Filters, Passage
from benchmarks.scale_dense import BATCH_SIZE, DIMENSION, generate_vectors
from benchmarks.scale_lexical import get_index_sizes_mb, load_questions, measure_latency

TOP_K = 30
SEARCH_COUNT = 200
CHANGE_COUNT = 20
DELETE_COUNT = 5
FILTERS: dict[str, Filters | None] = {"none": None, "a tenth": {"tagged": True}, "a hundredth": {"group": 0}}


class SyntheticEncoder:
    name, dimension, pooling = "synthetic", DIMENSION, None

    def __init__(self) -> None:
        self._rows = (row for _, vectors in generate_vectors(1_000 * BATCH_SIZE) for row in vectors)

    def embed_passages(self, passages: Sequence[Passage]) -> Vectors:
        return np.array(list(islice(self._rows, len(passages))))


@contextmanager
def measure_time(name: str) -> Iterator[None]:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    yield
    print(f"{name}: {time.perf_counter() - start_time:.2f} s, {time.process_time() - start_cpu_time:.1f} core-seconds")


def prepare_index(source_directory: Path, index_directory: Path) -> None:
    """Copy an index, add a vector to every passage, and add metadata to every tenth document."""
    encoder = SyntheticEncoder()
    with closing(LocalStore(shutil.copytree(source_directory, index_directory))) as store:
        with measure_time("store vectors for all"):
            reembed_passages(store, encoder)
        sample = enumerate(islice(store.iter_documents(), 0, None, 10))
        tagged_documents = [
            replace(document, metadata={"tagged": True, "group": index % 10}) for index, document in sample
        ]
        with measure_time("replace a tenth of the documents"):
            add_documents(store, tagged_documents, encoder)


def benchmark_operations(index_directory: Path, questions: list[str]) -> None:
    command = [sys.executable, "-m", "askspan", "search", "--retriever=lexical", f"--index={index_directory}"]
    print(
        "open and search, in a new process:",
        measure_latency(lambda question: subprocess.check_output([*command, question]), questions[:3]),
    )
    encoder, query_vectors = SyntheticEncoder(), next(generate_vectors(SEARCH_COUNT))[1]
    with closing(LocalStore(index_directory)) as store:
        print(f"{store.info()['passages']:,} passages, {get_index_sizes_mb(index_directory)} MB")

        def search(query: str | Vectors, filters: Filters | None = None) -> None:
            with store.view() as view:
                scores = (
                    view.lexical(query, TOP_K, filters) if isinstance(query, str) else view.dense(query, TOP_K, filters)
                )
                view.passages(list(scores))

        for name, filters in FILTERS.items():
            print(f"lexical, filter {name}:", measure_latency(partial(search, filters=filters), questions))
            print(f"dense, filter {name}:", measure_latency(partial(search, filters=filters), query_vectors))

        documents = random.Random(0).sample(list(islice(store.iter_documents(), 1_000)), CHANGE_COUNT)
        edited_documents = [replace(document, text=f"{document.text} It has changed.") for document in documents]
        print(
            "replace one document:",
            measure_latency(lambda document: add_documents(store, [document], encoder), edited_documents),
        )
        print("first search after a change:", measure_latency(search, questions[:1]))
        print(
            "delete one document:",
            measure_latency(lambda document: delete_documents(store, [document.id]), documents[:DELETE_COUNT]),
        )
        add_documents(store, documents, encoder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="a directory with 2 GB free")
    args = parser.parse_args()
    for name in ("parts-1", "parts-10"):
        print(f"\n{name}")
        if not (index_directory := args.work / f"{name}-vectors").exists():
            prepare_index(args.work / name, index_directory)
        benchmark_operations(index_directory, random.Random(0).sample(load_questions(args.data), SEARCH_COUNT))


if __name__ == "__main__":
    main()
