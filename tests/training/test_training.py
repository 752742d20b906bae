import json
import signal
from dataclasses import replace

import pytest
from safetensors.numpy import load_file
from typer.testing import CliRunner

pytest.importorskip("torch")

from askspan.cli.main import create_app
from askspan.errors import InputError
from askspan.evaluation.targets import ReaderTarget
from askspan.runtime.torch_reader import TorchReader
from askspan.training import trainer
from askspan.training.augmentation import augment_examples
from askspan.training.config import Perturbation, TrainingConfig, TrainingExample
from askspan.training.features import build_features
from askspan.training.trainer import train_reader

pytestmark = pytest.mark.model


def make_append_perturbation(examples, calls=None):
    def append_word(index):
        (calls if calls is not None else []).append(index)
        return replace(examples[index], context=f"{examples[index].context} saw") if index else None

    return Perturbation("appended", append_word)


def test_trained_model_loads_and_answers_correctly(untrained_model, examples, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKSPAN_CACHE", str(tmp_path / "cache"))
    result = train_reader(
        examples, tmp_path / "out", TrainingConfig(reader=untrained_model, epochs=40, batch_size=11, learning_rate=5e-3)
    )
    assert result.last_loss < result.first_loss / 4
    reader = ReaderTarget(str(tmp_path / "out"))
    assert reader.read("who lit it?", "the kiln. liv lit it.").answer == "liv"
    assert reader.read("who lit it?", "a kiln. a kiln.").answer is None
    files = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert files == {"config.json", "model.safetensors", "tokenizer.json", "training.json"}
    assert len({(tmp_path / "out" / name).stat().st_mode for name in files}) == 1


class CrashError(Exception):
    pass


@pytest.mark.parametrize("exception_type", [KeyboardInterrupt, CrashError])
def test_resumed_run_produces_identical_weights(untrained_model, examples, tmp_path, monkeypatch, exception_type):
    config, calls = (
        TrainingConfig(reader=untrained_model, share="half", batch_size=11, learning_rate=1e-3, freeze=1),
        [],
    )
    train_reader(examples, tmp_path / "uninterrupted", config, make_append_perturbation(examples))

    def interrupt_training(step, completed, total):
        if (step, completed) == ("Training", 22):
            if exception_type is CrashError:
                raise CrashError
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0 if exception_type is CrashError else 1000)
    with pytest.raises(exception_type):
        train_reader(
            examples, tmp_path / "out", config, make_append_perturbation(examples, calls), progress=interrupt_training
        )
    assert not (tmp_path / "out/model.safetensors").exists()
    with pytest.raises(InputError, match="different epochs"):
        train_reader(examples, tmp_path / "out", replace(config, epochs=3), make_append_perturbation(examples))
    result = train_reader(examples, tmp_path / "out", config, make_append_perturbation(examples, calls))
    assert (result.resumed_at, result.steps) == (1 if exception_type is CrashError else 2, 4)
    assert len(calls) == 11
    assert (tmp_path / "out/model.safetensors").read_bytes() == (
        tmp_path / "uninterrupted/model.safetensors"
    ).read_bytes()


def test_frozen_layers_are_unchanged(untrained_model, examples, tmp_path):
    train_reader(examples, tmp_path, TrainingConfig(reader=untrained_model, epochs=1, freeze=1))
    before, after = load_file(f"{untrained_model}/model.safetensors"), load_file(tmp_path / "model.safetensors")
    updated = {name for name in before if f"bert.{name}" in after and (before[name] != after[f"bert.{name}"]).any()}
    assert updated
    assert all(name.startswith("encoder.layer.1.") for name in updated)


def test_existing_output_is_never_overwritten(untrained_model, examples, tmp_path):
    config = TrainingConfig(reader=untrained_model, epochs=1)
    with pytest.raises(InputError, match="already contains other files"):
        train_reader(examples, untrained_model, config)
    first = train_reader(examples, tmp_path, config)
    assert train_reader(examples, tmp_path, config) == replace(first, resumed_at=first.steps)
    with pytest.raises(InputError, match="different data"):
        train_reader(examples[1:], tmp_path, config)


@pytest.mark.parametrize(("share", "total", "selected_count"), [("half", 22, 11), ("all", 22, 22), ("both", 43, 22)])
def test_augmentation_mode_sets_example_counts(examples, tmp_path, share, total, selected_count):
    def augment():
        return augment_examples(
            examples, make_append_perturbation(examples), TrainingConfig(share=share), tmp_path / "log", lambda *_: None
        )

    dataset = augment()
    assert (len(set(dataset.examples)), dataset.perturbed_count + dataset.unperturbable_count) == (
        total,
        selected_count,
    )
    assert (
        sum(example.context.endswith("saw") for example in dataset.examples)
        == dataset.perturbed_count
        >= selected_count - 1
    )
    (tmp_path / "log").write_bytes((tmp_path / "log").read_bytes()[:200])
    assert augment() == dataset


def test_only_windows_containing_answer_are_labelled(untrained_model):
    reader, before = TorchReader(untrained_model, for_training=True), "the kiln. " * 60
    features = list(build_features(reader, TrainingExample("who lit it?", f"{before}oda lit it. {before}", (600, 607))))
    labelled = [
        reader.tokenizer.decode(feature.ids[feature.start_label : feature.end_label + 1].tolist())
        for feature in features
        if feature.start_label
    ]
    assert set(labelled) == {"oda lit"}
    assert 0 < len(labelled) < len(features)
    assert max(len(feature.ids) for feature in features) <= 64


def test_features_format_query_and_replace_surrogates(untrained_model):
    reader = TorchReader(untrained_model, for_training=True)
    (feature,) = build_features(reader, TrainingExample("who lit it", "\ud83e oda lit it.", (2, 5)))
    assert reader.tokenizer.decode(feature.ids.tolist()).startswith("who lit it?")
    assert reader.tokenizer.id_to_token(feature.ids[feature.start_label]) == "oda"


def test_train_command(untrained_model, tmp_path):
    def run_train(*rows):
        (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
        options = f"--reader {untrained_model} --out {tmp_path}/out --attack typo --rate 1 --epochs 1 --json"
        return CliRunner().invoke(create_app(["train"]), f"train {tmp_path}/data.jsonl {options}")

    row = {"id": "q", "question": "who lit it?", "context": "oda lit the kiln.", "answers": ["oda"]}
    assert "'per', is not in its context" in str(run_train(row | {"answers": ["per"]}).exception)
    assert "has no context" in str(run_train(row | {"context": None}).exception)
    response = json.loads(run_train(row).stdout)
    assert (response["examples"], response["perturbed"], response["steps"]) == (2, 1, 1)


@pytest.mark.parametrize(("name", "value"), [("epochs", 0), ("batch_size", 0), ("seed", -1), ("freeze", -1)])
def test_config_error_names_parameter_and_value(name, value):
    with pytest.raises(InputError, match=f"`{name}` must be at least .*, got {value}"):
        TrainingConfig(**{name: value})
