"""The store for an index in a local directory."""

import json
import os
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from askspan.errors import InputError, StoreError, UnavailableError
from askspan.store.directory import DATABASE_FILE, LOCK_FILE, PRIVATE_DIRECTORY_MODE
from askspan.store.filters import compile_filters
from askspan.store.local import database, lexical_files, lexical_index, permissions, tags
from askspan.store.local.checksums import CorruptIndexError
from askspan.store.local.connection_pool import ConnectionPool, OutdatedFormatError, get_file_version
from askspan.store.local.lexical_index import LexicalIndex
from askspan.store.local.reader import LocalIndexReader, Snapshot
from askspan.store.local.writer import LocalIndexWriter
from askspan.store.manifest import Manifest
from askspan.store.protocol import DocumentPage, DocumentSummary
from askspan.system.atomic_write import write_atomically
from askspan.text.surrogates import is_valid_unicode
from askspan.types import Document, Filters

LOCK_TIMEOUT_SECONDS = 10.0  # How long a writer waits for a writer in another process.
_REPAIR_LOCK_FILE = ".repair.lock"
_MAX_LOAD_ATTEMPTS = 3  # A merge may delete a file during verification, so corruption must be seen this often.


class LocalStore:
    """A `WritableStore` that migrates an older format and rebuilds mismatched derived files on demand.

    If that is needed in a read-only directory, the store reads a repaired temporary copy instead.
    """

    def __init__(self, directory: Path, device: str = "cpu") -> None:
        self.directory = directory.absolute()
        self.repair_reason: str | None = None  # Why a read last rebuilt the derived files.
        self._device = device
        self._pool = ConnectionPool(self.directory)
        self._copy: tuple[object, TemporaryDirectory[str]] | None = None  # With the version that was copied.
        self._snapshot: Snapshot | None = None
        self._load_lock = threading.Lock()
        self._write_lock = threading.RLock()
        self.info()  # Migrates an older format, and raises for a newer one.

    @classmethod
    def create(cls, directory: Path, manifest: Manifest, device: str = "cpu") -> LocalStore:
        """Create an empty index in the existing `directory` and open it."""
        directory = directory.absolute()
        with _lock_directory(directory), database.translate_errors(directory, "write"):
            if not (directory / DATABASE_FILE).exists():
                database.create_database(directory, manifest)
        store = cls(directory, device)
        store.repair()
        return store

    @property
    def is_reading_copy(self) -> bool:
        return self._copy is not None

    @contextmanager
    def view(self) -> Iterator[LocalIndexReader]:
        failure_count = 0
        while True:
            with self.open_transaction() as db:
                try:
                    snapshot = self._get_snapshot(db)
                except CorruptIndexError as error:
                    snapshot, failure_count, reason = None, failure_count + self._is_latest(db), str(error)
                    if failure_count > 2 * _MAX_LOAD_ATTEMPTS:
                        raise StoreError(f"The index at {self.directory} is corrupt: {error}.") from error
                if snapshot:
                    yield LocalIndexReader(snapshot, db)
                    return
            if failure_count in (_MAX_LOAD_ATTEMPTS, 2 * _MAX_LOAD_ATTEMPTS):  # Another repairer may have been killed.
                self.repair_reason = reason
                self._repair_for_reading()

    def get(self, document_id: str) -> Document | None:
        if not is_valid_unicode(document_id):
            return None
        with self.open_transaction() as db:
            documents = list(database.iter_documents(db, "WHERE id = ?", document_id))
        return documents[0][0] if documents else None

    def iter_documents(self) -> Iterator[Document]:
        return (document for document, _ in self.iter_documents_with_sources())

    def iter_documents_with_sources(self) -> Iterator[tuple[Document, str | None]]:
        with self.open_transaction() as db:
            yield from database.iter_documents(db)

    def list_documents(self, limit: int, cursor: str | None = None, filters: Filters | None = None) -> DocumentPage:
        """List documents in order of first addition. The cursor is a document number, which a replacement keeps."""
        if limit < 1:
            raise InputError(f"`limit` must be at least 1, got {limit}.")
        if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
            raise InputError(f"`cursor` must be the `next_cursor` of an earlier page, got {cursor!r:.80}.")
        condition, parameters = tags.build_condition("number", compile_filters(filters or {}))
        with self.open_transaction() as db:
            tags.check_keys(db, database.read_settings(db)[0].select_unrecorded_keys(filters or {}))
            (total,) = db.execute(f"SELECT count(*) FROM documents WHERE {condition}", parameters).fetchone()
            rows = db.execute(
                f"""SELECT number, id, title, metadata, (SELECT count(*) FROM passages WHERE document = number)
                FROM documents WHERE {condition} AND number > ? ORDER BY number LIMIT ?""",
                [*parameters, int(cursor or 0), min(limit, total) + 1],
            ).fetchall()
        documents = [
            DocumentSummary(id=document_id, title=title, metadata=json.loads(fields), passages=passage_count)
            for _, document_id, title, fields, passage_count in rows[:limit]
        ]
        return DocumentPage(documents, total, str(rows[limit - 1][0]) if len(rows) > limit else None)

    def info(self) -> dict[str, Any]:
        with self.open_transaction() as db:
            manifest, state = database.read_settings(db)
        return manifest.to_info(state.documents, state.passages, state.vectors, state.withdrawn)

    @contextmanager
    def open_writer(self) -> Iterator[LocalIndexWriter]:
        if get_file_version(self.directory / DATABASE_FILE) is None:  # The lock would recreate the directory.
            raise UnavailableError(f"The index at {self.directory} has been moved or removed.")
        with self._write_lock, _lock_directory(self.directory), ExitStack() as stack:
            with database.translate_errors(self.directory, "write"):
                db = stack.enter_context(closing(database.connect(self.directory)))
                writer = LocalIndexWriter(self.directory, db)
            was_pending, self._pool.is_checkpoint_pending = self._pool.is_checkpoint_pending, False
            try:
                yield writer
            finally:
                self._pool.is_checkpoint_pending = not writer.close() and (was_pending or writer.has_removed_text)

    def repair(self) -> None:
        """Migrate an older format, and rebuild the derived files that do not match the database."""
        with self.open_writer() as writer:
            writer.commit()

    def backup(self, target: Path) -> None:
        """Copy the last commit to `target` atomically, without blocking readers or writers."""
        target = target.absolute()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise StoreError(f"{target} already exists. Name a new or empty directory for the backup.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(target) as temporary_path:
            temporary_path.mkdir(PRIVATE_DIRECTORY_MODE)
            self._copy_to(temporary_path, target)

    def close(self) -> None:
        self._snapshot = None
        self._discard_copy()
        self._pool.close()

    def open_transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        """Return a connection in a read transaction, on a database of the current format."""
        if (copy := self._copy) and copy[0] != self._get_database_version():
            self._discard_copy()
        while True:
            try:
                return self._pool.open_transaction()
            except OutdatedFormatError:
                self._repair_for_reading()

    def _copy_to(self, directory: Path, reported_path: Path) -> None:
        """Write a complete index of the current format, with no deleted text, into the empty `directory`."""
        with database.translate_errors(self.directory, "read"):
            db = database.connect(self.directory)
        with closing(db), database.translate_errors(reported_path, "write"):
            commit_id = database.get_commit_id(db)
            database.copy_database(db, directory)
            lexical_files.copy_files(self.directory, directory)
            if database.get_commit_id(db) != commit_id:  # The two copies may differ, so force a rebuild.
                lexical_files.write_commit_ids(directory)
        with closing(LocalStore(directory)) as store:
            store.repair()
            with store.open_transaction() as db, database.translate_errors(reported_path, "write"):
                lexical_index.purge_deleted(directory, db, store.info()["stemmer"], max_segment_size=sys.maxsize)

    def _repair_for_reading(self) -> None:
        """Repair the index, or wait for the process that is repairing it."""
        with self._write_lock:
            if all(os.access(path, os.W_OK) for path in (self.directory, self.directory / DATABASE_FILE)):
                with _lock_for_repair(self.directory) as is_first:
                    if is_first:
                        self.repair()
            elif self._copy is None:
                version, temporary_directory = self._get_database_version(), TemporaryDirectory(prefix="askspan-")
                self._copy_to(path := Path(temporary_directory.name), path)
                self._pool.close()
                self._pool, self._copy = ConnectionPool(path), (version, temporary_directory)

    def _discard_copy(self) -> None:
        copy, self._copy = self._copy, None
        if copy:
            pool, self._pool = self._pool, ConnectionPool(self.directory)
            pool.close()
            copy[1].cleanup()

    def _get_database_version(self) -> object:
        return [get_file_version(self.directory / f"{DATABASE_FILE}{suffix}") for suffix in ("", "-wal")]

    def _get_snapshot(self, db: sqlite3.Connection) -> Snapshot | None:
        """Return the derived indexes of the commit that `db` sees, or None if a later commit superseded it."""
        commit_id = database.get_commit_id(db)
        if (snapshot := self._snapshot) and snapshot.state.commit == commit_id:
            return snapshot
        with self._load_lock:
            if (snapshot := self._snapshot) and snapshot.state.commit == commit_id:
                return snapshot
            directory, (manifest, state) = self._pool.directory, database.read_settings(db)
            lexical = LexicalIndex(directory, manifest.stemmer)
            lexical.check_up_to_date(db, state)
            if not self._is_latest(db):  # A later commit may have garbage-collected passages of this one.
                return None
            self._snapshot = Snapshot.load(directory, db, lexical, snapshot, self._device)
            return self._snapshot

    def _is_latest(self, db: sqlite3.Connection) -> bool:
        with self.open_transaction() as latest_db:
            return database.get_commit_id(latest_db) == database.get_commit_id(db)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Hold the writer's file lock, which the operating system releases if the process dies."""
    from filelock import FileLock, Timeout

    with database.translate_errors(directory, "write"):
        try:
            lock = FileLock(directory / LOCK_FILE, mode=permissions.get_file_mode(directory))
            acquired_lock = lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
        except Timeout:
            raise UnavailableError(f"Another process is writing to {directory}. Try again later.") from None
    with acquired_lock:
        yield


@contextmanager
def _lock_for_repair(directory: Path) -> Iterator[bool]:
    """Hold the repair lock, waiting without a timeout. Yield whether no other process held it."""
    from filelock import FileLock, Timeout

    with database.translate_errors(directory, "write"):
        lock = FileLock(directory / _REPAIR_LOCK_FILE, mode=permissions.get_file_mode(directory))
        try:
            acquired_lock, is_first = lock.acquire(blocking=False), True
        except Timeout:
            acquired_lock, is_first = lock.acquire(), False
    with acquired_lock:
        yield is_first
