"""The SQLite database, which is the source of truth. Every other file of an index is derived from it."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from askspan.errors import StoreError
from askspan.store.directory import DATABASE_FILE, PRIVATE_FILE_MODE
from askspan.store.manifest import Manifest
from askspan.system.atomic_write import write_atomically
from askspan.types import Document, Heading, Passage

_BUSY_TIMEOUT_SECONDS = 5
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_FORMAT_1_SCHEMA = """
PRAGMA page_size = 8192;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Text is stored once: a document's text is `gap` + `text` of each of its passages, followed by `tail`.
CREATE TABLE documents (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, digest TEXT NOT NULL, source TEXT,
    title TEXT NOT NULL, url TEXT, metadata TEXT NOT NULL, tail TEXT NOT NULL
);
CREATE TABLE tags (tag TEXT, document INTEGER, PRIMARY KEY (tag, document)) WITHOUT ROWID;

-- Passages are immutable and keys are never reused, so a derived file cannot reference the wrong text.
CREATE TABLE passages (
    key INTEGER PRIMARY KEY AUTOINCREMENT, document INTEGER NOT NULL,
    start INTEGER NOT NULL, page INTEGER, gap TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX passages_by_document ON passages (document);

-- Keys that the lexical index may still hold.
CREATE TABLE removed (key INTEGER PRIMARY KEY);

-- float16. `digest` hashes the full title and text, so that identical passages are embedded once.
CREATE TABLE vectors (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, key INTEGER NOT NULL UNIQUE, digest BLOB NOT NULL, vector BLOB NOT NULL
);
CREATE INDEX vectors_by_digest ON vectors (digest);
"""

FORMAT_2_SCHEMA = """
-- JSON, or NULL if empty: [[start, end, level], ...] and [heading, ...].
ALTER TABLE documents ADD COLUMN headings TEXT;
ALTER TABLE passages ADD COLUMN section TEXT;

-- `passages` is JSON: [[start, length, url, page, section], ...].
CREATE TABLE withdrawn (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL, source TEXT,
    title TEXT NOT NULL, metadata TEXT NOT NULL, headings TEXT, text TEXT NOT NULL, passages TEXT NOT NULL
);
CREATE TABLE withdrawn_vectors (id TEXT NOT NULL, digest BLOB NOT NULL, vector BLOB NOT NULL);
CREATE INDEX withdrawn_vectors_by_id ON withdrawn_vectors (id);
CREATE INDEX withdrawn_vectors_by_digest ON withdrawn_vectors (digest);
"""
"""The changes from format 1. A new database applies them too, so it has the same schema as a migrated one."""

SELECT_PASSAGES = """
SELECT key, id, title, text, start, url, page, section
FROM passages JOIN documents ON documents.number = passages.document
"""


def make_commit_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True)
class VectorFile:
    """A FAISS file that holds the vectors up to `serial`."""

    name: str
    checksum: int
    serial: int
    count: int
    trained_on: int  # The vector count at the last training.


@dataclass(frozen=True, slots=True)
class CommitState:
    """The id, row counts and vector file of one commit. The field names are stored in the index."""

    commit: str = field(default_factory=make_commit_id)
    documents: int = 0
    passages: int = 0
    vectors: int = 0
    withdrawn: int = 0
    vector_file: VectorFile | None = None


def create_database(directory: Path, manifest: Manifest) -> None:
    """Create an empty database atomically. The caller holds the writer lock."""
    with write_atomically(directory / DATABASE_FILE, exclusive=True) as temporary_path:
        temporary_path.touch(PRIVATE_FILE_MODE)
        with closing(sqlite3.connect(temporary_path, autocommit=True)) as db:
            db.executescript(f"PRAGMA journal_mode = MEMORY; BEGIN; {_FORMAT_1_SCHEMA} {FORMAT_2_SCHEMA}")
            write_settings(db, manifest, CommitState())
            db.executescript("COMMIT; PRAGMA journal_mode = WAL")


def copy_database(db: sqlite3.Connection, directory: Path) -> None:
    """Copy the rows of the last commit into `directory`. Unlike a copy of the pages, this omits all deleted bytes."""
    path = directory / DATABASE_FILE
    path.touch(PRIVATE_FILE_MODE)
    db.execute("VACUUM INTO ?", [_format_uri(path)])
    with closing(sqlite3.connect(path, autocommit=True)) as copy:
        copy.execute("PRAGMA journal_mode = WAL")


def checkpoint(db: sqlite3.Connection, timeout_seconds: float = 0.0) -> bool:
    """Move the write-ahead log into the database file and truncate it. Return False if that is blocked or fails."""
    db.execute(f"PRAGMA busy_timeout = {round(1_000 * timeout_seconds)}")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    except sqlite3.DatabaseError:
        return False
    finally:
        db.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_SECONDS * 1_000}")


def connect(directory: Path) -> sqlite3.Connection:
    """Open the database, as immutable if the directory is read-only and has no write-ahead log."""
    is_immutable = not os.access(directory, os.W_OK) and not (directory / f"{DATABASE_FILE}-wal").exists()
    uri = f"{_format_uri(directory / DATABASE_FILE)}?{'immutable=1' if is_immutable else 'mode=rw'}"
    db = sqlite3.connect(uri, timeout=_BUSY_TIMEOUT_SECONDS, uri=True, autocommit=True, check_same_thread=False)
    # Keep the -wal and -shm files, so that the index still opens on a full or read-only disk.
    db.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
    return db


def _format_uri(path: Path) -> str:
    """Return a SQLite URI. `Path.as_uri` would import `urllib.request`, which slows the start of every command."""
    return f"file:{quote(os.fsencode(path), safe='')}"


@contextmanager
def translate_errors(directory: Path, operation: str) -> Iterator[None]:
    """Convert SQLite and OS errors to StoreError. `operation` is "read" or "write"."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except (sqlite3.DatabaseError, OSError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if isinstance(error, sqlite3.Error) and code in _CORRUPTION_CODES:
            path = directory / DATABASE_FILE
            raise StoreError(f"{path} is corrupt ({error}). Restore a backup or rebuild the index.") from error
        advice = " Check that the disk is writable and not full. Earlier writes are kept." * (operation == "write")
        raise StoreError(f"Cannot {operation} the index at {directory}: {str(error).rstrip('.')}.{advice}") from error


def get_commit_id(db: sqlite3.Connection) -> str:
    return str(db.execute("SELECT json_extract(value, '$.commit') FROM settings WHERE name = 'state'").fetchall()[0][0])


def read_settings(db: sqlite3.Connection) -> tuple[Manifest, CommitState]:
    """Return the manifest and the state of the commit that `db` sees."""
    settings = dict(db.execute("SELECT name, value FROM settings"))
    manifest, fields = Manifest.from_json(settings["manifest"]), json.loads(settings["state"])
    vector_file = fields.pop("vector_file")
    return manifest, CommitState(**fields, vector_file=vector_file and VectorFile(**vector_file))


def write_settings(db: sqlite3.Connection, manifest: Manifest, state: CommitState) -> None:
    values = [manifest.to_json(), json.dumps(asdict(state))]
    db.execute("REPLACE INTO settings VALUES ('manifest', ?), ('state', ?)", values)


def get_last_key(db: sqlite3.Connection) -> int:
    """Return the highest passage key ever committed."""
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'passages'").fetchone()
    return int(row[0]) if row else 0


def parse_passages(rows: Iterable[Any]) -> dict[Any, Passage]:
    """Convert `SELECT_PASSAGES` rows to passages by key."""
    return {
        key: Passage(
            document_id=document_id,
            title=title,
            text=text,
            start=start,
            url=url,
            page=page,
            section=tuple(json.loads(section)) if section else (),
        )
        for key, document_id, title, text, start, url, page, section in rows
    }


def parse_headings(text: str | None) -> tuple[Heading, ...]:
    return tuple(Heading(*fields) for fields in json.loads(text)) if text else ()


def iter_documents(db: sqlite3.Connection, where: str = "", *values: str) -> Iterator[tuple[Document, str | None]]:
    """Yield the documents that match the `where` clause, with their text reassembled, and their sources."""
    rows = db.execute(f"SELECT number, id, title, metadata, tail, headings, source FROM documents {where}", values)
    for document_number, document_id, title, fields, tail, headings, source in rows:
        parts = db.execute("SELECT gap, text FROM passages WHERE document = ? ORDER BY key", [document_number])
        text, metadata = "".join(gap + text for gap, text in parts) + tail, json.loads(fields)
        document = Document(
            id=document_id, title=title, text=text, metadata=metadata, headings=parse_headings(headings)
        )
        yield document, source


def read_vectors(db: sqlite3.Connection, where: str, *values: object) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return the matching keys and vectors. They are aggregated into one row, since each row releases the GIL."""
    joined_keys, data = db.execute(
        f"SELECT group_concat(key), CAST(group_concat(vector, '') AS BLOB) FROM vectors WHERE {where}", values
    ).fetchone()
    if joined_keys is None:
        return np.empty(0, np.int64), np.empty((0, 0), np.float32)
    keys = parse_keys(joined_keys)
    return keys, np.frombuffer(data, "<f2").astype(np.float32).reshape(len(keys), -1)


def parse_keys(joined: str | None) -> NDArray[np.int64]:
    return np.fromstring(joined or "", np.int64, sep=",")
