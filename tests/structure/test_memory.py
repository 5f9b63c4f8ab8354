"""A player who has left is freed by reference counting, with Python's collector off."""

import gc
import time
from weakref import ref

import pytest

from netgame import Client, GameServerProtocol, Host, Location, Status, Thing, f32
from netgame.ex0 import Ex0
from tests.games import Letter, Monster, Steer, Yard
from tests.strict import StrictClient


class Busy(Yard):
    def sees(self, viewer, subject):
        return True

    def introduce(self, viewer, player):
        viewer.send(Letter(player.name, []))

    async def onLetter(self, player, letter):
        player.data["letters"] = [letter.text]
        await self.world.saveTogether(player)


@pytest.fixture(autouse=True)
def noCollector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def watch(server):
    """Weak references to all that the servers and proxies keep for the players who are connected now."""
    kept = [each for one in server.servers() for each in one.simulation.roster.values()]
    kept += [part for each in kept for part in (each.player, each.connection, each.viewer, each.hooks)]
    for front in [*server.servers(), *getattr(server, "proxies", {}).values()]:
        kept += [part for each in front.connections.open for part in (each, each.handler, each.channel)]
    return [ref(each) for each in kept]


def alive(references):
    return [each() for each in references if each() is not None]


@pytest.mark.parametrize("start", ["startServer", "startCluster"])
@pytest.mark.parametrize("how", ["leave", "kick", "crash"])
def test_departed_player_is_freed(request, start, how):
    server = request.getfixturevalue(start)(Busy)
    ann = server.join("ann")
    references = watch(server)
    server.join("ben")
    ann.onServer.world.add(Monster(1))
    ann.setInput(Steer(dy=1))
    ann.send(Letter("hello", []))
    ann.say("hello")
    server.advance(3)

    {"leave": ann.leave, "kick": lambda: ann.onServer.kick("bye"), "crash": ann.process.kill}[how]()
    server.advance(1)

    assert len(references) >= 8 and alive(references) == []


@pytest.mark.parametrize("start", ["startServer", "startCluster"])
def test_departed_original_client_is_freed(request, start):
    server = request.getfixturevalue(start)(Ex0)
    client = StrictClient(server).play()
    references = watch(server)
    StrictClient(server, "other").play()
    server.advance(3)

    client.leave()
    server.advance(1)

    assert len(references) >= 8 and alive(references) == []


def test_old_shard_frees_a_player_who_has_crossed(startCluster):
    cluster = startCluster(Busy)
    ann = cluster.join()
    old = [
        ref(ann.onServer),
        ref(ann.onServer.connection),
        *map(ref, cluster.shards["alice"].connections.open),
    ]

    ann.onServer.sendTo(Location("overworld", 50, 0))
    cluster.advance(1)

    assert (cluster.ownerOf(ann), alive(old)) == ("bob", [])


def test_game_can_still_use_a_departed_player_whom_it_keeps(startServer):
    class Counting(GameServerProtocol):
        def playerJoined(self):
            self.visits = 7

    server = startServer(Yard, Counting)
    ann = server.join(ip="10.1.2.3")
    player = ann.onServer
    player.teleport(3, 4)
    ann.leave()
    server.advance(1)

    player.send(Letter("late", []))
    player.tell("late")
    player.kick("again")
    connection = player.connection

    assert (player.location, player.stateAt(server.world.time).x) == (Location("world", 3, 4), 3)
    assert (connection.host, connection.visits, connection.player) == ("10.1.2.3", 7, player)
    assert (connection.status, player.guard(max, 1, 2)) == (Status.DISCONNECTED, 2)


class Pebble(Thing):
    x: f32 = 0.0


class Owning(Yard):
    things = (Pebble,)

    def joined(self, player):
        self.world.add(Pebble(), owner=player)


def test_the_collector_frees_a_closed_clients_world_with_its_own_things():
    with Host(Owning) as host, Client(Owning, host.server) as client:
        deadline = time.monotonic() + 10
        while not (client.inGame and client.world.things) and time.monotonic() < deadline:
            client.poll()
        assert [each.owner for each in client.world.things.values()] == [client.me]
        references = [ref(host.world), ref(client.world)]

    del host, client
    gc.collect()

    assert alive(references) == []
