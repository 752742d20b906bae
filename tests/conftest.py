import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import askspan
from askspan.system import cpu

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs):
    """Divide the cores among the workers. Threads that outnumber the cores busy-wait for each other."""
    thread_count = str(max(1, cpu.get_thread_count() // len(specs)))
    os.environ.update(dict.fromkeys(("ASKSPAN_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), thread_count))


def pytest_collection_modifyitems(items):
    for item in items:
        if {"sample_index", "cli"} & set(item.fixturenames):
            item.add_marker("model")


@pytest.fixture
def two_threads(monkeypatch):
    """Set the thread budget to two, so that the parallel code runs whatever the number of cores and workers."""
    monkeypatch.setenv("ASKSPAN_THREADS", "2")
    cpu.get_thread_count.cache_clear()
    yield
    cpu.get_thread_count.cache_clear()


@pytest.fixture(scope="session")
def sample_index(tmp_path_factory):
    """The directory of an index of examples/corpus.jsonl, with vectors. Copy it before writing to it."""
    index_directory = tmp_path_factory.mktemp("sample") / "index"
    records = map(json.loads, (ROOT / "examples/corpus.jsonl").read_text(encoding="utf-8").splitlines())
    with askspan.create(index_directory) as engine:
        engine.add(
            askspan.Document(id=row["id"], title=row["title"], text=row["text"], metadata={"topic": row["topic"]})
            for row in records
        )
    return index_directory


@pytest.fixture(scope="session")
def engine(sample_index):
    with askspan.open(sample_index) as engine:
        yield engine


@pytest.fixture(scope="session")
def cli():
    def run(*args, **options):
        command = [sys.executable, "-m", "askspan", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def find_executable():
    """Locate an executable. If it is missing the test is skipped, or fails where ASKSPAN_REQUIRE_ALL is set."""

    def find(name):
        if path := shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])):
            return path
        return (pytest.fail if os.environ.get("ASKSPAN_REQUIRE_ALL") else pytest.skip)(f"{name} is not installed")

    return find
