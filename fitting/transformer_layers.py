"""A reader's layers in torch, over plain weight tensors that can be pruned or given low-rank updates."""

from typing import Any

import torch
from torch.nn import functional

from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export import bert
from askspan.runtime.torch_reader import has_bfloat16


class TransformerLayers:
    """The layers at `layer_indices`, and the output head."""

    def __init__(self, checkpoint: Checkpoint, layer_indices: range, device: str = "cpu") -> None:
        config = checkpoint.config
        self.architecture, self.device = bert.ARCHITECTURES[config["model_type"]], device
        self.head_size = config["hidden_size"] // config["num_attention_heads"]
        self.prefixes = [f"{self.architecture.layer}.{index}." for index in layer_indices]
        names = [name for name in checkpoint if name.startswith((*self.prefixes, "qa_outputs."))]
        self.weights: dict[str, Any] = {name: torch.tensor(checkpoint[name], device=device) for name in names}
        self.low_rank_factors: dict[str, tuple[Any, Any]] = {}
        """By linear layer. The product of the two factors is added to the layer's weight."""
        self.activations: dict[str, tuple[Any, Any]] | None = None
        """If not None, a forward pass records the input and output of each linear layer here."""
        self._epsilon = config["layer_norm_eps"]

    def compute_states(self, x: Any, attention_mask: Any) -> Any:
        spec, mask = self.architecture, attention_mask[:, None, None]
        with torch.autocast(self.device, torch.bfloat16, has_bfloat16(self.device)):
            for prefix in self.prefixes:
                projections = (self._apply_linear(x, prefix + name) for name in spec.projections)
                heads = [projection.unflatten(2, (-1, self.head_size)).transpose(1, 2) for projection in projections]
                attention = functional.scaled_dot_product_attention(*heads, attn_mask=mask).transpose(1, 2).flatten(2)
                x = x + self._apply_linear(attention, prefix + spec.attention_output)
                x = self._apply_layer_norm(x, prefix + spec.attention_norm)
                intermediate = functional.gelu(self._apply_linear(x, prefix + spec.ffn_up))
                x = x + self._apply_linear(intermediate, prefix + spec.ffn_down)
                x = self._apply_layer_norm(x, prefix + spec.output_norm)
        return x

    def compute_logits(self, x: Any, attention_mask: Any) -> Any:
        return self._apply_linear(self.compute_states(x, attention_mask), "qa_outputs")

    def _apply_linear(self, x: Any, name: str) -> Any:
        output = functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        if name in self.low_rank_factors:
            up, down = self.low_rank_factors[name]
            output = output + functional.linear(functional.linear(x, down), up)
        if self.activations is not None:
            self.activations[name] = x, output
        return output

    def _apply_layer_norm(self, x: Any, name: str) -> Any:
        scale, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(x, x.shape[-1:], scale, bias, self._epsilon)


def compute_margins(logits: Any) -> Any:
    """Subtract the null-answer logits, which are those of the first token, from the start and end logits."""
    return logits[..., :2] - logits[:, :1, :2]


def compute_distillation_loss(logits: Any, teacher_logits: Any, text_mask: Any) -> Any:
    """Return each example's KL divergence from the teacher plus its error in the margins, which the verifier uses."""
    student, teacher = compute_margins(logits), compute_margins(teacher_logits)
    errors = functional.smooth_l1_loss(student, teacher, reduction="none")
    errors = errors * compute_token_weights(teacher_logits, text_mask)
    student, teacher = (x.masked_fill(~text_mask[..., None], -1e4).log_softmax(1) for x in (student, teacher))
    return (teacher.exp() * (teacher - student) + errors / 2).sum((1, 2))


def compute_token_weights(teacher_logits: Any, text_mask: Any, temperature: float = 3.0) -> Any:
    """Weight each start and end logit, mostly by the teacher's probability. Each column sums to 1 over the text."""
    mask = text_mask[..., None]
    probabilities = (teacher_logits[..., :2] / temperature).masked_fill(~mask, -1e4).softmax(1)
    return 0.8 * probabilities + 0.2 * mask / mask.sum(1, keepdim=True)
