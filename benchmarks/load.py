"""Measure the server's HTTP overhead, its throughput with concurrent clients, and its memory growth.

python -m benchmarks.load DATA --index INDEX [--questions 200] [--workers N] [overhead] [clients] [memory]
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import batched, cycle, islice
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import psutil

import askspan
from askspan.evaluation import data

MEMORY_REQUEST_COUNT = 10_000


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    ms: float
    engine_ms: float


@dataclass(frozen=True, slots=True)
class Server:
    port: int
    process: psutil.Process

    def send(self, path: str, bodies: Sequence[object], client_count: int = 1) -> list[Response]:
        """Send `bodies` in a closed loop: each client has one connection and one request in flight."""
        pending_bodies = iter(bodies)

        def run_client(_: int) -> list[Response]:
            with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
                return [send_request(connection, path, body) for body in pending_bodies]

        with ThreadPoolExecutor(client_count) as pool:
            return [response for responses in pool.map(run_client, range(client_count)) for response in responses]


def send_request(connection: HTTPConnection, path: str, body: object) -> Response:
    start_time = perf_counter()
    content = None if body is None else json.dumps(body).encode()
    connection.request("POST" if content else "GET", path, content, {"Content-Type": "application/json"})
    response = connection.getresponse()
    json.loads(response.read())
    ms = (perf_counter() - start_time) * 1000
    if response.status == 503:
        sleep(float(response.headers["Retry-After"]))
    engine_timing = re.search(r"engine;dur=([\d.]+)", response.headers.get("Server-Timing", ""))
    return Response(response.status, ms, float(engine_timing[1]) if engine_timing else 0)


@contextmanager
def run_server(index: str, worker_count: int | None = None, arguments: Sequence[str] = ()) -> Iterator[Server]:
    """Run `askspan serve` on a free port, and yield once it is ready."""
    command = [sys.executable, "-m", "askspan", "serve", "--index", index, "--port", "0", *arguments]
    command += [f"--workers={worker_count}"] if worker_count else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            for line in process.stderr or ():
                if (log := log + line).endswith("Ready.\n"):
                    break
            else:
                sys.exit(log)
            yield Server(int(re.findall(r"http://\S+:(\d+)", log)[0]), psutil.Process(process.pid))
        finally:
            process.terminate()


def measure_overhead(server: Server, index: str, questions: list[str]) -> None:
    """Time the same questions in Python and over HTTP, in alternating blocks to cancel drift in machine speed."""
    print("mode      Python ms  HTTP ms  outside the engine: mean    p99")
    with askspan.open(index) as engine:
        engine.warm()
        for mode in ("fast", "balanced"):
            python_ms, responses = [], []
            for block in batched(questions, 25, strict=False):
                for question in block:
                    start_time = perf_counter()
                    engine.ask(question, mode=mode)
                    python_ms.append((perf_counter() - start_time) * 1000)
                responses += server.send("/v1/ask", [{"question": question, "mode": mode} for question in block])
            http_ms = [response.ms for response in responses]
            overhead_ms = [response.ms - response.engine_ms for response in responses]
            print(
                f"{mode:9} {np.mean(python_ms):9.2f} {np.mean(http_ms):8.2f} "
                f"{np.mean(overhead_ms):25.2f} {np.percentile(overhead_ms, 99):6.2f}"
            )


def measure_concurrency(server: Server, questions: list[str]) -> None:
    print("clients  answers/s  p50 ms  p99 ms  slowest health ms  statuses")
    bodies = [{"question": question} for question in questions]
    server.send("/v1/ask", bodies, 8)  # Warms the caches and the single-threaded sessions for every row alike.
    for client_count in (1, 8, 64, 128):
        with ThreadPoolExecutor(1) as background:
            start_time = perf_counter()
            load = background.submit(server.send, "/v1/ask", bodies, client_count)
            health = []
            while not load.done():
                health += server.send("/health/ready", [None])
                sleep(0.05)
            seconds = perf_counter() - start_time
        success_ms = [response.ms for response in load.result() if response.status == 200]
        statuses = Counter(response.status for response in load.result())
        p50, p99 = np.percentile(success_ms, [50, 99])
        print(
            f"{client_count:7} {len(success_ms) / seconds:10.1f} {p50:7.0f} {p99:7.0f} "
            f"{max(response.ms for response in health):18.1f}  {dict(statuses)}"
        )


def measure_memory(server: Server, questions: list[str]) -> None:
    """Print the server's RSS during a workload of 90% distinct short reads and 10% open-domain questions."""
    print("requests  resident MB  failures")
    question_cycle = cycle(questions)
    for block in batched(range(1, MEMORY_REQUEST_COUNT + 1), MEMORY_REQUEST_COUNT // 10, strict=True):
        ask_bodies = [{"question": question, "mode": "fast"} for question in islice(question_cycle, len(block) // 10)]
        read_bodies = [
            {"question": f"Who lit kiln {n}?", "context": f"Oda Brenn lit kiln {n}.", "mode": "fast"}
            for n in block[len(ask_bodies) :]
        ]
        responses = server.send("/v1/ask", ask_bodies, 8) + server.send("/v1/read", read_bodies, 8)
        failure_count = sum(response.status != 200 for response in responses)
        print(f"{block[-1]:8} {server.process.memory_info().rss / 1e6:12.1f} {failure_count:9}", flush=True)


def main() -> None:
    all_parts = ["overhead", "clients", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains open/squad.jsonl and open/nq.jsonl")
    parser.add_argument("parts", nargs="*", choices=all_parts)
    parser.add_argument("--index", required=True)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--workers", type=int, help="default: that of askspan serve")
    args = parser.parse_intermixed_args()
    parts = args.parts or all_parts
    files = (args.data / "open" / name for name in ("squad.jsonl", "nq.jsonl"))
    questions = [example.question for file in files for example in data.load_examples(file, args.questions // 2)]
    with run_server(args.index, args.workers) as server:
        if "overhead" in parts:
            measure_overhead(server, args.index, questions)
        if "clients" in parts:
            measure_concurrency(server, questions)
            print(
                "private MB of each worker:",
                [child.memory_full_info().uss // 10**6 for child in server.process.children()],
            )
        if "memory" in parts:
            measure_memory(server, questions)


if __name__ == "__main__":
    main()
