"""The stored formats: making the current one, and reading or migrating those before it.

Format 1 had one table, whose keys were UUIDs and `world:SHARD`, with the data in the same row.
Format 2 had no mail and no boards.
"""

from collections.abc import Collection, Iterator
from typing import cast

import msgspec

from netgame.services import boards
from netgame.util.errors import SetupError
from netgame.zeus.stores import tables
from netgame.zeus.stores.base import Contents
from netgame.zeus.stores.tables import Database, Row

FORMAT = 3

_SCHEMA = (
    """CREATE TABLE netgame_records (
        kind TEXT NOT NULL, key TEXT NOT NULL, name TEXT NOT NULL,
        owner TEXT, epoch BIGINT NOT NULL, counter BIGINT NOT NULL,
        guest BOOLEAN NOT NULL, banned TEXT,
        login TEXT, continues TEXT, proxy TEXT,
        transfer TEXT, source TEXT, ticket TEXT,
        loc TEXT, PRIMARY KEY (kind, key))""",
    """CREATE TABLE netgame_data (
        kind TEXT NOT NULL, key TEXT NOT NULL, data {bytes} NOT NULL, PRIMARY KEY (kind, key))""",
    "CREATE INDEX netgame_names ON netgame_records (name)",
    "CREATE INDEX netgame_active ON netgame_records (kind, key) WHERE owner IS NOT NULL OR login IS NOT NULL",
)
_ADD_TO_FORMAT_2 = (
    "ALTER TABLE netgame_records ADD COLUMN mail TEXT",
    "CREATE INDEX netgame_mail ON netgame_records (kind, key) WHERE mail IS NOT NULL",
    *boards.SCHEMA,
)
_SET_FORMAT_1_ASIDE = (
    "ALTER TABLE netgame_records RENAME TO netgame_format1",
    "DROP INDEX IF EXISTS netgame_names",
    "DROP INDEX IF EXISTS netgame_active",
    # `pg_restore --clean` of a format-1 dump over a later store leaves this table behind.
    "DROP TABLE IF EXISTS netgame_data",
)


def checkFormat(version: int, place: object) -> int:
    if version > FORMAT:
        problem = f"in format {version}, but this netgame reads up to {FORMAT}"
        raise SetupError(f"{place}: {problem}; upgrade netgame")
    return version


def migrate(database: Database) -> None:
    """Bring a store to the current format, within the transaction of its one writer."""
    version = database.storedFormat()
    if version == FORMAT:
        return
    toFormat2 = {0: _SCHEMA, 1: _SET_FORMAT_1_ASIDE + _SCHEMA, 2: ()}[version]
    for statement in (*toFormat2, "DROP TABLE IF EXISTS netgame_scores", *_ADD_TO_FORMAT_2):
        database.execute(statement.format(bytes=database.bytesType))
    if version == 1:
        tables.writeSettings(database, readSettings(database))
        tables.writeRows(database, _readFormat1(database, "netgame_format1"))
        database.execute("DROP TABLE netgame_format1")
    elif version == 0:
        database.execute("CREATE TABLE netgame_settings (settings TEXT NOT NULL)")
        database.execute("INSERT INTO netgame_settings VALUES ('{}')")
    database.setFormat(FORMAT)


def readRows(database: Database, onlyWorlds: bool = False) -> Iterator[Row]:
    """The records of a store in any format."""
    version = database.storedFormat()
    if version > 1:
        yield from tables.readRows(database, tables.WORLDS if onlyWorlds else "TRUE", hasMail=version > 2)
    elif version:
        condition = "substr(key, 1, 6) = 'world:'" if onlyWorlds else "TRUE"
        yield from _readFormat1(database, f"netgame_records WHERE {condition}")


def readSettings(database: Database) -> str:
    """The settings of a store in any format, as JSON."""
    version = database.storedFormat()
    if not version:
        return "{}"
    column, text = (database.asUtf8("settings"), _text) if version == 1 else ("settings", database.text)
    ((settings,),) = database.execute(f"SELECT {column} FROM netgame_settings")
    return str(text(settings))


def readContents(database: Database) -> Contents:
    # Each condition has an index, which their union would not use.
    conditions = tables.ACTIVE, tables.WORLDS, tables.THINGS
    records = [tables.fromRow(row) for each in conditions for row in tables.readRows(database, each)]
    return Contents(records, msgspec.json.decode(readSettings(database)))


def readWorlds(database: Database) -> Contents:
    worlds = [tables.fromRow(row) for row in readRows(database, onlyWorlds=True)]
    return Contents(worlds, msgspec.json.decode(readSettings(database)))


def readPreview(database: Database, shards: Collection[str]) -> Contents:
    """The worlds and settings; and the things, if any belongs to a shard that is not among `shards`."""
    contents = readWorlds(database)
    if not countThings(database).keys() <= set(shards):
        rows = tables.readRows(database, tables.THINGS, hasMail=database.storedFormat() > 2)
        contents.records.extend(map(tables.fromRow, rows))
    return contents


def countThings(database: Database) -> dict[str, int]:
    """How many saved things each shard has, in a store of any format."""
    query = f"SELECT owner, count(*) FROM netgame_records WHERE {tables.THINGS} GROUP BY owner"
    rows = database.execute(query) if database.storedFormat() > 1 else []
    return dict(sorted((str(database.text(owner)), cast(int, count)) for owner, count in rows if owner))


def _readFormat1(database: Database, source: str) -> Iterator[Row]:
    names = "key name owner epoch counter guest banned login continues proxy transfer source ticket loc"
    numbers = "epoch", "counter", "guest"
    columns = [each if each in numbers else database.asUtf8(each) for each in names.split()]
    query = f"SELECT {', '.join(columns)}, CAST(data AS {database.bytesType}) FROM {source}"
    for row in database.stream(query):
        yield *map(_text, row[:5]), bool(row[5]), *map(_text, row[6:-2]), None, _text(row[-2]), row[-1]


def _text(value: object) -> object:
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        # A SQL_ASCII database holds whatever bytes its client sent, and does not know their encoding.
        return value.decode("latin-1")
