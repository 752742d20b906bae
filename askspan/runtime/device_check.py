"""Compare the outputs of graphs on a device with those of the same graphs on the CPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from askspan.runtime.hub import Role
from askspan.runtime.model import OnnxModel
from askspan.runtime.session import resolve_device_and_precision
from askspan.runtime.t5 import T5Scorer
from askspan.types import Settings

MAX_ERROR = 0.03
"""The limit of `compute_error`. Rounding to fp16 is far below it, and attention across sequences far above."""

_QUESTION = "Who lit the first kiln?"
# Mixed lengths, up to the longest that a model takes, exercise the offsets of a packed batch.
_TEXTS = ["Oslo.", "Oda Brenn lit the first kiln in 1887.", "The bell was cast in Aarau. " * 9, "Rain fell. " * 200]


def compare_with_cpu(name: str, role: Role | Literal["t5"], settings: Settings) -> Iterator[tuple[str, float]]:
    """Yield the name and the `compute_error` of each of a model's graphs. They are built if they are not cached."""
    cpu_settings = replace(settings, device="cpu", precision=resolve_device_and_precision(settings)[1])
    if role == "t5":
        prompt, answers = f"{_TEXTS[1]} {_QUESTION}", ["Oda Brenn", "Oda Voss", "Aarau"]
        scorers = T5Scorer(name, settings), T5Scorer(name, cpu_settings)
        scores = [[np.array(scorer.score(prompt, answers))] for scorer in scorers]
        yield "encoder and decoder", compute_error(*scores)
        return
    model, reference = OnnxModel(name, role, settings), OnnxModel(name, role, cpu_settings)
    question_ids = [] if role == "encoder" else [model.tokenize(_QUESTION)]
    max_tokens = model.max_content_tokens - sum(map(len, question_ids))
    sequences = [model.template(*question_ids, model.tokenize(text)[:max_tokens])[0] for text in _TEXTS]
    expected_states = reference.run(sequences)
    yield "main", compute_error(model.run(sequences), expected_states)
    upper_inputs = [{"states": states} for states in expected_states]
    for graph_name in sorted({path.stem for path in model.directory.glob("*.onnx")} - {"main"}):
        runner = model.create_runner(graph_name)
        chained_runner = model.create_chained_runner(runner)
        actual = [logits for _, logits in chained_runner(sequences)] if chained_runner else runner(upper_inputs)
        yield graph_name, compute_error(actual, reference.create_runner(graph_name)(upper_inputs))


def compute_error(actual: Sequence[NDArray[np.floating]], expected: Sequence[NDArray[np.floating]]) -> float:
    """Return the largest RMS error of a sequence, relative to the RMS of its expected output if that is above 1."""
    return max(
        float(np.sqrt(np.mean((output - reference) ** 2) / max(1, np.mean(reference**2))))
        for output, reference in zip(actual, expected, strict=True)
    )
