"""Build T5's ONNX graphs directly from its weights. They have batch size 1."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askspan.errors import ModelError
from askspan.runtime import tokenizer
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export.graph import MICROSOFT, GraphBuilder
from askspan.types import Precision

_ACTIVATIONS = ("relu", "gated-gelu")
_MASK_BIAS = -1e9
_BLOCK_SIZE = 128


def convert_t5_checkpoint(name: str, precision: Precision, directory: Path) -> None:
    """Write encoder.onnx, decoder.onnx, head.onnx, tokenizer.json and model.json to `directory`."""
    checkpoint = Checkpoint(name)
    config = checkpoint.config
    if config.get("model_type") not in ("t5", "mt5") or "decoder.final_layer_norm.weight" not in checkpoint:
        architecture = ", ".join(config.get("architectures") or [config.get("model_type", "unknown")])
        raise ModelError(f"{name} is a {architecture}, and must be a T5ForConditionalGeneration model.")
    if (activation := config.get("feed_forward_proj", "relu")) not in _ACTIVATIONS:
        raise ModelError(f"{name} uses {activation} layers, and askspan builds only {' and '.join(_ACTIVATIONS)}.")
    tokenizer.load_tokenizer(checkpoint.directory).save(str(directory / "tokenizer.json"), pretty=False)
    T5GraphBuilder(checkpoint, "encoder", precision).build_encoder().save(directory / "encoder.onnx")
    T5GraphBuilder(checkpoint, "decoder", precision).build_decoder().save(directory / "decoder.onnx")
    T5GraphBuilder(checkpoint, "decoder", precision).build_head().save(directory / "head.onnx")
    metadata = {
        "cache_shape": _get_cache_shape(config, 0),
        "buckets": config.get("relative_attention_num_buckets", 32),
        "farthest": config.get("relative_attention_max_distance", 128),
        "start": config.get("decoder_start_token_id", 0),
        "end": config.get("eos_token_id", 1),
    }
    (directory / "model.json").write_text(json.dumps(metadata))


def _get_cache_shape(config: dict[str, Any], length: int | str) -> list[int | str]:
    """Return the shape of the decoder's self-attention cache, which has each layer's keys and then its values."""
    return [2 * _get_decoder_layer_count(config), length, config["num_heads"] * config["d_kv"]]


def _get_decoder_layer_count(config: dict[str, Any]) -> int:
    return int(config.get("num_decoder_layers") or config["num_layers"])


def _get_lm_head(checkpoint: Checkpoint) -> NDArray[np.float32]:
    """Return the output projection. T5 1.0 ties it to the input embeddings and scales it by d_model ** -0.5."""
    config = checkpoint.config
    weight = checkpoint["lm_head.weight" if "lm_head.weight" in checkpoint else "shared.weight"]
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", config["model_type"] == "t5"))
    return weight * np.float32(config["d_model"] ** -0.5 if scaled else 1)


class T5GraphBuilder:
    """Build the encoder or decoder. Input `buckets` is each token pair's relative position bucket; -1 masks a pair."""

    def __init__(self, checkpoint: Checkpoint, stack: str, precision: Precision) -> None:
        self._weights, self._config = checkpoint, checkpoint.config
        self._stack = stack
        self._graph = GraphBuilder(precision)
        self._cache_entries: list[str] = []

    def build_encoder(self) -> GraphBuilder:
        self._graph.add_output("states", self._add_layers(self._config["num_layers"], None))
        return self._graph

    def build_decoder(self) -> GraphBuilder:
        """Build a decoder that computes logits only for the token ids in its `wanted` input, not the vocabulary.

        `cache` has the keys and values of the tokens before `ids`, and `cache_entries` has those of `ids`.
        """
        graph, config = self._graph, self._config
        encoder_states = graph.add_input("memory", np.float32, [1, "read", config["d_model"]])
        graph.add_input("cache", np.float32, _get_cache_shape(config, "cached"))
        states = self._add_layers(_get_decoder_layer_count(config), encoder_states)
        graph.add_output("states", states)
        graph.add_output("cache_entries", graph.op("Concat", *self._cache_entries, axis=0))
        rows = graph.add_embedding(_get_lm_head(self._weights), graph.add_input("wanted", np.int64, ["wanted"]))
        graph.add_output("logits", graph.op("MatMul", states, graph.op("Transpose", rows)))
        return graph

    def build_head(self) -> GraphBuilder:
        """Map the decoder's `states` to logits over the whole vocabulary."""
        states = self._graph.add_input("states", np.float32, [1, "length", self._config["d_model"]])
        self._graph.add_output("logits", self._add_blockwise_product(states, _get_lm_head(self._weights)))
        return self._graph

    def _add_layers(self, layer_count: int, encoder_states: str | None) -> str:
        graph, weights, stack = self._graph, self._weights, self._stack
        x = graph.add_embedding(weights["shared.weight"], graph.add_input("ids", np.int64, [1, "length"]))
        bias_table = weights[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"].T
        bias_table = np.pad(bias_table, ((0, 0), (0, 1)), constant_values=_MASK_BIAS)
        buckets = graph.add_input("buckets", np.int64, ["length", "key_length"])
        bias = graph.op("Gather", graph.constant(bias_table[None]), buckets, axis=2)
        for index in range(layer_count):
            prefix = f"{stack}.block.{index}.layer."
            x = graph.op("Add", x, self._add_self_attention(x, bias, prefix + "0."))
            if encoder_states:
                x = graph.op("Add", x, self._add_cross_attention(x, encoder_states, prefix + "1."))
            x = graph.op("Add", x, self._add_ffn(x, prefix + ("2." if encoder_states else "1.")))
        return self._add_norm(x, f"{stack}.final_")

    def _add_self_attention(self, x: str, bias: str, prefix: str) -> str:
        graph, head_count = self._graph, self._config["num_heads"]
        x = self._add_linear(self._add_norm(x, prefix), *(f"{prefix}SelfAttention.{part}" for part in "qkv"))
        qkv = graph.ops("Split", x, outputs=3, axis=2, num_outputs=3)
        if self._stack == "decoder":
            qkv[1:] = map(self._prepend_cache, qkv[1:])
        x = graph.op("MultiHeadAttention", *qkv, "", "", bias, num_heads=head_count, scale=1.0, domain=MICROSOFT)
        return self._add_linear(x, prefix + "SelfAttention.o")

    def _prepend_cache(self, x: str) -> str:
        graph = self._graph
        cached = graph.op("Gather", "cache", graph.constant([len(self._cache_entries)], np.int64))
        self._cache_entries.append(x)
        return graph.op("Concat", cached, x, axis=1)

    def _add_cross_attention(self, x: str, encoder_states: str, prefix: str) -> str:
        """Compute (Q Wk) E' and (A E) Wv', which projects the few queries instead of the many encoder states E."""
        graph, heads, d_kv, d_model = self._graph, *(self._config[key] for key in ("num_heads", "d_kv", "d_model"))
        keys, values = (self._weights[f"{prefix}EncDecAttention.{part}.weight"] for part in "kv")
        x = self._add_linear(self._add_norm(x, prefix), prefix + "EncDecAttention.q")
        x = graph.op("Transpose", self._reshape(x, -1, heads, d_kv), perm=[1, 0, 2])
        x = self._reshape(graph.op("MatMul", x, graph.constant(keys.reshape(heads, d_kv, d_model))), 1, -1, d_model)
        attention = graph.op("Softmax", graph.op("FusedMatMul", x, encoder_states, transB=1, domain=MICROSOFT))
        x = self._reshape(graph.op("MatMul", attention, encoder_states), heads, -1, d_model)
        x = graph.op("MatMul", x, graph.constant(values.reshape(heads, d_kv, d_model).mT))
        x = self._reshape(graph.op("Transpose", x, perm=[1, 0, 2]), 1, -1, heads * d_kv)
        return self._add_linear(x, prefix + "EncDecAttention.o")

    def _add_ffn(self, x: str, prefix: str) -> str:
        graph, dense = self._graph, prefix + "DenseReluDense."
        x = self._add_norm(x, prefix)
        if self._config.get("feed_forward_proj") == "gated-gelu":
            fused = self._add_per_token_linear(x, dense + "wi_0", dense + "wi_1")
            gate, hidden = graph.ops("Split", fused, outputs=2, axis=2, num_outputs=2)
            hidden = graph.op("Mul", graph.op("Gelu", gate, approximate="tanh"), hidden)
        else:
            hidden = graph.op("Relu", self._add_per_token_linear(x, dense + "wi"))
        if self._stack == "decoder":
            return self._add_blockwise_product(hidden, self._weights[dense + "wo.weight"])
        return self._add_per_token_linear(hidden, dense + "wo")

    def _add_linear(self, x: str, *names: str) -> str:
        return self._graph.add_linear(x, np.concat([self._weights[f"{name}.weight"] for name in names]))

    def _add_per_token_linear(self, x: str, *names: str) -> str:
        """Rescale each token before int8: with outliers 10,000 times larger, a per-tensor scale zeroes the rest."""
        graph = self._graph
        if graph.precision != "int8":
            return self._add_linear(x, *names)
        abs_max = graph.op("ReduceMax", graph.op("Abs", x), graph.constant([2], np.int64))
        abs_max = graph.op("Add", abs_max, graph.constant(1e-12))
        return graph.op("Mul", self._add_linear(graph.op("Mul", x, graph.op("Reciprocal", abs_max)), *names), abs_max)

    def _add_blockwise_product(self, x: str, weight: NDArray[np.float32]) -> str:
        """Quantize each block of channels separately. This is slow, so only the layers with most error use it."""
        graph = self._graph
        if graph.precision != "int8":
            return graph.add_linear(x, weight)
        rows, columns = weight.shape
        blocks = np.pad(weight, ((0, 0), (0, -columns % _BLOCK_SIZE))).reshape(rows, -1, _BLOCK_SIZE)
        scales = np.abs(blocks).max(axis=2).clip(1e-12) / 127
        initializers = graph.constant(np.rint(blocks / scales[..., None]) + 128, np.uint8), graph.constant(scales)
        layout = {"K": columns, "N": rows, "bits": 8, "block_size": _BLOCK_SIZE}
        return graph.op("MatMulNBits", x, *initializers, **layout, accuracy_level=4, domain=MICROSOFT)

    def _add_norm(self, x: str, prefix: str) -> str:
        scale = self._graph.constant(self._weights[f"{prefix}layer_norm.weight"])
        epsilon = self._config.get("layer_norm_epsilon", 1e-6)
        return self._graph.op("SimplifiedLayerNormalization", x, scale, axis=-1, epsilon=epsilon)

    def _reshape(self, x: str, *shape: int) -> str:
        return self._graph.op("Reshape", x, self._graph.constant(shape, np.int64))
