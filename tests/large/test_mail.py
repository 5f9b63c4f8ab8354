"""`world.post`, and things that walk over a border."""

import pytest
from twisted.internet.defer import Deferred

from netgame import Location, Mail, Message, Player, RecordError, RemoteError, events
from netgame.testing import Conditions
from tests.large.steppe import (
    EAST,
    QUARTERS,
    WEST,
    Blow,
    Rock,
    Shout,
    Steppe,
    Stride,
    Wolf,
    join,
    put,
    shard,
    steppe,
    worldAt,
)


def slowCluster(startCluster, game, config=QUARTERS, **delays):
    cluster = startCluster(game, config, started=False)
    cluster.conditions = {name: Conditions(delay, delay / 2) for name, delay in delays.items()}
    for name in "zeus", *cluster.config.shards, "gate":
        cluster.start(name)
    cluster.advance(3)
    return cluster


def wolves(cluster):
    return [(name, wolf) for name, each in cluster.shards.items() for wolf in each.world.all(Wolf)]


def test_mail_on_the_same_server_arrives_at_once_and_is_undone_with_its_sender(startServer, loggedErrors):
    seen = []

    def onShout(self, player, shout):
        self.world.post(wolf, Blow())
        seen.append(wolf.wounds)
        1 / shout.number

    server = startServer(steppe(onShout=onShout))
    wolf, ann = server.world.add(Wolf(0, 0)), server.join("Ann")
    ann.send(Shout(1))
    ann.send(Shout(0))
    server.advance(0.2)

    assert (seen, wolf.wounds) == ([1, 2], 1)
    assert type(loggedErrors.pop()) is ZeroDivisionError


def test_mail_from_a_hook_that_raises_does_not_leave(startCluster, loggedErrors):
    def onShout(self, player, shout):
        self.world.post(*self.world.near(0, 0, 50, Wolf), Blow())
        1 / shout.number

    cluster = startCluster(steppe(onShout=onShout))
    wolf, ann = put(cluster, Wolf(10, 0)), join(cluster, "Ann", -10, 0)
    ann.send(Shout(1))
    ann.send(Shout(0))
    cluster.advance(0.3)

    assert wolf.wounds == 1
    assert type(loggedErrors.pop()) is ZeroDivisionError


@pytest.mark.parametrize("x", [-20, 20], ids=["here", "across"])
def test_handler_that_raises_is_undone_and_drops_nobody(startCluster, loggedErrors, x):
    def onBlow(self, target, blow):
        target.data["hurt"] = True
        raise ZeroDivisionError

    def onShout(self, player, shout):
        self.world.post(shout.number, Blow())

    cluster = startCluster(steppe(onShout=onShout, onBlow=onBlow))
    ann, ben = join(cluster, "Ann", -10, 0), join(cluster, "Ben", x, 0)
    ann.send(Shout(ben.me.id))
    cluster.advance(0.5)

    assert [type(each) for each in loggedErrors] == [ZeroDivisionError]
    assert not (ann.received(events.Disconnected) or ben.received(events.Disconnected) or ben.onServer.data)
    loggedErrors.clear()


def test_mistaken_mail_raises(startServer):
    class Stray(Mail): ...

    world = startServer(Steppe).world
    wolf = world.add(Wolf(0, 0))

    for mail, fault in (
        (Stray(), "not of a class in Steppe.mail"),
        (Blow(-1), "Blow.number"),
        (Shout(), "not of"),
    ):
        with pytest.raises(RecordError, match=fault):
            world.post(wolf, mail)
    with pytest.raises(TypeError, match="a player, a thing or the id"):
        world.post("Ann", Blow())


def test_client_cannot_reach_a_handler_of_mail(startServer):
    with pytest.raises(RecordError, match="two classes named Blow"):
        startServer(steppe(messages=[type("Blow", (Message,), {})]))
    with pytest.raises(RecordError, match=r"needs a method onParcel\(self, target, mail\)"):
        startServer(steppe(mail=[type("Parcel", (Mail,), {})]))


@pytest.mark.parametrize("delays", [{}, {"zeus": 0.03}, {"bob": 0.04, "gate": 0.02}], ids=str)
def test_blows_from_every_side_land_once_on_those_who_keep_crossing(startCluster, delays):
    sent, isOn = [], []

    def tick(self, world):
        for wolf in world.all(Wolf):
            wolf.dx, wolf.dy = (-wolf.y / 10, wolf.x / 10) if isOn else (0, 0)
        Steppe.tick(self, world)
        for target in world.near(0, 0, 150) if isOn else ():
            sent.append((target.id, len(sent)))
            world.post(target, Blow(len(sent) - 1))

    cluster = slowCluster(startCluster, steppe(tick=tick), **delays)
    ann, id = join(cluster, "Ann", -10, -10), put(cluster, Wolf(20, 0)).id
    cluster.advance(0.5)

    isOn.append(True)
    for turn in range(16):
        ann.setInput(Stride(*[(2, 0), (0, 2), (-2, 0), (0, -2)][turn % 4]))
        cluster.advance(0.5)
        if turn % 5 == 2:
            cluster.reset("alice", "bob")
    isOn.clear()
    ann.setInput(Stride())
    cluster.advance(2)

    [(_, wolf)] = wolves(cluster)
    assert cluster.zeus.transferOutcomes["COMMITTED"] >= 12 and len(sent) > 1000
    assert sorted(ann.onServer.data["blows"]) == [number for target, number in sent if target == ann.me.id]
    assert (wolf.id, wolf.wounds) == (id, sum(target == id for target, _ in sent))


@pytest.mark.parametrize("radius", [None, 100])
@pytest.mark.parametrize("outcome", ["far", "another world", "refused"])
def test_mail_for_a_frozen_player_finds_them_wherever_they_end_up(startCluster, radius, outcome):
    shards = {"alice": shard(0, x=WEST), "bob": shard(1, x=EAST), "carol": shard(2, world="cellar")}
    config = {"worlds": {"overworld": {}, "cellar": {}}, "shards": shards}
    cluster = slowCluster(startCluster, steppe(viewRadius=radius), config, zeus=0.05)
    ann = join(cluster, "Ann", -10, 0)
    player = ann.onServer
    if outcome == "refused":
        cluster.kill("bob")

    player.sendTo(Location("cellar") if outcome == "another world" else Location("overworld", 5000))
    cluster.runUntil(lambda: not player.present)
    player.world.post(player, Blow(1))
    cluster.advance(2)
    player.world.post(player, Blow(2))
    cluster.advance(1)

    assert cluster.ownerOf(ann) == {"far": "bob", "another world": "carol", "refused": "alice"}[outcome]
    assert ann.onServer.data["blows"] == [1, 2]


@pytest.mark.parametrize("radius", [None, 100])
@pytest.mark.parametrize("delays", [{}, {"bob": 0.04}], ids=str)
def test_wolf_walks_over_with_its_id_and_state_and_never_takes_a_step_twice(startCluster, radius, delays):
    log, ticks = [], []

    def tick(self, world):
        Steppe.tick(self, world)
        ticks.extend(world.tick for _ in world.all(Wolf))

    hooks = {
        "thingLeft": lambda self, wolf: log.append(("left", wolf.isRemote)),
        "thingArrived": lambda self, wolf: log.append(("arrived", wolf.isRemote)),
    }
    cluster = slowCluster(startCluster, steppe(viewRadius=radius, tick=tick, **hooks), None, **delays)
    ann = join(cluster, "Ann", -50, 0)
    first = ann.onServer.world.add(Wolf(-10, 0, dx=0.1 + 0.2, wounds=3), owner=ann.onServer)
    cluster.advance(4)

    [(holder, wolf)] = wolves(cluster)
    assert (holder, wolf.id, wolf.dx, wolf.wounds) == ("bob", first.id, 0.1 + 0.2, 3)
    assert wolf.owner.uuid == ann.onServer.uuid and log == [("left", True), ("arrived", False)]
    assert len(set(ticks)) == len(ticks) == wolf.steps >= (79 if not delays else 77)
    with pytest.raises(RemoteError):
        first.x = 0


def test_thing_that_does_not_cross_stays_with_its_shard(startCluster):
    cluster = startCluster(Steppe)
    rock = put(cluster, Rock(-5, 0))
    ben = join(cluster, "Ben", 50, 0)

    rock.x = 30
    cluster.advance(1)

    assert not rock.isRemote and ben.world.all(Rock) == [Rock(30, 0)]


def test_wolf_waits_at_a_closed_border_and_goes_on_when_it_opens(startCluster):
    cluster = startCluster(Steppe)
    cluster.kill("bob")
    wolf = put(cluster, Wolf(-10, 0, dx=1))
    cluster.advance(3)
    assert wolf.x == 1

    cluster.start("bob")
    cluster.advance(2)

    assert [(name, each.id) for name, each in wolves(cluster)] == [("bob", wolf.id)]


@pytest.mark.parametrize("fault", ["cut", "pause"])
def test_wolf_that_is_sent_as_the_link_fails_arrives_once(startCluster, fault):
    cluster = startCluster(Steppe)
    cluster.advance(1)
    put(cluster, Wolf(-1, 0, dx=1))
    cluster.cut("alice", "bob") if fault == "cut" else cluster.pause("bob")
    cluster.advance(4)
    assert wolves(cluster) == []

    cluster.heal() if fault == "cut" else cluster.resume("bob")
    cluster.advance(6)

    assert [name for name, _ in wolves(cluster)] == ["bob"]


def test_wolves_follow_a_drain_and_a_redrawn_border(startCluster):
    shards = {"alice": shard(0, x=WEST), "bob": shard(1, x=EAST), "spare": shard(2)}
    cluster = startCluster(Steppe, {"shards": shards})
    for x in -500, -50, 50:
        put(cluster, Wolf(x, 0))
    cluster.advance(1)

    cluster.reload({"shards": shards | {"alice": shard(0, x=[None, -100]), "bob": shard(1, x=[-100, None])}})
    cluster.advance(1)
    assert sorted((name, wolf.x) for name, wolf in wolves(cluster)) == [
        ("alice", -500),
        ("bob", -50),
        ("bob", 50),
    ]

    Deferred.fromCoroutine(cluster.operator.drain("bob"))
    cluster.advance(1)
    assert sorted((name, wolf.x) for name, wolf in wolves(cluster)) == [
        ("alice", -500),
        ("spare", -50),
        ("spare", 50),
    ]
    assert len(worldAt(cluster, -500, 0).near(-50, 0, 1, Wolf)) == 1


def test_mail_finds_the_owner_of_a_thing_after_they_have_logged_in_again(startCluster):
    cluster = startCluster(Steppe)
    ann = join(cluster, "Ann", -10, 0)
    before = ann.onServer
    ann.leave()
    cluster.advance(1)
    ann = join(cluster, "Ann", 10, 0)

    assert isinstance(before, Player) and before.id != ann.me.id
    before.world.post(before, Blow(5))
    cluster.advance(0.3)

    assert ann.onServer.data["blows"] == [5]
