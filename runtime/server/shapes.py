"""The shapes of requests and responses. They read requests, and describe both in OpenAPI."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, FailFast, Field

from ..flow.events import RunError, Status, Usage, Wait
from ..flow.values import Json, JsonObject
from .callers import LONGEST_NAME

Name = Annotated[str, Field(max_length=LONGEST_NAME)]
_GREETING = {"role": "user", "content": "Hello"}


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class Start(_Request):
    input: Json = Field(default_factory=dict[str, Json])
    user: Name | None = None
    """Whose memory the run uses. Without one, it shares memory with no other thread."""
    thread: Name | None = None
    """Without one, a new thread begins, which has the run's id."""
    context: JsonObject = {}
    """What the flow reads as `run.context`."""


class Resume(_Request):
    wait: str | None = None
    """The wait's id. It may be left out when only one is open."""
    answer: Json = Field(default_factory=lambda: None)
    """Leave it out to go on with a run that failed or was interrupted."""


class Fork(_Request):
    node: str = Field(alias="from")
    flow: str | None = None


class ChatRequest(BaseModel):
    """Sampling options and tools are ignored: they are the flow's business."""

    model_config = ConfigDict(strict=True)

    model: str
    messages: Annotated[list[JsonObject], Field(min_length=1, examples=[[_GREETING]]), FailFast()]
    stream: bool | None = False
    modalities: Annotated[list[str], FailFast()] | None = None
    stream_options: JsonObject | None = None
    user: Name | None = None


class Run(BaseModel):
    run_id: str
    status: Status
    output: Json = Field(default_factory=lambda: None)
    error: RunError | None = None
    waits: list[Wait] = []
    usage: Usage


class RunSummary(BaseModel):
    run_id: str
    flow: str
    status: Status
    user: str
    thread: str
    started_by: str | None
    forked_from: str | None
    started_at: float
    stopped_at: float | None
    error: RunError | None
    usage: Usage


class OpenWait(BaseModel):
    run_id: str
    id: str
    node: str
    kind: Literal["approval", "ask", "interrupted"]
    prompt: str
    answer_schema: JsonObject = Field(alias="schema")
    path: str
    expires_at: float | None


class Flow(BaseModel):
    id: str
    name: str | None
    description: str | None
    input: JsonObject | None
    output_schema: JsonObject | None
    can_chat: bool


class File(BaseModel):
    name: str
    mime: str
    ref: str


class StoredFile(File):
    user: str | None
    size: int
    at: float


class Thread(BaseModel):
    thread: str
    flow: str
    user: str
    latest_run: str
    status: Status
    latest_at: float


class Message(BaseModel):
    run_id: str
    role: Literal["user", "assistant"]
    text: str
    files: list[JsonObject]
    at: float


class _Page(BaseModel):
    next_cursor: str | None


class Flows(_Page):
    flows: list[Flow]


class Runs(_Page):
    runs: list[RunSummary]


class Waits(_Page):
    waits: list[OpenWait]


class Threads(_Page):
    threads: list[Thread]


class Messages(_Page):
    messages: list[Message]


class Files(_Page):
    files: list[StoredFile]


class Health(BaseModel):
    status: Literal["ok", "stopping"]


class Problem(BaseModel):
    code: str
    severity: Literal["error", "warning"]
    node: str | None
    setting: str | None
    message: str


class Refusal(BaseModel):
    status: Literal["refused"]
    problems: list[Problem]


class Model(BaseModel):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class Models(BaseModel):
    object: Literal["list"]
    data: list[Model]


class ChatCompletion(BaseModel):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[JsonObject]
    usage: dict[str, int]


class ChatErrorDetails(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ChatError(BaseModel):
    error: ChatErrorDetails


REQUESTS = (Start, Resume, Fork, ChatRequest)
Responses = dict[int | str, dict[str, Any]]
_EVENT = {"properties": {name: {"type": "string"} for name in ("id", "event", "data")}}
EVENTS = {
    "text/event-stream": {"schema": {"type": "object", "description": "Each event.", **_EVENT}}
}
_REASONS = {
    401: "The token is missing, wrong or revoked.",
    403: "The token may not do this, or the request comes from another site.",
    404: "There is no such thing, for this token.",
    408: "The request's body stopped coming.",
    409: "The run is not in a state for this.",
    413: "The request is too large.",
    422: "The request or the flow has a mistake.",
    429: "A limit is reached. Retry-After says when to try again.",
    503: "The store cannot be used, or the server is stopping.",
}


def refusals(*statuses: int, shape: type[BaseModel] = Refusal) -> Responses:
    return {status: {"model": shape, "description": _REASONS[status]} for status in statuses}


def json_of(schema: JsonObject) -> JsonObject:
    return {"application/json": {"schema": schema}}


def reference(name: str) -> JsonObject:
    return {"$ref": f"#/components/schemas/{name}"}


def taking(request: type[BaseModel]) -> JsonObject:
    """For routes that read their own body, within the limits and whatever its Content-Type."""
    is_required = any(field.is_required() for field in request.model_fields.values())
    content = json_of(reference(request.__name__))
    return {"requestBody": {"required": is_required, "content": content}}
