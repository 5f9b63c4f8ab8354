"""The simulator does what the real thing does, or says that it cannot."""

import pytest

from netgame import Ex0ProxyProtocol, GameClientProtocol, GameProxyProtocol, SetupError, ZeusProtocol
from netgame.testing import TWO_SHARDS

from .scenes import Play


def test_whole_cluster_can_be_terminated_at_once(startCluster):
    cluster = startCluster(Play)
    ann = cluster.join("Ann")
    ann.onServer.data["gold"] = 7

    for name in ("zeus", "gate", "alice", "bob"):
        cluster.terminate(name)
    cluster.advance(1)

    assert cluster.stored(ann).data == {"gold": 7}
    assert not any(process.alive for process in cluster.processes.values())


def test_proxys_protocols_are_run(startCluster):
    calls = []

    class Gate(Ex0ProxyProtocol):
        def switched(self, shardName):
            calls.append(shardName)

    class Link(GameProxyProtocol):
        def linkMade(self):
            calls.append("link")

    startCluster(Play, protocols=(Gate, Link)).join()

    assert calls == ["link", "alice"]


@pytest.mark.parametrize(
    ("game", "protocols"),
    [(Play, (GameClientProtocol,)), (Play, (ZeusProtocol, ZeusProtocol)), (None, (Ex0ProxyProtocol,))],
)
def test_protocol_that_would_not_run_is_refused(startCluster, game, protocols):
    with pytest.raises(TypeError, match="would not be run"):
        startCluster(game, protocols=protocols)


def test_network_takes_the_names_of_processes(startServer, network):
    ann = startServer(Play).join("Ann")

    network.cut("Ann", "server")
    network.advance(2)
    assert ann.stalled
    network.heal("server", "Ann")
    network.advance(2)
    assert not ann.stalled
    network.reset("Ann", "server")
    network.runUntil(lambda: not ann.inGame, 1)
    with pytest.raises(LookupError, match="no process is named 'sever'"):
        network.cut("Ann", "sever")


def test_clock_changes_its_rate_without_a_jump(network):
    process, fired = network.process("fast"), []
    start, now = process.seconds(), network.now
    process.callLater(10, lambda: fired.append(network.now - now))
    network.advance(2)

    process.clockRate = 2
    assert process.seconds() == start + 2
    network.advance(10)

    assert (fired, process.seconds()) == ([6], start + 22)


def test_lone_server_restarts_with_what_it_had_saved(startServer):
    server = startServer(Play)
    ann = server.join("Ann")
    assert server.stored(ann) is None
    ann.onServer.data["gold"] = server.world.data["gold"] = 1

    server.restart()
    server.runUntil(lambda: server.world.playing)
    ann.onServer.data["gold"] = server.world.data["gold"] = 2
    server.kill()
    server.start()
    server.runUntil(lambda: server.world.playing)

    assert ann.onServer.data == server.world.data == server.storedWorld().data == {"gold": 1}


def test_reload_redraws_a_border(startCluster):
    cluster = startCluster(Play)
    ann = cluster.join("Ann")
    alice, bob = TWO_SHARDS["shards"].values()
    shards = {
        "alice": alice | {"region": {"world": "overworld", "x": [None, -200]}},
        "bob": bob | {"region": {"world": "overworld", "x": [-200, None]}},
    }

    cluster.reload({"shards": shards})
    cluster.advance(1)

    assert cluster.ownerOf(ann) == "bob"
    with pytest.raises(SetupError, match="password: cannot change"):
        cluster.reload({"password": "new"})
