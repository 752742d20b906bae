import json

import pytest

import askspan
from askspan.errors import InputError
from askspan.evaluation import data, formats
from askspan.evaluation.dataset_slice import load_slices
from askspan.evaluation.formats import Case
from askspan.evaluation.runner import OutputOptions, evaluate
from askspan.skills.task import Opinion, Task

YES_NO, CLAIM, CHOICE = Task("yes-no", "Q"), Task("claim", "Q"), Task("choice", "Q", choices=("1", "0"))
LETTERED = [{"label": "A", "text": "1"}, {"label": "B", "text": "0"}]


@pytest.mark.parametrize(
    ("record", "case"),
    [
        ({"question": "Q", "passage": "P", "label": False}, Case(YES_NO, "P", "no")),
        ({"question": "Q", "passage": "P", "answer": True}, Case(YES_NO, "P", "yes")),
        ({"question": "Q", "answer": "Yes "}, Case(YES_NO, None, "yes")),
        ({"question": "Q", "context": "P", "answer": "unknown", "label": None}, Case(YES_NO, "P", None)),
        ({"claim": "Q", "evidence": "P", "label": "REFUTES"}, Case(CLAIM, "P", "refuted")),
        ({"claim": "Q", "evidence_sentence": "P", "gold_label": "SUPPORTS"}, Case(CLAIM, "P", "supported")),
        ({"claim": "Q", "context": "P", "label": "NOT ENOUGH INFO"}, Case(CLAIM, "P", None)),
        ({"question": "Q", "context": "P", "choices": ["1", "0"], "label": 1}, Case(CHOICE, "P", "0")),
        ({"question": "Q", "context": "P", "answer0": "1", "answer1": "0", "label": "0"}, Case(CHOICE, "P", "1")),
        ({"question": "Q", "context": "", "options": [1, 0], "answer": 1}, Case(CHOICE, "", "1")),
        ({"question": {"stem": "Q", "choices": LETTERED}, "answerKey": "B"}, Case(CHOICE, "", "0")),
        (
            {"question": "Q", "choices": {"label": ["A", "B"], "text": ["1", "0"]}, "answerKey": "A"},
            Case(CHOICE, "", "1"),
        ),
    ],
)
def test_parse_case_accepts_published_record_formats(record, case):
    assert formats.is_classification_record(record)
    assert formats.parse_case(record) == case


@pytest.mark.parametrize("answer", [{"answers": ["no"]}, {"answer": "Oda"}, {"answer": "Oda", "label": "easy"}])
def test_span_record_is_not_classification(answer):
    assert not formats.is_classification_record({"question": "Q", **answer})


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"claim": "Q"}, '"answer" is missing'),
        ({"claim": "Q", "label": "perhaps"}, "must be supported, refuted or null"),
        ({"claim": "Q", "evidence": [[1]], "label": "SUPPORTS"}, "context must be text"),
        ({"question": "Q", "options": "a, b", "answer": "a"}, "must be a list"),
        ({"question": "Q", "options": ["a", "b"], "label": 2}, "2 is not an option"),
        ({"options": ["a", "b"], "label": 0}, '"question" must be text'),
    ],
)
def test_invalid_record_error_names_line(tmp_path, record, message):
    (path := tmp_path / "rows.jsonl").write_text('{"claim": "Q", "label": true}\n' + json.dumps(record))
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        formats.parse_cases(data.read_records(path))


def open_yes_engine(**settings):
    engine = askspan.open(**settings)
    engine.experts.register("skills-model", lambda task: Opinion("yes", float(task.context)))
    return engine


def test_evaluate_cases_computes_metrics():
    rows = [("0.9", "yes"), ("0.9", "no"), ("0.1", "yes"), ("0.1", "yes"), ("0.1", None)]
    metrics = formats.evaluate_cases(open_yes_engine(), [Case(YES_NO, *row) for row in rows])["yes-no"]
    names = ("accuracy", "answered", "right_when_answered", "abstained_when_undecided")
    assert [metrics[name].value for name in names] == [75, 50, 50, 100]
    assert metrics["calibration_error"] == pytest.approx((2 * 0.4 + 3 * (2 / 3 - 0.1)) / 5)


def test_calibrator_is_fitted_on_all_files(tmp_path, monkeypatch):
    files = {"0.99": ["yes"] * 14 + ["no"] * 6, "0.9": ["yes", "no"] * 10}
    for context, labels in files.items():
        records = [{"question": "Q", "context": context, "answer": label} for label in labels]
        (tmp_path / context).write_text(json.dumps(records))
    engine = open_yes_engine()
    with monkeypatch.context() as patch:
        patch.setattr(askspan, "open", lambda *_, **settings: engine)
        evaluate(load_slices([tmp_path / name for name in files]), outputs=OutputOptions(calibrate=tmp_path / "fit"))
    result = open_yes_engine(calibration=str(tmp_path / "fit")).yes_no("Q", "0.99")
    assert (result.confidence, result.calibrated) == (pytest.approx(0.7, abs=0.02), True)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [(["no", "Oda", "Ida"], [["no"], ["Oda"], ["Ida"]]), ([None, None, "Oda"], [[], [], ["Oda"]]), ([None, "no"], [])],
)
def test_first_record_does_not_decide_file_format(tmp_path, answers, expected):
    (tmp_path / "rows").write_text(json.dumps([{"question": "Q", "answer": answer} for answer in answers]))
    (rows,) = load_slices([tmp_path / "rows"])
    assert [example.golds for example in rows.examples] == expected
    assert len(rows.examples) + len(rows.cases) == len(answers)
