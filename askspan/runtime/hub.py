"""Resolve a model name to a local directory, a cached Hugging Face snapshot or a download."""

import logging
import sys
from pathlib import Path
from typing import Any, Literal

from askspan.errors import ModelError

type Role = Literal["reader", "reranker", "encoder"]

READER = "deepset/tinyroberta-squad2"
LARGE_READER = "deepset/roberta-base-squad2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ENCODER = "intfloat/e5-small-v2"
SKILLS_MODEL = "google/flan-t5-base"
NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
VISION_MODEL = "Salesforce/blip-vqa-base"

REVISIONS = {
    READER: "12b287c9df677e28b07f0a023850dba68c997dbf",
    LARGE_READER: "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    ENCODER: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    SKILLS_MODEL: "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    VISION_MODEL: "787b3d35d57e49572baabd22884b3d5a05acf072",
}

# Pickles and Python files can execute code, so they are never downloaded.
_ALLOW_PATTERNS = ["*.json", "model*.safetensors", "vocab.txt", "merges.txt", "*.model"]
_IGNORE_PATTERNS = ["onnx/*", "openvino/*"]


def resolve_model_path(name: str) -> Path:
    """Return the model's directory, downloading it only on a cache miss."""
    directory = Path(name).expanduser()
    if not directory.is_dir():
        directory = _find_cached_snapshot(name) or _download_snapshot(name)
    if not (directory / "config.json").is_file():
        raise ModelError(f"{name} is not a model: it has no config.json.")
    if not list_weight_files(directory):
        raise ModelError(f"{name} has no model.safetensors. Other formats are not loaded: a pickle can execute code.")
    return directory


def get_canonical_name(name: str) -> str:
    """Return the absolute path of a local model, or a hub name unchanged."""
    directory = Path(name).expanduser()
    return str(directory.resolve()) if directory.is_dir() else name


def list_weight_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("model*.safetensors"))


def get_fingerprint(name: str) -> str:
    """Return a cache key that changes with the model's files. For a default model, it is the pinned revision."""
    if name in REVISIONS and not Path(name).is_dir():
        return f"{name}@{REVISIONS[name]}"
    files = [path for path in sorted(resolve_model_path(name).resolve().iterdir()) if path.is_file()]
    return repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def is_available_offline(name: str) -> bool:
    """Return whether `get_fingerprint` works without network access."""
    return name in REVISIONS or Path(name).expanduser().is_dir() or _find_cached_snapshot(name) is not None


def _find_cached_snapshot(name: str) -> Path | None:
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    try:
        directory = _get_snapshot(name, offline=True)
    except HFValidationError:
        raise ModelError(f"The model {name} is neither a directory nor a hub name such as {READER}.") from None
    except LocalEntryNotFoundError:
        return None
    return directory if list_weight_files(directory) and (directory / "config.json").is_file() else None


def _download_snapshot(name: str) -> Path:
    from httpx2 import HTTPError
    from huggingface_hub import model_info
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub.utils._http").addFilter(_is_not_login_advice)
    try:
        model_info(name, revision=REVISIONS.get(name), timeout=20)  # Fails fast; snapshot_download would retry.
        print(f"Downloading {name} (first use only)...", file=sys.stderr)
        with disable_progress_bars():
            return _get_snapshot(name, offline=False)
    except (OSError, HTTPError) as error:
        http_error = next((cause for cause in (error, error.__cause__) if isinstance(cause, HfHubHTTPError)), None)
        if http_error is not None and http_error.response.status_code in (401, 403, 404):
            raise ModelError(f"Unknown model {name}: no such directory, and no accessible hub repository.") from error
        raise ModelError(
            f"Cannot download the model {name} ({error.__cause__ or error}). askspan needs the network once for each "
            "model: connect, or run `askspan fetch` on another machine and copy its cache."
        ) from error


def _is_not_login_advice(record: logging.LogRecord) -> bool:
    return "unauthenticated requests" not in record.getMessage()


def _get_snapshot(name: str, *, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    patterns: dict[str, Any] = {"allow_patterns": _ALLOW_PATTERNS, "ignore_patterns": _IGNORE_PATTERNS}
    return Path(snapshot_download(name, revision=REVISIONS.get(name), local_files_only=offline, **patterns))
