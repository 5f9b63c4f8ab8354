"""What a player sees of a predicted ball and of the other players."""

from itertools import pairwise

import pytest

from netgame.testing import Network, SimulatedServer

from .rink import BAD, CLEAN, KICK, RATE, REACH, SPEED, Ball, Drive, Rink, drawn, frames, rink, tap

pytestmark = pytest.mark.usefixtures("loggedErrors", "replays")
SEEDS = range(5)


@pytest.mark.parametrize("predictsOthers", [True, False])
@pytest.mark.parametrize(("line", "seed"), [(CLEAN, 0), *((BAD, seed) for seed in SEEDS)])
def test_a_pushed_ball_moves_at_the_touch(line, seed, predictsOthers):
    server = SimulatedServer(Network(seed), rink(predictsOthers=predictsOthers))
    ball = server.world.add(Ball(-100, 0))
    ann = server.join(**line)
    server.advance(3)

    ann.setInput(Drive(dx=1))
    seen = [(ann.avatar.state.x, drawn(ann, Ball)[0].x) for _ in frames(server, 2, 4 * RATE)]

    touch = next(number for number, (car, _) in enumerate(seen) if car >= -100 - REACH)
    start = next(number for number, (_, x) in enumerate(seen) if x > -100)
    assert abs(start - touch) <= 4
    assert max(car + REACH - x for car, x in seen) <= SPEED
    assert ball.x > 100
    assert ann.corrections == 0 or line is BAD


@pytest.mark.parametrize(("line", "seed"), [(CLEAN, 0), *((BAD, seed) for seed in SEEDS)])
def test_a_ball_that_another_strikes_catches_up_at_under_twice_its_speed(line, seed):
    server = SimulatedServer(Network(seed), Rink)
    ball = server.world.add(Ball(-170, 0))
    ann, ben = server.join(**CLEAN), server.join(**line)
    server.advance(3)

    tap(ann, kick=True)
    server.runUntil(lambda: ball.vx)
    struckAt = server.world.tick
    seen = [((ben.time + ben.lead) * RATE - struckAt, drawn(ben, Ball)[0].x) for _ in frames(server, 1.5)]

    def truth(ticks):
        return -170 + KICK * (1 - 0.99 ** (ticks + 1)) / 0.01

    for (earlier, before), (later, after) in pairwise(seen):
        assert 0 <= after - before <= 2 * (truth(later) - truth(earlier))
    assert max(abs(x - truth(ticks)) for ticks, x in seen[RATE // 2 :]) < KICK


def test_a_bump_is_felt_at_once_by_both(startServer):
    server = startServer(Rink)
    ann, ben = server.join(**CLEAN), server.join(**CLEAN)
    ben.onServer.teleport(200, 0)
    server.advance(2)
    ann.setInput(Drive(dx=1))
    ben.setInput(Drive(dx=-1))
    server.advance(0.9)
    corrections = ann.corrections, ben.corrections

    gaps = [
        abs(one.state.x - other.state.x)
        for _ in frames(server, 1)
        for one, other in (ann.players, ben.players)
    ]

    assert min(gaps) == pytest.approx(REACH, abs=0.1) and gaps[0] > 2 * REACH
    assert (ann.corrections, ben.corrections) == corrections


def test_without_predictsOthers_the_others_are_drawn_behind(startServer):
    server = startServer(rink(predictsOthers=False))
    ann, ben = server.join(**CLEAN), server.join(**CLEAN)
    ben.setInput(Drive(dx=1))
    server.advance(3)

    [other] = [each for each in ann.players if not each.isMe]
    assert ben.avatar.state.x - other.state.x == pytest.approx(
        (ben.lead + ann.delay) * RATE * SPEED, abs=SPEED
    )
