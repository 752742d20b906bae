"""Fit the models of both verification stages, and the model that decides whether to run the second."""

from collections.abc import Mapping
from typing import get_args

from askspan.answering.executor import run_tasks
from askspan.linear.model import LinearModel
from askspan.reader.reader import Reader
from askspan.registry import ModelRegistry
from askspan.verification.parameters.loader import PARAMETERS_DIRECTORY
from askspan.verification.scoring import Stage, StageModels
from askspan.verification.state import VerificationState
from fitting.config import FittingConfig
from fitting.data.augmentation import AugmentedExample, build_augmented_dataset, read_example
from fitting.verifier.stage_models import StageExample, fit_escalation_model, fit_stage_models

QUESTION_COUNT = 250


def collect_stage_examples(reader: Reader, dataset: list[AugmentedExample]) -> dict[Stage, list[StageExample]]:
    """Return each example's candidates after each stage."""
    outputs = ((row, read_example(reader, row.example)) for row in dataset)
    rows = [(row, VerificationState.from_output(output)) for row, output in outputs if output.spans]
    ablated = iter(run_tasks(state.run_ablation(reader) for _, state in rows if state.can_ablate))
    return {
        "first_pass": [StageExample(row, state.candidates) for row, state in rows],
        "ablation_pass": [
            StageExample(row, (next(ablated) if state.can_ablate else state).candidates) for row, state in rows
        ],
    }


def fit_verifier(variant: str, examples: Mapping[Stage, list[StageExample]]) -> dict[str, LinearModel]:
    """Return the models by their keys in verifier.json. The current ones are their priors."""
    models = {
        stage: fit_stage_models(examples[stage], StageModels.load(variant, stage))
        for stage in get_args(Stage.__value__)
    }
    results = [
        (before.predict(models["first_pass"]), after.predict(models["ablation_pass"]))
        for before, after in zip(examples["first_pass"], examples["ablation_pass"], strict=True)
        if after.candidates is not before.candidates
    ]
    parameters = {
        f"{variant} {stage} {name}": model for stage in models for name, model in models[stage]._asdict().items()
    }
    return parameters | {f"{variant} escalation_model": fit_escalation_model(results)}


def run_step(config: FittingConfig) -> None:
    dataset = build_augmented_dataset(config.data_directory, QUESTION_COUNT)
    adapted_reader = ModelRegistry().get_reader()
    for reader in (adapted_reader, adapted_reader.without_adapter):
        parameters = fit_verifier(reader.variant, collect_stage_examples(reader, dataset))
        config.save_models(PARAMETERS_DIRECTORY / "verifier.json", parameters)
