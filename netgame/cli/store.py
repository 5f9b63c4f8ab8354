"""netgame store"""

import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import click

from netgame.cli.operating import JSON, report
from netgame.cluster.config import POSTGRES_SCHEMES
from netgame.services.mail import ReturnReason
from netgame.services.mailbox import encodeLetters, lettersOf, mergedMail
from netgame.services.messages import Letter
from netgame.services.records import StoredRecord, worldKey
from netgame.util.errors import SetupError
from netgame.zeus.stores import copyToPostgres, tables, transaction
from netgame.zeus.stores.base import ChangeSet
from netgame.zeus.stores.formats import countThings, readWorlds
from netgame.zeus.stores.sql import oneLine
from netgame.zeus.stores.sqlitefiles import backUp, connect
from netgame.zeus.worlds import dropWorld, holdsData, moveWorld, worldsIn

_STORE = click.Argument(
    ["place"], metavar="STORE", type=lambda text: text if text.startswith(POSTGRES_SCHEMES) else Path(text)
)
_SOURCE = click.Argument(["source"], type=Path)


@click.group()
def store() -> None:
    """Back up or copy a store; list, move or drop its worlds' data and things."""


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
    """Show which shards have world data or saved things in STORE, a file or a URL. Zeus may be running."""
    with transaction(place, writing=False) as database:
        sizes = {name: len(world.data) for name, world in _worldsWithData(database).items()}
        things = countThings(database)
    lines = [f"{name}: {size:,} bytes" for name, size in sizes.items()]
    lines += [f"{name}: {count:,} saved things" for name, count in things.items()]
    report(asJson, "\n".join(lines) or "No shard has world data.", worlds=sizes, things=things)


@store.command(params=[_STORE, click.Argument(["old"]), click.Argument(["new"]), JSON])
def move(place: Path | str, old: str, new: str, asJson: bool) -> None:
    """Give shard OLD's world data and things to shard NEW, which has no world data. Stop Zeus first.

    A lone server's shard is named "server".
    """
    if not re.fullmatch(r"[\w-]+", new):
        raise SetupError(f"{new!r}: not a shard's name; give one from the configuration")
    with transaction(place, writing=True) as database:
        source, things = _belongings(database, old)
        target = _worldOf(database, new)
        if holdsData(target):
            raise SetupError(f"{new}: has world data of its own; move or drop that first")
        moveWorld(source, target)
        _write(database, [source, target], things, new)
    size = len(target.data)
    report(asJson, f"Moved {_amount(size, things)} from {old} to {new}.", bytes=size, things=len(things))


@store.command(params=[_STORE, click.Argument(["shard"]), JSON])
def drop(place: Path | str, shard: str, asJson: bool) -> None:
    """Delete a shard's world data, and its things that have no position, for good. Stop Zeus first.

    Players' data stays, and so do the other things, for whichever shard holds their place. Mail that waits
    for a deleted thing returns to its sender.
    """
    with transaction(place, writing=True) as database:
        world, things = _belongings(database, shard)
        size, unplaced = len(world.data), [each for each in things if each.loc is None]
        dropWorld(world)
        _write(database, [world], things, None)
        tables.write(database, ChangeSet(deleted=[each.key for each in unplaced]))
        _returnMail(database, unplaced, world.key)
    report(asJson, f"Dropped {_amount(size, unplaced)} of {shard}.", bytes=size, things=len(unplaced))


def _worldsWithData(database: tables.Database) -> dict[str, StoredRecord]:
    worlds = worldsIn(readWorlds(database).records)
    return {name: worlds[name] for name in sorted(worlds) if holdsData(worlds[name])}


def _worldOf(database: tables.Database, shard: str) -> StoredRecord:
    (world,) = tables.load(database, [worldKey(shard)]) or [StoredRecord(worldKey(shard))]
    return world


def _belongings(database: tables.Database, shard: str) -> tuple[StoredRecord, list[StoredRecord]]:
    """A shard's world, and its things."""
    names = _worldsWithData(database) | countThings(database)
    if shard not in names:
        raise SetupError(f"{shard}: has no world data (those that have: {', '.join(names) or 'none'})")
    world = _worldOf(database, shard)
    things = map(tables.fromRow, tables.readRows(database, tables.THINGS))
    return world, [each for each in things if each.owner == shard]


def _write(
    database: tables.Database, worlds: list[StoredRecord], things: list[StoredRecord], owner: str | None
) -> None:
    for thing in things:
        thing.owner = owner
        thing.beginEpoch()
    tables.write(database, ChangeSet([*worlds, *things], sameData={each.key for each in things}))


def _returnMail(database: tables.Database, deleted: list[StoredRecord], fallback: str) -> None:
    bySender: defaultdict[str, list[Letter]] = defaultdict(list)
    for letter in (letter for thing in deleted for letter in lettersOf(thing) or ()):
        letter.returned = letter.returned or ReturnReason.NO_RECIPIENT
        bySender[letter.sender].append(letter)
    for sender, letters in bySender.items():
        home = next(each for each in tables.load(database, [sender, fallback]) if not each.guest)
        home.mail = mergedMail(home, StoredRecord(home.key, mail=encodeLetters(letters)))
        tables.write(database, ChangeSet([home], sameData={home.key}))


def _amount(size: int, things: list[StoredRecord]) -> str:
    return f"{size:,} bytes of world data" + f" and {len(things):,} saved things" * bool(things)
