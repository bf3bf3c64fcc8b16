"""The MCP tools, through the official client."""

import asyncio
import json
import os
import re
import sys

import httpx2
import mcp
import pytest
from jsonschema import Draft202012Validator
from mcp.client.streamable_http import streamable_http_client

from cortex import verify
from cortex.server import mcp_server

TOOLS = {"search", "ask", "check", "certify", "show", "map", "connections", "timeline", "status", "remember"}


@pytest.fixture
def call(server):
    """Calls a tool in this process. The client checks each result against the tool's output schema."""
    tools = mcp_server(server.memory)

    async def called(name, arguments):
        async with mcp.Client(tools) as client:
            return await client.call_tool(name, arguments)

    return lambda name, **arguments: asyncio.run(called(name, arguments))


def test_each_tool_gives_a_typed_result(call):
    [hit] = call("search", query="larch", k=1).structured_content["hits"]
    assert "48,000" in call("show", reference=f"{hit['source']}:{hit['line']}").structured_content["text"]
    assert call("ask", question="What is the hull made of?").structured_content["text"] == "larch"
    assert call("check", claim="Its hull is made of larch.").structured_content["refusal"] is None
    assert call("map").structured_content["areas"]
    assert call("connections", a="larch", b="pear trees").structured_content["path"]
    assert call("timeline", topic="launch").structured_content["dated"] == 2
    assert call("status").structured_content["files"] >= 4


def test_the_simplified_schemas_are_whole_and_still_strict(call, server):
    schemas = {tool.name: tool.output_schema for tool in asyncio.run(mcp_server(server.memory).list_tools())}
    for schema in map(json.dumps, schemas.values()):
        assert set(re.findall(r'"#/\$defs/(\w+)"', schema)) == json.loads(schema)["$defs"].keys()
    found, is_valid = call("search", query="larch").structured_content, Draft202012Validator(schemas["search"]).is_valid
    assert is_valid(found)
    assert not is_valid(found | {"hits": [found["hits"][0] | {"line": "one"}]})


def test_a_models_own_claims_are_certified_or_refused(call):
    def certify(text, quote):
        claims = [{"text": text, "quotes": [quote]}]
        return call("certify", question="What did the hull cost?", claims=claims).structured_content

    verify.verify(certify("48,000 euros", "The hull cost 48,000 euros.")["certificate"])
    for answer in (certify("84,000 euros", "The hull cost 48,000 euros."), certify("9 euros", "It cost 9 euros.")):
        assert (answer["refusal"]["kind"], answer["certificate"]) == ("not_closed", None)


def test_a_models_note_is_always_marked_as_such(call, server):
    assert call("remember", text="The skipper prefers oolong.", model_written=False).is_error
    assert call("remember", text="The skipper prefers oolong.").structured_content["added"] == 1
    assert [hit.model_written for hit in server.memory.search("oolong")] == [True]


def test_errors_say_what_to_do_and_reveal_no_file(call, write):
    secret = str(write("secret.txt", "The safe opens with 4471."))
    for result, message in (
        (call("show", reference=secret), "serves no record or file"),
        (call("ask", question="What opens the safe?", path=secret), "It takes question, budget, as_of"),
        (call("ask", question="What opens the safe?", budget="plenty"), "or all"),
        (call("search", query=" "), "is empty"),
    ):
        assert result.is_error
        assert message in result.content[0].text


async def tools_and_hits(client):
    async with client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == TOOLS
        assert all(tool.description and tool.output_schema for tool in tools)
        assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["remember"]
        for _ in range(2000):
            if hits := (await client.call_tool("search", {"query": "larch", "k": 1})).structured_content["hits"]:
                break
            await asyncio.sleep(0.05)
        return [hit["source"] for hit in hits]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http(server, mode):
    async def over_http():
        async with httpx2.AsyncClient(headers=server.client.headers, trust_env=False, timeout=120) as http:
            transport = streamable_http_client(f"{server.url}/mcp", http_client=http)
            return await tools_and_hits(mcp.Client(transport, mode=mode))

    assert asyncio.run(over_http()) == ["notes/boatyard.md"]


def test_the_command_over_stdio_with_a_watched_folder(notes):
    arguments = ["-c", "from cortex.cli import main; main()", "mcp", "--watch", str(notes)]
    command = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    assert asyncio.run(tools_and_hits(mcp.Client(command))) == ["notes/boatyard.md"]
