"""A record that has a `__len__` is false while it is empty, and must not be taken for None."""

from netgame import Game, Mail, Message, Record, Thing, f32
from tests.games import Steer


def countItems(record):
    return len(record.items)


class Bag(Record):
    x: f32 = -5.0
    y: f32 = 0.0
    items: list[str] = []
    __len__ = countItems


class Chest(Thing, saved=True):
    x: f32 = -5.0
    items: list[str] = []
    __len__ = countItems


class Stock(Message):
    items: list[str] = []
    __len__ = countItems


class Gift(Mail, durable=True):
    item: str


class Store(Game[Steer, Bag]):
    things, messages, mail, viewRadius = [Chest], [Stock], [Gift], 100

    def step(self, bag, steer, world):
        return bag

    def onGift(self, target, gift):
        pass

    def mailReturned(self, sender, gift, reason):
        sender.items.append(gift.item)


def test_empty_thing_is_loaded(startServer):
    server = startServer(Store)
    chest = server.world.add(Chest())

    server.update(Store)

    assert list(server.world.things) == [chest.id]


def test_mail_returns_to_an_empty_sender(startServer):
    server = startServer(Store)
    chest = server.world.add(Chest())

    server.world.guard(server.world.post, "nobody", Gift("sword"), sender=chest)
    server.advance(1)

    assert chest.items == ["sword"]


def test_change_to_an_empty_state_leaves_its_past_alone(startServer):
    server = startServer(Store)
    player = server.join().onServer
    player.mobile, player.state = False, Bag(-6)
    server.advance(0.2)
    then = server.world.time
    server.advance(0.2)

    player.state.x = -7

    assert player.stateAt(then).x == -6


def test_empty_message_reaches_a_player_across_a_border(startCluster):
    cluster = startCluster(Store)
    ann, ben = cluster.join("ann"), cluster.join("ben")
    ben.onServer.teleport(5, 0)
    cluster.advance(2)

    ann.onServer.world.find(ben.onServer.id).send(Stock())
    cluster.advance(1)

    assert ben.received(Stock) == [Stock()]
