import os
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from askspan.errors import InputError
from askspan.system import cpu


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_read_cgroup_cpu_quota(files, expected, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu.read_cgroup_cpu_quota(tmp_path) == expected


def test_thread_count_is_minimum_of_affinity_and_quota(monkeypatch):
    monkeypatch.delenv("ASKSPAN_THREADS", raising=False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(cpu, "read_cgroup_cpu_quota", lambda _: 3)
    assert cpu.get_thread_count.__wrapped__() == 3
    monkeypatch.setenv("ASKSPAN_THREADS", "lots")
    with pytest.raises(InputError, match="ASKSPAN_THREADS"):
        cpu.get_thread_count.__wrapped__()


@pytest.mark.parametrize(
    ("device", "cores", "expected"), [("cpu", 2, 1), ("cpu", 8, 2), ("cpu", 96, 8), ("cuda", 4, 1), ("cuda", 96, 4)]
)
def test_default_worker_count(monkeypatch, device, cores, expected):
    monkeypatch.setattr(cpu, "get_thread_count", lambda: cores)
    assert cpu.get_default_worker_count(device) == expected


def test_request_for_all_cores_waits_for_shared_reservations(monkeypatch):
    monkeypatch.setattr(cpu, "get_thread_count", lambda: 2)
    lock = cpu.CPU_INFERENCE_LOCK

    def reserve_all():
        with lock:
            return "reserved"

    with ThreadPoolExecutor(1) as pool:
        with lock.reserve_cores(1):
            with lock.reserve_cores(1):
                future = pool.submit(reserve_all)
            assert not wait([future], 0.05).done
        assert future.result(60) == "reserved"
