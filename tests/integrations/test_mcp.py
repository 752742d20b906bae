"""The MCP server, through the official client."""

import asyncio
import os
import sys

import pytest

import askspan

mcp = pytest.importorskip("mcp")

from askspan.integrations.mcp import create_server  # noqa: E402

TEXT = "🦉 The pottery opened in 1887. Its first kiln was lit by Oda Brenn."


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mcp") / "index"
    with askspan.create(directory, dense=False) as created:
        created.add(
            [
                askspan.Document(id="kiln", title="Pottery", text=TEXT, metadata={"site": "north"}),
                askspan.Document(id="bell", text="The first bell was cast in Aarau.", metadata={"site": "south"}),
            ]
        )
    return directory


@pytest.fixture(scope="module")
def call_tool(index_directory):
    async def call(name, arguments):
        async with mcp.Client(server) as client:
            return await client.call_tool(name, arguments)

    with askspan.open(index_directory) as opened:
        server = create_server(opened)
        yield lambda name, **arguments: asyncio.run(call(name, arguments))


@pytest.mark.model
def test_command_serves_read_only_tools_over_stdio(index_directory):
    arguments = ["-m", "askspan", "mcp", "--index", str(index_directory)]

    async def run_session():
        parameters = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with mcp.Client(parameters) as client:
            answer = await client.call_tool("ask", {"question": "Who lit the first kiln?"})
            return (await client.list_tools()).tools, answer.structured_content

    tools, answer = asyncio.run(run_session())
    assert [tool.name for tool in tools] == ["ask", "search", "get_document"]
    assert all(tool.annotations.read_only_hint for tool in tools)
    best = answer["candidates"][0]
    assert (answer["answer"], best["document_id"], TEXT[best["start"] : best["end"]]) == (
        "Oda Brenn",
        "kiln",
        "Oda Brenn",
    )


def test_search_applies_filters(call_tool):
    hits = call_tool("search", query="first", filters={"site": "south"}).structured_content["hits"]
    assert [hit["document_id"] for hit in hits] == ["bell"]


def test_get_document_pages_cover_text(call_tool):
    first = call_tool("get_document", document_id="kiln", max_characters=40).structured_content
    second = call_tool("get_document", document_id="kiln", start=first["next_start"]).structured_content
    assert (first["text"] + second["text"], second["next_start"]) == (TEXT, None)
    assert (first["title"], first["metadata"]) == ("Pottery", {"site": "north"})


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("get_document", {"document_id": "absent"}, "no document with the id 'absent'"),
        ("ask", {"question": " "}, "blank"),
        ("search", {"query": "kiln", "top_k": 51}, "top_k"),
        ("search", {"query": "kiln", "filters": {"colour": "red"}}, "site"),
    ],
)
def test_invalid_argument_returns_tool_error_with_cause(call_tool, name, arguments, message):
    result = call_tool(name, **arguments)
    assert result.is_error and message in result.content[0].text


@pytest.mark.model
def test_ask_reports_conflicts_without_alignment(tmp_path):
    async def ask(server):
        async with mcp.Client(server) as client:
            return (await client.call_tool("ask", {"question": "What is the annual fee?"})).structured_content

    with askspan.create(tmp_path / "index", dense=False) as engine:
        engine.add(askspan.Document(id=fee, text=f"The annual fee is {fee} euros.") for fee in ("120", "150"))
        candidates = [side["candidate"] for side in asyncio.run(ask(create_server(engine)))["conflicts"]]
    assert {candidate["text"] for candidate in candidates} == {"120 euros", "150 euros"}
    assert not any("alignment" in candidate for candidate in candidates)
