"""Carries a run's live events from the process that has it to those whose clients follow it.

A process says which runs it wants, and how far it has heard each. It says so again now and then,
and when it finds a gap, so what a broken connection loses is sent once more.
"""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from ..flow.events import Event
from ..flow.values import Json
from ..runs.bus import Bus
from .hearing import Hearer, Hearing
from .line import Line
from .telling import WANTED_SECONDS, Batch, Position, Teller

_SECONDS_BETWEEN_WISHES = WANTED_SECONDS / 4


class Relay:
    def __init__(self, bus: Bus, url: str, name: str) -> None:
        """`name` tells this project's channels from those of others in the same database."""
        self._bus, self._teller = bus, Teller()
        self._line = Line(url, self._collect)
        self._wishes, self._news = f"{name}-wishes", f"{name}-news"
        self._id = secrets.token_hex(6)
        self._hearings: dict[str, list[Hearing]] = {}
        self._for_bus: dict[str, Hearing] = {}
        self._to_ask: set[str] = set()
        self._to_interrupt: list[str] = []
        self.on_interrupt: Callable[[str], None] | None = None
        self.on_stop: Callable[[str], None] | None = None
        """Hears of each run whose stretch has ended, in whichever process."""

    @asynccontextmanager
    async def running(self, *, has_clients: bool) -> AsyncGenerator[None]:
        hearers: dict[str, Callable[[Json], None]] = {self._wishes: self._hear_wishes}
        if has_clients:
            hearers[self._news] = self._hear_news
        self._bus.is_on, self._bus.on_follow = True, self._follow
        self._bus.relays.append(self._tell)
        self._line.open(hearers, self._ask_again)
        asking = asyncio.create_task(self._keep_asking())
        try:
            yield
        finally:
            asking.cancel()
            self._bus.relays.remove(self._tell)
            self._bus.on_follow = None
            await self._line.aclose()

    @contextmanager
    def hearing(self, run: str, since: int, hearer: Hearer) -> Generator[None]:
        """Hear every event of the stretches that begin after that many journal entries."""
        self._add(run, hearing := Hearing(hearer, since))
        try:
            yield
        finally:
            self._remove(run, hearing)

    def interrupt(self, run: str) -> None:
        self._to_interrupt.append(run)
        self._line.send_soon()

    def _follow(self, run: str) -> None:
        """The bus has its first follower of a run, and none of the run's text so far."""
        self._unfollow(run)
        self._for_bus[run] = Hearing(self._bus.deliver, 0, partial(self._bus.restart_texts, run))
        self._add(run, self._for_bus[run])

    def _unfollow(self, run: str) -> None:
        if hearing := self._for_bus.pop(run, None):
            self._remove(run, hearing)

    def _add(self, run: str, hearing: Hearing) -> None:
        self._hearings.setdefault(run, []).append(hearing)
        self._ask(run)

    def _remove(self, run: str, hearing: Hearing) -> None:
        self._hearings[run].remove(hearing)
        if not self._hearings[run]:
            del self._hearings[run]

    def _ask(self, run: str) -> None:
        if run not in self._bus.here:
            self._to_ask.add(run)
            self._line.send_soon()

    def _ask_again(self) -> None:
        for run in [run for run in self._for_bus if not self._bus.is_followed(run)]:
            self._unfollow(run)
        for run in self._hearings:
            self._ask(run)

    async def _keep_asking(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_WISHES)
            self._teller.forget_old()
            self._ask_again()

    def _tell(self, event: Event, place: int) -> None:
        self._teller.add(event, place)
        if self._teller.has_news:
            self._line.send_soon()

    def _collect(self) -> dict[str, Json]:
        messages: dict[str, Json] = {}
        asked, self._to_ask = self._to_ask & self._hearings.keys(), set()
        unwanted, self._to_interrupt = self._to_interrupt, []
        if asked or unwanted:
            heard = {run: min(each.heard for each in self._hearings[run]) for run in asked}
            messages[self._wishes] = {run: tuple(at) for run, at in heard.items()}, unwanted
        if self._teller.has_news:
            batches, stopped = self._teller.news()
            messages[self._news] = self._id, [*map(tuple, batches)], stopped
        if self._teller.has_news:
            self._line.send_soon()
        return messages

    def _hear_wishes(self, wishes: Json) -> None:
        wanted, unwanted = wishes
        for run in unwanted:
            if self.on_interrupt:
                self.on_interrupt(run)
        for run, heard in wanted.items():
            self._teller.want(run, Position(*heard))
        if self._teller.has_news:
            self._line.send_soon()

    def _hear_news(self, news: Json) -> None:
        sender, batches, stopped = news
        for batch in map(Batch._make, batches):
            if sender != self._id and batch.run not in self._bus.here:
                for hearing in list(self._hearings.get(batch.run, ())):
                    if not hearing.take(batch):
                        self._ask(batch.run)
        for run in stopped:
            self._bus.wake(run)
            if self.on_stop:
                self.on_stop(run)
