import json
from dataclasses import astuple

import pytest
from PIL import Image, ImageDraw, ImageFont

from askspan.errors import InputError
from askspan.evaluation.image_questions import parse_image_cases, score_image_answers
from askspan.index_build.sources.ocr import TextLine
from askspan.skills.visual.page import RecognizedText, align_lines
from askspan.skills.visual.photograph import is_correct
from askspan.types import Box
from tests.skills.visual.support import create_exif, draw_red_circle, encode_image

COLOUR_QUESTION = "What color is the circle?"


def create_line(text, left, top):
    """Create a line whose characters are 10 pixels wide and high."""
    right, edges = left + 10 * len(text), tuple(offset / len(text) for offset in range(len(text) + 1))
    return TextLine(text, 1.0, ((left, top), (right, top), (right, top + 10), (left, top + 10)), edges)


def test_offsets_map_to_boxes_across_hyphens_and_repeated_cells():
    text = "Rule 40 is in the warehouse.\n\nItem: Oar; Price: 40.\nItem: Pole; Price: 40."
    rows = [["Rule 40 is in the ware-"], ["house."], ["Item", "Price"], ["Oar", "40"], ["Pole", "40"]]
    lines = [
        create_line(cell, 100 * column, 20 * row) for row, cells in enumerate(rows) for column, cell in enumerate(cells)
    ]
    recognized = RecognizedText(text, 14, True, align_lines(text, lines))

    def compute_box(span, scale=1):
        return recognized.compute_box(text.rindex(span), text.rindex(span) + len(span), scale)

    assert compute_box("warehouse") == Box(0, 0, 220, 30)
    assert compute_box("40") == Box(100, 80, 120, 90)
    assert compute_box("Price", scale=0.5) == Box(200, 80, 300, 100)
    assert compute_box(";") is None


def test_page_answer_has_box_in_displayed_image(engine):
    page, font = Image.new("RGB", (620, 110), "white"), ImageFont.load_default(24)
    draw, prefix = ImageDraw.Draw(page), "Large orders are approved by "
    draw.text((16, 16), "Small orders are paid by card.", "black", font)
    draw.text((16, 56), prefix + "Ingrid Halvorsen.", "black", font)
    content = encode_image(page.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=create_exif(6))
    answer, unanswerable = engine.ask_image_many(["Who approves large orders?", "How deep is the lake?"], content)
    assert (answer.answer, answer.kind, unanswerable.answer) == ("Ingrid Halvorsen", "span", None)
    expected = draw.textbbox((16 + font.getlength(prefix), 56), "Ingrid Halvorsen", font)
    assert astuple(answer.candidates[0].box) == pytest.approx(expected, abs=10)
    assert "encode" not in answer.timings_ms


def test_photograph_is_answered_and_threshold_abstains(engine):
    answer = engine.ask_image(COLOUR_QUESTION, draw_red_circle())
    assert (answer.answer, answer.kind, answer.calibrated, answer.candidates[0].box) == ("red", "visual", True, None)
    abstention = engine.ask_image(COLOUR_QUESTION, draw_red_circle(), threshold=1, top_k=1)
    assert abstention.answer is None and "below the threshold" in abstention.reason
    assert abstention.candidates == answer.candidates[:1]


def test_page_without_text_abstains(engine):
    answer = engine.ask_image(COLOUR_QUESTION, draw_red_circle((60, 40)), image_kind="page")
    assert (answer.answer, answer.reason) == (None, "the image has no readable text")


def test_image_questions_are_scored(engine, tmp_path):
    draw_red_circle().save(tmp_path / "circle.png")
    records = [{"image": "circle.png", "question": COLOUR_QUESTION, "answers": [gold]} for gold in ("red", "blue")]
    cases = parse_image_cases([(json.dumps(record), record) for record in records], tmp_path)
    answer = engine.ask_image(COLOUR_QUESTION, cases[0].image)
    assert score_image_answers([(case, answer) for case in cases])["accuracy"].value == 50
    with pytest.raises(InputError, match=r"line 1: the image .*missing\.png does not exist"):
        parse_image_cases([("line 1", records[0] | {"image": "missing.png"})], tmp_path)


@pytest.mark.parametrize(
    ("answer", "gold", "expected"), [("chairs", "chair", True), ("two", "2", True), ("table", "chair", False)]
)
def test_correctness_ignores_plurals_and_number_spelling(answer, gold, expected):
    assert is_correct(answer, [gold]) == expected
