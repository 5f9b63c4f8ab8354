"""A game with saved things, whose message handler is whatever a test gives it."""

from netgame import Game, Message, Private, Record, Thing, Unsent, axis, f32, u8


class Steer(Record):
    dx: axis = 0


class Mason(Record):
    x: f32
    y: f32


class Wall(Thing, saved=True):
    x: f32
    health: u8 = 9
    code: Private[u8] = 0
    notes: Unsent[list[str]] = []


class Wolf(Thing, saved=True, crosses=True):
    x: f32


class Weather(Thing, saved=True):
    rain: u8 = 0


class Spark(Thing):
    x: f32


class Do(Message):
    pass


class Town(Game[Steer, Mason]):
    things, messages = [Wall, Wolf, Weather, Spark], [Do]
    borderMargin = 5

    def __init__(self):
        #: What the hooks were told, in order.
        self.heard = []

    def step(self, mason, steer, world):
        return Mason(mason.x + steer.dx, mason.y)

    def start(self, world):
        self.heard.append(("start", len(world.things)))

    def thingArrived(self, thing):
        self.heard.append(("arrived", thing.id))

    def thingLeft(self, thing):
        self.heard.append(("left", thing.id))

    def regionChanged(self, world):
        self.heard.append(("region", world.region.x))

    def joined(self, player):
        player.data.setdefault("bricks", 3)

    def onDo(self, player, message):
        return self.deed(player)


class Founded(Town):
    def populate(self, world):
        for x in (-50, 50):
            world.add(Wall(x))


def variant(base=Town, **members):
    return type(base.__name__, (base,), members)


def do(scene, player, deed):
    """Have `deed(player)` run as the handler of a message from them."""
    player.onServer.world.game.deed = deed
    player.send(Do())
    scene.advance(0.3)


def build(player, x=-50):
    player.data["bricks"] -= 1
    return player.world.saveTogether(player, player.world.add(Wall(x), owner=player))


def demolish(player):
    wall = player.world.all(Wall)[0]
    player.world.remove(wall)
    player.data["bricks"] += 1
    return player.world.saveTogether(player, wall)


def stored(scene, field="x"):
    return [each.state.get(field) for each in scene.storedThings().values()]
