"""A blocking connection to PostgreSQL, whose every wait is bounded.

It keeps no state in the session, so a pooler may hand each transaction to another one. It stores text as
ASCII with Python's backslash escapes, so no encoding of the database or the client can alter or refuse it.
"""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from threading import Event, Thread
from typing import cast

import psycopg

from netgame.util.errors import SetupError
from netgame.zeus.stores.base import SLOWEST_BYTES_PER_SECOND
from netgame.zeus.stores.formats import checkFormat
from netgame.zeus.stores.tables import LARGE_READ_BYTES, Row

CONNECT_SECONDS = 3
#: For each statement, plus the time for its data. A transaction lasts as long as it makes progress.
STATEMENT_SECONDS = 8.0
WATCH_SECONDS = 0.25
STREAM_ROWS = 32
PLACE = "zeus.store"

_BEGIN = (
    "BEGIN ISOLATION LEVEL {isolation};"
    # A Zeus that is paused within a transaction holds the lease's row until the database ends its session.
    "SET LOCAL idle_in_transaction_session_timeout = '4s';"
    # These end the statements of a Zeus that has given up on them.
    "SET LOCAL lock_timeout = '6s';"
    "SET LOCAL statement_timeout = '60s';"
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)


class PostgresConnection:
    """The Database at a PostgreSQL URL. A PostgresStore or one command owns it."""

    bytesType = "BYTEA"

    def __init__(self, url: str) -> None:
        """Raises SetupError for a wrong URL, or psycopg.Error."""
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            # The library's own text would quote the URL, and the password in it.
            raise SetupError(
                f"{PLACE}: not a valid URL; write postgresql://user:password@host/name"
            ) from None
        self._connection = psycopg.connect(
            url,
            autocommit=True,
            connect_timeout=CONNECT_SECONDS,
            prepare_threshold=None,
            # Every database takes this one. It converts nothing, and psycopg returns text as bytes.
            client_encoding="SQL_ASCII",
        )
        self._deadline = inf
        self._moved = 0
        self._closed = Event()
        watched = socket.socket(fileno=socket.dup(self._connection.fileno()))
        Thread(target=self._watch, args=[watched], name="netgame-store-watchdog", daemon=True).start()

    @property
    def isOpen(self) -> bool:
        return not self._connection.closed

    def close(self) -> None:
        self._closed.set()
        self._connection.close()

    @contextmanager
    def transaction(self, isolation: str = "READ COMMITTED") -> Iterator[None]:
        self._moved = 0
        try:
            with self._bounded(0):
                self._connection.execute(_BEGIN.format(isolation=isolation))
            yield
            with self._bounded(self._moved):
                self._connection.execute("COMMIT")
        except BaseException:
            try:
                with self._bounded(0):
                    self._connection.execute("ROLLBACK")
            except psycopg.Error:
                self.close()
            raise

    def execute(self, query: str, values: Row = (), size: int = 0) -> list[Row]:
        with self._bounded(size):
            cursor = self._connection.execute(query.replace("?", "%s"), _escape(values), binary=True)
            return list(cursor) if cursor.description else []

    def executeMany(self, query: str, rows: Sequence[Row], size: int = 0) -> None:
        self._moved += size
        with self._bounded(size), self._connection.cursor() as cursor:
            cursor.executemany(query.replace("?", "%s"), map(_escape, rows))

    def stream(self, query: str) -> Iterator[Row]:
        self.execute(f"DECLARE netgame_rows NO SCROLL CURSOR FOR {query}")
        while rows := self.execute(f"FETCH {STREAM_ROWS} FROM netgame_rows", size=LARGE_READ_BYTES):
            yield from rows
        self.execute("CLOSE netgame_rows")

    def text(self, value: object) -> object:
        return value.decode("unicode_escape", "replace") if isinstance(value, bytes) else value

    def asUtf8(self, column: str) -> str:
        # Only the client knew the encoding of text in a SQL_ASCII database, so that is taken as it is.
        encoding = "CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END"
        return f"convert_to({column}, {encoding})"

    def storedFormat(self) -> int:
        if self.execute("SELECT to_regclass('netgame_leader') IS NULL")[0][0]:
            return 0
        return checkFormat(cast(int, self.execute("SELECT format FROM netgame_leader")[0][0]), PLACE)

    def setFormat(self, version: int) -> None:
        self.execute("UPDATE netgame_leader SET format = ?", (version,))

    @contextmanager
    def _bounded(self, size: int) -> Iterator[None]:
        self._deadline = time.monotonic() + STATEMENT_SECONDS + size / SLOWEST_BYTES_PER_SECOND
        try:
            yield
        finally:
            self._deadline = inf

    def _watch(self, watched: socket.socket) -> None:
        """Wake the connection's thread from its wait for a host that has vanished or frozen."""
        with watched:
            while not self._closed.wait(WATCH_SECONDS):
                if time.monotonic() > self._deadline:
                    with suppress(OSError):
                        watched.shutdown(socket.SHUT_RDWR)


def _escape(values: Row) -> Row:
    return [each.encode("unicode_escape").decode() if isinstance(each, str) else each for each in values]
