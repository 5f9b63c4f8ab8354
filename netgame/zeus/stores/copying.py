"""Moving a cluster from SQLite to PostgreSQL."""

from pathlib import Path

import psycopg

from netgame.errors import SetupError
from netgame.zeus.stores.postgres import connect, prepare
from netgame.zeus.stores.sql import SELECT, UPSERT, fromRow, oneLine, toRow
from netgame.zeus.stores.sqlite import openDatabase

BATCH_ROWS = 100


def copyStore(source: Path, url: str) -> int:
    if not source.is_file():
        raise SetupError(f"{source}: no such file; name the SQLite store to copy")
    copied = 0
    try:
        with openDatabase(source) as old, connect(url) as new, new.transaction(), new.cursor() as cursor:
            prepare(cursor)
            if cursor.execute("SELECT 1 FROM netgame_leader WHERE expires > clock_timestamp()").fetchone():
                raise SetupError("PostgreSQL: a Zeus is running on that database; stop it first")
            if cursor.execute("SELECT 1 FROM netgame_records LIMIT 1").fetchone():
                raise SetupError("PostgreSQL: that database already holds records; name an empty one")
            rows = old.execute(SELECT)
            while batch := rows.fetchmany(BATCH_ROWS):
                cursor.executemany(UPSERT.replace("?", "%s"), [toRow(fromRow(row)) for row in batch])
                copied += len(batch)
            settings = old.execute("SELECT settings FROM netgame_settings").fetchone()
            cursor.execute("UPDATE netgame_settings SET settings = %s", settings)
    except psycopg.Error as error:
        raise SetupError(f"PostgreSQL: {oneLine(error)}; nothing was copied") from None
    return copied
