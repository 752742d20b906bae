"""A knowledge graph in one memory-mapped safetensors file, as adjacency lists in compressed sparse row form.

Nodes are numbered in the order of their `hash_words` values. Each triple is stored twice: under its head with the
relation id `2 * r`, and under its tail with the inverse relation id `2 * r + 1`.
"""

import json
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from askspan.errors import StoreError
from askspan.skills.graph.names import hash_words
from askspan.skills.outputs import Edge

FILE_NAME = "graph.safetensors"
FORMAT_VERSION = "1"
MAX_WEIGHT, WEIGHT_SCALE = 2.55, 100
"""A weight is stored in one byte, in hundredths. Greater weights are clipped."""

type Indices = NDArray[np.int64]

_DTYPES = {"U8": "u1", "U16": "<u2", "U32": "<u4", "U64": "<u8"}


class Adjacency(NamedTuple):
    """Parallel arrays, with one entry for each edge of some nodes."""

    nodes: Indices
    neighbors: Indices
    relations: Indices
    weights: NDArray[np.float32]

    def select(self, rows: NDArray[Any]) -> Adjacency:
        return Adjacency(self.nodes[rows], self.neighbors[rows], self.relations[rows], self.weights[rows])

    def iter_edges(self) -> Iterator[tuple[int, int, int, float]]:
        nodes, neighbors, relations, weights = (column.tolist() for column in self)
        return zip(nodes, neighbors, relations, weights, strict=True)


class KnowledgeGraph:
    """Read-only and thread-safe. Opening reads only the header, and processes share the mapped pages."""

    def __init__(self, directory: str | Path) -> None:
        path = Path(directory).expanduser() / FILE_NAME
        if not path.is_file():
            raise StoreError(f"There is no graph in {directory}. Run: askspan graph build FILE --graph {directory}")
        try:
            arrays = _map_arrays(path)
            self._hashes, self._offsets, self._neighbors = arrays["hashes"], arrays["offsets"], arrays["neighbors"]
            self._relations, self._weights = arrays["relations"], arrays["weights"]
            self._names, self._name_offsets = arrays["names"], arrays["name_offsets"]
            self.relation_names: list[str] = json.loads(arrays["relation_names"].tobytes())
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{path} is corrupt or truncated. Build the graph again.") from error
        self.edge_count = len(self._neighbors) // 2

    def find_nodes(self, words: Sequence[str]) -> range:
        """Return the nodes whose names equal `words`, up to inflection."""
        key = np.uint64(hash_words(words))
        return range(self._hashes.searchsorted(key), self._hashes.searchsorted(key, "right"))

    def get_name(self, node: int) -> str:
        return self._names[self._name_offsets[node] : self._name_offsets[node + 1]].tobytes().decode()

    def get_degrees(self, nodes: Indices) -> Indices:
        return np.asarray(self._offsets[nodes + 1] - self._offsets[nodes], np.int64)

    def get_adjacency(self, nodes: Indices) -> Adjacency:
        """Return the edges of `nodes` in both directions."""
        degrees = self.get_degrees(nodes)
        rows = expand_ranges(self._offsets[nodes].astype(np.int64), degrees)
        neighbors, relations = self._neighbors[rows].astype(np.int64), self._relations[rows].astype(np.int64)
        return Adjacency(nodes.repeat(degrees), neighbors, relations, self._weights[rows] / np.float32(WEIGHT_SCALE))

    def get_edge(self, node: int, relation: int, neighbor: int) -> Edge:
        """Return the triple of an adjacency entry, in its original direction."""
        head, tail = (neighbor, node) if relation % 2 else (node, neighbor)
        return Edge(self.get_name(head), self.relation_names[relation // 2], self.get_name(tail))


def expand_ranges(starts: Indices, lengths: Indices) -> Indices:
    """Concatenate the integer ranges that have the given `starts` and `lengths`."""
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def _map_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Map the arrays of a safetensors file. The library's NumPy loader would copy them into memory."""
    with path.open("rb") as file:
        buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data_start = 8 + int.from_bytes(buffer[:8], "little")
    header = dict(json.loads(buffer[8:data_start]))
    if (version := header.pop("__metadata__")["format"]) != FORMAT_VERSION:
        raise StoreError(f"{path} has format {version}, and this release reads format {FORMAT_VERSION}.")
    return {
        name: np.frombuffer(buffer, _DTYPES[entry["dtype"]], entry["shape"][0], data_start + entry["data_offsets"][0])
        for name, entry in header.items()
    }
