"""Real servers on loopback: in a thread, where a test can inspect the queue, or as an `askspan serve` process."""

import asyncio
import io
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from threading import Event, Thread
from types import SimpleNamespace
from unittest.mock import patch

import httpx2
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont

import askspan
from askspan.api import scheduler
from askspan.api.access import AccessPolicy
from askspan.api.context import AppState
from askspan.api.scheduler import Job
from askspan.api.server import create_http_server, open_listener
from askspan.api.work_queue import RequestTimings


def wait_until(predicate, timeout=120):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        time.sleep(0.005)


def create_client(url):
    return httpx2.Client(base_url=url, timeout=300, trust_env=False)


class ThreadedServer:
    def __init__(self, engine, queue_size=64, concurrency=1, **policy_options):
        with patch.object(engine, "concurrency", concurrency):
            self.app_state = AppState(engine, queue_size, is_public=policy_options.get("public", False))
        listener = open_listener("127.0.0.1", 0)
        self.address = listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.client = create_client(self.url)
        self._uvicorn = create_http_server(self.app_state, AccessPolicy(**policy_options))
        self._loop = self._uvicorn.config.get_loop_factory()()
        self._thread = Thread(target=self._loop.run_until_complete, args=[self._uvicorn.serve([listener])])
        self._thread.start()
        self.wait_until = wait_until

    @contextmanager
    def block_worker(self):
        """Occupy the slot for short jobs until the context exits."""
        released = Event()
        request = self.app_state.queue.run_step(Job(), released.wait, asyncio.Event().wait, RequestTimings())
        with patch.object(scheduler, "TIME_SLICE_SECONDS", 600):
            future = asyncio.run_coroutine_threadsafe(request, self._loop)
            self.wait_for_queue_depth(1)
            try:
                yield
            finally:
                released.set()
                future.result()

    def connect(self, data=b""):
        """Open a connection with a small receive buffer, and send `data`."""
        connection = socket.socket()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(120)
        connection.connect(self.address)
        connection.sendall(data)
        return connection

    def wait_for_connection_count(self, count):
        wait_until(lambda: len(self._uvicorn.server_state.connections) == count)

    def wait_for_queue_depth(self, depth):
        wait_until(lambda: self.app_state.queue_depth == depth)

    def close(self):
        self.client.close()
        self._uvicorn.should_exit = True
        self._thread.join(120)
        self._loop.close()  # Raises if the server is still running.


@pytest.fixture(scope="session")
def server(engine):
    """Serve the shared sample index, which tests must not modify."""
    threaded_server = ThreadedServer(engine)
    yield threaded_server
    threaded_server.close()


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def page_picture():
    """A JPEG of a short notice, stored sideways with an EXIF rotation, and a question that it answers."""
    image, font = Image.new("RGB", (720, 300), "white"), ImageFont.load_default(28)
    lines = [
        "Notice to all members of the pottery club.",
        "The workshop opens at nine on weekdays.",
        "Oda Brenn approves all large orders.",
        "Please return the tools to the north shelf.",
        "Visitors must sign the book at the door.",
    ]
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((30, 50 + 50 * index), line, "black", font, anchor="lm")
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(buffer, "JPEG", exif=exif)
    return SimpleNamespace(
        data=buffer.getvalue(),
        width=image.width,
        question="Who approves large orders?",
        answer="Oda Brenn",
        answer_center=[30 + font.getlength("Oda Brenn") / 2, 150],
    )


@pytest.fixture
def start_server(engine):
    """Return a function that starts a server in a thread."""
    with ExitStack() as stack:

        def start_thread(engine=engine, **options):
            threaded_server = ThreadedServer(engine, **options)
            stack.callback(threaded_server.close)
            return threaded_server

        yield start_thread


@pytest.fixture
def open_engine(engine):
    """Return a function that opens an index, or none, and reuses the loaded models."""
    with ExitStack() as stack:

        def open_index(index_directory):
            new_engine = stack.enter_context(askspan.open(index_directory))
            new_engine.models = engine.models
            return new_engine

        yield open_index


@pytest.fixture
def writable_engine(open_engine, sample_index, tmp_path):
    return open_engine(shutil.copytree(sample_index, tmp_path / "index"))


@pytest.fixture
def spawn_server(tmp_path):
    """Return a function that starts `askspan serve`. Its process has `client`, `log_path` and `wait_until`."""
    with ExitStack() as stack:

        def spawn_process(*options, cwd=None, **variables):
            log_path = tmp_path / f"{time.monotonic_ns()}.log"
            with log_path.open("w") as log_file:
                command = [sys.executable, "-m", "askspan", "serve", *options]
                env = os.environ | {"ASKSPAN_PORT": "0", "ASKSPAN_WORKERS": "1"} | variables
                process = stack.enter_context(
                    subprocess.Popen(command, cwd=cwd, env=env, stdout=log_file, stderr=log_file)
                )
            stack.callback(process.kill)
            wait_until(lambda: "Ready." in log_path.read_text() or process.poll() is not None)
            assert process.poll() is None, log_path.read_text()
            process.client = stack.enter_context(create_client(re.search(r"http://\S+", log_path.read_text())[0]))
            process.log_path, process.wait_until = log_path, wait_until
            return process

        yield spawn_process
