"""Extractive question answering: `askspan.open("my-index").ask("Who lit the kiln?").answer`."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from askspan.errors import AskspanError

if TYPE_CHECKING:
    from askspan.pipeline import create, open
    from askspan.skills.graph.builder import build_graph
    from askspan.types import Answer, Candidate, Document, Hit, Settings

# ONNX Runtime uploads usage events to Microsoft and stores a device id, unless this is set before it initializes.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["Answer", "AskspanError", "Candidate", "Document", "Hit", "Settings", "build_graph", "create", "open"]
_FUNCTION_MODULES = {"create": "pipeline", "open": "pipeline", "build_graph": "skills.graph.builder"}


def __getattr__(name: str) -> Any:
    """Import each name at first use, so that `askspan --help` does not wait for it."""
    if name in __all__:
        return getattr(import_module(f"askspan.{_FUNCTION_MODULES.get(name, 'types')}"), name)
    raise AttributeError(f"module 'askspan' has no attribute {name!r}")
