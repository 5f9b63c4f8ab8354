"""Processes fail while our client and an original one play eX0. The audit and the strict client watch."""

import math
from itertools import permutations

import pytest
from twisted.internet.defer import Deferred

from netgame import Location, events
from netgame.cluster.reasons import Reason
from netgame.ex0 import FORWARD, Ex0, Move
from netgame.testing import TWO_SHARDS, Audit, Faults, Network, SimulatedCluster
from tests.strict import StrictClient
from tests.zeus.conftest import logged  # noqa: F401

EAST, WEST, STILL = Move(FORWARD, False, math.pi / 2), Move(FORWARD, False, -math.pi / 2), Move()
SPECTATOR = 2
CONFIG = {
    "shards": TWO_SHARDS["shards"]
    | {"spare": {"address": "127.0.0.1:25103", "region": {"world": "overworld"}}},
    "proxies": TWO_SHARDS["proxies"] | {"door": {"address": "127.0.0.1:25046"}},
}


class Party:
    """Ann on our client and Otto on an original, both on Alice."""

    def __init__(self, cluster, **ottosLine):
        self.cluster = cluster
        self.audit = Audit(cluster)
        self.ann = cluster.join("ann")
        self.otto = StrictClient(cluster, "otto", **ottosLine).play()
        cluster.advance(0.1)

    def walk(self, move, seconds):
        for each, duration in ((move, seconds), (STILL, 1)):
            self.ann.setInput(each)
            self.otto.move = each
            self.cluster.advance(duration)

    def on(self, shard):
        """Both are there, where they think they are, and have never been disconnected."""
        players = {each.name: each for each in self.cluster.shards[shard].world.playing}
        assert sorted(players) == ["ann", "otto"]
        assert not self.ann.received(events.Disconnected) and not self.otto.closed
        assert self.otto.me.team == 0 and len(self.otto.unacknowledged) < 5
        assert self.ann.state.x == pytest.approx(players["ann"].state.x, abs=0.5)
        assert self.otto.pose.x == pytest.approx(players["otto"].state.x, abs=0.5)
        return True

    def mark(self, shard, value):
        for player in self.cluster.shards[shard].world.playing:
            player.data["mark"] = value

    def save(self, shard):
        """Returns a list that will get the result."""
        world, results = self.cluster.shards[shard].world, []
        world.saveTogether(*world.playing).addCallback(results.append)
        return results

    def marks(self, shard):
        return [player.data.get("mark") for player in self.cluster.shards[shard].world.playing]

    @property
    def storedMarks(self):
        return [data.get("mark") for key, data in self.audit.data.items() if not key.startswith("world:")]


@pytest.fixture
def cluster(startCluster):
    return startCluster(Ex0, CONFIG)


@pytest.fixture
def party(cluster):
    return Party(cluster)


def finish(cluster, coroutine):
    results = []
    Deferred.fromCoroutine(coroutine).addCallback(results.append)
    cluster.runUntil(lambda: results)
    return results[0]


def test_everyone_plays_on_without_zeus_and_crosses_after_its_restart(cluster, party):
    cluster.kill("zeus")
    party.walk(WEST, 0.3)
    party.mark("alice", 1)
    saved = party.save("alice")
    cluster.advance(15)
    assert party.on("alice") and party.otto.spawns == 1 and not saved

    cluster.start("zeus")
    cluster.advance(1.5)
    assert saved == [True] and party.storedMarks == [1, 1]
    party.walk(EAST, 3)

    assert party.on("bob") and party.audit.counts["logins"] == 2


@pytest.mark.parametrize(("landed", "shard"), [(False, "alice"), (True, "bob")])
def test_open_transfer_gets_one_outcome_from_the_restarted_zeus(cluster, party, landed, shard):
    party.otto.move = EAST
    cluster.runUntil(lambda: party.audit.counts["transfers" if landed else "accept_transfer"])
    cluster.kill("zeus")
    cluster.advance(3)
    assert party.otto.me.team == SPECTATOR

    party.otto.move = STILL
    cluster.start("zeus")
    cluster.runUntil(lambda: party.otto.me.team == 0)

    assert "otto" in [each.name for each in cluster.shards[shard].world.playing]
    cluster.advance(3)
    assert (party.audit.counts["transfers"], party.audit.counts["logins"]) == (1, 2)
    assert not party.otto.closed and len(party.otto.unacknowledged) < 5


def test_killed_shards_players_go_to_the_spare_from_their_last_save(cluster, party):
    party.mark("alice", "saved")
    party.save("alice")
    cluster.advance(0.1)
    party.mark("alice", "lost")

    cluster.kill("alice")
    cluster.advance(1)

    assert party.on("spare") and party.marks("spare") == ["saved"] * 2


def test_team_that_was_picked_just_before_a_crash_is_kept(cluster, party):
    cluster.kill("alice")
    cluster.advance(1)

    assert party.on("spare")


def test_players_wait_for_their_shard_with_the_original_parked(cluster, party):
    cluster.kill("spare")
    party.walk(WEST, 0.3)
    party.save("alice")
    cluster.advance(0.1)
    x = party.ann.state.x

    cluster.kill("alice")
    cluster.advance(1.9)
    assert party.otto.me.team == 0
    cluster.advance(1.2)
    assert party.otto.me.team == SPECTATOR
    cluster.advance(52)
    cluster.start("alice")
    cluster.advance(3)

    assert party.on("alice") and party.ann.state.x == pytest.approx(x, abs=0.5)


def test_after_a_minute_without_a_shard_players_are_told_why(cluster, party):
    cluster.kill("spare")
    cluster.kill("alice")
    cluster.advance(59.9)
    assert party.ann.inGame and not party.otto.closed

    cluster.advance(0.2)

    assert party.ann.received(events.Disconnected)[0].reason == Reason.NO_SHARD.text
    assert party.otto.closed and party.otto.chat[-1][1] == Reason.NO_SHARD.text


@pytest.mark.parametrize("seconds", [1, 2.4, 2.9, 5, 11])
def test_players_outlast_a_short_pause_of_their_shard(cluster, party, seconds):
    party.otto.move = WEST
    cluster.pause("alice")
    cluster.advance(seconds)
    cluster.resume("alice")
    party.walk(WEST, 2)

    assert party.on("alice") and party.audit.counts["logins"] == 2


def test_resumed_shard_cannot_save_players_who_were_given_to_another(cluster, party, logged):  # noqa: F811
    party.mark("alice", "stale")
    cluster.pause("alice")
    cluster.advance(15)
    assert party.on("spare")

    cluster.resume("alice")
    cluster.advance(2)

    assert party.on("spare") and not cluster.shards["alice"].world.players
    assert "stale" not in party.storedMarks
    assert len([line for line in logged if line.startswith("Refused alice's save")]) >= 2


def test_killed_proxys_player_is_saved_and_logs_in_at_once_through_another(network, cluster, party):
    party.mark("alice", "unsaved")

    cluster.kill("gate")
    cluster.advance(0.05)
    assert cluster.ownerOf(party.ann) is None and party.storedMarks == ["unsaved"] * 2
    started = network.now
    again = cluster.join("ann", address=cluster.config.proxy("door").address)

    assert again.onServer.data["mark"] == "unsaved" and network.now - started < 1


def test_terminated_shard_saves_everyone_and_its_world(cluster, party):
    party.mark("alice", "unsaved")
    cluster.shards["alice"].world.data["mark"] = "unsaved"

    cluster.stop("alice")

    assert party.storedMarks == ["unsaved"] * 2 and party.audit.data["world:alice"]["mark"] == "unsaved"
    cluster.advance(1)
    assert party.on("spare") and party.marks("spare") == ["unsaved"] * 2


@pytest.mark.parametrize("order", list(permutations(["zeus", "alice", "gate"])), ids="-".join)
def test_processes_start_in_any_order_with_a_client_waiting(startCluster, order):
    cluster = startCluster(Ex0, started=False)
    ann = cluster.connect("ann", patient=True)

    for name in order:
        cluster.advance(2)
        cluster.start(name)

    cluster.runUntil(lambda: ann.inGame, timeout=6)
    assert cluster.ownerOf(ann) == "alice"


def test_failing_store_acknowledges_nothing_and_loses_nothing(cluster, party):
    party.mark("alice", 1)
    party.save("alice")
    cluster.advance(0.1)

    cluster.disk.broken = True
    party.mark("alice", 2)
    saved = party.save("alice")
    cluster.advance(15)
    assert party.on("alice") and not saved and party.storedMarks == [1, 1]

    cluster.disk.broken = False
    cluster.advance(3)
    assert party.on("alice") and saved == [True] and party.storedMarks == [2, 2]


def test_drained_shard_gets_nobody_until_it_is_undrained(cluster, party):
    progress = []

    assert finish(cluster, cluster.operator.drain("alice", progress.append)) == 0
    cluster.advance(0.5)
    assert party.on("spare") and (progress[0], progress[-1]) == (2, 0)
    assert cluster.ownerOf(cluster.join("ben")) == "spare"

    finish(cluster, cluster.operator.undrain("alice"))
    assert cluster.ownerOf(cluster.join("cat")) == "alice"


def test_rolling_restart_cannot_be_felt(cluster, party):
    party.mark("alice", "kept")
    party.ann.setInput(WEST)
    party.otto.move = WEST

    for shard in cluster.config.shards:
        assert finish(cluster, cluster.operator.drain(shard)) == 0
        cluster.stop(shard)
        cluster.start(shard)
        cluster.runUntil(cluster.isReady)
        finish(cluster, cluster.operator.undrain(shard))
    party.walk(WEST, 0.5)

    assert party.on("alice") and party.marks("alice") == ["kept"] * 2
    assert (party.otto.spawns, len(party.ann.received(events.Spawned))) == (1, 1)
    assert (party.otto.corrections, party.ann.corrections) == (0, 0)


def test_operator_cannot_move_a_player_into_a_wall(cluster, party):
    outside, failures = Location("overworld", -1e6, 0), []

    Deferred.fromCoroutine(cluster.operator.move("ann", outside)).addErrback(failures.append)
    cluster.advance(0.5)

    assert "VETOED" in failures[0].getErrorMessage() and party.on("alice")


def wanderUnderFaults(seed, seconds):
    """The proxy is spared: an original cannot reconnect."""
    cluster = SimulatedCluster(Network(seed), Ex0, CONFIG | {"proxies": TWO_SHARDS["proxies"]})
    party = Party(cluster, go=seed % 2, latency=0.03, jitter=0.01, loss=0.03)
    faults = Faults(cluster, victims=["zeus", *cluster.config.shards])
    faults.start()
    for _ in range(seconds):
        party.otto.move = EAST if party.otto.pose.x < 0 else WEST
        party.ann.setInput(EAST if party.ann.state is None or party.ann.state.x < 0 else WEST)
        cluster.advance(1)
    faults.stop()
    party.walk(STILL, 0)
    cluster.runUntil(
        lambda: party.otto.me.team == 0 and len(party.otto.unacknowledged) < 5 and cluster.isReady()
    )
    return party, faults


@pytest.mark.parametrize("seed", range(2))
def test_original_client_is_never_broken_by_random_faults(seed):
    party, faults = wanderUnderFaults(seed, seconds=30)

    assert faults.counts and party.audit.counts["transfers"]
    assert not party.otto.closed and not party.ann.received(events.Disconnected)


def test_join_waits_for_a_proxy_that_has_only_just_linked(startCluster):
    cluster = startCluster(Ex0)
    [name] = cluster.proxies
    cluster.stop(name)
    cluster.start(name)
    cluster.runUntil(lambda: cluster.proxies[name].link.online)
    cluster.pause("zeus")  # Before it has lent the proxy any ids.

    ann = cluster.connect("ann")
    cluster.advance(0.5)
    cluster.resume("zeus")
    cluster.advance(2)

    assert ann.received(events.Entered) and not ann.received(events.Disconnected)
