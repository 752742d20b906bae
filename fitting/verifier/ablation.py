"""Print a cross-validated feature ablation of the verifier. Writes no parameters.

python -m fitting.verifier.ablation DATA QUESTION_COUNT
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from askspan.evaluation.metrics.statistics import compute_auc, estimate_mean, rank_by_confidence
from askspan.registry import ModelRegistry
from askspan.verification.scoring import Stage, StageModels
from fitting.data.augmentation import build_augmented_dataset
from fitting.verifier.fit import QUESTION_COUNT, collect_stage_examples
from fitting.verifier.stage_models import StageExample, collect_feature_names, fit_stage_models

FOLD_COUNT = 3
_MARGIN_FEATURES = {"margin", "answer length"}
_ALIGNMENT_FEATURES = {"alignment score", "mean link score", "worst link gap", "unsupported phrases"}
_FEATURE_SETS: list[tuple[str, Stage, Callable[[str], bool]]] = [
    ("margin", "first_pass", _MARGIN_FEATURES.__contains__),
    ("+ alignment", "first_pass", (_MARGIN_FEATURES | _ALIGNMENT_FEATURES).__contains__),
    ("+ contradiction and term overlap", "first_pass", lambda _: True),
    ("+ reading without the distractor", "ablation_pass", lambda name: not name.startswith("alone:")),
    ("+ reading single sentences", "ablation_pass", lambda _: True),
]


def print_ablation_table(stage_examples: Mapping[Stage, list[StageExample]]) -> None:
    """Print a Markdown table in which each row adds a group of features."""
    print("| features | clean F1 | attacked F1 | attacked, confident half | AUC of confidence |")
    for label, stage, is_included in _FEATURE_SETS:
        rows = [_filter_features(row, is_included) for row in stage_examples[stage]]
        kinds, scores, labels, logits = zip(*_cross_validate(rows), strict=True)
        order = rank_by_confidence(logits)
        clean, attacked = ([scores[i] for i in order if kinds[i] == kind] for kind in ("clean", "attacked"))
        means = (str(estimate_mean(subset)) for subset in (clean, attacked, attacked[: len(attacked) // 2]))
        auc = compute_auc(logits, labels)
        print(f"| {label} | {' | '.join(means)} | {auc:.3f} |")


def _filter_features(row: StageExample, is_included: Callable[[str], bool]) -> StageExample:
    candidates = [
        replace(candidate, features={name: value for name, value in candidate.features.items() if is_included(name)})
        for candidate in row.candidates
    ]
    return StageExample(row.source, candidates)


def _cross_validate(rows: list[StageExample]) -> Iterator[tuple[str, float, bool, float]]:
    """Yield the kind, F1, correctness and logit of each row, from models that were fitted without its fold."""
    feature_names = collect_feature_names(rows)
    for fold in range(FOLD_COUNT):
        models = fit_stage_models([row for row in rows if row.source.source_index % FOLD_COUNT != fold])
        models = StageModels(*(model.with_zero_weights(feature_names) for model in models))
        for row in (row for row in rows if row.source.source_index % FOLD_COUNT == fold):
            result = row.predict(models)
            yield row.source.kind, row.compute_f1(result.best), row.is_correct(result.best), result.logit


def run_ablation(data_directory: Path, question_count: int) -> None:
    """Evaluate on the SQuADShifts questions that follow those of the shipped fit."""
    dataset = build_augmented_dataset(data_directory, question_count, offset=QUESTION_COUNT)
    print(len(dataset), "examples:", dict(Counter(row.kind for row in dataset)))
    print_ablation_table(collect_stage_examples(ModelRegistry().get_reader(), dataset))


if __name__ == "__main__":
    run_ablation(Path(sys.argv[1]), int(sys.argv[2]))
