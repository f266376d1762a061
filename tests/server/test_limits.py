"""Past a limit of size, rate or queue, a request is refused and starts nothing."""

import asyncio
import hmac
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from support.client import chat_request
from support.flows import flow, node, tool, value
from support.workspace import until
from wirework.runtime.config import Config
from wirework.runtime.server import admission
from wirework.runtime.triggers.switchboard import Switchboard

RUNS = "/api/flows/main/runs"
TOOL_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "main"}}
STARTING = {
    RUNS: {},
    "/api/runs/x/resume": {},
    "/api/runs/x/fork": {"from": "a"},
    "/v1/chat/completions": chat_request("Hi"),
    "/mcp": TOOL_CALL,
}


@pytest.fixture
def limit(workspace, project):
    def write(before="", **settings):
        lines = (f"{name} = {number}" for name, number in settings.items())
        workspace.write("wirework.toml", "\n".join([before, "[server]", *lines]))
        project.services.get(Config).refresh()

    return write


async def test_size(call, workspace, project, limit):
    workspace.save(flow([value("a", 1)]))
    limit(max_request_mb=0.001)

    async def unstated():
        yield b" " * 2000

    for path in STARTING:
        assert (await call(path, b" " * 2000)).status == 413
        bearer = {"Authorization": f"Bearer {call.token}"}
        assert (
            await call.session.post(call.url + path, data=unstated(), headers=bearer)
        ).status == 413
    assert await project.runs() == []


async def test_a_client_that_sends_all_before_it_reads_still_hears_the_refusal(call, limit):
    limit(max_request_mb=1)
    for token, status in ((call.token, 413), ("wrong", 401)):
        request = Request(call.url + RUNS, b" " * 20 * 2**20, {"Authorization": f"Bearer {token}"})
        with pytest.raises(HTTPError, match=str(status)):
            await asyncio.to_thread(build_opener(ProxyHandler({})).open, request)


async def test_a_body_that_stops_coming_and_too_many_large_ones(call, workspace, monkeypatch):
    monkeypatch.setattr(admission, "MOST_ARRIVING_BYTES", 100_000)
    assert (await call(RUNS, b" " * 200_000)).refusal == (429, "busy")
    monkeypatch.setattr(admission, "SECONDS_WITHOUT_DATA", 0.05)
    assert (await call(RUNS, b"{", Content_Length="2")).refusal == (408, "too_slow")


async def test_rate_is_counted_for_each_token(
    call, limited, workspace, project, limit, monkeypatch
):
    now = [0.0]
    monkeypatch.setattr(admission, "monotonic", lambda: now[0])
    workspace.save(flow([value("a", 1)]))
    limit(runs_per_second=0.1)
    first = await call(RUNS, {}, Idempotency_Key="k")
    for path, body in (STARTING | {"/api/files?name=a": b"x"}).items():
        answer = await call(path, body)
        assert (answer.status, answer.headers["Retry-After"]) == (429, "10")
    assert (await call(RUNS, {}, Idempotency_Key="k")).body == first.body
    assert (await (await limited("shop"))(RUNS, {})).status == 200
    now[0] += 10
    assert (await call(RUNS, {})).status == 200
    assert len(await project.runs()) == 3


async def test_every_run_that_a_full_queue_accepts_is_carried_out(
    call, limited, workspace, project, limit
):
    workspace.save(flow([tool("t", "hang", {"label": "{{ run.id }}"})]))
    limit(max_runs=5, max_runs_each=2)
    accepted = []
    for client, room in ((await limited("shop"), 2), (call, 3)):
        answers = await asyncio.gather(*(client(f"{RUNS}?background=1", {}) for _ in range(10)))
        assert sorted(each.status for each in answers) == [202] * room + [429] * (10 - room)
        accepted += [each.body["run_id"] for each in answers if each.status == 202]
    assert [(await call(*request)).status for request in STARTING.items()] == [429] * 5
    await until(lambda: sorted(workspace.effects) == sorted(accepted))
    assert len(await project.runs()) == 5
    for run in accepted:
        assert (await call(f"/api/runs/{run}/cancel", {})).status == 200
    workspace.save(flow([node("q", "ask", prompt="?")]))
    assert [(await call(RUNS, {})).status for _ in range(6)] == [200] * 6


async def test_a_webhook_has_limits_of_its_own(call, workspace, project, limit):
    hook = {"id": "push", "type": "webhook", "scheme": "github", "secret": "HOOK_KEY"}
    workspace.write(".env", f"HOOK_KEY={'k' * 32}")
    workspace.save(flow([tool("t", "hang", {"label": "t"})], triggers=[hook]))
    limit("[secrets]\nHOOK_KEY = []", max_runs_each=1)
    await Switchboard(project).switch_on("main", "push")

    def deliver(body):
        signature = f"sha256={hmac.new(b'k' * 32, body, 'sha256').hexdigest()}"
        return call.holding("")("/hooks/main/push", body, X_Hub_Signature_256=signature)

    first, second = await deliver(b'{"n": 1}'), await deliver(b'{"n": 2}')
    assert (first.status, second.status, second.headers["Retry-After"]) == (202, 429, "1")
    await project.cancel(first.body["run_id"])
    again = (await deliver(b'{"n": 2}')).body
    assert again["status"] == "accepted"
    # Or the server would wait for it for the whole of its drain.
    await project.cancel(again["run_id"])


async def test_connections_that_wait_are_counted_until_they_go(call, workspace, project, limit):
    workspace.save(flow([node("nap", "sleep", seconds=60)]))
    limit(max_listeners=1)
    events = f"/api/runs/{(await call.run(query='?background=1'))['run_id']}/events"
    async with call.request(events):
        for request in ((events,), (RUNS, {}), ("/v1/chat/completions", chat_request("Hi"))):
            assert (await call(*request)).status == 429
    assert len(await project.runs()) == 1

    async def has_room():
        async with call.request(events) as response:
            return response.status == 200

    await until(has_room)


async def test_names_keys_and_pages_at_their_limits_and_one_past(call, workspace):
    workspace.save(flow([]))
    runs = "/api/flows/main/runs"
    await call.run(thread="t", user="u")
    for most, send in [
        (500, lambda n: call(runs, {"user": "u" * n})),
        (500, lambda n: call(runs, {"thread": "t" * n})),
        (255, lambda n: call(runs, {}, Idempotency_Key="k" * n)),
        (1000, lambda n: call(f"/api/runs?limit={n}")),
        (100, lambda n: call(f"/api/threads/t/messages?user=u&limit={n}")),
    ]:
        at, past = await send(most), await send(most + 1)
        assert (at.status, past.status in (400, 422)) == (200, True), (at, past)
        assert str(most) in str(past.body).replace(",", "")


async def test_a_request_full_of_mistakes_gets_a_short_refusal(call, workspace):
    workspace.save(flow([]))
    keys = await call(RUNS, dict.fromkeys(map(str, range(1000))))
    assert (keys.status, len(keys.body["problems"])) == (422, 20)
    for key in ("messages", "modalities"):
        refusal = str((await call("/v1/chat/completions", chat_request("Hi") | {key: [0, 0]})).body)
        assert (f"{key}[0]" in refusal, f"{key}[1]" in refusal) == (True, False)
