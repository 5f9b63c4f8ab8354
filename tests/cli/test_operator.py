"""The operator's commands, as real processes against a real cluster."""

import json
import signal
import sqlite3
from contextlib import closing
from copy import deepcopy

import pytest
from click.testing import CliRunner

from netgame.cli import main
from tests.deployment.clusters import LoopbackCluster, get

MARKUP = "[red]Bo[/] :smile: [/x]"
CARELESS = """
import os
from tests.deployment.market import Market

class Careless(Market):
    def tick(self, world):
        world.data["[red]seen"] = {1} if os.path.exists("broken") else [1]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LoopbackCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.open({"Ada": "stand", MARKUP: "stand", "Cy": "stand"})
        yield cluster


def succeed(cluster, *arguments):
    done = cluster.netgame(*arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def refusal(cluster, *arguments):
    done = cluster.netgame(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def here(*arguments):
    """Run a command that needs no reactor in this process, which is quicker."""
    result = CliRunner().invoke(main, [str(each) for each in arguments])
    assert result.exception is None or isinstance(result.exception, SystemExit)
    (line,) = result.output.splitlines()
    return result.exit_code, line


def test_tables_show_players_text_as_it_is(cluster):
    succeed(cluster, "player", "move", MARKUP, "town", "5", "-7")

    status, player = succeed(cluster, "status"), succeed(cluster, "player", "show", MARKUP)

    assert MARKUP in status and "alice > bob" in status and cluster.gate in status
    assert MARKUP in player and "on bob, through gate" in player and "town (5, -7)" in player


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("town 0 25", "town (0, 25) is inside a wall"),
        ("town nan 0", "off the level"),
        ("twon 0 0", "are: town"),
    ],
)
def test_move_to_a_bad_place_is_refused(cluster, place, words):
    code, line = here("player", "move", "Ada", *place.split(), "--config", cluster.folder / "cluster.yaml")

    assert code == 1 and words in line


def test_kick_ban_and_unban(cluster):
    succeed(cluster, "player", "kick", "Cy", "--message", "back soon")
    cluster.waitUntil(
        lambda: any(name == "Cy" and "back soon" in event for name, event in cluster.botEvents())
    )

    assert succeed(cluster, "player", "ban", "Cy", "--message", "for good", "--json")["banned"] is True
    shown = succeed(cluster, "player", "show", "Cy", "--json")
    assert (shown["shard"], shown["banned"], "coins" in shown["data"]) == (None, "for good", True)

    succeed(cluster, "player", "unban", shown["player"])
    with closing(sqlite3.connect(cluster.folder / "zeus.db")) as store:
        assert store.execute("SELECT banned FROM netgame_records WHERE name = 'Cy'").fetchall() == [(None,)]
    assert refusal(cluster, "player", "kick", "Cy") == "Cy is not online"


def test_spare_is_added_by_reload_and_a_shard_restarted_with_nobody_disconnected(cluster):
    zeus, events, document = cluster.running["zeus"], cluster.botEvents(), deepcopy(cluster.document)
    assert "alice has no spare online" in refusal(cluster, "drain", "alice")

    document["shards"]["spare"] = cluster.sites["spare"] | {"region": {"world": "twon"}}
    cluster.writeConfig(document)
    zeus.send_signal(signal.SIGHUP)
    cluster.waitUntil(lambda: "Kept the old configuration" in cluster.log("zeus"))
    assert [each["name"] for each in cluster.status()["servers"]] == ["alice", "bob", "gate"]

    document["shards"]["spare"]["region"] = {"world": "town", "x": [None, 0]}
    cluster.writeConfig(document)
    zeus.send_signal(signal.SIGHUP)
    cluster.startServers("spare")
    assert "spare" in get(cluster.pages["zeus"], "/layout.json").text

    assert succeed(cluster, "drain", "alice", "--json") == {"shard": "alice", "draining": True, "players": 0}
    cluster.waitUntil(lambda: cluster.status("spare")["players"])
    cluster.running["alice"].stop()
    cluster.startServers("alice")
    cluster.waitUntil(lambda: cluster.status("alice")["draining"])

    stuck = cluster.netgame("drain", "spare", "--force", "--timeout", "0")
    assert stuck.returncode == 1 and "spare is still draining" in stuck.stderr.splitlines()[-1]
    assert stuck.stderr.startswith("spare: ")
    succeed(cluster, "drain", "alice", "--undo")
    cluster.waitUntil(lambda: cluster.status("alice")["players"] and not cluster.status("spare")["players"])
    assert cluster.botEvents() == events


def test_running_store_is_backed_up_and_the_backup_copied_into_postgres(cluster, tmp_path, postgres):
    import psycopg

    live, backup = cluster.folder / "zeus.db", tmp_path / "backup.db"

    assert here("store", "backup", live, backup)[0] == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert here("store", "backup", live, backup) == (1, f"{backup}: already exists; name a new file")
    assert "is using it" in here("store", "copy", live, postgres)[1]
    assert here("store", "copy", backup, postgres)[0] == 0
    assert "already holds records" in here("store", "copy", backup, postgres)[1]

    with psycopg.connect(postgres) as connection:
        names = connection.execute("SELECT name FROM netgame_records WHERE name != ''").fetchall()
    assert {name for (name,) in names} == {"Ada", MARKUP, "Cy"}


def test_mistakes_are_one_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cluster.yaml: No such file" in here("status")[1]
    unstarted = LoopbackCluster(tmp_path)
    unstarted.writeConfig(unstarted.document)

    for arguments, words in {
        "status": "secrets/operator: No such file",
        "drain alcie": 'no shard named "alcie" (there are: alice, bob)',
        "store backup cluster.yaml copy.db": "not a database",
        "store backup zeus.db copy.db": "no such file",
        "store copy cluster.yaml copy.db": "postgresql://",
    }.items():
        code, line = here(*arguments.split())
        assert code == 1 and words in line
    assert [path.name for path in tmp_path.iterdir()] == ["cluster.yaml"]


def test_data_that_cannot_be_stored_shows_in_health_and_status_until_it_is_mended(tmp_path):
    (tmp_path / "careless.py").write_text(CARELESS)
    with LoopbackCluster(tmp_path) as cluster:
        cluster.writeConfig(cluster.document | {"game": "careless:Careless", "autosave": 1})
        cluster.startServers("zeus", "alice")
        problem = "the world cannot be saved: world.data['[red]seen'] is a set"

        (tmp_path / "broken").touch()
        cluster.waitUntil(lambda: cluster.status()["servers"][0]["problem"])
        health = get(cluster.pages["alice"], "/healthz")
        assert health.code == 503 and problem in health.text
        assert f"alice: {problem}" in succeed(cluster, "status")
        (tmp_path / "broken").unlink()

        cluster.waitUntil(lambda: not cluster.status()["servers"][0]["problem"])
        assert get(cluster.pages["alice"], "/healthz").code == 200
        cluster.running.pop("alice").stop()  # Its log has the traceback.
