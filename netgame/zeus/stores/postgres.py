"""The shared store: several Zeus processes, of which the holder of a lease may write."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from twisted.internet.defer import Deferred

from netgame.address import Reactor
from netgame.errors import SetupError
from netgame.timer import Timer
from netgame.zeus.messages import newId
from netgame.zeus.stores.base import Standby
from netgame.zeus.stores.sql import SqlStore, checkFormat, migrate, oneLine

#: Shorter than a link's silence limit, so that a standby leads by the time that servers look for one.
LEASE_SECONDS = 8.0
CONNECT_SECONDS = 3
OPERATION_SECONDS = 8.0
#: A Zeus that is paused within a transaction holds the lease's row until the database ends its session.
IDLE_TRANSACTION_SECONDS = 4
SCHEMA_LOCK = int.from_bytes(b"netgame")
PLACE = "zeus.store"

T = TypeVar("T")


def connect(url: str) -> psycopg.Connection[Any]:
    try:
        psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # The library's own text would quote the URL, and the password in it.
        raise SetupError(f"{PLACE}: not a valid URL; write postgresql://user:password@host/name") from None
    return psycopg.connect(url, autocommit=True, connect_timeout=CONNECT_SECONDS)


def storedFormat(connection: Any) -> int:
    if connection.execute("SELECT to_regclass('netgame_leader')").fetchone()[0] is None:
        return 0
    version: int = connection.execute("SELECT format FROM netgame_leader").fetchone()[0]
    checkFormat(version, PLACE)
    return version


def prepare(cursor: Any) -> None:
    """Bring the schema up to date, within the caller's transaction."""
    cursor.execute("SELECT pg_advisory_xact_lock(%s)", (SCHEMA_LOCK,))
    version = storedFormat(cursor)
    if not version:
        cursor.execute(
            "CREATE TABLE netgame_leader (format INT, holder TEXT, term BIGINT, expires TIMESTAMPTZ)"
        )
        cursor.execute("INSERT INTO netgame_leader VALUES (0, '', 0, '-infinity')")
    cursor.execute("UPDATE netgame_leader SET format = %s", (migrate(cursor, version, "BYTEA"),))


class PostgresStore(SqlStore):
    placeholder = "%s"

    def __init__(self, reactor: Reactor, url: str, leaseSeconds: float = LEASE_SECONDS) -> None:
        """Raises SetupError for a wrong URL or a newer format. A database that is down may come up later."""
        super().__init__(reactor)
        self._url = url
        self._expiry = f"clock_timestamp() + interval '{leaseSeconds:f} seconds'"
        self._holder = newId()
        self._term: int | None = None
        self._database: psycopg.Connection[Any] | None = None
        self._socket: socket.socket | None = None
        try:
            with connect(url) as connection:
                storedFormat(connection)
        except psycopg.OperationalError:
            pass
        except psycopg.Error as error:
            raise SetupError(f"{PLACE}: {oneLine(error)}; check the database's grants") from None

    def _connection(self) -> psycopg.Connection[Any]:
        if self._database is None or self._database.closed:
            self._disconnect()
            self._database = database = connect(self._url)
            self._socket = socket.socket(fileno=socket.dup(database.fileno()))
            database.execute(
                f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s';"
                f"SET statement_timeout = '{OPERATION_SECONDS:g}s';"
                "SET default_transaction_isolation = 'read committed';"
                "SELECT set_config('synchronous_commit', 'on', false)"
                " WHERE current_setting('synchronous_commit') = 'off'"
            )
        return self._database

    @contextmanager
    def _transaction(self, opening: bool) -> Iterator[psycopg.Cursor[Any]]:
        database = self._connection()
        with database.transaction(), database.cursor() as cursor:
            # Either update locks the row to the end of the transaction, so a new leader
            # reads after every write of the old one has landed or can no longer land.
            if opening:
                prepare(cursor)
                cursor.execute(
                    f"UPDATE netgame_leader SET term = term + 1, holder = %s, expires = {self._expiry}"
                    " WHERE holder = %s OR expires < clock_timestamp() RETURNING term",
                    (self._holder, self._holder),
                )
            else:
                cursor.execute(
                    f"UPDATE netgame_leader SET expires = {self._expiry}"
                    " WHERE holder = %s AND term = %s RETURNING term",
                    (self._holder, self._term),
                )
            row = cursor.fetchone()
            if row is None:
                raise Standby("another Zeus holds the lease")
            self._term = row[0]
            yield cursor

    def _close(self) -> None:
        if self._term is not None:
            # If this fails, the lease runs out by itself.
            with suppress(psycopg.Error):
                query = "UPDATE netgame_leader SET expires = '-infinity' WHERE holder = %s"
                self._connection().execute(query, (self._holder,))
        self._disconnect()

    def _disconnect(self) -> None:
        for resource in (self._database, self._socket):
            if resource is not None:
                resource.close()
        self._database = self._socket = None

    def _run(self, operation: Callable[[], T]) -> Deferred[T]:
        watchdog = Timer(self._reactor)
        watchdog.repeat(OPERATION_SECONDS, self._interrupt)

        def finished(result: Any) -> Any:
            watchdog.cancel()
            return result

        return super()._run(operation).addBoth(finished)

    def _interrupt(self) -> None:
        """Wake the thread from its wait for a host that has vanished or frozen."""
        if (stuck := self._socket) is not None:
            with suppress(OSError):
                stuck.shutdown(socket.SHUT_RDWR)
