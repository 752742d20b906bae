"""Train the graph attention network with torch."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch

from askspan.runtime.static_embedder import Array
from askspan.skills.graph.features import CONTEXT_RELATION_TYPE, EDGE_FEATURE_COUNT, NODE_FEATURE_COUNT
from askspan.skills.graph.network import LAYER_COUNT, Backend, EdgeSet, NetworkInput, Tensor, run_network

HIDDEN_SIZE = 32
EPOCH_COUNT, BATCH_SIZE = 5, 32
LEARNING_RATE, WEIGHT_DECAY = 6e-3, 0.05

TORCH_BACKEND = Backend(
    torch.exp,
    torch.tanh,
    torch.relu,
    lambda rows, indices: rows.index_select(0, indices),
    lambda values, indices, row_count: values.new_zeros(row_count, values.shape[1]).index_add(0, indices, values),
)


class Example(NamedTuple):
    inputs: NetworkInput
    option_count: int
    label: int


def train_network(examples: Sequence[Example]) -> dict[str, Array]:
    """Minimize the cross-entropy of a softmax over each example's options, and return the weights."""
    torch.manual_seed(0)
    weights, random = _initialize_weights(), Random(0)
    optimizer = torch.optim.AdamW(weights.values(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    starts = range(0, len(examples), BATCH_SIZE)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, EPOCH_COUNT * len(starts))
    for epoch in range(EPOCH_COUNT):
        shuffled, total_loss = random.sample(examples, len(examples)), 0.0
        for start in starts:
            loss = _compute_loss(weights, shuffled[start : start + BATCH_SIZE])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.step()
            scheduler.step()
            total_loss += loss.item()
        print(f"Epoch {epoch + 1}: loss {total_loss / len(starts):.3f}", flush=True)
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def _initialize_weights() -> dict[str, Tensor]:
    size = HIDDEN_SIZE
    shapes = {
        "input": (NODE_FEATURE_COUNT, size),
        **dict.fromkeys(("context", "hidden"), (size, size)),
        **dict.fromkeys(("source", "target", "message"), (LAYER_COUNT, size, size)),
        "relation": (LAYER_COUNT, CONTEXT_RELATION_TYPE + 1, size),
        "edge": (LAYER_COUNT, EDGE_FEATURE_COUNT, size),
        "attention": (LAYER_COUNT, size, 1),
        "output": (size, 1),
    }
    return {name: (torch.randn(shape) * (0.7 / shape[-2] ** 0.5)).requires_grad_() for name, shape in shapes.items()}


def _compute_loss(weights: dict[str, Tensor], batch: Sequence[Example]) -> Tensor:
    offsets = np.cumsum([0, *(len(example.inputs.contexts) for example in batch[:-1])])
    scores, _ = run_network(weights, _concatenate_inputs([example.inputs for example in batch], offsets), TORCH_BACKEND)
    option_counts = np.array([example.option_count for example in batch])
    columns = np.arange(option_counts.max())
    is_padding = columns >= option_counts[:, None]
    rows = torch.from_numpy(offsets[:, None] + columns * ~is_padding)
    logits = scores[:, 0][rows].masked_fill(torch.from_numpy(is_padding), -torch.inf)
    return torch.nn.functional.cross_entropy(logits, torch.tensor([example.label for example in batch]))


def _concatenate_inputs(inputs: Sequence[NetworkInput], offsets: Tensor) -> NetworkInput:
    """Return the disjoint union of `inputs` as torch tensors. `offsets` has the first row of each."""

    def concatenate(arrays: Sequence[Tensor], *, is_row_index: bool = False) -> Tensor:
        shifted = [array + offset for array, offset in zip(arrays, offsets, strict=True)] if is_row_index else arrays
        return torch.from_numpy(np.concat(shifted))

    node_features, contexts, layers = zip(*inputs, strict=True)
    edge_sets = []
    for layer in zip(*layers, strict=True):
        sources, targets, relation_types, features = zip(*layer, strict=True)
        endpoints = concatenate(sources, is_row_index=True), concatenate(targets, is_row_index=True)
        edge_sets.append(EdgeSet(*endpoints, concatenate(relation_types), concatenate(features)))
    return NetworkInput(concatenate(node_features), concatenate(contexts, is_row_index=True), tuple(edge_sets))
