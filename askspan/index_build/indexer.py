"""Adding, embedding and deleting documents. Long runs commit periodically, and a rerun skips completed work."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from askspan.errors import InputError, StoreError
from askspan.index_build import validation
from askspan.index_build.languages import get_sentence_language
from askspan.index_build.scope import list_root_origins
from askspan.index_build.sources.discovery import is_within, resolve_source
from askspan.index_build.sources.provenance import list_origins
from askspan.retriever.encoder import Encoder
from askspan.runtime.pooling import check_pooling
from askspan.store.factory import require_writable
from askspan.store.filters import collect_keys
from askspan.store.protocol import ChunkedDocument, DocumentVersion, IndexWriter, Store, WritableStore
from askspan.text import chunking
from askspan.text.surrogates import is_valid_unicode
from askspan.types import Counts, Document, Passage, Progress

COMMIT_INTERVAL_SECONDS = 5.0  # Upper bound on the work that a crash can lose.
EMBED_BATCH_SIZE = 64
PACKED_BATCH_SIZE = 1_024  # On a GPU: about five device batches.
PACKED_THREAD_COUNT = 3  # On a GPU: these threads tokenize and pool while the device runs another's batch.
BACKGROUND_BATCH_SIZE = 16  # Small, because questions wait for the CPU while a batch runs.
MAX_BATCH_DOCUMENTS = 512
MAX_BATCH_CHARS = 1_000_000


class Embedder(Protocol):
    """The part of an encoder that indexing uses."""

    name: str
    dimension: int

    @property
    def pooling(self) -> str | None: ...

    def embed_passages(self, passages: Sequence[Passage]) -> NDArray[np.float32]: ...


@runtime_checkable
class StreamingEmbedder(Protocol):
    """An optional extension of `Embedder`, for one that works on several batches at once."""

    batch_size: int

    def embed_batches(self, batches: Iterable[Sequence[Passage]]) -> Iterator[NDArray[np.float32]]:
        """Yield the vectors of each batch in order. It may read ahead in `batches`, on the calling thread."""


type EncoderLoader = Callable[[str], Embedder]
type ConflictHandler = Callable[[Document, DocumentVersion], None]


def add_documents(store: Store, documents: Iterable[Document], encoder: Embedder | None) -> Counts:
    """Add documents, or replace them by id. If `encoder` is None, new passages get no vectors."""
    entries: Iterable[tuple[Document, DocumentVersion]] = _validate_documents(documents)
    if isinstance(documents, Collection):  # Validate all before the first commit. Other iterables are streamed.
        entries = list(entries)
    with require_writable(store).open_writer() as writer:
        indexer = Indexer(writer, encoder)
        for document, version in entries:
            indexer.add(document, version)
        indexer.embed_added()
        return indexer.finish(resumed=indexer.counts["unchanged"] > 0)


def delete_documents(store: Store, ids: Iterable[str]) -> Counts:
    """Delete documents by id. Ids that are not in the index are not counted."""
    with require_writable(store).open_writer() as writer:
        indexer = Indexer(writer, None)
        indexer.delete([ids] if isinstance(ids, str) else ids)
        return indexer.finish()


def find_unknown_ids(store: Store, ids: Iterable[str]) -> list[str]:
    """Return those of `ids` that are not stored, not even as withdrawn documents."""
    if not (invisible_ids := [document_id for document_id in ids if store.get(document_id) is None]):
        return []
    with require_writable(store).open_writer() as writer:
        withdrawn_ids = writer.get_versions(list(filter(is_valid_unicode, invisible_ids)))
    return [document_id for document_id in invisible_ids if document_id not in withdrawn_ids]


def delete_by_source(store: Store, source: str) -> Counts:
    """Delete the documents that came from `source`: a file, a directory, `wikipedia:LANG` or `upload:NAME`."""
    root = resolve_source(source)
    with require_writable(store).open_writer() as writer:
        indexer = Indexer(writer, None)
        targets = list_root_origins(root, writer.manifest.source_roots)
        indexer.delete(
            document_id
            for document_id, stored_source in writer.iter_sources()
            if any(is_within(origin, target) for origin in list_origins(stored_source) for target in targets)
        )
        roots = writer.manifest.source_roots
        writer.manifest = replace(writer.manifest, source_roots=tuple(pair for pair in roots if pair[1] not in targets))
        return indexer.finish()


def reembed_passages(store: Store, encoder: Embedder, progress: Progress | None = None) -> int:
    """Embed the passages that have no vector from `encoder`, dropping another encoder's. Return their count."""
    with require_writable(store).open_writer() as writer:
        manifest = writer.manifest
        if (manifest.encoder, manifest.width, manifest.pooling) != (encoder.name, encoder.dimension, encoder.pooling):
            writer.drop_vectors()
            writer.manifest = replace(manifest, encoder=None, width=0, pooling=None)
        indexer = Indexer(writer, encoder)
        embedded_count = indexer.embed(progress)
        indexer.finish()
        return embedded_count


def embed_pending(store: Store, load_encoder: EncoderLoader, max_seconds: float = 1.0) -> int:
    """Embed passages that have no vector for about `max_seconds`, and commit. Return how many remain.

    The writer is released on return, so a caller that loops on this function lets other writes through.
    """
    if not isinstance(store, WritableStore):
        return 0
    info = store.info()
    if not info.get("encoder") or info["vectors"] >= info["passages"]:
        return 0
    encoder = load_encoder(info["encoder"])
    with store.open_writer() as writer:
        indexer, deadline = Indexer(writer, encoder), time.monotonic() + max_seconds
        embedded_count = indexer.embed(limit=BACKGROUND_BATCH_SIZE)
        while embedded_count and time.monotonic() < deadline:
            embedded_count = indexer.embed(limit=BACKGROUND_BATCH_SIZE)
        indexer.finish()
        return writer.count_unembedded()


def _validate_documents(documents: Iterable[Document]) -> Iterator[tuple[Document, DocumentVersion]]:
    seen_ids = set()
    for document in map(validation.normalize_document, documents):
        version = validation.validate_and_hash(document)
        if document.id in seen_ids:
            raise InputError(f"Duplicate id {document.id!r} in `documents`.")
        seen_ids.add(document.id)
        yield document, version


def _embed_backlog(
    writer: IndexWriter, encoder: Embedder, limit: int
) -> Iterator[tuple[list[Hashable], NDArray[np.float32]]]:
    """Yield the keys and vectors of up to `limit` passages that have no vector, in batches."""
    pending_keys: deque[list[Hashable]] = deque()

    def iter_batches(batch_size: int) -> Iterator[list[Passage]]:
        remaining_count = limit
        while remaining_count and (passages := writer.get_unembedded(min(batch_size, remaining_count))):
            remaining_count -= len(passages)
            pending_keys.append(list(passages))
            yield list(passages.values())

    with ThreadPoolExecutor(PACKED_THREAD_COUNT) as pool:
        if isinstance(encoder, StreamingEmbedder):
            batches = encoder.embed_batches(iter_batches(encoder.batch_size))
        elif isinstance(encoder, Encoder) and encoder.model.is_packed and limit > PACKED_BATCH_SIZE:
            batches = pool.map(encoder.embed_passages, iter_batches(PACKED_BATCH_SIZE), buffersize=PACKED_THREAD_COUNT)
        else:
            batches = map(encoder.embed_passages, iter_batches(EMBED_BATCH_SIZE))
        for vectors in batches:
            yield pending_keys.popleft(), vectors


class Indexer:
    """Batches writes and commits them periodically. A commit in the middle of adding marks the index unfinished."""

    def __init__(self, writer: IndexWriter, encoder: Embedder | None) -> None:
        manifest = writer.manifest
        if encoder and manifest.encoder == encoder.name:
            check_pooling(encoder.name, encoder.pooling, manifest.pooling)
        if encoder and manifest.encoder and (manifest.encoder, manifest.width) != (encoder.name, encoder.dimension):
            raise StoreError(
                f"The index's vectors were computed by {manifest.encoder}, and cannot be mixed with those of "
                f"{encoder.name}. To change encoder, run: askspan embed --encoder {encoder.name}"
            )
        if encoder:
            writer.manifest = replace(manifest, encoder=encoder.name, width=encoder.dimension, pooling=encoder.pooling)
        self._writer, self._encoder = writer, encoder
        self._finished = manifest.finished
        self.counts: Counter[str] = Counter()
        self._pending: list[tuple[Document, DocumentVersion, ConflictHandler | None]] = []
        self._pending_chars = 0
        self._added_passage_count = 0
        self._last_commit_time = time.monotonic()

    def add(self, document: Document, version: DocumentVersion, on_conflict: ConflictHandler | None = None) -> None:
        """Queue `document`. If its id is stored from another source, `on_conflict` receives it instead."""
        if len(self._pending) >= MAX_BATCH_DOCUMENTS or self._pending_chars >= MAX_BATCH_CHARS:
            self.flush()
            self._commit_if_due(finished=False)
        self._pending.append((document, version, on_conflict))
        self._pending_chars += len(document.text)

    def delete(self, ids: Iterable[str]) -> None:
        self.flush()
        ids = list(ids)
        if invalid_ids := [document_id for document_id in ids if not isinstance(document_id, str)]:
            raise InputError(f"Each item of `ids` must be a string, got {invalid_ids[0]!r}.")
        self.counts["deleted"] += self._writer.delete(list(filter(is_valid_unicode, dict.fromkeys(ids))))

    def restore(self, ids: Sequence[str]) -> None:
        """Make withdrawn documents visible again. They count as added."""
        self.counts["added"] += self._writer.restore(ids)

    def embed_added(self, progress: Progress | None = None) -> int:
        """Embed at most as many passages as this indexer was given, so that a small write skips a large backlog."""
        self.flush()
        return self.embed(progress, limit=self._added_passage_count)

    def embed(self, progress: Progress | None = None, *, limit: int | None = None) -> int:
        """Embed up to `limit` of the passages that have no vector, and return their count."""
        self.flush()
        if self._encoder is None:
            return 0
        writer, done, total = self._writer, 0, self._writer.count_unembedded()
        if limit is not None:
            total = min(total, limit)
        if progress and total:
            progress("Embedding", done, total)
        for keys, vectors in _embed_backlog(writer, self._encoder, total):
            writer.put_vectors(keys, vectors)
            done += len(keys)
            if done < total:
                self._commit_if_due(finished=self._finished)
            if progress:
                progress("Embedding", done, total)
        return done

    def commit(self, *, finished: bool = False) -> None:
        self.flush()
        self._writer.manifest = replace(self._writer.manifest, finished=finished)
        self._writer.commit()
        self._last_commit_time = time.monotonic()

    def finish(self, *, resumed: bool = False) -> Counts:
        """Commit and return the counts. An unfinished index stays unfinished unless this run `resumed` its build."""
        self._finished |= resumed
        self.commit(finished=self._finished)
        return Counts(**self.counts)

    def flush(self) -> None:
        """Write the queued documents, without committing."""
        pending, self._pending, self._pending_chars = self._pending, [], 0
        if not pending:
            return
        stored_versions = dict(self._writer.get_versions([document.id for document, _, _ in pending]))
        language = get_sentence_language(self._writer.manifest)
        changed: dict[str, ChunkedDocument] = {}
        restored_ids = []
        for document, version, on_conflict in pending:
            stored = stored_versions.get(document.id)
            if on_conflict and stored and stored.source != version.source:
                on_conflict(document, version)
                continue
            if stored is None or stored.is_withdrawn:
                self.counts["added"] += 1
            else:
                self.counts["unchanged" if validation.has_same_content(stored, version) else "replaced"] += 1
            if stored and (stored.digest, stored.source) == (version.digest, version.source):
                restored_ids += [document.id] * stored.is_withdrawn
                self._added_passage_count += len(document.text) // chunking.MIN_CHARS + 1
            else:
                changed[document.id] = ChunkedDocument(document, chunking.split_document(document, language), version)
            stored_versions[document.id] = version
        self._added_passage_count += sum(len(entry.passages) for entry in changed.values())
        keys = collect_keys(entry.document.metadata for entry in changed.values())
        self._writer.manifest = replace(self._writer.manifest.with_metadata_keys(keys), splitter=chunking.NAME)
        if restored_ids:
            self._writer.restore(restored_ids)
        self._writer.put(list(changed.values()))

    def _commit_if_due(self, *, finished: bool) -> None:
        if time.monotonic() - self._last_commit_time >= COMMIT_INTERVAL_SECONDS:
            self.commit(finished=finished)
