import json
import subprocess
import sys
from pathlib import Path

import pytest

import fitting
from askspan.linear.model import LinearModel
from askspan.verification.parameters.loader import PARAMETERS_DIRECTORY
from fitting.runner import STEPS

FITTING_DIRECTORY = Path(fitting.__file__).parent


def run_command(*arguments):
    command = [sys.executable, "-m", "fitting", *map(str, arguments)]
    return subprocess.run(command, cwd=FITTING_DIRECTORY.parent, capture_output=True, text=True, check=False)


def test_every_sub_package_with_a_fit_module_is_a_step():
    assert sorted(STEPS) == sorted(path.parent.name for path in FITTING_DIRECTORY.glob("*/fit.py"))


def test_command_runs_steps_in_dependency_order(data_directory, tmp_path):
    result = run_command("contradiction", "sentence_selector", "--data", data_directory, "--output", tmp_path)
    assert result.stdout.splitlines() == ["Running step sentence_selector", "Running step contradiction"], result.stderr
    assert result.returncode == 0
    assert {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.json")} == {
        "verification/parameters/contradiction.json",
        "answering/sentence_selector.json",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["contradiction", "skills"], "--index is required for skills"),
        (["unknown"], "invalid choice"),
        (["contradiction", "--data", "missing"], "--data must be a directory"),
    ],
)
def test_command_rejects_invalid_arguments_before_any_step(data_directory, tmp_path, arguments, message):
    result = run_command("--data", data_directory, "--output", tmp_path, *arguments)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def test_failing_step_stops_command(tmp_path):
    result = run_command("contradiction", "sentence_selector", "--data", tmp_path, "--output", tmp_path)
    assert (result.returncode, result.stdout) == (1, "Running step sentence_selector\n")
    assert "squad1-train.json.xz" in result.stderr


def test_save_models_zeroes_unseen_features_and_keeps_other_models(config):
    shipped_path = PARAMETERS_DIRECTORY / "contradiction.json"
    shipped = json.loads(shipped_path.read_bytes())
    config.save_models(shipped_path, {"noun": LinearModel({"antonym": 2.0})})
    config.save_models(shipped_path, {"verb": LinearModel({"new feature": 1.0})})
    assert json.loads(config.prepare_output_path(shipped_path).read_bytes()) == shipped | {
        "noun": dict.fromkeys(shipped["noun"], 0.0) | {"antonym": 2.0},
        "verb": dict.fromkeys(shipped["verb"], 0.0) | {"new feature": 1.0},
    }
