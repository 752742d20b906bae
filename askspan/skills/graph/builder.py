"""Build a stored graph from files of triples."""

import json
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from askspan.errors import InputError
from askspan.skills.graph.names import hash_words, split_name
from askspan.skills.graph.store import FILE_NAME, FORMAT_VERSION, MAX_WEIGHT, WEIGHT_SCALE
from askspan.skills.graph.triples import Triple, read_triples
from askspan.system.atomic_write import write_atomically
from askspan.text.surrogates import replace_surrogates


@dataclass(frozen=True, slots=True)
class GraphSummary:
    """The number of distinct nodes, triples and relations in a graph, and the size of its file."""

    nodes: int
    edges: int
    relations: int
    bytes: int


class _Vocabulary(dict[str, int]):
    """Maps a name to its id, ignoring case, spacing and underscores. `names` holds each id's first spelling."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, name: str) -> int:
        spelling = " ".join(replace_surrogates(name).split())
        name_id = self[name] = self.setdefault(spelling.casefold().replace("_", " "), len(self.names))
        if name_id == len(self.names):
            self.names.append(spelling)
        return name_id


def build_graph(
    paths: str | Path | Iterable[str | Path], directory: str | Path, *, encoding: str | None = None
) -> GraphSummary:
    """Store the triples of the files at `paths` in `directory`, atomically replacing the graph that is there.

    `encoding` applies to files that are not Unicode. By default it is detected.
    """
    files = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)]
    return write_graph(chain.from_iterable(_require_triples(path, encoding) for path in files), directory)


def write_graph(triples: Iterable[Triple], directory: str | Path) -> GraphSummary:
    """Store `triples` in `directory`. A repeated triple keeps its greatest weight."""
    directory = Path(directory).expanduser()
    if directory.exists() and not directory.is_dir():
        raise InputError(f"The graph's location must be a directory, and {directory} is a file.")
    nodes, relations = _Vocabulary(), _Vocabulary()
    values = array("I")
    for head, relation, tail, weight in triples:
        values.extend((nodes[head], relations[relation], nodes[tail], round(min(weight, MAX_WEIGHT) * WEIGHT_SCALE)))
    if not values:
        raise InputError("A graph needs at least one triple.")
    arrays = _build_arrays(np.asarray(values).reshape(-1, 4), nodes.names, relations.names)
    directory.mkdir(parents=True, exist_ok=True)
    with write_atomically(directory / FILE_NAME) as temporary_path:
        byte_count = temporary_path.write_bytes(save(arrays, {"format": FORMAT_VERSION}))
    return GraphSummary(len(nodes.names), len(arrays["neighbors"]) // 2, len(relations.names), byte_count)


def _require_triples(path: Path, encoding: str | None) -> Iterable[Triple]:
    triples = read_triples(path, encoding)
    if (first := next(triples, None)) is None:
        raise InputError(f"{path} has no triples. Expected rows of head, relation and tail, as TSV, CSV or JSONL.")
    return chain([first], triples)


def _build_arrays(triples: NDArray[np.uint32], names: list[str], relation_names: list[str]) -> dict[str, NDArray[Any]]:
    """Return the arrays of the file. Their content does not depend on the order of `triples`."""
    hashes = np.fromiter((hash_words(split_name(name)) for name in names), np.uint64, len(names))
    name_order = np.array(sorted(range(len(names)), key=names.__getitem__))
    node_order = name_order[hashes[name_order].argsort(stable=True)]
    node_ids = node_order.argsort().astype(np.uint64)
    relation_ids = np.array(sorted(range(len(relation_names)), key=relation_names.__getitem__)).argsort()
    heads, tails, relations = node_ids[triples[:, 0]], node_ids[triples[:, 2]], 2 * relation_ids[triples[:, 1]]
    pairs = np.concat([heads << 32 | tails, tails << 32 | heads])
    relations, weights = _narrow(np.concat([relations, relations + 1])), np.tile(triples[:, 3].astype(np.uint8), 2)
    order = np.lexsort((weights, relations, pairs))
    pairs, relations, weights = pairs[order], relations[order], weights[order]
    is_last_duplicate = np.append((pairs[1:] != pairs[:-1]) | (relations[1:] != relations[:-1]), True)
    pairs, relations, weights = pairs[is_last_duplicate], relations[is_last_duplicate], weights[is_last_duplicate]
    encoded_names = [names[index].encode() for index in node_order.tolist()]
    return {
        "hashes": hashes[node_order],
        "offsets": _narrow(pairs.searchsorted(np.arange(len(names) + 1, dtype=np.uint64) << 32)),
        "neighbors": _narrow(pairs & 0xFFFFFFFF),
        "relations": relations,
        "weights": weights,
        "names": np.frombuffer(b"".join(encoded_names), np.uint8),
        "name_offsets": _narrow(np.cumsum([0, *map(len, encoded_names)])),
        "relation_names": np.frombuffer(json.dumps(sorted(relation_names)).encode(), np.uint8),
    }


def _narrow(values: NDArray[Any]) -> NDArray[Any]:
    """Cast non-negative integers to the smallest unsigned type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max())))
