"""Fit confidence calibrators to the results of an evaluation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from askspan.evaluation.experiment import Run
from askspan.evaluation.formats import Case
from askspan.evaluation.image_questions import ImageCase, is_image_answer_correct
from askspan.evaluation.metrics.scores import is_forced_correct
from askspan.evaluation.metrics.statistics import compute_calibration_error
from askspan.evaluation.targets import Pipeline, Target
from askspan.linear.calibration import apply_calibrator, fit_calibrator, get_calibrator_key
from askspan.skills import classifier
from askspan.skills.outputs import ClassificationResult
from askspan.skills.visual.photograph import CALIBRATOR_KEY
from askspan.types import Answer, Settings


class CalibrationSample(NamedTuple):
    """A forced answer's confidence and correctness, for the calibrator `key`."""

    key: str
    confidence: float
    is_correct: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class CalibrationReport:
    """Calibration error on the training examples of a calibrator, so `error_after` is optimistic."""

    name: str
    questions: int
    error_before: float
    error_after: float


def collect_span_samples(runs: Sequence[Run], targets: Mapping[str, Target]) -> Iterator[CalibrationSample]:
    """Yield askspan's clean results by mode and operation. The span calibrators do not apply to yes/no answers."""
    for run in runs:
        if run.attack is None and isinstance(target := targets[run.target], Pipeline):
            reader = target.engine.models.get_reader_name()
            for result in run.results:
                key = get_calibrator_key("ask" if result.example.context is None else "read", target.mode, reader)
                if result.reply.candidates and result.reply.kind != "yes-no":
                    yield CalibrationSample(key, result.reply.confidence, is_forced_correct(result))


def collect_classification_samples(
    results: Iterable[tuple[Case, ClassificationResult]], settings: Settings
) -> Iterator[CalibrationSample]:
    """Yield `results` by task format."""
    for case, result in results:
        key = classifier.get_calibrator_key(case.task.format, settings)
        yield CalibrationSample(key, result.confidence, case.is_correct(result))


def collect_image_samples(results: Iterable[tuple[ImageCase, Answer]]) -> Iterator[CalibrationSample]:
    """Yield the results on photographs."""
    for case, answer in results:
        if answer.kind == "visual":
            yield CalibrationSample(CALIBRATOR_KEY, answer.confidence, is_image_answer_correct(case, answer))


def fit_calibrators(samples: Sequence[CalibrationSample], path: Path) -> Iterator[CalibrationReport]:
    """Fit one calibrator on all the `samples` of each key, and save it to `path`."""
    for key in dict.fromkeys(sample.key for sample in samples):
        _, confidences, correct = zip(*(sample for sample in samples if sample.key == key), strict=True)
        calibrator = fit_calibrator(path, key, confidences, correct)
        after = compute_calibration_error([apply_calibrator(calibrator, value) for value in confidences], correct)
        before = compute_calibration_error(confidences, correct)
        yield CalibrationReport(name=key, questions=len(correct), error_before=before, error_after=after)
