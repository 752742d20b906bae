"""The files of the tantivy index: their checksums, their permissions, and the database commits that they match."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from askspan.store.directory import LEXICAL_DIRECTORY, PRIVATE_DIRECTORY_MODE
from askspan.store.local import checksums, permissions
from askspan.store.local.checksums import CorruptIndexError

_COMMITS_FILE = "commits.txt"
_SEGMENT_SUFFIXES = (".term", ".idx", ".fast", ".fieldnorm", ".pos", ".store")


def read_segments(directory: Path) -> list[dict[str, Any]]:
    """Return the segments in `meta.json`, in the order of a searcher's segment ordinals."""
    return list(json.loads((directory / LEXICAL_DIRECTORY / "meta.json").read_bytes())["segments"])


def count_deleted(segment: dict[str, Any]) -> int:
    return int(segment["deletes"]["num_deleted_docs"]) if segment["deletes"] else 0


def read_commit_ids(directory: Path) -> list[str]:
    """Return the ids of the database commits all of whose passages are in the tantivy index."""
    try:
        return (directory / LEXICAL_DIRECTORY / _COMMITS_FILE).read_text("latin-1").split()
    except FileNotFoundError:
        return []


def write_commit_ids(directory: Path, *commit_ids: str) -> None:
    """Replace the commit ids atomically. There is no fsync, because losing the file only causes a rebuild."""
    path = directory / LEXICAL_DIRECTORY / _COMMITS_FILE
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_text("\n".join(commit_ids))
    permissions.copy_database_mode(directory, temporary_path)
    temporary_path.replace(path)


def verify_files(directory: Path) -> None:
    for segment in read_segments(directory):
        stem = directory / LEXICAL_DIRECTORY / _get_file_stem(segment)
        for suffix in _SEGMENT_SUFFIXES:
            checksums.verify_tantivy_file(directory, stem.with_suffix(suffix))
        if segment["deletes"]:
            deletions = stem.with_suffix(f".{segment['deletes']['opstamp']}.del")
            checksums.verify_tantivy_file(directory, deletions)
            # meta.json has no checksum, and tantivy panics if its `max_doc` differs from this file's header.
            with deletions.open("rb") as file:
                if int.from_bytes(file.read(4), "little") != segment["max_doc"]:
                    raise CorruptIndexError(f"{deletions} does not match meta.json")


def copy_files(directory: Path, target_directory: Path) -> None:
    """Copy the index. A copy that is incomplete, as after a concurrent merge, fails verification and is rebuilt."""
    (target := target_directory / LEXICAL_DIRECTORY).mkdir(PRIVATE_DIRECTORY_MODE)
    with suppress(OSError):
        for path in (directory / LEXICAL_DIRECTORY).iterdir():
            if path.suffix != ".lock":
                shutil.copyfile(path, target / path.name)


def remove_unused_files(directory: Path) -> None:
    """Delete the files of segments that `meta.json` does not list. No tantivy writer may be open."""
    stems = {_get_file_stem(segment) for segment in read_segments(directory)}
    for path in (directory / LEXICAL_DIRECTORY).iterdir():
        if path.suffix in (*_SEGMENT_SUFFIXES, ".del") and path.name.partition(".")[0] not in stems:
            path.unlink(missing_ok=True)


def apply_permissions(directory: Path) -> None:
    """Give the files the database's mode, since tantivy creates them with modes of its own."""
    permissions.copy_database_mode(directory, *(directory / LEXICAL_DIRECTORY).iterdir())


@contextmanager
def make_lockable(path: Path) -> Iterator[Path]:
    """Yield `path`, or a temporary directory of symlinks if it is read-only: tantivy locks a file even to read."""
    if os.access(path, os.W_OK):
        yield path
        return
    with TemporaryDirectory() as link_directory:
        for file in path.iterdir():
            if file.suffix != ".lock":
                Path(link_directory, file.name).symlink_to(file)
        yield Path(link_directory)


def _get_file_stem(segment: dict[str, Any]) -> str:
    return str(segment["segment_id"]).replace("-", "")
