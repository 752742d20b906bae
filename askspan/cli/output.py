"""Plain output: results go to standard output, and notices to standard error."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from askspan.errors import StoreError

UNFINISHED_MESSAGE = "This index is unfinished. Run the same `askspan index` command again to resume."

_UNSAFE_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(value: object) -> None:
    print(json.dumps(value, default=asdict), flush=True)


def print_text(text: str) -> None:
    print(sanitize_text(text), flush=True)


def print_notice(text: str) -> None:
    print(sanitize_text(text), file=sys.stderr)


def print_error(error: object) -> None:
    print_notice(f"askspan: {error}")


def sanitize_text(text: str) -> str:
    """Replace terminal control characters and lone surrogates with spaces, preserving offsets."""
    return _UNSAFE_CHARACTERS.sub(" ", text)


def check_index(info: Mapping[str, Any], index: str) -> None:
    """Raise StoreError if the index is empty, and warn if its build is unfinished."""
    if not info["passages"]:
        raise StoreError(f"The index at {index} is empty. Add to it with: askspan index SOURCE --index {index}")
    if not info["finished"]:
        print_notice(UNFINISHED_MESSAGE)
