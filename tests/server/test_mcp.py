"""Each flow as an MCP tool, for clients on the newest revision and on older ones."""

import asyncio
import io
import json
import signal
import subprocess
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.routing import Mount

from support.flows import effect, flow, node, output, tool, value
from support.mcp_servers import configure
from support.serving import hosted
from support.workspace import COMMAND, until
from wirework.runtime.config import Config
from wirework.runtime.server import mcp_stdio
from wirework.runtime.server.api import create_api
from wirework.runtime.server.mcp_server import create_server

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
DOUBLE = flow([value("a", {"n": "{{ input.n * 2 }}"})], id="double", input=NUMBER)
DOUBLE |= {"output_schema": NUMBER, "name": "Double", "description": "Doubles a number."}
WHO = flow([value("a", "{{ run.user }} {{ run.thread }}")], id="who")


@asynccontextmanager
async def client_of(served, mode="auto", headers=None, **options):
    address, token = served
    headers = {"Authorization": f"Bearer {token}", **(headers or {})}
    async with httpx2.AsyncClient(headers=headers, verify=False) as http:
        transport = streamable_http_client(f"{address}/mcp", http_client=http)
        async with Client(transport, mode=mode, **options) as client:
            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            yield client


@pytest.fixture(params=["auto", "legacy"])
def connect(request, served):
    return lambda **options: client_of(served, request.param, **options)


def text(result):
    return result.content[0].text


def answering(asked, *contents):
    answers = iter(contents)

    async def callback(_, params):
        asked.append((params.message, params.requested_schema["properties"]))
        content = next(answers)
        return types.ElicitResult(action="accept" if content else "decline", content=content)

    return callback


async def test_schemas_results_and_mistakes(connect, workspace):
    words = {"type": "array", "items": {"$ref": "#/$defs/w"}, "$defs": {"w": {"type": "string"}}}
    workspace.save(DOUBLE)
    workspace.save(flow([value("a", "{{ input }}")], id="same", input=words, output_schema=words))
    workspace.save(flow([node("f", "fail", message="No luck")], id="fails"))
    workspace.save(flow([node("x", "nonsense")], id="broken"))
    workspace.write("exported_flows/torn.json", "{")
    async with connect() as client:
        double, fails, same = (await client.list_tools()).tools
        assert (double.title, double.description) == ("Double", "Doubles a number.")
        assert double.input_schema == double.output_schema == NUMBER
        assert (fails.name, same.input_schema["required"]) == ("fails", ["input"])
        doubled = await client.call_tool("double", {"n": 2})
        assert doubled.structured_content == json.loads(text(doubled)) == {"n": 4}
        listed = await client.call_tool("same", {"input": ["a"]})
        assert listed.structured_content == {"result": ["a"]}
        for name, args, reason in [
            ("double", {"n": "x"}, "input.n"),
            ("same", {"inpt": []}, "Did you mean 'input'?"),
            ("fails", {}, "failed at the node 'f': No luck"),
            ("broken", {}, "nonsense"),
        ]:
            result = await client.call_tool(name, args)
            assert (result.is_error, reason in text(result)) == (True, True), text(result)
        for name in ("nothing", "exported_flows/double.json"):
            with pytest.raises(MCPError, match="flow"):
                await client.call_tool(name, {"n": 2})


async def test_progress(connect, workspace):
    workspace.save(flow([value("a", 1), node("s", "say", text="Halfway"), value("b", "done")]))
    notes = []

    async def hear(progress, total, message):
        notes.append((progress, message))

    async with connect() as client:
        result = await client.call_tool("main", progress_callback=hear)
        await until(lambda: len(notes) == 4)
    assert notes == [(1, "Finished a"), (2, "Halfway"), (3, "Finished s"), (4, "Finished b")]
    assert [block.text for block in result.content] == ["done", "Halfway"]


async def test_an_ask_is_put_to_the_caller_and_an_approval_never_is(connect, workspace, project):
    steps = [
        effect("e"),
        node("name", "ask", prompt="Name?"),
        node("n", "ask", prompt="N?", schema=NUMBER),
    ]
    steps += [node("ok", "approval", prompt="Private"), value("v", "{{ name }} {{ n.n }}")]
    workspace.save(flow(steps, "start > e > name > n > ok:approved > v > end"))
    asked = []
    callback = answering(asked, {"answer": "Ada"}, {"n": 3}, None)
    async with connect(elicitation_callback=callback) as client:
        held = await client.call_tool("main")
        assert asked == [("Name?", {"answer": {"type": "string"}}), ("N?", NUMBER["properties"])]
        assert (held.is_error, workspace.effects) == (True, ["e"])
        assert "waiting for someone's approval" in text(held)
        assert "Private" not in held.model_dump_json()
        assert 'waiting for an answer to "Name?"' in text(await client.call_tool("main"))
    assert output(await project.resume(held.meta["wirework/run_id"], answer=True)) == "Ada 3"
    async with connect() as unable:
        assert (await unable.call_tool("main")).meta["wirework/status"] == "waiting"


async def test_a_response_under_an_approvals_id_does_nothing(served, workspace, project):
    steps = [node("q", "ask", prompt="Name?"), node("ok", "approval", prompt="Go?"), effect("e")]
    workspace.save(flow(steps, "start > q > end", "start > ok:approved > e > end"))
    async with client_of(served, elicitation_callback=answering([])) as client:
        asked = await client.session.call_tool("main", allow_input_required=True)
        waits = {wait.kind: (run, wait.id) for run, wait in await project.waits()}
        assert list(asked.input_requests) == ["q"]
        run, approval = waits["approval"]
        keys = [approval, "ok", "ok/:approval"]
        yes = dict.fromkeys(keys, types.ElicitResult(action="accept", content={"answer": True}))
        again = {"input_responses": yes, "allow_input_required": True}
        await client.session.call_tool("main", request_state=asked.request_state, **again)
        with pytest.raises(MCPError, match="requestState"):
            await client.session.call_tool("main", request_state=run, **again)
    assert (len(await project.waits()), workspace.effects) == (2, [])


async def test_a_caller_without_a_user_shares_nothing(connect, workspace):
    workspace.save(WHO)
    async with connect() as client:
        first, second = [text(await client.call_tool("who")).split()[0] for _ in range(2)]
        assert "local" != first != second
        named = {"wirework/user": "ada", "wirework/thread": "t"}
        assert text(await client.call_tool("who", meta=named)) == "ada t"
    async with connect(headers={"X-User": "bo", "X-Thread": "u"}) as client:
        assert text(await client.call_tool("who")) == "bo u"


async def test_a_call_that_is_given_up_leaves_a_run_to_resume(connect, workspace, project):
    workspace.save(flow([effect("e"), node("s", "sleep", seconds=300)]))

    async def has_stopped():
        return (await project.runs())[0].status == "interrupted"

    async with connect() as client:
        calling = asyncio.create_task(client.call_tool("main"))
        await until(lambda: workspace.effects)
        calling.cancel()
        assert await until(has_stopped)


async def test_a_client_is_told_which_limit_it_passed(served, workspace, project):
    workspace.write("wirework.toml", "[server]\nmax_request_mb = 0.01")
    project.services.get(Config).refresh()
    async with client_of(served) as client:
        with pytest.raises(MCPError, match=r"limit of 0\.01 MB"):
            await client.call_tool("main", {"input": "x" * 20_000})


async def test_it_is_guarded_and_works_mounted_without_a_lifespan(project, workspace):
    workspace.save(DOUBLE)
    async with hosted(project, Starlette(routes=[Mount("", create_api(project))])) as served:
        async with client_of(served, "legacy") as client:
            assert text(await client.call_tool("double", {"n": 1})) == '{"n": 2}'
        foreign = {"Authorization": f"Bearer {served[1]}", "Origin": "http://elsewhere.test"}
        async with httpx2.AsyncClient(base_url=served[0]) as http:
            statuses = [(await http.post("/mcp", headers=h)).status_code for h in ({}, foreign)]
    assert statuses == [401, 403]


async def test_stdio_with_wirework_as_its_own_client(project, workspace):
    workspace.write("tools/noisy.py", NOISY)
    workspace.save(flow([tool("t", "noisy"), node("q", "ask", prompt="Name?")]))
    workspace.save(WHO)
    configure(workspace, me={"command": COMMAND, "args": ["mcp"]})
    asked = await project.run(
        flow([tool("t", "me.main"), tool("w", "me.who")], output="{{ t }} {{ w }}")
    )
    done = await project.resume(asked.run_id, answer={"answer": "Ada"})
    assert output(done).startswith("Ada local ")


NOISY = """import sys
from wirework.runtime import tool

@tool
def noisy() -> str:
    print("no line break", end="", flush=True)
    return sys.stdin.read()
"""


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26"])
def test_stdio_for_the_oldest_clients_and_its_end(workspace, revision):
    def exchange(id, method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
            file=server.stdin,
            flush=True,
        )
        return json.loads(server.stdout.readline())["result"]

    workspace.save(DOUBLE)
    with workspace.process(
        "mcp", "--project", workspace.root, cwd="/", stdin=subprocess.PIPE
    ) as server:
        about = {"capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
        assert (
            exchange(1, "initialize", protocolVersion=revision, **about)["protocolVersion"]
            == revision
        )
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin)
        result = exchange(2, "tools/call", name="double", arguments={"n": 4})
        assert result["content"] == [{"type": "text", "text": '{"n": 8}'}]
        if revision == "2024-11-05":
            server.stdin.close()
        else:
            server.send_signal(signal.SIGTERM)
        assert server.wait(30) == (0 if revision == "2024-11-05" else 130)
        assert server.stderr.read() == ""


def test_requests_that_are_piped_in_are_answered(workspace):
    workspace.save(DOUBLE)
    client = {"capabilities": {}, "clientInfo": {"name": "shell", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", **client}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "double", "arguments": {"n": 4}}},
    ]
    lines = "\n".join(json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    last = json.loads(workspace.command("mcp", input=lines).stdout.splitlines()[-1])
    assert (last["id"], last["result"]["structuredContent"]) == (2, {"n": 8})


async def test_a_line_that_is_too_long_costs_only_its_own_request(project, monkeypatch):
    monkeypatch.setattr(mcp_stdio, "LONGEST_LINE", 5000)
    ping = {"method": "ping", "params": {"id": 9, "text": "x" * 10_000}}
    messages = [{"id": 1, **ping}, {**ping, "id": "b"}, ping, {"id": 4, "method": "ping"}]
    lines = "\n".join(json.dumps({"jsonrpc": "2.0", **message}) for message in messages)
    await mcp_stdio.serve_stdio(create_server(project), io.StringIO(lines), out := io.StringIO())
    *refused, last = map(json.loads, out.getvalue().splitlines())
    assert [reply["id"] for reply in refused] == [1, "b", None]
    assert all("limit of 32 MB" in reply["error"]["message"] for reply in refused)
    assert last == {"jsonrpc": "2.0", "id": 4, "result": {}}
