"""An id names one player or thing, and a name and an owner follow it."""

import pytest

from netgame import Location, events
from netgame.ex0 import Ex0
from netgame.testing import SimulatedCluster, SimulatedServer

from .meadow import Coin, Meadow, frames, meadow

BOB, ALICE = Location("overworld", 100), Location("overworld", -100)


def go(cluster, player, place):
    player.onServer.sendTo(place)
    cluster.advance(1)


def test_ids_hold_across_shards_and_are_not_used_again(startCluster):
    cluster = startCluster(meadow(joined=lambda self, player: self.world.add(Coin())))
    ann, ids = cluster.join("Ann"), []
    for _ in range(2):
        for place in (BOB, ALICE):
            go(cluster, ann, place)
            assert ann.onServer.id == ann.me.id == (ids or [ann.me.id])[0]
            ids = ids or [ann.me.id]
        guest = cluster.join("Guest")
        ids += [guest.me.id, *(id for each in cluster.servers() for id in each.world.things)]
        guest.leave()
        for name in ("zeus", "alice", "bob"):
            cluster.kill(name)
            cluster.start(name)
        cluster.advance(20)

    assert len(ids) == len(set(ids)) > 8


def test_player_who_left_is_not_drawn_where_a_newcomer_is(startCluster):
    cluster = startCluster(Meadow)
    eve, ann, ben = cluster.join("Eve"), cluster.join("Ann"), cluster.join("Ben")
    ann.onServer.teleport(-100, 500)
    go(cluster, ben, Location("overworld", 100, -500))
    ann.onServer.sendTo(Location("overworld", 100, 500))
    ben.onServer.sendTo(Location("overworld", -100, -500))

    drawn = {(each.name, each.state.y) for _ in frames(cluster, 1) for each in eve.players if not each.isMe}
    assert drawn == {("Ann", 500), ("Ben", -500)}


@pytest.mark.long
def test_server_holds_more_than_255_and_an_original_client_sees_what_fits(startServer):
    class Quiet(Ex0.clientProtocol):
        watchesOthers = False

    server = startServer(Ex0, maxPlayers=300)
    for _ in range(270):
        server.connect(protocol=Quiet)
    server.runUntil(lambda: len(server.world.players) == 270)
    ours, original = server.join(), server.join(version=1)
    server.advance(1)

    assert (len(ours.world.players), len(original.world.players), len(ours.players)) == (272, 255, 2)


@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
def test_owner_can_be_set_and_outlasts_a_reconnect(network, kind):
    server = kind(network, Meadow)
    ann, ben = server.join("Ann"), server.join("Ben")
    coin = ann.onServer.world.add(Coin(secret=7), ben.onServer)
    server.advance(1)
    coin.owner = ann.onServer
    server.advance(1)
    copies = [each.world.things[coin.id] for each in (ann, ben)]
    assert [(each.owner, each.secret) for each in copies] == [(ann.me, 7), (None, 0)]

    ann.leave()
    server.advance(1)
    ann = server.join("Ann")
    if kind is SimulatedCluster:
        go(server, ann, BOB)
        go(server, ann, ALICE)
    server.advance(1)
    assert coin.owner is ann.onServer and ann.world.things[coin.id].secret == 7


def test_hook_that_raises_changes_no_owner_name_or_place(startServer, loggedErrors):
    server = startServer(Meadow)
    ann, ben = server.join("Ann"), server.join("Ben")
    coin = server.world.add(Coin(secret=7))

    def deed():
        coin.owner, ann.onServer.name = ann.onServer, "Queen"
        coin.teleport(5, 5)
        raise KeyError

    ben.onServer.guard(deed)
    server.advance(1)

    assert isinstance(loggedErrors.pop(), KeyError)
    assert (coin.owner, ann.world.things[coin.id], ann.me.name) == (None, Coin(), "Ann")


def test_name_given_once_at_login_crosses_a_border(startCluster):
    def joined(self, player):
        if not player.data.get("knighted"):
            player.data["knighted"], player.name = True, "Sir Ann"

    cluster = startCluster(meadow(joined=joined))
    ann = cluster.join("Ann")
    for place in (BOB, ALICE):
        go(cluster, ann, place)
        assert ann.me.name == "Sir Ann"


def test_name_reaches_clients_and_crosses_a_border(startCluster):
    cluster = startCluster(meadow(joined=lambda self, player: setattr(player, "name", f"[x] {player.name}")))
    ann, ben = cluster.join("Ann"), cluster.join("Ben")
    go(cluster, ben, BOB)
    assert ben.me.name == "[x] Ben"

    ann.onServer.name = "Queen\x1b"
    cluster.advance(0.2)
    assert ann.received(events.PlayerRenamed)[-1].player.name == "Queen"
    go(cluster, ann, BOB)
    assert ben.world.players[ann.me.id].name == "[x] Queen"
