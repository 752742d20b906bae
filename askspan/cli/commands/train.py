from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from askspan.cli import evaluation_options, options
from askspan.cli.output import print_json, print_notice, print_text
from askspan.cli.progress import show_progress
from askspan.errors import InputError, require_extra
from askspan.training.config import AugmentationMode, TrainingConfig
from askspan.types import Settings

_DEFAULTS = TrainingConfig()
_DEFAULT_ATTACKS = ["distractor", "typo", "word-swap"]


def command(
    data: Annotated[str, Argument(description="Questions with contexts and answers, as SQuAD JSON or JSONL.")],
    output: Annotated[str, Option("--out", metavar="DIR", description="The output directory.")],
    attack: Annotated[
        list[str] | None,
        Option("--attack", metavar="NAME", description=f"Repeatable. Default: {', '.join(_DEFAULT_ATTACKS)}."),
    ] = None,
    perturb: Annotated[
        AugmentationMode | None, Option(description="Examples to perturb. With --attack, the default is both.")
    ] = None,
    rate: Annotated[float | None, Option(metavar="R", ge=0, le=1, description="The attack's rate.")] = None,
    epochs: Annotated[int, Option(metavar="N", ge=1, description="Passes over the data.")] = _DEFAULTS.epochs,
    batch_size: Annotated[int, Option(metavar="N", ge=1, description="Examples in each step.")] = _DEFAULTS.batch_size,
    learning_rate: Annotated[
        float, Option(metavar="RATE", description="The peak learning rate.")
    ] = _DEFAULTS.learning_rate,
    freeze: Annotated[int | None, Option(ge=0, metavar="N", description="Freeze the embeddings and N layers.")] = None,
    limit: Annotated[int | None, Option(ge=1, metavar="N", description="Use only the first N questions.")] = None,
    seed: evaluation_options.Seed = 0,
    as_json: options.Json = False,
    reader: options.Reader = None,
    device: options.Device = "auto",
) -> None:
    """Fine-tune a reader, on clean or perturbed data. Run it again to resume."""
    for module in ("torch", "transformers"):
        require_extra("torch", module, "Training")
    from askspan.evaluation.data import load_examples
    from askspan.training.dataset import make_perturbation, to_training_example

    if rate is not None and not attack:
        raise InputError("--rate requires --attack.")
    names = options.split_commas(attack) or _DEFAULT_ATTACKS
    mode = perturb or ("both" if attack else "none")
    config = TrainingConfig(
        reader=reader,
        share=mode,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        freeze=freeze,
        seed=seed,
    )
    examples = load_examples(data, limit)
    dataset = [to_training_example(example) for example in examples]
    perturbation = None if mode == "none" else make_perturbation(examples, names, rate, seed, Settings(reader))
    if all(example.span for example in dataset):
        print_notice("Every question has an answer, so the reader will learn to abstain less.")

    from askspan.training.trainer import train_reader

    with evaluation_options.handle_interrupt(), show_progress("examples") as progress:
        result = train_reader(dataset, output, config, perturbation, device=device, progress=progress)
    if as_json:
        print_json({"model": output} | asdict(result))
        return
    if result.resumed_at:
        print_text(f"Resumed after step {result.resumed_at:,}.")
    skipped = f" ({result.unperturbable:,} more could not be)" if result.unperturbable else ""
    counts = f"{result.examples:,} examples, {result.perturbed:,} perturbed{skipped}"
    print_text(f"Trained for {result.steps:,} steps on {counts}.")
    print_text(f"The loss went from {result.first_loss:.2f} to {result.last_loss:.2f}.")
    print_text(f"Use the model with: --reader {output}")
