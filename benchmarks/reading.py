"""Compare `read` with the same model's standard int8 export and with transformers on torch, on SQuAD 2.0 dev.

python -m benchmarks.reading DATA [--questions 400] [--mode balanced]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import fmean
from typing import get_args

import askspan
from askspan.answering.executor import run_task
from askspan.evaluation.data import Example, load_examples
from askspan.reader.reader import Reader
from askspan.text.squad_metrics import compute_f1
from askspan.types import Mode
from benchmarks.baselines import TransformersBaseline
from benchmarks.timing import time_interleaved


def main(data: Path, questions: int, mode: Mode) -> None:
    examples = Random(0).sample(load_examples(data / "reading/squad2-dev.json.xz"), questions)
    engine = askspan.open()
    name = engine.models.get_reader_name()

    def wrap_baseline(model: TransformersBaseline) -> Callable[[Example], str | None]:
        def read(example: Example) -> str | None:
            margin, text = model.find_best_span(example.question, example.context or "")
            return text if margin > 0 else None

        return read

    def wrap_reader(reader: Reader) -> Callable[[Example], str | None]:
        def read(example: Example) -> str | None:
            output = run_task(reader.read(example.question, example.context or ""))
            return next((output.text[span.start : span.end] for span in output.spans[:1] if span.margin > 0), None)

        return read

    systems = {
        "standard int8 export": wrap_baseline(TransformersBaseline(name, int8=True)),
        "transformers, fp32": wrap_baseline(TransformersBaseline(name, int8=False)),
        "askspan's reader only": wrap_reader(engine.models.get_reader().without_adapter),
        "askspan read": lambda example: engine.read(example.question, example.context or "", mode=mode).answer,
    }
    results = time_interleaved(systems, examples)
    mean_ms = {system: fmean(ms for _, ms in outputs.values()) for system, outputs in results.items()}
    print(f"{name}, {questions} questions\n{'':22}     ms  speed     F1")
    for system, outputs in results.items():
        score = 100 * fmean(compute_f1(text, examples[position].golds) for position, (text, _) in outputs.items())
        print(f"{system:22}{mean_ms[system]:7.1f}{mean_ms['standard int8 export'] / mean_ms[system]:6.2f}x{score:7.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=400)
    parser.add_argument("--mode", choices=get_args(Mode), default="balanced")
    main(**vars(parser.parse_args()))
