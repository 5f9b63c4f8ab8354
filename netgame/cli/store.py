"""netgame store"""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import click

from netgame.cli.operating import JSON, report
from netgame.cluster.config import POSTGRES_SCHEMES
from netgame.util.errors import SetupError
from netgame.zeus.stores import copyToPostgres, tables, transaction
from netgame.zeus.stores.base import ChangeSet, StoredRecord, worldKey
from netgame.zeus.stores.formats import readWorlds
from netgame.zeus.stores.sql import oneLine
from netgame.zeus.stores.sqlitefiles import backUp, connect
from netgame.zeus.worlds import dropWorld, holdsData, moveWorld, worldsIn

_STORE = click.Argument(
    ["place"], metavar="STORE", type=lambda text: text if text.startswith(POSTGRES_SCHEMES) else Path(text)
)
_SOURCE = click.Argument(["source"], type=Path)


@click.group()
def store() -> None:
    """Back up or copy a store; list, move or drop its worlds' data."""


@store.command(params=[_SOURCE, click.Argument(["url"]), JSON])
def copy(source: Path, url: str, asJson: bool) -> None:
    """Copy a stopped Zeus's SQLite file into an empty PostgreSQL database, all or nothing."""
    if not url.startswith(POSTGRES_SCHEMES):
        raise SetupError("URL: write it as postgresql://user@host/database")
    records = copyToPostgres(source, url)
    report(asJson, f"Copied {records} records. Now put the URL in zeus.store.", records=records)


@store.command(params=[_SOURCE, click.Argument(["target"], type=Path), JSON])
def backup(source: Path, target: Path, asJson: bool) -> None:
    """Write one instant of a SQLite store to a new file. Zeus may be running."""
    if not source.is_file():
        raise SetupError(f"{source}: no such file; name the SQLite store to back up")
    if target.exists():
        raise SetupError(f"{target}: already exists; name a new file")
    try:
        with closing(connect(source)) as connection:
            records = backUp(connection, target)
    except OSError as error:
        raise SetupError(f"{target}: cannot write it: {error.strerror}") from None
    except sqlite3.Error as error:
        raise SetupError(f"{source}: cannot back it up: {oneLine(error)}") from None
    report(asJson, f"Wrote {records} records to {target}.", records=records)


@store.command("list", params=[_STORE, JSON])
def listWorlds(place: Path | str, asJson: bool) -> None:
    """Show which shards have world data in STORE, a file or a URL. Zeus may be running."""
    with transaction(place, writing=False) as database:
        sizes = {name: len(world.data) for name, world in _worldsWithData(database).items()}
    lines = [f"{name}: {size:,} bytes" for name, size in sizes.items()]
    report(asJson, "\n".join(lines) or "No shard has world data.", worlds=sizes)


@store.command(params=[_STORE, click.Argument(["old"]), click.Argument(["new"]), JSON])
def move(place: Path | str, old: str, new: str, asJson: bool) -> None:
    """Give shard OLD's world data to shard NEW, which has none. Stop Zeus first.

    A lone server's shard is named "server".
    """
    if not re.fullmatch(r"[\w-]+", new):
        raise SetupError(f"{new!r}: not a shard's name; give one from the configuration")
    with transaction(place, writing=True) as database:
        source = _world(database, old)
        (target,) = tables.load(database, [worldKey(new)]) or [StoredRecord(worldKey(new))]
        if holdsData(target):
            raise SetupError(f"{new}: has world data of its own; move or drop that first")
        moveWorld(source, target)
        tables.write(database, ChangeSet([source, target]))
    size = len(target.data)
    report(asJson, f"Moved {size:,} bytes of world data from {old} to {new}.", bytes=size)


@store.command(params=[_STORE, click.Argument(["shard"]), JSON])
def drop(place: Path | str, shard: str, asJson: bool) -> None:
    """Delete a shard's world data for good. Players' data stays. Stop Zeus first."""
    with transaction(place, writing=True) as database:
        world = _world(database, shard)
        size = len(world.data)
        dropWorld(world)
        tables.write(database, ChangeSet([world]))
    report(asJson, f"Dropped {size:,} bytes of world data of {shard}.", bytes=size)


def _worldsWithData(database: tables.Database) -> dict[str, StoredRecord]:
    worlds = worldsIn(readWorlds(database).records)
    return {name: worlds[name] for name in sorted(worlds) if holdsData(worlds[name])}


def _world(database: tables.Database, shard: str) -> StoredRecord:
    worlds = _worldsWithData(database)
    if shard not in worlds:
        raise SetupError(f"{shard}: has no world data (those that have: {', '.join(worlds) or 'none'})")
    return worlds[shard]
