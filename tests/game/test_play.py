"""What any game gets with no networking code."""

import math
import random

import pytest

from netgame import (
    GameClientFactory,
    GameClientProtocol,
    Location,
    Status,
    events,
)
from netgame.ex0 import Ex0, Move
from tests.games import Door, Monster, Spot, Steer, Yard


@pytest.fixture
def server(startServer):
    return startServer(Yard)


def own(player):
    return next(avatar.state for avatar in player.players if avatar.isMe)


def test_both_ends_climb_the_status_ladder(network, server):
    player, seen = server.connect(), {"client": [], "server": []}

    def note():
        seen["client"].append(player.status)
        seen["server"] += [door.status for door in server.factory.connections.open]

    network.checks.append(note)
    server.advance(1)

    assert list(dict.fromkeys(seen["server"])) == [Status.TCP_CONNECTED, *list(Status)[3:]]
    assert list(dict.fromkeys(seen["client"]))[-3:] == [1, 4, 5]


def test_a_move_shows_at_once_and_the_server_agrees(server):
    player = server.join(roundTrip=0.3)
    server.advance(1)

    player.setInput(Steer(dx=1))
    server.advance(0.11)
    assert player.state.x >= 2 and player.onServer.state.x == 0

    player.setInput(Steer())
    server.advance(1)
    assert player.onServer.state == player.state and player.corrections == 0


@pytest.mark.parametrize("tickRate", [10, 20, 60])
def test_others_glide_through_jitter_and_loss(startServer, tickRate):
    server = startServer(type("Quick", (Yard,), {"tickRate": tickRate}))
    runner, watcher = (server.join(roundTrip=0.1, jitter=0.01, loss=0.02) for _ in range(2))
    runner.setInput(Steer(dx=1))
    server.advance(5)

    places = []
    for _ in range(300):
        server.advance(0.01)
        places += [avatar.state.x for avatar in watcher.players if not avatar.isMe]

    speeds = sorted((b - a) * 100 / tickRate for a, b in zip(places, places[1:], strict=False))
    assert 0.9 < speeds[15] <= speeds[-15] < 1.1 and speeds[0] >= 0


def test_no_correction_in_five_minutes_on_a_bad_line(startServer):
    server, dice = startServer(Ex0), random.Random(4)
    player = server.join(roundTrip=0.15, jitter=0.03, loss=0.1)
    travelled = 0
    for _ in range(600):
        before = player.state
        player.setInput(Move(dice.randrange(-1, 8), dice.random() < 0.2, dice.uniform(0, math.tau)))
        server.advance(0.5)
        travelled += math.dist((before.x, before.y), (player.state.x, player.state.y))

    assert travelled > 5000
    assert (player.corrections, len(player.received(events.Spawned))) == (0, 1)


def test_a_shove_is_smoothed_on_screen(server):
    player = server.join(roundTrip=0.15)
    server.advance(1)

    player.onServer.state.x += 30
    shown = []
    for _ in range(120):
        server.advance(1 / 60)
        shown.append(own(player).x)

    assert shown[-1] == 30 and player.corrections == 1
    assert 0 < max(b - a for a, b in zip(shown, shown[1:], strict=False)) < 7


def test_a_teleport_is_not_smoothed(server):
    player, watcher = server.join(roundTrip=0.15), server.join()
    server.advance(1)
    player.onServer.teleport(500, 0)
    shown = set()
    for _ in range(100):
        server.advance(0.01)
        shown |= {own(player).x, *(avatar.state.x for avatar in watcher.players)}
    assert shown == {0, 500}


def test_a_closed_door_is_predicted(server):
    door = server.world.add(Door(10))
    player = server.join(roundTrip=0.15)
    server.advance(0.5)
    player.setInput(Steer(dx=1))
    server.advance(2)
    assert (player.state.x, player.corrections) == (9, 0)

    door.open = True
    server.advance(2)
    assert player.onServer.state.x > 30


def test_step_sees_the_other_players(startServer):
    class Solid(Yard):
        def step(self, spot, steer, world):
            blocked = any(abs(other.state.x - spot.x - steer.dx) < 1 for other in world.others)
            return spot if blocked else Spot(spot.x + steer.dx, 0)

    server = startServer(Solid)
    server.join().onServer.teleport(10, 0)
    player = server.join(roundTrip=0.15)
    server.advance(0.5)
    player.setInput(Steer(dx=1))
    server.advance(2)
    assert (player.onServer.state.x, player.corrections) == (9, 0)


@pytest.mark.parametrize("roundTrip", [0, 0.15, 0.4])
def test_a_rewound_world_is_what_the_player_saw(startServer, roundTrip):
    class Chase(Yard):
        def tick(self, world):
            for monster in world.all(Monster):
                monster.x += 1

    class Puncher(GameClientProtocol):
        saw = None

        def command(self):
            if self.things and self.things[0].x > 200 and self.saw is None:
                self.saw = self.things[0].x, max(avatar.state.x for avatar in self.players)
                return Steer(punch=True)
            return Steer()

    server = startServer(Chase)
    monster, runner = server.world.add(Monster(0)), server.join()
    runner.setInput(Steer(dx=1))
    player = server.join(roundTrip=roundTrip, protocol=Puncher)
    server.runUntil(lambda: server.world.game.punches)

    [past] = server.world.game.punches
    assert (past.things[monster.id].x, past.players[runner.onServer].x) == pytest.approx(player.saw, abs=0.1)


def test_a_private_field_of_a_state_goes_to_its_owner_alone(server):
    rich, nosy = server.join(), server.join()
    rich.onServer.state.gold, rich.onServer.state.hp = 500, 70
    server.advance(0.5)
    assert rich.state.gold == 500
    assert nosy.world.players[rich.me.id].state == Spot(0, 0, hp=70, gold=0)


def test_an_immobile_player_makes_no_moves(server):
    player = server.join(roundTrip=0.1)
    player.onServer.mobile = False
    server.advance(0.5)
    player.setInput(Steer(dx=1))
    server.advance(3)
    assert player.state.x == player.onServer.state.x == 0

    player.onServer.mobile = True
    server.advance(1)
    assert 15 <= player.onServer.state.x <= 21


def test_the_clock_stays_in_step_with_a_fast_crystal(server):
    player = server.connect()
    player.process.clockRate = 1.001
    server.advance(300)
    assert player.time == pytest.approx(server.factory.now(), abs=0.02)


@pytest.mark.long
def test_255_players_all_see_each_other(startServer):
    class Blind(GameClientProtocol):
        watchesOthers = False

    server = startServer(Yard, maxPlayers=255)
    for _ in range(254):
        server.connect(protocol=Blind)
    last = server.join()
    server.advance(0.4)
    assert len(last.players) == 255


def test_chat_and_leaving_reach_the_others(server):
    ann, ben = server.join("ann"), server.join("ben")
    ann.say("héllo\x1b[2J\n")
    server.advance(0.1)
    ann.leave()
    server.advance(0.1)
    assert [(line.player.name, line.text) for line in ben.received(events.ChatLine)] == [("ann", "héllo[2J")]
    assert [left.player.name for left in ben.received(events.PlayerLeft)] == ["ann"]


def test_a_local_connection_runs_the_same_exchange(server):
    client = GameClientFactory(server.process, Yard, "host")
    client.connect(server.factory)
    client.setInput(Steer(dy=1))
    server.advance(1.5)
    assert client.connection.status is Status.IN_GAME
    assert server.world.playing[0].state.y > 15 and client.connection.corrections == 0
    client.stop()


def test_a_lone_server_sends_players_within_its_world_only(server):
    player = server.join()
    player.onServer.sendTo(Location("world", 5, 6))
    player.onServer.sendTo(Location("moon"))
    server.advance(0.2)
    assert (player.state.x, player.state.y) == (5, 6)
    assert "no way to moon" in player.received(events.ChatLine)[0].text


def test_a_stall_of_the_server_does_not_fast_forward_the_game(startServer):
    ticks = []
    server = startServer(type("Counting", (Yard,), {"tick": lambda self, world: ticks.append(world.tick)}))
    player = server.join()
    player.setInput(Steer(dx=1))
    server.process.pause()
    server.advance(8)
    ticks.clear()

    server.process.resume()
    server.advance(0.001)
    assert 0 < len(ticks) <= 7 and player.onServer.state.x <= 20

    server.advance(2)
    assert player.state.x - 3 <= player.onServer.state.x >= 40


def test_a_rewound_world_holds_neither_the_viewer_nor_what_is_hidden_from_them(startServer):
    server = startServer(
        type("Dark", (Yard,), {"sees": lambda self, viewer, subject: isinstance(subject, Door)})
    )
    viewer, _ = server.join(), server.join()
    door, _ = server.world.add(Door(9)), server.world.add(Monster(9))
    server.advance(1)
    past = server.world.rewound(viewer.onServer)
    assert (past.players, past.things) == ({}, {door.id: door})


def test_chat_from_one_who_has_left_is_not_put_in_anothers_mouth(server):
    ann, listener = server.join("ann"), server.join()
    connection = ann.onServer.connection
    ann.leave()
    server.join("ben")
    connection.say("late")
    server.advance(0.1)
    assert listener.received(events.ChatLine) == [events.ChatLine(None, "ann: late")]


def test_a_tap_while_immobile_has_no_effect_later(server):
    player = server.join()
    player.onServer.mobile = False
    server.advance(0.5)
    player.setInput(Steer(punch=True))
    player.setInput(Steer())
    server.advance(0.5)
    player.onServer.mobile = True
    server.advance(0.5)
    assert server.world.game.punches == []
