import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askspan.index_build.sources.text_headings import find_headings
from askspan.index_build.validation import validate_and_hash
from askspan.text.chunking import split_document
from askspan.types import Document

BODY = textwrap.fill("A berth holder must give the harbour office notice in writing. " * 4, 70)


def list_sections(text):
    passages = split_document(Document(id="a", text=text, headings=find_headings(text)))
    return list(dict.fromkeys(" > ".join(passage.section) for passage in passages))


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("Fees\n====\n\nNorth\n-----\n{}\n\nSouth\n-----\n\n{}", ["Fees > North", "Fees > South"]),
        ("=====\nFees\n=====\n\n{}\n\n=====\nRules\n=====\n{}", ["Fees", "Rules"]),
        ("# Fees\n\n{}\n\n## North\n\n{}", ["Fees", "Fees > North"]),
        ("1.  Fees\n\n1.1.  Scope\n\n{}\n\n2.  Notice period\n\n{}", ["1. Fees > 1.1. Scope", "2. Notice period"]),
        ("1. Fees\n{}\n\n2. Notice\n{}", ["1. Fees", "2. Notice"]),
        ("1. Berth Fees. {}\n\n2. Notice. {}\n\n3. {}", ["1. Berth Fees.", "2. Notice.", "3."]),
        ("1.1 Fees\n\n{}\n\n1.2 {}\n\n1.3 Is it due? Or\nnot?\n\n{}", ["1.1 Fees", "1.2", "1.3 Is it due? Or not?"]),
        ("Article IV\n\n{}\n\nArticle V: Notice\n\n{}", ["Article IV", "Article V: Notice"]),
        ("FEES\n{}\n\nNorth quay\n\n{}\n\nSouth quay\n\n{}\n\nRULES\n\n{}",
         ["FEES", "FEES > North quay", "FEES > South quay", "RULES"]),
        ("Q: Who pays?\nA: {}\n\nQ: When?\nA: {}\n\nQ: Can a guest\nstay?\nA: {}",
         ["Q: Who pays?", "Q: When?", "Q: Can a guest stay?"]),
        ("MARINA RULES\n\n1. Fees\n\n{}\n\n2. Notice\n\n{}", ["MARINA RULES > 1. Fees", "MARINA RULES > 2. Notice"]),
        ("Preamble\n\n{}\n\n1. Fees\n\n{}\n\n2. Notice\n\n{}\n\nHow to Apply\n\n{}",
         ["Preamble", "1. Fees", "2. Notice", "How to Apply"]),
        ("Fees\nA berth costs 40 euros a night.\nNotice\nGive two weeks of notice.\n", ["Fees", "Notice"]),
    ],
)  # fmt: skip
def test_headings_become_sections(template, expected):
    assert list_sections(template.replace("{}", BODY)) == expected


@pytest.mark.parametrize(
    "template",
    [
        "Orm Marina\n12 Quay Street\nBergen\n\nDear Ida\n\n{}\n\nKind regards\n\nOda Brenn\n\n{}",
        "Owner: Ida Voss\n\n{}\n\nDepth: 41 m\n\n{}",
        "Frost on the weir\nThe heron stands alone\n\nSnow on the quay\nThe ferry has gone home",
        "INFO Started\nThe pump ran\n\nERROR Stopped\n\n2026-03-02 09:30:00 WARN Low pressure on the north line.",
        "Pack these:\n\n1. Rope\n\n2. Flares\n\n3. Life Jackets\n\n{}",
        "1. Open Settings. Tap the gear.\n\n2. Select Berths. Tap your berth.\n\n{}",
        "1. Fees\n1.1 Scope\n2. Notice\n2.1 Form\n\n{}",
        "Name    Depth\n-------------\nOrm     41\n\n{}",
        "Then run:\n\n------------\n$ make berth\n------------\n\n{}",
        "# Start the pump\n\npump --start\n\n# Stop the pump\n\npump --stop",
        "3.5 million people live there\n\n{}\n\n12 High Street\n\n{}",
    ],
)
def test_lines_that_resemble_headings_are_not_headings(template):
    assert find_headings(template.replace("{}", BODY)) == ()


def test_letterhead_stays_in_passage():
    text = f"ORM MARINA LTD\n\nNOTICE\n\n{BODY}\n\nPAYMENT\n\n{BODY}"
    passages = split_document(Document(id="a", text=text, headings=find_headings(text)))
    assert "\n\n".join(passage.text for passage in passages) == text


LINES = ["", "", " \f", "FEES", "Fees", "====", "1. Fees", "2. Fees.", "2.1 Fees", "3.", "# Fees", "Why?", "§ 1", BODY]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=5), max_size=30))
def test_headings_of_any_text_are_valid(lines):
    text = "\n".join(lines)
    document = Document(id="a", text=text, headings=find_headings(text))
    validate_and_hash(document)
    assert " ".join(passage.text for passage in split_document(document)).count(BODY) == lines.count(BODY)


def test_text_file_and_email_body_have_sections_but_record_does_not(read):
    text = f"Fees\n----\n{BODY}\n\nNotice\n------\n{BODY}\n"
    (document,) = read("a.txt", text.replace("\n", "\r\n")).documents
    assert document.text == text
    assert [passage.section for passage in split_document(document)] == [("Fees",), ("Notice",)]
    (message,) = read("a.eml", f"Subject: Rules\n\n{text}").documents
    assert [passage.section for passage in split_document(message)] == [(), ("Fees",), ("Notice",)]
    assert read("a.csv", f'id,text\n1,"{text}"\n').documents[0].headings == ()


@pytest.mark.parametrize("name", ["README", "COPYING", "LICENCE", "LICENSE-MIT"])
def test_conventional_name_without_extension_is_text(read, name):
    assert read(name, BODY).text == BODY


def test_markup_characters_in_heading_text_are_kept(read):
    (document,) = read("a.html", "<h1>Operator ==</h1>Equal.<h1># of berths</h1>Nine.").documents
    assert [passage.section for passage in split_document(document)] == [("Operator ==",), ("# of berths",)]
