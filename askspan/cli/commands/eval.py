from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from askspan.cli import evaluation_options, options
from askspan.cli.output import print_json, print_notice, sanitize_text
from askspan.errors import InputError
from askspan.types import Settings

if TYPE_CHECKING:
    from askspan.evaluation.findings import EvaluationReport

DataOption = partial(Option, metavar="N", rich_help_panel="Question selection")
AttackOption = partial(Option, rich_help_panel="Attacks")
ResultOption = partial(Option, rich_help_panel="Results")

Files = Annotated[
    list[Path], Argument(metavar="DATA", description="SQuAD JSON or question JSONL, plain or compressed.")
]
Limit = Annotated[list[int] | None, DataOption(ge=1, description="Use the first N. Pass it once, or per file.")]
Skip = Annotated[list[int] | None, DataOption(ge=0, description="Skip the first N. Pass it once, or per file.")]
Sample = Annotated[int | None, DataOption(ge=1, description="Sample N questions per file.")]
Attacks = Annotated[list[str] | None, AttackOption(metavar="NAMES", description="all, or NAME,FILE.py:FUNCTION,...")]
Rates = Annotated[
    list[str] | None, AttackOption(metavar="R,R", description="Rates from 0 to 1, for the attacks that take one.")
]
ReportFile = Annotated[
    Path | None, ResultOption("--report", metavar="FILE.html", description="Write FILE.html and FILE.json.")
]
Predictions = Annotated[Path | None, ResultOption(metavar="FILE", description="Write each question's answer as JSONL.")]
FailUnder = Annotated[
    float | None, ResultOption(ge=0, le=100, metavar="F1", description="Exit with 1 if any F1 is under this.")
]
Force = Annotated[bool, ResultOption("--force", description="Apply --fail-under to forced F1.")]
Analyze = Annotated[bool, ResultOption("--analyze", description="Show errors by kind of question.")]
PredictErrors = Annotated[
    bool, ResultOption("--predict-errors", description="Evaluate an XGBoost error predictor (lab extra).")
]
Calibrate = Annotated[
    Path | None, ResultOption(metavar="FILE", description="Fit a calibrator on this data, for --calibration.")
]
RerankedRecall = Annotated[
    bool, ResultOption(description="Measure recall after reranking, with one more search per question.")
]
Jobs = Annotated[int, Option(ge=1, le=256, metavar="N", description="Concurrent questions in one process.")]
Workers = Annotated[
    int | None, Option(ge=1, le=256, metavar="N", description="Engine processes. Default: up to one per four cores.")
]
Fresh = Annotated[bool, Option("--fresh", description="Restart instead of resuming an interrupted run.")]


@options.with_settings()
def command(
    files: Files,
    index: options.OptionalIndex = None,
    target: evaluation_options.Targets = None,
    mode: options.Mode = "balanced",
    threshold: options.Threshold = None,
    limit: Limit = None,
    skip: Skip = None,
    sample: Sample = None,
    attacks: Attacks = None,
    rates: Rates = None,
    report: ReportFile = None,
    predictions: Predictions = None,
    fail_under: FailUnder = None,
    force: Force = False,
    analyze: Analyze = False,
    predict_errors: PredictErrors = False,
    calibrate: Calibrate = None,
    reranked_recall: RerankedRecall = True,
    seed: evaluation_options.Seed = 0,
    jobs: Jobs = 1,
    workers: Workers = None,
    fresh: Fresh = False,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Score any system on labelled questions, clean and attacked.

    A question with a context is read. One without is answered from the index.
    """
    from askspan.evaluation.dataset_slice import load_slices
    from askspan.evaluation.runner import EvalConfig, OutputOptions, evaluate

    try:
        rate_values = list(map(float, options.split_commas(rates)))
    except ValueError as error:
        raise InputError(f"--rates must be numbers above 0 and up to 1, such as 0.1,0.5: {error}.") from None
    config = EvalConfig(
        index=index,
        settings=Settings(**settings),
        targets=target or ["askspan"],
        mode=mode,
        threshold=threshold,
        attacks=options.split_commas(attacks),
        rates=rate_values,
        seed=seed,
        reranked_recall=reranked_recall,
    )
    outputs = OutputOptions(report, predictions, calibrate, fail_under, force, analyze, predict_errors)
    with evaluation_options.handle_interrupt():
        gate = evaluate(
            load_slices(files, skip or [], limit or [], sample or 0, seed),
            config,
            outputs,
            jobs=jobs,
            workers=workers,
            fresh=fresh,
            progress=evaluation_options.track_progress("questions"),
            notify=print_notice,
            on_report=print_json if as_json else lambda result: _print_report(result, analyze or predict_errors),
        ).gate
    if gate and not gate.passed:
        print_notice("\n".join(f"Under {gate.fail_under:g}: {miss}" for miss in gate.misses))
        raise Exit(1)


def _print_report(report: EvaluationReport, show_analysis: bool) -> None:
    from askspan.cli.console import stdout
    from askspan.evaluation.report import tables

    for data, clean, attacked in report.group_by_file():
        stdout.print(f"\n{sanitize_text(data)}: {tables.format_question_count(clean)}", style="bold underline")
        analyses = tables.build_analysis_tables(clean) if show_analysis else []
        for table in [*tables.build_score_tables(clean), *analyses, *tables.build_attack_tables(attacked)]:
            evaluation_options.print_table(table)
    for scores in report.formats:
        stdout.print(f"\n{sanitize_text(scores.data)}", style="bold underline")
        evaluation_options.print_table(tables.build_classification_table(scores))
