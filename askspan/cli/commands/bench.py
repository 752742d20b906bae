from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Option

import askspan
from askspan import limits
from askspan.cli import options
from askspan.cli.output import check_index, print_json, print_notice
from askspan.errors import InputError, require_extra
from askspan.types import Mode

if TYPE_CHECKING:
    from askspan.evaluation.latency_benchmark import BenchmarkResult


@options.with_settings("reader", "reranker", "skills_model")
def command(
    index: options.Index,
    questions: Annotated[
        Path | None,
        Option(metavar="FILE", description="Question JSONL or SQuAD JSON. Default: generated from the index."),
    ] = None,
    limit: Annotated[int, Option(ge=1, metavar="N", description="The number of questions.")] = 100,
    modes: Annotated[
        list[str] | None, Option("--mode", metavar="MODE", description="Time only this mode. Repeatable.")
    ] = None,
    skills: Annotated[bool, Option("--skills", description="Also time yes/no, choices and claims.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", description="Plot exact match against latency (lab extra).")
    ] = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Measure latency by stage and mode, throughput and memory."""
    from askspan.cli.console import stderr
    from askspan.evaluation import data, latency_benchmark
    from askspan.system import cpu

    for mode in modes or ():
        limits.check_choice("mode", mode, Mode)
    examples = data.load_examples(questions, limit) if questions else []
    if plot:
        _check_plot_path(plot, labelled=any(example.answers for example in examples))
    with askspan.open(index, **settings) as engine:
        check_index(engine.info(), index)
        if not examples:
            print_notice("Questions are made from the index's sentences. Real ones (--questions) may cost more.")
            examples = latency_benchmark.generate_questions(engine, limit)
        with stderr.status("Timing"):
            selected_modes = [mode for mode in get_args(Mode) if not modes or mode in modes]
            timings = [latency_benchmark.benchmark_mode(engine, examples, mode) for mode in selected_modes]
            timings += latency_benchmark.benchmark_skills(engine, examples) if skills else []
    device, precision = engine.device, engine.precision
    if as_json:
        print_json({"device": device, "precision": precision, "threads": cpu.get_thread_count(), "timings": timings})
    else:
        _print_results(timings, f"{device}, {precision}, threads: {cpu.get_thread_count()}")
    if plot:
        latency_benchmark.save_plot(timings, plot)


def _check_plot_path(path: Path, *, labelled: bool) -> None:
    require_extra("lab", "matplotlib", "--plot")
    if not labelled:
        raise InputError("--plot requires labelled questions. Pass --questions.")
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise InputError(f"--plot must be a .png, .svg or .pdf file in an existing directory, got {path}.")


def _print_results(results: list[BenchmarkResult], footer: str) -> None:
    from rich.table import Column, Table

    from askspan.cli.console import stdout

    def make_table(*headers: str, label_count: int) -> Table:
        columns = (Column(name, justify="left" if i < label_count else "right") for i, name in enumerate(headers))
        return Table(*columns, box=None)

    stages = make_table("", "stage, ms", "mean", "p50", "p95", "p99", label_count=2)
    totals = make_table("", "questions", "a second", "exact match", "peak MB so far", label_count=1)
    for result in results:
        for index, (stage, ms) in enumerate(result.stages_ms.items()):
            cells = (f"{value:.1f}" for value in (ms.mean, ms.p50, ms.p95, ms.p99))
            stages.add_row("" if index else result.name, stage, *cells, style="bold" if stage == "total" else None)
        row = result.questions, result.questions_per_second, result.exact_match, result.peak_memory_mb
        totals.add_row(result.name, *("" if value is None else f"{value:,}" for value in row))
    stdout.print(stages, "", totals, "", footer, sep="\n")
