"""What the owner does with users' memory: browse, search, correct, export and erase it."""

from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

from sqlalchemy import Connection

from ..flow.errors import refusal
from ..flow.services import Services
from ..flow.values import Json, JsonObject, as_json, is_object
from ..store import channels, notes, records, scores, users
from ..store.database import Database, refusing
from ..store.deleting import delete_runs_of_user
from ..store.files import Files, Missing
from ..store.journal import read_entries
from ..store.memories import Subject
from ..store.owners import Owner
from ..store.users import Message, ThreadSummary, UserSummary, WorkingMemory
from . import working
from .bank import MemoryBank

_ALL = 2**62


@dataclass(frozen=True, slots=True)
class Thread:
    messages: list[Message]
    notes: str
    """What observational memory has condensed it to."""


@dataclass(frozen=True, slots=True)
class Found:
    space: str
    thread: str
    role: str
    text: str
    at: float
    score: float


@dataclass(frozen=True, slots=True)
class Erased:
    messages: int
    files: int
    runs: int


class MemoryAdmin:
    """`project.memory`. Where `space` may be left out, that means every space."""

    def __init__(self, services: Services) -> None:
        self._services, self._database = services, services.get(Database)

    @refusing
    async def users(self, *, space: str | None = None, limit: int = 100) -> list[UserSummary]:
        """Each user once for each space, the latest first."""
        return await self._database.read(lambda sql: users.summaries(sql, space, limit))

    @refusing
    async def threads(
        self, user: str | None = None, *, space: str | None = None, limit: int = 50, offset: int = 0
    ) -> list[ThreadSummary]:
        """The latest first."""
        return await self._database.read(lambda sql: users.threads(sql, space, user, limit, offset))

    @refusing
    async def thread(
        self, user: str, thread: str, *, space: str, limit: int = 200, offset: int = 0
    ) -> Thread:
        """Its latest messages, oldest first. `offset` leaves out that many at the end."""
        read = partial(_thread, subject=Subject(space, user), thread=thread)
        return await self._database.read(partial(read, limit=limit, offset=offset))

    @refusing
    async def search(
        self,
        user: str,
        text: str,
        *,
        space: str | None = None,
        thread: str | None = None,
        top_k: int = 10,
    ) -> list[Found]:
        """What recall finds for a text, best first."""
        bank = self._services.get(MemoryBank)
        spaces = [space] if space else await self._database.read(lambda s: users.spaces(s, user))
        found = [
            Found(each, memory.thread, memory.role, memory.text, memory.at, round(score, 4))
            for each in spaces
            for memory, score in await bank.recall(Subject(each, user), text, top_k, thread)
        ]
        return sorted(found, key=lambda match: -match.score)[:top_k]

    @refusing
    async def working(self, user: str, *, space: str | None = None) -> list[WorkingMemory]:
        return await self._database.read(lambda sql: users.working(sql, space, user))

    @refusing
    async def set_working(
        self, user: str, value: Json, *, space: str, thread: str | None = None, seen: Json = None
    ) -> Json:
        """Store text for a template, or an object for a schema, and give what is now stored.

        `seen` is the value that was edited. With it, what an agent has changed since is kept.
        """
        is_like = seen is None or type(seen) is type(value)
        if not (is_like and (isinstance(value, str) or is_object(value))):
            raise refusal("bad_input", "Working memory is either text or a JSON object.")
        where, value = (Subject(space, user), thread or notes.ALL_THREADS), as_json(value)
        return await self._database.write(
            lambda sql: working.change(sql, *where, seen, value), about=Subject(space, user).topic
        )

    @refusing
    async def export(self, user: str, *, space: str | None = None) -> JsonObject:
        """All that is stored about a user. Files and runs are in no space: one leaves them out."""
        stored, files = await self.export_lazily(user, space=space)
        return stored | {"files": [file async for file in files]}

    @refusing
    async def export_lazily(
        self, user: str, *, space: str | None = None
    ) -> tuple[JsonObject, AsyncIterator[JsonObject]]:
        """The export without its files, and those one by one, since all may not fit in memory."""
        owner, files = self._services.get(Owner), self._services.get(Files)

        def read(sql: Connection) -> JsonObject:
            threads = [
                {"space": each.space, "thread": each.thread}
                | asdict(_thread(sql, Subject(each.space, user), each.thread, _ALL, 0))
                for each in users.threads(sql, space, user, _ALL, 0)
            ]
            runs = [
                asdict(run)
                | {"journal": list(map(asdict, read_entries(sql, run.id)))}
                | {"scores": list(map(asdict, scores.of_run(sql, run.id)))}
                for run in ([] if space else records.runs_of_user(sql, owner, user))
            ]
            written = list(map(asdict, users.working(sql, space, user)))
            state = users.state(sql, space, user)
            kept = {"threads": threads, "working": written, "state": state, "runs": runs}
            queued = [] if space else channels.queued_of(sql, user)
            return kept | ({"queued": queued} if queued else {})

        async def contents(listed: list[JsonObject]) -> AsyncIterator[JsonObject]:
            for file in listed:
                # A crash may have come between noting a file and writing it.
                with suppress(Missing):
                    yield file | {"base64": b64encode(await files.get(file)).decode()}

        listed = [] if space else await files.of_user(user)
        return {"user": user, **await self._database.read(read)}, contents(listed)

    @refusing
    async def erase(self, user: str, *, space: str | None = None, runs: bool = False) -> Erased:
        """Erase a user's memory, state and files for good, and with `runs` their stored runs."""
        if space is not None and runs:
            raise refusal("bad_input", "Runs are in no space. To erase them, name no space.")
        owner, gone = self._services.get(Owner), 0
        if space is None:
            await self._database.write(lambda sql: channels.erase(sql, user, with_runs=runs))
        if runs:
            gone = await self._database.write(lambda s: delete_runs_of_user(s, owner, user))
        files = await self._services.get(Files).erase(user) if space is None else 0
        messages = await self._services.get(MemoryBank).forget(space, user, with_state=True)
        if space is None:
            # Runs and state are written for speed, which leaves stray copies in unused space.
            await self._database.scrub(rewrite=True)
        return Erased(messages, files, gone)


def _thread(
    connection: Connection, subject: Subject, thread: str, limit: int, offset: int
) -> Thread:
    messages = users.messages(connection, subject, thread, limit, offset)
    return Thread(messages, notes.read_observed(connection, subject, thread).notes)
