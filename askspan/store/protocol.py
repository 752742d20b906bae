"""The interfaces that search and indexing require of every storage backend."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from askspan.runtime.inference import InferenceTask
from askspan.store.manifest import Manifest
from askspan.types import Document, Filters, Passage

type Scores = Mapping[Hashable, float]  # By passage key, in descending order of score.


class IndexReader(Protocol):
    """A snapshot of the index. A key from either search resolves in the same reader.

    Both searches raise InputError for a filter on a key that no document has, unless the index is empty.
    """

    @property
    def encoder(self) -> str | None:
        """The name of the embedding model, or None if dense search is unavailable."""

    def lexical(self, query: str, k: int, filters: Filters | None) -> Scores:
        """Return the top `k` BM25 scores over title and text. `query` has no syntax. `filters` apply first."""

    def dense(self, vector: NDArray[np.float32], k: int, filters: Filters | None) -> Scores:
        """Return the top `k` cosine similarities to the unit `vector`. `filters` apply first."""

    def passages(self, keys: Sequence[Hashable]) -> list[Passage]:
        """Return the passage for each key, in order."""


@runtime_checkable
class PartiallyEmbeddedReader(Protocol):
    """An optional extension of `IndexReader`, for an index in which some passages may have no vector yet."""

    def select_unembedded(self, keys: Collection[Hashable]) -> Collection[Hashable]:
        """Return those of the passage `keys` that have no vector."""


@runtime_checkable
class BatchingReader(Protocol):
    """An optional extension of `IndexReader`, for an index whose dense searches can share a batch on a GPU."""

    def search_dense(self, vector: NDArray[np.float32], k: int, filters: Filters | None) -> InferenceTask[Scores]:
        """Return the result of `dense`."""


def search_dense(
    reader: IndexReader, vector: NDArray[np.float32], k: int, filters: Filters | None
) -> InferenceTask[Scores]:
    """Return the result of `reader.dense`, computed in the executor's batches if `reader` supports them."""
    if isinstance(reader, BatchingReader):
        return (yield from reader.search_dense(vector, k, filters))
    return reader.dense(vector, k, filters)


class Store(Protocol):
    """A thread-safe index. A reader from `view` sees every commit acknowledged before it was opened."""

    def view(self) -> AbstractContextManager[IndexReader]: ...

    def get(self, document_id: str) -> Document | None: ...

    def info(self) -> dict[str, Any]:
        """Return at least `documents`, `passages`, `format_version` and `finished`."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class DocumentVersion:
    """The content hash of a stored document, and its source, such as a file path, if it has one."""

    digest: str
    source: str | None
    is_withdrawn: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class DocumentSummary:
    """A document without its text, with the number of its passages."""

    id: str
    title: str
    metadata: Mapping[str, Any]
    passages: int


@dataclass(frozen=True, slots=True)
class DocumentPage:
    """One page of a listing. `total` counts the matches on all pages, and `next_cursor` is None on the last page."""

    documents: Sequence[DocumentSummary]
    total: int
    next_cursor: str | None


@dataclass(frozen=True, slots=True)
class ChunkedDocument:
    """A document with its passages and version, ready to be stored."""

    document: Document
    passages: Sequence[Passage]
    version: DocumentVersion


class IndexWriter(Protocol):
    """The exclusive writer of a store. It reads its own writes, and `commit` acknowledges them."""

    manifest: Manifest  # Saved by the next commit.

    def get_versions(self, ids: Sequence[str]) -> Mapping[str, DocumentVersion]:
        """Return the version of each of the `ids` that is stored, withdrawn or not."""

    def iter_sources(self) -> Iterator[tuple[str, str]]:
        """Yield the id and source of every document that has a source, withdrawn or not."""

    def put(self, documents: Sequence[ChunkedDocument]) -> None:
        """Insert or replace documents, even withdrawn ones. An unchanged full title and text keep their vector."""

    def delete(self, ids: Sequence[str]) -> int:
        """Erase documents and return how many of them existed, withdrawn or not."""

    def withdraw(self, ids: Sequence[str]) -> int:
        """Hide documents from every read and count, keeping their text and vectors. Return how many were visible."""

    def restore(self, ids: Sequence[str]) -> int:
        """Make withdrawn documents visible again, with their vectors. Return how many were withdrawn."""

    def count_unembedded(self) -> int: ...

    def get_unembedded(self, limit: int) -> Mapping[Hashable, Passage]:
        """Return the next `limit` passages that have no vector, by key, newest first if the store has an order.

        No passage is returned twice, unless another kind of write than `put_vectors` intervenes.
        """

    def put_vectors(self, keys: Sequence[Hashable], vectors: NDArray[np.float32]) -> None:
        """Store the vectors of passages that `get_unembedded` has returned."""

    def drop_vectors(self) -> None: ...

    def commit(self) -> None:
        """Make all previous writes durable and visible."""


@runtime_checkable
class WritableStore(Store, Protocol):
    def open_writer(self) -> AbstractContextManager[IndexWriter]:
        """Acquire the writer. Threads block; another process gets UnavailableError. Exiting does not commit."""

    def iter_documents(self) -> Iterator[Document]:
        """Yield every document that is not withdrawn."""

    def iter_documents_with_sources(self) -> Iterator[tuple[Document, str | None]]:
        """Yield every document that is not withdrawn, with its source."""

    def list_documents(self, limit: int, cursor: str | None = None, filters: Filters | None = None) -> DocumentPage:
        """Return up to `limit` matching documents in a stable order, after the page that returned `cursor`."""
