"""Starts, resumes, forks and cancels runs."""

import asyncio
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import time
from typing import NamedTuple, Protocol

from sqlalchemy import Connection

from ..engine.flows import BadInput, checked_input
from ..engine.run import Run
from ..flow.context import RunInfo
from ..flow.errors import Failure, Problem, Refused, refusal
from ..flow.events import Event, Limits, Listener, Result
from ..flow.naming import NameRule
from ..flow.services import Services
from ..flow.values import TOO_LARGE, Json, JsonObject, as_json, encode
from ..store import records, tickets
from ..store.backend import Conflict
from ..store.committer import Committer
from ..store.database import StoreError
from ..store.journal import Entry, Journal
from ..store.owners import Owner
from ..store.state import read_state
from .background import Background, Work
from .forking import reusable
from .live import POLL_SECONDS, LiveRuns
from .stored import NO_ANSWER, StoredRun, StoredRuns
from .versions import Version, Versions

_RUN_ID = NameRule(".:@", 200)
_LONGEST_POLL = 0.5


def new_id() -> str:
    """Sorts by time, so that new rows are appended to the store's indexes."""
    return f"{int(time() * 1000):011x}{os.urandom(6).hex()}"


class Terms(NamedTuple):
    """What a caller sets for the stretch of a run that it starts."""

    listener: Listener | None
    limits: Limits
    started_by: str | None = None
    detach: bool = False
    """Whether the caller goes on once the run is committed."""


class Workers(Protocol):
    """Other processes, which drive the runs that this one accepts."""

    def offer(self, ticket: str, /) -> object: ...

    async def follow(self, run_id: str, listener: Listener | None = None, since: int = 0) -> Result:
        """The run's next stop. The listener hears what follows that many journal entries."""
        ...

    async def interrupt(self, run_id: str, ticket: str) -> None:
        """Stop a run whose caller has given up, so that it can be resumed."""

    async def keep(self, stopping: asyncio.Event) -> None:
        """Do the keeper's part, until the server stops."""


class Runner:
    def __init__(self, services: Services, versions: Versions, durable: bool) -> None:
        self._services, self._versions, self._durable = services, versions, durable
        self.live, self._stored = LiveRuns(services), services.get(StoredRuns)
        self.background = Background()
        self.workers: Workers | None = None

    async def start(
        self, version: Version, given: Json, info: RunInfo, terms: Terms, *, is_new_thread: bool
    ) -> Result:
        _require_run_id(info.id)
        self._require_open()
        given = _accepted(version, given)
        state: JsonObject = {}
        # A stored run keeps the state even if it reads none, since a fork of it may.
        if not is_new_thread and (self._durable or version.plan.reads_state):
            state = await self._stored.read(lambda connection, _: read_state(connection, info))
        if info.id in self.live or info.id in self.background:
            raise _taken(info.id)
        if not self._durable:
            run = Run(info, state, self._services, None, terms.listener)
            work = self.live.drive(run, version.plan, given, terms.limits)
            return await (self._see_to(info.id, work, terms) if terms.detach else work)
        return await self._start_stored(version, given, info, state, terms, [], None)

    async def _start_stored(
        self,
        version: Version,
        given: Json,
        info: RunInfo,
        state: JsonObject,
        terms: Terms,
        reused: list[Entry],
        forked_from: str | None,
    ) -> Result:
        owner = self._stored.owner
        journal = Journal(self._services.get(Committer), info.id)
        row = {"id": info.id, "flow": version.plan.flow.id, "version": version.id}
        row |= {"status": "running", "owner": owner.id, "user": info.user, "thread": info.thread}
        row |= {"started_by": terms.started_by, "due_at": self.live.due_while_owned(info.id)}
        journal.add_run(
            row | {"forked_from": forked_from, "started_at": info.started_at}, version.documents
        )
        start = {"space": info.space, "context": info.context, "messages": info.messages}
        with _refusing("too_large", Failure):
            journal.append("start", "", encode(start | {"files": info.files, "state": state}))
        journal.append("input", "", encode(given))
        for entry in reused:
            journal.append(entry.kind, entry.path, encode(entry.value), entry.ports, entry.began_at)
        run = Run(info, state, self._services, journal, terms.listener)
        run.replay(reused, [])
        if info.id in owner.runs:
            raise _taken(info.id)
        owner.runs.add(info.id)
        ticket = self._release(run, terms)
        try:
            await journal.commit()
        except BaseException as error:
            owner.runs.discard(info.id)
            if isinstance(error, StoreError):
                is_taken = isinstance(error, Conflict)
                raise _taken(info.id) if is_taken else refusal("store", error.message) from None
            raise
        work = (
            self._hand_over(run, version, given, terms, ticket)
            if ticket
            else self._go_on(run, version, given, terms)
        )
        return await self._see_to(info.id, work, terms)

    async def resume(self, run_id: str, wait: str | None, answer: Json, terms: Terms) -> Result:
        self._require_open()
        version = await self.version_of(run_id)
        if answer is not NO_ANSWER:
            with _refusing("bad_input", Failure):
                answer = as_json(answer)
        elif wait is not None:
            raise refusal("bad_input", f"Give an answer for the wait '{wait}'.")
        due_at = self.live.due_while_owned(run_id)
        taken = await self._stored.take_over(run_id, wait, answer, due_at)
        if isinstance(taken, str):
            return await self._see_to(run_id, self._pass_on(run_id, taken, version, terms), terms)
        return await self._see_to(run_id, self._replay(taken, version, terms), terms)

    async def wake(self, run_id: str, listener: Listener | None = None) -> Result | None:
        """Drive a run here until it stops or parks, if it is due and nobody else has it."""
        if self.live.is_draining:
            return None
        version = await self.version_of(run_id)
        stored = await self._stored.take_if_due(run_id, self.live.due_while_owned(run_id))
        terms = Terms(listener, Limits(), detach=True)
        return stored and await self._replay(stored, version, terms)

    async def finished(self, run_id: str) -> Result:
        """The run's next stop, whichever process has it. A sleep is no stop."""

        def look(connection: Connection, owner: Owner) -> tuple[Result, float | None]:
            due_at = records.get_run(connection, owner, run_id).due_at
            return records.get_result(connection, owner, run_id), due_at

        while True:
            if (result := await self.background.outcome(run_id)) and result.status != "running":
                return result
            self._require_stored(run_id)
            if self.workers:
                return await self.workers.follow(run_id)
            result, due_at = await self._stored.read(look)
            is_kept = due_at is not None and self.live.is_serving
            goes_on = result.status == "running" or (result.status == "interrupted" and is_kept)
            if not goes_on or (self.live.is_draining and run_id not in self.live):
                return result
            await asyncio.sleep(min(max((due_at or 0) - time(), POLL_SECONDS), _LONGEST_POLL))

    async def _see_to(self, run_id: str, work: Work, terms: Terms) -> Result:
        if terms.detach:
            self.background.add(run_id, work)
            return Result(run_id, "running")
        result = await work
        return result if result and result.status != "running" else await self.finished(run_id)

    async def _pass_on(
        self, run_id: str, wait: str, version: Version, terms: Terms
    ) -> Result | None:
        """Stay until a live owner has read an answer, and take the run if it leaves without."""
        outcome, due_at = True, self.live.due_while_owned(run_id)
        while outcome is True:
            await asyncio.sleep(POLL_SECONDS)
            outcome = await self._stored.take_if_unread(run_id, wait, due_at)
            if self.live.is_draining:
                break
        return None if isinstance(outcome, bool) else await self._replay(outcome, version, terms)

    def _replay(self, stored: StoredRun, version: Version, terms: Terms) -> Work:
        run = stored.replayed(Run, self._services, terms.listener)
        if ticket := self._release(run, terms):
            return self._hand_over(run, version, stored.input, terms, ticket, is_committed=False)
        return self._go_on(run, version, stored.input, terms)

    async def _go_on(self, run: Run, version: Version, given: Json, terms: Terms) -> Result:
        """Drive a stretch of a stored run that this process has claimed."""
        try:
            may_park = terms.detach and self.live.is_serving
            return await self.live.drive(run, version.plan, given, terms.limits, may_park)
        finally:
            self._stored.owner.runs.discard(run.info.id)

    def _release(self, run: Run, terms: Terms) -> str | None:
        """The ticket of a run that its next commit leaves to workers. Evaluations stay here."""
        if not (self.workers and run.journal) or run.info.id in self.live.unscored:
            return None
        run.limit(terms.limits)
        return tickets.hand_over(run.journal)

    async def _hand_over(
        self,
        run: Run,
        version: Version,
        given: Json,
        terms: Terms,
        ticket: str,
        is_committed: bool = True,
    ) -> Result | None:
        workers, run_id = self.workers, run.info.id
        assert workers and run.journal
        try:
            # If this fails the run is an orphan, and is handed over as any other is.
            with suppress(StoreError):
                if not is_committed:
                    await run.journal.commit()
        finally:
            self._stored.owner.runs.discard(run_id)
        workers.offer(ticket)
        if terms.detach and not terms.listener:
            return None
        run.emit(Event("run_started", run_id, version.plan.flow.id, input=given))
        try:
            return await workers.follow(run_id, terms.listener, run.journal.length)
        except asyncio.CancelledError:
            if not (terms.detach or self.live.is_draining):
                await workers.interrupt(run_id, ticket)
            raise

    async def fork(self, run_id: str, node: str, edited: Version | None, terms: Terms) -> Result:
        self._require_open()
        old = await self.version_of(run_id)
        stored = await self._stored.read(partial(StoredRun.load, run=run_id))
        new = edited or old
        reused = list(reusable(stored.entries, old.plan, new.plan, node))
        given = _accepted(new, stored.input)
        # A default that the edited flow adds changes the input, on which any node may depend.
        reused = reused if given == stored.input else []
        reused += [entry for entry in stored.entries if entry.kind == "limits"][-1:]
        info = replace(stored.info(), id=new_id(), started_at=time())
        return await self._start_stored(new, given, info, stored.state, terms, reused, run_id)

    async def cancel(self, run_id: str) -> Result:
        if run_id in self.background:
            # Its task may not have begun.
            await asyncio.sleep(0)
        was_live = run_id in self.live
        await self.live.stop(run_id, "cancelled")
        if was_live and not self._durable:
            return Result(run_id, "cancelled")
        self._require_stored(run_id)
        return await self._stored.cancel(run_id, was_asked=was_live)

    async def version_of(self, run_id: str, version_id: str | None = None) -> Version:
        """A caller that knows the version's id may be spared a read."""
        self._require_stored(run_id)
        if version_id and (known := self._versions.at_hand(version_id)):
            return known

        def read(connection: Connection, owner: Owner) -> tuple[str, list[JsonObject]]:
            version = records.get_run(connection, owner, run_id).version
            return version, records.get_documents(connection, version)

        return self._versions.stored(*await self._stored.read(read))

    async def aclose(self) -> None:
        await self.live.interrupt_all()
        await self.background.join()
        await self.live.aclose()

    def _require_open(self) -> None:
        if self.live.is_draining:
            raise refusal("stopping", "Wirework is stopping and takes no new work. Try again soon.")

    def _require_stored(self, run_id: str) -> None:
        _require_run_id(run_id)
        if not self._durable:
            raise refusal("unknown_run", "This project stores no runs: it has durable=False.")


def _require_run_id(run_id: str) -> None:
    if not _RUN_ID.allows(run_id):
        raise refusal("bad_input", "A run's id is up to 200 letters, digits and . : @ _ -")


@contextmanager
def _refusing(code: str, kind: type[Exception]) -> Generator[None]:
    try:
        yield
    except kind as error:
        raise refusal(code, str(error)) from None


def _taken(run_id: str) -> Refused:
    cure = "Resume it, or choose another id."
    return refusal("duplicate_id", f"There is already a run '{run_id}'. {cure}")


def _accepted(version: Version, given: Json) -> Json:
    try:
        return checked_input(version.plan, as_json(given))
    except BadInput as bad:
        raise Refused(*(Problem("bad_input", reason) for reason in bad.reasons)) from None
    except Failure as failure:
        code = "too_large" if failure.message == TOO_LARGE else "bad_input"
        raise refusal(code, f"input: {failure.message}") from None
