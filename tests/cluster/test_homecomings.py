"""Players follow their saved things home from a spare."""

from itertools import pairwise

import pytest
from twisted.internet.defer import ensureDeferred

from netgame import Location, events
from netgame.shard import homecomings
from netgame.shard.link import GameShardProtocol
from netgame.zeus.protocol import ZeusProtocol
from tests.cluster.test_thing_homes import ALL, EAST, WEST, WITH_SPARE, layout
from tests.saves.builders import Founded, Mason, Spark, Steer, Town, Wall, variant


@pytest.fixture(params=[None, 100], ids=["no radius", "radius"])
def start(request, startCluster):
    def start(game=Founded, config=WITH_SPARE, protocols=()):
        return startCluster(variant(game, viewRadius=request.param), config, protocols=protocols)

    return start


def drain(cluster, name="alice"):
    ensureDeferred(cluster.operator.drain(name))


def undrain(cluster, name="alice"):
    ensureDeferred(cluster.operator.undrain(name))


def strand(cluster, *names):
    drain(cluster)
    cluster.advance(1)
    players = [cluster.join(name) for name in names]
    cluster.advance(1)
    return players


def tries(cluster):
    return [each for each in cluster.zeus.recentTransfers if each.source]


FAULTS = {
    "crash": (lambda cluster: cluster.kill("alice"), lambda cluster: cluster.start("alice")),
    "stall": (lambda cluster: cluster.pause("alice"), lambda cluster: cluster.resume("alice")),
    "drain": (drain, undrain),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_player_returns_with_their_things_and_notices_nothing(start, fault):
    cluster, (begin, end) = start(), FAULTS[fault]
    ann = cluster.join("ann")
    cluster.advance(1)
    begin(cluster)
    cluster.advance(20)
    assert cluster.ownerOf(ann) == "spare"
    heard, state = len(ann.events), ann.state

    end(cluster)
    cluster.advance(5)

    assert (cluster.ownerOf(ann), ann.state, ann.onServer.world.all(Wall)) == ("alice", state, [Wall(-50)])
    assert not cluster.game.viewRadius or ann.events[heard:] == []


def test_a_portal_that_a_player_came_out_in_takes_them_only_once_they_have_left_it(start):
    portal = {"from": {"world": "overworld", "x": [-30, -20]}, "to": {"world": "overworld", "x": 70}}
    cluster = start(config=WITH_SPARE | {"portals": [portal]})
    ann = cluster.join("ann")
    ann.onServer.sendTo(Location("overworld", -25))
    cluster.advance(1)

    for change, owner in ((drain, "spare"), (undrain, "alice")):
        change(cluster)
        cluster.advance(5)
        assert (cluster.ownerOf(ann), ann.state.x) == (owner, -25)

    ann.setInput(Steer(1))
    cluster.runUntil(lambda: ann.state.x > -15)
    ann.setInput(Steer(-1))
    cluster.runUntil(lambda: cluster.ownerOf(ann) == "bob")


def test_player_stays_in_a_game_without_saved_things(start):
    cluster = start(variant(Town, things=[Spark]))
    [ann] = strand(cluster, "ann")
    undrain(cluster)
    cluster.advance(10)

    assert (cluster.ownerOf(ann), tries(cluster)) == ("spare", [])


def test_player_who_walks_out_of_a_dead_shards_region_leaves_the_spare(start):
    cluster = start()
    [ann] = strand(cluster, "ann")
    ann.onServer.state = Mason(-10, 0)
    ann.setInput(Steer(1))
    cluster.advance(2)

    assert (cluster.ownerOf(ann), len(tries(cluster)), ann.state.x > 10) == ("bob", 1, True)


def test_refused_player_plays_on_untold_and_is_tried_ever_less_often(start):
    class Picky(GameShardProtocol):
        def acceptPlayer(self, resident):
            return self.name != "alice" or isOpen

    isOpen = False
    cluster = start(config=layout(alice=WEST, bob=EAST, anna=ALL, spare=ALL), protocols=(Picky,))
    drain(cluster, "anna")
    [ann] = strand(cluster, "ann")
    heard = len(ann.events)
    undrain(cluster)
    undrain(cluster, "anna")
    cluster.advance(20)

    assert [round(b.time - a.time) for a, b in pairwise(tries(cluster))] == [1, 2, 4, 8]
    assert (cluster.ownerOf(ann), {each.target for each in tries(cluster)}) == ("spare", {"alice"})
    assert [each for each in ann.events[heard:] if not isinstance(each, events.ThingRemoved)] == []

    isOpen = True
    cluster.advance(15)
    assert cluster.ownerOf(ann) == "alice"


def test_player_is_not_kept_frozen_by_a_shard_whose_world_is_still_loading(start):
    cluster = start()
    [ann] = strand(cluster, "ann")
    cluster.shards["alice"].link.worldLoaded = False
    undrain(cluster)
    cluster.advance(1.5)

    assert [each.reason for each in tries(cluster)] == ["TARGET_REJECT"] and ann.onServer.present


@pytest.mark.parametrize("route", [["spare", "alice"], ["anna", "spare"]])
def test_route_of_the_users_decides(start, route):
    class Router(ZeusProtocol):
        def route(self, transfer):
            return route if transfer.homeward else ["spare"]

    cluster = start(config=layout(alice=WEST, bob=EAST, anna=ALL, spare=ALL), protocols=(Router,))
    ann = cluster.join("ann")
    cluster.advance(10)

    assert (cluster.ownerOf(ann), {each.reason for each in tries(cluster)}) == ("spare", {"NO_TARGET_FOUND"})
    assert ann.received(events.ChatLine) == ann.received(events.TransferRejected) == []


def test_crowd_goes_a_few_at_a_time(start, monkeypatch):
    monkeypatch.setattr(homecomings, "PACE", (10, 2))
    cluster = start()
    crowd = strand(cluster, *"abcdef")
    undrain(cluster)
    cluster.advance(3)

    times = [each.time for each in tries(cluster)]
    assert {cluster.ownerOf(each) for each in crowd} == {"alice"}
    assert all(later - earlier > 0.08 for earlier, later in zip(times, times[2:], strict=False))


def test_spectator_goes_by_their_viewpoint(startCluster):
    def tick(game, world):
        for player in world.players.values():
            player.viewpoint = (300, 0)

    cluster = startCluster(variant(Founded, viewRadius=100, teams=["red"], tick=tick), WITH_SPARE)
    drain(cluster, "bob")
    cluster.advance(1)
    ann = cluster.join("ann", team=None)
    cluster.advance(5)
    assert (ann.state, cluster.ownerOf(ann), len(tries(cluster))) == (None, "spare", 1)

    undrain(cluster, "bob")
    cluster.advance(5)
    assert (cluster.ownerOf(ann), len(tries(cluster))) == ("bob", 2)
