"""The SQLite store: one file, and one Zeus."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from twisted.logger import Logger

from netgame.services.boards import Sqlite
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.zeus.stores.base import Contents, StoreError
from netgame.zeus.stores.formats import checkFormat, migrate, readPreview
from netgame.zeus.stores.sql import Purpose, SqlStore, oneLine
from netgame.zeus.stores.sqlitefiles import FileGuard, connect, identity, rescuedBeside
from netgame.zeus.stores.tables import Database, Row

APPLICATION_ID = int.from_bytes(b"zeus")
#: Zeus holds the players who are online itself, and the system caches the file.
CACHE_KIB = 512

log = Logger()


class SqliteConnection(Sqlite, Database):
    """The Database in a SQLite file. A SqliteStore or one command owns it."""

    bytesType = "BLOB"

    def __init__(self, path: Path) -> None:
        super().__init__(connect(path))
        self.path = path

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[None]:
        with self.connection:
            self.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def stream(self, query: str) -> Iterator[Row]:
        return self.connection.execute(query)

    def asUtf8(self, column: str) -> str:
        return f"CAST({column} AS BLOB)"

    def storedFormat(self) -> int:
        application, version, tables = self.connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise SetupError(f"{self.path}: another program's database; name another store")
        return checkFormat(version, self.path)

    def setFormat(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version}")
        self.execute(f"PRAGMA application_id = {APPLICATION_ID}")


class SqliteStore(SqlStore):
    """The Store in a SQLite file. The ZeusFactory owns it."""

    def __init__(self, reactor: Reactor, path: Path) -> None:
        """Check the file now, so that a wrong or busy one stops the start. Raises SetupError."""
        super().__init__(reactor)
        self._path = path.absolute()
        self._resources = ExitStack()
        self._open: tuple[SqliteConnection, FileGuard] | None = None
        #: Why this process will not use the file again.
        self._problem: str | None = None
        if rescued := rescuedBeside(path):
            problem = f"{rescued[-1]}: has saves that {path} may lack; rename it to that, or remove it"
            if not path.exists():
                raise SetupError(problem)
            reactor.callFromThread(log.warn, "{problem}", problem=problem)
        # It is opened for good on first use, since a lock would not survive twistd's fork.
        with _explained(path), _openToWrite(path):
            self._identity = identity(path)

    def preview(self, shards: Collection[str]) -> Contents | None:
        with transaction(self._path, writing=False) as database:
            return readPreview(database, shards)

    @contextmanager
    def _transaction(self, purpose: Purpose) -> Iterator[Database]:
        database, guard = self._open or self._connect()
        self._check(guard)
        guard.checkpointIfDue()
        try:
            with database.transaction(purpose != "read"):
                yield database
        finally:
            # Safety: what went to a file that the next Zeus will not open is not acknowledged.
            self._check(guard)

    @contextmanager
    def _snapshot(self) -> Iterator[Database]:
        # SQLite would mix the log of the file that is open into one that has been put in its place.
        if self._open is None or self._open[1].isSuspect:
            raise StoreError(f"{self._path}: not open")
        with closing(SqliteConnection(self._path)) as database, database.transaction(writing=False):
            yield database

    def _connect(self) -> tuple[SqliteConnection, FileGuard]:
        if self._problem is None and identity(self._path) != self._identity:
            self._problem = f"{self._path}: replaced or removed since Zeus started; restart Zeus"
        if self._problem is not None:
            raise StoreError(self._problem)
        with _explained(self._path), ExitStack() as resources:
            database = resources.enter_context(_openToWrite(self._path))
            self._open = database, FileGuard(self._path, database.connection)
            self._resources = resources.pop_all()
        return self._open

    def _check(self, guard: FileGuard) -> None:
        if problem := guard.closeIfReplaced():
            self._open, self._problem = None, problem
            raise StoreError(problem)

    def _close(self) -> None:
        with self._resources:
            if self._open:
                self._check(self._open[1])
            self._open = None


@contextmanager
def transaction(path: Path, writing: bool, alone: bool = False) -> Iterator[Database]:
    """With `alone`, a reader keeps every Zeus out as a writer does."""
    if not path.is_file():
        raise SetupError(f"{path}: no such file; name a SQLite store")
    with _explained(path), _locked(path) if alone else nullcontext():
        opened = _openToWrite(path) if writing else closing(SqliteConnection(path))
        with opened as database, database.transaction(writing):
            yield database


@contextmanager
def _openToWrite(path: Path) -> Iterator[SqliteConnection]:
    """The file in the current format, with every other Zeus kept out."""
    if not path.exists():
        path.touch(mode=0o600)
    effective = os.access in os.supports_effective_ids
    # SQLite would open such a file for reading, and a lock on it would keep nobody out.
    for file in (path, Path(f"{path.resolve()}.lock")):
        if file.exists() and not os.access(file, os.W_OK, effective_ids=effective):
            raise SetupError(f"{file}: cannot write to it; chown it to the user who runs this, or chmod it")
    with _locked(path), closing(SqliteConnection(path)) as database:
        database.storedFormat()
        if (check := database.execute("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise sqlite3.DatabaseError(f"damaged ({check})")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        with database.transaction(writing=True):
            migrate(database)
        yield database


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    # The lock is on a file of its own, so that the store can be backed up while Zeus runs.
    file = f"{path.resolve()}.lock"
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            cure = "stop that one, or name another store"
            raise SetupError(f"{path}: another Zeus or server is using it; {cure}") from None
        yield


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        why = getattr(error, "strerror", None) or oneLine(error)
        raise SetupError(f"{path}: cannot open it: {why}; check the folder, its owner and its disk") from None
    except sqlite3.DatabaseError as error:
        raise SetupError(f"{path}: {oneLine(error)}; restore a backup, or name another store") from None
