"""The embedded store: one file, and one Zeus."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from netgame.address import Reactor
from netgame.errors import SetupError
from netgame.zeus.stores.sql import SqlStore, checkFormat, migrate, oneLine

APPLICATION_ID = int.from_bytes(b"zeus")
BUSY_SECONDS = 2.0
CHECKPOINT_PAGES = 4000
#: Zeus holds the players who are online itself, and the system caches the file.
CACHE_KIB = 512


class SqliteStore(SqlStore):
    def __init__(self, reactor: Reactor, path: Path) -> None:
        """Check the file now, so that a wrong or busy one stops the start. Raises SetupError."""
        super().__init__(reactor)
        self._path = path
        self._resources = ExitStack()
        self._database: sqlite3.Connection | None = None
        # It is opened for good on first use, since a lock would not survive twistd's fork.
        with openDatabase(path):
            pass

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self._database = self._resources.enter_context(openDatabase(self._path))
        return self._database

    @contextmanager
    def _transaction(self, opening: bool) -> Iterator[sqlite3.Cursor]:
        with self._connection() as database:
            yield database.execute("BEGIN IMMEDIATE")

    def _close(self) -> None:
        self._resources.close()


@contextmanager
def openDatabase(path: Path) -> Iterator[sqlite3.Connection]:
    """The file in the current format, with every other Zeus kept out. Raises SetupError."""
    with ExitStack() as resources:
        try:
            if not path.exists():
                path.touch(mode=0o600)
            # The lock is on a file of its own, so that the store can be backed up while Zeus runs.
            _lock(resources.enter_context(closing(_connect(f"{path.resolve()}.lock", 0))), path)
            database = resources.enter_context(closing(_connect(path, BUSY_SECONDS)))
            _prepare(database, path)
        except (OSError, sqlite3.OperationalError) as error:
            problem = getattr(error, "strerror", None) or oneLine(error)
            raise SetupError(f"{path}: cannot open it: {problem}; check the folder and its disk") from None
        except sqlite3.DatabaseError as error:
            raise SetupError(f"{path}: {oneLine(error)}; restore a backup, or name another store") from None
        yield database


def _connect(path: Path | str, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout, isolation_level=None, check_same_thread=False)


def _lock(lock: sqlite3.Connection, path: Path) -> None:
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise SetupError(
            f"{path}: another Zeus or server is using it; stop that one, or name another store"
        ) from None


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    application, version, tables, check = (
        database.execute(query).fetchone()[0]
        for query in (
            "PRAGMA application_id",
            "PRAGMA user_version",
            "SELECT count(*) FROM sqlite_master",
            "PRAGMA quick_check(1)",
        )
    )
    if application != APPLICATION_ID and (application or version or tables):
        raise SetupError(f"{path}: another program's database; name another store")
    checkFormat(version, path)
    if check != "ok":
        raise sqlite3.DatabaseError(f"damaged ({check})")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
    # The same players are saved again and again, and a checkpoint copies each of their pages only once.
    database.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(f"PRAGMA user_version = {migrate(database, version, 'BLOB')}")
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
