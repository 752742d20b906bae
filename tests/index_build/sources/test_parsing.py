"""Tests of parsing in worker processes."""

import operator
import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from functools import partial

import pytest

from askspan.index_build.sources import parsing
from askspan.index_build.sources.loader import SourceLoader
from askspan.system import cpu
from askspan.system.process_pool import ProcessPool


@pytest.fixture
def source(tmp_path):
    for name in ("a.md", "b.txt", "c.md", "d.html", "e.md"):
        (tmp_path / name).write_text(f"This is {name[0]}.")
    return tmp_path


def test_crash_timeout_and_exception_fail_only_their_task():
    with ProcessPool(1) as pool:
        crashed = pool.submit(os._exit, 3)
        timed_out = pool.submit_with_timeout(partial(time.sleep, 600), 0.01)
        failed = pool.submit(operator.truediv, 1, 0)
        assert pool.submit(os.write, 1, b"Library output.\n").result() == 16
        errors = [type(future.exception()) for future in (crashed, timed_out, failed)]
    assert errors == [BrokenExecutor, BrokenExecutor, ZeroDivisionError]


def parse_or_crash(file):
    return os._exit(1) if file.path.name == "c.md" else list(parsing.parse_file(file))


def test_parallel_results_are_in_order_and_crash_fails_one_file(source, monkeypatch):
    expected = [record for record in SourceLoader([source], isolate=False) if not record.origin.endswith("c.md")]
    monkeypatch.setattr(parsing, "MIN_PARALLEL_BYTES", 0)
    monkeypatch.setattr(parsing, "_list_results", parse_or_crash)
    monkeypatch.setattr(cpu, "get_thread_count", lambda: 2)
    loader = SourceLoader([source])
    assert list(loader) == expected
    (failure,) = loader.failures
    assert str(failure).startswith(f"{source / 'c.md'}: The parser crashed.")


def test_small_run_starts_no_worker(source, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert len(list(SourceLoader([source]))) == 5


def test_workers_do_not_rerun_script_without_main_guard(source):
    (script := source / "script.py").write_text(
        "from askspan.index_build.sources.loader import SourceLoader\n"
        f"print(len(list(SourceLoader([{str(source / 'a.md')!r}], isolate=True))))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, script], env=environment, text=True) == "1\n"
