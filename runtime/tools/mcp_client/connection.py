"""One live connection to a server. A task of its own holds it, as the SDK requires."""

import asyncio
import logging
from contextlib import suppress
from contextvars import ContextVar
from importlib.metadata import version
from time import monotonic
from typing import Any

from mcp import Client, StdioServerParameters, types

from ...config import Config
from ...flow.errors import Failure
from ...flow.services import Services
from ...flow.values import JsonObject, is_object
from ..vault import Vault
from .credentials import credentials
from .entries import Entry
from .faults import NotSent, diagnose
from .launching import launch_of, own_variables
from .listing import ServerTool
from .logins import has_own_key, stored_login
from .parsing import parse_before_validating
from .process import ServerProcess
from .questions import Asker, Questions
from .remote import http_client, http_streams, sse_streams

IDLE_SECONDS = 300
SECONDS_TO_SHOW_LIFE = 5
_SECONDS_TO_CLOSE = 4
_SECONDS_A_LIST_HOLDS = 30
_MOST_PAGES = 1000
_MOST_PRINTED = 600
_LOGIN = "login"
_EARLIER_TOKENS = 8

calling: ContextVar[Asker | None] = ContextVar("calling", default=None)
"""Over Streamable HTTP, the SDK handles a question in the context of the call that led to it."""

# What the SDK logs, with a traceback, also reaches the call that it concerns.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
parse_before_validating()


class Connection:
    def __init__(self, name: str, written: Entry, entry: Entry, services: Services) -> None:
        """`entry` is `written`, filled in."""
        self.name, self.entry, self._written, self._root = name, entry, written, services.root
        self._config, self._vault = services.get(Config), services.get(Vault)
        self.keys = credentials(written, entry)
        self.questions, self.turn = Questions(), asyncio.Lock()
        self.take_turns: set[str] = set()
        """The tools whose questions could be mixed up, were their calls to overlap."""
        self.is_retired = False
        self.may_be_hung = False
        self._users = 0
        self._client: Client | Failure = NotSent("It was closed while it started.")
        self._process: ServerProcess | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        self._tools: dict[str, ServerTool] = {}
        self._listed_at: float | None = None
        self._listing = asyncio.Lock()
        self.owner = asyncio.create_task(self._own())

    def hold(self) -> None:
        self._users += 1
        if self._idle:
            self._idle.cancel()

    def release(self) -> None:
        self._users -= 1
        if self.is_retired:
            self.retire()
        elif not self._users:
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.retire)

    def retire(self) -> None:
        """Take no new calls, and close when those under way have ended."""
        self.is_retired = True
        if not self._users:
            self.close()

    def close(self) -> None:
        if self._closing.is_set():
            return
        self.is_retired = True
        self._closing.set()
        patience = _SECONDS_TO_CLOSE if self._settled.is_set() else 0
        asyncio.get_running_loop().call_later(patience, self.owner.cancel)

    async def client(self) -> Client:
        await self._settled.wait()
        if isinstance(self._client, Failure):
            raise Failure(self.explain(self._client).message)
        return self._client

    async def _own(self) -> None:
        faults: list[Failure] = []
        try:
            for old_way in (False, True):
                try:
                    await self._connect(old_way)
                    return
                except Exception as error:
                    faults.append(diagnose(error, self.name))
                    if self._settled.is_set():
                        return
                    self._client = faults[0]
                    if not self._old_way_may_work(faults[0]):
                        return
        finally:
            self.is_retired = True
            self._settled.set()

    def _old_way_may_work(self, fault: Failure) -> bool:
        """Some servers exit at the newest greeting, and a bare url may lead to an SSE server."""
        if self._process:
            return self._process.status is not None and not isinstance(fault, NotSent)
        return not self.entry.kind and "HTTP 40" in fault.message

    async def _connect(self, old_way: bool) -> None:
        try:
            async with asyncio.timeout(self.entry.seconds) as deadline:
                is_old = old_way or self.entry.kind == "sse"
                async with Client(
                    await self._transport(is_old),
                    mode="legacy" if is_old else "auto",
                    client_info=types.Implementation(name="wirework", version=version("wirework")),
                    elicitation_callback=lambda context, params: self.questions.ask(
                        params, calling.get()
                    ),
                    message_handler=self._hear,
                    # Its check comes after the effect, where failing would only lose the result.
                    validate_tool_results=False,
                    cache=None,
                ) as self._client:
                    deadline.reschedule(None)
                    self._settled.set()
                    await self._closing.wait()
        except TimeoutError:
            raise NotSent(self.silence("start")) from None

    async def _transport(self, is_old: bool) -> Any:
        entry = self.entry
        if entry.command:
            self._process = ServerProcess(self._launch, self._ended)
            return self._process.streams()
        login = None
        if not has_own_key(entry):
            login = await stored_login(entry, self.name, self._config.data_folder())
        client = await http_client(entry, login, self._note_token)
        return sse_streams(entry, client, self._ended) if is_old else http_streams(entry, client)

    def _note_token(self, token: str) -> None:
        """A login's token changes, and an answer may still come to a call with an earlier one."""
        if (key := (_LOGIN, token)) not in self.keys:
            expired = [each for each in self.keys if each[0] == _LOGIN][:-_EARLIER_TOKENS]
            self.keys = (*(each for each in self.keys if each not in expired), key)

    def _launch(self) -> StdioServerParameters:
        variables = own_variables(self.entry, self._root)
        self.keys = credentials(self._written, self.entry.model_copy(update={"env": variables}))
        return launch_of(self.entry, self._root, variables)

    def _ended(self) -> None:
        if self._settled.is_set():
            self.retire()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._listed_at = None

    async def check_for_life(self) -> None:
        """Retire it unless it answers. A server that is only slow keeps what state it has."""
        with suppress(Exception):
            client = await self.client()
            await asyncio.wait_for(client.list_tools(), SECONDS_TO_SHOW_LIFE)
            self.may_be_hung = False
        if self.may_be_hung:
            self.retire()

    async def tools(self, afresh: bool) -> dict[str, ServerTool]:
        client, asked_at = await self.client(), monotonic()
        deadline = asyncio.get_running_loop().time() + self.entry.seconds
        async with self._listing:
            oldest = asked_at if afresh else asked_at - _SECONDS_A_LIST_HOLDS
            if self._listed_at is None or self._listed_at < oldest:
                try:
                    async with asyncio.timeout_at(deadline):
                        self._tools = await self._list(client)
                except Exception as error:
                    self._listed_at = None
                    self.retire()
                    if isinstance(error, TimeoutError):
                        raise self.explain(Failure(self.silence("list its tools"))) from None
                    raise NotSent(self.explain(error).message) from None
                self._listed_at = monotonic()
        return self._tools

    async def _list(self, client: Client) -> dict[str, ServerTool]:
        found: dict[str, ServerTool] = {}
        cursor, only, without = None, self.entry.only, self.entry.without
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                if tool.name not in without and (only is None or tool.name in only):
                    found[tool.name] = self._described(tool)
            if not (cursor := page.next_cursor):
                return found
        raise Failure(f"Its list of tools goes on for more than {_MOST_PAGES:,} pages.")

    def _described(self, tool: types.Tool) -> ServerTool:
        params: JsonObject = {"type": "object"} | tool.input_schema
        if not is_object(params.get("properties")):
            params["properties"] = {}
        read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        description = self.hide(tool.description or tool.title or "")
        return ServerTool(self.name, tool.name, description, params, read_only)

    def silence(self, task: str) -> str:
        cure = 'If it needs longer, set "timeoutSeconds" in its entry in mcp.json.'
        return f"It did not {task} within {self.entry.seconds:g} s. {cure}"

    def explain(self, error: BaseException) -> Failure:
        """The error in words, with what the process said last, and without the entry's keys."""
        failure = diagnose(error, self.name)
        message = self.hide(f"The MCP server '{self.name}' failed. {failure.message}")
        if self._process and (status := self._process.status) is not None:
            message += f" It ended with status {status}." if status else ""
            printed = self.hide(self._process.printed.decode(errors="replace")).strip()
            message += f" It last printed: {printed[-_MOST_PRINTED:]}" if printed else ""
        return type(failure)(message)

    def hide(self, text: str) -> str:
        return self._vault.mask(text, self.keys)
