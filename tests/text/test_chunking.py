import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askspan.index_build.sources.blocks import Block, join_blocks
from askspan.text.chunking import MAX_CHARS, find_heading_end, split_document
from askspan.types import Document

SENTENCES = [f"Dr. Voss measured weir {number} at 3.5 m on the U.S. side of the lake." for number in range(120)]


def split_and_validate(text):
    """Return the passage texts. Assert that they are exact slices within MAX_CHARS and omit only whitespace."""
    end, passages = 0, split_document(Document(id="a", text=text))
    for passage in passages:
        assert passage.start >= end
        assert not text[end : passage.start].strip()
        end = passage.start + len(passage.text)
        assert text[passage.start : end] == passage.text == passage.text.strip()
        assert 0 < len(passage.text) <= MAX_CHARS
    assert not text[end:].strip()
    return [passage.text for passage in passages]


@pytest.mark.parametrize(
    "text", ["bolt nut washer " * 20_000, "x" * 200_000, "🦉" * 5_000, "a" + " " * 50_000 + "b"], ids=len
)
def test_text_without_sentences_is_split_within_max_chars_without_loss(text):
    assert "".join("".join(split_and_validate(text)).split()) == "".join(text.split())


def test_text_without_sentences_splits_at_word_and_line_boundaries():
    assert set(" ".join(split_and_validate("bolt nut washer " * 500)).split()) == {"bolt", "nut", "washer"}
    assert set("\n".join(split_and_validate("bolt: 4, nut: 7\n" * 500)).splitlines()) == {"bolt: 4, nut: 7"}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("width", [40, 72, 100_000])
def test_hard_wrapped_text_splits_at_sentence_boundaries(width, newline):
    passages = split_and_validate("🦉 " + newline.join(textwrap.wrap(" ".join(SENTENCES), width)))
    assert len(passages) > 5
    assert all(text.endswith("lake.") for text in passages)


def test_paragraph_within_max_chars_is_one_passage():
    paragraph = " ".join(SENTENCES[:17])
    assert split_and_validate(f"\n {paragraph}\n") == [paragraph]


@pytest.mark.parametrize("separator", ["\n", "\n\n", "\r\n\r\n"])
def test_paragraph_splits_keep_headings_with_following_text(separator):
    sections = [f"Part {start}{separator}" + " ".join(SENTENCES[start : start + 11]) for start in range(0, 55, 11)]
    assert split_and_validate(separator.join(sections)) == sections


def test_page_numbers_are_set_only_for_text_with_form_feeds():
    assert [(passage.text, passage.page) for passage in split_document(Document(id="a", text="One.\f \fThree."))] == [
        ("One.", 1),
        ("Three.", 3),
    ]
    assert [passage.page for passage in split_document(Document(id="a", text="One."))] == [None]


PIECES = st.sampled_from(
    ["Rain fell. ", "\n", "\r\n\r\n", "\f", " ", "é\u0301🦉", "雨。", '"', "(", "x", "\x1c", "\0", "\u2028"]
)


@given(st.lists(st.tuples(PIECES | st.text(max_size=5), st.sampled_from([1, 2, 40, 700])), max_size=12))
def test_any_text_is_split_without_loss(parts):
    text = "".join(piece * count for piece, count in parts)
    assert bool(split_and_validate(text)) == bool(text.strip())


def split_blocks(*blocks):
    text, headings = join_blocks(blocks)
    return split_document(Document(id="a", title="Rules", text=text, headings=headings))


def test_passage_carries_heading_path_and_never_crosses_heading():
    passages = split_blocks(
        Block("paragraph", "Preface."),
        Block("heading", "Berths", 1),
        Block("heading", "North", 3),
        Block("paragraph", "12 metres."),
        Block("heading", "South", 2),
        Block("paragraph", "18 metres."),
        Block("heading", "Fees", 1),
    )
    assert [(passage.section, passage.text) for passage in passages] == [
        ((), "Preface."),
        (("Berths", "North"), "North\n\n12 metres."),
        (("Berths", "South"), "South\n\n18 metres."),
        (("Fees",), "Fees"),
    ]
    assert passages[1].full_title == "Rules > Berths > North"


@given(st.integers(0, 120), st.integers(2, 20), st.integers(0, 60))
def test_list_stays_with_its_lead_in(sentences_before, item_count, sentences_after):
    items = [
        Block("item", f"Turn valve {index}. Wait a minute.", marker=f"{index + 1}.") for index in range(item_count)
    ]
    lead_in = Block("paragraph", "Rain fell all day. " * sentences_before + "Follow these steps.")
    passages = split_blocks(lead_in, *items, Block("paragraph", "Snow fell all night. " * sentences_after))
    expected = "Follow these steps.\n\n" + join_blocks(items)[0]
    assert any(expected in passage.text for passage in passages)


def test_sentence_that_crosses_page_stays_whole():
    passages = split_blocks(
        Block("paragraph", "It was designed by \fEdda Marwick."), Block("page_break"), Block("paragraph", "It is red.")
    )
    assert [(passage.page, passage.text) for passage in passages] == [
        (1, "It was designed by \fEdda Marwick."),
        (3, "It is red."),
    ]


@pytest.mark.parametrize("heading", ["1. Fees due", "1.  Fees\ndue", "## 1. Fees due", "===\n1. Fees due\n==="])
def test_heading_end_includes_markup_and_wrapped_lines(heading):
    assert find_heading_end(f"{heading} \n\nPay now.\n", "1. Fees due") == len(heading)
    assert find_heading_end(f"{heading}\n\nPay now.\n", "Pay now.") == 0
