"""Reads the protocol's large messages, for the client and the server."""

import re
from functools import cache
from typing import Any

import pydantic_core
from mcp import types

_VERSION = rb'(?:\s*,?\s*"jsonrpc"\s*:\s*"2.0"\s*,?)?\s*'
_ID = rb'"id"\s*:\s*(?:(\d+)|"([\w.:-]*)")' + _VERSION


@cache
def parse_before_validating() -> None:
    """Straight from JSON, pydantic takes 70 times the size of a message with many small values.

    Every transport of the SDK reads through this one adapter, and none lets us give another.
    """
    adapter: Any = types.jsonrpc_message_adapter
    directly = adapter.validate_json

    def validate_json(data: str | bytes | bytearray, **options: Any) -> types.JSONRPCMessage:
        try:
            parsed = pydantic_core.from_json(data)
        except ValueError, TypeError:
            # For the error that the SDK expects.
            return directly(data, **options)
        return adapter.validate_python(parsed, **options)

    adapter.validate_json = validate_json


def outer_id(start: bytes | bytearray, end: bytes | bytearray, keys: bytes) -> int | str | None:
    """The id of a message of which only the ends are kept. Unless it is last, `keys` follow it."""
    first = re.match(rb"\s*\{" + _VERSION + _ID + rb',?\s*"(?:' + keys + b")", start)
    if found := first or re.search(_ID + rb"\}\s*$", end):
        return int(found[1]) if found[1] else found[2].decode()
    return None
