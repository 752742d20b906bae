from askspan.system import stopwatch


def test_overlapping_blocks_of_one_stage_count_once(monkeypatch):
    current_time = 0.0
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: current_time)
    watch = stopwatch.Stopwatch()
    with watch.measure("read"), watch.measure("read"):
        current_time += 1
    current_time += 2
    with watch.measure("read"):
        current_time += 4
    assert watch.get_timings_ms() == {"read": 5_000, "total": 7_000}
