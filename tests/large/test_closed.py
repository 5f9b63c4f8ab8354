"""A border that cannot be crossed holds, in every game."""

import pytest
from twisted.internet.defer import Deferred

from netgame import events
from tests.large.steppe import EAST, WEST, Spot, Stride, join, shard, steppe

CAUSES = {
    "full": lambda cluster: join(cluster, "Ben", 900, 0),
    "down": lambda cluster: cluster.kill("bob"),
    "draining": lambda cluster: Deferred.fromCoroutine(cluster.operator.drain("bob")),
    "no Zeus": lambda cluster: cluster.kill("zeus"),
    "no shard": lambda cluster: cluster.reload(
        {"shards": {"alice": shard(0, x=WEST), "bob": shard(1, x=[500, None])}}
    ),
}


@pytest.fixture(params=[None, 100], ids=["no radius", "radius"])
def game(request):
    return steppe(viewRadius=request.param)


@pytest.mark.parametrize("cause", CAUSES)
def test_player_stops_at_the_margin_and_is_told_once(startCluster, game, cause):
    farthest = []
    game.moved = lambda self, player, stride: player.name == "Ann" and farthest.append(player.state.x)
    cluster = startCluster(game, {"max_players": 1})
    if cause == "full":
        CAUSES[cause](cluster)
    ann = join(cluster, "Ann", -5, 0, roundTrip=0.1)
    if cause != "full":
        CAUSES[cause](cluster)
    cluster.advance(0.5)

    ann.setInput(Stride(1))
    cluster.advance(2)
    corrections = ann.corrections
    ann.setInput(Stride(1, 1))
    cluster.advance(20)

    assert max(farthest) == 1 and ann.state.x == 1 and ann.state.y > 300
    assert ann.corrections == corrections
    assert len(ann.received(events.ChatLine)) == 1 >= len(ann.received(events.TransferRejected))


def test_client_stops_a_state_that_is_false_at_the_margin_too(startCluster, game, monkeypatch):
    monkeypatch.setattr(Spot, "__len__", lambda _: 0, raising=False)
    cluster = startCluster(game)
    ann = join(cluster, "Ann", -5, 0, roundTrip=0.1)
    cluster.kill("bob")

    ann.setInput(Stride(1))
    cluster.advance(3)

    assert ann.state.x == 1


def test_player_who_waits_at_the_border_crosses_when_it_opens(startCluster, game):
    cluster = startCluster(game)
    ann = join(cluster, "Ann", -5, 0)
    cluster.kill("bob")
    ann.setInput(Stride(1))
    cluster.advance(3)

    cluster.start("bob")
    cluster.advance(9)

    assert cluster.ownerOf(ann) == "bob" and ann.state.x > 50


def test_player_walks_back_freely_and_is_told_again_next_time(startCluster, game):
    cluster = startCluster(game)
    ann = join(cluster, "Ann", -5, 0)
    cluster.kill("bob")

    for dx, seconds in (1, 2), (-1, 1), (1, 10):
        ann.setInput(Stride(dx))
        cluster.advance(seconds)
        assert ann.onServer.state.x == 1 if dx > 0 else ann.onServer.state.x < -15

    assert len(ann.received(events.ChatLine)) == 2


def test_game_cannot_push_or_teleport_a_player_through(startCluster, game):
    def tick(self, world):
        for player in world.playing:
            player.state = Spot(player.state.x + player.data.get("wind", 0), player.state.y)

    game.tick = tick
    cluster = startCluster(game)
    ann = join(cluster, "Ann", -5, 0)
    cluster.kill("bob")

    for _ in range(2):
        ann.onServer.teleport(300, 0)
        cluster.advance(0.5)
        assert ann.state == Spot(-5, 0)

    ann.onServer.data["wind"] = 1
    cluster.advance(5)
    assert ann.onServer.state.x == 1


def test_closed_border_does_not_shut_the_next_one(startCluster, game):
    shards = {"alice": shard(0, x=WEST), "bob": shard(1, x=EAST, y=WEST), "carol": shard(2, x=EAST, y=EAST)}
    cluster = startCluster(game, {"shards": shards})
    ann = join(cluster, "Ann", -5, -30)
    cluster.kill("bob")

    ann.setInput(Stride(1, 1))
    cluster.advance(6)

    assert cluster.ownerOf(ann) == "carol" and ann.state.x > 20
