import json

import pytest


def test_choose_retrieves_from_index_and_prints_json(run_main, sample_index):
    result = run_main("choose", "Where was the great bell cast?", "Delft", "Aarau", "--index", sample_index, "--json")
    response = json.loads(result.stdout)
    assert (response["answer"], response["evidence"][0]["document_id"]) == ("Aarau", "bell")


@pytest.mark.model
def test_check_reads_stdin_and_sanitizes_output(run_main):
    result = run_main(
        "check", "The kiln is made of steel.", "--context", "-", input="The kiln is made of [red] brick.\x1b[2J"
    )
    assert result.stdout.startswith("refuted  (confidence")
    assert "[red] brick" in result.stdout
    assert "\x1b" not in result.stdout


def test_choose_with_one_option_prints_error(run_main):
    result = run_main("choose", "Which?", "only one", "--context", "")
    assert (result.returncode, result.stderr) == (1, "askspan: A choice needs at least two different options.\n")
