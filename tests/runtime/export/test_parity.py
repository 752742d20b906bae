"""Compare the outputs of the exported ONNX graphs with those of transformers."""

import numpy as np
import pytest

from askspan.answering.executor import run_task
from askspan.reader.reader import Reader
from askspan.runtime import hub
from askspan.runtime.export import bert
from askspan.runtime.model import OnnxModel
from askspan.types import Settings

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.model

FP32, INT8 = Settings(precision="fp32", device="cpu"), Settings(device="cpu")
QUESTION, TEXT = "Who lit the kiln?", "The pottery opened in 1887, and its first kiln was lit by Oda Brenn."
ARCHITECTURES = {
    "bert": {},
    "roberta": {},
    "xlm-roberta": {},
    "electra": {"embedding_size": 16},
    "distilbert": {},
    "albert": {"embedding_size": 16},  # Not built directly, so it is exported through torch.
}


def run_reference(reference_model, feeds):
    inputs = {"input_ids": torch.tensor(feeds["ids"])[None]}
    if reference_model.config.model_type != "distilbert":
        inputs["token_type_ids"] = torch.tensor(feeds["types"])[None]
    with torch.no_grad():
        return reference_model(**inputs)


def compute_logit_pair(reader, reference_model):
    """Return the start and end logits of `reader`, and those of `reference_model`."""
    feeds = build_feeds(reader.model)
    result = run_reference(reference_model, feeds)
    expected = torch.stack([result.start_logits[0], result.end_logits[0]], -1).numpy()
    return run_task(reader.compute_logits([feeds]))[0], expected


def compute_rms_error(reader, reference_model):
    return np.sqrt(np.mean(np.subtract(*compute_logit_pair(reader, reference_model)) ** 2))


def build_feeds(model):
    return model.template(model.tokenize(QUESTION), model.tokenize(TEXT))[0]


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_reader_logits_match_transformers(model_type, create_small_model, temporary_cache):
    directory, reference_model = create_small_model(model_type, "ForQuestionAnswering", **ARCHITECTURES[model_type])
    np.testing.assert_allclose(*compute_logit_pair(Reader(directory, FP32), reference_model), atol=1e-4)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_reranker_logits_match_transformers(model_type, create_small_model, temporary_cache):
    directory, reference_model = create_small_model(
        model_type, "ForSequenceClassification", num_labels=1, **ARCHITECTURES[model_type]
    )
    model = OnnxModel(directory, "reranker", FP32)
    feeds = build_feeds(model)
    np.testing.assert_allclose(model.run([feeds])[0], run_reference(reference_model, feeds).logits.numpy(), atol=1e-4)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_encoder_states_match_transformers(model_type, create_small_model, temporary_cache):
    directory, reference_model = create_small_model(model_type, "", **ARCHITECTURES[model_type])
    model = OnnxModel(directory, "encoder", FP32)
    feeds, _ = model.template(model.tokenize(TEXT))
    np.testing.assert_allclose(
        model.run([feeds])[0], run_reference(reference_model, feeds).last_hidden_state[0].numpy(), atol=1e-4
    )


def test_bfloat16_checkpoint_matches_transformers(create_small_model, temporary_cache):
    directory, reference_model = create_small_model("bert", "ForQuestionAnswering", "bfloat16")
    np.testing.assert_allclose(*compute_logit_pair(Reader(directory, FP32), reference_model), atol=1e-4)


def test_torch_exported_int8_correlates_with_transformers(create_small_model, temporary_cache):
    directory, reference_model = create_small_model("albert", "ForQuestionAnswering", embedding_size=16)
    actual, expected = compute_logit_pair(Reader(directory, INT8), reference_model)
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.95


def test_default_reader_int8_error_is_bounded():
    reader, directory = Reader(hub.READER, INT8).without_adapter, hub.resolve_model_path(hub.READER)
    expected_ids = transformers.AutoTokenizer.from_pretrained(directory)(QUESTION, TEXT)["input_ids"]
    assert build_feeds(reader.model)["ids"].tolist() == expected_ids
    assert compute_rms_error(reader, transformers.AutoModelForQuestionAnswering.from_pretrained(directory)) < 0.6


@pytest.mark.parametrize("is_smoothed", [True, False])
def test_outlier_channel_needs_smoothing(is_smoothed, create_small_model, temporary_cache, monkeypatch):
    """As in roberta-base, one input channel of a feed-forward output layer is far larger than the others."""
    directory, reference_model = create_small_model("roberta", "ForQuestionAnswering")
    with torch.no_grad():
        for layer in reference_model.roberta.encoder.layer:
            layer.intermediate.dense.bias[0] = 1000
            layer.output.dense.weight[:, 0] /= 1000
    reference_model.save_pretrained(directory)
    if not is_smoothed:
        monkeypatch.setattr(bert, "OUTLIER_CHANNEL_RATIO", np.inf)
    error = compute_rms_error(Reader(directory, INT8), reference_model)
    assert error < 0.15 if is_smoothed else error > 0.3
