from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from askspan.api import scheduler as scheduling
from askspan.api.scheduler import Job, JobCancelledError, Scheduler
from askspan.system.cpu import get_thread_count
from askspan.system.preemption import allow_preemption, use_preemption_handler


@pytest.fixture
def scheduler(monkeypatch):
    monkeypatch.setattr(scheduling, "LEASE_SECONDS", 600)
    monkeypatch.setattr(scheduling, "MAX_PAUSE_SECONDS", 600)
    return Scheduler(1)


def run_paused_jobs(scheduler, costs):
    """Pause one job for each of `costs` behind a running job, release them, and return the costs in running order."""
    order, futures = [], []
    with ThreadPoolExecutor(len(costs)) as executor:

        def submit_jobs():
            futures.extend(
                executor.submit(scheduler.run_job, Job(cost), lambda c=cost: order.append(c)) for cost in costs
            )
            while len(scheduler._pause_times) < len(costs):
                Event().wait(0.001)

        scheduler.run_job(Job(), submit_jobs)
    return order


def test_cheapest_job_runs_first_and_similar_jobs_in_order_of_arrival(scheduler):
    assert run_paused_jobs(scheduler, [50, 6, 5, 0]) == [0, 6, 5, 50]


def test_oldest_job_does_not_starve(scheduler, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_PAUSE_SECONDS", 0)
    assert run_paused_jobs(scheduler, [50, 0]) == [50, 0]


def test_long_job_waits_for_short_job(scheduler, monkeypatch):
    monkeypatch.setattr(scheduling, "LONG_JOB_TIME_FRACTION", 1e-12)
    short_job, events = Job(), []

    def call_model():
        scheduler.add_short_job(short_job)
        executor.submit(scheduler.run_job, short_job, finish_short_job)
        allow_preemption()
        events.append("long")

    def finish_short_job():
        Event().wait(0.1)
        allow_preemption()
        events.append("short")
        scheduler.remove_short_job(short_job)

    with ThreadPoolExecutor(1) as executor:
        scheduler.run_job(Job(), call_model)
    assert events == ["short", "long"]


def test_blocked_job_loses_its_slot(scheduler, monkeypatch):
    monkeypatch.setattr(scheduling, "LEASE_SECONDS", 0.01)
    with ThreadPoolExecutor(1) as executor:
        assert scheduler.run_job(Job(), lambda: executor.submit(scheduler.run_job, Job(), lambda: 7).result(60)) == 7


def test_cancelled_job_stops_at_next_preemption_point(scheduler):
    job, events = Job(), []
    with pytest.raises(JobCancelledError):
        scheduler.run_job(
            job, lambda: (scheduler.cancel_job(job), events.append(1), allow_preemption(), events.append(2))
        )
    assert (events, scheduler.run_job(Job(), lambda: "next")) == ([1], "next")


def test_windows_of_one_request_have_preemption_points_between_them(engine, two_threads):
    runner, calls = engine.models.get_reader().model, []
    feeds, _ = runner.template(runner.tokenize("Who?"), runner.tokenize("Oda."))
    with use_preemption_handler(lambda: calls.append(1)):
        runner.run([feeds] * 3 * get_thread_count())
    assert len(calls) == (3 if engine.device == "cpu" else 1)
