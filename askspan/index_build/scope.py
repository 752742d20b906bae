"""The scope of an indexing run: which stored documents belong to its sources, and which have left them."""

import os
import re
import shlex
from collections.abc import Container, Iterable, Sequence
from enum import IntEnum, auto
from pathlib import Path

from askspan.errors import InputError
from askspan.index_build.sources import discovery
from askspan.index_build.sources.discovery import SourceRoot, is_within
from askspan.index_build.sources.loader import SourceLoader
from askspan.index_build.sources.provenance import list_origins

MAX_RECORDED_ROOTS = 1_000

type RecordedRoots = Sequence[tuple[str, str]]
"""The name and origin of the sources of earlier runs. A repointed link has one pair for each target."""


class OriginStatus(IntEnum):
    """What is known of the stored documents from an origin that a run did not yield. Of two, the greater applies."""

    OUT_OF_SCOPE = auto()
    REMOVED = auto()  # They have left the source.
    UNVERIFIED = auto()  # They may be in a file, line or mount that cannot be read, so they are never erased.


class SourceScope:
    """Classifies stored origins against the sources of `loader`."""

    def __init__(self, loader: SourceLoader, recorded_roots: RecordedRoots) -> None:
        self._loader, self._recorded_roots = loader, recorded_roots
        self._names = {root.name for root in loader.roots}
        self._current_origins = {root.origin for root in loader.roots}
        former_origins = {origin for name, origin in recorded_roots if name in self._names}
        self._former_origins = (former_origins | self._names) - self._current_origins
        other_roots = ((name, origin) for name, origin in recorded_roots if name not in self._names)
        self._other_roots = {origin: name for name, origin in other_roots}
        recorded_origins = {origin for _, origin in recorded_roots}
        self._outer_directories = {  # By the origin of each source that is inside an earlier source.
            origin: outer
            for origin in self._current_origins
            if (outer := next((path for path in Path(origin).parents[::-1] if str(path) in recorded_origins), None))
        }
        self._moved_directories: set[str] = set()  # Earlier sources whose files are now in a source of this run.
        self._statuses: dict[str, OriginStatus] = {}
        self.empty_directories: set[Path] = set()  # Those that hide UNVERIFIED origins, as a mount point does.

    def check_sources(self, stored_sources: Iterable[tuple[str, str]], *, prune: bool) -> None:
        """Raise InputError for a missing source that the index lacks, or for pruning an empty or missing directory."""
        missing_roots, origins = self._loader.missing_roots, None
        for root in [*missing_roots, *(self._loader.empty_roots if prune else ())]:
            if origins is None:
                origins = {origin for _, source in stored_sources for origin in list_origins(source)}
            targets = list_root_origins(root, self._recorded_roots)
            matches = {origin for origin in origins if any(is_within(origin, target) for target in targets)}
            if not matches and root in missing_roots:
                raise InputError(f"No such file or directory: {missing_roots[root]!r}.")
            if prune and matches - targets:
                state = "does not exist" if root in missing_roots else "is empty, or has no file of a known format"
                raise InputError(
                    f"Refusing to prune: the directory {root.name} {state}, as if it were not mounted, and the index "
                    "has documents from it. Nothing was changed. "
                    f"To erase them, run: askspan delete --source {shlex.quote(root.name)}"
                )

    def contains(self, origin: str) -> bool:
        return _find_ancestor(origin, self._current_origins) is not None

    def find_outer_path(self, origin: str) -> Path | None:
        """Return `origin` relative to the outermost earlier source, if this run names only a part of that source."""
        root_origin = _find_ancestor(origin, self._outer_directories) if self._outer_directories else None
        return Path(origin).relative_to(self._outer_directories[root_origin]) if root_origin else None

    def find_possible_moves(self) -> tuple[set[str], set[str]]:
        """Return the earlier sources that no longer exist, and the directories that are new in this run."""
        recorded_origins = {origin for _, origin in self._recorded_roots}
        directories = {root.origin for root in self._loader.roots if root.path and root.path.is_dir()}
        new_origins = directories - recorded_origins
        return {origin for origin in recorded_origins if new_origins and _is_missing_file(origin)}, new_origins

    def add_moved_directory(self, origin: str) -> None:
        """Extend the scope to a missing directory. It may only be unmounted, so its documents are never erased."""
        self._moved_directories.add(origin)
        self._statuses.clear()

    def add_moved_file(self, origin: str) -> None:
        """Extend the scope to a missing file whose records were found in another file."""
        if origin not in self._current_origins:
            self._current_origins.add(origin)
            self._statuses.clear()

    def get_status(self, source: str) -> OriginStatus:
        """Return the status of a stored `source`. Call it only after the loader is exhausted."""
        if source not in self._statuses:
            self._statuses[source] = max(map(self._compute_status, list_origins(source)))
        return self._statuses[source]

    def merge_roots(self, *, is_pruned: bool) -> tuple[tuple[str, str], ...]:
        """Return the roots to record: directories and links, and the links' former targets until they are pruned."""
        new_roots = [
            (root.name, root.origin)
            for root in self._loader.roots
            if root.path and (root.name != root.origin or root.path.is_dir() or root.path.is_symlink())
        ]
        old_roots = [(name, origin) for name, origin in self._recorded_roots if not (is_pruned and name in self._names)]
        return tuple(dict.fromkeys(reversed(old_roots + new_roots)))[:MAX_RECORDED_ROOTS][::-1]

    def _compute_status(self, origin: str) -> OriginStatus:
        loader = self._loader
        if origin in loader.unchanged:
            return OriginStatus.OUT_OF_SCOPE
        if origin.startswith(discovery.UPLOAD_PREFIX) and origin not in loader.read_origins:
            return OriginStatus.OUT_OF_SCOPE  # The earlier upload has no other copy, so a failed one leaves it intact.
        if origin in loader.files:
            return OriginStatus.UNVERIFIED if origin in loader.incomplete else OriginStatus.REMOVED
        if not Path(origin).is_absolute():  # A Wikipedia edition that was not downloaded, or another upload.
            return OriginStatus.OUT_OF_SCOPE
        if root_origin := _find_ancestor(origin, self._current_origins):
            return self._get_unread_file_status(origin, root_origin)
        if _find_ancestor(origin, self._former_origins) and not self._is_in_other_source(origin):
            return OriginStatus.REMOVED
        is_moved = self._moved_directories and _find_ancestor(origin, self._moved_directories)
        return OriginStatus.UNVERIFIED if is_moved else OriginStatus.OUT_OF_SCOPE

    def _get_unread_file_status(self, origin: str, root_origin: str) -> OriginStatus:
        path = Path(origin)
        if _find_ancestor(origin, self._loader.incomplete):
            return OriginStatus.UNVERIFIED
        if not os.path.lexists(path):
            directory = next(parent for parent in path.parents if os.path.lexists(parent))
            if not _is_empty_directory(directory):
                return OriginStatus.REMOVED
            self.empty_directories.add(directory)
            return OriginStatus.UNVERIFIED
        # Traversal skips hidden files and links, so these were named as sources themselves.
        is_hidden = any(part.startswith(discovery.HIDDEN_PREFIXES) for part in path.relative_to(root_origin).parts)
        is_named_link = origin in self._other_roots and path.is_symlink()
        return OriginStatus.OUT_OF_SCOPE if is_hidden or is_named_link else OriginStatus.REMOVED

    def _is_in_other_source(self, origin: str) -> bool:
        return any(
            is_within(origin, root_origin) and discovery.resolve_source(name).origin == root_origin
            for root_origin, name in self._other_roots.items()
        )


def list_root_origins(root: SourceRoot, recorded_roots: RecordedRoots) -> set[str]:
    """Return the origins that the name of `root` resolves to, now or in an earlier run."""
    return {root.name, root.origin, *(origin for name, origin in recorded_roots if name == root.name)}


def is_missing_source(source: str) -> bool:
    """Return whether every origin of the stored `source` is a missing file."""
    return all(map(_is_missing_file, list_origins(source)))


def _is_missing_file(origin: str) -> bool:
    """Return whether `origin` is a path that no longer exists. An inaccessible path counts as existing."""
    try:
        os.lstat(_unescape_path(origin))
    except OSError as error:
        return Path(origin).is_absolute() and isinstance(error, FileNotFoundError | NotADirectoryError)
    except ValueError:  # A source from an edited export may contain NUL.
        return True
    return False


def _unescape_path(origin: str) -> bytes:
    """Invert `escape_path`."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda match: bytes.fromhex(match[1].decode()), origin.encode())


def _find_ancestor(origin: str, candidates: Container[str]) -> str | None:
    """Return the nearest of `candidates` that is `origin` or a directory above it."""
    return next((path for path in (origin, *map(str, Path(origin).parents)) if path in candidates), None)


def _is_empty_directory(directory: Path) -> bool:
    try:
        with os.scandir(directory) as entries:
            return all(entry.name.startswith(".") for entry in entries)
    except OSError as error:
        return not isinstance(error, NotADirectoryError)
