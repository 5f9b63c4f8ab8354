"""Which shard has a saved thing."""

import json

import pytest
from twisted.internet.defer import ensureDeferred

from netgame import Location, Mail, Rooms, events, u32
from netgame.shard import things as shardThings
from netgame.simulation import things as tracker
from netgame.testing import Audit
from netgame.util.errors import SetupError
from netgame.zeus import thingfeeds
from tests.saves.builders import Founded, Town, Wall, Weather, Wolf, build, demolish, do, stored, variant

WEST, EAST, ALL = [None, 0], [0, None], [None, None]
PORTS = {"alice": 1, "bob": 2, "spare": 3, "anna": 4}


class Howl(Mail):
    tick: u32


def layout(**regions):
    def shard(name, x):
        return {"address": f"127.0.0.1:{25100 + PORTS[name]}", "region": {"world": "overworld", "x": x}}

    return {"shards": {name: shard(name, x) for name, x in regions.items()}}


WITH_SPARE = layout(alice=WEST, bob=EAST, spare=ALL)


@pytest.fixture(params=[None, 100], ids=["no radius", "radius"])
def start(request, startCluster):
    def start(game=Town, config=WITH_SPARE):
        cluster = startCluster(variant(game, viewRadius=request.param), config)
        cluster.audit = Audit(cluster)
        cluster.advance(0.5)
        return cluster

    return start


def world(cluster, name):
    return cluster.shards[name].world


def places(cluster):
    """The `x` of each thing, by the shard that has any."""
    things = {name: shard.world.things.values() for name, shard in cluster.shards.items()}
    return {name: sorted(getattr(each, "x", 0) for each in own) for name, own in things.items() if own}


def bricks(cluster, name):
    return cluster.stored(name).data["bricks"]


def test_world_is_populated_once_whatever_its_shards(start):
    cluster = start(Founded)
    assert places(cluster) == {"alice": [-50], "bob": [50]}

    cluster.reload(layout(anna=[None, -80], alice=[-80, 0], bob=EAST, spare=ALL))
    cluster.start("anna")
    cluster.advance(2)

    assert (places(cluster), stored(cluster)) == ({"alice": [-50], "bob": [50]}, [-50, 50])


def test_thing_built_beyond_the_border_moves_with_its_id_fields_and_owner(start):
    cluster = start()
    ann = cluster.join("ann")
    wall = world(cluster, "alice").add(Wall(1, notes=["a"]), owner=ann.onServer)
    cluster.advance(0.2)

    there = world(cluster, "bob").things[wall.id]
    assert (there, there.owner.uuid, cluster.ownerOf(wall)) == (Wall(1, notes=["a"]), ann.factory.uuid, "bob")
    assert world(cluster, "alice").game.heard[1:] == [("left", wall.id)]
    assert world(cluster, "bob").game.heard[1:] == [("arrived", wall.id)]


def test_thing_that_crosses_waits_for_the_margin(start):
    cluster = start()
    id, owners = world(cluster, "alice").add(Wolf(-1)).id, []

    for x in (4, 6, -4, -6):
        cluster.advance(0.2)
        [name] = places(cluster)
        world(cluster, name).things[id].x = x
        cluster.advance(0.2)
        owners += places(cluster)

    assert owners == ["alice", "bob", "bob", "alice"]


def test_crossing_is_not_seen_and_mail_follows_it(startCluster):
    def tick(game, world):
        for wolf in world.all(Wolf):
            wolf.x += 1 if world.tick // 30 % 2 else -1
        for wolf in world.near(0, 0, 99, Wolf) if world.playing and isPosting else ():
            posted.append(world.tick)
            world.post(wolf, Howl(world.tick))

    posted, heard, isPosting = [], [], True
    hooks = {"tick": tick, "onHowl": lambda game, wolf, howl: heard.append(howl.tick)}
    cluster = startCluster(variant(viewRadius=200, mail=[Howl], **hooks), WITH_SPARE)
    ann, audit = cluster.join("ann"), Audit(cluster)
    cluster.runUntil(lambda: world(cluster, "alice").tick % 60 == 30)
    world(cluster, "alice").add(Wolf(-15))
    cluster.disk.writeSeconds = 0.06
    cluster.advance(12)
    isPosting = False
    cluster.advance(1)

    assert audit.counts["crossings"] >= 6 and sorted(heard) == posted and len(posted) > 200
    assert (len(ann.received(events.ThingAdded)), ann.received(events.ThingRemoved)) == (1, [])


def test_things_follow_a_world_that_is_renamed_and_can_then_go_to_a_spare(startCluster):
    cluster = startCluster(Founded, layout(alice=ALL))
    for name in ("alice", "gate", "zeus"):
        cluster.stop(name)
    config = json.loads(json.dumps(layout(alice=ALL, spare=ALL)).replace("overworld", "land"))
    cluster.reload(config | {"worlds": {"land": {}}, "spawn": {"world": "land"}})
    for name in ("zeus", "alice", "spare"):
        cluster.start(name)
    cluster.advance(2)

    cluster.kill("alice")
    cluster.advance(8)

    assert places(cluster) == {"spare": [-50, 50]}


def test_thing_stays_until_a_shard_can_take_it(start):
    cluster = start(config=layout(alice=WEST, bob=EAST))
    cluster.kill("bob")
    world(cluster, "alice").add(Wall(50))
    cluster.advance(10)
    assert (places(cluster), stored(cluster)) == ({"alice": [50]}, [50])

    cluster.start("bob")
    cluster.advance(1)
    assert places(cluster) == {"bob": [50]}


def test_thing_that_crosses_is_stopped_at_a_closed_border(start):
    def tick(game, world):
        for wolf in world.all(Wolf):
            wolf.x += 2

    cluster = start(variant(tick=tick), layout(alice=WEST, bob=EAST))
    cluster.kill("bob")
    world(cluster, "alice").add(Wolf(0))
    cluster.advance(5)
    assert places(cluster) == {"alice": [6]}

    cluster.start("bob")
    cluster.advance(1)
    assert places(cluster)["bob"][0] > 20


def test_full_shard_sends_a_thing_back_until_it_has_room(start, monkeypatch):
    monkeypatch.setattr(tracker, "MAX_THINGS", 1)
    monkeypatch.setattr(tracker, "MAX_THINGS_WITH_RADIUS", 1)
    cluster = start(config=layout(alice=WEST, bob=EAST))
    other = world(cluster, "bob").add(Wall(9))
    world(cluster, "alice").add(Wall(50))
    cluster.advance(10)
    assert places(cluster) == {"alice": [50], "bob": [9]} and cluster.audit.counts["crossings"] <= 10

    world(cluster, "bob").remove(other)
    cluster.advance(10)
    assert places(cluster) == {"bob": [50]}


def test_thing_stays_on_a_newer_shard_until_its_own_is_updated(start):
    cluster = start(config=layout(alice=WEST, bob=EAST))
    cluster.game = variant(cluster.game, saveVersion=2)
    for name, expected in (("alice", "alice"), ("bob", "bob")):
        cluster.stop(name)
        cluster.start(name)
        cluster.advance(1)
        if name == "alice":
            world(cluster, name).add(Wall(50))
        cluster.advance(5)
        assert places(cluster) == {expected: [50]}


@pytest.mark.parametrize("isPlayedOn", [True, False])
def test_spare_takes_a_dead_shards_things_and_gives_them_back(start, isPlayedOn):
    cluster = start(Founded)
    world(cluster, "alice").add(Weather())
    isPlayedOn and cluster.join("ann")
    cluster.advance(6)

    cluster.kill("alice")
    cluster.advance(0.5 if isPlayedOn else 8)
    assert places(cluster) == {"spare": [-50], "bob": [50]}

    world(cluster, "spare").all(Wall)[0].x = -60
    cluster.start("alice")
    cluster.advance(1)
    assert places(cluster) == {"alice": [-60, 0], "bob": [50]}


def test_drained_shard_hands_its_things_to_the_spare_and_gets_them_back(start):
    cluster = start(Founded)
    world(cluster, "alice").add(Wolf(-1))

    ensureDeferred(cluster.operator.drain("alice"))
    cluster.advance(1)
    assert places(cluster) == {"spare": [-50, -1], "bob": [50]}

    ensureDeferred(cluster.operator.undrain("alice"))
    cluster.advance(1)
    assert places(cluster) == {"alice": [-50, -1], "bob": [50]}


def test_things_of_a_shard_that_cannot_start_go_to_the_spare(start, loggedErrors):
    cluster = start(Founded)
    cluster.stop("alice")
    cluster.game = variant(cluster.game, start=lambda game, world: 1 / 0)
    cluster.start("alice")
    cluster.advance(5)

    assert places(cluster) == {"spare": [-50], "bob": [50]}
    assert {type(each) for each in loggedErrors} == {ZeroDivisionError}
    loggedErrors.clear()


@pytest.mark.parametrize("fault", ["cut", "zeus"])
def test_shard_that_plays_on_without_zeus_keeps_its_things_and_its_trades(start, fault):
    cluster = start(Founded)
    ann = cluster.join("ann")

    cluster.cut("alice", "zeus") if fault == "cut" else cluster.kill("zeus")
    for deed in (demolish, build, build, demolish):
        do(cluster, ann, deed)
        cluster.advance(8)
    cluster.heal() if fault == "cut" else cluster.start("zeus")
    cluster.advance(5)

    assert (places(cluster), stored(cluster)) == ({"alice": [-50], "bob": [50]}, [50, -50])
    assert bricks(cluster, "ann") == 3 and world(cluster, "spare").game.heard == [("start", 0)]


def test_shard_that_is_cut_off_cannot_double_what_the_spare_has_taken(start):
    cluster, results = start(Founded), []
    ann, other = cluster.join("ann"), world(cluster, "alice").add(Wall(-70))
    cluster.advance(1)
    cluster.cut("alice", "zeus")
    cluster.advance(13)
    ben = cluster.join("ben")
    cluster.advance(0.5)

    do(cluster, ann, lambda player: demolish(player).addCallback(results.append))
    do(cluster, ben, demolish)
    cluster.heal()
    cluster.advance(8)

    assert (results, ann.onServer.data["bricks"], bricks(cluster, "ben")) == ([False], 3, 4)
    assert places(cluster) == {"alice": [-70], "bob": [50]}
    assert world(cluster, "alice").game.heard[-2:] == [("left", other.id), ("arrived", other.id)]


def test_refused_save_takes_back_its_things_and_all_that_followed(start):
    def buildAndNote(player):
        build(player, -1)
        player.world.saveTogether(player, player.world)

    cluster = start(Founded, layout(alice=WEST, bob=EAST))
    ann, ben, alice = cluster.join("ann"), cluster.join("ben"), world(cluster, "alice")
    cluster.cut("alice", "zeus")
    do(cluster, ann, demolish)
    do(cluster, ann, buildAndNote)
    do(cluster, ben, demolish)
    bystander = alice.add(Wall(-2))
    cluster.connect("ann")
    cluster.advance(6)
    cluster.heal()
    cluster.advance(10)

    assert (places(cluster), stored(cluster)) == ({"alice": [-50, -2], "bob": [50]}, [-50, 50, -2])
    assert [cluster.join(name).onServer.data["bricks"] for name in ("ann", "ben")] == [3, 3]
    assert alice.things[bystander.id] is bystander and alice.game.heard[-1] == ("start", 2)


def test_thing_dropped_in_a_room_cannot_be_taken_if_the_drop_is_refused(startCluster):
    cluster = startCluster(variant(rooms={"duel": Rooms(2, holdSeconds=0)}))
    ann, ben = cluster.join("ann"), cluster.join("ben")
    ann.createRoom("duel")
    cluster.runUntil(lambda: ann.room and ann.state)
    ben.joinRoom(ann.room.code)
    cluster.runUntil(lambda: ben.room and ben.state)
    cluster.advance(1)

    cluster.cut(cluster.ownerOf(ann), "zeus")
    do(cluster, ann, build)
    do(cluster, ben, demolish)
    cluster.connect("ann")
    cluster.advance(6)
    cluster.heal()
    cluster.advance(10)

    assert (bricks(cluster, "ann"), bricks(cluster, "ben"), stored(cluster)) == (3, 3, [])


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_redrawn_border_moves_things_and_tells_the_game(start, how):
    cluster = start(Founded)
    if how == "restart":
        cluster.kill("zeus")

    cluster.reload(layout(alice=[None, 70], bob=[70, None], spare=ALL))
    if how == "restart":
        cluster.start("zeus")
    cluster.advance(2)

    assert places(cluster) == {"alice": [-50, 50]}
    heard = [
        [each[1] for each in shard.world.game.heard if each[0] == "region"]
        for shard in cluster.shards.values()
    ]
    assert heard == [[(None, 70)], [(70, None)], []]


def test_renamed_shard_starts_with_all_its_things(start):
    cluster = start(Founded)
    world(cluster, "alice").add(Weather())
    cluster.stop("alice")

    cluster.reload(layout(anna=WEST, bob=EAST, spare=ALL))
    cluster.advance(1)
    cluster.start("anna")
    cluster.advance(1)

    assert places(cluster) == {"anna": [-50, 0], "bob": [50]}
    assert world(cluster, "anna").game.heard == [("start", 2)]


def test_removed_shard_leaves_its_things_to_their_places_unless_one_has_none(start):
    cluster = start(Founded)
    weather = world(cluster, "bob").add(Weather())
    cluster.advance(0.2)
    with pytest.raises(SetupError, match="netgame store drop"):
        cluster.reload(layout(alice=ALL))
    world(cluster, "bob").remove(weather)
    cluster.advance(0.2)

    cluster.reload(layout(alice=ALL))
    cluster.kill("bob")
    cluster.advance(1)

    assert places(cluster) == {"alice": [-50, 50]}


def test_many_things_load_and_move_in_pages(start, monkeypatch):
    monkeypatch.setattr(thingfeeds, "PAGE_THINGS", 10)
    monkeypatch.setattr(shardThings, "BATCH_SENDS", 10)
    cluster, sizes = start(), []
    for x in range(95):
        world(cluster, "alice").add(Wall(-1 - x))
    cluster.stop("alice")
    cluster.disk.observers.append(lambda changes: sizes.append(len(changes.records)))

    cluster.advance(8)
    assert len(world(cluster, "spare").things) == 95
    cluster.start("alice")
    cluster.advance(2)
    cluster.kill("alice")
    cluster.start("alice")
    cluster.advance(2)

    assert world(cluster, "alice").game.heard == [("start", 95)] and max(sizes) <= 11


def test_damaged_thing_does_not_stop_the_rest(startCluster):
    cluster = startCluster(Founded, layout(alice=ALL))
    cluster.stop("alice")
    cluster.kill("zeus")
    damaged = cluster.disk.records[f"thing:{min(cluster.storedThings())}"]
    damaged.data = b'{"class":'

    cluster.start("zeus")
    cluster.start("alice")
    cluster.advance(2)

    assert places(cluster) == {"alice": [50]} and cluster.disk.records[damaged.key] is damaged


def test_game_that_counts_its_things_makes_none_on_a_shard_that_would_send_them_away(start):
    def tick(self, world):
        if len(world.all(Wall)) < 3 and world.holds(-50, 0):
            world.add(Wall(-50))

    cluster = start(variant(Town, tick=tick))
    cluster.advance(5)
    assert places(cluster) == {"alice": [-50] * 3}

    cluster.resultOf(cluster.operator.drain("alice"))
    count = len(stored(cluster))
    cluster.advance(5)

    assert places(cluster) == {"spare": [-50] * count} and count <= 6


def test_drain_waits_for_the_things_that_have_somewhere_to_go(start, monkeypatch):
    monkeypatch.setattr(shardThings, "BATCH_SENDS", 2)
    cluster = start()
    for thing in [Weather(1), *(Wall(-50) for _ in range(60))]:
        world(cluster, "alice").add(thing)
    cluster.advance(2)

    assert cluster.resultOf(cluster.operator.drain("alice")) == 0

    assert places(cluster) == {"alice": [0], "spare": [-50] * 60}


def test_player_who_has_left_a_dead_shard_keeps_nothing_waiting_for_it(start):
    cluster = start()
    ann = cluster.join("ann")
    ann.onServer.teleport(-50, 0)
    world(cluster, "alice").add(Wall(-50))
    cluster.advance(1)

    cluster.kill("gate")
    cluster.kill("alice")
    ann.leave()
    cluster.start("gate")
    cluster.advance(10)

    assert [each.x for each in world(cluster, "spare").all(Wall)] == [-50]
    assert cluster.resultOf(cluster.operator.drain("alice")) == 0 and cluster.zeus.findPlayers("") == ([], 0)
    cluster.resultOf(cluster.operator.move("ann", Location("overworld", 70, 0)))
    assert cluster.join("ann").onServer.location == Location("overworld", 70, 0)


def test_shard_that_is_given_another_world_takes_nobody_until_it_restarts(start):
    def withCave(spare):
        shards = layout(alice=WEST, bob=ALL, spare=ALL)["shards"]
        shards["bob"]["region"]["world"], shards["spare"]["region"]["world"] = "cave", spare
        return {"worlds": {"overworld": {}, "cave": {}}, "shards": shards, "spawn": {"world": "cave"}}

    cluster = start(config=withCave("overworld"))
    ann = cluster.join("ann")
    cluster.reload(withCave("cave"))

    assert cluster.resultOf(cluster.operator.drain("bob", timeout=5)) == 1
    assert "restart it" in cluster.zeus.status().servers[2].problem

    cluster.stop("spare")
    cluster.start("spare")
    assert cluster.resultOf(cluster.operator.drain("bob")) == 0
    cluster.advance(1)
    assert ann.onServer.world.name == "cave"
