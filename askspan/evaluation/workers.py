"""Run an experiment's steps in worker processes, each of which has a whole engine and an equal share of the cores."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress

from askspan.errors import ModelError
from askspan.evaluation.experiment import Experiment
from askspan.system.lazy_cache import LazyCache
from askspan.system.process_pool import ProcessPool

_worker_state = LazyCache()


class ExperimentWorkers:
    """Each process starts on demand, and calls the picklable `create_experiment` once."""

    def __init__(self, worker_count: int, create_experiment: Callable[[], Experiment]) -> None:
        self.worker_count = worker_count
        self._create_experiment = create_experiment
        self._pool = ProcessPool(worker_count)

    def run_step[Item, T](self, compute: Callable[[Experiment, Item], T], item: Item) -> T:
        """Return `compute(experiment, item)` from a worker. If that worker dies, the step is retried once."""

        def run_once() -> T:
            return self._pool.submit(_run_in_worker, self._create_experiment, compute, item).result()

        with suppress(BrokenExecutor):
            return run_once()
        try:
            return run_once()
        except BrokenExecutor as error:
            raise ModelError(f"{error} A retry failed too. Run the command again, with fewer --workers.") from None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _run_in_worker[Item, T](
    create_experiment: Callable[[], Experiment], compute: Callable[[Experiment, Item], T], item: Item
) -> T:
    return compute(_worker_state.get(Experiment, create_experiment), item)
