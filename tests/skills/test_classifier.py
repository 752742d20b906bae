import json
from dataclasses import asdict

import pytest

import askspan
from askspan.errors import InputError, LimitError
from askspan.runtime import hub
from askspan.skills.evidence_retrieval import find_key_sentence

KILN = "The kiln was lit by Oda Brenn in 1931. It stands beside the river Orm and is made of red brick."


@pytest.mark.parametrize(
    ("question", "claim", "answer", "verdict"),
    [
        ("Did Oda Brenn light the kiln?", "Oda Brenn lit the kiln.", "yes", "supported"),
        ("Was the kiln lit in 1950?", "The kiln was lit in 1950.", "no", "refuted"),
        ("Did Oda Brenn have a sister?", "Oda Brenn had a sister.", None, "unknown"),
        ("Is Oslo in Norway?", "Oslo is in Norway.", None, "unknown"),
    ],
)
def test_context_supports_refutes_or_is_neutral(engine, question, claim, answer, verdict):
    yes_no, claim_result = engine.yes_no(question, KILN), engine.check(claim, KILN)
    assert (yes_no.answer, claim_result.verdict) == (answer, verdict)
    for result in (yes_no, claim_result):
        assert result.calibrated
        assert (result.confidence > 0.6) == (answer is not None) == (result.reason is None)
        assert [evidence.text for evidence in result.evidence] == [KILN]


def test_force_and_threshold_change_only_whether_it_answers(engine):
    question = "Did Oda Brenn have a sister?"
    unforced, forced = engine.yes_no(question, KILN), engine.yes_no(question, KILN, force=True)
    assert (forced.answer, forced.confidence) == (unforced.forced, unforced.confidence)
    assert "threshold of 1.00" in engine.yes_no("Was the kiln lit?", KILN, threshold=1).reason


def test_option_order_and_duplicates_do_not_change_scores(engine):
    orders = (["red brick", "red clay", "steel"], ["steel", "red clay", "red brick", "steel"])
    first, second = (engine.choose("What is the kiln made of?", options, KILN) for options in orders)
    assert first.answer == second.answer == "red brick"
    assert list(first.scores.items()) == list(second.scores.items())
    assert sum(first.scores.values()) == pytest.approx(1)
    assert {"answer", "confidence", "scores", "evidence"} <= json.loads(json.dumps(asdict(first))).keys()


def test_choose_abstains_on_neutral_context(engine):
    assert engine.choose("How tall is the bell tower?", ["4 metres", "9 metres"], KILN).answer is None


def test_empty_context_means_closed_book(engine):
    result = engine.choose("Where do people borrow books?", ["library", "bakery", "river"], "")
    assert (result.answer, result.evidence) == ("library", ())


def test_evidence_is_retrieved_from_index(engine):
    assert engine.choose("Where was the great bell cast?", ["Delft", "Aarau"]).answer == "Aarau"
    assert engine.check("Penguins can fly.").verdict == "unknown"
    result = engine.check("Dogs are allowed in the Fen marshes.")
    (evidence,) = result.evidence
    assert (result.verdict, evidence.document_id) == ("refuted", "marsh")
    assert engine.get("marsh").text[evidence.start : evidence.end] == evidence.text


def test_filters_exclude_other_documents(engine):
    assert engine.yes_no("Is the Fen Bridge green?", filters={"topic": "nature"}).answer is None
    no_evidence = engine.yes_no("Is the Fen Bridge green?", filters={"topic": "none"}, force=True)
    assert (no_evidence.answer, no_evidence.confidence, no_evidence.evidence) == (None, 0, ())


def test_evidence_is_found_in_long_context(engine):
    context = "🦉 Rain fell all day. " * 3000 + "The gate code is 5182."
    result = engine.yes_no("Is the gate code 5182?", context, mode="fast")
    (evidence,) = result.evidence
    assert result.answer == "yes"
    assert context[evidence.start : evidence.end] == evidence.text
    assert evidence.text.endswith("5182.")


@pytest.mark.model
def test_conflicting_passages_are_both_evidence(tmp_path):
    texts = {"old": "The museum is open on Mondays.", "new": "The museum is closed on Mondays."}
    with askspan.create(tmp_path / "index", dense=False) as engine:
        engine.add(askspan.Document(id=name, text=text) for name, text in texts.items())
        result = engine.check("The museum is open on Mondays.", mode="accurate")
    assert (result.verdict, result.reason) == ("unknown", "the passages disagree")
    assert {evidence.document_id for evidence in result.evidence} == set(texts)


def test_homoglyphs_do_not_change_scores(engine):
    clean = engine.yes_no("Was the kiln lit in 1950?", KILN)
    perturbed = engine.yes_no("Was the k\u200biln lit in 1950?", KILN.replace("kiln", "kіln"))
    assert perturbed.scores == clean.scores
    assert engine.choose("Who lit \ud83e it?", ["Oda \ud83e", "</s>"], "Oda lit it.", force=True).answer == "Oda \ud83e"


def test_ask_routes_yes_no_question(engine):
    result = engine.ask("Is the library closed on Mondays?")
    best, second = result.candidates
    assert (result.kind, result.answer, best.text, second.text) == ("yes-no", "yes", "yes", "no")
    assert result.confidence == best.confidence > second.confidence
    assert engine.get(best.document_id).text[best.start : best.end] == "The library is closed on Mondays."


def test_read_routes_yes_no_question(engine):
    assert engine.read("Is the kiln made of steel?", KILN, top_k=1).answer == "no"
    assert engine.read("Is the kiln made of steel?", KILN, kind="span", force=True).answer in KILN
    empty = engine.read("Is the kiln made of steel?", " ", force=True)
    assert (empty.answer, empty.candidates) == (None, ())


@pytest.mark.model
def test_span_questions_never_load_the_skills_model():
    engine = askspan.open(skills_model="no/such/model")
    result = engine.read("Is the door red or blue?", "The door is blue.", force=True)
    assert (result.kind, result.answer) == ("span", "blue")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (["a", "a"], InputError, "two different options"),
        ("ab", InputError, "list of texts"),
        (["a", " \u200b"], InputError, "Option 2 is blank"),
        (["a", 1931], InputError, "Option 2 must be text"),
        (list(map(str, range(27))), LimitError, "limit is 26"),
        (["a", "b" * 401], LimitError, "limit is 400"),
        ([letter * 400 for letter in "abcdef"], LimitError, "limit is 2,000"),
    ],
)
def test_invalid_options_are_rejected(options, error, message):
    with pytest.raises(error, match=message):
        askspan.open().choose("Which?", options, KILN)


def test_invalid_requests_are_rejected():
    engine = askspan.open()
    with pytest.raises(InputError, match="claim is blank"):
        engine.check(" ", KILN)
    with pytest.raises(InputError, match="no index"):
        engine.check("The kiln is red.")
    with pytest.raises(InputError, match="Filters"):
        engine.check("The kiln is red.", KILN, filters={"topic": "town"})
    with pytest.raises(LimitError, match="context"):
        engine.check("The kiln is red.", "x" * 1_000_001)


@pytest.mark.model
def test_entailment_model_as_skills_model(capfd):
    pytest.importorskip("transformers")
    engine = askspan.open(skills_model=hub.NLI_MODEL)
    claims = ("Oda Brenn lit the kiln.", "The kiln is made of steel.", "Oda Brenn had a sister.")
    assert [engine.check(claim, KILN).verdict for claim in claims] == ["supported", "refuted", "unknown"]
    result = engine.choose("The kiln is made of", ["brick", "steel"], KILN)
    assert (result.answer, result.calibrated) == ("brick", False)
    assert "Loading weights" not in capfd.readouterr().err


def test_key_sentence_inherits_names_through_initial_pronoun():
    text = "The Orm Bridge was built in 1742. It has five arches. Tolls ended in 1903."
    assert text[slice(*find_key_sentence("The Orm Bridge has seven arches.", text))] == "It has five arches."


@pytest.mark.parametrize(("town", "answer", "verdict"), [("Delft", "yes", "supported"), ("Aarau", "no", "refuted")])
def test_shared_attribute_is_decided_by_comparing_values(engine, town, answer, verdict):
    context = f"Oda Brenn is a potter from the town of Delft.\n\nIda Voss is a surveyor from the town of {town}."
    assert engine.yes_no("Are Oda Brenn and Ida Voss from the same town?", context).answer == answer
    assert engine.check("Oda Brenn and Ida Voss are from the same town.", context).verdict == verdict
