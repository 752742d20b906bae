"""Measure F1 for each pair of training and test perturbation: python -m benchmarks.training DATA WORK

Each model is trained on SQuAD 1.1 and tested on answerable SQuAD 2.0 dev questions, forced, without normalization or
verification. WORK stores each row's scores, so an interrupted run resumes.
"""

import argparse
import json
import os
import shutil
import zlib
from pathlib import Path
from random import Random
from statistics import fmean

from askspan.evaluation import attacks
from askspan.evaluation.data import Example, load_examples
from askspan.evaluation.targets import ReaderTarget
from askspan.text.squad_metrics import compute_f1
from askspan.training.config import AugmentationMode, TrainingConfig
from askspan.training.dataset import make_perturbation, to_training_example
from askspan.training.trainer import train_reader
from askspan.types import Settings
from benchmarks.intervals import compute_mean_and_margin

AUGMENTATION_MODES: tuple[AugmentationMode, ...] = ("half", "all", "both")


def sample_examples(path: Path, count: int, max_characters: int) -> list[Example]:
    """Sample answerable questions with contexts of at most `max_characters`, which bounds the run time."""
    examples = [
        example for example in load_examples(path) if example.answers and len(example.context or "") <= max_characters
    ]
    return Random(0).sample(examples, min(count, len(examples)))


def compute_f1_scores(model: str | None, test_sets: dict[str, list[Example]]) -> dict[str, list[float]]:
    reader = ReaderTarget(model)

    def score_example(example: Example) -> float:
        return compute_f1(reader.read(example.question, example.context or "").candidates[0].text, example.golds)

    return {name: list(map(score_example, examples)) for name, examples in test_sets.items()}


def format_cell(row: list[float], reference: list[float]) -> str:
    """Format the mean F1, and its paired difference from `reference` with a 95% confidence interval."""
    gains = [100 * (f1 - reference_f1) for f1, reference_f1 in zip(row, reference, strict=True)]
    mean, margin = compute_mean_and_margin(gains)
    return f"{100 * fmean(row):.1f}" + (f" ({mean:+.1f} ± {margin:.1f})" if any(gains) else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--attacks", nargs="+", default=["distractor", "homoglyph"])
    parser.add_argument("--shares", nargs="+", choices=AUGMENTATION_MODES, default=AUGMENTATION_MODES)
    parser.add_argument("--train", type=int, default=96, help="questions to train on")
    parser.add_argument("--test", type=int, default=100, help="questions to test on")
    parser.add_argument("--train-max-characters", type=int, default=250, help="maximum context length")
    parser.add_argument("--test-max-characters", type=int, default=500)
    parser.add_argument("--reader")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)

    examples = sample_examples(args.data / "reading/squad1-train.json.xz", args.train, args.train_max_characters)
    clean = sample_examples(args.data / "reading/squad2-dev.json.xz", args.test, args.test_max_characters)
    test_sets = {"clean": clean} | {
        name: [attacks.find(name).apply(example) or example for example in clean] for name in args.attacks
    }

    run_id = zlib.crc32(repr(vars(args)).encode())

    def load_or_compute_row(
        label: str, attack: str | None = None, augmentation: AugmentationMode | None = None
    ) -> dict[str, list[float]]:
        if not (path := args.work / f"{label} {run_id}.json").exists():
            model = str(args.work / "tmp" / label) if augmentation else args.reader
            if augmentation:
                os.environ["ASKSPAN_CACHE"] = str(args.work / "tmp" / "cache")  # Deleted with the trained model.
                config = TrainingConfig(reader=args.reader, share=augmentation, epochs=1, batch_size=8, freeze=0)
                perturb = make_perturbation(examples, [attack], None, 0, Settings()) if attack else None
                train_reader([*map(to_training_example, examples)], model, config, perturb)
            path.write_text(json.dumps(compute_f1_scores(model, test_sets)))
            shutil.rmtree(args.work / "tmp", ignore_errors=True)
        return dict(json.loads(path.read_text()))

    def print_row(label: str, row: dict[str, list[float]]) -> None:
        print(f"| {label} | {' | '.join(format_cell(row[name], reference[name]) for name in test_sets)} |", flush=True)

    print(f"{len(examples)} questions to train on, {len(clean)} to test on. In brackets: gain over none perturbed.\n")
    print(f"| trained on | {' | '.join(test_sets)} |\n|{' --- |' * (len(test_sets) + 1)}")
    initial = load_or_compute_row("not fine-tuned")
    reference = load_or_compute_row("none perturbed", augmentation="none")
    print_row("not fine-tuned", initial)
    print_row("none perturbed", reference)
    for attack in args.attacks:
        for augmentation in args.shares:
            print_row(
                f"{attack}, {augmentation}", load_or_compute_row(f"{attack}, {augmentation}", attack, augmentation)
            )


if __name__ == "__main__":
    main()
