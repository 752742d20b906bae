import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event
from unittest.mock import Mock

import pytest
from prometheus_client.parser import text_string_to_metric_families

CONTEXT = "Oda Brenn lit the kiln."


def make_pair(question="Who lit the kiln?"):
    return {"question": question, "context": CONTEXT}


@pytest.fixture
def spy_engine(open_engine):
    """Return an engine that records each question in `questions`, and calls `before_read` before reading it."""
    engine = open_engine(None)
    read_many, engine.questions, engine.before_read = engine.read_many, [], lambda: None

    def record_and_read(pairs, **options):
        engine.questions.extend(question for question, _ in pairs)
        engine.before_read()
        return read_many(pairs, **options)

    engine.read_many = record_and_read
    return engine


@pytest.fixture
def executor():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def send_raw_request(server, path, body):
    content = json.dumps(body)
    headers = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    )
    return server.connect(f"{headers}\r\n\r\n{content}".encode())


def test_full_queue_returns_503_while_health_checks_succeed(start_server, executor):
    server = start_server(queue_size=2)
    assert server.client.get("/health/ready").status_code == 503
    server.app_state.ready.set()
    with server.block_worker():
        futures = [executor.submit(server.client.post, "/v1/read", json=make_pair()) for _ in range(2)]
        server.wait_for_queue_depth(3)
        response = server.client.post("/v1/read", json=make_pair())
        assert (response.status_code, response.json()["code"]) == (503, "unavailable")
        assert response.headers["Retry-After"] == "1"
        assert [server.client.get(f"/health/{check}").status_code for check in ("live", "ready")] == [200, 200]
        assert "askspan_queue_depth 3" in server.client.get("/metrics").text
    assert [future.result().json()["answer"] for future in futures] == ["Oda Brenn"] * 2


def test_client_disconnect_cancels_queued_request(start_server, spy_engine):
    server = start_server(spy_engine)
    with server.block_worker():
        with send_raw_request(server, "/v1/read", make_pair("Who left?")):
            server.wait_for_queue_depth(2)
        server.wait_for_queue_depth(1)
    server.client.post("/v1/read", json=make_pair("Who stayed?")).raise_for_status()
    assert spy_engine.questions == ["Who stayed?"]


@pytest.fixture
def endless_engine(spy_engine):
    """Return an engine that makes model calls for the question "Who else?" until it is cancelled."""
    spy_engine.started = Event()

    def call_models_forever():
        if spy_engine.questions[-1] == "Who else?":
            spy_engine.started.set()
            while True:
                type(spy_engine).read_many(spy_engine, [("Who?", CONTEXT)] * 2)

    spy_engine.before_read = call_models_forever
    return spy_engine


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/read", make_pair("Who else?")),
        ("/v1/read", {"question": "Who else?", "context": CONTEXT * 500}),
        ("/v1/read/batch", {"pairs": [make_pair("Who else?"), make_pair("Who second?")]}),
    ],
    ids=["small body", "large body", "batch"],
)
def test_long_job_yields_to_questions_and_stops_on_disconnect(start_server, endless_engine, path, body):
    server = start_server(endless_engine)
    with send_raw_request(server, path, body):
        assert endless_engine.started.wait(60)
        for context in (CONTEXT, CONTEXT + " " * 5_000):
            assert (
                server.client.post("/v1/read", json=make_pair() | {"context": context}).json()["answer"] == "Oda Brenn"
            )
    server.wait_for_queue_depth(0)
    assert "Who second?" not in endless_engine.questions


def test_full_long_queue_does_not_reject_questions(start_server, endless_engine):
    server, body = start_server(endless_engine, queue_size=0), {"question": "Who else?", "context": CONTEXT * 500}
    with send_raw_request(server, "/v1/read", body):
        assert endless_engine.started.wait(60)
        assert server.client.post("/v1/read", json=body).status_code == 503
        assert server.client.post("/v1/read", json=make_pair()).status_code == 200


def test_waiting_writes_do_not_reject_questions(start_server, writable_engine, executor):
    server, body = start_server(writable_engine, queue_size=2), {"documents": [{"id": "z", "text": "A zither."}]}
    with writable_engine.store.open_writer():
        futures = [executor.submit(server.client.put, "/v1/documents", json=body) for _ in range(3)]
        server.wait_for_queue_depth(3)
        assert server.client.put("/v1/documents", json=body).status_code == 503
        assert server.client.post("/v1/ask", json={"question": "How deep is Lake Orm?"}).json()["answer"]
    assert [future.result().status_code for future in futures] == [200] * 3


def test_readiness_follows_index(start_server, writable_engine, tmp_path):
    server, index_directory = start_server(writable_engine), writable_engine.store.directory
    server.app_state.ready.set()
    index_directory.rename(tmp_path / "moved")
    response = server.client.get("/health/ready")
    assert (response.status_code, response.json()["error"]) == (503, "The index is unavailable.")
    (tmp_path / "moved").rename(index_directory)
    assert server.client.get("/health/ready").status_code == 200


def test_worker_count_equals_engine_concurrency(start_server, spy_engine, executor):
    spy_engine.before_read = Barrier(4, timeout=60).wait
    client = start_server(spy_engine, concurrency=4).client
    responses = executor.map(lambda _: client.post("/v1/read", json=make_pair()), range(8))
    assert [response.json()["answer"] for response in responses] == ["Oda Brenn"] * 8


def test_model_loading_blocks_only_requests_that_need_it(start_server, spy_engine, executor):
    started, released = Event(), Event()
    spy_engine.warm_skills = lambda: (started.set(), released.wait(60))
    client = start_server(spy_engine).client
    slow_request = executor.submit(client.post, "/v1/choose", json=make_pair() | {"options": ["Oda Brenn", "Ida Voss"]})
    assert started.wait(60)
    assert client.post("/v1/read", json=make_pair()).status_code == 200
    assert not slow_request.done()
    released.set()
    assert slow_request.result().json()["answer"] == "Oda Brenn"


def test_span_request_does_not_load_skills_model(start_server, spy_engine):
    spy_engine.warm_skills = Mock()
    client, pair = start_server(spy_engine).client, make_pair("Was the kiln lit?")
    client.post("/v1/read", json=pair | {"kind": "span"}).raise_for_status()
    client.post("/v1/read/batch", json={"pairs": [pair], "kind": "span"}).raise_for_status()
    spy_engine.warm_skills.assert_not_called()


@pytest.mark.parametrize(
    ("path", "extra"),
    [("/v1/attack", {"attack": "typo"}), ("/v1/explain", {}), ("/v1/read", {"context": CONTEXT + " " * 20_000})],
)
def test_slow_request_does_not_block_questions(start_server, spy_engine, executor, path, extra):
    started, released = Event(), Event()
    spy_engine.before_read = lambda: (
        spy_engine.questions[-1] == "Who is blocked?" and (started.set(), released.wait(60))
    )
    client = start_server(spy_engine).client
    slow_request = executor.submit(client.post, path, json=make_pair("Who is blocked?") | extra)
    assert started.wait(60)
    assert client.post("/v1/read", json=make_pair()).json()["answer"] == "Oda Brenn"
    assert not slow_request.done()
    released.set()
    slow_request.result().raise_for_status()


def test_search_during_write_sees_previous_commit(start_server, writable_engine, executor):
    started, released, add = Event(), Event(), writable_engine.add

    def yield_then_block(documents):
        yield from documents
        started.set()
        released.wait(60)

    writable_engine.add = lambda documents, **options: add(yield_then_block(documents), **options)
    client, query = start_server(writable_engine).client, {"query": "zither", "retriever": "lexical"}
    write_request = executor.submit(
        client.put, "/v1/documents", json={"documents": [{"id": "z", "text": "Oda has a zither."}]}
    )
    assert started.wait(60)
    assert client.post("/v1/search", json=query).json()["passages"] == []
    assert not write_request.done()
    released.set()
    write_request.result().raise_for_status()
    assert [hit["document_id"] for hit in client.post("/v1/search", json=query).json()["passages"]] == ["z"]


def test_metrics_have_stage_labels_and_no_user_text(start_server):
    client = start_server().client
    stages = client.post("/v1/ask", json={"question": "How deep is Lake Orm?"}).json()["timings_ms"]
    client.get("/v1/documents/lake-orm")
    client.get("/lake-orm")
    text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert {sample.labels["stage"] for sample in samples if sample.name == "askspan_stage_seconds_count"} == set(stages)
    assert {tuple(sample.labels.values()) for sample in samples if sample.name == "askspan_requests_total"} == {
        ("/v1/ask", "200"),
        ("/v1/documents/{id}", "200"),
        ("other", "404"),
    }
    assert "lake" not in text.lower()
