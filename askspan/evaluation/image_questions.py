"""Load and score questions about images: records with `image`, `question` and `answers`."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from askspan.errors import InputError
from askspan.evaluation.data import Example, Record, add_error_location, parse_example
from askspan.evaluation.metrics.statistics import MeanWithInterval, compute_calibration_error, estimate_mean
from askspan.skills.visual.photograph import is_correct
from askspan.text.squad_metrics import compute_exact_match
from askspan.types import Answer


@dataclass(frozen=True, slots=True)
class ImageCase:
    image: Path
    example: Example


def is_image_record(record: Record) -> bool:
    return record.get("image") is not None and record.get("context") is None


def parse_image_cases(rows: Iterable[tuple[str, Record]], directory: Path) -> list[ImageCase]:
    """Parse (location, record) pairs, whose image paths are relative to `directory`. Group the cases by image."""
    cases_by_image: dict[Path, list[ImageCase]] = {}
    for location, record in rows:
        with add_error_location(location):
            if not isinstance(name := record.get("image"), str):
                raise InputError('"image" must be the path of an image, relative to the data file.')
            if not (image := directory / name).is_file():
                raise InputError(f"the image {image} does not exist.")
            cases_by_image.setdefault(image, []).append(ImageCase(image, parse_example(record, location)))
    return [case for cases in cases_by_image.values() for case in cases]


def score_image_answers(results: list[tuple[ImageCase, Answer]]) -> dict[str, float | MeanWithInterval]:
    """Return metrics whose intervals are clustered by image.

    `accuracy` is forced, over the answerable cases. If there are none, it is the abstention rate.
    """
    images = [case.image for case, _ in results]
    correct = [is_image_answer_correct(*result) for result in results]
    exact = [compute_exact_match(_get_forced_text(answer), case.example.golds) for case, answer in results]
    answered = [answer.answer is not None for _, answer in results]
    answerable = [bool(case.example.golds) for case, _ in results]
    abstained, unanswerable = [not value for value in answered], [not value for value in answerable]
    samples: dict[str, tuple[Sequence[float], Sequence[bool]]] = {
        "accuracy": (correct, answerable) if any(answerable) else (abstained, unanswerable),
        "exact_match": (exact, answerable),
        "answered": (answered, answerable),
        "right_when_answered": (correct, answered),
        "abstained_when_undecided": (abstained, unanswerable),
    }
    return {
        name: estimate_mean(list(compress(values, mask)), list(compress(images, mask)))
        for name, (values, mask) in samples.items()
        if any(mask)
    } | {
        "calibration_error": compute_calibration_error([answer.confidence for _, answer in results], correct),
        "median_milliseconds": statistics.median(answer.timings_ms["total"] for _, answer in results),
    }


def _get_forced_text(answer: Answer) -> str:
    return answer.candidates[0].text if answer.candidates else ""


def is_image_answer_correct(case: ImageCase, answer: Answer) -> bool:
    """Return whether the forced answer is correct."""
    return bool(case.example.golds) and is_correct(_get_forced_text(answer), case.example.golds)
