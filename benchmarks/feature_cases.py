"""The calls that `feature_latency` times: each feature through Python, the CLI, HTTP and the web page."""

import asyncio
import io
import json
import os
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import mcp
from PIL import Image, ImageDraw, ImageFont

import askspan
from askspan.evaluation import checklist
from askspan.evaluation.attacks import ATTACKS
from askspan.evaluation.attacks.single_example import attack_once
from askspan.evaluation.data import Example
from askspan.explain.explainer import Explainer, Method
from askspan.pipeline import Engine
from askspan.skills.graph.builder import build_graph
from askspan.types import Document

INDEX = "INDEX"
"""Placeholder for the index directory in a CLI command."""
HANDBOOK = [
    Document(id="orders", title="Orders", text="Large orders are approved by Ingrid Halvorsen."),
    Document(id="staff", title="Staff", text="Ingrid Halvorsen's extension is 4417. Oda Brenn's extension is 4402."),
    Document(id="prices", title="Prices", text="The Ash oar costs $40. The Birch paddle costs $55."),
    Document(id="kiln", title="Kiln", text="To light the kiln:\n1. Open the damper.\n2. Ignite the burner."),
]
"""Documents to add to the index, which answer `QUESTIONS_BY_KIND`."""
QUESTIONS_BY_KIND = {
    "two hops": "What is the extension of the person who approves large orders?",
    "comparison": "Which is cheaper, the Ash oar or the Birch paddle?",
    "how-to": "How do I light the kiln?",
    "misspelled": "Who aproves large ordres?",
    "yes/no": "Does Ingrid Halvorsen approve large orders?",
}


@dataclass(frozen=True, slots=True)
class Multipart:
    fields: Mapping[str, str]
    files: Sequence[tuple[str, tuple[str, bytes]]]


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    python: Callable[[Engine], object] | None = None
    cli: Sequence[str | Path] | None = None
    http: tuple[str, str, object] | None = None
    """The method, the path, and a JSON or `Multipart` body."""
    page: Mapping[str, str] | None = None
    runs_once: bool = False
    """Whether to omit the warm-up call, because it would write, fill a cache or take long."""
    graph: Path | None = None
    """The knowledge graph of the engine and the server."""


def generate_index_features(
    index: Path, question: str, documents: Sequence[Document], temporary_directory: Path
) -> Iterator[Feature]:
    """Yield the features that scale with the index size, or with the number of indexed `documents` to replace."""
    index_option, body = ["--index", INDEX], {"question": question}
    yield Feature("open", lambda _: askspan.open(index).close(), ["info", *index_option], ("GET", "/v1/info", None))
    page = {"q": question, "source": "index"}
    yield Feature(
        "ask", lambda engine: engine.ask(question), ["ask", question, *index_option], ("POST", "/v1/ask", body), page
    )
    yield Feature(
        "ask, filtered",
        lambda engine: engine.ask(question, filters={"shelf": "3"}),
        ["ask", question, "--filter", "shelf=3", *index_option],
        ("POST", "/v1/ask", body | {"filters": {"shelf": "3"}}),
    )
    for kind, text in QUESTIONS_BY_KIND.items():
        request = "POST", "/v1/ask", {"question": text}
        yield Feature(f"ask, {kind}", partial(Engine.ask, question=text), ["ask", text, *index_option], request)
    claim = "The person with the extension 4417 approves large orders."
    claim_request = "POST", "/v1/check", {"claim": claim}
    yield Feature("check, index", partial(Engine.check, claim=claim), ["check", claim, *index_option], claim_request)
    yield Feature("list documents", http=("GET", "/v1/documents", None))
    yield Feature("doctor", cli=["doctor", *index_option])
    yield Feature("ask, through a new MCP server", lambda _: ask_over_mcp(index, question), runs_once=True)
    yield Feature("export", cli=["export", *index_option])
    yield Feature("backup", cli=["backup", temporary_directory / "backup", *index_option])
    search_request = "POST", "/v1/search", {"query": question}
    yield Feature(
        "search",
        lambda engine: engine.search(question),
        ["search", question, *index_option],
        search_request,
        page | {"view": "search"},
    )
    changed = [
        Document(id=document.id, title=document.title, text=f"Revised. {document.text}") for document in documents
    ]
    (file := temporary_directory / "changed.jsonl").write_text(
        "".join(json.dumps(asdict(document)) + "\n" for document in changed)
    )
    put_request = "PUT", "/v1/documents", {"documents": list(map(asdict, changed))}
    yield Feature(
        "replace",
        lambda engine: engine.add(changed),
        ["index", file, "--no-dense", *index_option],
        put_request,
        runs_once=True,
    )
    content = "\n\n".join(document.text for document in documents).encode()
    yield Feature(
        "upload",
        lambda engine: engine.add_uploads([("a.txt", io.BytesIO(content))]),
        http=("POST", "/v1/files", Multipart({}, [("files", ("a.txt", content))])),
        runs_once=True,
    )
    deleted_id = documents[0].id
    delete_request = "DELETE", f"/v1/documents/{deleted_id}", None
    yield Feature(
        "delete one",
        lambda engine: engine.delete([deleted_id]),
        ["delete", deleted_id, *index_option],
        delete_request,
        runs_once=True,
    )


def ask_over_mcp(index: Path, question: str) -> None:
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "askspan", "mcp", "--index", str(index)], env=dict(os.environ)
    )

    async def call_tool() -> None:
        async with mcp.Client(server) as client:
            await client.call_tool("ask", {"question": question})

    with ThreadPoolExecutor(1) as executor:  # Playwright runs an event loop on this thread.
        executor.submit(asyncio.run, call_tool()).result()


def generate_context_features(example: Example) -> Iterator[Feature]:
    """Yield the features that scale with the context length."""
    question, context, gold = example.question, example.context or "", example.golds[0]
    body, arguments = {"question": question, "context": context}, [question, "--context", context]
    page, options = {"q": question, "context": context, "source": "text"}, [gold, "nobody", "the sea"]
    yield Feature(
        "read", lambda engine: engine.read(question, context), ["read", *arguments], ("POST", "/v1/read", body), page
    )
    yield Feature(
        "yes/no",
        lambda engine: engine.yes_no(question, context),
        ["yes-no", *arguments],
        ("POST", "/v1/yes-no", body),
        page | {"view": "yes-no"},
    )
    yield Feature(
        "choose",
        lambda engine: engine.choose(question, options, context),
        ["choose", *arguments, *options],
        ("POST", "/v1/choose", body | {"options": options}),
        page | {"view": "choose", "options": "\n".join(options)},
    )
    yield Feature(
        "check",
        lambda engine: engine.check(question, context),
        ["check", *arguments],
        ("POST", "/v1/check", {"claim": question, "context": context}),
        page | {"view": "check"},
    )
    yield Feature("read, Hugging Face route", http=("POST", "/hf/question-answering", {"inputs": body}))

    def explain_answer(method: str, engine: Engine) -> object:
        return Explainer(engine).explain(question, context, method=method)

    for method in get_args(Method):
        yield Feature(
            f"explain: {method}",
            partial(explain_answer, method),
            ["explain", *arguments, "--method", method] if method == "occlusion" else None,
            ("POST", "/v1/explain", body | {"method": method}),
        )
    for name in ATTACKS:
        yield Feature(
            f"attack: {name}",
            partial(attack_once, question=question, context=context, answers=[gold], attack=name),
            ["attack", *arguments, "--attack", name, "--answer", gold] if name == "distractor" else None,
            ("POST", "/v1/attack", body | {"attack": name, "answers": [gold]}),
            page | {"view": "attack", "attack": name, "gold": gold} if name == "distractor" else None,
            runs_once="paraphrase" in name,
        )


def generate_image_features(photograph: Path, example: Example, scale: int, directory: Path) -> Iterator[Feature]:
    """Yield the features that scale with a photograph's pixel count, or with the text on a page."""
    with Image.open(photograph) as original:
        photo = original.resize((round(1_280 * scale**0.5), round(960 * scale**0.5)))
    lines = textwrap.fill(example.context or "", 130)
    page = Image.new("L", (1_240, 60 + 22 * len(lines.splitlines())), "white")
    ImageDraw.Draw(page).text((30, 30), lines, "black", ImageFont.load_default(18))
    for name, question, image in (
        ("photograph, cached", "What is on the table?", photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
        ("photograph", "What is on the table?", photo),
        ("page", example.question, page),
    ):
        image.save(path := directory / f"{name}.jpg")
        is_cached = name.endswith("cached")
        yield Feature(
            f"image: {name}",
            partial(Engine.ask_image, question=question, image=path),
            None if is_cached else ["ask", question, "--image", path],
            ("POST", "/v1/ask-image", Multipart({"question": question}, [("image", (path.name, path.read_bytes()))])),
            runs_once=not is_cached,
        )


def generate_graph_features(triples: Path, directory: Path) -> Iterator[Feature]:
    """Build a graph, and yield the features that scale with its size."""
    build_graph([triples], graph := directory / "graph")
    yield Feature(
        "graph build",
        lambda _: build_graph([triples], directory / "rebuilt"),
        ["graph", "build", triples, "--graph", directory / "rebuilt"],
        runs_once=True,
    )
    question, options = "Where would you keep a boat in winter?", ["garage", "ocean", "kitchen", "forest", "harbor"]
    body: dict[str, Any] = {"question": question, "options": options, "context": ""}
    for name, path in (("choose, closed book", None), ("choose, graph", graph)):
        yield Feature(
            name,
            lambda engine: engine.choose(**body),
            ["choose", question, *options, "--context", "", *(["--graph", str(path)] if path else [])],
            ("POST", "/v1/choose", body),
            graph=path,
        )


def generate_batch_features(examples: Sequence[Example], temporary_directory: Path) -> Iterator[Feature]:
    """Yield the features that scale with the number of questions."""
    questions, count = [example.question for example in examples], len(examples)
    batch_request = "POST", "/v1/ask/batch", {"questions": questions}
    yield Feature("ask, a batch", lambda engine: engine.ask_many(questions), None, batch_request)
    pairs = [(example.question, example.context or "") for example in examples]
    read_request = "POST", "/v1/read/batch", {"pairs": [{"question": pair[0], "context": pair[1]} for pair in pairs]}
    yield Feature("read, a batch", lambda engine: engine.read_many(pairs), None, read_request)
    rows = [
        {"question": example.question, "context": example.context, "answers": example.golds} for example in examples
    ]
    (file := temporary_directory / "questions.json").write_text(json.dumps(rows))
    report_options: list[str | Path] = ["--attacks", "typo", "--report", temporary_directory / "report.html", "--fresh"]
    yield Feature("eval, with a report", cli=["eval", file, *report_options])
    yield Feature("bench", cli=["bench", "--index", INDEX, "--mode", "balanced", "--limit", str(count)])
    # A selector needs 30 questions.
    yield Feature("select", cli=["select", file, file, file, "--out", temporary_directory / "selector.json"])
    yield Feature(
        "train", cli=["train", file, "--perturb", "none", "--epochs", "1", "--out", temporary_directory / "model"]
    )
    (text_file := temporary_directory / "contexts.txt").write_text("\n\n".join(context for _, context in pairs))
    yield Feature("index, with vectors", cli=["index", text_file, "--index", temporary_directory / "dense"])
    name, test = next(iter(checklist.load_tests().items()))
    yield Feature(
        "checklist",
        lambda engine: checklist.run_test(test, engine, count),
        ["checklist", "--tests", name, "--cases", str(count)],
        ("POST", "/v1/checklist", {"test": name, "cases": count}),
    )
