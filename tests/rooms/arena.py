"""Games with rooms, and the steps that their tests share."""

from netgame import Game, Message, Record, Rooms, Thing, axis, events, f32, u8


class Steer(Record):
    dx: axis = 0


class Spot(Record):
    x: f32 = 0.0
    y: f32 = 0.0


class Ball(Thing):
    x: f32


class Mode(Record):
    ranked: bool = False
    laps: u8 = 3


class Do(Message):
    """Runs `DEEDS[name]` as a hook."""

    name: str


class Score(Message):
    goals: u8


DEEDS = {}


def east(player, world):
    return Steer(1)


class Arena(Game[Steer, Spot]):
    menu = True
    rooms = {
        "duel": Rooms(size=2, holdSeconds=20, spectators=2),
        "match": Rooms(size=4, least=2, waitSeconds=5, options=Mode, holdSeconds=0),
    }
    things, messages = [Ball], [Do, Score]

    def __init__(self):
        self.log = []

    def step(self, spot, steer, world):
        return Spot(spot.x + steer.dx, spot.y)

    def start(self, world):
        world.add(Ball(0))

    def joined(self, player):
        self.log.append(("joined", player.name))

    def left(self, player):
        self.log.append(("left", player.name))

    def silent(self, player):
        self.log.append(("silent", player.name))
        player.autopilot = east

    def resumed(self, player):
        self.log.append(("resumed", player.name))
        player.autopilot = None

    def quitting(self, player):
        player.data["quits"] = player.data.get("quits", 0) + 1

    def rating(self, player):
        return player.data.get("rating", 1500)

    def onDo(self, player, do):
        return DEEDS.pop(do.name)(player)


class Town(Arena):
    """Its players start in the world, and return to it."""

    menu = False


class Slow(Arena):
    """A quick match of this kind waits until it is full."""

    rooms = Arena.rooms | {"slow": Rooms(4)}


def do(scene, client, deed):
    """Run `deed(player)` as a hook on the client's server."""
    DEEDS[name := f"{id(client)}"] = deed
    client.send(Do(name))
    scene.runUntil(lambda: name not in DEEDS)
    scene.advance(0.3)


def joinAll(scene, names, **options):
    return [scene.join(name, **options) for name in names.split()]


def ask(scene, client, call, *arguments, **keywords):
    """Make a request for a room, and return the room's code or the refusal's."""
    seen = len(client.events)
    getattr(client, call)(*arguments, **keywords)

    def answers():
        return [e for e in client.events[seen:] if isinstance(e, events.RoomEntered | events.RoomRefused)]

    scene.runUntil(answers)
    scene.advance(0.3)
    return answers()[0].code


def share(scene, host, *guests, kind="duel"):
    """Put them in one room, and return its world."""
    code = ask(scene, host, "createRoom", kind)
    for guest in guests:
        assert ask(scene, guest, "joinRoom", code) == code
    return scene.rooms[code]


def party(scene, leader, *members):
    leader.createParty()
    scene.runUntil(lambda: leader.party)
    for each in members:
        each.joinParty(leader.party.code)
        scene.runUntil(lambda: each.party)  # noqa: B023
    scene.advance(0.1)


def listed(scene, client, kind="duel"):
    seen = len(client.received(events.RoomList))
    client.listRooms(kind)
    scene.runUntil(lambda: len(client.received(events.RoomList)) > seen)
    return client.received(events.RoomList)[-1].rooms


def refusals(client):
    return [each.code for each in client.received(events.RoomRefused)]


def names(players):
    return sorted(each.name for each in players)
