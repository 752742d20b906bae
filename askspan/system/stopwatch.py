"""Wall-clock time by stage."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self._start_time = perf_counter()
        self._stages: dict[str, float] = {}
        self._open_counts: Counter[str] = Counter()
        self._start_times: dict[str, float] = {}

    @contextmanager
    def measure(self, stage: str) -> Iterator[None]:
        """Add the duration of the block to `stage`. Time in which several of its blocks are open counts once."""
        if not self._open_counts[stage]:
            self._start_times[stage] = perf_counter()
        self._open_counts[stage] += 1
        yield
        self._open_counts[stage] -= 1
        if not self._open_counts[stage]:
            self._stages[stage] = self._stages.get(stage, 0.0) + perf_counter() - self._start_times[stage]

    def get_timings_ms(self) -> dict[str, float]:
        stages = self._stages | {"total": perf_counter() - self._start_time}
        return {stage: round(seconds * 1000, 3) for stage, seconds in stages.items()}
