"""Options that several commands share."""

import re
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import BadParameter, Option

from askspan import types
from askspan.errors import InputError

type Command = Callable[..., None]

_FILTER = re.compile(r"(?P<key>.+?)(?P<operator>!=|>=|<=|[=<>])(?P<value>.*)", re.DOTALL)
_RANGE_OPERATORS = {">=": "gte", ">": "gt", "<=": "lte", "<": "lt"}


def _make_setting(name: str, description: str, metavar: str | None = None) -> Any:
    flag, envvar = f"--{name.replace('_', '-')}", f"ASKSPAN_{name.upper()}"
    return Option(flag, envvar=envvar, metavar=metavar, description=description, rich_help_panel="Models")


_INDEX_OPTION = Option("--index", envvar="ASKSPAN_INDEX", metavar="DIR", description="The index directory.")
Index = Annotated[str, _INDEX_OPTION]
OptionalIndex = Annotated[str | None, _INDEX_OPTION]
Context = Annotated[str, Option(metavar="TEXT", description="The text to read, or - for standard input.")]
Json = Annotated[bool, Option("--json", description="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", description="Return the best candidate instead of abstaining.")]
Mode = Annotated[types.Mode, Option("--mode", metavar="MODE", description="fast, balanced or accurate.")]
Kind = Annotated[
    types.RequestedKind | None,
    Option("--kind", metavar="span", description="Answer with a phrase, even to a yes/no, list or how-to question."),
]
TopK = Annotated[int, Option("--top-k", metavar="N", description="The number of results to return.")]
Threshold = Annotated[
    float | None, Option("--threshold", metavar="P", ge=0, le=1, description="Abstain below this confidence.")
]
Filter = Annotated[
    list[str] | None,
    Option(
        "--filter",
        metavar="KEY=VALUE",
        description="Filter by metadata, with = != < <= > or >=. Repeat KEY=VALUE to accept several values.",
    ),
]
Reader = Annotated[str | None, _make_setting("reader", "The extractive model: a hub name or directory.", "MODEL")]
Encoder = Annotated[str | None, _make_setting("encoder", "The embedding model: a hub name or directory.", "MODEL")]
Device = Annotated[types.Device, _make_setting("device", "The device that runs the models.")]
Precision = Annotated[types.Precision | None, _make_setting("precision", "Default: int8 on a CPU, fp16 on CUDA.")]

_SETTINGS_OPTIONS = {
    "reader": Reader,
    "reranker": Annotated[
        str | None, _make_setting("reranker", "The cross-encoder: a hub name or directory.", "MODEL")
    ],
    "encoder": Encoder,
    "skills_model": Annotated[
        str | None, _make_setting("skills_model", "The T5 model for yes/no, choices and claims.", "MODEL")
    ],
    "device": Device,
    "precision": Precision,
    "calibration": Annotated[str | None, _make_setting("calibration", "The output of eval --calibrate.", "FILE")],
    "selector": Annotated[str | None, _make_setting("selector", "The output of select, for accurate mode.", "FILE")],
    "synonyms": Annotated[str | None, _make_setting("synonyms", "Synonyms, in Solr's format.", "FILE")],
    "graph": Annotated[str | None, _make_setting("graph", "The output of graph build, for choices.", "DIR")],
}
ASK_SETTINGS = [name for name in _SETTINGS_OPTIONS if name != "graph"]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Replace a command's `**settings` with options for `device`, `precision` and `names` (default: all settings)."""

    def add_options(command: Command) -> Command:
        *parameters, _ = signature(command).parameters.values()
        parameters += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(types.Settings(), name), annotation=option)
            for name, option in _SETTINGS_OPTIONS.items()
            if not names or name in (*names, "device", "precision")
        ]
        return set_signature(command, parameters)

    return add_options


def set_signature(command: Command, parameters: Iterable[Parameter]) -> Command:
    """Override the signature that Typer reads from `command`."""
    vars(command)["__signature__"] = Signature(list(parameters))
    command.__annotations__ = {}
    return command


def split_commas(values: Iterable[str] | None) -> list[str]:
    """Return the unique items of a repeatable, comma-separated option."""
    return list(dict.fromkeys(item.strip() for value in values or () for item in value.split(",") if item.strip()))


def parse_filters(expressions: list[str] | None) -> types.Filters | None:
    """Convert the arguments of `--filter`. For one key, `=` gives alternatives, and all other conditions must hold."""
    alternatives: dict[str, list[str]] = {}
    conditions: dict[str, dict[str, Any]] = {}
    for expression in expressions or ():
        if not (match := _FILTER.fullmatch(expression)) or expression.startswith(("=", "!=", "<", ">")):
            raise _make_filter_error(f"Expected KEY=VALUE, or one of the operators != < <= > >=, got {expression!r}.")
        key, operator, value = match.groups()
        if key.endswith(" "):  # As in 'year >= 1999'.
            key, value = key.strip(), value.strip()
        if operator == "=":
            alternatives.setdefault(key, []).append(value)
        elif operator == "!=":
            conditions.setdefault(key, {}).setdefault("not", []).append(value)
        elif conditions.setdefault(key, {}).setdefault(_RANGE_OPERATORS[operator], value) != value:
            raise _make_filter_error(f"The key {key!r} has two bounds with {operator}; expected one.")
    if mixed_key := next((key for key in alternatives if key in conditions), None):
        raise _make_filter_error(f"The key {mixed_key!r} has both = and another operator; expected one kind.")
    return {**alternatives, **conditions} or None


def _make_filter_error(message: str) -> BadParameter:
    return BadParameter(message, param_hint="--filter")


def read_context(argument: str) -> str:
    """Return the value of `--context`, or standard input if it is "-"."""
    with convert_decoding_errors():
        return sys.stdin.buffer.read().decode() if argument == "-" else argument


@contextmanager
def convert_decoding_errors() -> Generator[None]:
    """Raise a UnicodeDecodeError from standard input as an InputError."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"Standard input is not UTF-8: invalid byte {error.object[error.start]:#04x}.") from None
