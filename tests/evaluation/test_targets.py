import json
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from askspan.errors import InputError, ModelError
from askspan.evaluation.targets import (
    Function,
    HttpTarget,
    get_display_name,
    get_forced_answer,
    open_target,
    open_targets,
)

QUESTION, CONTEXT = "Who lit the kiln?", "It rained. The kiln was lit by Oda Brenn in 1931."


@pytest.fixture
def server(engine):
    """Serve askspan's schema at /v1/read, Hugging Face's at /hf, and invalid responses elsewhere."""
    authorization_headers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            authorization_headers.append(self.headers["Authorization"])
            status, body = {"/page": (200, "<html>"), "/long": (422, "too long")}.get(self.path, (500, "broken"))
            if self.path == "/v1/read":
                status, body = 200, json.dumps(asdict(engine.read(**request)))
            if self.path == "/hf":
                start = request["inputs"]["context"].index("Oda")
                spans = [{"answer": "", "score": 0.7}, {"answer": " Oda", "score": 0.2, "start": start - 1}]
                status, body = 200, json.dumps(spans)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}", authorization_headers
        httpd.shutdown()


@pytest.mark.parametrize("spec", ["askspan", "askspan:fast", "reader", "hf:deepset/tinyroberta-squad2", "URL"])
def test_every_target_type_answers_and_abstains(engine, server, spec):
    target = open_target(spec.replace("URL", server[0]), engine)
    answer = target.read(QUESTION, CONTEXT)
    assert answer.answer == CONTEXT[answer.candidates[0].start : answer.candidates[0].end] == "Oda Brenn"
    unanswerable = target.read("What is the capital of Peru \ud83e?", CONTEXT)
    assert unanswerable.answer is None
    assert get_forced_answer(unanswerable) in CONTEXT


def test_hugging_face_empty_answer_is_abstention(server):
    answer = HttpTarget(f"{server[0]}/hf").read(QUESTION, CONTEXT)
    assert (answer.answer, get_forced_answer(answer), answer.confidence) == (None, "Oda", 0.2)
    assert answer.candidates[0].start == CONTEXT.index("Oda")


def test_each_url_receives_only_its_token(engine, server, monkeypatch):
    urls = [f"{server[0]}/hf", server[0]]
    monkeypatch.setenv("ASKSPAN_TARGET_TOKEN", "secret")
    with pytest.raises(InputError, match="for each URL"):
        open_targets(urls, engine)
    monkeypatch.setenv("ASKSPAN_TARGET_TOKEN", "secret,")
    for target in open_targets(urls, engine).values():
        target.read(QUESTION, CONTEXT)
    assert server[1] == ["Bearer secret", None]


@pytest.mark.parametrize(
    ("path", "error", "message"),
    [("/page", ModelError, "returned invalid JSON"), ("/long", InputError, "422"), ("/x?key=k3y", ModelError, "500")],
)
def test_http_error_names_cause_and_omits_query(server, path, error, message):
    with pytest.raises(error, match=message) as caught:
        HttpTarget(server[0] + path).read(QUESTION, CONTEXT)
    assert "k3y" not in str(caught.value)


def test_display_name_omits_credentials():
    assert get_display_name("https://me:p@ss@qa.test/v1/read?key=1") == "https://qa.test/v1/read"


@pytest.mark.parametrize(
    ("response", "answer", "confidence"),
    [("Oda", "Oda", 1), (None, None, 0), ("", None, 0), ([], None, 0), ({"answer": "Oda", "score": 0.4}, "Oda", 0.4)],
)
def test_function_target_accepts_every_response_shape(response, answer, confidence):
    actual = Function(lambda question, context: response).read(QUESTION, CONTEXT)
    assert (actual.answer, actual.confidence) == (answer, confidence)


@pytest.mark.parametrize(
    "function", [lambda q, c: 7, lambda q, c: {"answer": "x", "score": float("nan")}, lambda q, c: 1 / 0, lambda q: q]
)
def test_failing_function_raises_model_error(function):
    with pytest.raises(ModelError, match="The target"):
        Function(function).read(QUESTION, CONTEXT)


@pytest.mark.parametrize("spec", ["bert", "askspan:quick", "python:missing.py:f", "python:json:nothing", "python:json"])
def test_invalid_target_spec_raises_input_error(engine, spec):
    with pytest.raises(InputError):
        open_target(spec, engine)


def test_reader_target_loads_through_engine_registry(engine, monkeypatch):
    reader = engine.models.get_reader().without_adapter
    monkeypatch.setattr(type(reader), "__init__", lambda *args: pytest.fail("The reader was loaded twice."))
    assert open_target("reader", engine).read(QUESTION, CONTEXT).answer == "Oda Brenn"
