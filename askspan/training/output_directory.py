"""The output directory of a training run: its checkpoints, and finally the model. No other file is overwritten."""

import json
import shutil
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from askspan.errors import InputError
from askspan.runtime.checkpoint import read_json
from askspan.system.atomic_write import fsync_and_rename, write_atomically

RECORD_NAME = "training.json"
_WORK_DIRECTORY_NAME = "unfinished"
_LOCK_NAME = ".lock"


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path, self._work_directory = path, path / _WORK_DIRECTORY_NAME
        self.checkpoint_path = self._work_directory / "state.safetensors"
        self.resume_log_path = self._work_directory / "perturbed.jsonl"

    @contextmanager
    def acquire(self, settings: Mapping[str, Any]) -> Generator[dict[str, Any] | None]:
        """Lock the directory for the run with `settings`. Yield that run's result, or None if it is unfinished."""
        names = {entry.name for entry in self.path.iterdir()} if self.path.exists() else set()
        if names - {_LOCK_NAME, _WORK_DIRECTORY_NAME} and RECORD_NAME not in names:
            raise InputError(f"{self.path} already contains other files. Use a new or empty directory.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK_NAME).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is locked by another training run.") from None
        with lock:
            record = read_json(self.path / RECORD_NAME)
            has_log = self.resume_log_path.exists() and self.resume_log_path.stat().st_size
            if "result" in record or self.checkpoint_path.exists() or has_log:
                self._check_settings(record.get("settings", {}), settings)
            if "result" not in record:
                self._work_directory.mkdir(exist_ok=True)
                self._write_record({"settings": settings})
            yield record.get("result")

    def save_result(self, save_model: Callable[[Path], object], result: Mapping[str, Any]) -> None:
        """Save the model and `result`. The weights are moved in last, so that a partial model cannot be loaded."""
        save_model(staging_directory := self._work_directory / "model")
        for file in sorted(staging_directory.iterdir(), key=lambda file: file.suffix == ".safetensors"):
            fsync_and_rename(file, self.path / file.name)
        self._write_record(read_json(self.path / RECORD_NAME) | {"result": result})
        shutil.rmtree(self._work_directory)

    def _write_record(self, record: Mapping[str, Any]) -> None:
        with write_atomically(self.path / RECORD_NAME, staging_directory=self._work_directory) as temporary_path:
            temporary_path.write_text(json.dumps(record, indent=1))

    def _check_settings(self, saved: Mapping[str, Any], current: Mapping[str, Any]) -> None:
        if changed := [name for name in current if saved.get(name) != current[name]]:
            raise InputError(
                f"{self.path} contains a run with different {' and '.join(changed)}: see its {RECORD_NAME}. "
                "Use the same settings to resume, or a new directory."
            )
