"""Convert a checkpoint to the files that `OnnxModel` loads: graphs, a tokenizer and `model.json`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from askspan.errors import ModelError
from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export import bert
from askspan.runtime.export.adapted_checkpoint import UPDATES_BY_GRAPH, AdaptedCheckpoint
from askspan.runtime.export.graph import ActivationAbsMax, GraphBuilder
from askspan.runtime.hub import Role
from askspan.runtime.tokenizer import SpecialTokenTemplate, load_tokenizer
from askspan.types import Precision

LOWER_LAYER_COUNT = 2
"""A reader is split into two graphs after this many layers, so that sentences can be pruned between them."""

_HEAD_BY_ROLE = {"reader": "ForQuestionAnswering", "reranker": "ForSequenceClassification"}
_TASK_HEADS = (*_HEAD_BY_ROLE.values(), "ForTokenClassification", "LMHead", "CausalLM")


def convert_checkpoint(name: str, role: Role, precision: Precision, directory: Path) -> None:
    """Write main.onnx and a reader's upper layers: top.onnx, and for the default one `UPDATES_BY_GRAPH`."""
    checkpoint = Checkpoint(name)
    _check_architecture(checkpoint, role)
    load_tokenizer(checkpoint.directory).save(str(directory / "tokenizer.json"), pretty=False)
    max_length = bert.get_max_sequence_length(checkpoint)
    metadata: dict[str, Any] = {"longest": max_length, "padded": False, "width": _get_hidden_size(checkpoint)}
    if role == "encoder":
        metadata |= _read_encoder_metadata(checkpoint, max_length)
    if bert.is_supported(checkpoint):
        abs_max = _measure_abs_max(checkpoint, role, max_length) if precision == "int8" else None
        _build_main_graph(checkpoint, role, GraphBuilder(precision, abs_max)).save(directory / "main.onnx")
        metadata["padded"] = precision == "fp16"
    else:
        from askspan.runtime.export.torch_export import export_with_torch

        export_with_torch(checkpoint, role, precision, directory / "main.onnx")
        abs_max, precision = None, "fp32"
    if role == "reader":
        _build_upper_graph(checkpoint, GraphBuilder(precision, abs_max)).save(directory / "top.onnx")
    if role == "reader" and hub.get_canonical_name(name) == hub.READER:
        metadata["adapted"] = True
        for graph_name, paths in UPDATES_BY_GRAPH.items():
            variant = AdaptedCheckpoint(paths)
            abs_max = _measure_abs_max(variant, role, max_length) if precision == "int8" else None
            _build_upper_graph(variant, GraphBuilder(precision, abs_max)).save(directory / f"{graph_name}.onnx")
    (directory / "model.json").write_text(json.dumps(metadata))


def _check_architecture(checkpoint: Checkpoint, role: Role) -> None:
    config = checkpoint.config
    architecture = ", ".join(config.get("architectures") or [config.get("model_type", "unknown")])
    if role in _HEAD_BY_ROLE:
        expected = f"a ...{_HEAD_BY_ROLE[role]} model"
        is_valid = _HEAD_BY_ROLE[role] in architecture and (role == "reader" or len(config.get("id2label", ())) <= 2)
    else:
        expected = "a sentence embedding model"
        is_valid = not any(head in architecture for head in _TASK_HEADS)
    if not is_valid or config.get("is_encoder_decoder"):
        raise ModelError(f"{checkpoint.name} cannot be the {role}: expected {expected}, got {architecture}.")


def _get_hidden_size(checkpoint: Checkpoint) -> int:
    return int(checkpoint.config.get("hidden_size") or checkpoint.config["dim"])


def _read_encoder_metadata(checkpoint: Checkpoint, limit: int) -> dict[str, Any]:
    """Read the prefixes and the length limit from the sentence-transformers files. E5 models omit their prefixes."""
    prompts = checkpoint.read_json("config_sentence_transformers.json").get("prompts") or {}
    if "e5-" in f"{checkpoint.name} {checkpoint.config.get('_name_or_path')}".lower() and not any(prompts.values()):
        prompts = {"query": "query: ", "passage": "passage: "}
    return {
        "query_prefix": prompts.get("query", ""),
        "passage_prefix": prompts.get("passage") or prompts.get("document", ""),
        "longest": min(limit, checkpoint.read_json("sentence_bert_config.json").get("max_seq_length") or limit),
    }


def _build_main_graph(checkpoint: Checkpoint, role: Role, graph: GraphBuilder, *, split: bool = True) -> GraphBuilder:
    """Output a reranker's logits, or hidden states. With `split`, a reader stops after its lower layers."""
    builder, layer_count = bert.BertGraphBuilder(checkpoint, graph), bert.get_layer_count(checkpoint)
    x = builder.add_embeddings()
    if role == "reranker":
        graph.add_output("result", builder.add_classifier(builder.add_layers(x, range(layer_count - 1))))
    else:
        end = min(LOWER_LAYER_COUNT, layer_count) if role == "reader" and split else layer_count
        graph.add_output("result", builder.add_layers(x, range(end)))
    return graph


def _build_upper_graph(checkpoint: Checkpoint, graph: GraphBuilder) -> GraphBuilder:
    """Map the hidden states of a reader's main graph to each token's logits: start, end, and an adapter's two more."""
    x = graph.cast(graph.add_input("states", np.float32, ["batch", "length", _get_hidden_size(checkpoint)]))
    if bert.is_supported(checkpoint):
        upper_layers = range(LOWER_LAYER_COUNT, bert.get_layer_count(checkpoint))
        x = bert.BertGraphBuilder(checkpoint, graph).add_layers(x, upper_layers)
    weight, bias = checkpoint["qa_outputs.weight"], checkpoint["qa_outputs.bias"]
    graph.add_output("result", graph.add_linear(x, weight, bias, quantize=False))
    return graph


def _measure_abs_max(checkpoint: Checkpoint, role: Role, max_length: int) -> ActivationAbsMax:
    """Collect SmoothQuant statistics by running the fp32 model on smoothing.tsv."""
    tokenizer = load_tokenizer(checkpoint.directory)
    template = SpecialTokenTemplate(tokenizer, pair=True)
    samples = []
    for line in Path(__file__).with_name("smoothing.tsv").read_text(encoding="utf-8").splitlines():
        question, text = (tokenizer.encode(part, add_special_tokens=False).ids for part in line.split("\t"))
        feeds, _ = template(question, text)
        samples.append({name: value[None, :max_length] for name, value in feeds.items()})
    graph = _build_main_graph(checkpoint, role, GraphBuilder("fp32"), split=False)
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        abs_max = graph.measure_abs_max(samples, Path(temporary_directory))
    return bert.select_layers_to_smooth(checkpoint, abs_max)
