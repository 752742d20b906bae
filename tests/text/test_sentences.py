import pytest

from askspan.text.sentences import split_sentences


def list_sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(("first", "second"), [("3.", "4."), ("-", "-"), ("(a)", "(b)")])
@pytest.mark.parametrize("separator", ["\n", "\n\n"])
def test_list_item_is_split_into_sentences(first, second, separator):
    text = f"{first} Open the valve. Wait a\n   minute.{separator}{second} Close it. Dr. Voss signs."
    assert list_sentences(text) == [
        f"{first} Open the valve.",
        "Wait a\n   minute.",
        f"{second} Close it.",
        "Dr. Voss signs.",
    ]


@pytest.mark.parametrize("blank_line", ["\n\n", "\n  \n", "\r\n\t\r\n"])
def test_blank_line_ends_sentence_but_line_wrap_does_not(blank_line):
    assert list_sentences(f"Fees{blank_line}Ida Voss pays\nOrm Marina.") == ["Fees", "Ida Voss pays\nOrm Marina."]
