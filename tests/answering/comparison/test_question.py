import pytest

from askspan.answering.comparison.conjunction import split_conjunction
from askspan.answering.comparison.question import parse_comparison


@pytest.mark.parametrize(
    "template",
    [
        "Which is cheaper, {} or {}?",
        "which is cheaper: {} or {}",
        "Which is less expensive {} or {}?",
        "Which boat, {} or {}, costs less?",
        "Which of {} and {} is cheaper?",
        "Between {} and {}, which has the lower price?",
        "Is {} or {} cheaper?",
        "Does {} or {} cost less?",
        "{} or {}, which is cheapest?",
        "Which was built first out of {} and {}?",
    ],
)
def test_name_order_does_not_change_parse(template):
    comparison = parse_comparison(template.format("the Skiff", "the Long Punt"))
    assert comparison == parse_comparison(template.format("the Long Punt", "the Skiff"))
    assert comparison.names == ("the Long Punt", "the Skiff")
    assert comparison.criteria[0].sign == -1


@pytest.mark.parametrize(
    ("question", "value_question"),
    [
        ("Who was born later, Oda or Tom?", "When was {} born?"),
        ("Which band has more members, Oda or Tom?", "How many members does {} have?"),
        ("Which has a larger population, Oda or Tom?", "What is the population of {}?"),
        ("Does Oda weigh more than Tom?", "How much does {} weigh?"),
        ("Was Oda hired after Tom?", "When was {} hired?"),
        ("Oda is taller than Tom.", "How tall is {}?"),
    ],
)
def test_value_question(question, value_question):
    comparison = parse_comparison(question)
    assert comparison.names == ("Oda", "Tom")
    assert (comparison.criteria[0].question, comparison.criteria[0].sign) == (value_question, 1)


@pytest.mark.parametrize(
    "question",
    [
        "Who lit the kiln?",
        "Which is not cheaper, the Skiff or the Punt?",
        "Is the Skiff longer than 12 metres?",
        "What is the minimum distance between a berth and the crane that lifts it?",
        "Can I stay longer than a week?",
        "Is the lease longer than twelve months?",
        "Is the Skiff ten times longer than the Punt?",
        "Is it cheaper to rent than to buy?",
        "Why is the Skiff cheaper than the Punt?",
    ],
)
def test_other_questions_are_not_comparisons(question):
    assert parse_comparison(question) is None


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Are Okey and Go both board games?", ["Is Go a board game?", "Is Okey a board game?"]),
        ("Were both Oda Brenn and Tom Aas Danish?", ["Was Oda Brenn Danish?", "Was Tom Aas Danish?"]),
        ("Are Oda Brenn and Tom Aas married?", []),
        ("Are Oda Brenn and Tom Aas both from the same town?", []),
    ],
)
def test_split_conjunction(question, expected):
    assert split_conjunction(question, "Tom Aas".__eq__) == expected
