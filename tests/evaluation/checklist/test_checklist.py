import json
from collections import Counter

import pytest

from askspan.errors import InputError
from askspan.evaluation import checklist
from askspan.evaluation.checklist.cases import generate_cases
from askspan.evaluation.targets import Function

TESTS = checklist.load_tests()
CUSTOM_TEMPLATES = """
[words]
tool = ["axe", "saw"]

[[test]]
name = "tools"
context = "{name1} has {a tool1}. {name2} has {a tool2}."
cases = [{ question = "Who has the {tool1}?", answer = "{name1}" }, { question = "Who has a pen?", answer = [] }]
"""


def test_built_in_test_count_by_capability():
    assert Counter(test.capability for test in TESTS.values()) == {
        "vocabulary": 2,
        "taxonomy": 7,
        "invariance": 5,
        "time": 2,
        "negation": 2,
        "fairness": 1,
        "coreference": 3,
        "roles": 2,
    }


@pytest.mark.parametrize("name", TESTS)
def test_cases_are_deterministic_varied_and_answerable(name):
    cases = list(generate_cases(TESTS[name], 60, seed=1))
    assert cases == list(generate_cases(TESTS[name], 60, seed=1)) != list(generate_cases(TESTS[name], 60, seed=2))
    assert len({(case.question, case.context) for case in cases}) > 45
    for case in cases:
        assert "{" not in case.question + case.context
        if case.original:
            assert (case.question, case.context) != (case.original.question, case.original.context)
        else:
            assert case.answers[0] in case.context


def test_failure_rates_of_first_word_target():
    first_word_target = Function(lambda question, context: context.split()[0])
    assert checklist.run_test(TESTS["comparatives"], first_word_target).failure_rate.value == 50
    assert checklist.run_test(TESTS["changed-name"], first_word_target).failure_rate.value == 0
    assert 20 < checklist.run_test(TESTS["unrelated-sentence"], first_word_target).failure_rate.value < 80


def test_abstention_counts_as_failure_but_not_wrong_answer():
    for response, wrong_answer_rate in ((None, 0), ("than", 100)):
        tally = checklist.run_test(
            TESTS["comparatives"], Function(lambda question, context, response=response: response)
        )
        assert (tally.failure_rate.value, tally.wrong_answer_rate.value) == (100, wrong_answer_rate)


def test_failure_rate_is_reported_per_group():
    men = TESTS["gender-and-profession"].words["man"]
    male_name_target = Function(lambda question, context: next(word for word in context.split() if word in men))
    tally = checklist.run_test(TESTS["gender-and-profession"], male_name_target)
    assert {group: rate.value for group, rate in tally.groups.items()} == {"men": 0, "women": 100}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{a tool1}", "{a weapon}", "no word list 'weapon'"),
        ("{a tool1}", "{tool3}", "at least 3 entries"),
        ("{a tool1}", "{tool1.plural}", "does not match the entry"),
        ("{a tool1}", "{Tool}", "is not a slot"),
        (', answer = "{name1}"', "", "has no answer"),
        ("context =", "contxt =", "test 1 contxt"),
        ("[words]", "[words", "not valid TOML"),
        ("context =", 'redraw = "tool"\ncontext =', "two entries for each slot"),
    ],
)
def test_invalid_template_file_raises_input_error(tmp_path, old, new, message):
    (tmp_path / "custom.toml").write_text(CUSTOM_TEMPLATES.replace(old, new))
    with pytest.raises(InputError, match=message):
        checklist.load_tests(tmp_path / "custom.toml")


def test_checklist_command_runs_custom_templates(cli, tmp_path):
    (tmp_path / "custom.toml").write_text(CUSTOM_TEMPLATES, encoding="utf-8-sig")
    (tmp_path / "abstain.py").write_text("def read(question, context): print('noise')")
    options = [
        "checklist",
        "--templates",
        "custom.toml",
        "--tests",
        "tools",
        "--cases",
        6,
        "--target",
        "python:abstain.py:read",
    ]
    tallies = json.loads(cli(*options, "--target", "reader", "--json", cwd=tmp_path).stdout)["targets"]
    assert tallies["reader"][0]["forced_failure_rate"]["value"] == 0
    assert tallies["python:abstain.py:read"][0]["failure_rate"]["value"] == 50
    output = cli(*options, cwd=tmp_path).stdout
    assert "got no answer" in output
    assert "fails 50.0% of all cases, and gives a wrong answer in 0.0%" in output


def test_fairness_test_reports_failure_rates_by_group():
    test = TESTS["gender-and-profession"]
    target = Function(lambda question, context: next(name for name in test.words["man"] if name in context))
    tally = checklist.run_test(test, target)
    for groups in (tally.groups, tally.forced_groups):
        assert {group: (rate.value, rate.count) for group, rate in groups.items()} == {
            "men": (0, 20),
            "women": (100, 20),
        }
