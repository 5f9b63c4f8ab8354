"""A large world is the same on a lone server and on four shards."""

import random
from collections import Counter
from math import dist

import pytest

from netgame import Player, events
from netgame.testing import Network, SimulatedCluster, SimulatedServer
from tests.large.steppe import (
    QUARTERS,
    RADIUS,
    Blow,
    Rock,
    Shout,
    Spot,
    Steppe,
    Stride,
    Wall,
    Wolf,
    join,
    steppe,
)

PLAYERS, START, TICKS = 8, 200, 300
EDGE = 260


def turn(position, speed):
    return -speed if abs(position) > EDGE and position * speed > 0 else speed


class Scene(Steppe):
    """From the tick START, players and wolves roam, bump into walls, build and demolish."""

    def step(self, spot, stride, world):
        if world.tick <= START:
            return spot
        dice = random.Random(int(world.mover.name) * 1000 + world.tick // 40)
        dx, dy = (turn(at, dice.randint(-6, 6)) for at in (spot.x, spot.y))
        return spot if world.near(spot.x + dx, spot.y + dy, 4, Wall) else Spot(spot.x + dx, spot.y + dy)

    def tick(self, world):
        dice = random.Random(world.tick)
        for player in world.playing if world.tick == START - 40 else ():
            player.teleport(*random.Random(player.name).choices(range(-90, 90), k=2))
        if world.tick == START - 20:
            for number in range(300):
                x, y = dice.randint(-300, 300), dice.randint(-300, 300)
                wolf = Wolf(x, y, dice.randint(-5, 5), dice.randint(-5, 5), steps=1000 * number)
                if world.holds(x, y):
                    world.add(wolf if number < 30 else Wall(x, y) if number < 130 else Rock(x, y))
        if world.tick <= START:
            return
        for wolf in world.all(Wolf):
            wolf.dx, wolf.dy = turn(wolf.x, wolf.dx), turn(wolf.y, wolf.dy)
        super().tick(world)
        x, y = dice.randint(-200, 200) + 0.5, dice.randint(-200, 200)
        if world.holds(x, y):
            world.add(Rock(x, y))
        for rock in world.near(y, x, 15, Rock):
            if not rock.isRemote:
                world.remove(rock)


def play(service):
    """For each tick and client: the players and things that it has. And what each was told on the way."""
    pictures = []
    players = [join(service, str(n), 1000 * n + 1000, 0) for n in range(PLAYERS)]
    service.runUntil(lambda: service.servers()[0].world.tick == START)
    service.advance(0.025)
    seen = [len(each.events) for each in players]
    for _ in range(TICKS):
        service.advance(0.05)
        for player in players:
            things = [(type(each).__name__, each.x, each.y) for each in player.world.things.values()]
            others = [
                (each.name, each.state.x, each.state.y)
                for each in player.world.playing
                if each is not player.me
            ]
            pictures.append((sorted(others), sorted(things)))
    told = [
        Counter(type(each).__name__ for each in player.events[at:])
        for player, at in zip(players, seen, strict=True)
    ]
    return pictures, told, [each.corrections for each in players]


def test_each_client_sees_the_same_on_a_lone_server_and_on_four_shards(loggedErrors):
    cluster = SimulatedCluster(Network(), Scene, QUARTERS)

    alone, sharded = play(SimulatedServer(Network(), Scene)), play(cluster)

    assert cluster.zeus.transferOutcomes["COMMITTED"] > 15
    assert min(len(things) for _, things in alone[0]) > 5 and max(len(others) for others, _ in alone[0]) > 4
    for number, (one, four) in enumerate(zip(alone[0], sharded[0], strict=True)):
        assert [{*one[0]} ^ {*four[0]}, {*one[1]} ^ {*four[1]}] == [set(), set()], (
            f"tick {number // PLAYERS}, player {number % PLAYERS}"
        )
    assert alone[1] == sharded[1] and alone[2] == sharded[2]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.long
def test_every_picture_comes_right_after_random_faults(loggedErrors, seed):
    def onShout(self, player, shout):
        for target in self.world.near(player.state.x, player.state.y, 60):
            if isinstance(target, Player | Wolf):
                self.world.post(target, Blow())
        self.world.add(Wolf(player.state.x, player.state.y, *dice.choices(range(-3, 4), k=2)), owner=player)
        self.world.tell("ho", player)

    def tick(self, world):
        for wolf in world.all(Wolf):
            if wolf.steps < 60:
                wolf.x, wolf.y, wolf.steps = wolf.x + wolf.dx, wolf.y + wolf.dy, wolf.steps + 1
            if wolf.wounds > 3:
                world.remove(wolf)

    def introduce(self, viewer, player):
        viewer.send(Shout(player.id))

    dice, names = random.Random(seed), list(QUARTERS["shards"])
    cluster = SimulatedCluster(
        Network(seed), steppe(onShout=onShout, tick=tick, introduce=introduce), QUARTERS
    )
    players = [join(cluster, str(n), 0, 0, roundTrip=dice.uniform(0, 0.2), loss=0.03) for n in range(6)]
    for _ in range(150):
        player, one, other = dice.choice(players), *dice.sample([*names, "zeus", "gate"], 2)
        if player.inGame and (at := player.state):
            player.setInput(Stride(*(dice.randint(0, 4) * (-1 if each > 0 else 1) for each in (at.x, at.y))))
            player.send(Shout())
        match dice.randrange(25):
            case 0 if one != "gate":
                cluster.kill(one)
                cluster.advance(dice.uniform(0, 2))
                cluster.start(one)
            case 1:
                cluster.pause(one)
                cluster.advance(dice.uniform(0, 3))
                cluster.resume(one)
            case 2:
                cluster.cut(one, other)
                cluster.advance(dice.uniform(0, 3))
                cluster.heal()
            case 3:
                cluster.reset(one, other)
        cluster.advance(dice.uniform(0, 0.3))
    for player in players:
        player.setInput(Stride())
    cluster.advance(20)

    worlds = [each.world for each in cluster.servers()]
    owned = [(each.id, each.state) for world in worlds for each in world.playing]
    owned += [item for world in worlds for item in world.things.items()]
    assert len(owned) == len(dict(owned)) > 10
    for player in players:
        known = {id: each.state for id, each in player.world.players.items()} | player.world.things
        distances = {id: dist((at.x, at.y), (player.state.x, player.state.y)) for id, at in owned}
        assert {id for id, far in distances.items() if far <= RADIUS} <= known.keys()
        assert not {id: at for id, at in known.items() if distances[id] > 2 * RADIUS}
        assert all((at.x, at.y) == (dict(owned)[id].x, dict(owned)[id].y) for id, at in known.items())
        assert player.world.players.keys() <= {each.number for each in player.received(Shout)}
        assert player.received(events.ChatLine)
