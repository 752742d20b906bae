import json
import subprocess
import sys
from dataclasses import asdict

import pytest

import askspan
from askspan.errors import StoreError
from askspan.skills.graph.builder import write_graph
from askspan.skills.graph.reasoner import MAX_PATHS_PER_OPTION, GraphReasoner
from askspan.skills.outputs import Edge
from askspan.skills.task import SKILLS_MODEL, Opinion, Task

pytestmark = pytest.mark.model

CITIES = ["Lima", "Paris", "Tromso"]


@pytest.fixture(scope="module")
def graph_engine(company_graph, engine):
    """An engine with the graph and no index, which shares the skills model of `engine`."""
    with askspan.open(graph=str(company_graph)) as graph_engine:
        graph_engine.experts.register(SKILLS_MODEL, engine.experts[SKILLS_MODEL])
        yield graph_engine


@pytest.mark.parametrize(
    ("question", "options", "expected", "edges"),
    [
        ("Where is Zorblax manufactured?", CITIES, "Tromso", [("Zorblax", "manufactured_in", "Tromso")]),
        ("Where can I buy Zorblax?", CITIES, "Lima", [("Zorblax", "sold_in", "Lima")]),
        ("Who reports to Oda Brenn?", ["Jon Hale", "Ida Voss"], "Ida Voss", [("Ida Voss", "reports_to", "Oda Brenn")]),
        (
            "Who does Oda Brenn report to?",
            ["Jon Hale", "Ida Voss"],
            "Jon Hale",
            [("Oda Brenn", "reports_to", "Jon Hale")],
        ),
        (
            "Where does the manager of Oda Brenn work?",
            ["Aarau", "Bergen", "London"],
            "Aarau",
            [("Oda Brenn", "reports_to", "Jon Hale"), ("Jon Hale", "works_in", "Aarau")],
        ),
    ],
)
def test_custom_relations_decide_choice(graph_engine, question, options, expected, edges):
    choice = graph_engine.choose(question, options)
    assert (choice.answer, choice.paths[0].option) == (expected, expected)
    assert choice.paths[0].edges == tuple(Edge(*edge) for edge in edges)


def test_graph_overrides_model_prior(graph_engine, engine):
    question, options = "Where are bananas kept?", ["the fruit bowl", "the garage", "the river"]
    assert engine.choose(question, options, "").answer == "the fruit bowl"
    assert graph_engine.choose(question, options).answer == "the garage"


def test_linked_option_is_not_chosen_for_negated_question(graph_engine):
    assert graph_engine.choose("Where is Zorblax not sold?", ["Lima", "Paris"]).forced == "Paris"


@pytest.mark.parametrize("question", ["What do cows drink?", "???", "什么？", "Who is \ud83e Zorblax?"])
def test_question_without_paths_gives_same_result_as_no_graph(graph_engine, engine, question):
    choice, baseline = graph_engine.choose(question, ["water", "%"]), engine.choose(question, ["water", "%"], "")
    assert asdict(choice) | {"timings_ms": {}} == asdict(baseline) | {"timings_ms": {}}


def test_option_order_does_not_change_result(graph_engine):
    first, second = (graph_engine.choose("Where is Zorblax sold?", options) for options in (CITIES, CITIES[::-1]))
    assert (first.scores, first.paths) == (second.scores, second.paths)


def test_graph_answers_when_index_does_not(graph_engine, engine):
    choice = graph_engine.with_store(engine.store).choose("Where is Zorblax manufactured?", CITIES)
    assert choice.answer == "Tromso"


def test_context_overrides_irrelevant_path(graph_engine):
    choice = graph_engine.choose("Where was Zorblax invented?", CITIES, "Zorblax was invented in Paris in 1931.")
    assert choice.answer == "Paris"


def test_expert_without_scores_is_rescored(graph_engine):
    task = Task("choice", "Where is Zorblax sold?", "", ("Lima", "Rome"))
    evidence = graph_engine.experts.get_graph_reasoner().find_evidence(task)
    prediction = evidence.rescore(Opinion("Rome", 0.51))
    assert prediction.answer == "Lima"
    assert sum(prediction.scores.values()) == pytest.approx(1)


def test_hub_node_gives_bounded_paths_and_facts(tmp_path, engine):
    triples = [(end, "has part", f"part {index}", 1) for index in range(3_000) for end in ("kiln", "oven")]
    write_graph(triples, tmp_path)
    reasoner = GraphReasoner(tmp_path, engine.models)
    evidence = reasoner.find_evidence(Task("choice", "What is like a kiln?", "", ("oven", "lake")))
    weights = [path.weight for path in evidence.paths["oven"]]
    assert len(weights) == MAX_PATHS_PER_OPTION
    assert weights == sorted(weights, reverse=True)
    assert 0 < sum(weights) <= 1
    assert evidence.paths["lake"] == []
    assert 0 < len(evidence.facts) < 200


def test_open_with_missing_graph(tmp_path):
    with pytest.raises(StoreError, match="There is no graph"):
        askspan.open(graph=str(tmp_path))


def test_engine_without_graph_does_not_import_it():
    code = "import sys, askspan; askspan.open(); print([name for name in sys.modules if '.skills.graph' in name])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_build_choose_and_eval_commands(cli, tmp_path):
    (tmp_path / "triples.csv").write_text("Zorblax,manufactured in,Tromso\nZorblax,sold in,Lima\n")
    graph_option, question = ("--graph", tmp_path / "graph"), "Where is Zorblax manufactured?"
    assert "edges: 2, nodes: 3" in cli("graph", "build", tmp_path / "triples.csv", *graph_option).stdout
    choice = json.loads(cli("choose", question, *CITIES, *graph_option, "--json").stdout)
    assert choice["answer"] == "Tromso"
    assert choice["paths"][0]["edges"] == [{"head": "Zorblax", "relation": "manufactured in", "tail": "Tromso"}]
    (tmp_path / "cases.jsonl").write_text(
        json.dumps({"question": question, "options": CITIES, "answer": "Tromso", "context": ""})
    )
    result = cli("eval", tmp_path / "cases.jsonl", *graph_option, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["formats"][0]["figures"]["accuracy"]["value"] == 100
