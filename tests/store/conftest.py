"""Fixtures for a real OpenSearch and Pyserini. If one is missing, its tests skip, or fail with ASKSPAN_REQUIRE_ALL."""

import os
import secrets
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import pytest

from askspan.errors import StoreError


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("ASKSPAN_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture
def tmpfs_directory():
    """Yield a directory on tmpfs if available, so that commits do not wait for fsync, which no test can observe."""
    with TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as name:
        yield Path(name)


@pytest.fixture(scope="session")
def cluster_extra():
    if find_spec("elastic_transport") is None:
        skip_or_fail("the cluster extra is not installed")


@pytest.fixture(scope="session")
def server(cluster_extra):
    """Yield a plain HTTP client, to inspect and modify the server directly."""
    url = os.environ.get("ASKSPAN_TEST_CLUSTER")
    if not url:
        skip_or_fail("no OpenSearch is running: `source .ci/services` starts one, and sets ASKSPAN_TEST_CLUSTER")
    with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def index_name(server):
    name = f"askspan-test-{secrets.token_hex(4)}"
    yield name
    server.delete(f"/{name}")


@pytest.fixture
def cluster_url(server, index_name):
    return f"{str(server.base_url).rstrip('/')}/{index_name}"


@pytest.fixture(scope="session")
def pyserini():
    from askspan.store.external.jvm import check_java

    if find_spec("pyserini") is None:
        skip_or_fail("the pyserini extra is not installed")
    try:
        check_java()
    except StoreError as error:
        skip_or_fail(str(error))
