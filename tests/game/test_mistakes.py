"""A game's mistakes, and hooks that do awkward things, cost as little as they can."""

import asyncio

import pytest

from netgame import (
    Game,
    GameServerProtocol,
    Message,
    PayloadError,
    RecordError,
    events,
)
from netgame.testing import SimulatedServer
from netgame.wire.record import Malformed
from tests.games import Letter, Spot, Steer, Yard


@pytest.fixture
def server(startServer):
    return startServer(Yard)


class Secret(Message):
    spots: list[Spot]


def test_a_field_out_of_range_is_named_and_costs_one_player(server, loggedErrors):
    victim, other = server.join(), server.join()
    victim.onServer.state.hp = -5
    server.advance(0.5)
    assert str(loggedErrors.pop()) == "Spot.hp: -5 is not between 0 and 255"
    assert (victim.inGame, other.inGame) == (False, True)


def test_an_error_in_an_async_hook_costs_one_player(startServer, loggedErrors):
    class Fragile(GameServerProtocol):
        async def chatReceived(self, text):
            raise KeyError(text)

    server = startServer(Yard, protocol=Fragile)
    victim, other = server.join(), server.join()
    victim.say("boom")
    server.advance(0.5)
    assert loggedErrors.pop().args == ("boom",)
    assert (victim.inGame, other.inGame) == (False, True)


def test_an_error_in_every_tick_neither_stops_the_game_nor_floods_the_log(startServer, loggedErrors):
    server = startServer(type("Broken", (Yard,), {"tick": lambda self, world: 1 / 0}))
    player = server.join()
    player.setInput(Steer(dx=1))
    server.advance(10)
    assert player.onServer.state.x > 190 and 0 < len(loggedErrors) < 15
    loggedErrors.clear()


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (type("Bare", (Game,), {}), r"Bare must subclass Game\[YourCommand, YourState\]"),
        (type("Fast", (Yard,), {"tickRate": 1000}), "Fast.tickRate must be a whole number from 1 to 120"),
        (type("Snake", (Yard,), {"tick_rate": 60}), "Snake.tick_rate would be ignored; name it tickRate"),
        (type("Typo", (Yard,), {"onLeter": Yard.onLetter}), "Typo.onLeter would never be called"),
        (type("Slow", (Yard,), {"tick": asyncio.sleep}), "Slow.tick cannot be async"),
        (
            type("Plain", (Yard,), {"readLevel": lambda self, data: data}),
            "Plain.readLevel needs @classmethod",
        ),
        (type("Leaky", (Yard,), {"messages": (Secret,)}), "Secret: a message is sent whole"),
        (Yard(), "give the class Yard, not an instance"),
        (type("Odd", (Yard,), {"things": (Spot,)}), "Odd.things must list at most 255 subclasses of Thing"),
    ],
)
def test_a_mistake_in_a_game_is_named(network, game, message):
    with pytest.raises(RecordError, match=message):
        SimulatedServer(network, game)


def test_data_that_a_store_would_refuse_is_refused_without_one_too(server):
    player = server.join().onServer
    player.data["seen"] = {"cellar"}
    with pytest.raises(PayloadError, match=r"player.data\['seen'\] is a set"):
        server.world.saveTogether(player)


def test_a_move_may_make_another_player_a_spectator(startServer):
    class Tag(Yard):
        def moved(self, player, steer):
            if steer.punch:
                for other in self.world.others:
                    other.joinTeam(None)

    server = startServer(Tag)
    tagger, tagged = server.join(), server.join(roundTrip=0.2)
    server.advance(1)
    tagger.setInput(Steer(punch=True))
    server.advance(1)
    assert tagged.inGame and tagged.state is None


def test_nothing_more_of_a_kicked_player_is_handled(startServer):
    class Strict(Yard):
        def onLetter(self, player, letter):
            self.letters.append(letter)
            player.kick("no letters")

    server = startServer(Strict)
    player = server.join()
    for _ in range(50):
        player.send(Letter("", []))
    server.advance(0.1)
    assert len(server.world.game.letters) == 1 and player.events[-1] == events.Disconnected(
        "no letters", False
    )


def test_a_failed_last_save_keeps_the_one_before(server, loggedErrors):
    player = server.join("ann")
    player.onServer.data["level"] = 3
    server.advance(11)
    player.onServer.data["netgame"] = 5
    player.leave()
    assert server.join("ann").onServer.data == {"level": 3}
    assert "is where the state is saved" in str(loggedErrors.pop())


def test_a_server_can_be_stopped_from_its_own_tick(server):
    server.world.game.tick = lambda world: server.factory.stop()
    server.advance(1)
    assert server.world.tick == 1


def test_an_error_in_spawn_leaves_no_team_without_a_state(startServer, loggedErrors):
    server = startServer(type("Teams", (Yard,), {"teams": ("a",), "spawn": lambda self, player: None}))
    player = server.join(team=None).onServer
    player.guard(player.joinTeam, 0)
    assert "is a return missing?" in str(loggedErrors.pop()) and player.team is None


def test_a_message_found_malformed_after_an_await_drops_its_sender(startServer, loggedErrors):
    class Doubting(Yard):
        async def onLetter(self, player, letter):
            await self.world.inThread(str.upper, letter.text)
            raise Malformed("no such addressee")

    server = startServer(Doubting)
    ann = server.join()
    ann.send(Letter("hi", []))
    server.advance(0.5)
    assert not server.world.players and not ann.inGame
    assert "no such addressee" in str(loggedErrors.pop())


def test_a_protocol_that_forwards_to_its_player_hears_the_connection_end(startServer):
    heard = []

    class Forwarding(GameServerProtocol):
        def __getattr__(self, name):
            return getattr(self.player, name)

        def connectionLost(self, reason):
            heard.append(self.name)

    server = startServer(Yard, Forwarding)
    server.join("ann").leave()
    server.advance(0.5)
    assert heard == ["ann"]
