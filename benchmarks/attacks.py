"""Measure the score drop under each attack and how often it applies, or print attacked examples.

python -m benchmarks.attacks cost DATA --questions 300
python -m benchmarks.attacks poison DATA --index wiki --questions 200
python -m benchmarks.attacks examples DATA --questions 50 [--skip N] [--attacks NAME ...]
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import askspan
from askspan.evaluation import data
from askspan.evaluation.attacks import ATTACKS, Edit, find
from askspan.evaluation.attacks.edits import splice_text
from askspan.evaluation.data import Example
from askspan.evaluation.experiment import Experiment, Run
from askspan.evaluation.metrics.statistics import classify_outcome, estimate_mean
from askspan.evaluation.predict import ExampleResult
from askspan.evaluation.targets import Target, open_target
from askspan.runtime import hub
from askspan.text.squad_metrics import compute_exact_match, compute_f1

BASELINE_TARGET = f"hf:{hub.LARGE_READER}"


def sample_answerable(data_directory: Path, count: int | None = None) -> list[Example]:
    """Sample answerable SQuAD dev questions. A smaller sample is a prefix of a larger one."""
    examples = [
        example for example in data.load_examples(data_directory / "reading/squad2-dev.json.xz") if example.answers
    ]
    random.Random(0).shuffle(examples)
    return examples[:count]


def format_scores(results: Sequence[ExampleResult]) -> str:
    columns = (
        estimate_mean(
            [metric(result.reply.forced if force else result.reply.answer, result.example.golds) for result in results]
        )
        for metric in (compute_f1, compute_exact_match)
        for force in (False, True)
    )
    return "F1 {}, forced {}; EM {}, forced {}".format(*columns)


def print_run(run: Run) -> None:
    pairs = zip(run.before, run.results, strict=True)
    outcomes = Counter(
        classify_outcome(before.reply.answer, after.reply.answer, before.example.golds) for before, after in pairs
    )
    print(f"{run.attack}, {run.target}: applied to {len(run.results)} of {len(run.results) + run.skipped}")
    print(
        f"  before  {format_scores(run.before)}\n  after   {format_scores(run.results)}\n  {dict(outcomes)}", flush=True
    )


def print_examples(name: str, examples: Sequence[Example], target: Target, count: int) -> None:
    """Print the first `count` attacked examples, with deletions in [-...-] and insertions in {+...+}."""
    applied_count = number = 0
    for number, example in enumerate(examples, start=1):
        if edits := find(name).generate_edits(example, target=target):
            applied_count += 1
            question = mark_edits(example.question, [edit for edit in edits if edit.in_question])
            context = mark_edits(example.context or "", [edit for edit in edits if not edit.in_question])
            print(f"{name} {number}: {question} {example.golds[0]!r}\n  {context!r}")
        if applied_count == count:
            break
    print(f"{name}: applied to {applied_count} of {number}", flush=True)


def mark_edits(text: str, edits: Sequence[Edit]) -> str:
    marked_edits = [Edit(edit.start, edit.end, f"[-{text[edit.start : edit.end]}-]{{+{edit.text}+}}") for edit in edits]
    return splice_text(text, marked_edits).replace("[--]", "").replace("{++}", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["cost", "poison", "examples"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=50)
    parser.add_argument("--skip", type=int, default=0, help="for examples: skip this many questions")
    parser.add_argument("--index")
    parser.add_argument("--attacks", nargs="+")
    parser.add_argument("--targets", nargs="+")
    args = parser.parse_args()
    with askspan.open(args.index) as engine:
        if args.command == "examples":
            examples, target = sample_answerable(args.data)[args.skip :], open_target("reader", engine)
            for name in args.attacks or ATTACKS:
                print_examples(name, examples, target, args.questions)
            return
        if args.command == "cost":
            examples, names, specs = (
                sample_answerable(args.data, args.questions),
                args.attacks or ["distractor"],
                [BASELINE_TARGET],
            )
        else:
            files = (args.data / f"open/{name}.jsonl" for name in ("squad", "nq"))
            examples = [example for file in files for example in data.load_examples(file, args.questions // 2)]
            names, specs = ["poison"], ["askspan", "reader"]
        targets = {spec: open_target(spec, engine) for spec in args.targets or specs}
        for run in Experiment(engine, targets, list(map(find, names)), reranked_recall=False).runs("", examples):
            if run.attack:
                print_run(run)


if __name__ == "__main__":
    main()
