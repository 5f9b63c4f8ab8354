"""The shared store: several Zeus processes, of which the holder of a lease may write."""

import socket
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from math import inf
from threading import Event, Thread
from typing import cast

import psycopg

from netgame.cluster.messages import newId
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.zeus.stores.base import SLOWEST_BYTES_PER_SECOND, Contents, Standby
from netgame.zeus.stores.formats import checkFormat, migrate, readPreview
from netgame.zeus.stores.sql import Purpose, SqlStore, oneLine
from netgame.zeus.stores.tables import LARGE_READ_BYTES, Database, Row

#: Shorter than a link's silence limit, so that a standby leads by the time that servers look for one.
LEASE_SECONDS = 8.0
SCHEMA_LOCK = int.from_bytes(b"netgame")
CONNECT_SECONDS = 3
#: For each statement, plus the time for its data. A transaction lasts as long as it makes progress.
STATEMENT_SECONDS = 8.0
WATCH_SECONDS = 0.25
STREAM_ROWS = 32
PLACE = "zeus.store"
READ_COMMITTED, SNAPSHOT = "READ COMMITTED", "REPEATABLE READ"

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
    """The Database at a PostgreSQL URL, whose every wait is bounded. A PostgresStore or one command owns it.

    It keeps no state in the session, so a pooler may hand each transaction to another one. It stores text as
    ASCII with Python's backslash escapes, so no encoding of the database or client can alter or refuse it.
    """

    bytesType = "BYTEA"

    def __init__(self, url: str) -> None:
        """Raises SetupError for a wrong URL, or psycopg.Error."""
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            # The library's own text would quote the URL, and the password in it.
            cure = "write postgresql://user:password@host/name"
            raise SetupError(f"{PLACE}: not a valid URL; {cure}") from None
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
    def transaction(self, isolation: str = READ_COMMITTED) -> Iterator[None]:
        self._moved = 0
        try:
            with self._bounded(0):
                self._connection.execute(_BEGIN.format(isolation=isolation))
            yield
            self.execute("COMMIT", size=self._moved)
        except BaseException:
            try:
                self.execute("ROLLBACK")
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


class PostgresStore(SqlStore):
    """The Store in a PostgreSQL database. The ZeusFactory owns it."""

    def __init__(self, reactor: Reactor, url: str, leaseSeconds: float = LEASE_SECONDS) -> None:
        """Raises SetupError for a wrong URL or a newer format. A database that is down may come up later."""
        super().__init__(reactor)
        self._url = url
        self._leaseSeconds = leaseSeconds
        self._holder = newId()
        #: What the `term` column held when this process took the lease.
        self._leaseNumber: object = None
        self._database: PostgresConnection | None = None
        self._reader: PostgresConnection | None = None
        with _checking(), closing(PostgresConnection(url)) as database, database.transaction():
            database.storedFormat()

    def preview(self, shards: Collection[str]) -> Contents | None:
        with _checking(), closing(PostgresConnection(self._url)) as database, database.transaction(SNAPSHOT):
            # While another Zeus leads, it may yet change the worlds.
            query = "SELECT 1 FROM netgame_leader WHERE expires < clock_timestamp()"
            if database.storedFormat() and database.execute(query):
                return readPreview(database, shards)
        return None

    def _connection(self) -> PostgresConnection:
        if self._database is None or not self._database.isOpen:
            self._database = PostgresConnection(self._url)
        return self._database

    @contextmanager
    def _transaction(self, purpose: Purpose) -> Iterator[Database]:
        database, startedAt = self._connection(), time.monotonic()
        with database.transaction():
            # Either update locks the row to the end of the transaction, so a new leader
            # reads after every write of the old one has landed or can no longer land.
            if purpose == "open":
                self._leaseNumber = _takeOver(database, self._holder, self._leaseSeconds)
            elif purpose == "write":
                self._renew(database)
            yield database
            # Or a standby that has waited for the row through a long transaction would find the lease over.
            if purpose != "read" and time.monotonic() - startedAt > self._leaseSeconds / 8:
                self._renew(database)

    @contextmanager
    def _snapshot(self) -> Iterator[Database]:
        if self._reader is None or not self._reader.isOpen:
            self._reader = PostgresConnection(self._url)
        with self._reader.transaction(SNAPSHOT):
            yield self._reader

    def _renew(self, database: Database) -> None:
        expiry = _expiry(self._leaseSeconds)
        query = f"UPDATE netgame_leader SET expires = {expiry} WHERE holder = ? AND term = ? RETURNING term"
        if not database.execute(query, (self._holder, self._leaseNumber)):
            raise Standby("another Zeus holds the lease")

    def _close(self) -> None:
        if self._leaseNumber is not None:
            # If this fails, the lease runs out by itself.
            with suppress(psycopg.Error):
                query = "UPDATE netgame_leader SET expires = '-infinity' WHERE holder = ?"
                self._connection().execute(query, (self._holder,))
        self._leaseNumber = None
        if self._reader is not None:
            self._queryThread.submit(self._reader.close)
        if self._database is not None:
            self._database.close()


@contextmanager
def transaction(url: str, writing: bool) -> Iterator[Database]:
    isolation = READ_COMMITTED if writing else SNAPSHOT
    try:
        with closing(PostgresConnection(url)) as database, database.transaction(isolation):
            if writing:
                # A new lease number also fences off a Zeus that is only paused.
                _takeOver(database, newId(), 0)
            yield database
    except Standby:
        raise SetupError("PostgreSQL: a Zeus is running on that database; stop it first") from None
    except psycopg.Error as error:
        raise SetupError(f"PostgreSQL: {oneLine(error)}; check the URL and the database") from None


def _takeOver(database: Database, holder: str, seconds: float) -> object:
    """Take the lease, and only then migrate, since its last holder may be an older netgame."""
    database.execute(f"SELECT 1 FROM pg_advisory_xact_lock({SCHEMA_LOCK})")
    if not database.storedFormat():
        columns = "format INT, holder TEXT, term BIGINT, expires TIMESTAMPTZ"
        database.execute(f"CREATE TABLE netgame_leader ({columns})")
        database.execute("INSERT INTO netgame_leader VALUES (0, '', 0, '-infinity')")
    rows = database.execute(
        f"UPDATE netgame_leader SET term = term + 1, holder = ?, expires = {_expiry(seconds)}"
        " WHERE holder = ? OR expires < clock_timestamp() RETURNING term",
        (holder, holder),
    )
    if not rows:
        raise Standby("another Zeus holds the lease")
    migrate(database)
    return rows[0][0]


def _expiry(seconds: float) -> str:
    return f"clock_timestamp() + interval '{seconds:f} seconds'"


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError:
        pass
    except psycopg.Error as error:
        raise SetupError(f"{PLACE}: {oneLine(error)}; check the database's grants") from None


def _escape(values: Row) -> Row:
    return [each.encode("unicode_escape").decode() if isinstance(each, str) else each for each in values]
