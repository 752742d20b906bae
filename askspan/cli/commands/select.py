from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import askspan
from askspan.cli import evaluation_options, options
from askspan.cli.output import print_json, print_text
from askspan.errors import InputError

Files = Annotated[list[Path], Argument(metavar="DATA", description="Labelled questions of any format that eval reads.")]
OutputPath = Annotated[Path, Option("--out", metavar="FILE", description="The output file.")]
Experts = Annotated[
    list[str] | None,
    Option(
        "--expert", metavar="NAME", description="Add an expert: entailment, entailment:MODEL, reader:MODEL or t5:MODEL."
    ),
]


@options.with_settings("reader", "skills_model")
def command(
    files: Files,
    output_path: OutputPath,
    expert: Experts = None,
    index: options.OptionalIndex = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Train a selector that chooses among experts, on your own labelled questions.

    The experts are the reader, the skills model, each --expert, and your functions in ASKSPAN_EXPERTS.
    """
    from askspan.evaluation import panel
    from askspan.evaluation.report.tables import Table
    from askspan.evaluation.report.writer import check_output_paths
    from askspan.skills import experts, selector, task

    check_output_paths([output_path], files)
    questions = [question for path in files for question in panel.load(path)]
    if index is None and any(question.context is None for question in questions):
        raise InputError("A question has no context. Pass --index to search for it.")
    extra_names = [*options.split_commas(expert), *experts.get_custom_expert_names()]
    names = list(dict.fromkeys([task.READER, task.SKILLS_MODEL, *extra_names]))
    with askspan.open(index, **settings) as engine, evaluation_options.track_progress("questions") as progress:
        examples = panel.lessons(engine, names, progress(questions, "Asking", len(questions)))
    model, held_out = selector.fit(examples)
    model.save(output_path)
    correctness = panel.compare_strategies(examples, held_out)
    scores = {strategy: panel.compute_accuracies(examples, correct) for strategy, correct in correctness.items()}
    if as_json:
        print_json({"wins": model.enabled_formats, "accuracy": scores})
        return
    note = f"Percent, with 95% intervals. The selector is cross-validated in {selector.FOLD_COUNT} folds."
    rows = [[strategy, *map(str, accuracies.values())] for strategy, accuracies in scores.items()]
    evaluation_options.print_table(Table("Accuracy", ["", *scores[panel.SELECTOR]], rows, note))
    if model.enabled_formats:
        flags = f"--selector {output_path} --mode accurate"
        formats = ", ".join(model.enabled_formats)
        print_text(f"\nThe selector wins on: {formats}. To use it, pass {flags}")
    else:
        print_text("\nThe selector beats the default expert on no format, so it would change no answer.")
