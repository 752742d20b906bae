import pytest

from askspan.skills.graph.builder import build_graph

COMPANY_TRIPLES = """\
Zorblax\tmanufactured_in\tTromso
Zorblax\tsold_in\tLima
Oda Brenn\treports_to\tJon Hale
Ida Voss\treports_to\tOda Brenn
Jon Hale\tworks_in\tAarau
Per Dahl\tworks_in\tBergen
banana\tkept_in\tgarage
Nils Aker\tallergic_to\tpeanuts
"""


@pytest.fixture(scope="session")
def company_graph(tmp_path_factory):
    """The directory of a small graph whose relations are not ConceptNet's."""
    directory = tmp_path_factory.mktemp("company")
    (directory / "triples.tsv").write_text(COMPANY_TRIPLES, encoding="utf-8")
    build_graph(directory / "triples.tsv", directory / "graph")
    return directory / "graph"
