"""The end of a client's connection, and the next one."""

import gc
import weakref

import pytest
from twisted.internet.defer import Deferred

from netgame import GameClientFactory, GameClientProtocol, SetupError, events
from netgame.client.connection import OutgoingConnection
from netgame.client.session import ClientSession
from netgame.ex0 import Ex0, Ex0Bot
from netgame.testing import Network, SimulatedCluster
from tests.games import Letter, Yard


def returnTimes(seed, count):
    """When each client of a restarted proxy opens its next connection."""
    cluster, opened = SimulatedCluster(Network(seed), Yard, {"max_players": count}), []

    class Timed(GameClientProtocol):
        def connectionMade(self):
            opened.append(cluster.network.now)

    players = [cluster.connect(protocol=Timed) for _ in range(count)]
    cluster.runUntil(lambda: all(player.inGame for player in players))
    killedAt = cluster.network.now
    cluster.kill("gate")
    cluster.start("gate")
    cluster.runUntil(lambda: all(len(player.received(events.Entered)) == 2 for player in players))
    return [time - killedAt for time in opened[count : 2 * count]]


def test_clients_of_a_restarted_proxy_come_back_spread_out():
    times = returnTimes(seed=1, count=30)

    assert times[0] >= 0.25 and times[-1] <= 1.3
    assert max(sum(start <= time < start + 0.1 for time in times) for start in times) <= 10


def test_a_seed_repeats_the_times_at_which_clients_come_back():
    assert returnTimes(seed=1, count=3) == returnTimes(seed=1, count=3) != returnTimes(seed=2, count=3)


def test_client_stops_trying_after_90_seconds(startServer):
    server = startServer(Yard)
    ann = server.join()

    server.kill()
    server.advance(89)
    assert ann.events[-1].retrying
    server.advance(6)

    assert not ann.events[-1].retrying


@pytest.mark.parametrize(("game", "protocol", "version"), [(Yard, None, 3), (Ex0, Ex0Bot, 3), (Ex0, None, 1)])
def test_an_ended_session_is_freed_without_the_garbage_collector(startServer, game, protocol, version):
    def sessions():
        return sum(issubclass(type(each), (ClientSession, OutgoingConnection)) for each in gc.get_objects())

    server = startServer(game)
    ann = server.join(protocol=protocol, version=version)
    server.advance(1)
    first = weakref.ref(ann.factory.connection)
    gc.collect()
    gc.disable()
    try:
        before = sessions()
        server.kill()
        server.advance(5)
        server.start()
        server.runUntil(lambda: ann.inGame)

        assert first() is None and sessions() == before
    finally:
        gc.enable()


def test_giving_up_while_dialling_never_joins(startServer):
    server = startServer(Yard)
    ann = server.connect(roundTrip=0.2, patient=True)

    ann.giveUp("changed my mind")
    server.advance(5)

    assert ann.events == [events.Disconnected("changed my mind", False)]
    assert not server.world.players


@pytest.mark.parametrize("isAsync", [False, True])
def test_an_error_in_a_handler_ends_the_connection_for_good(startServer, monkeypatch, isAsync):
    pause, failures = Deferred(), []

    def fail(self, letter):
        raise KeyError(letter.text)

    async def failLater(self, letter):
        await pause
        fail(self, letter)

    class Faulty(GameClientProtocol):
        onLetter = failLater if isAsync else fail

    monkeypatch.setattr(GameClientFactory, "crashed", lambda self, failure: failures.append(failure))
    server = startServer(Yard)
    ann = server.join(protocol=Faulty)
    server.world.send(Letter("oops", []))
    server.advance(1)
    pause.callback(None)
    server.advance(5)

    assert [failure.type for failure in failures] == [KeyError]
    assert ann.events[-1] == events.Disconnected("error in the game: 'oops'", False)


def test_an_unknown_version_is_refused_at_once(startServer):
    with pytest.raises(SetupError, match="no version 7"):
        startServer(Yard).connect(version=7)
