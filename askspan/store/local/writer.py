"""Crash-safe writes to a local index.

A commit has three steps: write new passages to the lexical index and any new FAISS file; commit the SQLite transaction;
garbage-collect deleted entries. The derived files therefore always hold a superset of the committed passages, and
readers ignore the excess.
"""

import json
import sqlite3
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from hashlib import blake2b
from pathlib import Path
from typing import Concatenate

import numpy as np
from numpy.typing import NDArray

from askspan.store import filters
from askspan.store.local import database, lexical_files, lexical_index, migration, tags, vector_file, withdrawn
from askspan.store.local.checksums import CorruptIndexError
from askspan.store.local.database import CommitState
from askspan.store.local.lexical_index import LexicalIndex
from askspan.store.protocol import ChunkedDocument, DocumentVersion
from askspan.types import Passage

MAX_SEGMENT_SIZE_PURGED_ON_DELETE = 10_000
MAX_SEGMENT_SIZE_PURGED_ON_REPLACE = 2_000
"""Lexical segments of up to this many passages are rewritten at once. The time is proportional to their size."""

MAX_BYTES_VACUUMED_ON_DELETE = 100_000_000
MAX_BYTES_VACUUMED_ON_REPLACE = 4_000_000

_KEEP_REPLACED_VECTOR = """INSERT OR IGNORE INTO replaced_vectors SELECT digest, vector FROM vectors AS old
WHERE key = ? AND NOT EXISTS (SELECT 1 FROM vectors WHERE digest = old.digest AND key != old.key)"""

_KEEP_WITHDRAWN_VECTORS = (
    "INSERT OR IGNORE INTO replaced_vectors SELECT digest, vector FROM withdrawn_vectors WHERE id = ?"
)

_REUSE_VECTOR = """INSERT INTO vectors (key, digest, vector) SELECT :key, :digest, vector FROM (
    SELECT vector FROM vectors WHERE digest = :digest
    UNION ALL SELECT vector FROM withdrawn_vectors WHERE digest = :digest
    UNION ALL SELECT vector FROM replaced_vectors WHERE digest = :digest LIMIT 1
)"""


def _translate_write_errors[**P, T](
    method: Callable[Concatenate[LocalIndexWriter, P], T],
) -> Callable[Concatenate[LocalIndexWriter, P], T]:
    """Translate errors per method, so that an error in the caller's code is not attributed to the index."""

    @wraps(method)
    def wrapper(self: LocalIndexWriter, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with database.translate_errors(self.directory, "write"):
            return method(self, *args, **kwargs)

    return wrapper


class LocalIndexWriter:
    """An `IndexWriter` that first migrates the database and repairs derived files. The caller holds the lock."""

    def __init__(self, directory: Path, db: sqlite3.Connection) -> None:
        self.directory = directory
        self._db = db
        db.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -65536; PRAGMA secure_delete = ON")
        migration.migrate_database(db)
        db.execute("BEGIN IMMEDIATE")
        # Keeps the vectors of replaced passages, whose text may reappear under another id, as when table rows shift.
        db.execute("CREATE TEMP TABLE replaced_vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        self.manifest, state = database.read_settings(db)
        self._document_count, self._passage_count, self._vector_count = state.documents, state.passages, state.vectors
        self._withdrawn_count, self._commit_id, self._vector_file = state.withdrawn, state.commit, state.vector_file
        self._max_purged_segment_size = MAX_SEGMENT_SIZE_PURGED_ON_REPLACE
        self._max_vacuumed_bytes = MAX_BYTES_VACUUMED_ON_REPLACE
        self.has_removed_text = False
        self._can_reuse_vectors = False
        self._max_unembedded_key: int | None = None  # Where `get_unembedded` continues.
        self._pending_passages: dict[Hashable, Passage] = {}
        try:
            vector_file.verify_file(directory, self._vector_file)
        except CorruptIndexError:
            self._vector_file = None
        try:
            index = LexicalIndex(directory, self.manifest.stemmer)
            index.check_up_to_date(db, state)
        except CorruptIndexError:
            lexical_index.rebuild_index(directory, db, self.manifest.stemmer)
            index = LexicalIndex(directory, self.manifest.stemmer)
        self._lexical = index.open_writer()
        self._lexical_changed = index.size > state.passages
        if self._lexical_changed:  # An interrupted commit left keys that SQLite will now reuse.
            self._lexical.remove_after(database.get_last_key(db))

    @_translate_write_errors
    def get_versions(self, ids: Sequence[str]) -> Mapping[str, DocumentVersion]:
        query = "SELECT id, digest, source, FALSE FROM documents WHERE id = ?1"
        if self._withdrawn_count:
            query += " UNION ALL SELECT id, digest, source, TRUE FROM withdrawn WHERE id = ?1"
        rows = (row for document_id in ids for row in self._db.execute(query, [document_id]))
        return {row[0]: DocumentVersion(row[1], row[2], bool(row[3])) for row in rows}

    def iter_sources(self) -> Iterator[tuple[str, str]]:
        with database.translate_errors(self.directory, "read"):
            for table in ("documents", "withdrawn"):
                yield from self._db.execute(f"SELECT id, source FROM {table} WHERE source IS NOT NULL")

    @_translate_write_errors
    def put(self, documents: Sequence[ChunkedDocument]) -> None:
        self._max_unembedded_key = None
        self._can_reuse_vectors |= self._vector_count > 0 or self._withdrawn_count > 0
        for chunked in documents:
            if self._withdrawn_count:
                self._db.execute(_KEEP_WITHDRAWN_VECTORS, [chunked.document.id])
                self._delete_withdrawn(chunked.document.id)
            document_number, old_keys = self._delete_document_rows(chunked.document.id)
            self._insert(chunked, document_number)
            self._db.executemany(_KEEP_REPLACED_VECTOR, old_keys)
            self._remove_passages(old_keys)  # After the insert, which may reuse their vectors.

    @_translate_write_errors
    def delete(self, ids: Sequence[str]) -> int:
        previous_count = self._document_count + self._withdrawn_count
        for document_id in ids:
            self._remove_passages(self._delete_document_rows(document_id)[1])
            self._delete_withdrawn(document_id)
        if deleted_count := previous_count - self._document_count - self._withdrawn_count:
            self._max_purged_segment_size = MAX_SEGMENT_SIZE_PURGED_ON_DELETE
            self._max_vacuumed_bytes = MAX_BYTES_VACUUMED_ON_DELETE
        return deleted_count

    @_translate_write_errors
    def withdraw(self, ids: Sequence[str]) -> int:
        previous_count = self._withdrawn_count
        for document_id in ids:
            if withdrawn.save_document(self._db, document_id):
                self._remove_passages(self._delete_document_rows(document_id)[1])
                self._withdrawn_count += 1
        return self._withdrawn_count - previous_count

    @_translate_write_errors
    def restore(self, ids: Sequence[str]) -> int:
        previous_count = self._withdrawn_count
        for document_id in ids:
            if chunked := withdrawn.load_document(self._db, document_id):
                self.put([chunked])
        return previous_count - self._withdrawn_count

    def count_unembedded(self) -> int:
        return self._passage_count - self._vector_count

    @_translate_write_errors
    def get_unembedded(self, limit: int) -> Mapping[Hashable, Passage]:
        if self._max_unembedded_key is None:
            self._max_unembedded_key, self._pending_passages = database.get_last_key(self._db), {}
        rows = self._db.execute(
            f"""{database.SELECT_PASSAGES} WHERE key <= ?
            AND NOT EXISTS (SELECT 1 FROM vectors WHERE key = passages.key) ORDER BY key DESC LIMIT ?""",
            [self._max_unembedded_key, max(0, min(limit, self.count_unembedded() - len(self._pending_passages)))],
        )
        passages = database.parse_passages(rows)
        self._pending_passages |= passages
        self._max_unembedded_key = min(passages) - 1 if passages else self._max_unembedded_key
        return passages

    @_translate_write_errors
    def put_vectors(self, keys: Sequence[Hashable], vectors: NDArray[np.float32]) -> None:
        rows = zip(keys, vectors.astype("<f2"), strict=True)
        self._db.executemany(
            "INSERT INTO vectors (key, digest, vector) VALUES (?, ?, ?)",
            [(key, _hash_passage(self._pending_passages.pop(key)), vector.tobytes()) for key, vector in rows],
        )
        self._vector_count += len(keys)

    @_translate_write_errors
    def drop_vectors(self) -> None:
        for table in ("vectors", "withdrawn_vectors", "replaced_vectors"):
            self._db.execute(f"DELETE FROM {table}")
        self._vector_count, self._vector_file, self._max_unembedded_key = 0, None, None

    @_translate_write_errors
    def commit(self) -> None:
        db = self._db
        if self._lexical_changed:
            self._lexical.commit()
            self._lexical_changed = False
        finished = self.manifest.finished and not self.count_unembedded()
        file = vector_file.update_file(self.directory, db, self._vector_file, self._vector_count, finished)
        state = CommitState(
            documents=self._document_count,
            passages=self._passage_count,
            vectors=self._vector_count,
            withdrawn=self._withdrawn_count,
            vector_file=file,
        )
        lexical_files.write_commit_ids(self.directory, self._commit_id, state.commit)
        database.write_settings(db, self.manifest, state)
        db.execute("COMMIT")
        self._commit_id, self._vector_file = state.commit, file
        with suppress(OSError, sqlite3.OperationalError):  # The commit is durable; the next one retries this.
            self._collect_garbage()
        db.execute("BEGIN IMMEDIATE")

    def close(self) -> bool:
        """Roll back uncommitted writes and erase removed text from the files. A failure here loses no data.

        Return False if the write-ahead log could not be checkpointed, because a reader still uses an earlier commit.
        """
        db = self._db
        with suppress(OSError, sqlite3.DatabaseError):
            if db.in_transaction:
                db.execute("ROLLBACK")
            self._lexical.close()
            lexical_index.purge_deleted(self.directory, db, self.manifest.stemmer, self._max_purged_segment_size)
            (size,) = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
            if self.has_removed_text and size <= self._max_vacuumed_bytes:
                db.execute("VACUUM")  # `secure_delete` misses the stale copies that B-tree rebalancing leaves.
        return database.checkpoint(db)

    def _collect_garbage(self) -> None:
        lexical_files.write_commit_ids(self.directory, self._commit_id)
        vector_file.remove_stale_files(self.directory, self._vector_file)
        if removed_keys := [key for (key,) in self._db.execute("SELECT key FROM removed")]:
            self._lexical.remove(removed_keys)
            self._lexical.commit()
            self._db.execute("DELETE FROM removed")

    def _insert(self, chunked: ChunkedDocument, previous_number: int | None) -> None:
        db, document, passages = self._db, chunked.document, chunked.passages
        ends = [0, *(passage.start + len(passage.text) for passage in passages)]
        headings = [(heading.start, heading.end, heading.level) for heading in document.headings]
        document_number = db.execute(
            """INSERT INTO documents (number, id, digest, source, title, url, metadata, tail, headings)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [
                previous_number,
                document.id,
                chunked.version.digest,
                chunked.version.source,
                document.title,
                passages[0].url if passages else None,
                fields := json.dumps(dict(document.metadata)),
                document.text[ends[-1] :],
                json.dumps(headings) if headings else None,
            ],
        ).lastrowid
        terms = filters.compute_filter_terms(json.loads(fields))
        tags.insert_terms(db, document_number or 0, terms)
        for passage, end in zip(passages, ends, strict=False):
            gap, section = document.text[end : passage.start], json.dumps(passage.section) if passage.section else None
            key = db.execute(
                "INSERT INTO passages (document, start, page, gap, text, section) VALUES (?, ?, ?, ?, ?, ?)",
                [document_number, passage.start, passage.page, gap, passage.text, section],
            ).lastrowid
            self._lexical.add(key or 0, passage, terms)
            if self._can_reuse_vectors:
                self._vector_count += db.execute(_REUSE_VECTOR, {"key": key, "digest": _hash_passage(passage)}).rowcount
        self._document_count += 1
        self._passage_count += len(passages)
        self._lexical_changed = True

    def _delete_document_rows(self, document_id: str) -> tuple[int | None, list[tuple[int]]]:
        """Delete the document's row and filter terms, if it exists, and return its number and passage keys."""
        db = self._db
        row = db.execute("SELECT number, metadata FROM documents WHERE id = ?", [document_id]).fetchone()
        if row is None:
            return None, []
        document_number, fields = row
        tags.delete_terms(db, document_number, filters.compute_filter_terms(json.loads(fields)))
        db.execute("DELETE FROM documents WHERE number = ?", [document_number])
        self._document_count -= 1
        self.has_removed_text = True
        return document_number, db.execute("SELECT key FROM passages WHERE document = ?", [document_number]).fetchall()

    def _delete_withdrawn(self, document_id: str) -> None:
        if self._withdrawn_count and withdrawn.delete_document(self._db, document_id):
            self._withdrawn_count -= 1
            self.has_removed_text = True

    def _remove_passages(self, keys: list[tuple[int]]) -> None:
        if keys:
            self._db.executemany("INSERT INTO removed VALUES (?)", keys)
            self._passage_count -= self._db.executemany("DELETE FROM passages WHERE key = ?", keys).rowcount
            self._vector_count -= self._db.executemany("DELETE FROM vectors WHERE key = ?", keys).rowcount


def _hash_passage(passage: Passage) -> bytes:
    """Hash what the encoder sees. Without a section, this is the digest of format 1."""
    title = passage.full_title
    return blake2b(f"{len(title)}:{title}{passage.text}".encode(), digest_size=16).digest()
