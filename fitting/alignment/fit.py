"""Fit the link scorer on SQuADShifts questions, with and without a distractor."""

from askspan.registry import ModelRegistry
from askspan.verification.parameters.loader import PARAMETERS_DIRECTORY
from fitting.alignment.structured_svm import build_alignment_example, train_link_scorer
from fitting.config import FittingConfig
from fitting.data.augmentation import build_augmented_dataset, read_example

QUESTION_COUNT = 800


def run_step(config: FittingConfig) -> None:
    reader = ModelRegistry().get_reader().without_adapter
    dataset = build_augmented_dataset(config.data_directory, QUESTION_COUNT)
    examples = [row.example for row in dataset if row.kind in ("clean", "attacked")]
    alignment_examples = (build_alignment_example(read_example(reader, example), example.golds) for example in examples)
    scorer = train_link_scorer(filter(None, alignment_examples))
    config.save_models(PARAMETERS_DIRECTORY / "alignment.json", {"links": scorer})
