"""Tests of `askspan serve --workers`."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

QUESTION = {"question": "How deep is Lake Orm?"}
LONG_READ = {"question": "Who lit the kiln?", "context": "Rain fell all day. " * 20_000}


def test_workers_serve_every_route_and_are_replaced(spawn_server, engine, sample_index, tmp_path, page_picture):
    server = spawn_server("--index", shutil.copytree(sample_index, tmp_path / "index"), "--workers", "2")
    client, workers = server.client, psutil.Process(server.pid).children()
    assert len(workers) == 2

    def wait_for_queue_depth(depth):
        server.wait_until(lambda: f"askspan_queue_depth {depth}" in client.get("/metrics").text)

    # Each route's step and result must be picklable.
    document = client.get("/openapi.json").json()
    for path, operations in document["paths"].items():
        if content := operations.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json"):
            schema = document["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]
            assert client.post(path, json=schema["examples"][0]).status_code == 200, path
    response = client.post(
        "/v1/ask-image", data={"question": page_picture.question}, files={"image": page_picture.data}
    )
    assert response.json()["answer"] == page_picture.answer
    assert client.post("/v1/ask", json={"question": " "}).status_code == 422
    expected = engine.ask(**QUESTION)
    client.put("/v1/documents", json={"documents": [{"id": "gate", "text": "The gate code is 5182."}]})
    with ThreadPoolExecutor(4) as executor:
        questions = [QUESTION, {"question": "What is the gate code?"}] * 2
        answers = executor.map(lambda body: client.post("/v1/ask", json=body).json()["answer"], questions)
        assert list(answers) == [expected.answer, "5182"] * 2
        with pytest.raises(httpx2.ReadTimeout):
            client.post("/v1/read", json=LONG_READ, timeout=httpx2.Timeout(60, read=0.5))
        wait_for_queue_depth(0)
        held_request = executor.submit(client.post, "/v1/read", json=LONG_READ)
        wait_for_queue_depth(1)
        assert client.post("/v1/ask", json=QUESTION).json()["answer"] == expected.answer
        for worker in workers:
            worker.kill()
        assert (held_request.result().status_code, held_request.result().json()["code"]) == (503, "unavailable")
    server.wait_until(lambda: server.log_path.read_text().count("is being replaced") == 2)
    server.wait_until(lambda: client.get("/health/ready").status_code == 200)
    assert client.post("/v1/ask", json=QUESTION).json()["answer"] == expected.answer
    workers = psutil.Process(server.pid).children()
    server.send_signal(signal.SIGTERM)
    assert (server.wait(60), [worker.is_running() for worker in workers]) == (0, [False, False])
    assert "Traceback" not in server.log_path.read_text()


def test_worker_startup_error_stops_server(cli, tmp_path):
    result = cli("serve", "--port", 0, "--workers", 2, "--reader", tmp_path, timeout=120)
    assert (result.returncode, "not a model" in result.stderr, "Traceback" in result.stderr) == (1, True, False)
