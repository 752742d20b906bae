"""Packed batches: sequences end to end with no padding, which is the input of CUDA's fused attention kernels.

With a padding mask, ONNX Runtime runs attention unfused on GPUs after SM 89. `PackedMultiHeadAttention` runs
FlashAttention from SM 80 on, and a TensorRT or memory-efficient kernel on older GPUs.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The operator has no CPU kernel. This function defines it by padding, so that a CPU can run the same graph.
_CPU_ATTENTION = """
<domain: "askspan", opset_import: ["": 21, "com.microsoft": 1]>
PackedMultiHeadAttention <num_heads> (query, key, value, bias, token_offset, sequence_starts) => (output) {
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    last = Constant <value_ints = [-1]> ()
    max_index = Constant <value_ints = [2147483647]> ()
    starts = Slice (sequence_starts, zero, last)
    ends = Slice (sequence_starts, one, max_index)
    lengths = Sub (ends, starts)

    flat_offsets = Reshape (token_offset, last)
    token_count = Shape <end = 1> (query)
    token_offsets = Slice (flat_offsets, zero, token_count)
    ones = ConstantOfShape <value = int32[1] {1}> (token_count)
    axis = Constant <value_int = 0> ()
    token_indices = CumSum <exclusive = 1> (ones, axis)
    zeros = Sub (flat_offsets, flat_offsets)
    flat_sources = ScatterElements (zeros, token_offsets, token_indices)
    padded_shape = Shape (token_offset)
    sources = Reshape (flat_sources, padded_shape)

    queries = Gather (query, sources)
    keys = Gather (key, sources)
    values = Gather (value, sources)
    padded = com.microsoft.MultiHeadAttention <num_heads: int = @num_heads> (queries, keys, values, "", lengths)
    rows = Flatten <axis = 2> (padded)
    output = Gather (rows, token_offsets)
}
"""


def pack_sequences(sequences: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Concatenate each input of `sequences` into a batch of one, and add the inputs that describe the packing."""
    lengths = np.array([get_length(feeds) for feeds in sequences])
    is_token = np.arange(lengths.max()) < lengths[:, None]
    # The index of each token in the padded batch, followed by those of the padding.
    token_offset = np.concat([np.flatnonzero(is_token), np.flatnonzero(~is_token)], dtype=np.int32)
    return {name: np.concat([feeds[name] for feeds in sequences])[None] for name in sequences[0]} | {
        "positions": np.nonzero(is_token)[1].astype(np.int64),
        "token_offset": token_offset.reshape(is_token.shape),
        "sequence_starts": np.cumulative_sum(lengths, dtype=np.int32, include_initial=True),
    }


def unpack_output(output: NDArray[np.float32], sequence_starts: NDArray[np.int32]) -> list[NDArray[np.float32]]:
    """Split an output that has one row for each token, or one for each sequence."""
    (rows,) = output
    return np.split(rows, sequence_starts[1:-1] if len(rows) == sequence_starts[-1] else len(sequence_starts) - 1)


def get_length(feeds: Mapping[str, NDArray[Any]]) -> int:
    return len(next(iter(feeds.values())))


def convert_graph_for_cpu(path: Path) -> bytes:
    """Return the packed graph at `path` with a CPU definition of its attention. The weights stay in their file."""
    import onnx

    model, function = onnx.load(path, load_external_data=False), onnx.parser.parse_function(_CPU_ATTENTION)
    model.functions.append(function)
    model.opset_import.add(domain=function.domain, version=1)
    for node in model.graph.node:
        if node.op_type == function.name:
            node.domain = function.domain
    return bytes(model.SerializeToString())
