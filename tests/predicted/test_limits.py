"""A client that cannot keep up, and a line that is too long or stops."""

from itertools import pairwise

import pytest

from netgame import events

from .rink import CLEAN, RATE, SPEED, Ball, Drive, Rink, drawn, frames, rink


def counting(startServer, network):
    """A server, and a client's game whose ticks are counted and take `seconds` each."""

    class Slow(Rink):
        seconds, ticks = 0.0, 0

        def simulate(self, world):
            Slow.ticks += 1
            network.now += Slow.seconds
            super().simulate(world)

    server = startServer(Rink)
    server.world.addBot("Bot", lambda player, world: Drive(dy=world.tick % 3 - 1))  # Never as guessed.
    return server, Slow


@pytest.mark.parametrize("seconds", [0.002, 0.006, 0.05])
def test_a_slow_client_predicts_less_says_so_and_recovers(startServer, network, seconds):
    server, Slow = counting(startServer, network)
    ann = server.join(game=Slow, **CLEAN)
    ann.setInput(Drive(dx=1))
    server.advance(1)
    assert ann.inputDelay == 0

    Slow.seconds = seconds
    started = network.now + 2
    server.runUntil(lambda: network.now > started)
    ticks, x = Slow.ticks, ann.avatar.state.x
    server.runUntil(lambda: network.now > started + 5)
    took = network.now - started

    assert (Slow.ticks - ticks) * seconds < 0.6 * took
    assert ann.avatar.state.x - x == pytest.approx(SPEED * RATE * took, rel=0.05)
    [limited] = ann.received(events.PredictionLimited)
    assert "too slow" in limited.reason and 0 < ann.inputDelay < 0.4
    Slow.seconds = 0
    server.advance(8)
    assert len(ann.received(events.PredictionRestored)) == 1 and ann.inputDelay == 0


@pytest.mark.parametrize(("seconds", "isSplit"), [(0.00001, False), (0.0001, True)])
def test_a_costly_replay_is_shared_between_two_frames(startServer, network, seconds, isSplit):
    server, Slow = counting(startServer, network)
    Slow.seconds = seconds
    server.join(game=Slow, **CLEAN)
    server.advance(3)

    counts = [Slow.ticks for _ in frames(server, 1, 4 * RATE)]

    most = max(after - before for before, after in pairwise(counts))
    assert 5 <= most <= 8 if isSplit else most >= 10


def test_a_line_that_is_too_long_bounds_the_replay(startServer, network):
    server, Slow = counting(startServer, network)
    ann = server.join(game=Slow, roundTrip=0.9)
    server.advance(3)

    ticks = Slow.ticks
    server.advance(1)

    assert Slow.ticks - ticks <= RATE * (0.75 * RATE + 1)
    assert ["round trip" in each.reason for each in ann.received(events.PredictionLimited)] == [True]


def test_in_an_outage_the_picture_stops_and_then_catches_up(startServer, network):
    server = startServer(
        rink(simulate=lambda self, world: [setattr(it, "x", it.x + 1) for it in world.all(Ball)])
    )
    ball = server.world.add(Ball(0, 0))
    ann = server.join(**CLEAN)
    server.advance(1)

    network.cut(ann.process, server.process)
    seen = [drawn(ann, Ball)[0].x for _ in frames(server, 3)]
    network.heal()
    server.advance(1)

    assert 0.5 * RATE < seen[-1] - seen[0] < 0.75 * RATE
    assert drawn(ann, Ball)[0].x - ball.x == pytest.approx(ann.lead * RATE, abs=1.5)


def test_the_lead_grows_while_moves_come_late(startServer):
    server = startServer(Rink)
    ann, ben = server.join(**CLEAN), server.join(roundTrip=0.15, loss=0.2)
    server.advance(10)

    assert ann.lead == pytest.approx(0.075 + 0.01 - 0.5 / RATE, abs=0.001)
    assert 0.02 < ben.lead - ann.lead < 0.07


def test_a_limit_ends_with_the_connection_and_for_a_spectator(startServer, network):
    server = startServer(rink(teams=["red"]))
    ann, ben = server.join(roundTrip=0.9), server.join(roundTrip=0.9)
    server.advance(3)

    ann.joinTeam(None)
    network.reset(ben.process, server.process)
    server.advance(2)

    assert len(ann.received(events.PredictionRestored)) == len(ben.received(events.PredictionRestored)) == 1
