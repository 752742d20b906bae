import numpy as np
import onnx
import pytest

from askspan.errors import ModelError
from askspan.runtime import hub
from askspan.runtime.model import OnnxModel
from askspan.types import Settings

CPU = Settings(device="cpu")


@pytest.mark.model
@pytest.mark.filterwarnings("ignore:Ignoring unknown external data key")
def test_int8_weights_have_seven_bits():
    graph = onnx.load(OnnxModel(hub.RERANKER, "reranker", CPU).directory / "main.onnx").graph
    weights = [
        onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.INT8
    ]
    assert max(np.abs(tensor.astype(int)).max() for tensor in weights) == 63


@pytest.mark.model
def test_output_is_independent_of_other_sequences_in_batch():
    model = OnnxModel(hub.ENCODER, "encoder", CPU)
    feeds = [
        model.template(model.tokenize(text))[0] for text in ("Oslo", "Rain fell all day. " * 20, "The kiln was lit.")
    ]
    for sequence, batch_output in zip(feeds, model.run(feeds), strict=True):
        np.testing.assert_array_equal(model.run([sequence])[0], batch_output)


@pytest.mark.model
@pytest.mark.parametrize(
    ("name", "role"),
    [(hub.RERANKER, "reader"), (hub.READER, "reranker"), (hub.READER, "encoder"), (hub.ENCODER, "reader")],
)
def test_architecture_that_does_not_match_role_raises(name, role):
    with pytest.raises(ModelError, match=f"cannot be the {role}"):
        OnnxModel(name, role, CPU)
