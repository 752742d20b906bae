"""Input limits and their checks. Each limit is well above real use."""

from typing import get_args

from askspan.errors import InputError, LimitError

MAX_QUESTION_CHARACTERS = 1_000
MAX_QUESTION_TOKENS = 192
MAX_CONTEXT_CHARACTERS = 1_000_000
MAX_TOP_K = 1_000
MAX_BATCH_SIZE = 256
MAX_IMAGE_BYTES = 32 * 2**20


def check_question(question: str, name: str = "question") -> None:
    if not question.strip():
        raise InputError(f"The {name} is blank.")
    _check_length(question, name, MAX_QUESTION_CHARACTERS)


def check_context(context: str) -> None:
    _check_length(context, "context", MAX_CONTEXT_CHARACTERS)


def check_top_k(top_k: int) -> None:
    if not 1 <= top_k <= MAX_TOP_K:
        raise LimitError(f"top_k is {top_k}, and must be from 1 to {MAX_TOP_K:,}.")


def check_choice(name: str, value: object, choices: object) -> None:
    """Raise InputError unless `value` is in the Literal type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"The {name} is {value!r}, and must be one of {', '.join(get_args(choices))}.")


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}, and must be from 0 to 1.")


def _check_length(text: str, name: str, limit: int) -> None:
    if len(text) > limit:
        raise LimitError(f"The {name} has {len(text):,} characters, and the limit is {limit:,}.")
