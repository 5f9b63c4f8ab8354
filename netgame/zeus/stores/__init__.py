"""Where Zeus keeps what must outlive it."""

from pathlib import Path

from netgame.address import Reactor
from netgame.errors import SetupError
from netgame.zeus.stores.base import Changes, Contents, Record, Standby, Store, StoreError
from netgame.zeus.stores.sqlite import SqliteStore

__all__ = [
    "Changes",
    "Contents",
    "Record",
    "SqliteStore",
    "Standby",
    "Store",
    "StoreError",
    "copyToPostgres",
    "openStore",
]


def openStore(reactor: Reactor, place: Path | str) -> Store:
    """The store in a SQLite file, or at a PostgreSQL URL. Raises SetupError."""
    if isinstance(place, Path):
        return SqliteStore(reactor, place)
    _requirePsycopg()
    from netgame.zeus.stores.postgres import PostgresStore

    return PostgresStore(reactor, place)


def copyToPostgres(source: Path, url: str) -> int:
    """Copy a stopped Zeus's SQLite store into an empty PostgreSQL, all or nothing.

    Blocks, and returns the number of records. Raises SetupError.
    """
    _requirePsycopg()
    from netgame.zeus.stores.copying import copyStore

    return copyStore(source, url)


def _requirePsycopg() -> None:
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise SetupError("zeus.store: PostgreSQL needs psycopg; pip install 'psycopg[binary]'") from None
