"""The outcome of a comparison: a ranking of values, or a yes or no."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from askspan.answering.comparison.entities import MIN_VALUE_CONFIDENCE, Value
from askspan.answering.comparison.equality import Attribute
from askspan.types import ComparedValue

MAX_COMPARED_VALUES = 10
UNDECIDED_CONFIDENCE = 0.1
"""The confidence of a forced answer that the values do not decide."""


@dataclass(frozen=True, slots=True)
class Ranking:
    """Values, best first, and the `reason` that they do not decide the comparison, if there is one."""

    values: Sequence[Value]
    reason: str | None

    @property
    def confidence(self) -> float:
        return UNDECIDED_CONFIDENCE if self.reason else min(value.confidence for value in self.values)

    @property
    def decision(self) -> Decision:
        """Whether the first name of the question wins."""
        return Decision(bool(self.values) and self.values[0].position == 0, self.values, self.reason)


@dataclass(frozen=True, slots=True)
class Decision:
    """The answer to a yes/no question or claim, with the `values` behind it. With a `reason`, it is only a guess."""

    is_true: bool
    values: Sequence[Value | Attribute]
    reason: str | None

    @property
    def confidence(self) -> float:
        return UNDECIDED_CONFIDENCE if self.reason else min(value.confidence for value in self.values)


def rank_values(values: Sequence[Value], sign: int, missing: Sequence[str] = (), rank: int = 0) -> Ranking:
    """Order `values` from the one at `rank` on. They decide nothing if names are `missing`, units differ or it ties."""
    ordered = sorted(values, key=lambda value: -sign * (value.quantity.low + value.quantity.high))
    reason = None
    if missing:
        reason = f'no value was found for "{missing[0]}"'
    elif other := next((value for value in ordered if value.quantity.unit != ordered[0].quantity.unit), None):
        reason = f'the units differ: "{ordered[0].cell.text}" and "{other.cell.text}"'
    else:
        for a, b in pairwise(ordered[: rank + 2]):
            if a.quantity.low <= b.quantity.high and b.quantity.low <= a.quantity.high:
                reason = f'the values of "{a.name}" and "{b.name}" are equal or overlap'
    return Ranking([*ordered[rank : rank + 1], *ordered[:rank], *ordered[rank + 1 :]], reason)


def build_compared(values: Sequence[Value | Attribute]) -> tuple[ComparedValue, ...]:
    fields = ComparedValue.__dataclass_fields__.keys() - {"name"}
    known = [value for value in values[:MAX_COMPARED_VALUES] if value.confidence >= MIN_VALUE_CONFIDENCE]
    candidates = ((value.name, value.cell.build_candidate(value.confidence)) for value in known)
    return tuple(ComparedValue(name=name, **{key: getattr(row, key) for key in fields}) for name, row in candidates)
