"""Build the ONNX graphs of BLIP for visual question answering (Li et al. 2022) directly from its weights.

They are fp32 on every device: the best answers are often nearly tied, and int8 reorders them.
"""

import json
from pathlib import Path

import numpy as np

from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export.graph import MICROSOFT, GraphBuilder
from askspan.runtime.tokenizer import load_tokenizer


def convert_blip_checkpoint(name: str, directory: Path) -> None:
    """Write vision.onnx, encoder.onnx, decoder.onnx, tokenizer.json and model.json to `directory`."""
    checkpoint = Checkpoint(name)
    load_tokenizer(checkpoint.directory).save(str(directory / "tokenizer.json"), pretty=False)
    BlipGraphBuilder(checkpoint, "vision_config").build_vision().save(directory / "vision.onnx")
    BlipGraphBuilder(checkpoint, "text_config").build_encoder().save(directory / "encoder.onnx")
    BlipGraphBuilder(checkpoint, "text_config").build_decoder().save(directory / "decoder.onnx")
    config = checkpoint.config["text_config"]
    metadata = {
        "image_size": checkpoint.config["vision_config"]["image_size"],
        "start_id": config["bos_token_id"],
        "end_id": config["sep_token_id"],
        "max_question_tokens": config["max_position_embeddings"],
        "max_answer_tokens": config["max_length"],
    }
    (directory / "model.json").write_text(json.dumps(metadata))


class BlipGraphBuilder:
    """Build one of BLIP's three transformers. Every input and output has a leading axis of size 1."""

    def __init__(self, checkpoint: Checkpoint, config_key: str) -> None:
        self._weights, self._config = checkpoint, checkpoint.config[config_key]
        self._hidden_size: int = self._config["hidden_size"]
        self._head_count: int = self._config["num_attention_heads"]
        self._graph = GraphBuilder("fp32")

    def build_vision(self) -> GraphBuilder:
        """Map `pixels`, RGB values from 0 to 255, to the hidden state of each image patch."""
        graph, weights, size = self._graph, self._weights, self._config["image_size"]
        prefix, preprocessor = "vision_model.embeddings.", weights.read_json("preprocessor_config.json")
        mean, deviation = (graph.constant(255 * np.array(preprocessor[key])) for key in ("image_mean", "image_std"))
        x = graph.cast(graph.add_input("pixels", np.uint8, [1, size, size, 3]))
        x = graph.op("Transpose", graph.op("Div", graph.op("Sub", x, mean), deviation), perm=[0, 3, 1, 2])
        kernel, bias = (graph.constant(weights[f"{prefix}patch_embedding.{part}"]) for part in ("weight", "bias"))
        x = graph.op("Conv", x, kernel, bias, strides=[self._config["patch_size"]] * 2)
        x = graph.op("Transpose", self._reshape(x, 1, self._hidden_size, -1), perm=[0, 2, 1])
        x = graph.op("Concat", graph.constant(weights[prefix + "class_embedding"]), x, axis=1)
        x = graph.op("Add", x, graph.constant(weights[prefix + "position_embedding"]))
        for index in range(self._config["num_hidden_layers"]):
            prefix = f"vision_model.encoder.layers.{index}."
            y = self._add_self_attention(self._add_norm(x, prefix + "layer_norm1"), [prefix + "self_attn.qkv"])
            x = graph.op("Add", x, self._add_linear(y, prefix + "self_attn.projection"))
            y = graph.op("Gelu", self._add_linear(self._add_norm(x, prefix + "layer_norm2"), prefix + "mlp.fc1"))
            x = graph.op("Add", x, self._add_linear(y, prefix + "mlp.fc2"))
        graph.add_output("states", self._add_norm(x, "vision_model.post_layernorm"))
        return graph

    def build_encoder(self) -> GraphBuilder:
        """Map a question's `ids` and the image's states, in `memory`, to the question's hidden states."""
        ids = self._graph.add_input("ids", np.int64, [1, "length"])
        self._graph.add_output("states", self._add_text_layers(ids, "text_encoder.", is_causal=False))
        return self._graph

    def build_decoder(self) -> GraphBuilder:
        """Map answer prefixes of equal length, in `ids`, and the question's states to next-token log probabilities."""
        graph, prefix = self._graph, "text_decoder.cls.predictions."
        axis_0 = graph.constant([0], np.int64)
        ids = graph.op("Squeeze", graph.add_input("ids", np.int64, [1, "prefixes", "length"]), axis_0)
        x = self._add_text_layers(ids, "text_decoder.bert.", is_causal=True)
        x = graph.op("Unsqueeze", graph.op("Gather", x, graph.constant(-1, np.int64), axis=1), axis_0)
        x = graph.op("Gelu", self._add_linear(x, prefix + "transform.dense"))
        x = self._add_norm(x, prefix + "transform.LayerNorm")
        logits = graph.add_linear(x, self._weights[prefix + "decoder.weight"], self._weights[prefix + "bias"])
        graph.add_output("log_probabilities", graph.op("LogSoftmax", logits))
        return graph

    def _add_text_layers(self, ids: str, stack: str, *, is_causal: bool) -> str:
        graph, weights = self._graph, self._weights
        memory = graph.add_input("memory", np.float32, [1, "memory_length", self._hidden_size])
        positions = graph.constant(weights[stack + "embeddings.position_embeddings.weight"])
        x = graph.op("Slice", positions, graph.constant([0], np.int64), graph.op("Shape", ids, start=1))
        x = graph.op("Add", graph.add_embedding(weights[stack + "embeddings.word_embeddings.weight"], ids), x)
        x = self._add_norm(x, stack + "embeddings.LayerNorm")
        for index in range(self._config["num_hidden_layers"]):
            prefix = f"{stack}encoder.layer.{index}."
            projections = [f"{prefix}attention.self.{part}" for part in ("query", "key", "value")]
            x = self._add_residual(x, self._add_self_attention(x, projections, is_causal), prefix + "attention.")
            y = self._add_cross_attention(x, memory, prefix + "crossattention.self.")
            x = self._add_residual(x, y, prefix + "crossattention.")
            x = self._add_residual(x, graph.op("Gelu", self._add_linear(x, prefix + "intermediate.dense")), prefix)
        return x

    def _add_self_attention(self, x: str, projections: list[str], is_causal: bool = False) -> str:
        qkv = self._graph.ops("Split", self._add_linear(x, *projections), outputs=3, axis=2, num_outputs=3)
        return self._graph.op(
            "MultiHeadAttention", *qkv, num_heads=self._head_count, unidirectional=int(is_causal), domain=MICROSOFT
        )

    def _add_cross_attention(self, x: str, memory: str, prefix: str) -> str:
        """Compute (Q Wk) M' and (A M) Wv', which projects the few queries instead of the many memory states M.

        The key bias adds the same value to all scores of a query, so the softmax cancels it.
        """
        graph, head_count, hidden_size = self._graph, self._head_count, self._hidden_size
        keys, values = (
            self._weights[f"{prefix}{part}.weight"].reshape(head_count, -1, hidden_size) for part in ("key", "value")
        )
        head_size = hidden_size // head_count
        y = self._reshape(self._add_linear(x, prefix + "query"), -1, head_count, head_size)
        y = graph.op("MatMul", graph.op("Transpose", y, perm=[1, 0, 2]), graph.constant(keys * head_size**-0.5))
        scores = graph.op("FusedMatMul", self._reshape(y, 1, -1, hidden_size), memory, transB=1, domain=MICROSOFT)
        y = self._reshape(graph.op("MatMul", graph.op("Softmax", scores), memory), head_count, -1, hidden_size)
        y = graph.op("Transpose", graph.op("MatMul", y, graph.constant(values.mT)), perm=[1, 0, 2])
        y = graph.op("Reshape", y, graph.op("Shape", x))
        return graph.op("Add", y, graph.constant(self._weights[prefix + "value.bias"]))

    def _add_residual(self, x: str, y: str, prefix: str) -> str:
        y = self._add_linear(y, prefix + "output.dense")
        return self._add_norm(self._graph.op("Add", y, x), prefix + "output.LayerNorm")

    def _add_linear(self, x: str, *names: str) -> str:
        weight, bias = (np.concat([self._weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
        return self._graph.add_linear(x, weight, bias)

    def _add_norm(self, x: str, name: str) -> str:
        scale, bias = (self._graph.constant(self._weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self._graph.op("LayerNormalization", x, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _reshape(self, x: str, *shape: int) -> str:
        return self._graph.op("Reshape", x, self._graph.constant(shape, np.int64))
