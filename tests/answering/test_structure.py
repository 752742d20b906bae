"""Answers from documents with sections, lists, tables and FAQ entries."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import askspan
from askspan.answering.answer_types import complete_date, has_expected_type
from askspan.answering.segment_answers import is_how_to_question
from askspan.answering.segments import split_segments
from askspan.answering.structure import remove_label
from askspan.errors import InputError
from askspan.reader.output import Span
from askspan.retriever.prepared_passage import PreparedPassage
from askspan.types import Passage

RULES = """# Campsite rules

## Pitches

### River field

Pitches are let by the night. Tents may be up to 4 metres wide.

### Orchard field

Pitches are let by the night. Tents may be up to 7 metres wide.

## Laundry

To use a washing machine:

1. Buy a token at reception.
2. Load the drum.
3. Press the green button.

These items are never allowed in the dryers:

- Sleeping bags
- Shoes
- Wetsuits

Radios are not allowed in the laundry. The laundry key is made of brass.

## Cabins

| Cabin | Beds | Price |
| --- | --- | --- |
| Wren | 2 | £60 |
| Heron | 6 | £145 |
| Robin | 4 | £95 |

## Questions

### How often are the showers cleaned?

Twice a day.

### Who manages the campsite?

Ida Voss, from the farmhouse in Sillmouth.
"""


@pytest.fixture(scope="module")
def campsite(tmp_path_factory, engine):
    with askspan.create(tmp_path_factory.mktemp("campsite") / "index") as created:
        created.add([askspan.Document(id="rules", text=RULES, format="markdown")])
        yield engine.with_store(created.store)


@pytest.mark.parametrize(("field", "width"), [("River field", "4 metres"), ("Orchard field", "7 metres")])
def test_answer_comes_from_section_that_question_names(campsite, field, width):
    answer = campsite.ask(f"How wide may tents in the {field} be?")
    assert width in answer.answer
    assert answer.candidates[0].section == ("Campsite rules", "Pitches", field)


@pytest.mark.parametrize(
    ("question", "kind", "items"),
    [
        ("Which items are never allowed in the dryers?", "list", ["Sleeping bags", "Shoes", "Wetsuits"]),
        (
            "How do I use a washing machine?",
            "passage",
            ["Buy a token at reception.", "Load the drum.", "Press the green button."],
        ),
    ],
)
def test_list_and_how_to_questions_get_every_item(campsite, question, kind, items):
    answer, text = campsite.ask(question), campsite.get("rules").text
    best = answer.candidates[0]
    assert (answer.kind, [text[item.start : item.end] for item in best.items]) == (kind, items)
    assert answer.answer == text[best.items[0].start : best.items[-1].end] == text[best.start : best.end]
    assert [item.text for item in campsite.read(question, text).candidates[0].items] == items
    assert campsite.ask(question, kind="span", force=True).kind == "span"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the price of the Robin cabin?", "£95"),
        ("How many beds does the Heron have?", "6"),
        ("How often are the showers cleaned?", "Twice a day"),
        ("Are radios allowed in the laundry?", "no"),
        ("What is the weight of the Robin cabin?", None),
        ("How often are the dryers cleaned?", None),
        ("How wide may tents in the Meadow field be?", None),
        ("How do I hire a canoe?", None),
        ("Which cabin has the most beds?", "Heron"),
        ("Which cabin has 6 beds?", "Heron"),
    ],
)
def test_table_faq_and_hard_negative_questions(campsite, question, expected):
    assert campsite.ask(question).answer == expected


def test_heading_that_asks_question_is_never_a_candidate(campsite):
    text = campsite.get("rules").text
    start = text.index("Who manages")
    candidates = campsite.ask("Who manages the campsite?", top_k=25).candidates
    assert candidates[0].text == "Ida Voss"
    assert not [candidate for candidate in candidates if start <= candidate.start < text.index("?", start)]


def test_candidate_names_its_own_page_in_sentence_that_crosses_pages(tmp_path, engine):
    with askspan.create(tmp_path / "index", dense=False) as created:
        created.add([askspan.Document(id="a", text="Cover.\fIn 1902 the lighthouse was designed by\n\fEdda Marwick.")])
        best = engine.with_store(created.store).ask("Who designed the lighthouse?").candidates[0]
    assert (best.text, best.page) == ("Edda Marwick", 3)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("who mnages the campsiet", "who manages the campsite"),
        ("How often are the showrs claened?", "How often are the showers cleaned?"),
        ("How many beds does the Hreon have?", "How many beds does the Heron have?"),
        ("Is the farm near Silmlouth?", "Is the farm near Sillmouth?"),
        ("How many beds does the Robyn have?", None),
        ("How many beds does the Herron have?", None),
        ("How often are the showerz cleaned in 20245?", "How often are the showers cleaned in 20245?"),
        ("Are the rents wide?", None),
        ("What does the laundry alolw?", "What does the laundry allow?"),
    ],
)
def test_misspelled_words_are_corrected_but_not_names_numbers_or_real_words(campsite, question, expected):
    answer = campsite.ask(question)
    assert (answer.question, answer.corrected_question) == (question, expected)


@given(
    st.lists(st.sampled_from(["Do this:", "It ends.", "- a", "  - b", "1. c", "\n", "\n\n", " ", "\f"]), max_size=14)
)
def test_segments_are_ordered_and_contain_their_items(pieces):
    passage = PreparedPassage(Passage(document_id="", title="", text="".join(pieces), start=0))
    position = 0
    for segment in split_segments(passage):
        assert position <= segment.start < segment.end
        assert segment.text == segment.text.strip()
        assert all(segment.start < start < end <= segment.end for start, end in segment.items)
        position = segment.end


def test_how_to_answer_from_long_unbroken_context_is_bounded(engine):
    filler = "Rain fell all day. " * 2_000
    answer = engine.read("How do I open the gate?", f"{filler}To open the gate, type 5182. {filler}", force=True)
    assert "type 5182" in answer.answer
    assert len(answer.answer) <= 1_200


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How can I open the gate?", True),
        ("how to see which gate is open", True),
        ("Please explain how to open the gate", True),
        ("What are the steps to open the gate?", True),
        ("Which book explains how to open the gate?", False),
        ("How would you describe the gate?", False),
        ("How do you spell gate?", False),
        ("How many steps lead to the gate?", False),
    ],
)
def test_is_how_to_question(question, expected):
    assert is_how_to_question(question) == expected


def test_wrapped_list_items_are_whole():
    text = "To book:\n 1. Ring the office and\n    give your name.\n 2. Pay the deposit\n    by card.\nWe then write."
    segment, _ = split_segments(PreparedPassage(Passage(document_id="", title="", text=text, start=0)))
    assert [" ".join(text[start:end].split()) for start, end in segment.items] == [
        "Ring the office and give your name.",
        "Pay the deposit by card.",
    ]


def test_terse_faq_answer_is_given_for_same_question(campsite):
    assert "Ida Voss" in campsite.ask("who manages the campsite").answer


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("How much is the deposit?", "not refundable", False),
        ("How much is the deposit?", "a week's rent", True),
        ("How much is parking?", "free", True),
        ("What is the helpline number?", "Monday to Friday", False),
        ("What is the price of the Wren?", "£60", True),
        ("What is the fee used for?", "repairs", True),
        ("What time is yoga?", "Monday", False),
        ("What time zone is used?", "UTC", True),
        ("When is the gate locked?", "the warden", False),
        ("When is the gate locked?", "at dusk", True),
        ("When was the gate built?", "the Middle Ages", True),
        ("When a key is lost, who pays?", "the tenant", True),
        ("Which setting controls how many keys exist?", "KEY_LIMIT", True),
        ("Who has the key?", "4410", False),
        ("Who has the key?", "3M", True),
        ("Where is the key?", "314", True),
    ],
)
def test_has_expected_type(question, answer, expected):
    assert has_expected_type(question, answer) == expected


def test_answer_of_wrong_type_is_withheld(campsite):
    assert campsite.ask("How much is the laundry key?").answer is None


def test_small_index_reads_sentence_that_shares_no_term_with_question(tmp_path, engine):
    text = (
        "The ferry timetable is printed in May. The ferry crew has six members. The ferry is painted green. "
        "The ferry's flag is blue. The vessel is captained by Ida Voss."
    )
    with askspan.create(tmp_path / "index", dense=False) as created:
        created.add([askspan.Document(id="ferry", text=text)])
        assert engine.with_store(created.store).ask("Who is in command of the ferry?", force=True).answer == "Ida Voss"


@pytest.mark.parametrize("file_name", ["staff.csv", "staff.md"])
def test_value_comes_from_row_that_the_name_heads(tmp_path, engine, file_name):
    rows = [
        "Name,Manager,Salary",
        "Ada Roe,Karl Dreyer,31000",
        "Karl Dreyer,Ida Voss,52000",
        "Per Dahl,Karl Dreyer,28000",
    ]
    if file_name.endswith(".md"):
        rows = [f"|{row.replace(',', '|')}|" for row in (rows[0], "-,-,-", *rows[1:])]
    (tmp_path / file_name).write_text("\n".join(rows))
    with askspan.create(tmp_path / "index", dense=False) as created:
        created.add_files(tmp_path / file_name)
        answer = engine.with_store(created.store).ask("What is the salary of Karl Dreyer?")
    assert (answer.answer, answer.conflicts) == ("52000", ())


@pytest.mark.parametrize(
    ("question", "expected"),
    [("When does the pool close?", "the last Friday in September"), ("In which month does it close?", "September")],
)
def test_part_of_recurring_date_is_completed_for_when_question(question, expected):
    text = "It closes on the last Friday in September."
    span = complete_date(question, text, Span(text.index("September"), len(text) - 1, 0.0, (0, len(text)), 0))
    assert text[span.start : span.end] == expected


def test_ask_many_refuses_a_single_string(engine):
    with pytest.raises(InputError, match="single string"):
        engine.ask_many("Who lit the kiln?")


def test_faq_matching_only_stop_words_does_not_outrank_answer(tmp_path, engine):
    text = "## Where do I swim?\n\nIn the cove.\n\n## Mail\n\nDogs stay outside. Send invoices to pay@cove.example."
    with askspan.create(tmp_path / "index") as created:
        created.add([askspan.Document(id="a", text=text, format="markdown")])
        assert engine.with_store(created.store).ask("Where do I send invoices?").answer == "pay@cove.example"


def test_span_that_starts_in_heading_keeps_only_its_body():
    text = "9.1. Tokens\n\nBrass tokens work."
    passage = PreparedPassage(Passage(document_id="", title="", text=text, start=0, section=("9.1. Tokens",)))
    span = remove_label("What works?", passage, Span(0, text.index(" work"), 0.0, (0, len(text)), 0))
    assert text[span.start : span.end] == "Brass tokens"
