import pytest
from hypothesis import given
from hypothesis import strategies as st

import askspan
from askspan.skills.hypothesis import build_hypothesis
from askspan.skills.premise import split_statements

RULES = """# Museum rules

Tickets cost £9. Umbrellas are not allowed in the galleries. The staff uniform is green. The shop is on the top floor.

## Can I take photographs?

No. The flash damages the paintings.
"""


@pytest.fixture(scope="module")
def museum(tmp_path_factory, engine):
    with askspan.create(tmp_path_factory.mktemp("museum") / "index", dense=False) as created:
        created.add([askspan.Document(id="rules", text=RULES, format="markdown")])
        yield engine.with_store(created.store)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Are umbrellas allowed in the galleries?", "no"),
        ("Is the staff uniform red?", "no"),
        ("Do tickets cost £15?", "no"),
        ("Can I take photographs?", "no"),
        ("Is the shop on the top floor?", "yes"),
        ("Are pushchairs allowed in the galleries?", None),
        ("Is the café on the top floor?", None),
    ],
)
def test_negation_or_other_value_is_no_and_other_subject_abstains(museum, question, expected):
    assert museum.ask(question).answer == expected


@pytest.mark.parametrize(
    ("question", "subject", "predicate"),
    [
        ("Is the school jumper green?", "The school jumper ", "is green."),
        ("can I keep a cat", "I ", "can keep a cat."),
        ("Are the fume hoods tested every week?", "The fume hoods ", "are tested every week."),
        ("Is the school\njumper  green?", "The school jumper ", "is green."),
        ("Is it \t?", "", "Is it."),
        ("The pool is heated, right?", "", "The pool is heated, right."),
    ],
)
def test_hypothesis_undoes_inversion(question, subject, predicate):
    assert build_hypothesis(question) == (subject + predicate, len(subject))


@given(st.lists(st.sampled_from(["Is ", "the", "I", "it", " ", "\n", "?", ".", "'s", "🦉", "4"]), max_size=8))
def test_hypothesis_of_any_question_is_a_sentence(pieces):
    assert build_hypothesis("".join(pieces)).text.endswith(".")


def test_statement_includes_its_question_and_antecedent():
    text = "Rules.\n\nCan I dive?\n\nNo. The pool is too shallow. Caps are for sale at the desk. They cost £2."
    statements = [text[start:end] for start, end in split_statements(text)]
    assert statements[1] == "Can I dive?\n\nNo. The pool is too shallow."
    assert statements[-1].startswith("Caps are for sale at the desk. They cost")
