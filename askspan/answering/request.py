"""The options of a question, and their validation."""

from dataclasses import dataclass
from typing import TypedDict

from askspan import limits
from askspan.errors import InputError
from askspan.text.normalization import normalize_unicode
from askspan.types import Filters, Mode, RequestedKind


class _SharedOptions(TypedDict, total=False):
    force: bool
    """Answer even where askspan would abstain."""
    mode: Mode
    threshold: float | None
    """Abstain below this confidence."""


class ReadOptions(_SharedOptions, total=False):
    top_k: int
    """The number of candidates to return."""
    kind: RequestedKind | None
    """With "span", the answer is a phrase even for a yes/no, list or how-to question."""


class ClassificationOptions(_SharedOptions, total=False):
    filters: Filters | None


class AskOptions(ReadOptions, total=False):
    filters: Filters | None


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestConfig:
    """Validated options, with their defaults."""

    top_k: int = 3
    force: bool = False
    mode: Mode = "balanced"
    threshold: float | None = None
    filters: Filters | None = None
    kind: RequestedKind | None = None

    def __post_init__(self) -> None:
        limits.check_top_k(self.top_k)
        limits.check_choice("mode", self.mode, Mode)
        limits.check_choice("kind", self.kind or "span", RequestedKind)
        limits.check_threshold(self.threshold)

    def get_threshold[T](self, default: T) -> float | T:
        return 0.0 if self.force else default if self.threshold is None else self.threshold

    def check_context(self, context: str) -> None:
        """Raise InputError if `context` is too long, or is combined with filters."""
        limits.check_context(context)
        if self.filters:
            raise InputError("Filters select documents of an index. Pass either `filters` or `context`, not both.")


def normalize_question(question: str) -> str:
    """Return `question` normalized. Raise InputError if it is blank or too long, before or after normalization."""
    limits.check_question(question)
    limits.check_question(normalized := normalize_unicode(question).text.strip())
    return normalized
