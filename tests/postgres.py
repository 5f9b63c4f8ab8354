"""A real PostgreSQL on loopback, started once for the tests that ask for it."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from tests.processes import freePort, waitFor


class PostgresServer:
    def __init__(self, programs, folder, host="127.0.0.1"):
        self.programs, self.folder, self.host = programs, folder, host
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        self._numbers = count()
        if self.user:
            shutil.chown(folder, self.user)
        self.port = freePort()
        self._run(
            "initdb", "--username=netgame", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )

    def start(self):
        options = f"-h {self.host} -p {self.port} -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def crashAndRestart(self):
        self.stop("immediate")
        self.start()

    def newDatabase(self, encoding="UTF8"):
        """The URL of an empty database."""
        name = f"test{next(self._numbers)}"
        server = f"--host={self.host}", f"--port={self.port}", "--username=netgame"
        self._run("createdb", *server, "--template=template0", f"--encoding={encoding}", name)
        return f"postgresql://netgame@{self.host}:{self.port}/{name}"

    def _run(self, program, *args):
        subprocess.run(
            [self.programs / program, *args],
            env={"PGDATA": str(self.folder / "data")},
            cwd=self.folder,
            user=self.user,
            stdout=subprocess.DEVNULL,
            timeout=60,
            check=True,
        )


def _giveUp(why):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def postgresPrograms():
    """The folder of PostgreSQL's programs. Without one the test is skipped, or fails in CI."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    try:
        import psycopg  # noqa: F401
    except ImportError:
        found = []
    if not found:
        _giveUp("needs PostgreSQL (apt-get install postgresql) and psycopg (the extra `postgres`)")
    return found[-1].parent


@pytest.fixture(scope="session")
def postgresServer():
    programs = postgresPrograms()
    with tempfile.TemporaryDirectory(prefix="netgame-postgres-") as folder:
        server = PostgresServer(programs, Path(folder))
        server.start()
        yield server
        server.stop("immediate")


@pytest.fixture
def postgres(postgresServer):
    """The URL of an empty database."""
    return postgresServer.newDatabase()


@pytest.fixture
def pgbouncer(postgresServer, postgres):
    """The URL of an empty database, behind a pooler that keeps no session state between transactions."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        _giveUp("needs pgbouncer (apt-get install pgbouncer)")
    port = freePort()
    settings = postgresServer.folder / f"pgbouncer{port}.ini"
    settings.write_text(
        f"[databases]\n* = host={postgresServer.host} port={postgresServer.port} user=netgame\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\nserver_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
    )

    def isListening():
        assert pooler.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program, "--quiet", settings], user=postgresServer.user) as pooler:
        try:
            waitFor(isListening)
            yield postgres.replace(f":{postgresServer.port}/", f":{port}/")
        finally:
            pooler.kill()


def query(place, statement):
    """Run SQL on a SQLite file or a PostgreSQL URL, as an operator would. Returns the rows, if any."""
    if isinstance(place, Path):
        with closing(sqlite3.connect(place, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()
    import psycopg

    with psycopg.connect(place, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    """Where a new store can be made, on each database."""
    return tmp_path / "zeus.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
