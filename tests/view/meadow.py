"""The small game that these tests build on."""

from netgame import Game, Message, Private, Record, Stepped, Thing, axis, events, f32, u16, u32


class Steer(Record):
    dx: axis = 0
    fire: bool = False


class Spot(Record):
    x: f32
    y: f32
    count: Stepped[u32] = 0


class Coin(Thing):
    x: f32 = 0.0
    y: f32 = 0.0
    count: Stepped[u32] = 0
    label: str = ""
    secret: Private[u16] = 0


class Note(Message):
    number: u32 = 0


class Meadow(Game[Steer, Spot]):
    things, messages = [Coin], [Note]

    def step(self, spot, steer, world):
        return Spot(spot.x + steer.dx, spot.y, spot.count + steer.fire)


def meadow(**members):
    return type("Meadow", (Meadow,), members)


def drift(self, world):
    for coin in world.all(Coin):
        coin.x += 1


def numbers(player):
    return [note.number for note in player.received(Note)]


def sprites(player):
    """The ids that a game would have sprites for. It raises on a double add or a stray removal."""
    ids = set()
    for event in player.events:
        match event:
            case events.ThingAdded(each) | events.PlayerJoined(each):
                assert each.id not in ids
                ids.add(each.id)
            case events.ThingRemoved(each) | events.PlayerLeft(each):
                ids.remove(each.id)
    return ids


def frames(server, seconds):
    for _ in range(round(seconds * 60)):
        server.advance(1 / 60)
        yield
