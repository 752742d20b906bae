import json
from http.client import HTTPResponse

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from askspan import limits
from askspan.api import request_body
from askspan.api.http_protocol import MAX_HEADER_BYTES
from askspan.api.routes.documents import MAX_DOCUMENTS

JSON_HEADERS = {"Content-Type": "application/json"}
PAIR = {"question": "Who lit the kiln?", "context": "Oda Brenn lit the kiln."}


def make_nested_body(depth):
    return '{"documents": [{"id": "a", "text": "b", "metadata": {"c": %s}}]}' % ("[" * depth + "1" + "]" * depth)


INVALID_REQUESTS = {
    "lone surrogate": ("/v1/ask", r'{"question": "who rang \ud83e the bell"}', 422, "lone UTF-16 surrogate"),
    "lone surrogate in a key": ("/v1/ask", r'{"question": "a", "\ud83e": 1}', 422, "lone UTF-16 surrogate"),
    "NaN": ("/v1/ask", '{"question": "a", "top_k": NaN}', 422, "not finite"),
    "overflow": ("/v1/ask", '{"question": "a", "filters": {"b": 1e999}}', 422, "not finite"),
    "5000-digit integer": ("/v1/ask", '{"question": "a", "top_k": %s}' % ("9" * 5000), 422, "not valid JSON"),
    "truncated": ("/v1/ask", '{"question": "a', 422, "not valid JSON"),
    "Latin-1": ("/v1/ask", '{"question": "café"}'.encode("latin-1"), 422, "utf-8"),
    "no body": ("/v1/ask", "", 422, "body"),
    "no object": ("/v1/ask", "[]", 422, "body"),
    "blank": ("/v1/ask", {"question": " \n"}, 422, "blank"),
    "unknown field": ("/v1/ask", {"question": "a", "topk": 1}, 422, "topk"),
    "mode": ("/v1/ask", {"question": "a", "mode": "best"}, 422, "balanced"),
    "filter": ("/v1/ask", {"question": "a", "filters": {"b": {"between": 1}}}, 422, "filters.b"),
    "model name": ("/v1/read", PAIR | {"reader": "some/model"}, 422, "reader"),
    "attack plugin path": ("/v1/attack", PAIR | {"attack": "mine.py:attack"}, 422, "not an attack"),
    "test file path": ("/v1/checklist", {"test": "mine.toml"}, 422, "no such test"),
    "question": ("/v1/ask", {"question": "a" * (limits.MAX_QUESTION_CHARACTERS + 1)}, 422, "question"),
    "question tokens": ("/v1/read", PAIR | {"question": "a " * 400}, 422, "limit"),
    "context": ("/v1/read", PAIR | {"context": "a" * (limits.MAX_CONTEXT_CHARACTERS + 1)}, 422, "context"),
    "top_k": ("/v1/search", {"query": "a", "top_k": limits.MAX_TOP_K + 1}, 422, "top_k"),
    "batch": ("/v1/ask/batch", {"questions": ["a"] * (limits.MAX_BATCH_SIZE + 1)}, 422, str(limits.MAX_BATCH_SIZE)),
    "documents": ("/v1/documents", {"documents": [{}] * (MAX_DOCUMENTS + 1)}, 422, str(MAX_DOCUMENTS)),
    "nesting": ("/v1/documents", make_nested_body(request_body.MAX_NESTING_DEPTH - 3), 422, "nesting limit"),
    "recursion limit": ("/v1/documents", make_nested_body(1_000_000), 422, "nesting limit"),
    "values": ("/v1/ask", [0] * request_body.MAX_VALUE_COUNT, 413, "values"),
    "size": ("/v1/ask", " " * (request_body.MAX_BODY_BYTES + 1), 413, "bytes"),
    "route": ("/v1/nothing", {}, 404, "Not Found"),
    "method": ("/health/live", {}, 405, "Method"),
    "method on the page": ("/", {}, 405, "Method"),
}


@pytest.mark.parametrize("name", INVALID_REQUESTS)
def test_invalid_request_returns_error_with_cause(client, name):
    path, body, expected_status, expected_message = INVALID_REQUESTS[name]
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    response = client.request("PUT" if path == "/v1/documents" else "POST", path, content=content, headers=JSON_HEADERS)
    assert (response.status_code, list(response.json())) == (expected_status, ["error", "code"])
    assert expected_message in response.json()["error"]
    assert len(response.content) < 1000


def test_max_nesting_depth_is_accepted():
    body = make_nested_body(request_body.MAX_NESTING_DEPTH - 4).encode()
    assert request_body.parse_json(body)["documents"][0]["id"] == "a"


def test_chunked_body_over_limit_returns_413(client):
    chunks = (b" " * 2**20 for _ in range(9))
    assert client.post("/v1/ask", content=chunks, headers=JSON_HEADERS).status_code == 413


def test_missing_body_times_out_and_oversized_content_length_is_rejected(server, monkeypatch):
    monkeypatch.setattr(request_body, "BODY_TIMEOUT_SECONDS", 0.01)
    headers = "POST /v1/ask HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"
    for length, expected_status in ((10, b"408"), (10**12, b"413")):
        with server.connect(headers.format(length).encode()) as connection:
            assert connection.recv(12).split()[1] == expected_status


@pytest.mark.parametrize(
    "raw_request, code",
    [(b"hello\r\n\r\n", "bad-request"), (b"GET / HTTP/1.1\r\nA: ".ljust(MAX_HEADER_BYTES + 1, b"a"), "too-large")],
    ids=["not HTTP", "oversized header"],
)
def test_protocol_error_returns_json_error(server, raw_request, code):
    with server.connect(raw_request) as connection:
        response = HTTPResponse(connection)
        response.begin()
        assert json.load(response)["code"] == code


def test_form_body_error_names_json_content_type(client):
    assert "application/json" in client.post("/v1/read", data=PAIR).json()["error"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_with_byte_order_mark_is_accepted(client, encoding):
    response = client.post("/v1/read", content=json.dumps(PAIR).encode(encoding), headers=JSON_HEADERS)
    assert response.json()["answer"] == "Oda Brenn"


def test_unhandled_exception_returns_500_without_logging_question(start_server, open_engine, caplog):
    def raise_key_error(question, **_):
        raise KeyError(question)

    engine = open_engine(None)
    engine.read = raise_key_error
    response = start_server(engine).client.post("/v1/read", json=PAIR)
    assert (response.status_code, response.json()["code"]) == (500, "internal")
    assert "KeyError" in caplog.text
    assert "kiln" not in caplog.text + response.text


def test_responses_conform_to_openapi_document(start_server, writable_engine):
    server = start_server(writable_engine)
    server.app_state.ready.set()
    document = server.client.get("/openapi.json").json()
    # A page has the same response schema as a photograph, and needs no vision model.
    image_schema = document["paths"]["/v1/ask-image"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
    image_schema["properties"]["image_kind"] = {"type": "string", "enum": ["page"]}
    image_schema["required"].append("image_kind")
    # Small sizes keep the run short. The limits have their own tests above.
    schemas = document["components"]["schemas"]
    for name, field in (("AskBatch", "questions"), ("ReadBatch", "pairs"), ("Choose", "options")):
        schemas[name]["properties"][field]["maxItems"] = 2
    schemas["RunTest"]["properties"]["cases"]["maximum"] = 2
    schemas["RunTest"]["required"].append("cases")
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]

    for result in schemathesis.openapi.from_dict(document).get_all_operations():
        for mode in schemathesis.GenerationMode:
            operation = result.ok()
            if mode.is_negative and not operation.body:
                continue

            @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(operation.as_strategy(generation_mode=mode))
            def validate_case(case):
                case.call_and_validate(base_url=server.url, checks=checks, timeout=300)

            validate_case()
