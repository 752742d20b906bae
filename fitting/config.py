"""The inputs and the output directory of a fitting run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import askspan
from askspan.linear.model import LinearModel
from askspan.runtime import hub
from askspan.system.atomic_write import write_atomically

PACKAGE_DIRECTORY = Path(askspan.__file__).parent


@dataclass(frozen=True, slots=True)
class FittingConfig:
    data_directory: Path
    index: str = ""
    """Location of an index of wiki-24k with embeddings."""
    wordnet_directory: Path = Path("/usr/share/wordnet")
    tagged_corpus_path: Path = Path("build/tagged.jsonl")
    output_directory: Path = PACKAGE_DIRECTORY
    """Files are written under this directory, at the relative paths that they have in the askspan package."""
    typed_index: str = ""
    """Location of the index that `benchmarks.typed_questions --split fit` builds."""
    reader: str = hub.READER
    """Name of the reader whose sentence pruner is fitted."""

    def prepare_output_path(self, shipped_path: Path) -> Path:
        """Return the path in `output_directory` that corresponds to `shipped_path`, and create its parent."""
        path = self.output_directory / shipped_path.relative_to(PACKAGE_DIRECTORY)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def save_models(self, shipped_path: Path, models: LinearModel | Mapping[str, Any]) -> None:
        """Write a model, or nested mappings of models, merged over the current version of the file.

        Models that are not in `models` are kept. A feature that the training data lacks gets a weight of 0 if the
        current model lists it, because a feature with no weight raises at inference.
        """
        path = self.prepare_output_path(shipped_path)
        current = json.loads((path if path.exists() else shipped_path).read_bytes())
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(_merge_models(current, models), indent=1) + "\n", encoding="utf-8")


def _merge_models(current: dict[str, Any], models: LinearModel | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(models, LinearModel):
        return dict(sorted(models.with_zero_weights(current).weights.items()))
    return current | {key: _merge_models(current.get(key, {}), value) for key, value in models.items()}
