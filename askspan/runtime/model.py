"""Load a reader, reranker or encoder as an ONNX model."""

import json
from pathlib import Path
from typing import Any

from askspan.runtime import graph_cache
from askspan.runtime.batching import ChainedRunner, PackedRunner, SequenceRunner, UnbatchedRunner
from askspan.runtime.hub import Role
from askspan.runtime.session import Session, resolve_device_and_precision
from askspan.runtime.tokenizer import SpecialTokenTemplate, load_tokenizer
from askspan.types import Precision, Settings


def get_variant(role: Role, precision: Precision) -> str:
    """Return the name under which the graph cache stores a model's graphs."""
    return f"{role}-{precision}" + ("-packed" if precision == "fp16" else "")


class OnnxModel:
    """A model's tokenizer and ONNX graphs, built on first use and then loaded from the graph cache."""

    def __init__(self, name: str, role: Role, settings: Settings) -> None:
        self.name = name
        self.device, self.precision = resolve_device_and_precision(settings)

        def build(directory: Path) -> None:
            from askspan.runtime.export import convert, prepacking

            convert.convert_checkpoint(name, role, self.precision, directory)
            if self.precision == "int8":
                for graph_path in sorted(directory.glob("*.onnx")):
                    prepacking.prepack_weights(graph_path)

        self.directory = graph_cache.get_or_build(name, get_variant(role, self.precision), build)
        self.metadata: dict[str, Any] = json.loads((self.directory / "model.json").read_bytes())
        self.tokenizer = load_tokenizer(self.directory)
        self.template = SpecialTokenTemplate(self.tokenizer, pair=role != "encoder")
        self.max_content_tokens: int = self.metadata["longest"] - self.template.special_token_count
        self.is_packed: bool = self.metadata["padded"]
        """Whether the graphs run batches, as on a GPU."""
        self.run = self.create_runner("main")

    def create_runner(self, graph_name: str) -> SequenceRunner:
        session = Session(self.directory / f"{graph_name}.onnx", self.device, is_packed=self.is_packed)
        return PackedRunner(session) if self.is_packed else UnbatchedRunner(session)

    def create_chained_runner(self, upper_layers: SequenceRunner) -> ChainedRunner | None:
        """Return a runner of the main graph and `upper_layers` in one call, or None unless the model `is_packed`."""
        return ChainedRunner(self.run.session, upper_layers.session) if self.is_packed else None

    def tokenize(self, text: str) -> list[int]:
        """Return the token ids of `text`, without special tokens."""
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
