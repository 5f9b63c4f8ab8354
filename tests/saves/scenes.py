"""A game whose message handler is whatever a test gives it."""

from netgame import Game, Message, Record, Thing, axis, f32, u8, u16
from netgame.status.server import ServerStatus
from netgame.testing import SimulatedServer


class Steer(Record):
    dx: axis = 0
    use: bool = False


class Gear(Record):
    sword: u8 = 1
    runes: list[u8] = []


class Hero(Record):
    x: f32
    y: f32
    gold: u16 = 10
    gear: Gear | None = None


class Chest(Thing):
    x: f32
    items: list[list[u8]] = []


class Do(Message):
    pass


class Note(Message):
    text: str


class Play(Game[Steer, Hero]):
    things, messages = [Chest], [Do, Note]

    def step(self, hero, steer, world):
        hero.x += steer.dx
        return hero

    def spawn(self, player):
        return Hero(0, 0, gear=Gear())

    def onDo(self, player, message):
        return self.deed(player)


def worldOf(scene):
    return scene.servers()[0].world


def storedWorld(scene):
    return scene.storedWorld() if isinstance(scene, SimulatedServer) else scene.storedWorld("alice")


def problemOf(scene):
    """What /healthz says."""
    server = scene.servers()[0]
    link = getattr(server, "link", None)
    return ServerStatus("shard", "", server.connections, server.traffic, server.rooms, link).problem


def do(scene, player, deed):
    """Have `deed(player)` run as the handler of a message from them."""
    player.onServer.world.game.deed = deed
    player.send(Do())
    scene.advance(0.2)


def failing(deed):
    def hook(*arguments):
        deed(*arguments)
        raise ZeroDivisionError

    return hook
