"""The shared store: several Zeus processes, of which the holder of a lease may write."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psycopg

from netgame.cluster.messages import newId
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.zeus.stores.base import Contents, Standby
from netgame.zeus.stores.formats import migrate, readWorlds
from netgame.zeus.stores.pgconnection import PLACE, PostgresConnection
from netgame.zeus.stores.sql import Purpose, SqlStore, oneLine
from netgame.zeus.stores.tables import Database

#: Shorter than a link's silence limit, so that a standby leads by the time that servers look for one.
LEASE_SECONDS = 8.0
SCHEMA_LOCK = int.from_bytes(b"netgame")
SNAPSHOT = "REPEATABLE READ"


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
        with _checking(), closing(PostgresConnection(url)) as database, database.transaction():
            database.storedFormat()

    def preview(self) -> Contents | None:
        with _checking(), closing(PostgresConnection(self._url)) as database, database.transaction(SNAPSHOT):
            # While another Zeus leads, it may yet change the worlds.
            query = "SELECT 1 FROM netgame_leader WHERE expires < clock_timestamp()"
            if database.storedFormat() and database.execute(query):
                return readWorlds(database)
        return None

    def _connection(self) -> PostgresConnection:
        if self._database is None or not self._database.isOpen:
            self._disconnect()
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

    def _renew(self, database: Database) -> None:
        query = (
            f"UPDATE netgame_leader SET expires = {_expiry(self._leaseSeconds)}"
            " WHERE holder = ? AND term = ? RETURNING term"
        )
        if not database.execute(query, (self._holder, self._leaseNumber)):
            raise Standby("another Zeus holds the lease")

    def _close(self) -> None:
        if self._leaseNumber is not None:
            # If this fails, the lease runs out by itself.
            with suppress(psycopg.Error):
                query = "UPDATE netgame_leader SET expires = '-infinity' WHERE holder = ?"
                self._connection().execute(query, (self._holder,))
        self._leaseNumber = None
        self._disconnect()

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None


@contextmanager
def transaction(url: str, writing: bool) -> Iterator[Database]:
    try:
        with (
            closing(PostgresConnection(url)) as database,
            database.transaction() if writing else database.transaction(SNAPSHOT),
        ):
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
        database.execute(
            "CREATE TABLE netgame_leader (format INT, holder TEXT, term BIGINT, expires TIMESTAMPTZ)"
        )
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
