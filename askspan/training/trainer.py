"""The training loop. A resumed run produces the same weights as an uninterrupted one."""

import hashlib
import json
import shutil
import signal
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from random import Random
from statistics import fmean

import torch
from safetensors import SafetensorError

from askspan.errors import InputError, ModelError
from askspan.runtime import hub
from askspan.runtime.torch_reader import TorchReader
from askspan.system.atomic_write import write_atomically
from askspan.training.augmentation import AugmentedDataset, augment_examples
from askspan.training.config import Perturbation, TrainingConfig, TrainingExample
from askspan.training.features import TrainingFeature, build_features
from askspan.training.output_directory import OutputDirectory
from askspan.training.state import TrainingState
from askspan.types import Device, Progress

CHECKPOINT_INTERVAL_SECONDS = 30
_MAX_SAVE_OVERHEAD = 0.05
"""On a slow disk, the interval grows so that checkpoints take at most this fraction of the time."""
_TOKENIZER_FILES = ("tokenizer_config.json", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model")


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingResult:
    examples: int
    perturbed: int
    unperturbable: int
    steps: int
    resumed_at: int
    """The number of steps completed by earlier runs."""
    first_loss: float
    last_loss: float
    """Means over the first and the last tenth of the steps."""


def train_reader(
    examples: Sequence[TrainingExample],
    output_path: str | Path,
    config: TrainingConfig,
    perturbation: Perturbation | None = None,
    *,
    device: Device = "auto",
    progress: Progress = lambda step, completed, total: None,
) -> TrainingResult:
    """Fine-tune a reader and write it to `output_path`, or resume the run in that directory."""
    if (perturbation is None) != (config.share == "none"):
        raise InputError(f"`perturbation` must be None if and only if `share` is 'none', got {config.share!r}.")
    name, directory = config.reader or hub.READER, OutputDirectory(Path(output_path).expanduser())
    settings = asdict(config) | {
        "reader": name,
        "reader_version": _compute_digest(hub.get_fingerprint(name)),
        "data": _compute_digest(json.dumps([astuple(example) for example in examples])),
        "perturbation": perturbation and perturbation.name,
    }
    with directory.acquire(settings) as previous_result:
        if previous_result:
            return TrainingResult(**previous_result | {"resumed_at": previous_result["steps"]})
        torch.manual_seed(config.seed)  # Seeds the initialization of a new answer head.
        reader = TorchReader(name, device, for_training=True)
        dataset = AugmentedDataset([*examples])
        if perturbation:
            dataset = augment_examples(examples, perturbation, config, directory.resume_log_path, progress)
        features = [feature for example in dataset.examples for feature in build_features(reader, example)]
        batches = _make_batches(features, config)
        state = TrainingState(reader, config, len(batches))
        try:
            if directory.checkpoint_path.exists():
                state.load(directory.checkpoint_path)
            resumed_at, tenth = len(state.losses), max(1, len(batches) // 10)
            _run_training_loop(state, batches, directory, progress)
            result = TrainingResult(
                examples=len(dataset.examples),
                perturbed=dataset.perturbed_count,
                unperturbable=dataset.unperturbable_count,
                steps=len(batches),
                resumed_at=resumed_at,
                first_loss=fmean(state.losses[:tenth]),
                last_loss=fmean(state.losses[-tenth:]),
            )
            directory.save_result(partial(_save_model, reader, hub.resolve_model_path(name)), asdict(result))
        except SafetensorError as error:
            raise ModelError(f"Cannot write or read the weights in {directory.path}: {error}") from error
    return result


def _make_batches(features: list[TrainingFeature], config: TrainingConfig) -> list[tuple[TrainingFeature, ...]]:
    if not features:
        raise InputError("There is nothing to train on: every context is empty.")
    random = Random(config.seed)
    epochs = (random.sample(features, len(features)) for _ in range(config.epochs))
    return [batch for epoch in epochs for batch in batched(epoch, config.batch_size, strict=False)]


def _run_training_loop(
    state: TrainingState, batches: list[tuple[TrainingFeature, ...]], directory: OutputDirectory, progress: Progress
) -> None:
    completed, total = sum(map(len, batches[: len(state.losses)])), sum(map(len, batches))
    next_save = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS
    with _defer_signals() as stop_requested:
        progress("Training", completed, total)
        for batch in batches[len(state.losses) :]:
            state.run_step(batch)
            progress("Training", completed := completed + len(batch), total)
            if stop_requested.is_set() or (start_time := time.monotonic()) >= next_save:
                with write_atomically(directory.checkpoint_path, exclusive=True) as temporary_path:
                    state.save(temporary_path)
                if stop_requested.is_set():
                    raise KeyboardInterrupt
                end_time = time.monotonic()
                next_save = end_time + max(CHECKPOINT_INTERVAL_SECONDS, (end_time - start_time) / _MAX_SAVE_OVERHEAD)


@contextmanager
def _defer_signals() -> Generator[threading.Event]:
    """Make SIGINT and SIGTERM set an event, so that the current step can finish and be saved."""
    stop_requested = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous_handlers = {number: signal.signal(number, lambda *_: stop_requested.set()) for number in signals}
    try:
        yield stop_requested
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _save_model(reader: TorchReader, source: Path, directory: Path) -> None:
    reader.model.save_pretrained(directory)
    for weights in hub.list_weight_files(directory):  # safetensors creates them with mode 0600.
        shutil.copymode(directory / "config.json", weights)
    reader.tokenizer.save(str(directory / "tokenizer.json"), pretty=False)
    for file in (file for pattern in _TOKENIZER_FILES for file in source.glob(pattern)):
        shutil.copyfile(file, directory / file.name)


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
