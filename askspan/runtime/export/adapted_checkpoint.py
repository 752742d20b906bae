"""The default reader's public weights with the low-rank updates that ship in this directory merged in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export import bert

ADAPTER_PATH = Path(__file__).with_name("adapter-tinyroberta-squad2.npz")
"""Two factors for each linear layer above the lower layers, and a head with four outputs."""
PRUNED_LAYERS_PATH = Path(__file__).with_name("pruned-layers-tinyroberta-squad2.npz")
"""Each pruned layer's kept input indices and the factors of its correction, and new biases and norm weights."""
PRUNED_ADAPTED_LAYERS_PATH = Path(__file__).with_name("pruned-adapted-layers-tinyroberta-squad2.npz")
UPDATES_BY_GRAPH = {
    "slim": [PRUNED_LAYERS_PATH],
    "top-adapted": [ADAPTER_PATH],
    "slim-adapted": [ADAPTER_PATH, PRUNED_ADAPTED_LAYERS_PATH],
}


class AdaptedCheckpoint(Checkpoint):
    """The default reader with the updates in `paths` applied in order."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(hub.READER)
        self._overrides: dict[str, NDArray[np.float32]] = {}
        for path in paths:
            self._apply_update(path)

    def __getitem__(self, key: str) -> NDArray[np.float32]:
        return self._overrides[key] if key in self._overrides else super().__getitem__(key)

    def _apply_update(self, path: Path) -> None:
        """Prune the layers that `path` has indices for, add each product of factors, and replace the other tensors."""
        spec, overrides = bert.ARCHITECTURES[self.config["model_type"]], self._overrides
        with np.load(path) as arrays:
            for layer in (key.removesuffix(".up") for key in arrays if key.endswith(".up")):
                weight = self[f"{layer}.weight"]
                if (kept_indices := arrays.get(f"{layer}.kept")) is not None:
                    weight = weight[:, kept_indices]
                    for upstream in get_upstream_layers(spec, layer):
                        overrides[f"{upstream}.weight"] = self[f"{upstream}.weight"][kept_indices]
                delta = np.matmul(arrays[f"{layer}.up"], arrays[f"{layer}.down"], dtype=np.float32)
                overrides[f"{layer}.weight"] = weight + delta
            overrides |= {key: arrays[key].astype(np.float32) for key in arrays if key in self}


def get_upstream_layers(spec: bert.ArchitectureSpec, name: str) -> list[str]:
    """Return the layers whose outputs are pruned together with the inputs of layer `name`."""
    if name.endswith(spec.attention_output):
        return [name.removesuffix(spec.attention_output) + projection for projection in spec.projections]
    return [name.removesuffix(spec.ffn_down) + spec.ffn_up]
