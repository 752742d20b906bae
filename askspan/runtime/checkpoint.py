"""Load a model's configuration and safetensors weights. Only `load_pretrained` needs torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (registers bfloat16 with NumPy)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from askspan.errors import ModelError
from askspan.runtime import hub
from askspan.system import cpu


class Checkpoint:
    """Map weight names, without the architecture prefix such as `roberta.`, to float32 arrays."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.directory = hub.resolve_model_path(name)
        self.config = self.read_json("config.json")
        self._weights: dict[str, tuple[Any, str]] = {}
        for path in hub.list_weight_files(self.directory):
            file = _open_safetensors(path)
            self._weights |= {_normalize_key(key): (file, key) for key in file.keys()}  # noqa: SIM118

    def __contains__(self, key: str) -> bool:
        return key in self._weights

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __getitem__(self, key: str) -> NDArray[np.float32]:
        if key not in self:
            raise ModelError(f"The model {self.name} has no tensor named {key}.")
        file, stored_key = self._weights[key]
        return np.asarray(file.get_tensor(stored_key), np.float32)

    def read_json(self, name: str) -> dict[str, Any]:
        return read_json(self.directory / name)


def load_pretrained(model_class: Any, name: str, **options: Any) -> Any:
    """Load the model `name` as a transformers class, in fp32. It never loads a pickle or remote code."""
    import torch
    import transformers

    torch.set_num_threads(cpu.get_thread_count())
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        return model_class.from_pretrained(
            hub.resolve_model_path(name), use_safetensors=True, trust_remote_code=False, dtype="float32", **options
        )
    except (ValueError, RuntimeError, OSError) as error:
        raise ModelError(f"Cannot load {name} with {model_class.__name__}: {error}") from error


def load_module_weights(name: str, directory: Path) -> dict[str, NDArray[np.float32]]:
    """Load the weights of the sentence-transformers module in `directory`, a subdirectory of the model `name`."""
    path = directory / "model.safetensors"
    filename = f"{directory.name}/{path.name}"
    message = f"{name} has no {filename}. Other formats are not loaded: a pickle can execute code."
    if not path.is_file():
        if Path(name).expanduser().is_dir():
            raise ModelError(message)
        from httpx2 import HTTPError
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:  # A snapshot holds only the top-level weights, and its directory is named after its revision.
            path = Path(hf_hub_download(name, filename, revision=directory.parent.name))
        except RemoteEntryNotFoundError:
            raise ModelError(message) from None
        except (OSError, HTTPError) as error:
            raise ModelError(f"Cannot download {filename} of the model {name}: {error}") from error
    file = _open_safetensors(path)
    return {key: np.asarray(file.get_tensor(key), np.float32) for key in file.keys()}  # noqa: SIM118


def _open_safetensors(path: Path) -> Any:
    try:
        return safe_open(path, "numpy")
    except SafetensorError as error:
        raise ModelError(f"{path} is corrupt: {error}") from error


def read_json(path: Path) -> dict[str, Any]:
    """Parse a JSON object, or return {} if the file does not exist."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except ValueError as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error


def _normalize_key(key: str) -> str:
    prefix, _, remainder = key.partition(".")
    key = remainder if prefix in ("bert", "roberta", "electra", "distilbert") else key
    return key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
