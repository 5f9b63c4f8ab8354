"""How a lone server with a store starts, or fails to; and the files of `twistd --uid`."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from netgame import Client, Host, LoneServer, SetupError, events
from netgame.ex0 import Ex0
from netgame.run.polledreactor import privateReactor
from netgame.tap.zeus import STARTER
from tests.games import Yard
from tests.processes import NETGAME, TWISTD, freeAddress, freePort, run, waitFor

BROKEN = """
from netgame.ex0 import Ex0

class Broken(Ex0):
    def start(self, world):
        raise KeyError("chest")
"""
COMMANDS = [(*NETGAME, "serve"), (TWISTD, "-n", "ex0server", "--game")]
NOBODY = 65534


class Newer(Yard):
    saveVersion = 2

    def start(self, world):
        world.data["chest"] = "open"


@pytest.fixture
def newerStore(tmp_path):
    with Host(Newer, store=tmp_path / "game.db") as host:
        waitFor(lambda: host.world.data, host)
    return tmp_path / "game.db"


def test_a_login_waits_while_the_store_opens(tmp_path):
    store = tmp_path / "game.db"
    service = LoneServer(privateReactor(), Yard, port=None, store=store)
    with (
        closing(sqlite3.connect(store, isolation_level=None)) as other,
        Client(Yard, service.front) as client,
    ):
        other.execute("BEGIN IMMEDIATE")
        service.startService()
        assert [event for _ in range(50) for event in client.poll()] == []

        other.execute("ROLLBACK")

        assert not isinstance(waitFor(client.poll)[0], events.Disconnected)
        stopping = service.stopService()
        waitFor(lambda: stopping.called, client)


def test_host_raises_at_once_for_the_world_of_a_newer_game(newerStore):
    with pytest.raises(SetupError, match="game.db: cannot load the world, .* saved by version 2"):
        Host(Yard, store=newerStore)


@pytest.mark.parametrize("command", [(*NETGAME, "serve"), (TWISTD, "ex0server")], ids=["serve", "daemon"])
def test_the_world_of_a_newer_game_ends_the_server_with_one_line(newerStore, command):
    result = run(*command, "--port", 0, "--store", "game.db", folder=newerStore.parent)

    [line] = (result.stdout + result.stderr).splitlines()
    assert result.returncode == 1 and line.endswith("run the newer game")


def test_poll_raises_when_the_world_does_not_start(tmp_path, loggedErrors):
    class Broken(Yard):
        def start(self, world):
            raise KeyError("chest")

    with (
        Host(Broken, store=tmp_path / "game.db") as host,
        pytest.raises(SetupError, match="KeyError: 'chest'"),
    ):
        waitFor(lambda: False, host)
    loggedErrors.clear()


@pytest.mark.parametrize("command", COMMANDS, ids=["serve", "twistd"])
def test_a_world_that_does_not_start_ends_the_server(tmp_path, command):
    (tmp_path / "broken.py").write_text(BROKEN)

    result = run(*command, "broken:Broken", "--port", 0, "--store", "game.db", folder=tmp_path)

    assert result.returncode == 1
    assert "game.db: cannot load the world, whose save is kept: KeyError" in result.stdout + result.stderr


def test_the_log_leaves_out_what_the_parts_say_of_each_other(twistd):
    port = freePort()
    server = twistd("ex0server", "--port", port, "--store", "game.db")
    server.says("listens on")
    with Client(Ex0, f"127.0.0.1:{port}") as client:
        waitFor(lambda: client.inGame, client)
    server.says("left")
    server.stop()

    assert "joined from" in server.output
    assert "Zeus" not in server.output and "Transfer" not in server.output


def test_a_store_that_fails_later_is_logged(twistd, tmp_path):
    port = freePort()
    server = twistd("ex0server", "--port", port, "--store", "game.db")
    server.says("listens on")
    with Client(Ex0, f"127.0.0.1:{port}") as client:
        waitFor(lambda: client.inGame, client)
        (tmp_path / "game.db").unlink()

    server.says(r"Nothing can be saved, .*game.db: replaced or removed")


@pytest.fixture
def nobodysFolder():
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    with tempfile.TemporaryDirectory() as folder:  # The folders above tmp_path are closed to others.
        os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


def owners(folder):
    return {(path.stat().st_uid, path.stat().st_gid) for path in folder.rglob("*")}


def test_a_lone_server_that_drops_root_owns_its_store(nobodysFolder, processes):
    port, command = (
        freePort(),
        (TWISTD, "-n", "--uid", NOBODY, "--gid", NOBODY, "ex0server", "--store", "game.db"),
    )
    server = processes.start(*command, "--port", port, folder=nobodysFolder)
    server.says("listens on")
    with Client(Ex0, f"127.0.0.1:{port}") as client:
        assert not isinstance(waitFor(client.poll)[0], events.Disconnected)
    server.stop()
    assert owners(nobodysFolder) == {(NOBODY, NOBODY)}

    os.chown(nobodysFolder / "game.db.lock", 0, 0)
    result = run(*command, "--port", port, folder=nobodysFolder)

    assert result.returncode == 1 and "game.db.lock: cannot write to it; chown" in result.stderr


def test_a_zeus_that_drops_root_owns_its_store_and_secrets(nobodysFolder, processes):
    config = STARTER.replace("127.0.0.1:25040", f"{freeAddress()}\n  tls: true")
    (nobodysFolder / "cluster.yaml").write_text(config)
    os.chown(nobodysFolder / "cluster.yaml", NOBODY, NOBODY)

    zeus = processes.start(TWISTD, "-n", "--uid", NOBODY, "--gid", NOBODY, "zeus", folder=nobodysFolder)

    zeus.says("This Zeus is active")
    assert (nobodysFolder / "secrets/zeus.key").exists() and owners(nobodysFolder) == {(NOBODY, NOBODY)}
