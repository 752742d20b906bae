import pytest

from askspan import limits

IMAGE = ("image", ("a.png", b"Not an image."))


def test_ask_image_returns_box_without_index(start_server, open_engine, page_picture):
    client = start_server(open_engine(None), public=True).client
    fields = {"question": page_picture.question, "top_k": "1", "force": "true", "image_kind": "page"}
    answer = client.post("/v1/ask-image", data=fields, files={"image": page_picture.data}).json()
    [candidate] = answer["candidates"]
    box, (x, y) = candidate["box"], page_picture.answer_center
    assert answer["answer"] == page_picture.answer
    assert box["left"] < x < box["right"]
    assert box["top"] < y < box["bottom"]


@pytest.mark.parametrize(
    ("fields", "files", "expected_message"),
    [
        ({"question": "Who?"}, [IMAGE], "JPEG"),
        ({"question": " "}, [IMAGE], "blank"),
        ({}, [IMAGE], "question: Field required"),
        ({}, [IMAGE, ("question", ("question.txt", b"Who?"))], "question: "),
        ({"question": "Who?", "mode": "best"}, [IMAGE], "mode: "),
        ({"question": "Who?", "topk": "1"}, [IMAGE], "topk: "),
        ({"question": "Who?"}, [IMAGE, IMAGE], "one file"),
        ({"question": "Who?"}, [("image", (None, "photo.png"))], "one file"),
    ],
)
def test_ask_image_rejects_invalid_form(client, fields, files, expected_message):
    response = client.post("/v1/ask-image", data=fields, files=files)
    assert response.status_code == 422
    assert expected_message in response.json()["error"]


def test_ask_image_rejects_body_over_limit(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_BYTES", 1_000)
    assert client.post("/v1/ask-image", data={"question": "Who?"}, files={"image": bytes(2_000)}).status_code == 413
