"""On-disk cache of built ONNX graphs, with one atomically written directory per model and variant."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from askspan.runtime import hub
from askspan.system.atomic_write import write_atomically

BUILDER_VERSION = 4
"""Increment to invalidate cached graphs after a change to `export/` or to the weights that it ships."""


def get_cache_root() -> Path:
    """Return ASKSPAN_CACHE, or the user's cache directory."""
    if configured_path := os.environ.get("ASKSPAN_CACHE"):
        return Path(configured_path).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("askspan")


def get_graph_directory(name: str, variant: str) -> Path:
    digest = hashlib.sha256(f"{BUILDER_VERSION} {hub.get_fingerprint(name)}".encode()).hexdigest()[:16]
    label = re.sub(r"[^\w.-]", "-", Path(name).name)
    return get_cache_root() / "graphs" / f"{label}-{variant}-{digest}"


def get_or_build(name: str, variant: str, build: Callable[[Path], None]) -> Path:
    """Return the graph directory of this model and variant. On a cache miss, `build` fills it under a file lock."""
    if not (directory := get_graph_directory(name, variant)).is_dir():
        from filelock import FileLock

        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if not directory.is_dir():
                with write_atomically(directory, exclusive=True) as temporary_directory:
                    temporary_directory.mkdir()
                    build(temporary_directory)
    return directory
