"""End-to-end runs of the steps that train a network. Each output is loaded by the code that uses it."""

import re

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from askspan.answering.executor import run_task
from askspan.reader.sentence_pruning import SentencePruner, get_weights_path
from askspan.runtime import hub
from askspan.runtime.checkpoint import Checkpoint
from askspan.runtime.export import adapted_checkpoint
from askspan.text import tagger
from fitting.layer_pruning import fit as layer_pruning_step
from fitting.reader_adapter import fit as adapter_step
from fitting.sentence_pruning import fit as sentence_pruning_step
from fitting.tagger import fit as tagger_step


@pytest.fixture(autouse=True)
def single_torch_thread():
    """Avoid busy-waiting worker threads, which make small operations slow on a loaded machine."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def test_tagger_step(config, monkeypatch, capsys):
    monkeypatch.setattr(tagger_step, "VALIDATION_SIZE", 20)
    tagger_step.run_step(config)
    accuracies = [float(text) for text in re.findall(r"([\d.]+)%", capsys.readouterr().out)]
    assert len(accuracies) == 3
    assert min(accuracies) > 70
    with np.load(config.prepare_output_path(tagger.WEIGHTS_PATH)) as fitted, np.load(tagger.WEIGHTS_PATH) as shipped:
        assert set(fitted) == set(shipped)
        for name in ("table", "projection", "kernels", "biases"):
            assert (fitted[name].shape, fitted[name].dtype) == (shipped[name].shape, shipped[name].dtype)


@pytest.mark.model
def test_sentence_pruning_step(indexed_config, engine, monkeypatch):
    monkeypatch.setattr(sentence_pruning_step, "EPOCH_COUNT", 80)
    sentence_pruning_step.run_step(indexed_config)
    pruner = SentencePruner(indexed_config.prepare_output_path(get_weights_path(hub.READER)))
    text = "Kessel Mill is a watermill on the Lenn. Oda Brenn sold the mill in 1742. Jon Hale sold its wheel in 1760."
    output = run_task(engine.models.get_reader().read("Who sold the mill in 1742?", text))
    (window,) = output.windows
    first_tokens = np.searchsorted(window.text.offsets[:, 1], [start for start, _ in output.sentences], side="right")
    assert pruner.predict_proba(window.question.states, window.text.states, first_tokens).argmax() == 1


@pytest.mark.model
def test_layer_pruning_step(config, monkeypatch):
    monkeypatch.setattr(layer_pruning_step, "LOWER_LAYER_COUNT", 5)  # Prune only the last layer, to save time.
    for name, value in {"KEEP_RATIO": 0.95, "EXAMPLE_COUNT": 30, "VALIDATION_SIZE": 4, "BATCH_SIZE": 2}.items():
        monkeypatch.setattr(layer_pruning_step, name, value)
    layer_pruning_step.run_step(config)
    assert config.prepare_output_path(adapted_checkpoint.PRUNED_LAYERS_PATH).exists()
    path = config.prepare_output_path(adapted_checkpoint.PRUNED_ADAPTED_LAYERS_PATH)
    pruned = adapted_checkpoint.AdaptedCheckpoint([adapted_checkpoint.ADAPTER_PATH, path])
    original = Checkpoint(hub.READER)
    names = [name for name in original if ".layer.5." in name]
    assert all(np.isfinite(pruned[name]).all() for name in names)
    assert 0.85 < sum(pruned[name].size for name in names) / sum(original[name].size for name in names) < 0.97


@pytest.mark.model
def test_reader_adapter_step_resumes_to_same_weights(config, monkeypatch):
    for name, value in {"EXAMPLE_COUNT": 30, "MAX_STEP_COUNT": 3, "BUCKET_SIZE": 1, "CHECKPOINT_INTERVAL": 2}.items():
        monkeypatch.setattr(adapter_step, name, value)
    path = config.prepare_output_path(adapted_checkpoint.ADAPTER_PATH)
    with monkeypatch.context() as patch:  # The checkpoint of step 2 stays, as after an interrupted run.
        patch.setattr(type(path), "unlink", lambda *_, **__: None)
        adapter_step.run_step(config)
    uninterrupted = dict(np.load(path))
    assert path.with_suffix(".resume").exists()
    adapter_step.run_step(config)
    assert not path.with_suffix(".resume").exists()
    with np.load(path) as resumed, np.load(adapted_checkpoint.ADAPTER_PATH) as shipped:
        assert {name: resumed[name].shape for name in resumed} == {name: shipped[name].shape for name in shipped}
        assert all(resumed[name].any() and np.array_equal(resumed[name], uninterrupted[name]) for name in resumed)
