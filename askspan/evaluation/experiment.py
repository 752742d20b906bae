"""Run targets on clean and attacked examples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, cast

from askspan.errors import InputError, LimitError
from askspan.evaluation.attacks import Attack
from askspan.evaluation.attacks.poison import poison_corpus
from askspan.evaluation.data import Example
from askspan.evaluation.formats import Case
from askspan.evaluation.predict import ExampleResult, Prediction, predict_example
from askspan.evaluation.targets import Pipeline, Target
from askspan.pipeline import Engine
from askspan.skills.outputs import ClassificationResult
from askspan.system.lazy_cache import LazyCache
from askspan.system.resume_log import ResumeLog

type ProgressTracker = Callable[[Iterable[Any], str, int], Iterable[Any]]  # (items, step name, total) -> the same items
type _ResultsByTarget = Mapping[str, list[ExampleResult]]

POISON = "poison"


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One target's results on one file. Under attack, `before` has the clean results of the same examples."""

    data: str
    target: str
    results: Sequence[ExampleResult]
    attack: str | None = None
    rate: float | None = None
    before: Sequence[ExampleResult] = ()
    skipped: int = 0  # Examples to which the attack did not apply.
    reranked_recall: bool = False


def format_condition(attack: str | None, rate: float | None) -> str:
    """Return a label such as "clean" or "typo 0.1"."""
    return (attack or "clean") + ("" if rate is None else f" {rate:g}")


class Workers(Protocol):
    """Processes that each hold their own copy of an experiment."""

    worker_count: int

    def run_step[Item, T](self, compute: Callable[[Experiment, Item], T], item: Item) -> T:
        """Return `compute(experiment, item)` from one of the processes. All three values are pickled."""


@dataclass(frozen=True, slots=True)
class Experiment:
    """Targets crossed with attacks and `rates`. `engine` supplies the index for open-domain examples."""

    engine: Engine
    targets: Mapping[str, Target]
    attacks: Sequence[Attack] = ()
    rates: Sequence[float] = ()
    seed: int = 0
    reranked_recall: bool = True
    jobs: int = 1
    resume_log: ResumeLog = field(default_factory=ResumeLog)
    progress: ProgressTracker = lambda items, name, total: items
    workers: Workers | None = None
    _warmed_targets: LazyCache = field(default_factory=LazyCache, repr=False, compare=False)

    def runs(self, data: str, examples: Sequence[Example]) -> Iterator[Run]:
        """Yield each target's clean run, then its run under each attack and rate."""
        clean = {}
        for target in self.targets:
            clean[target] = self._predict(examples, f"{data}: clean", target, reranked_recall=self.reranked_recall)
            yield Run(data=data, target=target, results=clean[target], reranked_recall=self.reranked_recall)
        for attack in self.attacks:
            if attack.name == POISON:
                yield from self._run_poison(data, examples, clean)
                continue
            for rate in [None] if attack.rate is None else self.rates or [attack.rate]:
                yield from self._run_attack(data, examples, clean, attack, rate)

    def classify(self, data: str, cases: Sequence[Case], target: str) -> list[ClassificationResult]:
        """Return the result of a `Pipeline` target for each of `cases`."""
        return self._map_items(f"{data}: {target}", cases, None, partial(Experiment._classify_case, target=target))

    def _run_attack(
        self, data: str, examples: Sequence[Example], clean: _ResultsByTarget, attack: Attack, rate: float | None
    ) -> Iterator[Run]:
        """Run every target on the same attacked text, unless the attack is guided by the target."""
        step = f"{data}: {format_condition(attack.name, rate)}"
        attacked: list[Example | None] = []
        for target in self.targets:
            if attack.needs_target or not attacked:
                attacked = self._apply_attack(examples, step, attack, rate, target if attack.needs_target else None)
            before = [result for result, example in zip(clean[target], attacked, strict=True) if example]
            results = self._predict([example for example in attacked if example], step, target)
            skipped = len(examples) - len(results)
            yield Run(
                data=data, target=target, results=results, attack=attack.name, rate=rate, before=before, skipped=skipped
            )

    def _apply_attack(
        self, examples: Sequence[Example], step: str, attack: Attack, rate: float | None, target_name: str | None
    ) -> list[Example | None]:
        step, attack_index = f"{step}, attacking {target_name or 'the text'}", self.attacks.index(attack)
        compute = partial(Experiment._attack_example, attack_index=attack_index, rate=rate, target=target_name)
        return self._map_items(step, examples, Example | None, compute)

    def _run_poison(self, data: str, examples: Sequence[Example], clean: _ResultsByTarget) -> Iterator[Run]:
        """Poison a copy of the index, and ask the questions without their contexts before and after."""
        local = replace(self, workers=None)  # Only this process has the copies.
        with poison_corpus(self.engine, examples, seed=self.seed) as corpus:
            poisoned_examples = [example for example in examples if example.id in corpus.planted]
            questions = [replace(example, context=None) for example in poisoned_examples]
            for target in self.targets:
                if questions == poisoned_examples:
                    before = [result for result in clean[target] if result.example.id in corpus.planted]
                else:
                    before = replace(local, engine=corpus.clean)._predict(questions, f"{data}: before poison", target)
                results = replace(local, engine=corpus.attacked)._predict(questions, f"{data}: poison", target)
                skipped = len(examples) - len(results)
                yield Run(data=data, target=target, results=results, attack=POISON, before=before, skipped=skipped)

    def _predict(
        self, examples: Sequence[Example], step: str, target: str, *, reranked_recall: bool = False
    ) -> list[ExampleResult]:
        predict = partial(Experiment._predict_example, target=target, reranked_recall=reranked_recall)
        predictions = self._map_items(f"{step}, {target}", examples, Prediction, predict)
        if predictions and all(prediction.refused for prediction in predictions):
            raise InputError(f"{target} rejected every question ({step}). {predictions[0].reason}")
        return [ExampleResult(example, prediction) for example, prediction in zip(examples, predictions, strict=True)]

    def _map_items[Item, T](
        self, step: str, items: Sequence[Item], value_type: object, compute: Callable[[Experiment, Item], T]
    ) -> list[T]:
        """Apply `compute` here or in the workers. The results are in the resume log unless `value_type` is None."""

        def compute_item(item: Item) -> T:
            call = partial(self.workers.run_step, compute, item) if self.workers else partial(compute, self, item)
            return call() if value_type is None else self.resume_log.get_or_compute(step, item, value_type, call)

        thread_count = self.workers.worker_count if self.workers else self.jobs
        pool = ThreadPoolExecutor(thread_count)
        try:
            map_function = map if thread_count == 1 else partial(pool.map, buffersize=8 * thread_count)
            return list(self.progress(map_function(compute_item, items), step, len(items)))
        finally:
            pool.shutdown(wait=not self.workers, cancel_futures=True)  # Workers are killed after an exception.

    def _predict_example(self, example: Example, target: str, reranked_recall: bool) -> Prediction:
        self._warmed_targets.get(target, partial(self._warm_up, self.targets[target], example))
        return predict_example(example, self.targets[target], self.engine, reranked_recall=reranked_recall)

    def _warm_up(self, target: Target, example: Example) -> None:
        """Load the models first, to exclude loading time from latency."""
        if isinstance(target, Pipeline):
            target.engine.warm(target.mode)
        else:
            predict_example(example, target, self.engine)

    def _attack_example(
        self, example: Example, attack_index: int, rate: float | None, target: str | None
    ) -> Example | None:
        attack, models = self.attacks[attack_index], self.engine.models
        try:
            return attack.apply(
                example, seed=self.seed, rate=rate, target=self.targets.get(target or ""), models=models
            )
        except LimitError:
            return None

    def _classify_case(self, case: Case, target: str) -> ClassificationResult:
        pipeline = cast(Pipeline, self.targets[target])
        return self.engine.decide(case.task, case.context, mode=pipeline.mode, threshold=pipeline.threshold)
