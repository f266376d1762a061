import asyncio

from starlette.applications import Starlette
from starlette.routing import Route

from support.client import calling
from support.serving import hosted
from wirework.runtime.server import hosting


async def test_a_request_that_the_stop_cuts_off_leaves_no_traceback(project, monkeypatch, capsys):
    began = asyncio.Event()

    async def endless(_):
        began.set()
        await asyncio.Future()

    monkeypatch.setattr(hosting, "_SECONDS_FOR_RESPONSES", 0.01)
    serving = hosted(project, Starlette(routes=[Route("/endless", endless)]))
    async with calling(*await serving.__aenter__()) as call:
        answer = asyncio.create_task(call("/endless"))
        await began.wait()
        await serving.__aexit__(None, None, None)
        assert (await answer).status == 500
    printed = capsys.readouterr().err
    assert "Cancel 1 running task" in printed and "Traceback" not in printed
