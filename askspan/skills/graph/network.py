"""The graph attention network. One forward pass serves NumPy at inference and torch in training.

Messages start at an option's context node, which stands for the question and the option. They pass through the
question's nodes, the bridges and the option's nodes, and return to the context node, whose state gives the score.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

type Tensor = Any
"""A NumPy array or a torch tensor."""

WEIGHTS_PATH = Path(__file__).with_name("network.npz")
LAYER_COUNT = 3
_MAX_ATTENTION_LOGIT = 8.0


class EdgeSet(NamedTuple):
    """The edges of one layer. `sources` and `targets` are rows of the node features."""

    sources: Tensor
    targets: Tensor
    relation_types: Tensor
    features: Tensor


class NetworkInput(NamedTuple):
    node_features: Tensor
    contexts: Tensor
    """For each node, the row of its context node."""
    layers: tuple[EdgeSet, ...]
    """The edges into bridges, into option nodes and into context nodes."""


class Backend(NamedTuple):
    """The operations whose names differ between array libraries."""

    exp: Callable[[Tensor], Tensor]
    tanh: Callable[[Tensor], Tensor]
    relu: Callable[[Tensor], Tensor]
    gather: Callable[[Tensor, Tensor], Tensor]
    scatter_add: Callable[[Tensor, Tensor, int], Tensor]
    """Sums rows of values by their indices, into the given number of rows."""


def _scatter_add(values: Tensor, indices: Tensor, row_count: int) -> Tensor:
    sums = np.zeros((row_count, values.shape[1]), values.dtype)
    np.add.at(sums, indices, values)
    return sums


NUMPY_BACKEND = Backend(np.exp, np.tanh, lambda x: x.clip(0), lambda rows, indices: rows[indices], _scatter_add)


def run_network(
    weights: Mapping[str, Tensor], inputs: NetworkInput, backend: Backend = NUMPY_BACKEND
) -> tuple[Tensor, list[Tensor]]:
    """Return a score for each node, of which only the context nodes' are trained, and each layer's edge attention."""
    exp, tanh, relu, gather, scatter_add = backend
    states = relu(inputs.node_features @ weights["input"])
    states = states + gather(states @ weights["context"], inputs.contexts)
    attentions = []
    for layer, edges in enumerate(inputs.layers):
        hidden = relu(
            gather(states @ weights["source"][layer], edges.sources)
            + gather(states @ weights["target"][layer], edges.targets)
            + gather(weights["relation"][layer], edges.relation_types)
            + edges.features @ weights["edge"][layer]
        )
        # Bounded logits cannot overflow. The 1 is a null edge, so a node with only weak edges receives little.
        scores = exp(_MAX_ATTENTION_LOGIT * tanh(hidden @ weights["attention"][layer] / _MAX_ATTENTION_LOGIT))
        attention = scores / gather(1 + scatter_add(scores, edges.targets, len(states)), edges.targets)
        messages = scatter_add(attention * hidden, edges.targets, len(states))
        states = states + messages @ weights["message"][layer]
        attentions.append(attention[:, 0])
    return relu(states @ weights["hidden"]) @ weights["output"], attentions
