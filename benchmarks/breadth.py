"""Each feature through each way in, at three sizes. Usage: breadth.py [GROUP_GLOB]

Figures are milliseconds of processor time, with those of child processes, so the CLI's include its
start. The first size includes what loads on first use. Growth is from the middle size to the last,
ten times as large. "Holds" is the event loop's longest turn at the last size.
"""

import asyncio
import gc
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import aiohttp
from scale import ASK, COMMAND, TOOLS, Json, add, row

from wirework.builder.sessions.chat import Conversation
from wirework.builder.sessions.inbox import Inbox
from wirework.builder.sessions.shelf import flow_cards
from wirework.builder.sessions.studio import Studio
from wirework.builder.sessions.waterfall import Waterfall
from wirework.runtime import Project
from wirework.runtime.server.api import create_api
from wirework.runtime.server.hosting import host
from wirework.runtime.testing import ScriptedModel
from wirework.runtime.triggers.switchboard import Switchboard

MODEL = Path(__file__).with_name("peers") / "mock_llm.py"
WORDS = "the a of harbour ledger quietly 1984 Müller invoice, shipped. Northern 42.50 again".split()  # noqa: SIM905
ECHO = row({"id": "echo", "type": "transform", "value": "{{ prev }}"})
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}}
GREETING["clientInfo"] = {"name": "breadth", "version": "1"}


def spent() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def prose(length: int) -> str:
    return " ".join(random.Random(length).choices(WORDS, k=length // 7 + 1))


def records(count: int) -> list[Json]:
    return [
        {"id": n, "name": f"Customer {n}", "total": n / 4, "note": prose(40 + n % 3)}
        for n in range(count)
    ]


def rpc(method: str, **params: object) -> Json:
    number = {} if method.startswith("notifications") else {"id": method}
    return {"jsonrpc": "2.0", **number, "method": method, "params": params}


OPENING = [rpc("initialize", **GREETING), rpc("notifications/initialized")]


class Bench:
    """One project, served in this process, and the ways into it."""

    def __init__(self, project: Project, client: aiohttp.ClientSession) -> None:
        self.project, self._client, self.studio = project, client, Studio(project)
        self.figures: dict[str, tuple[float, float]] = {}

    async def time(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        async def watch() -> None:
            while True:
                await asyncio.sleep(0.005)
                ticks.append(time.thread_time())

        ticks, began, watcher = [time.thread_time()], spent(), asyncio.create_task(watch())
        result = await work()
        ticks.append(time.thread_time())
        watcher.cancel()
        held = max(map(float.__sub__, ticks[1:], ticks, strict=False))
        self.figures[name] = (spent() - began) * 1000, held * 1000
        return result

    def save(self, name: str, graph: Json) -> None:
        self.write(f"exported_flows/{name}.json", json.dumps({"format": 1, "id": name, **graph}))

    def write(self, name: str, text: str) -> Path:
        (path := self.project.root / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    async def run(self, flow: str, given: object, status: str = "succeeded", **options: Any) -> Any:
        result = await self.project.run(flow, given, **options)
        assert result.status == status, result.error
        return result

    async def http(self, path: str, body: object = None, **headers: str) -> bytes:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        headers |= {"Content-Type": "application/json"}
        async with self._client.request(
            "POST" if data else "GET", path, data=data, headers=headers
        ) as response:
            answer = await response.read()
        assert response.ok and b'"isError":true' not in answer, answer[:500]
        if session := response.headers.get("Mcp-Session-Id"):
            self._client.headers["Mcp-Session-Id"] = session
        return answer

    async def open_mcp(self) -> None:
        for message in OPENING:
            await self.http("/mcp", message)

    async def cli(self, *words: str) -> bytes:
        options = {"cwd": self.project.root, "capture_output": True}
        done = await asyncio.to_thread(subprocess.run, [COMMAND, *words], **options)
        assert done.returncode == 0, (done.stderr + done.stdout)[-500:]
        return done.stdout

    async def stdio(self, message: Json) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        server = await asyncio.create_subprocess_exec(
            COMMAND, "mcp", cwd=self.project.root, limit=2**27, **pipes
        )
        for each in [*OPENING, message]:
            server.stdin.write(f"{json.dumps(each)}\n".encode())
            answer = await server.stdout.readline() if "id" in each else b""
        assert b'"result"' in answer and b'"isError":true' not in answer, answer[:500]
        await server.communicate(b"")


def chat(model: str, text: str) -> Json:
    return {"model": model, "user": "local", "messages": [{"role": "user", "content": text}]}


async def kilobytes_in_and_out(bench: Bench, size: int) -> None:
    bench.save("echo", ECHO)
    given = {"rows": records(size * 9)}
    path = bench.write("input.json", json.dumps(given))
    await bench.open_mcp()
    await bench.run("echo", {})
    call = rpc("tools/call", name="echo", arguments=given)
    body, calling, saying = (
        json.dumps(x).encode() for x in ({"input": given}, call, chat("echo", prose(size * 1000)))
    )
    result = await bench.time("Python", partial(bench.run, "echo", given))
    await bench.time("REST", partial(bench.http, "/api/flows/echo/runs", body))
    await bench.time("REST events", partial(bench.http, f"/api/runs/{result.run_id}/events"))
    await bench.time("/v1", partial(bench.http, "/v1/chat/completions", saying))
    await bench.time("MCP", partial(bench.http, "/mcp", calling))
    await bench.time("MCP stdio", partial(bench.stdio, call))
    await bench.time("CLI", partial(bench.cli, "run", "echo", "--input", f"@{path}", "--json"))
    await bench.time("CLI runs show", partial(bench.cli, "runs", "show", result.run_id))
    await bench.time("studio run page", partial(run_page, bench, result.run_id))


async def run_page(bench: Bench, run_id: str) -> None:
    page = Waterfall(bench.project, await bench.project.traces.get(run_id))
    assert page.rows() and page.scene() and page.detail()


async def turns_of_a_thread(bench: Bench, size: int) -> None:
    graph = row({"id": "bot", "type": "agent", "memory": "past"})
    graph["nodes"].append({"id": "past", "type": "memory", "semantic": False})
    bench.save("bot", graph)
    turn = partial(bench.run, "bot", prose(300), thread="t")
    for _ in range(size):
        await turn()
    await bench.time("Python turn", turn)
    await bench.time(
        "/v1 turn",
        partial(bench.http, "/v1/chat/completions", chat("bot", "Hi"), **{"X-Thread": "t"}),
    )
    await bench.time("REST threads", partial(bench.http, "/api/threads"))
    await bench.time("REST messages", partial(bench.http, "/api/threads/t/messages?user=local"))
    await bench.time("studio chat", Conversation(bench.studio, "bot", "t").refresh)


async def flow_files(bench: Bench, size: int) -> None:
    schedule = {"id": "daily", "type": "schedule", "cron": "0 9 * * *", "input": 1}
    for n in range(size):
        bench.save(f"flow{n}", row(*map(add, range(8))) | {"triggers": [schedule]})
    await bench.open_mcp()

    async def home() -> None:
        assert await asyncio.to_thread(flow_cards, bench.project)

    await bench.time("first OpenAPI", partial(bench.http, "/openapi.json"))
    await bench.time("REST list", partial(bench.http, "/api/flows"))
    await bench.time("OpenAPI", partial(bench.http, "/openapi.json"))
    await bench.time("/v1 models", partial(bench.http, "/v1/models"))
    await bench.time("MCP tools/list", partial(bench.http, "/mcp", rpc("tools/list")))
    call = rpc("tools/call", name="echo", arguments={})
    bench.save("echo", ECHO)
    await bench.time("MCP tools/call", partial(bench.http, "/mcp", call))
    await bench.time("triggers", Switchboard(bench.project).standings)
    await bench.time("studio home", home)
    await bench.time("CLI check", partial(bench.cli, "check"))


async def tools_of_an_agent(bench: Bench, size: int) -> None:
    tools = [{"id": f"t{n}", "type": "tool", "tool": f"find_{n}"} for n in range(size)]
    functions = (f"@tool\ndef find_{n}(name: str, most: int = 5) -> str: ..." for n in range(size))
    bench.write("tools/many.py", "\n".join(["from wirework.runtime import tool", *functions]))
    tools += [{"id": "adder", "type": "tool", "tool": "add"}]
    graph = row({"id": "bot", "type": "agent", "tools": [tool["id"] for tool in tools]})
    graph["nodes"] += tools
    bench.save("bot", graph)
    await bench.time("Python first turn", partial(bench.run, "bot", "Count."))
    await bench.time("Python turn", partial(bench.run, "bot", "Count."))


async def steps_of_an_agent(bench: Bench, size: int) -> None:
    graph = row({"id": "bot", "type": "agent", "tools": ["adder"], "max_steps": size + 1})
    graph["nodes"].append({"id": "adder", "type": "tool", "tool": "add"})
    bench.save("bot", graph)
    with ScriptedModel(*([("add", {"a": n, "b": 1})] for n in range(size)), "Done.") as model:
        model.answer_for(bench.project)
        result = await bench.time("Python, with the mock", partial(bench.run, "bot", "Count."))
    await bench.time("studio run page", partial(run_page, bench, result.run_id))


async def open_waits(bench: Bench, size: int) -> None:
    bench.save("ask", row(ASK))
    runs = await asyncio.gather(*(bench.run("ask", n, "waiting") for n in range(size + 1)))
    await bench.time("REST waits", partial(bench.http, "/api/waits"))
    await bench.time("REST runs", partial(bench.http, "/api/runs?status=waiting"))
    await bench.time("studio inbox", Inbox(bench.studio).refresh)
    await bench.time(
        "REST answer", partial(bench.http, f"/api/runs/{runs[0].run_id}/resume", {"answer": 1})
    )
    await bench.time("Python answer", partial(bench.project.resume, runs[1].run_id, answer=1))


async def steps_of_a_run(bench: Bench, size: int) -> None:
    bench.save(
        "long",
        row({"id": "each", "type": "foreach", "body": row(add(0))}, ASK | {"prompt": "How many?"}),
    )
    run = (await bench.time("Python run", partial(bench.run, "long", [1] * size, "waiting"))).run_id
    await bench.time("Python resume", partial(bench.project.resume, run, answer=1))
    await bench.time("Python fork", partial(bench.project.fork, run, "ask"))
    await bench.time("REST events", partial(bench.http, f"/api/runs/{run}/events"))
    await bench.time("studio run page", partial(run_page, bench, run))
    await bench.time("CLI runs show", partial(bench.cli, "runs", "show", run))


async def rows_of_a_table(bench: Bench, size: int) -> None:
    bench.save("write", row({"id": "out", "type": "write", "name": "rows.csv"}))
    bench.save("read", row({"id": "table", "type": "read"}))
    written = await bench.time("Python write", partial(bench.run, "write", records(size)))
    read = await bench.time("Python read", partial(bench.run, "read", written.output))
    assert len(read.output) == size


async def kilobytes_guarded(bench: Bench, size: int) -> None:
    settings = {"pii_guard": {}, "leak_guard": {"protect": prose(2000).upper()[::-1]}}
    for kind, given in (settings | {"token_guard": {"max_tokens": 10**7}}).items():
        bench.save(kind, row({"id": "guard", "type": kind, **given}))
        await bench.run(kind, "Hello")
        await bench.time(f"Python {kind}", partial(bench.run, kind, prose(size * 1000)))
    log = "2026-03-04 10:15:00 INFO “worker” finished the job\n" * size * 20
    await bench.time("Python pii_guard, log", partial(bench.run, "pii_guard", log))


async def kilobytes_of_knowledge(bench: Bench, size: int) -> None:
    knowledge = bench.project.knowledge
    await bench.time(
        "Python add", partial(knowledge.add, "notes", text=prose(size * 1000), source="notes")
    )
    assert await bench.time("Python search", partial(knowledge.search, "notes", "harbour ledger"))


async def rows_of_an_eval(bench: Bench, size: int) -> None:
    bench.save("echo", ECHO)
    rows = (json.dumps({"input": f"row {n}", "expected": f"row {n}"}) for n in range(size))
    path = bench.write("rows.jsonl", "\n".join(rows))
    await bench.time(
        "CLI eval",
        partial(bench.cli, "eval", "echo", "--dataset", str(path), "--scorer", "contains"),
    )


# Each group's middle size. The small one is 1.
GROUPS = {
    kilobytes_in_and_out: 1000,
    turns_of_a_thread: 100,
    flow_files: 100,
    tools_of_an_agent: 12,
    steps_of_an_agent: 20,
    open_waits: 100,
    steps_of_a_run: 2000,
    rows_of_a_table: 10_000,
    kilobytes_guarded: 100,
    kilobytes_of_knowledge: 200,
    rows_of_an_eval: 100,
}


@asynccontextmanager
async def new_bench(model: str) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "tools").mkdir()
        (Path(folder) / "tools" / "bench.py").write_text(TOOLS)
        models = 'default_model = "local/mock"\nembedding_model = "local/mock"\n'
        (Path(folder) / "wirework.toml").write_text(
            f'{models}[endpoints.local]\nbase_url = "{model}"\n'
        )
        async with Project(folder) as project:
            ready = asyncio.get_running_loop().create_future()
            serving = asyncio.create_task(
                host(project, create_api(project), port=0, on_ready=ready.set_result)
            )
            url, token = (await ready).split("/?key=")
            headers = {
                "Authorization": f"Bearer {token}",
                "Accept": "application/json, text/event-stream",
            }
            try:
                async with aiohttp.ClientSession(url, headers=headers) as client:
                    yield Bench(project, client)
            finally:
                serving.cancel()
                await asyncio.wait([serving])


async def main(model: str, glob: str = "*") -> None:
    # As in a server that has been up for a while. Loading would be counted against some case.
    import_module("wirework.runtime.models.providers")
    gc.freeze()
    gc.set_threshold(10_000)
    for group, size in GROUPS.items():
        if not fnmatch(group.__name__, glob):
            continue
        sizes, found = (1, size, size * 10), []
        for each in sizes:
            async with new_bench(model) as bench:
                await group(bench, each)
                found.append(bench.figures)
        title = group.__name__.replace("_", " ")
        print(f"{title:24}", *(f"{each:9,}" for each in sizes), "  growth   holds")
        for name, (last, held) in found[2].items():
            times = (f"{figures[name][0]:9,.1f}" for figures in found)
            print(
                f"  {name:22}", *times, f"{last / found[1][name][0]:7.1f}x {held:7.0f}", flush=True
            )


if __name__ == "__main__":
    with subprocess.Popen(
        [sys.executable, MODEL, "--port", "4302"], stdout=subprocess.PIPE, text=True
    ) as mock:
        try:
            asyncio.run(main(mock.stdout.readline().strip(), *sys.argv[1:]))
        finally:
            mock.terminate()
