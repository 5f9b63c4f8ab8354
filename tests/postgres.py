"""A real PostgreSQL on loopback, started once for the tests that ask for it."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

from tests.processes import freePort


class PostgresServer:
    def __init__(self, programs, folder, host="127.0.0.1"):
        self.programs, self.folder, self.host = programs, folder, host
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._numbers = count()
        if self._user:
            shutil.chown(folder, self._user)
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

    def newDatabase(self):
        """The URL of an empty database."""
        name = f"test{next(self._numbers)}"
        self._run("createdb", f"--host={self.host}", f"--port={self.port}", "--username=netgame", name)
        return f"postgresql://netgame@{self.host}:{self.port}/{name}"

    def _run(self, program, *args):
        subprocess.run(
            [self.programs / program, *args],
            env={"PGDATA": str(self.folder / "data")},
            cwd=self.folder,
            user=self._user,
            stdout=subprocess.DEVNULL,
            timeout=60,
            check=True,
        )


def postgresPrograms():
    """The folder of PostgreSQL's programs. Without one the test is skipped, or fails in CI."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    try:
        import psycopg  # noqa: F401
    except ImportError:
        found = []
    if not found:
        giveUp = pytest.fail if os.environ.get("CI") else pytest.skip
        giveUp("needs PostgreSQL (apt-get install postgresql) and psycopg (the extra `postgres`)")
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
