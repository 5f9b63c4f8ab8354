"""What may happen between the halves of a replay must end as it does when replays are whole."""

from itertools import pairwise

import pytest

from netgame import Message, NotPredicted, Thing, events, f32, u32

from .rink import CLEAN, RATE, SPEED, Ball, Drive, Post, Rink, Rocket, frames, rink, story

pytestmark = pytest.mark.usefixtures("loggedErrors", "replays")


def addZigzagger(world):
    """A bot that is never as guessed, so that every update is a rollback."""
    world.addBot("Bot", lambda player, world: Drive(dy=world.tick % 3 - 1))


@pytest.mark.parametrize("roundTrip", [0.7, 0.9])
def test_the_picture_is_steady_on_a_line_as_long_as_the_longest_replay(startServer, roundTrip):
    server = startServer(Rink)
    addZigzagger(server.world)
    ann = server.join(roundTrip=roundTrip)
    ann.setInput(Drive(dx=1))
    server.advance(3)

    seen = [ann.avatar.state.x for _ in frames(server, 0.5)]

    assert [later - earlier for earlier, later in pairwise(seen)] == pytest.approx([SPEED] * 29, abs=0.01)


class Launcher(Thing, predicted=True):
    due: u32 = 0


def test_a_thing_that_is_put_off_by_a_tick_stays_the_same_thing(startServer):
    def simulate(self, world):
        Rink.simulate(self, world)
        for launcher in world.all(Launcher):
            if launcher.due == world.tick:
                world.add(Rocket(0, 0, 20))

    server = startServer(rink(things=[Ball, Rocket, Launcher], simulate=simulate))
    launcher, ann = server.world.add(Launcher()), server.join(**CLEAN)
    server.advance(1)

    for notice in range(1, 16):
        launcher.due = server.world.tick + 30
        server.advance((30 - notice) / RATE)
        launcher.due += 1
        server.advance(1)

    assert story(ann) == [f"{sign}{number}" for number in range(15) for sign in "+-"]


class Moved(Message):
    y: f32


def test_a_message_finds_the_world_as_the_server_left_it(startServer):
    server = startServer(rink(messages=[Moved]))
    addZigzagger(server.world)
    ball, ann, seen = server.world.add(Ball(0, 500)), server.join(**CLEAN), []
    server.advance(1)
    ann.factory.connection.onMoved = lambda moved: seen.append(ann.world.all(Ball)[0].y - moved.y)

    for gap in range(1, 9):
        ball.y += 10
        server.world.send(Moved(ball.y))
        server.advance(gap / RATE)
    server.advance(1)

    assert seen == [0] * 8


@pytest.mark.parametrize("ticks", range(2))
def test_an_error_in_a_replay_is_reported_once(startServer, loggedErrors, ticks):
    def step(self, car, drive, world):
        if world.isReplay and world.mover is victim:
            world.add(Post(0, 0))
        return Rink.step(self, car, drive, world)

    victim, server = None, startServer(rink(step=step))
    addZigzagger(server.world)
    ann = server.join(**CLEAN)
    server.advance(1 + ticks / RATE)

    victim = ann.me
    server.advance(1)

    assert [type(each) for each in loggedErrors] == [NotPredicted]
    assert ann.received(events.Disconnected) == ann.events[-1:]
    loggedErrors.clear()


@pytest.mark.parametrize("ticks", range(2))
def test_a_new_life_is_drawn_from_where_it_began(startServer, ticks):
    server = startServer(Rink)
    addZigzagger(server.world)
    ann = server.join(**CLEAN)
    ann.setInput(Drive(dx=1))
    server.advance(1 + ticks / RATE)

    ann.onServer.teleport(5000, 0)
    seen = [ann.avatar.state.x for _ in frames(server, 0.5, 8 * RATE)]

    life = [x for x in seen if x >= 5000]
    assert life == seen[-len(life) :] and life[0] < 5000 + SPEED
    assert max(later - earlier for earlier, later in pairwise(life)) < 2 * SPEED
