from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import askspan
from askspan.cli import evaluation_options, options
from askspan.cli.output import print_json, print_text, sanitize_text
from askspan.errors import InputError

if TYPE_CHECKING:
    from askspan.evaluation.checklist import BehaviourTest, Tally

Tests = Annotated[
    list[str] | None, Option(metavar="NAMES", description="Run only these tests or capabilities, comma-separated.")
]
Templates = Annotated[
    list[Path] | None,
    Option(metavar="FILE", description="Add the tests in a TOML file, replacing any of the same name."),
]
Cases = Annotated[int, Option(ge=1, metavar="N", description="The number of cases for each test.")]
Examples = Annotated[int, Option(ge=0, le=5, metavar="N", description="The number of failures to show for each test.")]
ListTests = Annotated[bool, Option("--list", description="List the tests without running them.")]


@options.with_settings("reader", "calibration")
def command(
    target: evaluation_options.Targets = None,
    tests: Tests = None,
    templates: Templates = None,
    cases: Cases = 40,
    examples: Examples = 1,
    list_tests: ListTests = False,
    mode: options.Mode = "balanced",
    threshold: options.Threshold = None,
    seed: evaluation_options.Seed = 0,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Run behavioural tests. Each probes one skill, such as negation or coreference."""
    from askspan.evaluation import checklist
    from askspan.evaluation.targets import open_targets

    available = checklist.load_tests()
    for path in templates or ():
        available |= checklist.load_tests(path)
    selected = _select_tests(available, options.split_commas(tests))
    if list_tests:
        _print_descriptions(selected, as_json)
        return
    with askspan.open(**settings) as engine, evaluation_options.track_progress("tests") as progress:
        tallies = {
            name: [*progress((checklist.run_test(test, system, cases, seed) for test in selected), name, len(selected))]
            for name, system in open_targets(target or ["askspan"], engine, mode, threshold).items()
        }
    if as_json:
        print_json({"seed": seed, "cases": cases, "targets": tallies})
        return
    for name, results in tallies.items():
        _print_failures(name, results, examples)
    _print_failure_rates(tallies, cases)


def _select_tests(available: Mapping[str, BehaviourTest], names: Sequence[str]) -> list[BehaviourTest]:
    valid = {*available, *(test.capability for test in available.values())}
    if unknown := [name for name in names if name not in valid]:
        raise InputError(f"{unknown[0]!r} is not a test or a capability. `askspan checklist --list` shows them.")
    return [test for test in available.values() if not names or test.name in names or test.capability in names]


def _print_descriptions(tests: Sequence[BehaviourTest], as_json: bool) -> None:
    from askspan.evaluation.report.tables import Table

    fields = ["name", "capability", "kind", "description"]
    rows = [[getattr(test, field) for field in fields] for test in tests]
    if as_json:
        print_json([dict(zip(fields, row, strict=True)) for row in rows])
    else:
        evaluation_options.print_table(
            Table("Behavioural tests", [field.capitalize() for field in fields], rows, label_column_count=len(fields))
        )


def _print_failures(target: str, tallies: Sequence[Tally], max_examples: int) -> None:
    from askspan.cli.console import stdout

    for tally in tallies:
        for failure in tally.failures[:max_examples]:
            actual = failure.answer or f"no answer (forced: {failure.forced})"
            stdout.print(sanitize_text(f"\n{target} fails {tally.name}"), style="bold")
            expected = " or ".join(failure.expected) or "no answer"
            lines = [failure.context, failure.question, f"Expected {expected}, got {actual}"]
            print_text("\n".join(f"  {line}" for line in lines))


def _print_failure_rates(tallies: Mapping[str, Sequence[Tally]], cases: int) -> None:
    from askspan.evaluation.report.tables import Cell, Table

    rows: list[list[Cell]] = []
    for per_target in zip(*tallies.values(), strict=True):
        rates = (rate for tally in per_target for rate in (tally.failure_rate, tally.forced_failure_rate))
        rows.append([per_target[0].capability, per_target[0].name, *rates])
        for group in per_target[0].groups:
            rates = (rate for tally in per_target for rate in (tally.groups[group], tally.forced_groups.get(group)))
            rows.append(["", f"  {group}", *rates])
    header = ["Capability", "Test", *(name for target in tallies for name in (target, "forced"))]
    note = f"Percent of {cases:,} cases that fail, with 95% intervals. Forced: the target may not abstain."
    evaluation_options.print_table(Table("Failure rates", header, rows, note, label_column_count=2))
    for target, results in tallies.items():
        failed = fmean(tally.failure_rate.value for tally in results)
        incorrect = fmean(tally.wrong_answer_rate.value for tally in results)
        summary = f"{target} fails {failed:.1f}% of all cases, and gives a wrong answer in {incorrect:.1f}%."
        print_text(summary)
