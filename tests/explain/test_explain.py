import json
from random import Random
from statistics import fmean

import pytest
from typer.testing import CliRunner

from askspan.cli.main import create_app
from askspan.errors import InputError, MissingExtraError
from askspan.explain.attribution import compute_leave_one_out, split_words
from askspan.explain.explainer import Explainer
from askspan.explain.occlusion import score_occlusions
from askspan.explain.window import build_window

CASES = [
    ("Who lit the kiln?", "Rain fell all day. Oda Brenn lit the kiln, and Per Voss went home."),
    ("When was the bell cast?", "The tower is old and grey. Its bell was cast in 1731, far from here."),
    ("How deep is the lake?", "Pike swim there in spring. The lake is 41 metres deep, they say."),
]
TORCH_METHODS = ["gradient", "integrated-gradients", "smoothgrad", "attention", "scaled-attention"]


@pytest.fixture(scope="module")
def explainer(engine):
    return Explainer(engine)


def get_weights(explanation):
    return [word.weight for word in (*explanation.question_words, *explanation.context_words)]


def test_split_words():
    text = "It's 3.5 km, well-known.\n湖水"
    expected = ["It's", "3.5", "km", ",", "well-known", ".", "湖", "水"]
    assert [text[start:end] for start, end in split_words(text)] == expected


def test_leave_one_out_returns_drops_from_baseline():
    def score_batch(deletions):
        return [100 - sum(deletion) for deletion in deletions]

    assert compute_leave_one_out(score_batch, [[1], [2, 3]]) == (100, [1, 5])
    assert compute_leave_one_out(score_batch, [[1], [2, 3]], deleted=[10]) == (90, [1, 5])
    assert compute_leave_one_out(score_batch, []) == (100, [])


@pytest.mark.parametrize("method", ["occlusion", *TORCH_METHODS])
def test_deleting_top_words_lowers_score_more_than_random_words(engine, explainer, method):
    if method != "occlusion":
        pytest.importorskip("torch")
    reader, random, top_scores, random_scores = engine.models.get_reader().without_adapter, Random(0), [], []
    for question, context in CASES:
        explanation = explainer.explain(question, context, method=method)
        window = build_window(reader.model, question, context, (explanation.start, explanation.end))
        answer = set(window.word_indices[window.first_token : window.last_token + 1].tolist())
        non_answer_words = sorted(
            set(range(len(window.words))) - answer, key=get_weights(explanation).__getitem__, reverse=True
        )
        baseline, *scores = score_occlusions(
            reader, window, [[], non_answer_words[:3], *(random.sample(non_answer_words, 3) for _ in range(8))]
        )
        assert explanation.score == pytest.approx(baseline, abs=1.5)
        top_scores, random_scores = [*top_scores, scores[0]], random_scores + scores[1:]
    assert fmean(top_scores) < fmean(random_scores)


@pytest.mark.parametrize("filler", ["Rain fell on the hills all day. ", "and rain fell on the hills all day "])
def test_long_context_occlusion_finds_key_words_in_bounded_passes(engine, explainer, monkeypatch, filler):
    reader, passes = engine.models.get_reader().without_adapter, []
    compute_logits = reader.compute_logits
    monkeypatch.setattr(
        reader, "compute_logits", lambda sequences: passes.extend(sequences) or compute_logits(sequences)
    )
    context = f"{filler * 12}Oda Brenn lit the kiln, and Per Voss went home. {filler * 12}"
    explanation = explainer.explain("Who lit the kiln?", context)
    assert [word.text for word in explanation.context_words] == [
        context[start:end] for start, end in split_words(context)
    ]
    non_answer_words = [word for word in explanation.context_words if word.text not in explanation.answer]
    assert max(non_answer_words, key=lambda word: word.weight).text in ("lit", "kiln")
    assert len(passes) < 110 < len(explanation.context_words)


def test_integrated_gradients_sum_to_score_difference(explainer):
    pytest.importorskip("torch")
    explanation = explainer.explain("Who lit the kiln?", "A log.\n\nOda Brenn lit it.", method="integrated-gradients")
    assert explanation.score - explanation.baseline_score > 5
    assert sum(get_weights(explanation)) == pytest.approx(explanation.score - explanation.baseline_score, rel=0.02)


def test_offsets_index_unnormalized_text(explainer):
    question, context = " Who opened the caf\u0435?", "🦉🦉 Log\r\n\r\n   Cafe\u0301 was op\u200bened by  Oda Brenn"
    explanation = explainer.explain(question, context)
    assert context[explanation.start : explanation.end] == explanation.answer == "Oda Brenn"
    expected = ["Who", "opened", "the", "caf\u0435", "?"]
    assert [question[word.start : word.end] for word in explanation.question_words] == expected
    assert [context[word.start : word.end] for word in explanation.context_words] == context.split()


def test_query_is_formatted_like_reader_input(engine):
    model, context = engine.models.get_reader().model, "Oda Brenn lit it."
    query, formatted = (build_window(model, question, context, (0, 9)) for question in (" who lit it ", "Who lit it?"))
    assert query.ids.tolist() == formatted.ids.tolist()
    assert [(word.text, word.start) for word in query.words[:4]] == [("who", 1), ("lit", 5), ("it", 9), ("Oda", 0)]


@pytest.mark.parametrize("method", ["occlusion", "attention"])
@pytest.mark.parametrize(
    ("question", "context", "is_adapted"),
    [
        ("What is the price of the kiln?", "The kiln sells for 40 euros.", False),
        ("price of the kiln", "The kiln sells for 40 euros.", True),
        ("What is the price of the kiln?", "Item: kiln; Price: 40 euros", True),
    ],
)
def test_explanation_uses_layers_that_answered(engine, explainer, method, question, context, is_adapted):
    if method != "occlusion":
        pytest.importorskip("torch")
    explanation, adapted = explainer.explain(question, context, method=method), engine.models.get_reader()
    window = build_window(adapted.model, question, context, (explanation.start, explanation.end))
    public_error, adapted_error = (
        abs(score_occlusions(reader, window, [[]])[0] - explanation.score)
        for reader in (adapted.without_adapter, adapted)
    )
    assert (adapted_error < public_error) == is_adapted
    assert min(public_error, adapted_error) < 1


@pytest.mark.parametrize("prefix_count", [0, 5_000, 10_000])
def test_long_context_is_truncated_around_span(engine, prefix_count):
    context = (
        "Rain fell all day. " * prefix_count + "The code is 5182. " + "Rain fell all day. " * (10_000 - prefix_count)
    )
    model, start = engine.models.get_reader().model, context.index("5182")
    window = build_window(model, "What is the code?", context, (start, start + 4))
    assert 380 < len(window.ids) < 390
    assert context[window.offsets[window.first_token, 0] : window.offsets[window.last_token, 1]] == "5182"


def test_invalid_input_error_names_cause(explainer, monkeypatch):
    with pytest.raises(InputError, match="nothing to explain"):
        explainer.explain("Who?", " \u200b")
    with pytest.raises(InputError, match="must be one of occlusion"):
        explainer.explain(*CASES[0], method="lime")
    monkeypatch.setattr("askspan.errors.find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match="torch extra"):
        explainer.explain(*CASES[0], method="gradient")


@pytest.mark.model
def test_explain_command():
    def run_explain(*args, **options):
        arguments = ["explain", "Who lit it?", "--context", *args]
        return CliRunner().invoke(create_app(["explain"]), arguments, **options).stdout

    response = json.loads(run_explain("-", "--json", input="Oda Brenn lit it."))
    assert (response["answer"], response["method"]) == ("Oda Brenn", "occlusion")
    output = run_explain("Oda Brenn lit it.\x1b[2J [bold]")
    assert "Oda Brenn  (score" in output
    assert "[bold]" in output
    assert "\x1b" not in output


def test_how_to_question_explains_reader_span(engine, explainer):
    question, context = "How do I light the kiln?", "To light the kiln, open the flue. Then stack the wood and wait."
    assert explainer.explain(question, context).answer == engine.read_span(question, context, force=True).answer
