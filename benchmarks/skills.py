"""Measure accuracy, abstention, calibration and CPU time of yes/no, choice and claim questions on the test splits.

python -m benchmarks.skills DATA INDEX [--sets NAME...] [--questions N]

INDEX is wiki-24k with embeddings. It serves as an index that does not contain the answers.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import askspan
from askspan.evaluation import formats
from askspan.evaluation.formats import Case
from askspan.pipeline import Engine
from fitting.skills.dataset import (
    DATASET_NAMES,
    build_factual_choices,
    build_factual_claims,
    convert_claims_to_questions,
    load_published_examples,
    make_unanswerable,
    remove_context,
    sample_rows,
)

VARIANTS = "variants"
"""The name of all the sets that rules derive from the published ones."""


def print_metrics(engine: Engine, name: str, cases: list[Case]) -> None:
    start_time = process_time()
    for metrics in formats.evaluate_cases(engine, cases).values():
        del metrics["median_milliseconds"]
        columns = [
            f"{key} {value:.3f}" if isinstance(value, float) else f"{key} {value}" for key, value in metrics.items()
        ]
        columns.append(f"CPU {1000 * (process_time() - start_time) / len(cases):.0f} ms")
        print(f"{name} ({len(cases)}):", ", ".join(columns), flush=True)


def evaluate_variants(engine: Engine, data: Path, max_count: int | None) -> None:
    boolq, fever = (load_published_examples(data, name, "report") for name in ("boolq", "fever-symmetric"))
    choices = sample_rows(build_factual_choices(data, "report"), 600)
    claims = build_factual_claims(choices)
    sources = {"boolq": boolq, "fever": fever, "synthetic choices": choices}
    variants = {
        "synthetic choices": choices[:100],
        "synthetic claims": claims[:100],
        "fever as yes/no": sample_rows(convert_claims_to_questions(fever), 100),
        "boolq, closed book": [replace(case, context="") for case in sample_rows(boolq, 200)],
    }
    for name, cases in (sources | {"synthetic claims": claims}).items():
        variants[f"{name}, wrong context"] = make_unanswerable(cases, 60)
    for name, cases in sources.items():
        variants[f"{name}, not in the index"] = remove_context(sample_rows(cases, 60))
    for name, cases in variants.items():
        print_metrics(engine, name, cases[:max_count])
    with TemporaryDirectory() as directory, askspan.create(Path(directory, "index"), dense=False) as created:
        passages = dict.fromkeys(case.context or "" for case in boolq)
        created.add(askspan.Document(id=str(number), text=text) for number, text in enumerate(passages))
        cases = [replace(case, context=None) for case in sample_rows(boolq, 150)]
        print_metrics(engine.with_store(created.store), "boolq, from its passages", cases[:max_count])


def main(data: Path, index: Path, sets: Sequence[str], questions: int | None) -> None:
    with askspan.open(index) as engine:
        engine.warm_skills()
        for name in sets:
            if name == VARIANTS:
                evaluate_variants(engine, data, questions)
            else:
                cases = load_published_examples(data, name, "report")
                print_metrics(engine, name, sample_rows(cases, questions or len(cases)))


if __name__ == "__main__":
    set_names = [*DATASET_NAMES, VARIANTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("--sets", nargs="+", choices=set_names, default=set_names)
    parser.add_argument("--questions", type=int, help="the maximum for each set")
    main(**vars(parser.parse_args()))
