"""The simulator does what the real thing does, or says that it cannot."""

import json

import pytest
from twisted.internet.defer import ensureDeferred

from netgame import Ex0ProxyProtocol, GameClientProtocol, GameProxyProtocol, SetupError, ZeusProtocol
from netgame.testing import TWO_SHARDS, Audit, BrokenPromise, Faults, Network, SimulatedCluster
from netgame.testing.trading import MARKET, Act, Deed, Trading
from tests.rooms.arena import Arena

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


def test_a_cut_lasts_through_a_restart_until_it_is_healed(startCluster):
    cluster = startCluster(Play)
    cluster.cut("zeus", "alice")
    cluster.kill("alice")
    cluster.start("alice")
    cluster.advance(20)
    assert not cluster.shards["alice"].link.online

    cluster.heal("zeus", "alice")
    cluster.runUntil(cluster.isReady)
    cluster.kill("zeus")
    assert not cluster.isReady()


def test_on_server_is_the_owners_player_when_a_paused_shard_still_has_another(startCluster):
    cluster = startCluster(Trading, MARKET)
    ann = cluster.join("ann")

    cluster.pause("alice")
    cluster.advance(25)

    assert ann.onServer.world is cluster.shards["spare"].world


def test_a_client_with_no_name_is_a_new_player(startServer):
    server = startServer(Play)

    assert server.join("player2").uuid != server.join().uuid


def test_a_file_that_zeus_would_refuse_is_refused(startCluster, tmp_path):
    class Walled(Play):
        canStand = classmethod(lambda cls, level, x, y, z=0: False)

    (path := tmp_path / "cluster.yaml").write_text(json.dumps(TWO_SHARDS))

    with pytest.raises(SetupError, match="inside a wall"):
        startCluster(Walled, path)


def test_a_file_with_tls_can_be_audited_and_leaves_no_key(startCluster, tmp_path):
    (path := tmp_path / "cluster.yaml").write_text(
        json.dumps(MARKET | {"zeus": MARKET["zeus"] | {"tls": True}})
    )
    cluster = startCluster(Trading, path)
    audit = Audit(cluster)

    cluster.join()

    assert audit.counts["logins"] == 1 and list(tmp_path.iterdir()) == [path]


def test_an_audits_rule_that_raises_breaks_the_promise(startCluster):
    cluster = startCluster(Trading)
    Audit(cluster, lambda stored: stored["nobody"])

    with pytest.raises(BrokenPromise, match="it raised KeyError"):
        cluster.join().send(Act(Deed.DROP))
        cluster.advance(1)


def test_the_audit_lets_an_operator_edit_a_player_who_is_offline(startCluster):
    cluster = startCluster(Trading)
    audit, ann = Audit(cluster), cluster.join("ann")
    ann.leave()
    cluster.advance(15)
    before = audit.data[ann.uuid]

    ensureDeferred(cluster.operator.edit(ann.uuid, before, before | {"gold": 1}))
    cluster.advance(1)

    assert cluster.stored(ann).data["gold"] == 1


@pytest.mark.parametrize("seed", range(4))
def test_stopping_the_faults_leaves_no_drain_and_no_failing_write(loggedErrors, seed):
    cluster = SimulatedCluster(Network(seed), Arena)
    cluster.join().createRoom("duel")
    cluster.advance(1)
    faults = Faults(cluster, meanSeconds=0.001)
    faults.kinds = {name: faults.kinds[name] for name in ("drain", "failed write")}
    faults.start()
    cluster.network.runUntil(lambda: faults.counts["drain"] >= 2 and faults.counts["failed write"])

    faults.stop()
    cluster.advance(30)

    assert not cluster.disk.settings.get("draining") and cluster.disk.nextWriteFault is None
