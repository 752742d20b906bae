import pytest

from askspan.errors import InputError, LimitError
from askspan.rewriting.rewriter import QueryRewriter

TEXT = "Notebooks are replaced every three years. Staff get 27 days of annual leave. The laptop shelf is in the café."
RULES = "# Office terms\n\nlaptop, notebook\nholiday, time off => annual leave\nIT, help desk\ncanteen, café\n".encode()


@pytest.fixture
def rewrite_question(create_store, tmp_path):
    def rewrite_with_rules(question, data=RULES, filters=None):
        (path := tmp_path / "synonyms.txt").write_bytes(data)
        rewriter = QueryRewriter(str(path))
        return rewriter.rewrite(create_store(office=TEXT, desk="The help desk opens at nine."), question, filters)

    return rewrite_with_rules


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How often are laptops replaced?", "How often are notebooks replaced?"),
        ("Where is the laptop shelf?", None),
        ("How much Time-Off do staff get?", "How much annual leave do staff get?"),
        ("How much annual leave do staff get?", None),
        ("When does IT open?", "When does help desk open?"),
        ("When does it open?", None),
        ("Is the notebook shelf in the canteen?", "Is the laptop shelf in the café?"),
    ],
)
def test_phrase_is_replaced_by_synonym_that_index_uses(rewrite_question, question, expected):
    assert rewrite_question(question) == expected


def test_synonym_is_selected_within_filters(rewrite_question):
    assert rewrite_question("When does IT open?", filters={"name": "office"}) is None


@pytest.mark.parametrize(
    "data",
    [
        "canteen,café,,\r\n,,,\r\n".encode("utf-8-sig"),
        '"canteen, café"\r'.encode("utf-16"),
        "\tcanteen ,\xa0café # food\n".encode("cp1252"),
    ],
)
def test_encodings_line_endings_and_spreadsheet_exports(rewrite_question, data):
    assert rewrite_question("What is in the canteen?", data) == "What is in the café?"


def test_escaped_comma_is_part_of_phrase(rewrite_question):
    assert rewrite_question("Who is Voss, Ida?", rb"Voss\, Ida => the warden") == "Who is the warden?"


@pytest.mark.parametrize("rule", ["car; auto", "car =>", "=> car", "a => b => c", "car = auto"])
def test_invalid_rule_names_its_line(rewrite_question, rule):
    with pytest.raises(InputError, match=r"synonyms\.txt, line 2: expected"):
        rewrite_question("Who?", f"a, b\n{rule}".encode())


def test_missing_file_and_limits(rewrite_question, tmp_path):
    with pytest.raises(InputError, match="Cannot read the synonyms file"):
        QueryRewriter(str(tmp_path / "missing.txt"))
    with pytest.raises(LimitError, match="10,000,000 bytes"):
        rewrite_question("Who?", b"#" * 10_000_001)
    with pytest.raises(LimitError, match="line 1: a phrase has more synonyms"):
        rewrite_question("Who?", ",".join(map(str, range(101))).encode())
