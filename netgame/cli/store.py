"""netgame store"""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import click

from netgame.cli.operating import jsonOption, report
from netgame.errors import SetupError
from netgame.zeus import copyToPostgres
from netgame.zeus.stores.sql import oneLine


@click.group()
def store() -> None:
    """Back up a SQLite store, or copy it into PostgreSQL."""


@store.command()
@click.argument("source", type=Path)
@click.argument("url")
@jsonOption
def copy(source: Path, url: str, asJson: bool) -> None:
    """Copy a stopped Zeus's SQLite file into an empty PostgreSQL database, all or nothing."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise SetupError("URL: write it as postgresql://user@host/database")
    records = copyToPostgres(source, url)
    report(asJson, f"Copied {records} records. Now put the URL in zeus.store.", records=records)


@store.command()
@click.argument("source", type=Path)
@click.argument("target", type=Path)
@jsonOption
def backup(source: Path, target: Path, asJson: bool) -> None:
    """Write one instant of a SQLite store to a new file. Zeus may be running."""
    if not source.is_file():
        raise SetupError(f"{source}: no such file; name the SQLite store to back up")
    if target.exists():
        raise SetupError(f"{target}: already exists; name a new file")
    try:
        # The target appears whole or not at all, and readable only by its owner.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(draft)) as new:
                old.backup(new)
                (records,) = new.execute("SELECT count(*) FROM netgame_records").fetchone()
            os.rename(draft, target)
    except OSError as error:
        raise SetupError(f"{target}: cannot write it: {error.strerror}") from None
    except sqlite3.Error as error:
        raise SetupError(f"{source}: cannot back it up: {oneLine(error)}") from None
    report(asJson, f"Wrote {records} records to {target}.", records=records)
