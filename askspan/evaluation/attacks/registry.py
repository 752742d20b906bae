"""The attack registry. An attack maps a `Trial` to edits; seeding, rates and gold offsets are handled here."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random

from askspan.errors import InputError
from askspan.evaluation.attacks.edits import Edit, apply_edits, overlaps_answer
from askspan.evaluation.data import Example, locate_answer
from askspan.evaluation.targets import Target
from askspan.registry import ModelRegistry
from askspan.system.plugins import load_function, wrap_plugin_errors
from askspan.text.surrogates import replace_surrogates
from askspan.types import Answer

type AttackFunction = Callable[[Trial], Iterable[Edit] | None]

ATTACKS: dict[str, Attack] = {}
_DEFAULT_MODELS = ModelRegistry()


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """The input of an attack function. `random` must be its only source of randomness."""

    example: Example
    random: Random
    rate: float
    target: Target | None
    models: ModelRegistry
    clean_answer: Answer | None = None
    """The target's answer before the attack, if the caller already has it."""

    @property
    def context(self) -> str:
        return self.example.context or ""

    def is_free(self, start: int, end: int) -> bool:
        """Return whether `context[start:end]` can be replaced without changing a gold answer."""
        return not any(overlaps_answer(start, end, gold) for gold in self.example.answers)

    def count_from_rate(self, total: int) -> int:
        """Return `rate * total`, rounded up."""
        return math.ceil(round(self.rate * total, 9))

    def sample[T](self, choices: Sequence[T]) -> list[T]:
        """Draw the fraction `rate` of `choices` without replacement."""
        return self.random.sample(choices, self.count_from_rate(len(choices)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Attack:
    """A registered attack function and its options."""

    name: str
    summary: str
    function: AttackFunction
    rate: float | None = None
    """The default rate, or None if the attack takes no rate."""
    needs_target: bool = False
    cuts_answer: bool = False
    """If False, edits that would change a gold answer are discarded."""

    def apply(
        self,
        example: Example,
        *,
        seed: int = 0,
        rate: float | None = None,
        target: Target | None = None,
        models: ModelRegistry = _DEFAULT_MODELS,
    ) -> Example | None:
        """Return the attacked example, or None if the attack is not applicable."""
        edits = self.generate_edits(example, seed=seed, rate=rate, target=target, models=models)
        return apply_edits(example, edits) if edits else None

    def generate_edits(
        self,
        example: Example,
        *,
        seed: int = 0,
        rate: float | None = None,
        target: Target | None = None,
        models: ModelRegistry = _DEFAULT_MODELS,
        clean_answer: Answer | None = None,
    ) -> list[Edit]:
        """Return the edits that `apply` makes, sorted by offset."""
        self.check_rate(rate)
        if self.needs_target and target is None:
            raise InputError(f"The {self.name} attack needs a target, but `target` is None.")
        if not (example.context or "").strip():
            return []
        rate, random = (self.rate or 1.0) if rate is None else rate, make_rng(self.name, seed, example)
        located = _locate_answers(sanitize_example(example))
        trial = Trial(
            example=located, random=random, rate=rate, target=target, models=models, clean_answer=clean_answer
        )
        with wrap_plugin_errors(f"The {self.name} attack", example.question):
            output = self.function(trial) or ()
            edits = list(output) if isinstance(output, Iterable) else [output]
        if not all(isinstance(edit, Edit) for edit in edits):
            raise InputError(f"The {self.name} attack must return or yield Edit values.")
        return sorted((edit for edit in edits if self._is_valid(edit, trial)), key=lambda edit: (edit.start, edit.end))

    def check_rate(self, rate: float | None) -> None:
        """Raise InputError unless `rate` is None or valid for this attack."""
        if rate is not None and self.rate is None:
            raise InputError(f"The {self.name} attack takes no rate, got {rate}.")
        if rate is not None and not 0 <= rate <= 1:
            raise InputError(f"`rate` must be from 0 to 1, got {rate}.")

    def _is_valid(self, edit: Edit, trial: Trial) -> bool:
        text = trial.example.question if edit.in_question else trial.context
        allowed = self.cuts_answer or edit.in_question or trial.is_free(edit.start, edit.end)
        return allowed and text[edit.start : edit.end] != edit.text


def attack(
    *, name: str | None = None, rate: float | None = None, needs_target: bool = False, cuts_answer: bool = False
) -> Callable[[AttackFunction], AttackFunction]:
    """Register the decorated function as an attack, with the first line of its docstring as the summary.

    `name` is part of the random seed. It defaults to the function's name, with hyphens for underscores.
    """

    def register(function: AttackFunction) -> AttackFunction:
        key = name or function.__name__.replace("_", "-")
        summary = (function.__doc__ or "").strip().partition("\n")[0]
        if key in ATTACKS and ATTACKS[key].function.__module__ != function.__module__:
            raise InputError(f"There is already an attack named {key}. Rename the function, or pass `name`.")
        ATTACKS[key] = Attack(
            name=key, summary=summary, function=function, rate=rate, needs_target=needs_target, cuts_answer=cuts_answer
        )
        return function

    return register


def find(name: str) -> Attack:
    """Return the registered attack `name`. No code is loaded, so `name` may be untrusted."""
    if name not in ATTACKS:
        raise InputError(f"{name[:80]!r} is not an attack. Choose from {', '.join(ATTACKS)}.")
    return ATTACKS[name]


def load_attack(spec: str) -> Attack:
    """Return a registered attack, or import FILE.py:FUNCTION or MODULE:FUNCTION, which need not be decorated."""
    if ":" not in spec:
        return find(spec)
    function = load_function(spec)
    if all(registered.function is not function for registered in ATTACKS.values()):
        attack()(function)
    return next(registered for registered in ATTACKS.values() if registered.function is function)


def sanitize_example(example: Example) -> Example:
    """Replace lone surrogates, which tokenizers reject."""
    context = example.context and replace_surrogates(example.context)
    answers = tuple(replace(gold, text=replace_surrogates(gold.text)) for gold in example.answers)
    return replace(example, question=replace_surrogates(example.question), context=context, answers=answers)


def _locate_answers(example: Example) -> Example:
    """Find the gold answers that have no offset, so that the attack protects them."""
    context = example.context or ""
    answers = (locate_answer(gold.text, context, 0) if gold.start is None else gold for gold in example.answers)
    return replace(example, answers=tuple(answers))


def make_rng(name: str, seed: int, example: Example) -> Random:
    """Create a generator for one example, so that its attack is independent of the other examples in a run."""
    return Random(json.dumps([name, seed, example.question, example.context]))
