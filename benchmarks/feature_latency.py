"""Time every feature through every interface, at 1x and 10x input size, and print a Markdown table.

python -m benchmarks.feature_latency DATA FILE.pdf [WORD...] [--cpu-time]

With WORDs, only the features whose names contain one are timed. The inputs are held out from tuning: wiki-large
without embeddings, WebQuestions and the end of SQuAD 2.0 dev. The web page requires Chromium. With --cpu-time,
which suits a busy machine, the figures are CPU time of all processes (to 10 ms), and the web page is omitted.
"""

import math
import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from urllib.parse import urlencode

import httpx2
import psutil
from playwright.sync_api import Page, sync_playwright
from xopen import xopen

import askspan
from askspan.errors import AskspanError
from askspan.evaluation.data import load_examples, read_records
from askspan.types import Document
from benchmarks import feature_cases
from benchmarks.feature_cases import INDEX, Feature, Multipart
from benchmarks.load import run_server
from benchmarks.sources import write_samples

INTERFACES = ("python", "cli", "http", "page")
ARTICLE_COUNT, REPLACED_COUNT, PARAGRAPH_COUNT, QUESTION_COUNT = 170, 5, 1, 10
"""The 1x size of an index, an update, a context and a batch."""
GRAPH_STRIDE = 100
"""The 1x graph has one in this many of ConceptNet's edges."""


def generate_features(data: Path, pdf: Path, scale: int, temporary_directory: Path) -> Iterator[Feature]:
    """Build `temporary_directory/index`, then yield every feature at `scale` times the base size."""
    rows = islice(read_records(data / "corpus/wiki-large/part-0.jsonl.xz"), ARTICLE_COUNT * scale)
    articles = [
        Document(id=str(number), title=row["title"], text=row["text"], metadata={"shelf": str(number % 10)})
        for number, (_, row) in enumerate(rows)
    ]
    with askspan.create(temporary_directory / "index", dense=False) as engine:
        engine.add([*articles, *feature_cases.HANDBOOK])
    question = load_examples(data / "open/webquestions.jsonl", 1)[0].question
    yield from feature_cases.generate_index_features(
        temporary_directory / "index", question, articles[: REPLACED_COUNT * scale], temporary_directory
    )
    examples = [example for example in reversed(load_examples(data / "reading/squad2-dev.json.xz")) if example.answers]
    paragraphs = list(dict.fromkeys(example.context or "" for example in examples))[: PARAGRAPH_COUNT * scale]
    example = replace(examples[0], context="\n\n".join(paragraphs))
    yield from feature_cases.generate_context_features(example)
    photograph = min((data / "visual/daquar").iterdir())
    yield from feature_cases.generate_image_features(photograph, example, scale, temporary_directory)
    with xopen(data / "graph/conceptnet-en.jsonl.xz", "rb") as lines:
        triples = b"".join(islice(lines, 0, None, GRAPH_STRIDE // scale))
    (triples_path := temporary_directory / "triples.jsonl").write_bytes(triples)
    yield from feature_cases.generate_graph_features(triples_path, temporary_directory)
    yield from feature_cases.generate_batch_features(examples[: QUESTION_COUNT * scale], temporary_directory)
    (files := temporary_directory / "files").mkdir()
    write_samples(data, pdf, scale, files)
    for file in sorted(files.iterdir()):
        command: list[str | Path] = ["index", file, "--no-dense", "--index", temporary_directory / file.name]
        yield Feature(f"index {file.name.removeprefix('a')}", cli=command, runs_once=True)
    yield Feature("--help", cli=["--help"])


def time_features(
    features: Sequence[Feature], temporary_directory: Path, page: Page | None, clock: Callable[[], float]
) -> dict[tuple[str, str], float]:
    """Return seconds by (feature, interface). The features share a graph. Each interface has a copy of the index."""
    graph = features[0].graph and str(features[0].graph)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        copies = {
            name: str(shutil.copytree(temporary_directory / "index", directory / name)) for name in INTERFACES[:3]
        }
        engine = stack.enter_context(askspan.open(copies["python"], graph=graph))
        server = stack.enter_context(run_server(copies["http"], arguments=["--graph", graph] if graph else []))
        url = f"http://127.0.0.1:{server.port}"
        client = stack.enter_context(httpx2.Client(base_url=url, timeout=None, trust_env=False))

        def generate_calls(feature: Feature) -> Iterator[tuple[str, Callable[[], object]]]:
            if feature.python:
                yield "python", partial(feature.python, engine)
            if feature.cli:
                arguments = (copies["cli"] if argument == INDEX else argument for argument in feature.cli)
                command = [sys.executable, "-m", "askspan", *arguments]
                yield "cli", partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
            if feature.http:
                yield "http", partial(send_request, client, *feature.http)
            if feature.page and page:
                yield "page", partial(open_page, page, f"{url}/#{urlencode(feature.page)}")

        seconds = {}
        for feature in features:
            for interface, call in generate_calls(feature):
                try:
                    if not feature.runs_once and interface != "cli":  # The first call may load a model.
                        call()
                    start_time = clock()
                    call()
                    seconds[feature.name, interface] = clock() - start_time
                except (AskspanError, httpx2.HTTPStatusError, subprocess.CalledProcessError) as error:
                    seconds[feature.name, interface] = math.nan
                    print(f"{feature.name}, {interface} failed: {str(error)[:200]}", file=sys.stderr)
                print(f"{feature.name}, {interface}: {seconds[feature.name, interface]:.3f} s", file=sys.stderr)
        return seconds


def send_request(client: httpx2.Client, method: str, path: str, body: object) -> None:
    if isinstance(body, Multipart):
        client.request(method, path, data=body.fields, files=body.files).raise_for_status()
    else:
        client.request(method, path, json=body).raise_for_status()


def get_total_cpu_time() -> float:
    """Return the CPU seconds of this process and its descendants."""
    seconds = process_time() + os.times().children_user + os.times().children_system
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def open_page(page: Page, page_url: str) -> None:
    """Load `page_url` in a blank page, and wait until the result is rendered."""
    page.goto("about:blank")
    page.goto(page_url)
    page.wait_for_selector("#result[aria-busy=false] > *", timeout=0)


def main(data: Path, pdf: Path, words: Sequence[str], cpu_time: bool) -> None:
    results: list[dict[tuple[str, str], float]] = []
    with ExitStack() as stack:
        page, clock = None, get_total_cpu_time if cpu_time else perf_counter
        if not cpu_time:
            chromium = stack.enter_context(sync_playwright()).chromium
            page = chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for scale in (1, 10):
            with TemporaryDirectory() as directory:
                features_by_graph: dict[Path | None, list[Feature]] = {}
                for feature in generate_features(data, pdf, scale, Path(directory)):
                    if not words or any(word in feature.name for word in words):
                        features_by_graph.setdefault(feature.graph, []).append(feature)
                results.append({})
                for features in features_by_graph.values():
                    results[-1] |= time_features(features, Path(directory), page, clock)
    print("| ms, 1x / 10x | Python | CLI | HTTP | page |\n| --- | --- | --- | --- | --- |")
    for name in dict.fromkeys(name for name, _ in results[0]):
        cells = (
            " / ".join(f"{1000 * seconds[name, interface]:,.0f}" for seconds in results if (name, interface) in seconds)
            for interface in INTERFACES
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("pdf", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu-time", action="store_true")
    main(**vars(parser.parse_args()))
