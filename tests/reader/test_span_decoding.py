import pytest

from askspan.reader.span_decoding import adjust_span_boundaries

TEXT = "Write to night.desk@camp.example. Meet @ noon."


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ("@camp.example", "night.desk@camp.example"),
        ("desk@camp", "night.desk@camp.example"),
        ("to night.desk", "to night.desk@camp.example"),
        ("@ noon", "@ noon"),
    ],
)
def test_partial_email_address_is_completed(predicted, expected):
    start = TEXT.index(predicted)
    assert TEXT[slice(*adjust_span_boundaries(TEXT, start, start + len(predicted)))] == expected


@pytest.mark.parametrize(
    ("text", "span", "expected"),
    [
        ("It is run by git-am(1).", "git-am(1", "git-am(1)"),
        ('It is like "no affinity" here.', 'like "no affinity', 'like "no affinity"'),
        ('It was called "NONE".', "NONE", "NONE"),
        ("Any (UTF-8 or UTF-16).", "UTF-16).", "UTF-16"),
        ("Set hooks.allowAscii to true.", "allowAscii", "hooks.allowAscii"),
        ("Edit sources.list now.", "sources", "sources.list"),
        ("It was sold.Oda left.", "Oda", "Oda"),
    ],
)
def test_adjust_span_boundaries_completes_brackets_and_dotted_names(text, span, expected):
    start = text.index(span)
    assert text[slice(*adjust_span_boundaries(text, start, start + len(span)))] == expected
