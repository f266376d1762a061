"""Reads request bodies and writes responses, for every route."""

import asyncio
import json
from collections.abc import Iterator

import orjson
from pydantic import BaseModel, ValidationError
from starlette.responses import Response

from ..flow.errors import Problem, Refused
from ..flow.settings import explain
from ..flow.values import Json, JsonObject, is_object, parse_json

_MOST_BYTES_ON_THE_LOOP = 2**18
_MOST_UNKNOWN_KEYS = 20
_INVALID_RPC_REQUEST = -32600
_STATUS = {
    "unauthorized": 401,
    "bad_signature": 401,
    "not_allowed": 403,
    "unknown_flow": 404,
    "unknown_run": 404,
    "unknown_file": 404,
    "unknown_thread": 404,
    "unknown_route": 404,
    "unknown_trigger": 404,
    "too_slow": 408,
    "unknown_wait": 409,
    "finished": 409,
    "running": 409,
    "key_spent": 409,
    "too_large": 413,
    "rate_limited": 429,
    "busy": 429,
    "store": 503,
    "stopping": 503,
    "out_of_order": 503,
}
# OpenAI's clients repeat a request after a 409 or a 500, which would run the flow's calls again.
NO_RETRY = {"x-should-retry": "false"}


class TryLater(Refused):
    def __init__(self, code: str, message: str, seconds: int = 1) -> None:
        super().__init__(Problem(code, f"{message} Try again in {seconds} s."))
        self.seconds = seconds


def to_bytes(value: Json) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        # A refusal may quote half of a character, and a value may be nested as deeply as it can be.
        return json.dumps(value).encode()


def json_response(
    value: Json, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(to_bytes(value), status, headers, "application/json")


def refused_response(refused: Refused, path: str, status: int | None = None) -> Response:
    """Under /v1 it has the shape of OpenAI's errors. At /mcp it is a JSON-RPC error too."""
    first = refused.problems[0]
    status = status or (422 if first.node else _STATUS.get(first.code, 422))
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if status in (429, 503):
        headers["Retry-After"] = str(refused.seconds if isinstance(refused, TryLater) else 1)
    if path == "/mcp":
        # An MCP client shows the cause only if it comes in this shape.
        error = {"code": _INVALID_RPC_REQUEST, "message": str(refused)}
        rpc: JsonObject = {"jsonrpc": "2.0", "id": None, "error": error}
        return json_response(refused.to_json() | rpc, status, headers)
    if not path.startswith("/v1/"):
        return json_response(refused.to_json(), status, headers)
    kind = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}.get(
        status, "server_error" if status >= 500 else "invalid_request_error"
    )
    error = openai_error(str(refused), kind, first.code, first.setting)
    return json_response(error, status, headers | NO_RETRY if status == 409 else headers)


def openai_error(message: str, kind: str, code: str, param: str | None = None) -> JsonObject:
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


async def parsed[M: BaseModel](data: bytes, model: type[M]) -> M:
    if len(data) > _MOST_BYTES_ON_THE_LOOP:
        return await asyncio.to_thread(_parse, data, model)
    return _parse(data, model)


def _parse[M: BaseModel](data: bytes, model: type[M]) -> M:
    given = parse_json(data or b"{}", "The request", "bad_input")
    keys = [field.alias or name for name, field in model.model_fields.items()]
    if is_object(given):
        # Each would be a problem of its own, and a million of them take gigabytes.
        unknown = [key for key in given if key not in keys]
        for key in unknown[_MOST_UNKNOWN_KEYS:]:
            del given[key]
    try:
        return model.model_validate(given)
    except ValidationError as invalid:
        raise Refused(*_problems(explain(invalid.errors(), given, keys))) from None


def _problems(mistakes: Iterator[tuple[str, str]]) -> Iterator[Problem]:
    return (Problem("bad_input", why, setting=place or None) for place, why in mistakes)
