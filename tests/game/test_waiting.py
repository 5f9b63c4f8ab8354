"""A hook that waits for a thread, and clients that wait for a frozen server."""

import asyncio
import threading
import time

import pytest

from netgame import Client, Host, events
from tests.games import Letter, Steer, Yard
from tests.processes import NETGAME, freePort, waitFor
from tests.rooms.arena import Arena, share


class Postal(Yard):
    async def onLetter(self, player, letter):
        shouted = await self.world.inThread(str.upper, letter.text)
        echoed = await self.world.inThread(asyncio.run, asyncio.sleep(0.001, shouted))
        try:
            await self.world.inThread(int, echoed, base=2)
        except ValueError:
            player.send(Letter(echoed, []))


def hasAnswer(client):
    return Letter("HI", []) in client.poll()


@pytest.mark.parametrize("fixture", ["startServer", "startCluster"])
def test_thread_answers_in_a_simulation(request, fixture):
    scene = request.getfixturevalue(fixture)(Postal)
    ann = scene.join()

    ann.send(Letter("hi", []))
    scene.advance(0.1)

    assert ann.received(Letter) == [Letter("HI", [])]


def test_thread_answers_under_netgame_serve(processes):
    port = freePort()
    processes.start(*NETGAME, "serve", "tests.game.test_waiting:Postal", "--port", port)

    with Client(Postal, f"127.0.0.1:{port}") as client:
        client.send(Letter("hi", []))
        assert waitFor(lambda: hasAnswer(client))


def test_host_plays_on_while_eight_threads_block_and_the_rest_wait():
    gate, started, results = threading.Event(), [], []

    def block(number):
        started.append(number)
        return gate.wait(30) and number

    with Host(Postal) as host, Client(Postal, host.server) as client:
        for number in range(20):
            host.world.inThread(block, number).addCallback(results.append)
        waitFor(lambda: client.avatar and len(started) >= 8, client)
        assert (len(started), results) == (8, [])
        gate.set()
        client.send(Letter("hi", []))
        waitFor(lambda: hasAnswer(client))
        waitFor(lambda: len(results) == 20, client)

    assert sorted(results) == list(range(20))


def test_thread_of_an_undone_hook_never_starts(startServer, loggedErrors):
    calls = []
    server = startServer(Yard)
    player = server.join().onServer

    player.guard(lambda: (server.world.inThread(calls.append, "charged"), 1 / 0))
    server.advance(1)

    assert calls == [] and isinstance(loggedErrors.pop(), ZeroDivisionError)


def test_too_many_waiting_calls_are_refused(startServer):
    world = startServer(Yard).world
    for _ in range(8 + 4096):
        world.inThread(time.time)

    with pytest.raises(RuntimeError, match="4096 calls of inThread are waiting"):
        world.inThread(time.time)


def test_rooms_and_menus_share_their_servers_threads(startServer):
    server = startServer(Arena)
    inRoom, inMenu = server.join("ann"), server.join("ben")
    room = share(server, inRoom)
    for _ in range(8 + 4096):
        room.inThread(time.time)

    for world in (server.world, inMenu.onServer.world):
        with pytest.raises(RuntimeError, match="4096 calls of inThread are waiting"):
            world.inThread(time.time)


def test_awaiting_an_asyncio_future_names_the_cure(startServer, loggedErrors):
    loop = asyncio.new_event_loop()

    async def wait():
        await loop.create_future()

    startServer(Yard).join().onServer.guard(wait)
    loop.close()

    assert "world.inThread(asyncio.run" in str(loggedErrors.pop())


@pytest.mark.parametrize(("tickRate", "udp"), [(20, True), (120, True), (120, False)])
def test_guests_stay_through_a_long_freeze_of_their_server(startServer, tickRate, udp):
    server = startServer(type("Quick", (Yard,), {"tickRate": tickRate}))
    ann = server.join(roundTrip=0.08, udp=udp)
    player = ann.onServer
    ann.setInput(Steer(dx=1))

    server.process.pause()
    server.advance(50)
    assert ann.stalled
    server.process.resume()
    server.advance(3)
    before = player.state.x
    server.advance(2)

    assert not ann.received(events.Disconnected) and ann.onServer is player
    assert player.state.x - before == pytest.approx(2 * tickRate, rel=0.1)
    assert len(server.factory.connections.open) == 1


def test_client_gives_up_a_server_that_stays_frozen(startServer):
    server = startServer(Yard)
    ann = server.join()

    server.process.pause()
    server.advance(58)
    assert ann.inGame
    server.advance(5)

    assert ann.events[-1] == events.Disconnected("the server has gone silent", True)


@pytest.mark.parametrize("isServerReachable", [False, True])
def test_client_does_not_wait_longer_on_a_dead_connection(startServer, isServerReachable):
    server = startServer(Yard)
    ann = server.join(udp=False)

    if isServerReachable:
        [stream] = [end for end in server.network.streams if end.process is ann.process]
        stream.pauseProducing()
    else:
        server.network.cut(ann.process, server.process)
    server.advance(11.5)

    assert ann.received(events.Disconnected) == [events.Disconnected("the server has gone silent", True)]
