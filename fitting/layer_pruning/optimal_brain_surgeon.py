"""Select the attention heads and FFN neurons to prune, by Optimal Brain Surgeon (Hassibi and Stork 1993).

The remaining weights compensate for the pruned ones by least squares.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from fitting.layer_pruning.dataset import Batch
from fitting.transformer_layers import TransformerLayers, compute_margins, compute_token_weights

DAMPING = 0.01
NEURONS_PER_STEP = 64


@dataclass(frozen=True, slots=True)
class PrunableLayer:
    """An attention-output or FFN-down layer, whose inputs are pruned."""

    name: str
    group_size: int
    """Number of inputs that are pruned together: the head size, or 1 for a neuron."""
    weight: Any
    """The last column is the bias."""
    input_moments: Any
    """Second moments of the inputs and a constant 1, with each token weighted by its squared gradient norm."""
    gradient_moments: Any
    """Second moments of the logits' gradient with respect to the layer's output."""


@dataclass(frozen=True, slots=True)
class PruningStep:
    layer_name: str
    kept_indices: Any
    saved_multiplications: int
    """Per token."""
    loss_increase: float


def collect_layer_statistics(model: TransformerLayers, batches: Iterable[Batch]) -> list[PrunableLayer]:
    """Estimate the input and gradient moments of each prunable layer on `batches`."""
    sublayers = {model.architecture.attention_output: model.head_size, model.architecture.ffn_down: 1}
    group_sizes = {prefix + name: size for prefix in model.prefixes for name, size in sublayers.items()}
    input_moments: dict[str, Any] = dict.fromkeys(group_sizes, 0)
    gradient_moments: dict[str, Any] = dict.fromkeys(group_sizes, 0)
    activations: dict[str, tuple[Any, Any]] = {}
    model.activations = activations
    for batch in batches:
        batch.states.requires_grad_()
        margins = compute_margins(model.compute_logits(batch.states, batch.attention_mask))
        weighted_margins = margins * compute_token_weights(batch.teacher_logits, batch.text_mask).sqrt()
        projection = (weighted_margins * torch.randn_like(margins).sign()).sum()
        gradients = torch.autograd.grad(projection, [activations[name][1] for name in group_sizes])
        for name, gradient in zip(group_sizes, gradients, strict=True):
            gradient = gradient[batch.attention_mask].float()
            x = torch.nn.functional.pad(activations[name][0].detach()[batch.attention_mask].float(), (0, 1), value=1)
            x *= gradient.norm(dim=1, keepdim=True)
            input_moments[name] += x.T @ x
            gradient_moments[name] += gradient.T @ gradient
    model.activations = None
    return [
        PrunableLayer(
            name,
            group_size,
            torch.cat([model.weights[f"{name}.weight"], model.weights[f"{name}.bias"][:, None]], dim=1).double(),
            _add_damping(input_moments[name]),
            _add_damping(gradient_moments[name] / gradient_moments[name].trace()),
        )
        for name, group_size in group_sizes.items()
    ]


def select_kept_inputs(layers: list[PrunableLayer], keep_ratio: float) -> dict[str, Any]:
    """Prune greedily until `keep_ratio` of the multiplications remain, and return each layer's kept input indices."""
    kept = {layer.name: torch.arange(layer.weight.shape[1] - 1) for layer in layers}
    excess = (1 - keep_ratio) * sum(_count_multiplications(layer, len(kept[layer.name])) for layer in layers)
    iterators = {layer.name: _iter_pruning_steps(layer) for layer in layers}
    next_steps = {name: next(iterator) for name, iterator in iterators.items()}
    while excess > 0:
        step = min(next_steps.values(), key=lambda step: step.loss_increase / step.saved_multiplications)
        kept[step.layer_name], excess = step.kept_indices, excess - step.saved_multiplications
        del next_steps[step.layer_name]
        if next_step := next(iterators[step.layer_name], None):
            next_steps[step.layer_name] = next_step
    return kept


def compute_correction(layer: PrunableLayer, kept_indices: Any, rank: int) -> tuple[Any, Any, Any]:
    """Return the new bias, and the two factors of the rank-`rank` weight update with the least squared error."""
    kept = torch.cat([kept_indices, torch.tensor([layer.weight.shape[1] - 1])])
    moments = layer.input_moments[kept][:, kept]
    update = torch.linalg.solve(moments, layer.input_moments[kept] @ layer.weight.T).T - layer.weight[:, kept]
    mean = moments[-1, :-1] / moments[-1, -1]
    left = torch.linalg.cholesky(layer.gradient_moments)
    right = torch.linalg.cholesky(moments[:-1, :-1] - torch.outer(mean, moments[-1, :-1]))
    basis = torch.linalg.svd(left.T @ update[:, :-1] @ right, full_matrices=False)[0][:, :rank]
    up, down = torch.linalg.solve(left.T, basis), basis.T @ left.T @ update[:, :-1]
    scale = (down.norm(dim=1) / up.norm(dim=0)).clamp(min=1e-12).sqrt()
    bias = layer.weight[:, -1] + update[:, -1] + (update[:, :-1] - up @ down) @ mean
    return bias.float(), (up * scale).float(), (down / scale[:, None]).float()


def _iter_pruning_steps(layer: PrunableLayer) -> Iterator[PruningStep]:
    """Repeatedly remove the input groups with the lowest saliency, while other inputs remain."""
    weight, inverse = layer.weight, torch.linalg.inv(layer.input_moments)
    kept = torch.arange(weight.shape[1] - 1)
    step_size = max(layer.group_size, NEURONS_PER_STEP)
    while len(kept) > step_size:
        groups = torch.arange(len(kept)).view(-1, layer.group_size)
        blocks, group_weights = inverse[groups[:, :, None], groups[:, None]], weight.T[groups]
        saliency = ((group_weights @ layer.gradient_moments) * torch.linalg.solve(blocks, group_weights)).sum((1, 2))
        pruned = groups[saliency.argsort()[: step_size // layer.group_size]].flatten()
        remaining = torch.arange(len(inverse))[~torch.isin(torch.arange(len(inverse)), pruned)]
        targets = torch.cat([inverse[pruned][:, remaining], weight.T[pruned]], dim=1)
        solution = torch.linalg.solve(inverse[pruned][:, pruned], targets)
        update, residual = solution[:, : len(remaining)], solution[:, len(remaining) :]
        loss_increase = float(((weight.T[pruned] @ layer.gradient_moments) * residual).sum())
        weight = weight[:, remaining] - weight[:, pruned] @ update
        inverse = inverse[remaining][:, remaining] - inverse[remaining][:, pruned] @ update
        kept = kept[remaining[:-1]]
        yield PruningStep(layer.name, kept, _count_multiplications(layer, step_size), loss_increase)


def _count_multiplications(layer: PrunableLayer, input_count: int) -> int:
    """A neuron has a row in two matrices. A head channel has a row in four, and attention costs about one more."""
    return input_count * len(layer.weight) * (2 if layer.group_size == 1 else 5)


def _add_damping(moments: Any) -> Any:
    return moments.double() + DAMPING * moments.diagonal().mean() * torch.eye(len(moments))
