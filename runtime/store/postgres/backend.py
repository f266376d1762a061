"""Transactions on PostgreSQL that outlast a restart of the server, and take effect once."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic

import psycopg
from psycopg import errors
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from ..backend import PATIENCE_SECONDS, Backend, Conflict, StoreError, Writes
from ..portable import WRITING, translated
from ..tables import journal
from . import receipts, schema
from .connections import APPLICATION, driver_of, lock_key, make_engine, pipelined
from .dialect import Dialect
from .presence import Presence

STALLED_SECONDS = 5.0
_LONGEST_PAUSE = 0.5
_APPEND = str(journal.insert().compile(dialect=Dialect(paramstyle="format")))
_ALL_WRITES = lock_key("writes")
# No timeout of the server's covers a client that froze in the middle of sending a batch.
_END_STALLED = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND application_name = %s
AND backend_xid IS NOT NULL AND wait_event_type = 'Client'
AND state_change < now() - make_interval(secs => %s)
"""
# An entry of an index has 2,704 bytes, and some hold three names.
_LONGEST_NAME = 800
_TOO_LONG = (
    f"the name of a user, thread, space or source is over its limit of {_LONGEST_NAME} bytes"
)


class _Seen(threading.local):
    def __init__(self) -> None:
        self.locked: set[str] = set()
        """The owners found alive during this thread's transaction."""


class Postgres(Backend):
    writers = 4

    def __init__(self, url: str) -> None:
        super().__init__()
        self.engine = make_engine(url)
        self._presence, self._receipt = Presence(url, self.owner), receipts.Receipt(self.owner)
        self._seen, self._closing = _Seen(), threading.Event()
        self._is_open = False

    def open(self) -> None:
        # A wrong address or password is told at once. Only a server that has answered is awaited.
        try:
            self._presence.begin()
        except psycopg.Error as error:
            raise StoreError(error) from None
        self._patiently(schema.prepare)
        self._is_open = True

    def read[T](self, query: Callable[[Connection], T]) -> T:
        def attempt(connection: Connection) -> T:
            with connection.begin():
                driver_of(connection).execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                return query(connection)

        return self._patiently(attempt)

    def write[T](self, change: Callable[[Connection], T], to_disk: bool, about: str | None) -> T:
        """Always to the disk, since this process may outlive the server and go on."""
        results: list[T] = []

        def transact(connection: Connection) -> None:
            with connection.execution_options(**{WRITING: True}).begin():
                with pipelined(connection) as driver:
                    driver.execute("BEGIN")
                    self._receipt.sign(driver)
                    if about is not None:
                        driver.execute("SELECT pg_advisory_xact_lock_shared(%s)", [_ALL_WRITES])
                    key = _ALL_WRITES if about is None else lock_key(f"about {about}")
                    driver.execute("SELECT pg_advisory_xact_lock(%s)", [key])
                results.append(change(connection))

        self._once(transact)
        return results[-1]

    def commit(self, batch: list[Writes]) -> list[StoreError | None]:
        try:
            for start in (writes for writes in batch if not writes.first):
                _require_short_names(start)
            self._once(partial(self._send, batch))
        except StoreError as error:
            if _passes(error.__cause__):
                raise
            if len(batch) == 1:
                is_conflict = isinstance(error.__cause__, errors.IntegrityError)
                return [Conflict(is_postgres=True) if is_conflict else error]
            half = len(batch) // 2
            return self._commit_part(batch[:half]) + self._commit_part(batch[half:])
        return [None] * len(batch)

    def _commit_part(self, batch: list[Writes]) -> list[StoreError | None]:
        try:
            return self.commit(batch)
        except StoreError as error:
            return [error] * len(batch)

    def _send(self, batch: list[Writes], connection: Connection) -> None:
        with pipelined(connection) as driver:
            # Without it, a fault on this side would commit what had been sent until then.
            driver.execute("BEGIN")
            self._receipt.sign(driver, batch)
            cursor = driver.cursor()
            cursor.executemany(_APPEND.encode(), [row for writes in batch for row in writes.rows])
            for writes in batch:
                for statement, values in writes.changes:
                    cursor.execute(translated(statement, Dialect).encode(), values)
            driver.execute("COMMIT")

    def commit_at_once(self, batch: list[Writes]) -> bool:
        return False

    def _once(self, transact: Callable[[Connection], None]) -> None:
        was_tried = False

        def attempt(connection: Connection) -> None:
            nonlocal was_tried
            if not (was_tried and self._receipt.settle(driver_of(connection))):
                was_tried = True
                self._receipt.advance()
                transact(connection)

        self._patiently(attempt)

    def _patiently[T](self, attempt: Callable[[Connection], T]) -> T:
        """Try until the server is back, or whoever held a lock has let it go."""
        began, pause, was_blocked = monotonic(), 0.005, False
        while True:
            try:
                return self._connected(attempt, was_blocked)
            except (DBAPIError, psycopg.Error) as error:
                cause = _cause(error)
            was_blocked = isinstance(cause, errors.LockNotAvailable)
            # Late in an outage, work that has queued up does not begin a wait of its own.
            is_late = monotonic() - min(began, self._presence.lost_at) > PATIENCE_SECONDS
            if not _passes(cause) or is_late or self._closing.wait(pause):
                raise explained(cause) from cause
            pause = 0.005 if was_blocked else min(2 * pause, _LONGEST_PAUSE)

    def _connected[T](self, attempt: Callable[[Connection], T], was_blocked: bool) -> T:
        self._seen.locked.clear()
        with self.engine.connect() as connection:
            try:
                if was_blocked:
                    driver_of(connection).execute(_END_STALLED, [APPLICATION, STALLED_SECONDS])
                return attempt(connection)
            except psycopg.Error:
                # It may be broken, or be wrong about which statements it has prepared.
                connection.invalidate()
                raise
            finally:
                self._seen.locked.clear()

    def scrub(self, rewrite: bool) -> None:
        """Deleted rows are left to the server's own vacuum."""

    def hold(self) -> None:
        """`open` takes the lock."""

    def still_has(self, owner: str, run: str) -> bool:
        if owner in self._seen.locked:
            return True
        if owner != self.owner and self._presence.is_locked(owner):
            self._seen.locked.add(owner)
            return True
        return self._presence.may_be_live(owner, run)

    def give_up(self) -> None:
        self._closing.set()

    def close(self) -> None:
        if self._is_open:
            with suppress(StoreError):
                self._patiently(lambda c: driver_of(c).execute(receipts.FORGET_OWN, [self.owner]))
        self.engine.dispose()
        self._presence.end()


def explained(error: BaseException) -> StoreError:
    cause = _cause(error)
    if isinstance(cause, errors.ProgramLimitExceeded) and "index row" in str(cause):
        where = f", in the table {table}" if (table := cause.diag.table_name) else ""
        return StoreError(_TOO_LONG + where, is_postgres=True)
    return StoreError(cause)


def _cause(error: BaseException) -> BaseException:
    return (isinstance(error, DBAPIError) and error.orig) or error


def _require_short_names(start: Writes) -> None:
    """Refuse the run at its start, rather than fail a later commit of it for good."""
    for _, values in start.changes:
        if any(isinstance(v, str) and len(v.encode()) > _LONGEST_NAME for v in values.values()):
            raise StoreError(_TOO_LONG, is_postgres=True)


def _passes(error: BaseException | None) -> bool:
    """Whether it is a lost connection, a server that is stopping, a deadlock or a lock."""
    state = getattr(error, "sqlstate", None) or "08"
    is_transient = state.startswith(("08", "57P", "40", "55P03"))
    return isinstance(error, psycopg.OperationalError) and is_transient
