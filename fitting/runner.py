"""Run fitting steps in dependency order."""

import multiprocessing
import os
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from fitting.config import FittingConfig

STEPS = (
    "tagged_corpus",
    "lexicon",
    "vocabulary",
    "tagger",
    "attack_word_lists",
    "sentence_selector",
    "reader_adapter",
    "sentence_pruning",
    "contradiction",
    "alignment",
    "verifier",
    "layer_pruning",
    "passage_scorer",
    "multi_hop",
    "segment_scorer",
    "list_scorer",
    "skills",
    "graph",
    "visual",
)
"""Sub-package names. A step may depend on the output of any step before it."""
STEPS_REQUIRING_INDEX = ("sentence_pruning", "passage_scorer", "multi_hop", "skills")


def run_steps(names: Collection[str], config: FittingConfig) -> None:
    """Run the steps in `names` in the order of `STEPS`.

    Each step gets a new process, because askspan caches parameter files for the lifetime of a process.
    """
    with TemporaryDirectory() as temporary_directory:
        environment: dict[str, str] = {}
        for name in sorted(set(names), key=STEPS.index):
            print(f"Running step {name}", flush=True)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                executor.submit(_import_and_run_step, name, config, environment).result()
            if name in ("reader_adapter", "layer_pruning"):  # The cached ONNX graphs contain the previous weights.
                environment["ASKSPAN_CACHE"] = str(Path(temporary_directory, name))


def _import_and_run_step(name: str, config: FittingConfig, environment: dict[str, str]) -> None:
    os.environ.update(environment)
    import_module(f"fitting.{name}.fit").run_step(config)
