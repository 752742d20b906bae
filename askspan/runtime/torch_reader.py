"""Load a reader with torch, for gradients and training. Requires the torch extra."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForQuestionAnswering

from askspan.errors import ModelError
from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint, load_pretrained
from askspan.runtime.export import bert
from askspan.runtime.export.adapted_checkpoint import ADAPTER_PATH, AdaptedCheckpoint
from askspan.runtime.tokenizer import SpecialTokenTemplate, load_tokenizer
from askspan.types import Device


def has_bfloat16(device: str) -> bool:
    """Return whether `device` has native bfloat16 support."""
    return bool(torch.cuda.is_bf16_supported() if device == "cuda" else torch.cpu.get_capabilities().get("avx512_bf16"))


class TorchReader:
    """An extractive QA model in fp32. With `for_training`, a checkpoint that has no QA head gets a new one."""

    def __init__(self, name: str | None = None, device: Device = "auto", *, for_training: bool = False) -> None:
        checkpoint = Checkpoint(name or hub.READER)
        if checkpoint.config.get("is_encoder_decoder") or not (for_training or "qa_outputs.weight" in checkpoint):
            raise ModelError(f"{checkpoint.name} cannot be the reader: it must be a ...ForQuestionAnswering model.")
        if device == "cuda" and not torch.cuda.is_available():
            raise ModelError("device='cuda' was requested, but torch finds no GPU.")
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        self.tokenizer = load_tokenizer(checkpoint.directory)
        self.template = SpecialTokenTemplate(self.tokenizer, pair=True)
        self.max_content_tokens = bert.get_max_sequence_length(checkpoint) - self.template.special_token_count
        self._has_token_types = checkpoint.config.get("type_vocab_size", 0) > 1
        attention = None if for_training else "eager"  # Only eager returns attention weights.
        self.model = load_pretrained(AutoModelForQuestionAnswering, checkpoint.name, attn_implementation=attention)
        self.model.to(self.device).requires_grad_(for_training).train(for_training)

    def merge_adapter(self) -> None:
        """Load the default reader's adapted weights. The adapter's tagging heads are left out."""
        checkpoint, prefix = AdaptedCheckpoint([ADAPTER_PATH]), f"{self.model.base_model_prefix}."
        for name, weight in self.model.named_parameters():
            if "embeddings" not in name:
                weight.data = self.to_tensor(checkpoint[name.removeprefix(prefix)][: len(weight)])

    @property
    def embedding_table(self) -> NDArray[np.float32]:
        """The input embeddings, of shape (vocabulary size, hidden size)."""
        return np.asarray(self.model.get_input_embeddings().weight.detach().cpu())

    def run(self, types: NDArray[np.int64], inputs: Mapping[str, Any]) -> Any:
        """Run a forward pass on a batch. `types` is ignored if the model has no token type embeddings."""
        return self.model(**inputs, **({"token_type_ids": self.to_tensor(types)} if self._has_token_types else {}))

    def to_tensor(self, values: object) -> Any:
        return torch.as_tensor(values, device=self.device)
