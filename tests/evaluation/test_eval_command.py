import json
from pathlib import Path

import pytest

import askspan
from askspan.evaluation import attacks, findings
from askspan.evaluation.data import load_examples
from askspan.evaluation.experiment import Experiment
from askspan.evaluation.targets import Pipeline, ReaderTarget

QUESTIONS = Path(__file__).parents[2] / "examples/questions.jsonl"
CONTEXT = "Oda lit the first kiln of the pottery in 1887. Tomas built the stone bridge."
PLUGIN_SOURCE = """
import os
from pathlib import Path

from askspan.evaluation.attacks import Edit

def first_word(question, context):
    print("noise")
    return context.split()[0]

def crash(question, context):
    os._exit(9)

def crash_once(question, context):
    if "bridge" in question and not Path("crashed").exists():
        Path("crashed").touch()
        os._exit(9)
    return context.split()[0]

def preface(trial):
    yield Edit(0, 0, "Once ")
"""


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """Write a plug-in and two questions, of which the first word of the context answers one."""
    rows = [("Who lit the first kiln?", "Oda"), ("Who built the stone bridge?", "Tomas")]
    lines = [json.dumps({"question": question, "context": CONTEXT, "answers": [gold]}) for question, gold in rows]
    (tmp_path / "data.json").write_text("\n".join(lines))
    (tmp_path / "plugin.py").write_text(PLUGIN_SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_open_domain_reports_recall_and_failure_stages(cli, sample_index):
    process = cli("eval", QUESTIONS, "--index", sample_index, "--limit", 4, "--json")
    (finding,) = json.loads(process.stdout)["findings"]
    scores = finding["scores"]
    assert scores["questions"] == 4
    assert scores["forced"]["f1"]["value"] > 90
    assert scores["recall_before_reranking"]["3"]["value"] == scores["recall_after_reranking"]["1"]["value"] == 100
    assert list(scores["lost"]) == ["retrieval", "reranking", "reading", "abstention"]


def test_attacks_and_rates_write_report_and_fail_threshold(cli, data_directory):
    process = cli(
        *("eval", "data.json", "--target", "python:plugin.py:first_word", "--target", "askspan", "--jobs", 2),
        *("--attacks", "homoglyph,plugin.py:preface", "--rates", "0.1,0.5", "--fail-under", 50),
        *("--report", "out/report.html", "--predictions", "answers.jsonl", "--json"),
    )
    report = json.loads(process.stdout)
    assert report == json.loads((data_directory / "out/report.json").read_text())
    plugin_findings = [item for item in report["findings"] if item["target"] != "askspan"]
    assert [(item["attack"], item["rate"], item["scores"]["unforced"]["f1"]["value"]) for item in plugin_findings] == [
        (None, None, 50),
        ("homoglyph", 0.1, 50),
        ("homoglyph", 0.5, 50),
        ("preface", None, 0),
    ]
    assert plugin_findings[-1]["damage"]["outcomes"] == {"I": 1, "C2I": 1, "C2U": 0, "C2C": 0}
    assert process.returncode == 1
    assert report["gate"]["misses"] == ["data.json, preface, python:plugin.py:first_word: F1 is 0.00"]
    assert "<ins>Once</ins>" in (data_directory / "out/report.html").read_text(encoding="utf-8")
    assert len((data_directory / "answers.jsonl").read_text().splitlines()) == 2 * 2 * 4


def remove_timings(value):
    if isinstance(value, dict):
        timing_keys = ("ms", "timings_ms", "latency", "median_milliseconds")
        return {key: remove_timings(item) for key, item in value.items() if key not in timing_keys}
    return list(map(remove_timings, value)) if isinstance(value, list) else value


def test_workers_give_the_results_of_one_process(cli, data_directory, sample_index):
    results = []
    for worker_count in (1, 2):
        process = cli(
            *("eval", "data.json", QUESTIONS, "--limit", 2, "--index", sample_index, "--workers", worker_count),
            *("--attacks", "typo,plugin.py:preface", "--predictions", "answers.jsonl", "--json"),
        )
        report, lines = json.loads(process.stdout), (data_directory / "answers.jsonl").read_text().splitlines()
        assert (report.pop("setup")["workers"], len(lines)) == (worker_count, 8)
        results.append(remove_timings([report, *map(json.loads, lines)]))
    assert results[0] == results[1]


def test_step_of_dead_worker_is_retried_once(cli, data_directory):
    process = cli("eval", "data.json", "--target", "python:plugin.py:crash_once", "--workers", 2, "--json")
    assert json.loads(process.stdout)["findings"][0]["scores"]["unforced"]["f1"]["value"] == 50
    assert (data_directory / "crashed").exists()
    process = cli("eval", "data.json", "--target", "python:plugin.py:crash", "--workers", 2)
    assert (process.returncode, "status 9" in process.stderr, "Traceback" in process.stderr) == (1, True, False)


def test_fail_under_passes_at_threshold(cli, data_directory):
    process = cli("eval", "data.json", "--target", "python:plugin.py:first_word", "--fail-under", 50, "--analyze")
    assert process.returncode == 0
    assert "50.0 (9.5–90.5)" in process.stdout
    assert "Question type: who" in process.stdout


def test_calibrate_fits_confidence_to_accuracy(cli, data_directory):
    """The reader is confident of every answer, and only half of the labels agree."""
    rows = [
        {"question": "Who lit it?", "context": f"Oda lit it in {1900 + n}.", "answers": ["Oda" if n % 2 else "Ida"]}
        for n in range(30)
    ]
    rows += [{"question": "Where is Peru?", "context": f"It rained {n} times.", "answers": []} for n in range(6)]
    (data_directory / "mine.json").write_text(json.dumps(rows))
    process = cli("eval", "mine.json", "--calibrate", "fit.json")
    assert process.returncode == 0, process.stderr
    with askspan.open(calibration="fit.json") as engine:
        assert engine.read("Who lit it?", "Oda lit it in 1950.").confidence == pytest.approx(0.5, abs=0.12)


def test_yes_no_file_is_detected_and_checked_against_threshold(cli, data_directory):
    rows = [
        {"question": "Did Oda light the first kiln?", "passage": CONTEXT, "answer": label} for label in (True, False)
    ]
    (data_directory / "yes.json").write_text(json.dumps(rows))
    process = cli("eval", "yes.json", "--fail-under", 60, "--report", "report.html")
    assert process.returncode == 1
    assert "50.0 (9.5–90.5)" in process.stdout
    assert "yes.json, yes-no, askspan: accuracy is 50.00" in (data_directory / "report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([QUESTIONS], "Pass --index"),
        (["--report", "data.html"], "would overwrite data.json"),
        (["--predictions", "data.json"], "also an input"),
        (["--attacks", "typo", "--rates", "50"], "up to 1"),
        (["--attacks", "typo", "--rates", "half"], "--rates must be numbers"),
    ],
)
def test_invalid_options_are_rejected_before_run(cli, data_directory, options, message):
    before = (data_directory / "data.json").read_text()
    process = cli("eval", "data.json", *options)
    assert process.returncode == 1
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert (data_directory / "data.json").read_text() == before


def test_poison_affects_pipeline_and_reader_targets(engine):
    examples = load_examples(QUESTIONS, 3)
    targets = {"askspan": Pipeline(engine), "reader": ReaderTarget(models=engine.models)}
    runs = list(Experiment(engine, targets, [attacks.find("poison")], reranked_recall=False).runs("d", examples))
    assert [(run.attack, run.target) for run in runs] == [(a, t) for a in (None, "poison") for t in targets]
    for run in runs[2:]:
        finding = findings.summarize(run)
        assert finding.damage.forced_before.f1.value > 90
        assert sum(finding.damage.outcomes.values()) == len(examples) - run.skipped > 0
        assert [item.reply for item in run.results] != [item.reply for item in run.before]
