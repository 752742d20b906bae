"""The expert interface. An expert is any function from a `Task` to an `Opinion`, or to None if it declines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from askspan import limits
from askspan.errors import InputError, LimitError
from askspan.text.normalization import normalize_unicode
from askspan.text.squad_metrics import compute_f1

Format = Literal["span", "yes-no", "choice", "claim"]
type Expert = Callable[[Task], Opinion | None]

READER, SKILLS_MODEL = "reader", "skills-model"
MAX_OPTIONS = 26
MAX_OPTION_CHARACTERS = 400
MAX_TOTAL_OPTION_CHARACTERS = 2_000
_FIXED_OPTIONS = {"span": (), "yes-no": ("yes", "no"), "claim": ("supported", "refuted")}


@dataclass(frozen=True, slots=True)
class Task:
    """An expert's input. For the "claim" format, `question` is the claim. An empty `context` means closed-book."""

    format: Format
    question: str
    context: str = ""
    choices: tuple[str, ...] = ()
    is_retrieved: bool = False
    """Whether `context` came from an index, and not from the caller."""

    @property
    def options(self) -> tuple[str, ...]:
        """The distinct possible answers, in an order independent of `choices`. Empty for the "span" format."""
        return tuple(sorted(set(self.choices))) if self.format == "choice" else _FIXED_OPTIONS[self.format]

    def compute_agreement(self, answer: str, references: Sequence[str]) -> float:
        """Score `answer` against the best of `references`: token F1 for spans, and exact match for other formats."""
        return compute_f1(answer, references) if self.format == "span" else float(answer in references)

    def validate(self) -> None:
        """Raise `InputError` if `question` or `choices` is blank, malformed or over a limit."""
        for question in (self.question, normalize_unicode(self.question).text):
            limits.check_question(question, "claim" if self.format == "claim" else "question")
        if self.format == "choice":
            _validate_choices(self.choices)


@dataclass(frozen=True, slots=True)
class Opinion:
    """An expert's prediction. `answer` is one of the task's options, or for a span a substring of its context."""

    answer: str
    confidence: float
    scores: Mapping[str, float] = field(default_factory=dict)
    """Probability of each option, if the expert provides them."""
    answerable_probability: float = 1.0
    calibrated: bool = False

    def scale_unanswerable_odds(self, factor: float) -> Self:
        """Return a copy in which the odds that the context does not determine the answer are multiplied by `factor`."""
        answerable = self.answerable_probability
        scale = 1 / (answerable + factor * (1 - answerable))
        return replace(self, confidence=self.confidence * scale, answerable_probability=answerable * scale)


def get_default_expert(task_format: Format) -> str:
    """Return the name of the expert that answers `task_format` when no selector is enabled."""
    return READER if task_format == "span" else SKILLS_MODEL


def make_argmax_prediction(scores: Mapping[str, float], answerable: float, *, calibrated: bool = False) -> Opinion:
    """Predict the most probable option in `scores`, scaling its confidence by the probability `answerable`."""
    answer = max(scores, key=scores.__getitem__)
    return Opinion(answer, scores[answer] * answerable, scores, answerable, calibrated)


def _validate_choices(choices: Sequence[str]) -> None:
    if len(choices) > MAX_OPTIONS:
        raise LimitError(f"There are {len(choices):,} options; the limit is {MAX_OPTIONS}.")
    for number, choice in enumerate(choices, 1):
        if not isinstance(choice, str):
            raise InputError(f"Option {number} must be text, got {type(choice).__name__}.")
        if len(choice) > MAX_OPTION_CHARACTERS:
            raise LimitError(f"Option {number} has {len(choice):,} characters; the limit is {MAX_OPTION_CHARACTERS}.")
        if not normalize_unicode(choice).text.strip():
            raise InputError(f"Option {number} is blank.")
    if (total := sum(map(len, choices))) > MAX_TOTAL_OPTION_CHARACTERS:
        raise LimitError(f"The options total {total:,} characters; the limit is {MAX_TOTAL_OPTION_CHARACTERS:,}.")
    if len(set(choices)) < 2:
        raise InputError("A choice needs at least two different options.")
