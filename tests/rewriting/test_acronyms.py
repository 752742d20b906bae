import pytest

from askspan.rewriting.rewriter import QueryRewriter

LONG_FORM_RULE = "Apprentices receive 22 days of paid time off each year."
QUESTION, EXPANDED = "How much PTO do apprentices receive?", "How much paid time off do apprentices receive?"


@pytest.mark.parametrize(
    "definition",
    [
        "Managers approve all paid time off (PTO) in advance.",
        'We offer paid time off ("PTO").',
        "Book PTO (paid time off) in the portal.",
        "PTO stands for paid time off and is booked online.",
        "PTO is short for paid time off.",
        "Book paid time off, or PTO, online.",
        "HR: human resources\nPTO: paid time off\nIT: information technology",
        "PTO - paid time off",
        "Term: PTO; Meaning: paid time off.",
        "Meaning: paid time off; Abbreviation: PTO.",
    ],
)
def test_definition_formats(create_store, definition):
    assert QueryRewriter().rewrite(create_store(terms=definition, leave=LONG_FORM_RULE), QUESTION, None) == EXPANDED


def test_acronym_is_expanded_only_if_best_sentence_has_long_form(create_store):
    store = create_store(
        terms="Book paid time off (PTO) online.", leave=LONG_FORM_RULE, cap="Unused PTO expires in May."
    )
    rewrite = QueryRewriter().rewrite
    assert rewrite(store, QUESTION.replace("PTO", "pto"), None) == EXPANDED
    for question in ("When does unused PTO expire?", "What does PTO stand for?", "What is PTO?", "Who is the CEO?"):
        assert rewrite(store, question, None) is None


def test_ambiguous_acronym_is_resolved_by_rest_of_question(create_store):
    store = create_store(
        terms="PTO: power take-off\nPTO: paid time off",
        leave=LONG_FORM_RULE,
        farm="The power take-off turns at 540 rpm.",
    )
    assert QueryRewriter().rewrite(store, QUESTION, None) == EXPANDED
    assert (
        QueryRewriter().rewrite(store, "How fast does the PTO turn?", None) == "How fast does the power take-off turn?"
    )


def test_definition_outside_filters_is_not_used(create_store):
    store = create_store(terms="PTO stands for paid time off.", leave=LONG_FORM_RULE)
    assert QueryRewriter().rewrite(store, QUESTION, {"name": "leave"}) is None


def test_long_form_is_abbreviated(create_store):
    store = create_store(terms="Book paid time off (PTO) online.", leave="Apprentices receive 22 days of PTO.")
    assert QueryRewriter().abbreviate(store, EXPANDED, None) == QUESTION
    assert QueryRewriter().abbreviate(store, "Where do I book paid time off?", None) is None


def test_question_with_known_words_does_not_open_store():
    assert QueryRewriter().rewrite(None, "When do I get my new laptop from Maria?", None) is None
