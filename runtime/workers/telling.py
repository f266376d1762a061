"""The relay's sending side: the latest events of this process's runs, for those who want them."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate, islice
from time import monotonic
from typing import NamedTuple

import orjson

from ..flow.events import CallUsage, Event, Result, Wait
from ..flow.values import Json

WANTED_SECONDS = 10
"""How long a wish for a run's events holds, and how long those of a stretch outlive it."""

_MOST_BYTES_KEPT = 2**21
_MOST_BYTES_UNSENT = 2**28
# On its way, a batch takes seven times its size.
_BYTES_A_BATCH = 2**21
_MOST_ENDED = 256
_DETAILS = ("input", "settings", "output", "ports", "replayed", "error", "wait", "call", "usage")
_REMAKE: dict[str, Callable[[Json], Json]] = {
    "wait": lambda fields: Wait(**fields),
    "usage": lambda fields: CallUsage(**fields),
    "ports": tuple,
}


class Position(NamedTuple):
    """How far a run has been heard."""

    stretch: int
    """The length of the run's journal when the stretch began, so a later one has a higher one."""
    length: int


class Batch(NamedTuple):
    run: str
    stretch: int
    first: int
    oldest: int
    """No event before this one can be sent again."""
    past: int
    """The events before this one had happened by the time that they were asked for."""
    events: list[Json]


def packed(event: Event, place: int) -> bytes:
    details = {name: value for name in _DETAILS if (value := getattr(event, name)) is not None}
    # A result is read from the store, since it may be large.
    status = event.result and event.result.status
    row = place, event.type, event.flow, event.node, event.path, event.text, status, details
    # A copy, since orjson's result keeps all the room that was set aside for it.
    return bytes(memoryview(orjson.dumps(row)))


def unpacked(run: str, row: Json) -> tuple[Event, int]:
    place, type, flow, node, path, text, status, details = row
    details = {name: _REMAKE[name](v) if name in _REMAKE else v for name, v in details.items()}
    result = status and Result(run, status)
    return Event(type, run, flow, node, path, text=text, result=result, **details), place


class _Log:
    """The events of one stretch."""

    def __init__(self, run: str, stretch: int) -> None:
        self.run, self.stretch = run, stretch
        self.rows: deque[bytes] = deque()
        self.oldest = self.size = self.sent = self.past = 0

    @property
    def count(self) -> int:
        return self.oldest + len(self.rows)

    def trim(self, below: int) -> None:
        while self.size > (_MOST_BYTES_KEPT if self.oldest < below else _MOST_BYTES_UNSENT):
            self.size -= len(self.rows.popleft())
            self.oldest += 1

    def unsent(self) -> Batch:
        first = max(self.sent, self.oldest)
        latest = [*islice(reversed(self.rows), self.count - first)][::-1]
        last = bisect_left([*accumulate(map(len, latest))], _BYTES_A_BATCH)
        events = [*map(orjson.Fragment, latest[: last + 1])]
        self.sent = first + len(events)
        batch = Batch(self.run, self.stretch, first, self.oldest, self.past, events)
        self.trim(self.sent)
        return batch


class Teller:
    def __init__(self) -> None:
        self._logs: dict[str, _Log] = {}
        self._ended: dict[_Log, float] = {}
        self._wanted: dict[str, float] = {}
        self._unsent: dict[_Log, None] = {}
        self._stopped: list[str] = []

    @property
    def has_news(self) -> bool:
        return bool(self._unsent or self._stopped)

    def add(self, event: Event, place: int) -> None:
        run = event.run_id
        if event.type == "run_started":
            self._logs[run] = _Log(run, place)
        if not (log := self._logs.get(run)):
            return
        # What cannot be written down, such as half of a surrogate pair, is left out.
        with suppress(orjson.JSONEncodeError):
            log.rows.append(row := packed(event, place))
            log.size += len(row)
        if run in self._wanted:
            self._unsent[log] = None
        log.trim(0 if run in self._wanted else log.count)
        if event.type == "run_finished":
            self._stopped.append(run)
            self._ended[log] = monotonic()
            if len(self._ended) > _MOST_ENDED:
                self._drop(next(iter(self._ended)))

    def want(self, run: str, heard: Position) -> None:
        """Send the run's events from there on. It may be that it has yet to come here."""
        self._wanted[run] = monotonic()
        if (log := self._logs.get(run)) and heard < (log.stretch, log.count):
            log.sent = min(log.sent, heard.length if heard.stretch == log.stretch else 0)
            log.past, self._unsent[log] = log.count, None

    def news(self) -> tuple[list[Batch], list[str]]:
        """The next events to send, and the runs that have stopped. More news may be left."""
        batches, behind = list[Batch](), set[str]()
        # Neither a run's next stretch nor its stop may overtake what is left of its events.
        for log in self._unsent:
            if log.run not in behind:
                batches.append(log.unsent())
                if log.sent < log.count:
                    behind.add(log.run)
        self._unsent = {log: None for log in self._unsent if log.sent < log.count}
        stopped = [run for run in self._stopped if run not in behind]
        self._stopped = [run for run in self._stopped if run in behind]
        return batches, stopped

    def forget_old(self) -> None:
        limit = monotonic() - WANTED_SECONDS
        self._wanted = {run: at for run, at in self._wanted.items() if at > limit}
        for log in [log for log, at in self._ended.items() if at < limit]:
            self._drop(log)

    def _drop(self, log: _Log) -> None:
        del self._ended[log]
        if self._logs.get(log.run) is log:
            del self._logs[log.run]
