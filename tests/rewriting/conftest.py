import pytest

import askspan


@pytest.fixture
def create_store(tmp_path):
    """Return a function that indexes texts by id, without vectors. The metadata key `name` is the id."""
    with askspan.create(tmp_path / "index", dense=False) as engine:

        def add_texts(**texts):
            engine.add(askspan.Document(id=name, text=text, metadata={"name": name}) for name, text in texts.items())
            return engine.store

        yield add_texts
