"""Export architectures that `BertGraphBuilder` does not support with torch.onnx."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from askspan.errors import ModelError, require_extra
from askspan.runtime.checkpoint import Checkpoint, load_pretrained
from askspan.runtime.hub import Role
from askspan.types import Precision


def export_with_torch(checkpoint: Checkpoint, role: Role, precision: Precision, path: Path) -> None:
    """Write a graph with batch size 1 to `path`: quantized if `precision` is int8, and otherwise fp32."""
    model_type = checkpoint.config.get("model_type")
    require_extra("torch", "transformers", f"{checkpoint.name} is a {model_type} model, and exporting it")
    from onnxruntime.quantization import QuantType, quantize_dynamic

    if precision != "int8":
        return _trace_to_onnx(checkpoint, role, path)
    with TemporaryDirectory() as temporary_directory:
        _trace_to_onnx(checkpoint, role, fp32_path := Path(temporary_directory, path.name))
        quantize_dynamic(fp32_path, path, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
    return None


def _trace_to_onnx(checkpoint: Checkpoint, role: Role, path: Path) -> None:
    import torch
    import transformers

    class ExportWrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: Any, types: Any) -> Any:
            token_types = {"token_type_ids": types} if checkpoint.config.get("type_vocab_size", 0) > 1 else {}
            result = self.model(input_ids=ids, **token_types, return_dict=False)[0]
            return result[:, None] if role == "reranker" else result

    loader = transformers.AutoModelForSequenceClassification if role == "reranker" else transformers.AutoModel
    ids, axes = torch.full((1, 9), 5), {"ids": {1: "length"}, "types": {1: "length"}}
    wrapper = ExportWrapper(load_pretrained(loader, checkpoint.name, attn_implementation="eager")).eval()
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(wrapper, (ids, ids * 0), path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    except (ValueError, RuntimeError) as error:
        raise ModelError(f"Cannot export {checkpoint.name} to ONNX: {error}") from error
