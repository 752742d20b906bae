"""Answer a question about a photograph with BLIP, with a calibrated confidence."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from askspan.answering.aggregation import get_abstention_reason
from askspan.answering.request import RequestConfig
from askspan.linear.calibration import apply_calibrator
from askspan.linear.model import LinearModel
from askspan.registry import ModelRegistry
from askspan.runtime.inference import InferenceTask
from askspan.system.stopwatch import Stopwatch
from askspan.text.language import is_english
from askspan.text.lexicon import lemmatize
from askspan.text.squad_metrics import CORRECT_F1_THRESHOLD, compute_f1, normalize_answer
from askspan.types import Answer, Candidate

if TYPE_CHECKING:
    from askspan.runtime.blip import Array

PARAMETERS_PATH = Path(__file__).with_name("calibrator.json")
CALIBRATOR_KEY = "image"
DEFAULT_THRESHOLD = 0.5

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_DIGITS_BY_WORD = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}


def answer_from_photograph(
    models: ModelRegistry, question: str, image_states: Array, request: RequestConfig
) -> InferenceTask[Answer]:
    """Answer `question`, given the output of `BlipModel.encode_image`."""
    stopwatch = Stopwatch()
    with stopwatch.measure("read"):
        generated = yield from models.get_blip().generate_answers(question, image_states)
    # The shipped calibrator's data has no yes/no questions, so those keep the model's own probability.
    is_yes_no, user_calibrator = generated[0].text in ("yes", "no"), models.calibrators.get(CALIBRATOR_KEY)
    candidates, upper_bound = list[Candidate](), 1.0
    for answer in [answer for answer in generated if answer.text][: request.top_k]:
        confidence = answer.probability if is_yes_no else apply_calibrator(_load_calibrator(), answer.probability)
        upper_bound = min(upper_bound, apply_calibrator(user_calibrator, confidence) if user_calibrator else confidence)
        candidates.append(
            Candidate(
                text=answer.text,
                confidence=upper_bound,
                document_id=None,
                title="",
                start=0,
                end=0,
                evidence="",
                evidence_start=0,
            )
        )
    confidence = candidates[0].confidence if candidates else 0.0
    reason = get_abstention_reason(confidence, request.get_threshold(DEFAULT_THRESHOLD))
    return Answer(
        question=question,
        kind="visual",
        answer=candidates[0].text if candidates and not reason else None,
        confidence=confidence,
        calibrated=user_calibrator is not None or (not is_yes_no and is_english(question)),
        reason=reason if candidates else "the model generated no text",
        candidates=tuple(candidates),
        timings_ms=stopwatch.get_timings_ms(),
    )


def is_correct(answer: str, golds: Sequence[str]) -> bool:
    """Return whether `answer` reaches the F1 of a correct span, with nouns in the singular and numbers as digits."""
    return compute_f1(_normalize_words(answer), list(map(_normalize_words, golds))) >= CORRECT_F1_THRESHOLD


def _normalize_words(text: str) -> str:
    return " ".join(_DIGITS_BY_WORD.get(word) or lemmatize(word, "NNS") for word in normalize_answer(text).split())


@cache
def _load_calibrator() -> LinearModel:
    return LinearModel.load(PARAMETERS_PATH)
