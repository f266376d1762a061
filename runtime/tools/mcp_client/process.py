"""A server as a child process, spoken to over its standard streams.

The SDK's own transport reads a line of any length, and leaves the process if Wirework is killed.
"""

import asyncio
import math
import os
import signal
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE
from threading import Thread
from typing import Any, cast

import anyio
from mcp import types
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.shared.message import SessionMessage

from ...flow.errors import Failure
from .ending import watched
from .faults import MOST_MESSAGE_BYTES, OVERSIZE, UNREADABLE
from .launching import IS_WINDOWS
from .parsing import outer_id

_SECONDS_TO_EXIT = 1
_KEPT_BYTES = 4096
# It leads the server's process group, and its input ends when Wirework does, for whatever reason.
_WATCHER = "trap '' TERM HUP; read _; kill -s TERM 0; sleep 1; kill -s KILL 0"


class ServerProcess(asyncio.SubprocessProtocol):
    def __init__(
        self, launch: Callable[[], StdioServerParameters], on_end: Callable[[], None]
    ) -> None:
        self._launch, self._on_end, self._has_ended = launch, on_end, False
        self._deliver, self._inbox = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self._line, self._skipped_start = bytearray(), b""
        self._exited = asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None
        self.printed = b""
        """The last that it wrote that was no message."""

    @property
    def status(self) -> int | None:
        if self._transport:
            return self._transport.get_returncode()
        # The SDK does not tell the status.
        return 0 if self._has_ended else None

    @asynccontextmanager
    async def streams(self) -> AsyncGenerator[Any]:
        launch = await asyncio.to_thread(self._launch)
        async with self._through_sdk(launch) if IS_WINDOWS else self._in_group(launch) as streams:
            yield streams

    @asynccontextmanager
    async def _through_sdk(self, launch: StdioServerParameters) -> AsyncGenerator[Any]:
        """Windows has no process groups. There the SDK's job object ends the server with ours."""
        reading, writing = os.pipe()

        def listen() -> None:
            with os.fdopen(reading, "rb", buffering=0) as pipe:
                while data := pipe.read(_KEPT_BYTES):
                    self._note(data)

        def ended() -> None:
            self._has_ended = True
            self._on_end()

        # Left to the SDK, what the server prints would reach the terminal with its keys in it.
        (listener := Thread(target=listen, daemon=True)).start()
        try:
            with os.fdopen(writing, "w", encoding="utf-8") as errors:
                async with watched(stdio_client(launch, errors), ended) as streams:
                    yield streams
        finally:
            self._has_ended = True
            # Its last words may still be in the pipe.
            await asyncio.to_thread(listener.join, _SECONDS_TO_EXIT)

    @asynccontextmanager
    async def _in_group(self, launch: StdioServerParameters) -> AsyncGenerator[Any]:
        assert sys.platform != "win32"
        watcher = await asyncio.create_subprocess_shell(
            _WATCHER,
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={"PATH": os.defpath},
            process_group=0,
        )
        try:
            await self._start(launch, watcher.pid)
            async with self._speaking(watcher.pid) as streams:
                yield streams
        finally:
            _signal(watcher.pid, signal.SIGKILL)
            await watcher.communicate()
            if self._transport:
                await self._exit()
                self._transport.close()

    async def _start(self, launch: StdioServerParameters, group: int) -> None:
        try:
            self._transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                launch.command,
                *launch.args,
                cwd=launch.cwd,
                env=launch.env,
                process_group=group,
            )
        except (OSError, ValueError) as error:
            raise Failure(f"Its command cannot be started: {error}.") from None

    @asynccontextmanager
    async def _speaking(self, group: int) -> AsyncGenerator[Any]:
        assert self._transport
        stdin = cast("asyncio.WriteTransport", self._transport.get_pipe_transport(0))
        outbox, unsent = anyio.create_memory_object_stream[SessionMessage](math.inf)

        async def write() -> None:
            async for sent in unsent:
                text = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                if not stdin.is_closing():
                    stdin.write(f"{text}\n".encode())

        with outbox, unsent, self._deliver, self._inbox:
            writer = asyncio.create_task(write())
            try:
                yield self._inbox, outbox
            finally:
                outbox.close()
                await writer
                stdin.close()
                await self._exit()
                _signal(group, signal.SIGTERM)
                await self._exit()

    async def _exit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _SECONDS_TO_EXIT)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._note(data)
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line += end
            self._read_line()
            self._line, self._skipped_start = bytearray(), b""
        self._line += rest
        if self._skipped_start or len(self._line) > MOST_MESSAGE_BYTES:
            self._skipped_start = self._skipped_start or bytes(self._line[:_KEPT_BYTES])
            self._line = self._line[-_KEPT_BYTES:]

    def _read_line(self) -> None:
        line = self._line
        if self._skipped_start:
            self._fail_request(self._skipped_start, line[-_KEPT_BYTES:], OVERSIZE)
            return
        try:
            self._send(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
        except ValueError:
            if b'"jsonrpc"' in line:
                self._fail_request(line[:_KEPT_BYTES], line[-_KEPT_BYTES:], UNREADABLE)
            else:
                self._note(bytes(line[-_KEPT_BYTES:]) + b"\n")

    def _fail_request(self, start: bytes | bytearray, end: bytes | bytearray, why: str) -> None:
        """Fail the one request that a message answers, so that the others go on."""
        if (id := outer_id(start, end, b"result|error")) is not None:
            error = types.ErrorData(code=types.PARSE_ERROR, message=why)
            self._send(types.JSONRPCError(jsonrpc="2.0", id=id, error=error))
        elif why == OVERSIZE:
            self._note(why.encode())
            self._end()

    def _send(self, message: types.JSONRPCMessage) -> None:
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._deliver.send_nowait(SessionMessage(message))

    def _note(self, data: bytes) -> None:
        self.printed = (self.printed + data)[-_KEPT_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._end_soon()

    def process_exited(self) -> None:
        self._exited.set()
        self._end_soon()

    def _end_soon(self) -> None:
        self._on_end()
        # Its last messages, its last words and its exit status come in any order.
        asyncio.get_running_loop().call_later(0.05, self._end)

    def _end(self) -> None:
        self._on_end()
        self._deliver.close()


def _signal(group: int, number: int) -> None:
    assert sys.platform != "win32"
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
