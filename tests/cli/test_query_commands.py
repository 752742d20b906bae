import io
import json
import os
import pkgutil
import re
from importlib.metadata import version

import pytest

import askspan
from askspan.cli import commands
from askspan.cli.main import COMMAND_SUMMARIES

KILN_QUESTION = "Who lit the first kiln at the pottery?"


def test_ask_highlights_answer_in_evidence(cli, sample_index):
    output = cli("ask", KILN_QUESTION, "--index", sample_index).stdout
    assert output.startswith("Oda Brenn  (confidence 0.")
    assert "[Oda Brenn]" in " ".join(output.split())
    assert "Harrow Lane Pottery (pottery)" in output
    assert " \n" not in output


def test_ask_without_question_answers_each_stdin_line(run_main, sample_index):
    lines = run_main(
        "ask", "--index", sample_index, "--json", input=f"{KILN_QUESTION}\n\nHow deep is Lake Orm?\n"
    ).stdout
    assert [json.loads(line)["answer"] for line in lines.splitlines()] == ["Oda Brenn", "41 metres"]


@pytest.mark.model
def test_ask_prints_hops_compared_values_and_conflicts(run_main, tmp_path):
    files = {
        "orders.txt": "Large orders are approved by Oda Brenn.",
        "phones.txt": "Oda Brenn's extension is 4471. Ida Voss's extension is 2210.",
        "shop.csv": "Product,Price\nAsh oar,140\nBirch paddle,85\n",
        "old.txt": "The annual fee is 120 euros.",
        "new.txt": "The annual fee is 150 euros.",
    }
    with askspan.create(tmp_path / "index", dense=False) as engine:
        engine.add_uploads((name, io.BytesIO(text.encode())) for name, text in files.items())
    questions = [
        "What is the extension of the person who approves large orders?",
        "Which is cheaper, the Ash oar or the Birch paddle?",
        "What is the annual fee?",
    ]
    output = run_main("ask", "--index", tmp_path / "index", input="\n".join(questions)).stdout
    assert "Via: Large orders are approved by [Oda Brenn]." in output
    assert re.search(r"Compared:\n  Birch paddle: 85 .*\n  Ash oar: 140 ", output)
    assert re.search(r"\n  120 euros  old\.txt, \d{4}-\d\d-\d\d\n", output)
    assert re.search(r"\n  150 euros  new\.txt, ", output)


@pytest.mark.model
def test_read_sanitizes_markup_and_escape_sequences(run_main):
    output = run_main("read", "Who lit it?", "--context", "-", input="[bold]\x1b[2J It was lit by Oda Brenn.").stdout
    assert "[bold]" in output
    assert "\x1b" not in output


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_non_utf8_stdin_is_rejected(run_main, sample_index, encoding):
    for arguments in (["read", "Who lit it?", "--context", "-"], ["ask", "--index", sample_index]):
        result = run_main(*arguments, input="Who is Zoë Brenn?".encode(encoding))
        assert (result.returncode, result.stdout) == (1, "")
        assert result.stderr.startswith("askspan: Standard input is not UTF-8")


def test_error_message_has_no_escape_sequence(run_main):
    assert "There is no index at  [2J." in run_main("info", "--index", "\x1b[2J").stderr


def test_version_option_prints_version(run_main):
    assert run_main("--version").stdout == f"askspan {version('askspan')}\n"


def test_search_json_matches_http_response(run_main, sample_index):
    response = json.loads(run_main("search", "smoked eel", "--index", sample_index, "--top-k", 2, "--json").stdout)
    assert [hit["document_id"] for hit in response["passages"]][:1] == ["market"]
    assert response["passages"][0].keys() >= {"document_id", "title", "text", "start", "score"}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["ask", KILN_QUESTION, "--index", "nowhere"], "nowhere"),
        (["ask", KILN_QUESTION], "--index or --image"),
        (["ask", KILN_QUESTION, "--image", "nowhere.png"], "nowhere.png"),
        (["ask", KILN_QUESTION, "--image", "a.png", "--filter", "topic=a"], "--filter"),
        (["ask", " ", "--index", None], "blank"),
        (["ask", KILN_QUESTION, "--index", None, "--filter", "topic"], "KEY=VALUE"),
        (["read", KILN_QUESTION, "--context", "Oda.", "--calibration", "nowhere.json"], "nowhere.json"),
        (["bench", "--index", None, "--mode", "quick"], "fast, balanced, accurate"),
        (["bench", "--index", None, "--plot", "plot.png"], "--questions"),
    ],
)
def test_invalid_arguments_print_message_without_traceback(run_main, sample_index, arguments, expected_message):
    result = run_main(*(sample_index if argument is None else argument for argument in arguments))
    assert result.returncode != 0
    assert expected_message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("command", ["", "ask", "choose", "eval", "index", "search", "serve"])
def test_help_imports_no_heavy_library(cli, monkeypatch, command):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported_modules = {line.split("|")[-1].strip() for line in cli(*command.split(), "--help").stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {
        "numpy",
        "onnxruntime",
        "faiss",
        "fastapi",
        "torch",
        "huggingface_hub",
        "rich",
        "pydantic",
    }


def test_unclosed_file_of_plugin_is_flushed_at_exit(cli, tmp_path):
    (tmp_path / "target.py").write_text(
        'log = open("log.txt", "w")\ndef answer(question, context):\n    log.write("called")\n    return "Oda"\n'
    )
    cli("checklist", "--target=python:target.py:answer", "--tests=comparatives", "--cases=1", cwd=tmp_path)
    assert (tmp_path / "log.txt").read_text().startswith("called")


def test_every_command_module_has_summary():
    module_names = {module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)}
    assert module_names == COMMAND_SUMMARIES.keys()


@pytest.mark.parametrize("command", [*COMMAND_SUMMARIES, "", "graph build"])
def test_command_help_shows_no_type_for_flags(run_main, command):
    result = run_main(*command.split(), "--help")
    assert result.returncode == 0
    assert "--help" in result.stdout
    assert "<bool>" not in result.stdout


def test_abstention_omits_implausible_guess(run_main, sample_index):
    output = run_main("ask", "Who built the Sill Bridge in 1896?", "--index", sample_index).stdout
    assert output.startswith("No answer: ")
    assert "guess" not in output
    assert "Nearest passage:" in output


def test_bench_reports_stage_latency_and_writes_plot(run_main, sample_index, tmp_path, request):
    questions, plot = request.config.rootpath / "examples/questions.jsonl", tmp_path / "plot.png"
    modes = ["--mode", "fast", "--mode", "balanced"]
    result = run_main(
        "bench", "--index", sample_index, "--questions", questions, "--limit", 4, *modes, "--plot", plot, "--json"
    )
    fast, balanced = json.loads(result.stdout)["timings"]
    assert (fast["name"], balanced["name"], balanced["questions"]) == ("fast", "balanced", 4)
    assert balanced["stages_ms"].keys() >= {"retrieve", "read", "verify", "total"}
    assert all(stage["p50"] <= stage["p95"] <= stage["p99"] for stage in balanced["stages_ms"].values())
    assert balanced["exact_match"] > 50
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_bench_generates_questions_and_times_skills(run_main, sample_index):
    output = run_main("bench", "--index", sample_index, "--limit", 1, "--mode", "fast", "--skills").stdout
    assert all(word in output for word in ("p99", "fast", "yes-no", "choose", "check", "peak MB"))


def test_doctor_reports_configuration_and_fixes(cli, engine, sample_index, monkeypatch):
    engine.warm()
    monkeypatch.setenv("ASKSPAN_THREADS", str(os.process_cpu_count() + 1))
    checks = {
        check["name"]: check for check in json.loads(cli("doctor", "--index", sample_index, "--json").stdout)["checks"]
    }
    assert "ExecutionProvider" in checks["reader"]["found"]
    assert "ASKSPAN_THREADS" in checks["threads"]["fix"]
    assert checks["index"] == {"name": "index", "found": "12 passages, with vectors", "fix": None}


def test_doctor_downloads_nothing(run_main, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKSPAN_CACHE", str(tmp_path))
    output = run_main("doctor", "--index", tmp_path / "nowhere").stdout
    assert "askspan fetch" in output
    assert "cannot be opened" in output
    assert not list(tmp_path.iterdir())
