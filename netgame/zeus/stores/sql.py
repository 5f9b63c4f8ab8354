"""What the SQLite and PostgreSQL stores share: the schema, the queries and a thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import msgspec
from twisted.internet.defer import Deferred

from netgame.address import Reactor
from netgame.errors import SetupError
from netgame.location import Location
from netgame.zeus.stores.base import MAX_FOUND, Changes, Contents, Record, StoreError

#: Format N is what the first N of these make. Append to the list; never change what has been released.
MIGRATIONS = [
    (
        """CREATE TABLE netgame_records (
            key TEXT PRIMARY KEY, name TEXT NOT NULL,
            owner TEXT, epoch BIGINT NOT NULL, counter BIGINT NOT NULL,
            guest BOOLEAN NOT NULL, banned TEXT,
            login TEXT, continues TEXT, proxy TEXT,
            transfer TEXT, source TEXT, ticket TEXT,
            loc TEXT, data {bytes} NOT NULL)""",
        "CREATE INDEX netgame_names ON netgame_records (name)",
        "CREATE INDEX netgame_active ON netgame_records (key) WHERE owner IS NOT NULL OR login IS NOT NULL",
        "CREATE TABLE netgame_settings (settings TEXT NOT NULL)",
        "INSERT INTO netgame_settings VALUES ('{{}}')",
    ),
]

_COLUMNS = Record.__struct_fields__
SELECT = f"SELECT {', '.join(_COLUMNS)} FROM netgame_records"
UPSERT = (
    f"INSERT INTO netgame_records ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
    f" ON CONFLICT (key) DO UPDATE SET {', '.join(f'{each} = excluded.{each}' for each in _COLUMNS[1:])}"
)

T = TypeVar("T")


def toRow(record: Record) -> tuple[object, ...]:
    loc = record.loc and msgspec.json.encode(record.loc).decode()
    return *msgspec.structs.astuple(record)[:-2], loc, record.data


def fromRow(row: Sequence[Any]) -> Record:
    record = Record(*row)
    record.guest = bool(record.guest)
    record.loc = row[-2] and msgspec.json.decode(row[-2], type=Location)
    return record


def checkFormat(version: int, place: object) -> None:
    if version > len(MIGRATIONS):
        raise SetupError(
            f"{place}: in format {version}, but this netgame reads up to {len(MIGRATIONS)}; upgrade netgame"
        )


def migrate(connection: Any, version: int, bytesType: str) -> int:
    """Apply the migrations after `version`, within the caller's transaction. Returns the new version."""
    for migration in MIGRATIONS[version:]:
        for statement in migration:
            connection.execute(statement.format(bytes=bytesType))
    return len(MIGRATIONS)


class SqlStore(ABC):
    """Runs each operation as one transaction on a thread of its own, so that the reactor never waits."""

    placeholder = "?"

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self._thread = ThreadPoolExecutor(1, "netgame-store")

    def open(self) -> Deferred[Contents]:
        return self._run(self._open)

    def load(self, keys: Sequence[str]) -> Deferred[list[Record]]:
        query = f"{SELECT} WHERE key = ?"
        return self._run(lambda: [fromRow(row) for key in keys for row in self._query(query, key)])

    def find(self, name: str) -> Deferred[list[str]]:
        query = f"SELECT key FROM netgame_records WHERE name = ? AND name != '' LIMIT {MAX_FOUND}"
        return self._run(lambda: sorted(key for (key,) in self._query(query, name)))

    def write(self, changes: Changes) -> Deferred[None]:
        return self._run(lambda: self._write(changes))

    def close(self) -> Deferred[None]:
        closed = self._run(self._close)
        self._thread.shutdown(wait=False)
        return closed

    @abstractmethod
    def _connection(self) -> Any: ...

    @abstractmethod
    def _transaction(self, opening: bool) -> AbstractContextManager[Any]:
        """A cursor in a transaction that only the one writer can commit."""

    @abstractmethod
    def _close(self) -> None: ...

    def _sql(self, query: str) -> str:
        return query.replace("?", self.placeholder)

    def _query(self, query: str, value: str) -> list[Any]:
        return list(self._connection().execute(self._sql(query), (value,)))

    def _open(self) -> Contents:
        with self._transaction(opening=True) as cursor:
            rows = cursor.execute(f"{SELECT} WHERE owner IS NOT NULL OR login IS NOT NULL").fetchall()
            (settings,) = cursor.execute("SELECT settings FROM netgame_settings").fetchone()
        return Contents([fromRow(row) for row in rows], msgspec.json.decode(settings))

    def _write(self, changes: Changes) -> None:
        with self._transaction(opening=False) as cursor:
            if changes.records:
                cursor.executemany(self._sql(UPSERT), [toRow(record) for record in changes.records])
            for key in changes.deleted:
                cursor.execute(self._sql("DELETE FROM netgame_records WHERE key = ?"), (key,))
            if changes.settings is not None:
                settings = msgspec.json.encode(changes.settings).decode()
                cursor.execute(self._sql("UPDATE netgame_settings SET settings = ?"), (settings,))

    def _run(self, operation: Callable[[], T]) -> Deferred[T]:
        done: Deferred[T] = Deferred()

        def finish(future: Future[T]) -> None:
            error = future.exception()
            if error is None:
                done.callback(future.result())
            else:
                done.errback(error if isinstance(error, StoreError) else StoreError(oneLine(error)))

        future = self._thread.submit(operation)
        future.add_done_callback(lambda _: self._reactor.callFromThread(finish, future))
        return done


def oneLine(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
