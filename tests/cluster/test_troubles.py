"""What an operator is shown of missing links, and of saved things that move or cannot be loaded."""

import pytest

from netgame.status.server import ServerStatus
from netgame.status.zeus import ZeusStatus
from tests.cluster.test_homecomings import drain, undrain
from tests.cluster.test_thing_homes import EAST, WEST, WITH_SPARE, layout, places, world
from tests.saves.builders import Founded, Town, Wall, Wolf, variant
from tests.zeus.conftest import logged  # noqa: F401

Near = variant(Founded, viewRadius=100)


def problems(cluster):
    return {each.name: each.problem for each in cluster.zeus.status().servers if each.problem}


def metrics(cluster):
    return ZeusStatus(cluster.zeus, {"overworld": []}).pages()["/metrics"]().body.decode()


def pagesOf(cluster, name):
    shard = cluster.shards[name]
    return ServerStatus("shard", name, shard.connections, shard.traffic, shard.rooms, shard.link)


def restart(cluster, name, **changes):
    cluster.stop(name)
    cluster.game = variant(cluster.game, **changes)
    cluster.start(name)


def test_missing_link_is_shown_at_both_ends_and_fails_no_health_check(startCluster):
    cluster = startCluster(Near, WITH_SPARE)
    cluster.advance(2)
    cluster.cut("alice", "bob")
    cluster.advance(8)

    shown = {name: text.partition(": ")[0] for name, text in problems(cluster).items()}
    assert shown == {"alice": "no link to bob", "bob": "no link to alice"}
    assert 'netgame_server_unlinked{server="alice"} 1.0' in metrics(cluster)
    assert pagesOf(cluster, "alice").problem is None

    cluster.heal()
    cluster.advance(10)
    assert problems(cluster) == {}


def test_idle_shard_has_a_load_of_zero_and_not_none(startCluster):
    cluster = startCluster(Near, WITH_SPARE)
    cluster.shards["alice"].link.load = lambda: 0.0
    cluster.advance(3)

    assert 'netgame_server_load{server="alice"} 0.0' in metrics(cluster)


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("pause", "resume")])
def test_shard_that_is_lost_and_returns_makes_no_other_look_ill(startCluster, fault, cure):
    cluster = startCluster(Near, WITH_SPARE)
    for step in (fault, cure):
        getattr(cluster, step)("bob")
        for _ in range(150):
            cluster.advance(0.1)
            assert problems(cluster).keys() <= {"bob"}


def test_shard_that_cannot_start_makes_no_other_look_ill(startCluster, loggedErrors):
    cluster = startCluster(Near, WITH_SPARE)
    restart(cluster, "bob", start=lambda game, world: 1 / 0)
    cluster.advance(10)

    assert list(problems(cluster)) == ["bob"]
    loggedErrors.clear()


def test_things_that_cannot_be_loaded_are_counted_by_class(startCluster, loggedErrors, logged):  # noqa: F811
    cluster = startCluster(Founded, layout(alice=WEST, bob=EAST))
    for thing in (Wall(-9), Wolf(-9)):
        world(cluster, "alice").add(thing)
    restart(cluster, "alice", saveVersion=2, migrate=lambda game, saved: saved.kind == "thing" and 1 / 0)
    cluster.advance(200)

    assert problems(cluster) == {"alice": "cannot load saved things: 2 Wall, 1 Wolf"}
    assert 'netgame_server_unloaded{server="alice"} 3.0' in metrics(cluster)
    pages = pagesOf(cluster, "alice")
    assert b'netgame_unloaded_things{class="Wall"} 2.0' in pages.metrics().body and pages.problem is None
    assert [line.split()[0] for line in logged if "cannot be loaded" in line] == ["Wall", "Wolf"]
    loggedErrors.clear()

    cluster.reload(
        layout(alice=[None, -99], bob=[-99, None]) | {"spawn": {"world": "overworld", "x": 0, "y": 0}}
    )
    cluster.advance(3)
    assert problems(cluster) == {}


def test_things_that_a_shard_sends_back_are_counted_while_they_wait(startCluster, loggedErrors):
    cluster = startCluster(Founded, WITH_SPARE)
    drain(cluster)
    cluster.advance(1)
    restart(cluster, "alice", saveVersion=2, migrate=lambda game, saved: saved.kind == "thing" and 1 / 0)
    undrain(cluster)
    cluster.advance(10)
    assert problems(cluster) == {"alice": "cannot load saved things: 1 Wall"}
    loggedErrors.clear()

    world(cluster, "spare").remove(*world(cluster, "spare").all(Wall))
    cluster.advance(135)
    assert problems(cluster) == {}


def test_things_that_move_together_are_one_line_in_the_log(startCluster, logged):  # noqa: F811
    def tick(game, world):
        for wall in world.all(Wall):
            wall.health = world.tick % 200

    def said():
        cluster.advance(20)
        lines = [line for line in logged if "thing" in line]
        logged.clear()
        return lines

    cluster = startCluster(variant(tick=tick, tickRate=5), WITH_SPARE)
    for _ in range(250):
        world(cluster, "alice").add(Wall(-50))
    said()

    drain(cluster)
    assert said() == ["alice has sent saved things away: 250 to spare"]
    undrain(cluster)
    assert said() == ["spare has sent saved things away: 250 to alice"]
    cluster.cut("alice", "zeus")
    assert said() == ["spare takes saved things from absent shards: 250"]
    cluster.heal()
    assert len(said()) <= 3


@pytest.mark.parametrize("radius", [None, 100])
def test_thing_of_a_newer_version_is_held_at_the_margin(startCluster, logged, radius):  # noqa: F811
    def tick(game, world):
        for wolf in world.all(Wolf):
            wolf.x += 1

    cluster = startCluster(variant(Town, tick=tick, viewRadius=radius), layout(alice=WEST, bob=EAST))
    restart(cluster, "alice", saveVersion=2)
    cluster.advance(1)
    id = world(cluster, "alice").add(Wolf(0)).id
    cluster.advance(40)

    assert places(cluster) == {"alice": [Town.borderMargin]}
    why = "until this shard is updated: a newer version of the game saved it"
    assert [line for line in logged if "Wolf" in line] == [
        f"Wolf {id}, and any like it, stays on alice {why}"
    ]

    restart(cluster, "bob")
    cluster.advance(2)
    assert list(places(cluster)) == ["bob"]
