import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
import schemathesis
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

KILN_QUESTION = "Who lit the first kiln at Harrow Lane?"
QUESTIONS = [KILN_QUESTION, "How deep is Lake Orm?", "Where was the great bell cast?", "Who invented the telephone?"]
CONTEXT = "🦉🦉 Log\r\n\r\n   Cafe\u0301 opened in 1931. The kiln was lit by  Oda Brenn"
PAIR = {"question": "Who lit the kiln?", "context": CONTEXT}


def strip_timings(answer):
    fields = answer if isinstance(answer, dict) else json.loads(json.dumps(asdict(answer)))
    return fields | {"timings_ms": None}


@pytest.mark.parametrize("mode", ["fast", "balanced", "accurate"])
def test_ask_response_equals_engine_answer(client, engine, mode):
    response = client.post("/v1/ask", json={"question": KILN_QUESTION, "mode": mode, "top_k": 2}).json()
    assert response["answer"] == "Oda Brenn"
    assert strip_timings(response) == strip_timings(engine.ask(KILN_QUESTION, mode=mode, top_k=2))


def test_read_offsets_count_code_points(client):
    best = client.post("/v1/read", json=PAIR).json()["candidates"][0]
    assert CONTEXT[best["start"] : best["end"]] == "Oda Brenn"


def test_force_and_threshold_control_abstention(client):
    assert client.post("/v1/read", json=PAIR | {"threshold": 1}).json()["answer"] is None
    assert client.post("/v1/read", json=PAIR | {"threshold": 1, "force": True}).json()["answer"] == "Oda Brenn"


def test_search_and_ask_apply_filters(client, engine):
    topic = engine.get("bell").metadata["topic"]
    body = {"query": "bell", "top_k": 50, "rerank": True, "filters": {"topic": [topic]}}
    passages = client.post("/v1/search", json=body).json()["passages"]
    assert passages[0]["document_id"] == "bell"
    assert {engine.get(passage["document_id"]).metadata["topic"] for passage in passages} == {topic}
    unmatched_body = {"question": KILN_QUESTION, "filters": {"topic": "none"}}
    assert client.post("/v1/ask", json=unmatched_body).json()["candidates"] == []


def test_answer_is_identical_alone_batched_and_concurrent(client):
    def post_question(question):
        return strip_timings(client.post("/v1/ask", json={"question": question}).json())

    expected = list(map(post_question, QUESTIONS))
    batch_answers = client.post("/v1/ask/batch", json={"questions": QUESTIONS}).json()["answers"]
    assert list(map(strip_timings, batch_answers)) == expected
    with ThreadPoolExecutor(12) as executor:
        assert list(executor.map(post_question, QUESTIONS * 3)) == expected * 3


def test_read_batch_preserves_order_and_reports_invalid_index(client):
    pairs = [PAIR, PAIR | {"question": "When did the cafe open?"}]
    answers = client.post("/v1/read/batch", json={"pairs": pairs}).json()["answers"]
    assert [answer["answer"] for answer in answers] == ["Oda Brenn", "1931"]
    assert "index 1" in client.post("/v1/read/batch", json={"pairs": [PAIR, PAIR | {"question": " "}]}).json()["error"]


def test_hugging_face_client_is_compatible(server):
    hf_client = InferenceClient(model=f"{server.url}/hf/question-answering", token="unused")
    best = hf_client.question_answering(**PAIR, doc_stride=128)
    assert (best.answer, CONTEXT[best.start : best.end]) == ("Oda Brenn", "Oda Brenn")
    assert 0.5 < best.score <= 1
    assert hf_client.question_answering(**PAIR, top_k=2)[0] == best

    unanswerable_pair = "Who painted the ceiling of the station?", CONTEXT
    assert hf_client.question_answering(*unanswerable_pair).answer != ""
    assert hf_client.question_answering(*unanswerable_pair, handle_impossible_answer=True).answer == ""
    assert hf_client.question_answering("Who?", "").answer == ""
    with pytest.raises(HfHubHTTPError, match="blank"):
        hf_client.question_answering(" ", CONTEXT)


def test_hugging_face_route_returns_span_for_yes_no_question(client):
    pair = PAIR | {"question": "Was the kiln lit?"}
    assert client.post("/v1/read", json=pair | {"force": True}).json()["answer"] == "yes"
    span = client.post("/hf/question-answering", json={"inputs": pair}).json()
    assert span["start"] < span["end"]
    assert span["answer"] == CONTEXT[span["start"] : span["end"]]


def test_classification_routes_return_predictions_and_evidence(client):
    context = {"context": "The Sill Bridge has five arches of red sandstone.", "force": True}
    options = {"question": "What is the bridge made of?", "options": ["iron", "stone", "wood"]}
    assert client.post("/v1/choose", json=options | context).json()["answer"] == "stone"
    claim = {"claim": "The bridge has five arches."}
    assert client.post("/v1/check", json=claim | context).json()["verdict"] == "supported"
    retrieved = client.post("/v1/yes-no", json={"question": "Is the library closed on Mondays?", "force": True}).json()
    assert (retrieved["answer"], retrieved["evidence"][0]["document_id"]) == ("yes", "library")
    assert client.post("/v1/choose", json=options | {"context": ""}).json()["evidence"] == []


@pytest.mark.parametrize(("gold_answer", "expected_outcome"), [("Oda Brenn", "C2C"), ("1931", "I")])
def test_attack_route_reports_answers_and_outcome(client, gold_answer, expected_outcome):
    result = client.post("/v1/attack", json=PAIR | {"attack": "distractor", "answers": [gold_answer]}).json()
    [edit] = result["edits"]
    assert result["attacked_context"] == CONTEXT[: edit["start"]] + edit["text"] + CONTEXT[edit["end"] :]
    assert len(result["attacked_context"]) > len(CONTEXT)
    for key, context in (("before", CONTEXT), ("after", result["attacked_context"])):
        expected = client.post("/v1/read", json=PAIR | {"context": context}).json()
        assert (result[key]["answer"], result[key]["confidence"]) == ("Oda Brenn", expected["confidence"])
    assert result["outcome"] == expected_outcome


def test_explain_route_returns_word_weights(client):
    explanation = client.post("/v1/explain", json=PAIR).json()
    assert [word["text"] for word in explanation["context_words"]][-2:] == ["Oda", "Brenn"]


def test_checklist_route_runs_requested_case_count(client):
    test = client.get("/v1/lab").json()["tests"][0]["name"]
    assert client.post("/v1/checklist", json={"test": test, "cases": 3}).json()["failure_rate"]["count"] == 3


def test_openapi_examples_conform_and_need_no_index_with_context(start_server, open_engine):
    client = start_server(open_engine(None)).client
    document = client.get("/openapi.json").json()
    schema, messages = schemathesis.openapi.from_dict(document), {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if body := operation.get("requestBody"):
                if "application/json" not in body["content"]:
                    continue
                name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                [example] = document["components"]["schemas"][name]["examples"]
                response = client.request(method, path, json=example)
                schema[path][method].validate_response(response)
                messages[path] = response.json().get("error", "ok")
    rejected_paths = {path for path, message in messages.items() if message != "ok"}
    assert rejected_paths == {"/v1/ask", "/v1/ask/batch", "/v1/search", "/v1/documents"}
    assert all("no index" in messages[path] for path in rejected_paths)
    assert client.get("/v1/info").json() == {"index": None}


def test_search_highlights_query_words_on_request(client):
    [hit] = client.post("/v1/search", json={"query": "the lakes", "top_k": 1, "highlight": True}).json()["passages"]
    assert {hit["text"][start - hit["start"] : end - hit["start"]].lower() for start, end in hit["matches"]} == {"lake"}
