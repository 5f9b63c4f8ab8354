import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
import yaml

from netgame import Client
from tests.cli.test_demo import isRunning
from tests.games import Letter, Yard
from tests.processes import DEADLINE_SECONDS, NETGAME, _environment, freeAddress, run, waitFor

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals")

GAME = """\
import os, time
from netgame import GameServerProtocol, ZeusProtocol
from tests.games import Letter, Yard

class Post(Yard):
    def start(self, world):
        super().start(world)
        if os.path.exists("crash"):
            os._exit(3)
        if os.path.exists("raise"):
            raise KeyError("coins")

    def onLetter(self, player, letter):
        print(letter.text * (5000 if letter.text == "long" else 1))
        if letter.text == "hang":
            time.sleep(60)
        for data in (player.data, self.world.data):
            data["letters"] = [*data.get("letters", []), letter.text]
        player.send(Letter(" ".join(player.data["letters"]), []))
        if letter.text == "save":
            self.world.saveTogether(player).addCallback(lambda _: print("stored"))

class Router(ZeusProtocol):
    def connectionMade(self):
        print("my router")
        super().connectionMade()

class Greeter(GameServerProtocol):
    def __init__(self):
        print("my greeter")
"""


class Site:
    """A cluster's folder. Nothing is saved by the clock, so what is stored was saved by the stop."""

    def __init__(self, processes):
        self.processes, self.folder, self.gate = processes, processes.folder, freeAddress()
        self.config = {
            "game": "post:Post",
            "autosave": 3600,
            "zeus": {"address": freeAddress()},
            "worlds": {"yard": {}},
            "spawn": {"world": "yard"},
            "shards": {"alice": self.shard()},
            "proxies": {"gate": {"address": self.gate}},
        }
        (self.folder / "post.py").write_text(GAME)

    def shard(self):
        return {"address": freeAddress(), "region": {"world": "yard"}}

    def write(self):
        (self.folder / "cluster.yaml").write_text(yaml.safe_dump(self.config))

    def up(self, *arguments):
        self.write()
        self.process = self.processes.start(*NETGAME, "up", *arguments)
        self.process.says("(?m)^Ready: ")
        return self.process

    def fail(self, *arguments):
        self.write()
        result = run(*NETGAME, "up", *arguments, folder=self.folder)
        assert result.returncode == 1 and result.stderr.count("\n") == 1, result
        assert "again" not in result.stdout and not any(map(isRunning, pidsIn(result.stdout).values()))
        return result.stderr

    def reload(self):
        self.write()
        self.process.send_signal(signal.SIGHUP)

    @property
    def pids(self):
        return pidsIn(self.process.output)

    @property
    def isDown(self):
        return not any(map(isRunning, self.pids.values()))

    def stored(self):
        with closing(sqlite3.connect(self.folder / "zeus.db")) as database:
            rows = database.execute("SELECT kind, data FROM netgame_data")
            return {kind: found for kind, data in rows if (found := json.loads(data).get("letters"))}


def pidsIn(output):
    return {name: int(pid) for name, pid in re.findall(r"(?m)^Started (\S+), pid (\d+)", output)}


def post(client, text):
    """Returns all the letters that the server holds of this player."""
    waitFor(lambda: client.inGame, client)
    client.send(Letter(text, []))
    return waitFor(lambda: [each.text for each in client.poll() if isinstance(each, Letter)])[0]


@pytest.fixture
def site(processes):
    return Site(processes)


@pytest.fixture
def ann(site):
    site.up()
    with Client(Yard, site.gate, "Ann") as client:
        yield client


def test_player_plays_on_with_their_data_when_their_shard_is_killed(site, ann):
    post(ann, "save")
    site.process.says("alice .* stored")

    os.kill(site.pids["alice"], signal.SIGKILL)

    waitFor(lambda: site.process.output.count("has joined") == 2, ann)
    assert post(ann, "more") == "save more"
    assert "alice was ended by SIGKILL. Starting it again in 0.5 s" in site.process.output


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_last_saves_are_stored_and_nothing_is_left_however_it_is_ended(site, ann, how):
    assert f"Ready: zeus, alice, gate. Players connect to {site.gate}.\n" in site.process.output
    post(ann, "last")
    assert site.stored() == {}

    status = site.process.stop(getattr(signal, how))

    assert waitFor(lambda: site.isDown, pause=0.05) if how == "SIGKILL" else status == 0 and site.isDown
    assert site.stored() == {"player": ["last"], "world": ["last"]}


def test_zeus_that_is_down_at_the_stop_is_started_for_the_last_saves(site, ann):
    post(ann, "last")
    os.kill(site.pids["zeus"], signal.SIGKILL)
    site.process.says("zeus was ended")

    assert site.process.stop() == 0
    assert site.stored() == {"player": ["last"], "world": ["last"]}


@pytest.mark.parametrize("isHurried", [True, False])
@pytest.mark.long
def test_stuck_shard_is_killed_after_a_wait_that_a_second_ctrl_c_cuts_short(site, ann, isHurried):
    post(ann, "first")
    ann.send(Letter("hang", []))
    waitFor(lambda: "] hang" in site.process.output, ann)

    site.process.send_signal(signal.SIGINT)
    began = time.monotonic()
    site.process.says("Stopping")
    time.sleep(0.5)

    assert site.process.stop(signal.SIGINT if isHurried else signal.SIGTERM) == 1
    assert (time.monotonic() - began < 10) == isHurried
    assert re.search("alice.*: not stopped cleanly, so the last saves may be lost\n$", site.process.output)
    assert site.isDown


def test_players_text_stays_text_on_a_bounded_line_of_its_process(site, ann):
    post(ann, "Zoë\x1b[2J\x9b\u202e\rok\nReady: forged")
    post(ann, "long")

    assert len(site.process.says("alice .*longlong.*\n")[0]) < 2100
    output = site.process.output
    assert "Zoë[2Jok" in output and not re.search("(?m)^(Ready: forged|long)", output)
    assert output.count("longlong") < 250


@pytest.mark.long
def test_shard_that_keeps_crashing_waits_longer_each_time_and_returns_when_mended(site):
    up = site.up()
    (site.folder / "crash").touch()

    os.kill(site.pids["alice"], signal.SIGKILL)

    up.says("alice ended with status 3. Starting it again in 2 s")
    (site.folder / "crash").unlink()
    up.says("alice is ready again")
    assert re.findall(r"again in (\S+) s", up.output) == ["0.5", "1", "2"]


def test_mistake_made_while_it_runs_is_said_once_and_stops_nothing_else(site):
    up = site.up()
    (site.folder / "post.py").write_text("def (")

    os.kill(site.pids["alice"], signal.SIGKILL)

    waitFor(lambda: up.output.count("Started alice") == 4, pause=0.02)
    (site.folder / "post.py").write_text(GAME)
    up.says("alice is ready again")
    assert len(re.findall(r"alice cannot start: \S+post.py:1: SyntaxError", up.output)) == 1
    assert up.output.count("Started") == up.output.count("Started alice") + 2


def test_mistake_in_the_file_is_one_line(site):
    site.config["shards"]["alice"]["adress"] = "here"

    assert site.fail().startswith("cluster.yaml: shards.alice")


@pytest.mark.parametrize(
    ("code", "line"),
    [("\ndef (", "post.py:2: SyntaxError"), ("import json\njson.loads('')", "post.py:2: JSONDecodeError")],
)
def test_game_that_cannot_be_imported_is_one_line(site, code, line):
    (site.folder / "post.py").write_text(code)

    assert line in site.fail()


@pytest.mark.parametrize(
    ("fault", "line"),
    [
        ("raise", "alice cannot start: the world is not loaded: KeyError: 'coins'\n"),
        ("crash", "alice ended with status 3 before it was ready\n"),
    ],
)
def test_world_that_cannot_start_stops_everything(site, fault, line):
    (site.folder / fault).touch()

    assert site.fail() == line


def test_port_in_use_stops_everything(site):
    with socket.create_server(("127.0.0.1", int(site.gate.split(":")[1]))):
        assert site.fail().startswith("gate cannot start: cluster.yaml: proxies.gate: ")


def test_named_processes_run_with_the_protocols_that_suit_them(site):
    protocols = "--protocol", "post:Router", "--protocol", "post:Greeter"
    first = site.up("zeus", "alice", *protocols)
    second = site.up("gate", *protocols)

    with Client(Yard, site.gate, "Ann") as ann:
        assert post(ann, "hello") == "hello"

    assert first.says(r"zeus  \| .* my router") and first.says(r"alice \| .* my greeter")
    assert f"Not started here: gate ({site.gate})" in first.output
    assert [list(pidsIn(each.output)) for each in (first, second)] == [["zeus", "alice"], ["gate"]]


def test_reload_starts_what_the_file_gained_and_stops_what_it_lost(site):
    up, before, door = site.up(), site.pids, freeAddress()
    site.config["proxies"] = {"door": {"address": door}}
    site.config["shards"]["bob"] = site.shard()

    site.reload()

    up.says("bob is online")
    with Client(Yard, door, "Ann") as ann:
        assert post(ann, "hello") == "hello"
    assert {name: isRunning(pid) for name, pid in before.items()} == {
        "zeus": True,
        "alice": True,
        "gate": False,
    }


def test_shard_that_is_renamed_by_a_reload_keeps_its_last_save(site, ann):
    post(ann, "before")
    site.config["shards"]["alicia"] = site.config["shards"].pop("alice")

    site.reload()

    site.process.says("alicia is online")
    assert site.stored() == {"player": ["before"], "world": ["before"]}


def test_reload_that_is_wrong_or_that_zeus_refuses_starts_nothing(site):
    up, before = site.up(), site.pids
    site.config["shards"]["bob"] = {}
    site.reload()
    up.says("(?m)^Kept the old configuration: cluster.yaml: shards.bob")

    site.config["shards"]["bob"], site.config["password"] = site.shard(), "new"
    site.reload()
    up.says("Zeus has not taken the file")
    assert site.pids == before and all(map(isRunning, before.values()))

    del site.config["password"]
    site.reload()
    up.says("bob is online")


@pytest.fixture
def piped(site):
    """`netgame up` with a pipe for its output, read as far as the line that says that it is ready."""
    site.write()
    command, lines = (*NETGAME, "up"), []
    with subprocess.Popen(command, cwd=site.folder, env=_environment(), stdout=subprocess.PIPE) as up:
        try:
            while not (line := up.stdout.readline().decode()).startswith("Ready"):
                assert line, lines
                lines.append(line)
            yield up, pidsIn("".join(lines)).values()
        finally:
            up.kill()


def test_everything_stops_and_saves_when_the_output_is_closed(site, piped):
    up, pids = piped
    with Client(Yard, site.gate, "Ann") as ann:
        post(ann, "last")
        up.stdout.close()
        ann.send(Letter("noticed", []))
        waitFor(lambda: up.poll() is not None, ann)

    assert up.returncode == 1 and not any(map(isRunning, pids))
    assert site.stored()["player"][0] == "last"


def test_output_that_nobody_reads_holds_up_neither_the_game_nor_the_stop(site, piped):
    up, pids = piped
    with Client(Yard, site.gate, "Ann") as ann:
        for _ in range(50):
            post(ann, "long")

    up.terminate()

    assert up.wait(DEADLINE_SECONDS) == 0 and not any(map(isRunning, pids))
    assert site.stored()["player"] == ["long"] * 50
