"""Run a complete evaluation: validate the options, run the experiment, write the outputs and fit calibrators."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import askspan
from askspan.errors import InputError
from askspan.evaluation import attacks, calibration, findings
from askspan.evaluation.dataset_slice import DatasetSlice
from askspan.evaluation.experiment import POISON, Experiment, ProgressTracker, Run
from askspan.evaluation.findings import ClassificationScores, EvaluationReport
from askspan.evaluation.formats import score_results
from askspan.evaluation.image_questions import score_image_answers
from askspan.evaluation.metrics.error_predictor import MIN_CLASS_SIZE, require_xgboost
from askspan.evaluation.report import writer
from askspan.evaluation.targets import Pipeline, open_targets
from askspan.evaluation.workers import ExperimentWorkers
from askspan.linear.calibration import load_calibrators
from askspan.pipeline import Engine
from askspan.runtime.graph_cache import get_cache_root
from askspan.system.cpu import get_default_worker_count, get_thread_count
from askspan.system.resume_log import compute_digest, open_resume_log
from askspan.types import Mode, Settings

MIN_QUESTIONS_PER_WORKER = 100
"""By default a worker starts only if it has this many questions to repay the loading of its models."""

type Notifier = Callable[[str], object]
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class EvalConfig:
    """The options that affect predictions. An interrupted run resumes only with an equal config."""

    index: str | None = None
    settings: Settings = field(default_factory=Settings)
    targets: Sequence[str] = ("askspan",)
    mode: Mode = "balanced"
    threshold: float | None = None
    attacks: Sequence[str] = ()
    rates: Sequence[float] = ()
    seed: int = 0
    reranked_recall: bool = True


@dataclass(frozen=True, slots=True)
class OutputOptions:
    """The files to write and the analyses to add. Each field matches an option of `askspan eval`."""

    report: Path | None = None
    predictions: Path | None = None
    calibrate: Path | None = None
    fail_under: float | None = None
    force: bool = False
    analyze: bool = False
    predict_errors: bool = False


def evaluate(
    slices: Sequence[DatasetSlice],
    config: EvalConfig = EvalConfig(),
    outputs: OutputOptions = OutputOptions(),
    *,
    jobs: int = 1,
    workers: int | None = 1,
    fresh: bool = False,
    progress: AbstractContextManager[ProgressTracker] | None = None,
    notify: Notifier = _logger.warning,
    on_report: Callable[[EvaluationReport], object] = lambda report: None,
) -> EvaluationReport:
    """Evaluate the targets on `slices`, resuming an interrupted run unless `fresh`.

    `workers` is the number of engine processes, or None to select it from the core count.
    `notify` receives status messages. `on_report` receives the report before calibration, which may fail.
    """
    _validate(slices, config, outputs)
    if outputs.calibrate:  # A calibrator is fitted on the built-in confidence.
        config = replace(config, settings=replace(config.settings, calibration=None))
    with (
        askspan.open(config.index, **asdict(config.settings)) as engine,
        open_resume_log(_get_resume_log_path(slices, config, engine), fresh=fresh) as log,
    ):
        _warn_missing_gold(slices, engine, notify)
        if len(log):
            notify(f"Resuming an interrupted run with {len(log):,} saved results. Pass --fresh to restart.")
        attack_specs = _resolve_attack_specs(config, slices, notify)
        worker_count = workers or _select_worker_count(slices, config, engine.device, jobs)
        with (
            progress or nullcontext(lambda items, step, total: items) as track,
            closing(ExperimentWorkers(worker_count, partial(_create_experiment, config, attack_specs))) as pool,
        ):
            experiment = _create_experiment(config, attack_specs, engine)
            _check_attacks(experiment.attacks, config, slices)
            experiment = replace(
                experiment, jobs=jobs, resume_log=log, progress=track, workers=pool if worker_count > 1 else None
            )
            runs = [run for data in slices if data.examples for run in experiment.runs(data.name, data.examples)]
            formats, samples = _run_cases(experiment, slices)
        report = _build_report(runs, formats, config, outputs, {"jobs": jobs, "workers": worker_count})
        summaries = report.findings[: len(runs)]
        if outputs.predict_errors and not all(finding.error_prediction or finding.attack for finding in summaries):
            notify(
                f"Error prediction requires {MIN_CLASS_SIZE} correct and {MIN_CLASS_SIZE} incorrect answers per file."
            )
        if outputs.predictions:
            writer.write_predictions(runs, outputs.predictions)
        if outputs.report:
            writer.write_report(report, outputs.report)
            notify(f"Wrote {outputs.report} and {outputs.report.with_suffix('.json')}.")
        on_report(report)
    if outputs.calibrate:
        samples += calibration.collect_span_samples(runs, experiment.targets)
        for result in calibration.fit_calibrators(samples, outputs.calibrate):
            errors = f"Calibration error on them: {result.error_before:.3f} before, {result.error_after:.3f} after."
            notify(f"Fitted {result.name} on {result.questions:,} questions. {errors}")
        notify(f"To use the calibrator, pass --calibration {outputs.calibrate}")
    return report


def _run_cases(
    experiment: Experiment, slices: Sequence[DatasetSlice]
) -> tuple[list[ClassificationScores], list[calibration.CalibrationSample]]:
    """Run each target on the classification and image cases. Images run in this process."""
    engine, scores, samples = experiment.engine, list[ClassificationScores](), list[calibration.CalibrationSample]()
    for data, (name, target) in product(slices, experiment.targets.items()):
        if data.cases:
            results = list(zip(data.cases, experiment.classify(data.name, data.cases, name), strict=True))
            scores += [ClassificationScores(data.name, name, *item) for item in score_results(results).items()]
            samples += calibration.collect_classification_samples(results, engine.settings)
        if data.image_cases and isinstance(target, Pipeline):
            ask_image = partial(engine.ask_image, mode=target.mode, threshold=target.threshold)
            cases = experiment.progress(data.image_cases, f"{data.name}: {name}", len(data.image_cases))
            answers = [(case, ask_image(case.example.question, case.image)) for case in cases]
            scores.append(ClassificationScores(data.name, name, "image", score_image_answers(answers)))
            samples += calibration.collect_image_samples(answers)
    return scores, samples


def _validate(slices: Sequence[DatasetSlice], config: EvalConfig, outputs: OutputOptions) -> None:
    """Raise now for anything that would otherwise fail after the run."""
    paths = [path for path in (outputs.predictions, outputs.calibrate) if path]
    paths += writer.get_report_paths(outputs.report) if outputs.report else []
    writer.check_output_paths(paths, [data.path for data in slices])
    if outputs.fail_under is not None and not 0 <= outputs.fail_under <= 100:
        raise InputError(f"--fail-under must be from 0 to 100, got {outputs.fail_under}.")
    if invalid_rates := [rate for rate in config.rates if not 0 < rate <= 1]:
        raise InputError(f"--rates must be above 0 and up to 1, such as 0.1,0.5; got {invalid_rates[0]:g}.")
    if outputs.predict_errors:
        require_xgboost()
    is_pipeline = [spec.partition(":")[0] == "askspan" for spec in config.targets]
    if outputs.calibrate and not any(is_pipeline):
        raise InputError("--calibrate requires an askspan target. To calibrate your own model, pass --reader.")
    if outputs.calibrate and outputs.calibrate.exists():
        load_calibrators(outputs.calibrate)
    for data in slices:
        cases = [case for case in data.cases if not (config.settings.graph and case.task.format == "choice")]
        contexts = [example.context for example in data.examples] + [case.context for case in cases]
        if None in contexts and config.index is None:
            counts = f"{contexts.count(None):,} of {len(contexts):,}"
            raise InputError(f"{data.path}: {counts} questions have no context. Pass --index to search for them.")
        if (data.cases or data.image_cases) and (config.attacks or outputs.predictions or not all(is_pipeline)):
            raise InputError(
                f"{data.path} contains yes/no questions, choices, claims or images. "
                "--attacks, --predictions and targets other than askspan require span questions."
            )


def _get_resume_log_path(slices: Sequence[DatasetSlice], config: EvalConfig, engine: Engine) -> Path:
    """Key the log by the config, data paths, plug-in source code and index size."""
    sources = (Path(spec.removeprefix("python:").rpartition(":")[0]) for spec in [*config.targets, *config.attacks])
    code = [source.read_bytes() for source in sources if source.suffix == ".py" and source.is_file()]
    passage_count = engine.info().get("passages") if config.index else None
    key = compute_digest([config, [data.path for data in slices], Path.cwd(), code, passage_count])
    return get_cache_root() / "runs" / f"{key}.jsonl"


def _warn_missing_gold(slices: Sequence[DatasetSlice], engine: Engine, notify: Notifier) -> None:
    for data in slices:
        gold_ids = {example.gold_id for example in data.examples if example.gold_id and example.context is None}
        if missing := sorted(gold_id for gold_id in gold_ids if engine.get(gold_id) is None):
            notify(f"{data.name}: {len(missing):,} gold documents are not in the index, such as {missing[0]!r}.")
        examples = [example for example in data.examples if example.answers and example.context is not None]
        if missing := [example.id for example in examples if all(gold.start is None for gold in example.answers)]:
            notify(f"{data.name}: {len(missing):,} gold answers are not in their context, such as id {missing[0]!r}.")


def _create_experiment(config: EvalConfig, attack_specs: Sequence[str], engine: Engine | None = None) -> Experiment:
    """Load the attacks and the targets. A worker process passes no `engine`, and opens its own."""
    engine = engine or askspan.open(config.index, **asdict(config.settings))
    loaded_attacks, rates = [attacks.load_attack(spec) for spec in attack_specs], list(dict.fromkeys(config.rates))
    targets = open_targets(config.targets, engine, config.mode, config.threshold)
    return Experiment(engine, targets, loaded_attacks, rates, config.seed, config.reranked_recall)


def _select_worker_count(slices: Sequence[DatasetSlice], config: EvalConfig, device: str, jobs: int) -> int:
    """Return 1 if there is a plug-in or a URL, which may not tolerate several processes, or if `jobs` is set."""
    has_own_targets = all(spec.partition(":")[0] in ("askspan", "reader", "hf") for spec in config.targets)
    if jobs > 1 or not has_own_targets or any(":" in spec for spec in config.attacks):
        return 1
    question_count = sum(len(data.examples) + len(data.cases) for data in slices)
    return max(1, min(get_default_worker_count(device), question_count // MIN_QUESTIONS_PER_WORKER))


def _has_contexts(slices: Sequence[DatasetSlice]) -> bool:
    return any(example.context for data in slices for example in data.examples)


def _resolve_attack_specs(config: EvalConfig, slices: Sequence[DatasetSlice], notify: Notifier) -> list[str]:
    has_contexts = _has_contexts(slices)
    applicable = list(attacks.ATTACKS) if has_contexts else [POISON]
    if "all" in config.attacks and not has_contexts:
        notify("Only the poison attack applies to an index. The others require questions with contexts.")
    return list(dict.fromkeys(spec for name in config.attacks for spec in (applicable if name == "all" else [name])))


def _check_attacks(loaded: Sequence[attacks.Attack], config: EvalConfig, slices: Sequence[DatasetSlice]) -> None:
    if not _has_contexts(slices) and (inapplicable := [attack.name for attack in loaded if attack.name != POISON]):
        raise InputError(f"The {inapplicable[0]} attack requires questions with contexts. On an index, use poison.")
    if config.rates and all(attack.rate is None for attack in loaded):
        raise InputError("--rates requires --attacks to name an attack that takes a rate.")


def _build_report(
    runs: Sequence[Run],
    formats: Sequence[ClassificationScores],
    config: EvalConfig,
    outputs: OutputOptions,
    concurrency: dict[str, int],
) -> EvaluationReport:
    analyze, threshold = outputs.analyze or outputs.report is not None, outputs.fail_under
    summaries = [findings.summarize(run, analyze=analyze, predict_errors=outputs.predict_errors) for run in runs]
    setup = {"mode": config.mode, "threshold": config.threshold, **asdict(config.settings)}
    setup |= {"threads": get_thread_count(), **concurrency, "seed": config.seed}
    gate = None if threshold is None else findings.check_threshold(summaries, formats, threshold, force=outputs.force)
    summaries += findings.pool_runs(runs)
    return EvaluationReport(askspan=version("askspan"), setup=setup, findings=summaries, formats=formats, gate=gate)
