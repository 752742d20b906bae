"""Tests of `askspan embed --ray`, on a cluster of two nodes on loopback."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pytest
from huggingface_hub.constants import HF_HOME

import askspan
from askspan.errors import ModelError
from askspan.index_build import indexer, ray_encoder
from askspan.retriever.encoder import Encoder
from askspan.runtime.graph_cache import get_cache_root
from askspan.store import create_store
from tests.store.support import make_notes

needs_ray = pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Start a head and a second node, with one CPU each, that connect to nothing but loopback."""
    with TemporaryDirectory() as ray_directory:  # Its path must be short, since it holds Unix sockets.
        for name, value in {
            "ASKSPAN_CACHE": get_cache_root(),
            "HF_HOME": HF_HOME,
            "HOME": tmp_path,  # Receives the authentication token.
            "RAY_TMPDIR": ray_directory,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_worker_niceness": 0,  # At the default of 15, concurrent tests starve the workers.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,  # Selects 127.0.0.1 as the address of each node.
        }.items():
            monkeypatch.setenv(name, str(value))
        from ray.cluster_utils import Cluster

        # This process queries cloud metadata services, even with the dashboard and usage statistics disabled.
        monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *args, **options: None)
        cluster, health_checks = Cluster(), {"health_check_period_ms": 200, "health_check_initial_delay_ms": 0}
        try:
            cluster.add_node(
                include_dashboard=False, no_monitor=True, include_log_monitor=False, _system_config=health_checks
            )
            cluster.add_node()
            yield cluster
        finally:
            cluster.shutdown()


def read_vectors(index_directory):
    with closing(sqlite3.connect(index_directory / "index.sqlite")) as db:
        return db.execute("SELECT key, vector FROM vectors ORDER BY key").fetchall()


def suspend_embedding_worker(node):
    """Suspend and return the worker of `node` that is embedding a batch, or return None."""
    for child in psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "_embed_passages" in " ".join(child.cmdline()):
                child.suspend()
                return child
    return None


@needs_ray
def test_vectors_equal_those_of_local_run_after_node_is_killed(cli, cluster, tmp_path):
    passage_count = 3 * indexer.EMBED_BATCH_SIZE
    with closing(create_store(tmp_path / "local")) as store:
        indexer.add_documents(store, make_notes(passage_count), None)
        store.backup(tmp_path / "remote")
        indexer.reembed_passages(store, Encoder(None, askspan.Settings(device="cpu")))
    (node,) = cluster.worker_nodes
    command = [sys.executable, "-m", "askspan", "embed", "--index", tmp_path / "remote", "--ray", cluster.address]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as driver:
        try:
            # The head's worker is suspended too, so that it cannot take every batch.
            head_worker, deadline = None, time.monotonic() + 300
            while not (worker := suspend_embedding_worker(node)):
                assert driver.poll() is None and time.monotonic() < deadline, "the second node ran no task"
                head_worker = head_worker or suspend_embedding_worker(cluster.head_node)
                time.sleep(0.1)
            if head_worker:
                head_worker.resume()
            cluster.remove_node(node, allow_graceful=False)
            with suppress(psutil.NoSuchProcess):
                worker.kill()
            output, _ = driver.communicate(timeout=600)
            assert (driver.returncode, output[:1]) == (0, b"{"), output
            assert json.loads(output)["embedded"] == passage_count
        finally:
            driver.kill()
    assert read_vectors(tmp_path / "remote") == read_vectors(tmp_path / "local")
    process = cli("embed", "--index", tmp_path / "remote", "--ray", cluster.address, "--encoder", tmp_path / "local")
    assert (process.returncode, "On a Ray node" in process.stderr, "Traceback" in process.stderr) == (1, True, False)


@needs_ray
def test_address_that_would_start_a_cluster_is_rejected(cli, sample_index):
    process = cli("embed", "--index", sample_index, "--ray", "local")
    assert (process.returncode, "HOST:PORT" in process.stderr) == (1, True)


def test_node_with_other_weights_is_rejected(monkeypatch):
    monkeypatch.setattr(ray_encoder, "_load_encoder", lambda name, settings: (None, np.array([1.0, 0.0])))
    with pytest.raises(ModelError, match="differs between nodes"):
        ray_encoder._embed_passages("mine", askspan.Settings(), np.array([0.0, 1.0]), [])
