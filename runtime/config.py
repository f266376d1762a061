"""The owner's settings: wirework.toml and .env."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from .flow.errors import Failure, Problem, Refused, refusal, suggest
from .flow.services import Service, Services
from .flow.settings import Place, explain
from .flow.values import Json, JsonObject, dotted, is_list, is_object
from .handwritten.env import parse_env
from .handwritten.text import read_text
from .handwritten.toml import parse_toml

CONFIG_FILE = "wirework.toml"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_OTHER_VARIABLE = re.compile(r"\$(?:env:|\{env:)?([A-Z][A-Z\d]*_[A-Z\d_]+)\}?|%([A-Z][A-Z\d_]+)%")
_PRIVATE = {"database", "api_key", "token", "app_token"}
_DATABASE = re.compile(r"postgres(ql)?://|\$\{")
_added_by_projects: set[str] = set()
_changing_environment = Lock()


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Price(_Table):
    """US dollars for a million tokens."""

    input: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    output: Annotated[float, Field(ge=0, allow_inf_nan=False)]

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Endpoint(_Table):
    base_url: Annotated[str, Field(pattern=r"^(https?://|\$\{)")]
    api_key: str | None = None
    context_window: PositiveInt | None = None
    price: Price | None = None
    prices: dict[str, Price] = {}
    """By name, for the models whose price is not `price`."""


class SpendingLimits(_Table):
    tokens: PositiveInt | None = None
    cost: PositiveFloat | None = None


def _public_url(url: str) -> str:
    """As a browser writes it in `Origin`."""
    found = re.fullmatch(r"(https?)://([a-z\d_.-]+|\[[\da-f:]+\])(?::(\d+))?/?", url.lower())
    if not found:
        raise ValueError("write a scheme and a host, with no path: https://flows.example.com")
    scheme, host, port = found.groups()
    is_usual = port in (None, {"http": "80", "https": "443"}[scheme])
    return f"{scheme}://{host}" if is_usual else f"{scheme}://{host}:{port}"


class Serving(_Table):
    public_url: Annotated[str, AfterValidator(_public_url)] | None = None
    runs_per_second: PositiveFloat = 1000
    max_runs: PositiveInt = 1000
    max_runs_each: PositiveInt = 500
    max_listeners: PositiveInt = 1000
    max_request_mb: Annotated[float, Field(gt=0, le=32)] = 32


class TemporalOptions(_Table):
    address: Annotated[str, Field(min_length=1)]
    namespace: Annotated[str, Field(min_length=1)] = "default"
    queue: str | None = None
    api_key: str | None = None
    tls: bool | None = None
    """By default it is on if there is a key, or any of the next four."""
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    server_name: str | None = None
    failover_seconds: Annotated[float, Field(ge=3, le=3600)] = 8
    drain_seconds: Annotated[float, Field(ge=0, le=86_400)] = 25


def _ids(given: Json) -> Json:
    """Telegram's and Discord's ids are numbers, and one id needs no list around it."""
    listed = given if is_list(given) else [given]
    return [str(id).strip() if type(id) in (int, str) else id for id in listed]


class Channel(_Table):
    platform: Literal["slack", "telegram", "discord"]
    flow: str
    token: Annotated[str, Field(repr=False)]
    app_token: Annotated[str, Field(repr=False)] = ""
    allow: Annotated[list[str], BeforeValidator(_ids)] = []
    """The people and groups that the bot answers, or `*` for anyone."""
    approvers: Annotated[list[str], BeforeValidator(_ids)] = []
    api_url: Annotated[str, Field(pattern=r"^(https?://|\$\{)")] | None = None


def _named_channels(given: Json) -> Json:
    """Refused here, since the usual message would quote the value, which may be a token."""
    if is_object(given) and all(
        re.fullmatch(r"[\w-]{1,50}", name, re.ASCII) and is_object(table)
        for name, table in given.items()
    ):
        return given
    cure = "a table with a name of letters, digits, _ and -, such as [channels.support]"
    raise refusal("schema", f"{CONFIG_FILE}, channels: Each channel is {cure}.")


def _embedding_model(name: str) -> str:
    if name in ("auto", "english", "multilingual") or re.match(r"[^/]+/.|\$\{", name):
        return name
    raise ValueError("write auto, english, multilingual or a model's provider/name")


class Options(_Table):
    default_model: str | None = None
    embedding_model: Annotated[str, AfterValidator(_embedding_model)] = "auto"
    transcription_model: str | None = None
    speech_model: str | None = None
    allow_hosts: list[str] = []
    database: Annotated[str | None, Field(repr=False)] = None
    secrets: dict[str, list[str]] = {}
    endpoints: dict[str, Endpoint] = {}
    limits: SpendingLimits | None = None
    channels: Annotated[dict[str, Channel], BeforeValidator(_named_channels)] = {}
    server: Serving | None = None
    temporal: TemporalOptions | None = None


_TABLES: dict[str, type[_Table]] = {
    "endpoints": Endpoint,
    "limits": SpendingLimits,
    "channels": Channel,
    "server": Serving,
    "temporal": TemporalOptions,
}
_TOP_KEYS = {"allow_hosts", "database", *(key for key in Options.model_fields if "_model" in key)}


class Config(Service):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.options = Options()
        self._texts: tuple[str, str] | None = None
        self._names: list[str] = []
        self._added: set[str] = set()
        try:
            self.refresh()
        except BaseException:
            # Nobody will close a service that was not made.
            self._load_environment({})
            raise

    def refresh(self) -> None:
        """Read both files again, so that a studio that is running sees a new key."""
        root = self.services.root
        texts = read_text(root / ".env"), read_text(root / CONFIG_FILE)
        # Another project in this process may have added a key, and taken it away when it closed.
        with _changing_environment:
            if texts != self._texts or not all(name in os.environ for name in self._names):
                self._load_environment(parse_env(texts[0], ".env"))
                self.options = _parse(texts[1])
                self._texts = texts

    def _load_environment(self, values: dict[str, str]) -> None:
        while self._added:
            _added_by_projects.discard(name := self._added.pop())
            os.environ.pop(name, None)
        for name, value in values.items():
            if name in _added_by_projects and os.environ.get(name, value) != value:
                message = f"Another open project has set {name} to another value in its .env"
                raise refusal("conflict", f"{message}, and a process has one environment.")
        self._names = list(values)
        self._added = {name for name in self._names if name not in os.environ}
        _added_by_projects.update(self._added)
        os.environ.update({name: values[name] for name in self._added})

    async def aclose(self) -> None:
        self._load_environment({})

    def data_folder(self) -> Path:
        folder = self.services.root / ".wirework"
        if not (ignore := folder / ".gitignore").exists():
            folder.mkdir(mode=0o700, exist_ok=True)
            ignore.write_text("*\n", encoding="utf-8")
        return folder


def require_set(value: str) -> str:
    """A setting's value, unless it reads a variable that is not set."""
    if unset := _VARIABLE.search(value):
        message = f"{CONFIG_FILE} reads {unset[1]}, which is not set."
        raise Failure(f"{message} Set it in the environment or in .env.")
    return value


def _parse(text: str) -> Options:
    written = parse_toml(text, CONFIG_FILE)
    if not (mistakes := list(_slips(written))):
        try:
            options = Options.model_validate(_expanded(written))
        except ValidationError as invalid:
            # As it is written, since a variable's value may be a key.
            errors = invalid.errors()
            for error in errors:
                error["input"] = _written_at(written, error["loc"])
            mistakes = list(explain(errors, written, [], _nearest_key))
        else:
            if options.database is None or _DATABASE.match(options.database):
                return options
            why = "`database` begins with postgresql://. Without it, SQLite in .wirework/ is used."
            raise refusal("schema", f"{CONFIG_FILE}: {why}")
    raise Refused(*(Problem("schema", f"{CONFIG_FILE}, {at}: {why}") for at, why in mistakes))


def _written_at(written: Json, place: tuple[int | str, ...]) -> Json:
    for key in place:
        with suppress(LookupError, TypeError):
            written = written if isinstance(written, str) else written[key]
    is_private = is_list(written) or is_object(written) or _PRIVATE.intersection(place[-1:])
    return "…" if is_private else written


def _nearest_key(path: Place) -> str:
    """Of the table that an unknown one stands in."""
    *tables, key = path
    table = Price if {"price", "prices"} & {*tables} else _TABLES.get(str(path[0]))
    return suggest(key, (table if tables and table else Options).model_fields)


def _slips(table: JsonObject, *place: str) -> Iterator[tuple[str, str]]:
    """What would pass for something else, or be refused without its cause."""
    for key, value in table.items():
        at = dotted([*place, key])
        if is_object(value):
            yield from _slips(value, *place, key)
        elif place and key in _TOP_KEYS:
            yield at, f"It has come under [{dotted(place)}]. Move it above the first [table]."
        elif place == ("secrets",) and not is_list(value):
            yield at, 'List where it may go, as in ["api.github.com"]. Its value belongs in .env.'
        elif isinstance(value, str) and (found := _OTHER_VARIABLE.fullmatch(value)):
            yield at, f"To read the environment, write ${{{found[1] or found[2]}}}."


def _expanded(value: Json) -> Json:
    """An unset variable stays as it is written: it is an error only to a run that needs it."""
    if is_object(value):
        return {key: _expanded(part) for key, part in value.items()}
    if is_list(value):
        return list(map(_expanded, value))
    if isinstance(value, str):
        return _VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), value)
    return value
