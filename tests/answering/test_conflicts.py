import os

import pytest

import askspan
from askspan.answering.comparison.value_difference import are_different_values

FILES = {
    "old.txt": "Staff receive 25 days of annual leave. Dogs are allowed in the office. The notice period is two weeks.",
    "new.txt": "Annual leave for staff is 28 days. Dogs are not allowed in the office. The notice period is 14 days.",
    "apprentices.txt": "Apprentices receive 22 days of annual leave.",
}


@pytest.fixture(scope="module")
def handbooks(tmp_path_factory, engine):
    directory = tmp_path_factory.mktemp("handbooks")
    for name, text in FILES.items():
        (directory / name).write_text(text)
        os.utime(directory / name, (0, 1_800_000_000 if name == "new.txt" else 1_700_000_000))
    with askspan.create(tmp_path_factory.mktemp("conflicts") / "index", dense=False) as created:
        created.add_files(directory)
        yield engine.with_store(created.store)


@pytest.mark.parametrize(
    ("question", "old", "new"),
    [("How many days of annual leave do staff get?", "25", "28"), ("Are dogs allowed in the office?", "yes", "no")],
)
def test_disagreeing_documents_are_reported_with_files_and_dates(handbooks, question, old, new):
    answer = handbooks.ask(question, top_k=1)
    assert {(row.candidate.text.split()[0], row.file, row.date[:10]) for row in answer.conflicts} == {
        (old, "old.txt", "2023-11-14"),
        (new, "new.txt", "2027-01-15"),
    }
    assert answer.conflicts[0].candidate == answer.candidates[0]
    assert answer.confidence < 0.67
    assert answer.reason in (None, "the documents disagree")


@pytest.mark.parametrize(
    "question", ["How long is the notice period?", "How much annual leave do apprentices receive?"]
)
def test_restatement_or_other_subject_is_no_conflict(handbooks, question):
    answer = handbooks.ask(question, force=True)
    assert answer.answer
    assert answer.conflicts == ()


def test_filtered_document_is_no_conflict(handbooks):
    answer = handbooks.ask("How many days of annual leave do staff get?", filters={"file.name": "new.txt"})
    assert (answer.answer.split()[0], answer.conflicts) == ("28", ())


@pytest.mark.parametrize(
    "pair",
    [
        *(
            "25 days|28 days",
            "two weeks|thirty days",
            "£34|£40 a month",
            "9 am|10:00",
            "1 May|1 June",
            "9 to 5|10 to 6",
        ),
        *("1931|3 May 1932", "12 miles|12 km", "Oda Brenn|Ida Brenn", "the basement|the garage", "blue|orange"),
        *("room 12|room 14", "version 2.1.3|version 2.1.4", "Monday|Tuesday", "5%|7 percent", "Tiller88|Tiller89"),
        "£120 per night|€120 per night",
    ],
)
def test_different_values(pair):
    first, second = pair.split("|")
    assert are_different_values(first, second)
    assert are_different_values(second, first)


@pytest.mark.parametrize(
    "pair",
    [
        *("25 days|twenty-five days", "two weeks|14 days", "£1,000|1000 pounds", "5 pm|17:00", "1.5 km|1500 m"),
        *("2020-05-01|1 May 2020", "1931|3 May 1931", "Dr Hale|Ann Hale", "the UK|United Kingdom", "Jan|January"),
        *("£30 a month|£360 a year", "weekly|every 7 days", "grey|gray", "in the basement|Basement", "12|12 metres"),
    ],
)
def test_restated_values(pair):
    first, second = pair.split("|")
    assert not are_different_values(first, second)
    assert not are_different_values(second, first)
