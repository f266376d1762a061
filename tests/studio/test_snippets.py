"""Each snippet is run just as the page shows it."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from playwright.async_api import expect

from support.flows import flow, value
from support.studio import assert_accessible
from wirework.builder.sessions.snippets import sample
from wirework.runtime.flow.schemas import misfits

ODD = 'It\'s "$(touch oops)" \\ `é`\n'


async def test_each_snippet_calls_the_flow(person, workspace, tmp_path):
    schema = {"type": "string", "examples": [ODD]}
    workspace.save(flow([value("a", "Got {{ input | length }}")], input=schema))
    await person.open("main")
    await person.press("Chat")
    widths = set()
    for tab in ("Chat", "Settings", "API"):
        await person.go_to_tab(tab)
        await expect(person.page.get_by_role("tab", selected=True)).to_have_text(tab)
        widths.add((await person.panel.bounding_box())["width"])
    assert len(widths) == 1
    await person.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    shown = {}
    for name, sign in {
        "curl": "curl",
        "Python": "Project",
        "OpenAI": "openai",
        "MCP": "mcp",
    }.items():
        await person.press(name)
        await expect(person.field("Snippet")).to_contain_text(sign)
        shown[name] = await person.field("Snippet").text_content()
    await assert_accessible(person.page)
    await person.press("Copy")
    await person.is_told("Copied")
    assert await person.page.evaluate("navigator.clipboard.readText()") == shown["MCP"]
    assert person.address.partition("key=")[2] not in str(shown)

    def run(*command):
        return asyncio.to_thread(subprocess.check_output, command, cwd=tmp_path, text=True)

    async def call_tool():
        entry = json.loads(shown["MCP"])["mcpServers"]["wirework"]
        async with Client(StdioServerParameters(**entry, cwd=tmp_path)) as client:
            return (await client.call_tool("main", {"input": ODD})).content[0].text

    scripts = (run(sys.executable, "-c", shown[name]) for name in ("Python", "OpenAI"))
    for printed in await asyncio.gather(run("sh", "-c", shown["curl"]), *scripts, call_tool()):
        assert f"Got {len(ODD)}" in printed
    assert not (tmp_path / "oops").exists()


@pytest.mark.parametrize(
    "part",
    [
        {"type": "string", "minLength": 40},
        {"type": "string", "maxLength": 2},
        {"type": ["null", "integer"], "exclusiveMinimum": 3, "maximum": 4},
        {"type": "integer", "minimum": 3, "exclusiveMaximum": 4},
        {"type": "number", "exclusiveMaximum": 0},
        {"anyOf": [{"type": "null"}, {"enum": ["a", "b"]}]},
        {"type": "array", "minItems": 2, "items": {"$ref": "#/$defs/row"}},
        {"type": "boolean"},
        True,
    ],
)
def test_the_sample_input_fits(part):
    row = {"properties": {"id": {"const": 7}}, "required": ["id"]}
    schema = {"properties": {"part": part}, "required": ["part"], "$defs": {"row": row}}
    assert misfits(schema, sample(schema, schema), "input") == []
