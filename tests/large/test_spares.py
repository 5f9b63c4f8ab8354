"""A spare doubles nothing, whether it stands by, stands in or hands back."""

import pytest

from netgame import Game, Message
from netgame.cluster.messages import Peer
from netgame.shard.territory import Territory
from netgame.util.box import Box
from tests.cluster.test_thing_homes import EAST, WEST, layout

from .steppe import Cart, Rock, Spot, Stride, Wolf

WITH_SPARE = layout(alice=WEST, bob=EAST, spare=WEST)


class Plain(Game[Stride, Spot]):
    viewRadius, things = 100, [Rock, Wolf]

    def step(self, spot, stride, world):
        return spot

    def spawn(self, player):
        return Spot(-40, 0)


def toppingUp(kind):
    class Spawning(Plain):
        things = [kind]

        def tick(self, world):
            if world.tick % 5 == 0 and len(world.all(kind)) < 3 and world.holds(-50, 0):
                world.add(kind(-50, 0))

    return Spawning


def counts(cluster, kind):
    return {name: len(found) for name, shard in cluster.shards.items() if (found := shard.world.all(kind))}


def roll(cluster, meanwhile=lambda: None):
    assert cluster.resultOf(cluster.operator.drain("alice")) == 0
    cluster.advance(5)
    meanwhile()
    cluster.stop("alice")
    cluster.start("alice")
    cluster.advance(2)
    cluster.resultOf(cluster.operator.undrain("alice"))
    cluster.advance(3)


def outage(name, seconds):
    def strike(cluster):
        cluster.kill(name)
        cluster.advance(seconds)
        cluster.start(name)
        cluster.advance(8)

    return strike


@pytest.mark.parametrize("event", [roll, outage("alice", 1), outage("alice", 9), outage("zeus", 2)])
@pytest.mark.parametrize("kind", [Cart, Wolf])
def test_game_that_tops_up_its_things_has_one_set(startCluster, kind, event):
    cluster = startCluster(toppingUp(kind), WITH_SPARE)
    cluster.advance(3)
    assert counts(cluster, kind) == {"alice": 3}

    event(cluster)

    # Until the shards have linked again, the wolves that the spare has made cannot come.
    assert counts(cluster, kind).keys() == {"alice"} and 3 <= counts(cluster, kind)["alice"] <= 4 + (
        kind is Wolf
    )


def test_spare_that_stands_by_shows_nothing_of_its_own(startCluster):
    cluster = startCluster(toppingUp(Rock), WITH_SPARE)
    ann = cluster.join("ann")
    cluster.advance(3)
    assert ann.world.things.keys() == cluster.shards["alice"].world.things.keys() != set()

    cluster.resultOf(cluster.operator.drain("alice"))
    cluster.advance(3)

    assert ann.world.things.keys() == cluster.shards["spare"].world.things.keys() != set()


def test_what_start_makes_is_seen_once_through_a_rolling_restart(startCluster):
    class Furnished(Plain):
        things = [Rock, Wolf, Cart]

        def start(self, world):
            if world.holds(-50, 0):
                world.add(Rock(-50, 0))
                world.add(Wolf(-50, 0), owner=world.addBot("guard", lambda *_: Stride()))

    def look():
        seen.append((len(ann.world.all(Rock)), len(ann.world.all(Wolf)), len(ann.players)))

    cluster, seen = startCluster(Furnished, WITH_SPARE), []
    ann = cluster.join("ann")
    cluster.advance(2)

    look()
    roll(cluster, look)
    look()

    assert seen == [(1, 1, 2)] * 3


def test_thing_that_crosses_stays_on_the_spare_with_its_owner(startCluster):
    cluster = startCluster(Plain, WITH_SPARE)
    ann = cluster.join("ann")
    for owner in (ann.onServer, None):
        ann.onServer.world.add(Wolf(-50, 0), owner=owner)

    roll(cluster)

    assert counts(cluster, Wolf) == {"alice": 1, "spare": 1} and ann.onServer.world.all(Wolf)[0].owner
    ann.onServer.teleport(50, 0)
    cluster.advance(1)
    assert counts(cluster, Wolf) == {"alice": 2}


@pytest.mark.parametrize("links", [True, False])
def test_drain_succeeds_only_when_a_stop_would_lose_no_thing(startCluster, links):
    class Added(Message): ...

    cluster = startCluster(Plain, WITH_SPARE)
    cluster.game = Plain if links else type("Plain", (Plain,), {"messages": [Added]})
    cluster.stop("spare")
    cluster.start("spare")
    cluster.advance(2)
    for _ in range(50):
        cluster.shards["alice"].world.add(Wolf(-400, 0))

    left = cluster.resultOf(cluster.operator.drain("alice", timeout=5))

    assert (left, counts(cluster, Wolf)) == ((0, {"spare": 50}) if links else (50, {"alice": 50}))


@pytest.mark.parametrize(
    ("ahead", "isEmpty"),
    [
        ([{"x": (None, 0)}, {"x": (0, None)}], True),
        ([{"x": (None, 0)}, {"x": (1, None)}], False),
        ([{"x": (None, 0)}, {"x": (0, None), "y": (0, None)}], False),
        ([{"x": (None, 0)}, {"y": (None, 5)}, {"x": (-1, None), "y": (0, None)}], True),
        ([], False),
    ],
)
def test_shard_is_in_charge_of_what_those_before_it_leave(ahead, isEmpty):
    territory, regions = Territory("last"), [*(Box("w", **each) for each in ahead), Box("w")]
    names = [*map(str, range(len(ahead))), "last"]

    territory.configured(
        Box("w"), tuple(Peer(n, "", box, False) for n, box in zip(names, regions, strict=True))
    )

    assert territory.isEmpty is isEmpty


def test_player_on_a_spare_that_stands_by_spawns_where_it_holds(startCluster):
    class Choosy(Plain):
        def spawn(self, player):
            return Spot(-40 if self.world.holds(-40, 0) else -99, 0)

    cluster = startCluster(Choosy, WITH_SPARE | {"max_players": 1})
    cluster.join("ann")
    ben = cluster.join("ben").onServer

    ben.world.guard(ben.respawn)

    assert ben.world is cluster.shards["spare"].world and ben.state.x == -40 and not ben.world.holds(-40, 0)


def test_spare_stands_in_for_a_shard_that_cannot_start(startCluster, loggedErrors):
    cluster = startCluster(game := toppingUp(Wolf), WITH_SPARE)
    cluster.game = type(game.__name__, (game,), {"start": lambda self, world: 1 / 0})

    cluster.stop("alice")
    cluster.start("alice")
    cluster.advance(6)

    assert counts(cluster, Wolf) == {"spare": 3} and {type(each) for each in loggedErrors} == {
        ZeroDivisionError
    }
    loggedErrors.clear()


def test_spare_stays_in_charge_while_zeus_restarts(startCluster):
    cluster = startCluster(Plain, WITH_SPARE)
    cluster.kill("alice")
    cluster.advance(12)

    cluster.kill("zeus")
    cluster.start("zeus")

    for _ in range(20):
        cluster.advance(0.25)
        assert cluster.shards["spare"].world.holds(-50, 0)


def test_shard_ticks_for_a_while_after_it_has_become_idle(startCluster):
    class Counting(Plain):
        def tick(self, world):
            self.tickedAt = world.time

    cluster = startCluster(Counting, WITH_SPARE)
    cluster.advance(1)
    world = cluster.shards["alice"].world
    drainedAt = world.time

    cluster.resultOf(cluster.operator.drain("alice"))
    cluster.advance(15)

    assert world.game.tickedAt - drainedAt == pytest.approx(10, abs=0.2)


def test_thing_at_the_edge_of_the_world_goes_to_the_spare_and_back(startCluster):
    cluster = startCluster(Plain, layout(alice=[-500, 0], bob=EAST, spare=[-500, 0]))
    cluster.shards["alice"].world.add(Wolf(-520, 0))
    seen = []

    roll(cluster, lambda: seen.append(counts(cluster, Wolf)))

    assert [*seen, counts(cluster, Wolf)] == [{"spare": 1}, {"alice": 1}]


def test_thing_whose_base_class_crosses_too_counts_once(startCluster):
    class DireWolf(Wolf): ...

    class Packs(Plain):
        things = [Wolf, DireWolf]

        def start(self, world):
            if world.holds(-50, 0):
                world.add(DireWolf(-50, 0))

    cluster = startCluster(Packs, WITH_SPARE)
    cluster.advance(3)

    assert counts(cluster, Wolf) == {"alice": 1} and cluster.zeus.status().servers[0].crossing == 1
