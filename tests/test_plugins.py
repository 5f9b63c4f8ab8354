"""The twistd plugins, as real processes."""

import math
import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml

from netgame import Client, events
from netgame.ex0 import FORWARD, Ex0, Move
from netgame.testing import TWO_SHARDS
from tests.processes import DEADLINE_SECONDS, TWISTD, freeAddress, freePort, waitFor
from tests.transport.peers import reverseProxy

ROOT = Path(__file__).parents[1]
COUNTER = """
from netgame import *

class Steer(Record):
    dx: axis

class Spot(Record):
    x: f32
    visits: u8

class Counter(Game[Steer, Spot]):
    def step(self, spot, steer, world):
        return Spot(spot.x + steer.dx, spot.visits)

    def joined(self, player):
        self.world.data["visits"] = player.state.visits = self.world.data.get("visits", 0) + 1
"""
ECHO = """
from netgame import GameServerProtocol

class Echo(GameServerProtocol):
    def playerJoined(self):
        self.player.tell(self.host)
"""


def writeCluster(folder, **changes):
    document = yaml.safe_load(yaml.safe_dump(TWO_SHARDS)) | changes
    for server in (document["zeus"], *document["shards"].values(), *document["proxies"].values()):
        server["address"] = freeAddress()
    (folder / "cluster.yaml").write_text(yaml.safe_dump(document))
    return document["proxies"]["gate"]["address"]


def test_a_player_walks_from_alice_to_bob_and_is_saved(twistd, tmp_path):
    address = writeCluster(tmp_path)
    plugins = [
        twistd("ex0proxy"),
        *(twistd("ex0server", "--name", name) for name in ("alice", "bob")),
        twistd("zeus"),
    ]
    for plugin in plugins[:3]:
        plugin.says("is linked to Zeus")

    with Client(Ex0, address, "ann") as client:
        client.joinTeam(1)
        client.setInput(Move(FORWARD, False, math.pi / 2))
        seen = []
        waitFor(lambda: seen.extend(client.poll()) or (client.me.state and client.me.state.x > 60))
    plugins[3].says("ann from alice to bob: COMMITTED")
    kinds = [type(event) for event in seen]
    assert (kinds.count(events.Spawned), kinds.count(events.Disconnected)) == (1, 0)

    with Client(Ex0, address, "ann") as client:
        waitFor(lambda: client.me.state, client)
        assert client.me.state.x > 8 and client.me.team == 1

    for plugin, how in zip(plugins, (signal.SIGINT, signal.SIGTERM) * 2, strict=True):
        plugin.stop(how)
        assert plugin.output.count(" listens on 127.0.0.1:") == 1 and "Server Shut Down" in plugin.output


def test_the_headless_client_plays_on_a_lone_server(twistd):
    port = freePort()
    client = twistd("ex0client", "--server", f"127.0.0.1:{port}", "--name", "zoë")
    server = twistd("ex0server", "--port", port)
    client.says("In the game")
    client.stop()
    server.says("'zoë'> left")


def test_a_lone_server_keeps_players_and_its_world_in_a_store(twistd, tmp_path, monkeypatch):
    (tmp_path / "counter.py").write_text(COUNTER)
    monkeypatch.syspath_prepend(tmp_path)
    from counter import Counter, Steer

    port, states = freePort(), []
    for _ in range(2):
        server = twistd("ex0server", "--port", port, "--game", "counter:Counter", "--store", "game.db")
        server.says("listens on")
        with Client(Counter, f"127.0.0.1:{port}") as client:
            waitFor(lambda: client.me.state and client.me.state.visits > len(states), client)
            states.append(client.me.state)
            client.setInput(Steer(1))
            waitFor(lambda: client.me.state.x > states[-1].x + 10, client)
            server.stop()
        assert "'Player' joined from 127.0.0.1" in server.output and "'Player' left" in server.output
        assert not re.search("Zeus|door|Transfer|Login|Refused", server.output)
    assert (states[0].x, states[1].visits) == (0, 2) and states[1].x > 0


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (
            "ex0server --level nowhere",
            {},
            "nowhere: No such file or directory (bundled levels: arena, cellar)",
        ),
        ("ex0server --game walk:Walk", {}, "--game: no module named 'walk'"),
        (
            "ex0server --port {taken}",
            {},
            "--port: cannot listen on 127.0.0.1:{taken}: Address already in use",
        ),
        (
            "ex0server --name carol",
            {},
            'cluster.yaml: shards: no shard named "carol" (there are: alice, bob)',
        ),
        (
            "ex0proxy",
            {"spawn": {"world": "overworld", "x": 900}},
            "cluster.yaml: spawn: (900, 0) is inside a wall",
        ),
        ("zeus", {"worlds": {"overworld": {"level": "x.wwl"}}}, "cluster.yaml: worlds.overworld.level: "),
        ("ex0client --server a:b:c", {}, "cannot dial a:b:c"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(twistd, tmp_path, arguments, changes, message):
    writeCluster(tmp_path, **changes)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        taken = listener.getsockname()[1]
        plugin = twistd(*arguments.format(taken=taken).split())
        assert plugin.wait() == 1
    assert plugin.output.startswith(message.format(taken=taken)) and plugin.output.count("\n") == 1


def test_a_daemon_has_a_pid_file_and_a_log_of_its_own(tmp_path):
    port = freePort()
    subprocess.run([TWISTD, "ex0server", "--port", str(port), "--store", "game.db"], cwd=tmp_path, check=True)
    pidFile = tmp_path / f"ex0server-{port}.pid"
    try:
        with Client(Ex0, f"127.0.0.1:{port}") as client:
            waitFor(lambda: client.inGame, client)
    finally:
        os.kill(int(pidFile.read_text()), signal.SIGTERM)
    waitFor(lambda: not pidFile.exists())
    assert "listens on" in (tmp_path / f"ex0server-{port}.log").read_text()


def test_a_proxy_takes_a_reverse_proxys_word_to_the_shard(twistd, tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    port = freePort()
    gate = {
        "websocket": f"tcp:{port}",
        "trusted_proxies": ["127.0.0.0/8"],
        "allowed_origins": "https://a.test",
    }
    writeCluster(tmp_path, proxies={"gate": gate})
    twistd("zeus")
    for plugin in (twistd("ex0proxy"), twistd("ex0server", "--name", "alice", "--protocol", "echo:Echo")):
        plugin.says("is linked to Zeus")

    headers = "X-Forwarded-For: 192.0.2.7", "Origin: https://a.test"
    with reverseProxy(port, *headers) as front, Client(Ex0, f"ws://127.0.0.1:{front}") as client:
        waitFor(lambda: events.ChatLine(None, "192.0.2.7") in client.poll())


def test_a_wheel_holds_the_plugins_and_the_data(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "dropin.cache"),
    )
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    packed = {
        path.relative_to(source).as_posix() for path in (source / "netgame").rglob("*") if path.is_file()
    }
    assert packed | {"twisted/plugins/netgame_plugins.py"} <= set(zipfile.ZipFile(wheel).namelist())

    listed = subprocess.run([TWISTD, "--help"], cwd=tmp_path, capture_output=True, text=True).stdout.split()
    assert {"zeus", "ex0server", "ex0proxy", "ex0client"} <= set(listed)


def test_pyinstaller_is_told_of_the_levels_and_of_the_endpoint_plugin():
    [entry] = distribution("netgame").entry_points.select(group="pyinstaller40")
    [folder] = entry.load()()

    datas = runpy.run_path(f"{folder}/hook-netgame.py")["datas"]

    files = [(Path(source), to) for source, to in datas]
    packed = {f"{to}/{it.name}" for path, to in files for it in (path.iterdir() if path.is_dir() else [path])}
    assert packed >= {
        "netgame/ex0/levels/arena.wwl",
        "twisted/plugins/__init__.py",
        "twisted/plugins/twisted_core.py",
    }


def test_importing_and_polling_install_no_reactor():
    script = """
import sys, netgame, netgame.testing, netgame.ex0
with netgame.Host(netgame.ex0.Ex0) as host, netgame.Client(netgame.ex0.Ex0, host.server) as client:
    client.poll()
assert "twisted.internet.reactor" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_step_of_the_system_clock_neither_freezes_nor_speeds_the_game():
    script = """
import time
real, step = time.time, [0]
time.time = lambda: real() + step[0]
import netgame, netgame.ex0
with netgame.Host(netgame.ex0.Ex0) as host:
    for step[0] in (-3600, 3600):
        tick = host.world.tick
        while host.world.tick < tick + 2:
            host.poll()
    assert host.world.tick < 1000
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=DEADLINE_SECONDS)


def test_stopping_a_whole_cluster_at_once_loses_no_play(twistd, tmp_path):
    address, places = writeCluster(tmp_path, autosave=1000), []
    for _ in range(2):
        plugins = [twistd("zeus"), twistd("ex0proxy"), twistd("ex0server", "--name", "alice")]
        for plugin in plugins[1:]:
            plugin.says("is linked to Zeus")
        with Client(Ex0, address) as client:
            client.joinTeam(0)
            waitFor(lambda: client.me.state, client)
            places.append(client.me.state.x)
            client.setInput(Move(FORWARD, False, -math.pi / 2))
            waitFor(lambda: client.me.state.x < places[-1] - 40, client)
            for plugin in plugins:
                plugin.terminate()
            for plugin in plugins:
                plugin.wait()
    assert places[0] == -100 > places[1]
