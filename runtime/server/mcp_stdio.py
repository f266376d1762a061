"""Serves the MCP server on standard input and output."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from threading import Thread
from typing import Any, TextIO

import anyio
import pydantic_core
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from ..flow.values import MAX_VALUE_BYTES, TOO_LARGE, JsonObject, is_object
from ..tools.mcp_client.parsing import outer_id, parse_before_validating

_SECONDS_TO_FINISH = 5
# Escapes can make a value three times as long.
LONGEST_LINE = 3 * MAX_VALUE_BYTES
_KEPT = 4096


async def serve_stdio(server: Server, requests: TextIO, replies: TextIO) -> None:
    """Serve until the client closes its end."""
    parse_before_validating()
    pipes: Any = _Pipes(requests, replies)
    try:
        async with stdio_server(pipes, pipes) as streams:
            await server.run(*streams, server.create_initialization_options())
    except* BrokenPipeError:
        pass


class _Pipes:
    """The SDK drops what is unanswered when the input ends, which in a pipeline is at once."""

    def __init__(self, requests: TextIO, replies: TextIO) -> None:
        self._requests, self._replies = requests, anyio.wrap_file(replies)
        self._unanswered: set[str] = set()
        self._answered, self._writing = asyncio.Event(), asyncio.Lock()

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in _lines(self._requests):
            if isinstance(line, types.JSONRPCError):
                await self.write(line.model_dump_json(exclude_unset=True) + "\n")
                await self.flush()
                continue
            if {"id", "method"} <= (message := _message(line)).keys():
                self._unanswered.add(str(message["id"]))
            # The SDK makes a copy of its own.
            del message
            yield line
        with anyio.move_on_after(_SECONDS_TO_FINISH):
            while self._unanswered:
                self._answered.clear()
                await self._answered.wait()

    async def write(self, line: str) -> None:
        async with self._writing:
            await self._replies.write(line)
        if "method" not in (message := _message(line)):
            self._unanswered.discard(str(message.get("id")))
            self._answered.set()

    async def flush(self) -> None:
        async with self._writing:
            await self._replies.flush()


def _message(line: str) -> JsonObject:
    """The SDK answers a line that is no message."""
    # orjson would first set aside twelve times the line's length.
    with suppress(ValueError):
        if is_object(message := pydantic_core.from_json(line)):
            return message
    return {}


def _next_line(file: TextIO) -> str | types.JSONRPCError:
    """A line that is too long is skipped, and gives its refusal."""
    line = file.readline(LONGEST_LINE)
    if len(line) < LONGEST_LINE:
        return line
    start, end = line[:_KEPT], line[-_KEPT:]
    while not end.endswith("\n") and (line := file.readline(2**20)):
        end = (end + line)[-_KEPT:]
    id = outer_id(start.encode(), end.encode(), b"method|params")
    error = types.ErrorData(code=types.INVALID_REQUEST, message=TOO_LARGE)
    return types.JSONRPCError(jsonrpc="2.0", id=id, error=error)


async def _lines(file: TextIO) -> AsyncIterator[str | types.JSONRPCError]:
    """The SDK's own reader cannot be cancelled, so a signal would not end the server."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | types.JSONRPCError]()

    def read() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            try:
                while line := _next_line(file):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(lines.put_nowait, "")

    Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line
