"""Build ONNX graphs of BERT-family models directly from their weights."""

from dataclasses import dataclass

import numpy as np

from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export.graph import MICROSOFT, ActivationAbsMax, GraphBuilder

MAX_SEQUENCE_LENGTH = 512
OUTLIER_CHANNEL_RATIO = 25


@dataclass(frozen=True, slots=True)
class ArchitectureSpec:
    """An architecture's weight names and its differences from BERT."""

    layer: str = "encoder.layer"
    projections: tuple[str, str, str] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    ffn_up: str = "intermediate.dense"
    ffn_down: str = "output.dense"
    output_norm: str = "output.LayerNorm"
    classifier: tuple[str, str, str] = ("pooler.dense", "Tanh", "classifier")
    positions_follow_padding: bool = False


_ROBERTA_HEAD = ("classifier.dense", "Tanh", "classifier.out_proj")
_ROBERTA = ArchitectureSpec(classifier=_ROBERTA_HEAD, positions_follow_padding=True)
ARCHITECTURES = {
    "bert": ArchitectureSpec(),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "electra": ArchitectureSpec(classifier=("classifier.dense", "Gelu", "classifier.out_proj")),
    "distilbert": ArchitectureSpec(
        layer="transformer.layer",
        projections=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        attention_output="attention.out_lin",
        attention_norm="sa_layer_norm",
        ffn_up="ffn.lin1",
        ffn_down="ffn.lin2",
        output_norm="output_layer_norm",
        classifier=("pre_classifier", "Relu", "classifier"),
    ),
}


def is_supported(checkpoint: Checkpoint) -> bool:
    """Return whether `BertGraphBuilder` can build this checkpoint."""
    config = checkpoint.config
    return (
        config.get("model_type") in ARCHITECTURES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def get_layer_count(checkpoint: Checkpoint) -> int:
    return int(checkpoint.config.get("num_hidden_layers") or checkpoint.config["n_layers"])


def _get_position_offset(checkpoint: Checkpoint) -> int:
    spec = ARCHITECTURES.get(checkpoint.config.get("model_type", ""))
    return int(checkpoint.config.get("pad_token_id", 1)) + 1 if spec and spec.positions_follow_padding else 0


def get_max_sequence_length(checkpoint: Checkpoint) -> int:
    position_count = checkpoint.config.get("max_position_embeddings", MAX_SEQUENCE_LENGTH)
    return min(MAX_SEQUENCE_LENGTH, int(position_count) - _get_position_offset(checkpoint))


def select_layers_to_smooth(checkpoint: Checkpoint, abs_max: ActivationAbsMax) -> ActivationAbsMax:
    """Select for SmoothQuant the layers that follow a LayerNorm, and any other with an outlier input channel."""
    spec = ARCHITECTURES[checkpoint.config["model_type"]]
    return {
        name: maxima
        for name, maxima in abs_max.items()
        if not name.endswith((spec.attention_output, spec.ffn_down))
        or maxima.max() > OUTLIER_CHANNEL_RATIO * np.median(maxima)
    }


class BertGraphBuilder:
    """Add a model's layers to a graph. An fp16 graph takes a packed batch, and any other one sequence."""

    def __init__(self, checkpoint: Checkpoint, graph: GraphBuilder) -> None:
        self._weights = checkpoint
        self._graph = graph
        self._spec = ARCHITECTURES[checkpoint.config["model_type"]]
        self._is_packed = graph.precision == "fp16"
        if self._is_packed:
            self._token_offset = graph.add_input("token_offset", np.int32, ["sequences", "max_length"])
            self._sequence_starts = graph.add_input("sequence_starts", np.int32, ["boundaries"])

    def add_embeddings(self) -> str:
        graph, weights = self._graph, self._weights
        ids, types = (graph.add_input(name, np.int64, ["batch", "length"]) for name in ("ids", "types"))
        positions = weights["embeddings.position_embeddings.weight"][_get_position_offset(weights) :]
        if self._is_packed:
            x = graph.op("Gather", graph.constant(positions), graph.add_input("positions", np.int64, ["length"]))
        else:
            length = graph.op("Shape", ids, start=1)
            x = graph.op("Slice", graph.constant(positions), graph.constant([0], np.int64), length)
        x = graph.op("Add", graph.add_embedding(weights["embeddings.word_embeddings.weight"], ids), x)
        if (type_table := "embeddings.token_type_embeddings.weight") in weights:
            x = graph.op("Add", x, graph.op("Gather", graph.constant(weights[type_table]), types))
        x = self._add_norm(x, "embeddings.LayerNorm")
        return self._add_linear(x, "embeddings_project") if "embeddings_project.weight" in weights else x

    def add_layers(self, x: str, indices: range) -> str:
        for index in indices:
            prefix = f"{self._spec.layer}.{index}."
            x = self._add_output_layers(x, prefix, self._add_self_attention(x, prefix))
        return x

    def add_classifier(self, x: str) -> str:
        """Add the last layer and the classification head, computed for the [CLS] token only."""
        graph, prefix = self._graph, f"{self._spec.layer}.{get_layer_count(self._weights) - 1}."
        if self._is_packed:  # Packed attention needs a query for every token.
            starts = graph.op("Slice", self._sequence_starts, *(graph.constant([i], np.int64) for i in (0, -1)))
            cls_state = graph.op("Gather", x, starts, axis=1)
            attention = graph.op("Gather", self._add_self_attention(x, prefix), starts, axis=1)
        else:
            query, *key_and_value = (prefix + name for name in self._spec.projections)
            cls_state = graph.op("Gather", x, graph.constant([0], np.int64), axis=1)
            keys, values = graph.ops("Split", self._add_linear(x, *key_and_value), outputs=2, axis=2, num_outputs=2)
            attention = self._add_attention(prefix, self._add_linear(cls_state, query), keys, values)
        cls_state = self._add_output_layers(cls_state, prefix, attention)
        dense, activation, classifier = self._spec.classifier
        pooled = graph.op(activation, self._add_linear(cls_state, dense, quantize=False))
        return self._add_linear(pooled, classifier, quantize=False)

    def _add_self_attention(self, x: str, prefix: str) -> str:
        qkv = self._add_linear(x, *(prefix + name for name in self._spec.projections))
        return self._add_attention(prefix, *self._graph.ops("Split", qkv, outputs=3, axis=2, num_outputs=3))

    def _add_attention(self, prefix: str, *qkv: str) -> str:
        graph, config = self._graph, self._weights.config
        hidden_size, inner_size = self._weights[f"{prefix}{self._spec.attention_output}.weight"].shape
        # A pruned layer has a smaller inner size, and so fewer heads.
        head_count = (config.get("num_attention_heads") or config["n_heads"]) * inner_size // hidden_size
        if not self._is_packed:
            return graph.op("MultiHeadAttention", *qkv, num_heads=head_count, domain=MICROSOFT)
        # Separate inputs select FlashAttention at every length, which one stacked input does not.
        batch_axis = graph.constant([0], np.int64)
        inputs = [*(graph.op("Squeeze", x, batch_axis) for x in qkv), "", self._token_offset, self._sequence_starts]
        output = graph.op("PackedMultiHeadAttention", *inputs, num_heads=head_count, domain=MICROSOFT)
        return graph.op("Unsqueeze", output, batch_axis)

    def _add_output_layers(self, x: str, prefix: str, attention: str) -> str:
        """Add the rest of a layer: the projection of `attention`, and the feed-forward network."""
        graph, spec = self._graph, self._spec
        y = self._add_linear(attention, prefix + spec.attention_output)
        x = self._add_norm(graph.op("Add", y, x), prefix + spec.attention_norm)
        y = self._add_linear(graph.op("Gelu", self._add_linear(x, prefix + spec.ffn_up)), prefix + spec.ffn_down)
        return self._add_norm(graph.op("Add", y, x), prefix + spec.output_norm)

    def _add_linear(self, x: str, *names: str, quantize: bool = True) -> str:
        """Fuse the named layers into one matrix multiplication, with their outputs concatenated."""
        weight, bias = (np.concat([self._weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
        return self._graph.add_linear(x, weight, bias, name=names[0], quantize=quantize)

    def _add_norm(self, x: str, name: str) -> str:
        scale, bias = (self._graph.constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        epsilon = self._weights.config.get("layer_norm_eps", 1e-12)
        return self._graph.op("LayerNormalization", x, scale, bias, epsilon=epsilon)
