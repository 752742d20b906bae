import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

from rich.text import Text
from typer import Argument, BadParameter, Option

import askspan
from askspan.cli import evaluation_options, options
from askspan.cli.console import print_indented, stdout
from askspan.cli.output import print_json, sanitize_text
from askspan.types import Answer

if TYPE_CHECKING:
    from askspan.evaluation.attacks.single_example import Result


@options.with_settings("reader", "skills_model")
def command(
    question: Annotated[str | None, Argument(description="The question.")] = None,
    context: Annotated[
        str | None, Option(metavar="TEXT", description="The text to attack, or - for standard input.")
    ] = None,
    attack: Annotated[str, Option(metavar="NAME", description="One of --list, or FILE.py:FUNCTION.")] = "distractor",
    answers: Annotated[
        list[str] | None,
        Option("--answer", metavar="TEXT", description="A gold answer. By default, the one given before the attack."),
    ] = None,
    rate: Annotated[
        float | None, Option(metavar="R", description="The fraction of the text to change, from 0 to 1.")
    ] = None,
    seed: evaluation_options.Seed = 0,
    target: Annotated[
        str,
        Option(
            "--target",
            metavar="TARGET",
            description="askspan, askspan:MODE, reader, hf:MODEL, python:FILE.py:FUNCTION or a URL.",
        ),
    ] = "askspan",
    show_list: Annotated[bool, Option("--list", description="List the attacks.")] = False,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Attack one question, and show the change and its effect. For a file of questions, use eval --attacks."""
    from askspan.evaluation.attacks import ATTACKS, load_attack

    if show_list:
        rows = [{"name": name, "rate": entry.rate, "summary": entry.summary} for name, entry in ATTACKS.items()]
        lines = (f"{row['name']:21}{row['rate'] or '':<5} {row['summary']}" for row in rows)
        print_json(rows) if as_json else print(*lines, sep="\n")
        return
    if question is None or context is None:
        raise BadParameter("Pass a question and --context. For a file of questions: askspan eval FILE --attacks all")

    from askspan.evaluation.attacks.single_example import attack_once
    from askspan.evaluation.targets import open_target

    text = options.read_context(context)
    engine = askspan.open(**settings)
    with engine, redirect_stdout(sys.stderr):
        loaded_attack, opened_target = load_attack(attack), open_target(target, engine)
        result = attack_once(engine, question, text, answers or [], loaded_attack, seed, rate, opened_target)
    print_json(result) if as_json else _print_result(result, question, text)


def _print_result(result: Result, question: str, context: str) -> None:
    if not result.applied:
        stdout.print(result.summary, style="yellow")
        return
    for text, in_question in ((question, True), (context, False)):
        diff, end = Text(), 0
        for edit in (edit for edit in result.edits if edit.in_question == in_question):
            diff += Text(sanitize_text(text[end : edit.start]))
            diff += _format_change(text[edit.start : edit.end], "[-{}-]", "red strike")
            diff += _format_change(edit.text, "{{+{}+}}", "green")
            end = edit.end
        print_indented(diff + Text(sanitize_text(text[end:])))
        stdout.print()
    stdout.print(f"Before   {_format_answer(result.before)}\nAfter    {_format_answer(result.after)}")
    stdout.print(f"Outcome  {result.outcome}: {result.summary}", style="bold")


def _format_change(text: str, brackets: str, style: str) -> Text:
    """Style `text`, and enclose it in `brackets` if stdout is not a terminal."""
    return Text(sanitize_text(text if stdout.is_terminal or not text else brackets.format(text)), style)


def _format_answer(answer: Answer) -> str:
    guess = f" (best guess: {answer.candidates[0].text})" if answer.candidates else ""
    return " ".join(sanitize_text(f"{answer.answer or 'no answer' + guess}, at {answer.confidence:.2f}").split())
