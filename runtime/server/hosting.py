"""Serves an app on one port, behind the guard, until the task is cancelled."""

import asyncio
import gc
import logging
import os
import socket
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread
from urllib.parse import quote

import uvicorn
from starlette.types import ASGIApp

from ..config import Config
from ..flow.errors import refusal
from ..models.client import Models
from ..project import Project
from .duties import DRAIN_SECONDS, on_duty
from .guard import Guard, project_token

_SECONDS_FOR_RESPONSES = 3
# The first page, or the first request, gets the processor before litellm does.
SECONDS_BEFORE_WARMING = 1
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        # The command handles signals, so that the project closes in good order after this.
        yield


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """uvicorn counts the requests that its stop cuts off, and then gives a traceback for each."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


async def host(
    project: Project,
    app: ASGIApp,
    *,
    port: int,
    address: str = "127.0.0.1",
    on_ready: Callable[[str], None],
    drain_seconds: float = DRAIN_SECONDS,
) -> None:
    """`on_ready` is given the address that lets a browser in. Port 0 picks a free port."""
    token = project_token(project.services.get(Config).data_folder())
    with _listen(address, port) as listener:
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            Guard(app, token, address, port, project.services),
            lifespan="on",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SECONDS_FOR_RESPONSES,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
        server = _Server(config)
        serving: asyncio.Task[None] | None = None
        warming: asyncio.Task[None] | None = None
        try:
            # Requests are still answered while the runs drain, so callers hear how theirs ended.
            async with on_duty(project, drain_seconds=drain_seconds):
                serving = asyncio.create_task(server.serve([listener]))
                while not (server.started or serving.done()):
                    await asyncio.sleep(0.01)
                if server.started:
                    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
                    name = f"[{name}]" if ":" in name else name
                    on_ready(f"http://{name}:{port}/?key={quote(token, safe='')}")
                    warming = asyncio.create_task(_warm_up(project))
                await asyncio.shield(serving)
        finally:
            server.should_exit = True
            if warming:
                warming.cancel()
            if serving:
                await _see_off(project, serving)


async def _see_off(project: Project, serving: asyncio.Task[None]) -> None:
    """The drain may have been too short for those who wait on a parked run to notice it."""
    project.runner.live.is_draining = True
    try:
        await asyncio.wait([serving])
    finally:
        project.runner.live.is_draining = False


async def _warm_up(project: Project) -> None:
    """Load litellm ahead of the first run. If that fails, the run that needs it will say why."""

    def load() -> None:
        with suppress(Exception):
            import_module("..models.providers", __package__)

    await asyncio.sleep(SECONDS_BEFORE_WARMING)
    with suppress(Exception):
        project.traces.keep_up()
    # The exit would wait for one of asyncio's threads, so the slow part gets a daemon.
    loading = Thread(target=load, daemon=True)
    loading.start()
    while loading.is_alive():
        await asyncio.sleep(0.1)
    # A command seldom collects garbage, so as to start quickly. In a server it would pile up.
    gc.freeze()
    gc.set_threshold(min(gc.get_threshold()[0], _OBJECTS_BETWEEN_COLLECTIONS))
    with suppress(Exception):
        await project.services.get(Models).warm_up()


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        code = getattr(error, "errno", None)
        reason = os.strerror(code) if code and code > 0 else str(error)
        message = f"Wirework cannot listen on {address}:{port}: {reason}. Try another --port."
        raise refusal("bad_input", message) from None
    # Connections inherit this. asyncio sets it only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
