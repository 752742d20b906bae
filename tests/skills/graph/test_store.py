from random import Random

import numpy as np
import pytest

from askspan.errors import InputError, StoreError
from askspan.skills.graph.builder import build_graph, write_graph
from askspan.skills.graph.linking import link_entities
from askspan.skills.graph.names import split_words
from askspan.skills.graph.store import FILE_NAME, KnowledgeGraph
from askspan.skills.outputs import Edge


def get_edges(graph, name):
    adjacency = graph.get_adjacency(np.array(graph.find_nodes(split_words(name)), np.int64))
    return {
        graph.get_edge(node, relation, neighbor): round(weight, 2)
        for node, neighbor, relation, weight in adjacency.iter_edges()
    }


@pytest.mark.parametrize(("node_count", "relation_count"), [(2, 1), (40, 5), (256, 128), (300, 200)])
def test_random_graph_round_trips_in_any_order(tmp_path, node_count, relation_count):
    random = Random(node_count)
    nodes, relations = [f"node {i}" for i in range(node_count)], [f"r{i}" for i in range(relation_count)]
    triples = [(random.choice(nodes), random.choice(relations), random.choice(nodes), i % 3) for i in range(1_500)]
    expected = {Edge(*names): weight for *names, weight in sorted(triples)}
    assert write_graph(triples, tmp_path / "first").edges == len(expected)
    graph = KnowledgeGraph(tmp_path / "first")
    for name in nodes:
        assert get_edges(graph, name) == {edge: w for edge, w in expected.items() if name in (edge.head, edge.tail)}
    write_graph(reversed(triples), tmp_path / "second")
    assert (tmp_path / "first" / FILE_NAME).read_bytes() == (tmp_path / "second" / FILE_NAME).read_bytes()


def test_names_ignore_case_spacing_and_underscores(tmp_path):
    triples = [("Oda Brenn", "lives in", "Oslo", 1), ("oda_brenn", "LIVES_IN", "oslo", 900)]
    write_graph([*triples, ("Oda\xa0 Brenn", "lives in", "Oslo", 1)], tmp_path)
    assert get_edges(KnowledgeGraph(tmp_path), "oslo") == {Edge("Oda Brenn", "lives in", "Oslo"): 2.55}


def test_rebuild_leaves_open_graph_and_other_files_intact(tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    write_graph([("cat", "eats", "fish", 1)], tmp_path)
    opened = KnowledgeGraph(tmp_path)
    write_graph([("cat", "eats", "rice", 1)], tmp_path)
    assert list(get_edges(opened, "cat")) == [Edge("cat", "eats", "fish")]
    assert list(get_edges(KnowledgeGraph(tmp_path), "cat")) == [Edge("cat", "eats", "rice")]
    assert sorted(path.name for path in tmp_path.iterdir()) == [FILE_NAME, "notes.txt"]


@pytest.mark.parametrize("content", ["", "head,relation,tail\n", "a,b,c\nd,e\n"])
def test_failed_build_keeps_previous_graph(tmp_path, content):
    write_graph([("cat", "eats", "fish", 1)], tmp_path / "graph")
    (tmp_path / "triples.csv").write_text(content)
    with pytest.raises(InputError, match=r"triples\.csv"):
        build_graph(tmp_path / "triples.csv", tmp_path / "graph")
    assert list(get_edges(KnowledgeGraph(tmp_path / "graph"), "cat")) == [Edge("cat", "eats", "fish")]


def test_missing_graph(tmp_path):
    with pytest.raises(StoreError, match="askspan graph build"):
        KnowledgeGraph(tmp_path)


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_truncated_graph(tmp_path, length):
    write_graph([("cat", "eats", "fish", 1)], tmp_path)
    (tmp_path / FILE_NAME).write_bytes((tmp_path / FILE_NAME).read_bytes()[:length])
    with pytest.raises(StoreError, match="corrupt or truncated"):
        KnowledgeGraph(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Where are REVOLVING DOORS?", {"revolving_door", "door"}),
        ("Who runs the cafe's kiln?", {"Café", "The Kiln"}),
        ("Is it C++ at -5?", {"C++", "-5"}),
        ("What is it?", set()),
        ("it", {"it"}),
        ("???", set()),
    ],
)
def test_link_entities(tmp_path, text, expected):
    names = ["revolving_door", "door", "Café", "The Kiln", "C++", "C#", "C", "-5", "5", "it"]
    write_graph([(name, "is", "thing", 1) for name in names], tmp_path)
    graph = KnowledgeGraph(tmp_path)
    assert set(map(graph.get_name, link_entities(graph, split_words(text), 10))) == expected
