"""A server at a URL: Streamable HTTP, or the older HTTP with SSE."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from ...flow.errors import CutOff, Failure
from .ending import watched
from .entries import Entry
from .faults import MOST_MESSAGE_BYTES, OVERSIZE, HttpFault, NotSent

_SECONDS_TO_CONNECT = 15


@asynccontextmanager
async def http_streams(entry: Entry, client: httpx2.AsyncClient) -> AsyncGenerator[Any]:
    transport = streamable_http_client(
        entry.url,
        http_client=client,
        max_sse_event_size=MOST_MESSAGE_BYTES,
        keep_open_on_network_error=True,
    )
    async with client, transport as streams:
        yield streams


@asynccontextmanager
async def sse_streams(
    entry: Entry, client: httpx2.AsyncClient, on_end: Callable[[], None]
) -> AsyncGenerator[Any]:
    """The session lasts as long as one stream, and `on_end` tells the pool when that ends."""

    def made(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return client

    transport = sse_client(
        entry.url, httpx_client_factory=made, max_sse_event_size=MOST_MESSAGE_BYTES
    )
    async with watched(transport, on_end) as streams:
        yield streams


async def http_client(
    entry: Entry, login: httpx2.Auth | None, on_token: Callable[[str], None]
) -> httpx2.AsyncClient:
    """`on_token` is told each token of the login before it is sent."""

    async def sending(request: httpx2.Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and token:
            on_token(token)

    # Making a client reads the certificates from disk.
    return await asyncio.to_thread(
        _Client,
        # Without compression, the limit on a body's size is a limit on memory.
        headers={"Accept-Encoding": "identity"} | entry.headers,
        auth=login,
        event_hooks={"request": [sending] if login else []},
        timeout=httpx2.Timeout(None, connect=_SECONDS_TO_CONNECT),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
    )


class _Client(httpx2.AsyncClient):
    """Bounds what is read, and keeps the HTTP status, which the SDK leaves out of its errors."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        if request.method != "POST" or response.is_redirect or (is_stream and response.is_success):
            return response
        body = await _read(response)
        status = response.status_code
        if response.is_error:
            error = _protocol_error(body)
            said = f"It answered HTTP {status} {response.reason_phrase}."
            if status in (400, 404) and MCP_SESSION_ID in request.headers:
                # It has restarted. The protocol says 404, and many servers say 400.
                raise HttpFault(NotSent(f"{said} {error or ''}".strip()))
            if status in (401, 403):
                raise HttpFault(Failure(f"{said} Check the key in its headers."))
            if not error and b'"server/discover"' not in request.content[:200]:
                may_have_run = status >= 500 and status != 503
                raise HttpFault(CutOff(said) if may_have_run else Failure(f"{said} Check its url."))
        kept = {k: v for k, v in response.headers.items() if k != "content-encoding"}
        return httpx2.Response(status, headers=kept, content=body, request=request)


async def _read(response: httpx2.Response) -> bytes:
    data = bytearray()
    try:
        async for piece in response.aiter_bytes():
            data += piece
            if len(data) > MOST_MESSAGE_BYTES:
                raise HttpFault(CutOff(OVERSIZE))
    finally:
        await response.aclose()
    return bytes(data)


def _protocol_error(body: bytes) -> str | None:
    try:
        return types.JSONRPCError.model_validate_json(body).error.message
    except ValueError:
        return None
