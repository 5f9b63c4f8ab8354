"""What players see across a border, and as they cross it."""

import gc
import weakref

import pytest

from netgame import Location, Message, Player, RemoteError, events, playerId, u32
from netgame.protocol.proxy import ShardGreeting
from netgame.protocol.v1 import JoinServerRefuse
from netgame.testing import Conditions
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer
from tests.large.steppe import (
    QUARTERS,
    Blow,
    Cart,
    Rock,
    Shout,
    Spot,
    Steppe,
    Stride,
    Wall,
    Wolf,
    join,
    names,
    places,
    put,
    shard,
    steppe,
    watch,
    worldAt,
)


@pytest.fixture
def cluster(startCluster):
    cluster = startCluster(Steppe, QUARTERS)
    cluster.advance(1)
    return cluster


def test_players_at_a_corner_see_all_four_shards(cluster):
    corners = {"Ann": (-20, -20), "Ben": (20, -20), "Cy": (-20, 20), "Di": (20, 20)}
    players = [join(cluster, name, *at) for name, at in corners.items()]
    for x, y in [*corners.values(), (500, 500)]:
        put(cluster, Rock(x, y + 5))
    cluster.advance(0.2)

    assert [cluster.ownerOf(each) for each in players] == ["alice", "bob", "carol", "dave"]
    for player in players:
        assert names(player) == sorted(corners)
        assert places(player) == sorted((x, y + 5) for x, y in corners.values())
        assert {each.name: (each.state.x, each.state.y) for each in player.players} == corners


@pytest.mark.parametrize("roundTrip", [0.0, 0.15])
@pytest.mark.parametrize("dy", [0, 2], ids=["side", "corner"])
def test_nobody_notices_a_crossing(cluster, roundTrip, dy):
    ann = join(cluster, "Ann", -30, -30, roundTrip=roundTrip)
    watchers = [join(cluster, *each) for each in (("Ben", -10, -10), ("Cy", 10, -10), ("Di", -10, 10))]
    for x, y in (-15, -15), (15, -15), (-15, 15), (15, 15):
        put(cluster, Rock(x, y))
    put(cluster, Wolf(40, -20, dx=-1))
    ann.setInput(Stride(2, dy))
    cluster.advance(0.4)

    screens = watch(cluster, 2, ann, *watchers)

    assert cluster.ownerOf(ann) == ("dave" if dy else "bob")
    assert ann.corrections == 0
    for screen in screens:
        assert screen.events == []
        assert len(screen.frames[0]) == 9
        assert max(screen.fastest().values()) <= 1.05 * (2**2 + dy**2) ** 0.5


def test_copies_are_smooth_over_a_slow_link(startCluster):
    cluster = startCluster(Steppe, QUARTERS, started=False)
    cluster.conditions["bob"] = Conditions(0.03, 0.005)
    for name in "zeus", *QUARTERS["shards"], "gate":
        cluster.start(name)
    cluster.advance(3)
    ann, ben = join(cluster, "Ann", -10, -50), join(cluster, "Ben", 10, -90)
    put(cluster, Wolf(20, -90, dy=1))
    ben.setInput(Stride(0, 1))
    cluster.advance(1)

    [screen] = watch(cluster, 2, ann)

    assert sorted(screen.fastest().values()) == pytest.approx([0, 1, 1], abs=0.05)


def test_wall_on_the_first_tile_past_the_border_is_solid(cluster):
    put(cluster, Wall(0, -50))
    ann = join(cluster, "Ann", -10, -50, roundTrip=0.1)

    ann.setInput(Stride(1))
    cluster.advance(2)

    assert (ann.state, ann.onServer.state, ann.corrections) == (Spot(-1, -50), Spot(-1, -50), 0)


def test_only_step_lists_the_copies(startCluster):
    found = {}

    def look(world):
        return len(world.players), len(world.playing), len(world.things), len(world.all(Rock))

    def step(self, spot, stride, world):
        found[world.mover.name, "step"] = look(world)
        return spot

    def moved(self, player, stride):
        found[player.name, "moved"] = look(self.world)

    cluster = startCluster(steppe(step=step, moved=moved))
    ann, _ = join(cluster, "Ann", -10, 0), join(cluster, "Ben", 10, 0)
    put(cluster, Rock(5, 0))
    cluster.advance(0.5)
    world = ann.onServer.world

    assert (found["Ann", "step"], found["Ann", "moved"]) == ((2, 2, 1, 1), (1, 1, 0, 0))
    assert [(type(each), each.isRemote) for each in world.near(-9, 0, 50)] == [
        (Player, False),
        (Rock, True),
        (Player, True),
    ]


CHANGES = {
    "field": lambda world, rock, ben: setattr(rock, "x", 1),
    "attribute": lambda world, rock, ben: setattr(rock, "note", 1),
    "list": lambda world, rock, ben: rock.marks.append(1),
    "owner": lambda world, rock, ben: setattr(rock, "owner", ben),
    "teleport of a thing": lambda world, rock, ben: rock.teleport(1, 1),
    "removal": lambda world, rock, ben: world.remove(rock),
    "adding": lambda world, rock, ben: world.add(rock),
    "state": lambda world, rock, ben: setattr(ben, "state", Spot(0, 0)),
    "part of a state": lambda world, rock, ben: setattr(ben.state, "x", 0),
    "data": lambda world, rock, ben: ben.data,
    "teleport": lambda world, rock, ben: ben.teleport(0, 0),
    "kick": lambda world, rock, ben: ben.kick("go"),
    "save": lambda world, rock, ben: world.saveTogether(ben),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("hook", ["message", "tick"])
def test_changing_a_copy_raises(startCluster, loggedErrors, change, hook):
    due = []

    def act(world):
        if due and world.holds(-1, 0):
            due.clear()
            world.data["touched"] = True
            CHANGES[change](world, *world.near(0, 0, 50, Rock), *world.near(10, 0, 1, Player))

    hooks = {"tick": lambda self, world: act(world)}
    if hook == "message":
        hooks = {"onShout": lambda self, player, shout: act(self.world)}
    cluster = startCluster(steppe(**hooks))
    ann, _ = join(cluster, "Ann", -10, 0), join(cluster, "Ben", 10, 0)
    put(cluster, Rock(5, 0))
    cluster.advance(0.2)
    world = ann.onServer.world

    due.append(True)
    ann.send(Shout())
    cluster.advance(0.2)

    assert [type(each) for each in loggedErrors] == [RemoteError]
    assert "world.post" in str(loggedErrors.pop())
    assert "touched" not in world.data
    assert world.near(0, 0, 50, Rock) == [Rock(5, 0)]


def test_chat_is_heard_nearby_on_any_shard(cluster):
    ann, ben, cy = (
        join(cluster, "Ann", -10, -10),
        join(cluster, "Ben", 10, 10),
        join(cluster, "Cy", -400, -10),
    )

    ann.say("hello")
    cluster.advance(0.3)

    heard = [
        [(line.player.name, line.text) for line in each.received(events.ChatLine)] for each in (ann, ben, cy)
    ]
    assert heard == [[("Ann", "hello")], [("Ann", "hello")], []]


@pytest.mark.parametrize("delay", [0.0, 0.02])
def test_messages_about_those_in_sight_come_once_through_crossings(startCluster, delay):
    def tick(self, world):
        for player in world.playing:
            if player.name != "Ann" and 200 <= world.tick < 400:
                world.send(Shout(world.tick * 10 + int(player.name)), about=player)

    cluster = startCluster(steppe(tick=tick), QUARTERS, started=False)
    cluster.conditions["zeus"] = cluster.conditions["bob"] = Conditions(delay)
    for name in "zeus", *QUARTERS["shards"], "gate":
        cluster.start(name)
    cluster.advance(2)
    ann = join(cluster, "Ann", -10, -20)
    for number, at in enumerate([(-5, -5), (5, -5), (5, 5)]):
        join(cluster, str(number), *at)
    assert ann.onServer.world.tick < 200

    for turn in range(20):
        ann.setInput(Stride(-1 if turn % 2 else 1))
        cluster.advance(1)

    assert cluster.zeus.transferOutcomes["COMMITTED"] >= 20
    expected = [tick * 10 + number for tick in range(200, 400) for number in range(3)]
    assert sorted(each.number for each in ann.received(Shout)) == expected


class Purse(Message, cumulative=True):
    player: playerId
    change: u32


def test_introduction_comes_once_from_the_shard_that_has_the_data(startCluster):
    def introduce(self, viewer, player):
        viewer.send(Purse(player.id, player.data.get("gold", 0)))

    def tick(self, world):
        for player in world.playing:
            if player.name == "Ben" and player.data.setdefault("gold", 0) < 150:
                player.data["gold"] += 1
                world.send(Purse(player.id, 1), about=player)

    cluster = startCluster(steppe(messages=[Purse], introduce=introduce, tick=tick))
    ann, ben = join(cluster, "Ann", -300, 0), join(cluster, "Ben", 10, 0)

    ann.setInput(Stride(4))
    cluster.advance(4)
    ann.setInput(Stride(0))
    cluster.advance(6)

    assert cluster.ownerOf(ann) == "bob"
    changes = [each.change for each in ann.received(Purse) if each.player == ben.me.id]
    assert changes[0] > 1 and sum(changes) == 150

    ben.onServer.teleport(-10, 0)
    cluster.advance(0.5)
    ben.onServer.teleport(-20, 0)
    cluster.advance(0.5)
    assert [each.change for each in ann.received(Purse)][-2:] == [150, 150]


def test_copy_can_be_sent_a_message_and_chat(cluster):
    ann, ben = join(cluster, "Ann", -10, -10), join(cluster, "Ben", 10, -10)
    copy = ann.onServer.world.find(ben.me.id)

    copy.send(Shout(7))
    copy.tell("psst")
    cluster.advance(0.2)

    assert (ben.received(Shout), ben.received(events.ChatLine)) == (
        [Shout(7)],
        [events.ChatLine(None, "psst")],
    )


def test_rewound_holds_the_copies_as_they_were_drawn(startCluster):
    judged = []

    def onShout(self, player, shout):
        past = self.world.rewound(player)
        judged.append(sorted(each.y for each in (*past.players.values(), *past.things.values())))

    cluster = startCluster(steppe(onShout=onShout))
    ann, ben = join(cluster, "Ann", -10, 0, roundTrip=0.2), join(cluster, "Ben", 10, -60)
    put(cluster, Wolf(20, -90, dy=2))
    ben.setInput(Stride(0, 2))
    cluster.advance(1.5)

    drawn = sorted([ann.players[0].state.y, ann.things[0].y])
    ann.send(Shout())
    cluster.advance(0.5)

    assert judged == [pytest.approx(drawn, abs=2)]


LOSSES = {
    "killed": (lambda c: c.kill("bob"), lambda c: c.start("bob")),
    "paused": (lambda c: c.pause("bob"), lambda c: c.resume("bob")),
    "cut off": (lambda c: c.cut("alice", "bob"), lambda c: c.heal()),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_copies_go_within_two_seconds_of_their_shard_and_return_with_it(startCluster, loss):
    cluster = startCluster(steppe(start=lambda self, world: world.holds(5, 0) and world.add(Rock(5, 0))))
    ann, _ = join(cluster, "Ann", -10, 0), join(cluster, "Ben", 10, 0)
    assert (names(ann), places(ann)) == (["Ann", "Ben"], [(5, 0)])

    LOSSES[loss][0](cluster)
    cluster.advance(2)
    assert (names(ann), places(ann)) == (["Ann"], [])

    LOSSES[loss][1](cluster)
    cluster.runUntil(lambda: (names(ann), places(ann)) == (["Ann", "Ben"], [(5, 0)]), 10)


def test_copies_need_no_zeus(cluster):
    ann, ben = join(cluster, "Ann", -10, -10), join(cluster, "Ben", 10, -10)
    cluster.kill("zeus")
    cluster.reset("alice", "bob")

    ben.setInput(Stride(1))
    cluster.advance(2)

    assert ann.world.players[ben.me.id].state.x > 45


def test_player_who_is_sent_far_away_or_logs_out_goes_at_once(cluster):
    ann, ben, cy = join(cluster, "Ann", -10, -10), join(cluster, "Ben", 10, -10), join(cluster, "Cy", 10, 10)

    ben.onServer.sendTo(Location("overworld", -900, 900))
    cy.leave()
    cluster.advance(0.3)

    assert names(ann) == ["Ann"] and names(ben) == ["Ben"]


def test_owner_keeps_a_thing_and_its_private_fields_across_the_border(cluster):
    ann, ben = join(cluster, "Ann", -10, -10), join(cluster, "Ben", -10, -20)
    wolf = ann.onServer.world.add(Wolf(-20, -20, wounds=3), owner=ann.onServer)

    ann.setInput(Stride(1))
    cluster.advance(1.5)

    assert cluster.ownerOf(ann) == "bob" and wolf.owner.uuid == ann.onServer.uuid
    assert [(each.owner, each.wounds) for each in ann.world.all(Wolf)] == [(ann.me, 3)]
    assert [(each.owner, each.wounds) for each in ben.world.all(Wolf)] == [(None, 0)]


def test_spectator_follows_a_player_over_many_shards_and_keeps_their_own_place(cluster):
    ann, eye = join(cluster, "Ann", -50, -50), join(cluster, "Eye", -60, -60)
    eye.onServer.joinTeam(None)
    eye.onServer.viewpoint = ann.onServer
    put(cluster, Rock(550, -50))

    ann.setInput(Stride(10))
    cluster.advance(3)

    assert (cluster.ownerOf(eye), eye.state, places(eye)) == ("bob", None, [(550, -50)])
    assert [each.name for each in eye.players] == ["Ann"] and not eye.received(events.PlayerLeft)
    eye.onServer.joinTeam(0)
    cluster.advance(1)
    assert (cluster.ownerOf(eye), eye.state) == ("alice", Spot(-60, -60))


def test_redrawn_border_brings_other_copies(startCluster):
    cluster = startCluster(Steppe)
    rock = put(cluster, Rock(-500, 0))
    cluster.advance(1)
    assert worldAt(cluster, 10, 0).find(rock.id) is None

    shards = {"alice": shard(0, x=[None, -450]), "bob": shard(1, x=[-450, None])}
    cluster.reload({"shards": shards})
    cluster.advance(1)

    assert worldAt(cluster, 10, 0).find(rock.id) == rock


def test_shards_with_different_releases_do_not_link(startCluster):
    cluster = startCluster(Steppe)
    cluster.stop("bob")
    cluster.game = steppe(mail=[])
    cluster.start("bob")
    cluster.advance(2)
    rock = put(cluster, Rock(5, 0))
    cluster.advance(2)

    assert worldAt(cluster, -5, 0).find(rock.id) is None


def test_link_from_whoever_lacks_the_key_of_the_shards_is_refused(startCluster):
    class Impostor(PacketProtocol):
        def connectionMade(self):
            self.channel.sendReliable(ShardGreeting("alice", bytes(32), "impostor", b"").pack())

        def reliableReceived(self, packet):
            answers.append(packet[0])

    cluster, answers = startCluster(Steppe), []
    ann, _ = join(cluster, "Ann", -10, 0), join(cluster, "Ben", 10, 0)
    seen = len(ann.events)

    Dialer.to(cluster.network.process("impostor"), cluster.config.shard("bob").address).connect(Impostor())
    cluster.advance(2)

    assert answers == [JoinServerRefuse.TYPE] and ann.events[seen:] == []


def test_copy_of_a_player_who_has_gone_is_freed_at_once(cluster):
    ann, ben = join(cluster, "Ann", -10, -10), join(cluster, "Ben", 10, -10)
    copy = weakref.ref(ann.onServer.world.find(ben.me.id))

    gc.disable()
    try:
        ben.leave()
        cluster.advance(0.5)
        assert copy() is None
    finally:
        gc.enable()


def test_slow_shard_still_updates_its_clients(startCluster):
    def tick(self, world):
        if world.holds(-1, 0) and isSlow:
            cluster.network.now += 0.07

    isSlow = False
    cluster = startCluster(steppe(tick=tick))
    ann, ben = join(cluster, "Ann", -10, 0), join(cluster, "Ben", 10, 0)

    isSlow = True
    ben.setInput(Stride(1))
    cluster.advance(3)

    assert ann.world.players[ben.me.id].state.x > 50


def test_nobody_notices_a_saved_thing_change_shard(startCluster):
    def tick(self, world):
        for cart in world.all(Cart):
            cart.x += cart.dx
        for cart in world.near(0, 0, 100, Cart) if world.holds(-1, 0) and isStriking else ():
            world.post(cart, Blow())
            blows.append(cart.id)

    isStriking, blows = False, []
    cluster = startCluster(steppe(things=[Cart], tick=tick))
    players = [join(cluster, "Ann", -10, 0), join(cluster, "Ben", 10, 0)]
    world = players[0].onServer.world
    ids = [world.add(Cart(-30, 0, dx=1)).id, world.add(Cart(-1, 0)).id]
    cluster.advance(0.5)

    isStriking, world.find(ids[1]).dx = True, 0.25
    screens = watch(cluster, 3, *players)
    isStriking = False
    cluster.advance(0.2)

    assert [
        (cart.id, cart.wounds) for cart in sorted(worldAt(cluster, 5, 0).all(Cart), key=lambda e: e.id)
    ] == [(id, blows.count(id)) for id in ids]
    for screen in screens:
        assert screen.events == [] and screen.fastest()[ids[0]] <= 1.05


def test_bot_stops_at_the_margin(cluster):
    world = worldAt(cluster, -5, -5)
    bot = world.addBot("Bot", lambda player, world: Stride(1))
    bot.teleport(-10, -10)
    cluster.advance(2)

    assert bot.state == Spot(1, -10)
