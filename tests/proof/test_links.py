"""Who gets into a real shard, and what the logs give away."""

import json

from netgame import events
from netgame.cluster.link.shard.protocol import ShardFactory
from netgame.protocol.proxy import Attach, ResumeState
from netgame.testing.trading import EAST, Go
from tests.transport.peers import BarePeer

from .steps import runTo


def attachments(cluster):
    """Fills with the first packet of each of the proxy's connections to a shard."""
    seen = []
    cluster.network.packetTaps.append(
        lambda _, __, kind, packet: (kind, packet[0]) == ("reliable", Attach.TYPE) and seen.append(packet)
    )
    return seen


def show(cluster, shard, attachment, seconds=0.1):
    stranger = BarePeer(cluster.network.process("stranger"), cluster.config.shard(shard).address, attachment)
    cluster.advance(seconds)
    return stranger


def test_client_that_dials_a_shard_is_sent_to_a_proxy(cluster, logged):
    direct = cluster.connect("ann", address=cluster.config.shard("alice").address)
    cluster.advance(1)

    assert "connect to a proxy" in direct.received(events.Disconnected)[0].reason
    assert "Refused 127.0.0.1: a shard takes players only from a proxy" in logged


def test_ticket_works_once_and_on_one_shard(trial, cluster, logged):
    seen = attachments(cluster)
    ann = trial.join("ann")

    strangers = [show(cluster, shard, seen[0]) for shard in ("alice", "bob")]

    assert [(each.closed, each.frames) for each in strangers] == [(True, [])] * 2
    [reused, misplaced] = [line for line in logged if "refused a ticket" in line]
    assert reused.endswith("it has been used before") and "did not issue it for this shard" in misplaced
    assert not ann.received(events.Disconnected) and cluster.ownerOf(ann) == "alice"


def test_ticket_expires_after_ten_seconds(trial, cluster, logged):
    ann, switches = trial.join("ann"), []
    cluster.network.taps.append(lambda *each: b"player_bungee" in each[3] and switches.append(each[3]))
    ann.setInput(Go(EAST))
    runTo(cluster, "gate > bob: ticket", before=lambda: cluster.cut("gate", "bob"))

    cluster.advance(10.1)
    attach = Attach(json.loads(switches[0])["ticket"], ResumeState(3, 0, 16, "127.0.0.1"))
    stranger = show(cluster, "bob", attach.pack())

    [refusal] = [line for line in logged if "bob refused a ticket" in line]
    assert refusal.endswith("it expired unused") and (stranger.closed, stranger.frames) == (True, [])
    cluster.heal()
    cluster.advance(1)
    assert not ann.received(events.Disconnected) and ann.onServer.location.x == EAST


def test_flood_of_bad_tickets_does_not_flood_the_log(trial, cluster, logged):
    seen = attachments(cluster)
    trial.join("ann")

    for _ in range(300):
        show(cluster, "bob", seen[0], seconds=0.001)

    assert 0 < len([line for line in logged if "refused a ticket" in line]) < 150


def test_no_secret_or_ticket_is_logged_under_faults(logged, trial, cluster):
    hidden = set()

    def collect(sender, receiver, kind, data):
        if "zeus" in (sender.name, receiver.name):
            hidden.update(filter(None, map(json.loads(data).get, ("secret", "ticket", "key_seed"))))

    cluster.network.taps.append(collect)
    trial.runAtRandom(seconds=15, traders=4)

    log = "\n".join(logged)
    assert cluster.secretOf("operator") in hidden and len(hidden) > 20 and "switching" in log
    assert not [each for each in hidden if each in log]


def test_load_that_crosses_an_abort_is_no_error(trial, cluster, logged):
    ann = trial.connect("ann", "gate")
    cluster.processes["alice"].conditions.latency = 0.01
    runTo(cluster, "zeus > alice: transfer_player_data")

    ann.process.kill()
    cluster.advance(0.1)

    assert trial.audit.counts["error"] == 1 and not [line for line in logged if "could not use" in line]


def test_own_server_can_join_a_cluster_that_has_only_zeus(network, startCluster):
    cluster = startCluster(None, {"proxies": {}})
    alice = ShardFactory(network.process("alice"), cluster.config, "alice", cluster.secretOf("alice"))

    alice.start()
    cluster.advance(0.1)

    assert alice.link.worldLoaded and list(cluster.processes) == ["zeus"]
