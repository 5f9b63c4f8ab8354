"""The large world that these tests build on, and a watcher of one client's screen."""

from collections import defaultdict
from itertools import pairwise
from math import dist

from netgame import (
    Game,
    Mail,
    Message,
    Player,
    Private,
    Record,
    Stepped,
    Thing,
    Unsent,
    events,
    f32,
    i8,
    u16,
    u32,
)

RADIUS = 100


class Stride(Record):
    dx: i8 = 0
    dy: i8 = 0


class Spot(Record):
    x: f32
    y: f32


class Rock(Thing):
    x: f32
    y: f32
    marks: list[u16] = []


class Wall(Thing):
    x: f32
    y: f32


class Wolf(Thing, crosses=True):
    x: f32
    y: f32
    dx: Unsent[float] = 0.0
    dy: Unsent[float] = 0.0
    steps: Stepped[u32] = 0
    wounds: Private[u16] = 0


class Cart(Thing, crosses=True, saved=True):
    x: f32
    y: f32
    dx: float = 0.0
    wounds: u16 = 0


class Weather(Thing):
    rain: bool = False


class Shout(Message):
    number: u32 = 0


class Blow(Mail):
    number: u32 = 0


class Steppe(Game[Stride, Spot]):
    viewRadius = RADIUS
    things, messages, mail = [Rock, Wall, Wolf, Weather], [Shout], [Blow]

    def step(self, spot, stride, world):
        x, y = spot.x + stride.dx, spot.y + stride.dy
        return spot if world.near(x, y, 0.5, Wall) else Spot(x, y)

    def tick(self, world):
        for wolf in world.all(Wolf):
            wolf.x, wolf.y, wolf.steps = wolf.x + wolf.dx, wolf.y + wolf.dy, wolf.steps + 1

    def onBlow(self, target, blow):
        if isinstance(target, Player):
            target.data.setdefault("blows", []).append(blow.number)
        else:
            target.wounds += 1


def steppe(**members):
    return type("Steppe", (Steppe,), members)


def shard(number, **region):
    return {"address": f"127.0.0.1:{25101 + number}", "region": {"world": "overworld", **region}}


WEST, EAST = [None, 0], [0, None]
QUARTERS = {
    "spawn": {"world": "overworld", "x": -100, "y": -100},
    "shards": {
        "alice": shard(0, x=WEST, y=WEST),
        "bob": shard(1, x=EAST, y=WEST),
        "carol": shard(2, x=WEST, y=EAST),
        "dave": shard(3, x=EAST, y=EAST),
    },
}


def worldAt(service, x, y):
    return next(server.world for server in service.servers() if server.world.holds(x, y))


def put(service, thing):
    return worldAt(service, thing.x, thing.y).add(thing)


def join(service, name, x, y, **options):
    player = service.join(name, **options)
    player.onServer.teleport(x, y)
    service.advance(0.6)
    return player


def names(player):
    return sorted(each.name for each in player.world.players.values())


def places(player, kind=Thing):
    return sorted((round(each.x), round(each.y)) for each in player.world.all(kind))


COMINGS_AND_GOINGS = (
    *(events.PlayerJoined, events.PlayerLeft, events.TeamChanged, events.Spawned),
    *(events.ThingAdded, events.ThingRemoved, events.WorldEntered, events.WorldChanging),
)


class Screen:
    """Where one client draws each player and thing, frame by frame."""

    FRAME = 1 / 60

    def __init__(self, player):
        self.player, self.frames, self._seen = player, [], len(player.events)

    def draw(self):
        drawn = [(each.id, (each.state.x, each.state.y)) for each in self.player.players]
        drawn += [(each.id, (each.x, each.y)) for each in self.player.things]
        assert len(drawn) == len(dict(drawn)), "something is drawn twice"
        self.frames.append(dict(drawn))

    @property
    def events(self):
        return [each for each in self.player.events[self._seen :] if isinstance(each, COMINGS_AND_GOINGS)]

    def fastest(self):
        """By id, in units a tick."""
        speeds = defaultdict(float)
        for before, after in pairwise(self.frames):
            assert before.keys() == after.keys(), "something has come or gone"
            for id, point in after.items():
                speeds[id] = max(speeds[id], dist(before[id], point) / self.FRAME / 20)
        return speeds


def watch(service, seconds, *players):
    screens = [Screen(each) for each in players]
    for _ in range(round(seconds / Screen.FRAME)):
        service.advance(Screen.FRAME)
        for screen in screens:
            screen.draw()
    return screens
