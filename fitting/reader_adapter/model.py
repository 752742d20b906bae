"""The reader with trainable low-rank factors in its upper layers, and its loss."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import torch
from torch.nn import functional

from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export import bert
from askspan.runtime.export.convert import LOWER_LAYER_COUNT
from fitting.reader_adapter.examples import UNLABELLED, EncodedExample
from fitting.transformer_layers import TransformerLayers, compute_distillation_loss

RANK = 16
TAG_LOSS_WEIGHTS = (1.0, 8.0)
"""Of the evidence head and the list item head, whose positive tokens are rare."""
DISTILLATION_WEIGHT = 1.0


class AdapterModel:
    """The lower layers stay frozen, since the sentence pruner and the aligner were fitted on their output."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._device, self._config = device, checkpoint.config
        names = [name for name in checkpoint if name.startswith("embeddings.")]
        self._embeddings = {n.removeprefix("embeddings."): torch.tensor(checkpoint[n], device=device) for n in names}
        self._lower = TransformerLayers(checkpoint, range(LOWER_LAYER_COUNT), device)
        self._teacher = TransformerLayers(
            checkpoint, range(LOWER_LAYER_COUNT, bert.get_layer_count(checkpoint)), device
        )
        self._upper = upper = copy(self._teacher)
        upper.weights, upper.low_rank_factors = dict(upper.weights), {}
        self.parameters: dict[str, Any] = {
            "qa_outputs.weight": functional.pad(upper.weights["qa_outputs.weight"], (0, 0, 0, 2)),
            "qa_outputs.bias": functional.pad(upper.weights["qa_outputs.bias"], (0, 2), value=-1.0),
        }
        """By name in the adapter file."""
        upper.weights |= self.parameters
        for key, weight in self._teacher.weights.items():
            if weight.ndim == 2 and key not in self.parameters:
                name, (output_size, input_size) = key.removesuffix(".weight"), weight.shape
                up = torch.zeros(output_size, RANK, device=device)
                down = torch.randn(RANK, input_size, device=device) / input_size**0.5
                upper.low_rank_factors[name] = up, down
                self.parameters |= {f"{name}.up": up, f"{name}.down": down}
        for parameter in self.parameters.values():
            parameter.requires_grad_()

    def compute_losses(self, examples: Sequence[EncodedExample]) -> Any:
        """Return each example's loss."""
        ids = self._pad((example.ids for example in examples), self._config["pad_token_id"])
        text_mask = self._pad((example.text_mask for example in examples), 0)
        tags = self._pad((example.tags for example in examples), UNLABELLED)
        boundaries = torch.tensor([example.boundaries for example in examples], device=self._device)
        attention_mask = ids != self._config["pad_token_id"]
        states = self._lower.compute_states(self._embed(ids), attention_mask)
        logits = self._upper.compute_logits(states, attention_mask)
        is_allowed = text_mask.index_fill(1, ids.new_zeros(1), True)[..., None]
        span_logits = logits[..., :2].masked_fill(~is_allowed, -1e4)
        losses = functional.cross_entropy(span_logits, boundaries, reduction="none").mean(1)
        errors = functional.binary_cross_entropy_with_logits(logits[..., 2:], tags.clamp(0).float(), reduction="none")
        errors = (errors * (tags != UNLABELLED)).sum(1) / text_mask.sum(1, keepdim=True).clamp(40)
        losses = losses + errors @ errors.new_tensor(TAG_LOSS_WEIGHTS)
        if rows := [index for index, example in enumerate(examples) if example.is_distilled]:
            teacher_logits = self._teacher.compute_logits(states[rows], attention_mask[rows])
            distillation = compute_distillation_loss(logits[rows], teacher_logits, text_mask[rows])
            losses = losses.index_add(0, ids.new_tensor(rows), DISTILLATION_WEIGHT * distillation)
        return losses

    def _embed(self, ids: Any) -> Any:
        weights, first_position = self._embeddings, self._config["pad_token_id"] + 1
        x = weights["word_embeddings.weight"][ids] + weights["token_type_embeddings.weight"][0]
        x = x + weights["position_embeddings.weight"][first_position:][: ids.shape[1]]
        norm = weights["LayerNorm.weight"], weights["LayerNorm.bias"]
        return functional.layer_norm(x, x.shape[-1:], *norm, self._config["layer_norm_eps"])

    def _pad(self, arrays: Iterable[Any], value: int) -> Any:
        tensors = [torch.as_tensor(array) for array in arrays]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value).to(self._device)
