"""Things that `step` adds, and presses that come late."""

from itertools import pairwise

import pytest

from netgame import Message, Thing, Unsent, events, f32, u32
from netgame.testing import Network, SimulatedServer

from .rink import BAD, CLEAN, ROCKET_SPEED, Ball, Car, Drive, Rink, Rocket, drawn, frames, rink, story, tap

pytestmark = pytest.mark.usefixtures("loggedErrors", "replays")


def test_a_rocket_appears_at_once_and_becomes_the_servers(startServer):
    server = startServer(Rink)
    ann = server.join(**CLEAN)
    server.advance(2)

    tap(ann, fire=True)
    seen = [drawn(ann, Rocket) for _ in frames(server, 0.5)]

    assert all(len(each) == 1 for each in seen) and len({each.key for [each] in seen}) == 1
    strides = [later.x - earlier.x for [earlier], [later] in pairwise(seen[1:])]
    assert strides == pytest.approx([ROCKET_SPEED] * len(strides), abs=0.01)
    [added], [real] = ann.received(events.ThingAdded), server.world.all(Rocket)
    assert ann.world.things[real.id] is added.thing and added.thing.id == seen[-1][0].id == real.id
    assert added.thing.owner is ann.me and ann.corrections == 0
    server.advance(2)
    assert story(ann) == ["+0", "-0"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.long
def test_on_a_bad_line_each_press_makes_one_rocket_with_one_life(seed):
    server = SimulatedServer(Network(seed), Rink)
    ann, ben = server.join(**BAD), server.join(**BAD)
    server.advance(2)

    for number in frames(server, 6):
        if number % 7 == 0 and number < 210:
            tap(ann, fire=True)
        for player in (ann, ben):
            places = sorted(each.x for each in drawn(player, Rocket))
            assert all(later - earlier > ROCKET_SPEED for earlier, later in pairwise(places))

    assert ann.onServer.state.shots == ann.state.shots == 30
    for player in (ann, ben):
        assert sorted(story(player)) == sorted(f"{sign}{number}" for sign in "+-" for number in range(30))


def test_a_rocket_that_the_server_never_made_goes_away(startServer):
    def step(self, car, drive, world):
        return car if car.shots else Rink.step(self, car, drive, world)

    server = startServer(rink(step=step))
    ann = server.join(**CLEAN)
    server.advance(2)

    ann.onServer.state.shots = 1
    tap(ann, fire=True)
    counts = [len(drawn(ann, Rocket)) for _ in frames(server, 0.4)]

    assert (counts[0], counts[-1], story(ann), server.world.things) == (1, 0, ["+0", "-0"], {})


def test_a_late_press_counts_once_and_keeps_its_rocket(startServer):
    moves = []
    server = startServer(rink(moved=lambda self, player, drive: moves.append(drive)))
    ann = server.join(**CLEAN)
    ann.setInput(Drive(dy=1))
    server.advance(2)
    before, tick, y = len(moves), server.world.tick, ann.onServer.state.y

    ann.process.conditions.loss = 1
    tap(ann, dy=1, fire=True)
    server.advance(0.06)
    ann.process.conditions.loss = 0
    server.advance(2)

    assert (ann.onServer.state.shots, story(ann)) == (1, ["+0", "-0"])
    assert ann.onServer.state.y - y == 3 * (server.world.tick - tick)
    assert sum(each.fire for each in moves) == 1 and len(moves) - before < server.world.tick - tick


def test_a_press_is_not_repeated_in_a_silence_and_the_car_stops(startServer, network):
    server = startServer(Rink)
    ann = server.join(**CLEAN)
    server.advance(1)
    tap(ann, dx=1, fire=True)
    server.runUntil(lambda: ann.state.shots)

    network.cut(ann.process, server.process)
    server.advance(1)
    state = ann.onServer.state
    server.advance(1)

    assert state.shots == 1 and ann.onServer.state == state and -200 + 85 < state.x < -200 + 100


def test_repeat_can_keep_a_held_button(startServer, network):
    server = startServer(rink(repeat=lambda self, drive: drive))
    ann = server.join(**CLEAN)
    ann.setInput(Drive(fire=True))
    server.runUntil(lambda: ann.onServer.state.shots)

    network.cut(ann.process, server.process)
    server.advance(0.3)

    assert ann.onServer.state.shots > 15


def test_pellets_of_one_tick_are_matched_in_their_order(startServer):
    def step(self, car, drive, world):
        for y in range(5) if drive.fire else ():
            world.add(Rocket(car.x, y))
        return car

    server = startServer(rink(step=step))
    ann = server.join(**CLEAN)
    server.advance(2)

    tap(ann, fire=True)
    seen = {(each.key, each.y) for _ in frames(server, 0.5) for each in drawn(ann, Rocket)}

    assert len(seen) == 5
    assert {each.id: each.y for each in drawn(ann, Rocket)} == {
        k: v.y for k, v in server.world.things.items()
    }


def test_what_simulate_adds_and_step_removes_is_predicted_too(startServer):
    def step(self, car, drive, world):
        for ball in world.all(Ball) if drive.kick else ():
            world.remove(ball)
        return Rink.step(self, car, drive, world)

    def simulate(self, world):
        for rocket in world.all(Rocket):
            if rocket.fuse == 30:
                world.add(Ball(rocket.x, 0))
        Rink.simulate(self, world)

    server = startServer(rink(step=step, simulate=simulate))
    ann, ben = server.join(**CLEAN), server.join(**CLEAN)
    server.advance(2)
    tap(ann, fire=True)
    server.runUntil(lambda: drawn(ben, Ball))
    assert server.world.all(Ball) == []
    server.advance(1)

    tap(ben, kick=True)
    server.advance(0.02)
    assert drawn(ben, Ball) == [] != server.world.all(Ball)
    server.advance(1)
    assert story(ann, Ball) == story(ben, Ball) == ["+0", "-0"] and ann.corrections == ben.corrections == 0


def test_simulate_knows_whose_a_rocket_is_on_every_client(startServer):
    server = startServer(Rink)
    ann, ben = server.join(**CLEAN), server.join(**CLEAN)
    tap(ann, fire=True)
    server.advance(0.5)

    assert [each.owner.id for each in ben.world.all(Rocket)] == [ann.me.id]


def test_lists_and_unsent_fields_are_rolled_back(startServer):
    class Snake(Thing, predicted=True):
        trail: list[f32]
        age: Unsent[int] = 0

    def step(self, car, drive, world):
        if drive.fire:
            world.add(Snake([]))
        car.x += drive.dx * 0.1
        return car

    def simulate(self, world):
        for snake in world.all(Snake):
            snake.age += 1
            snake.trail.append(snake.age / 3)
            del snake.trail[:-3]

    server = startServer(rink(things=[Snake], step=step, simulate=simulate))
    ann, ben = server.join(**CLEAN), server.join(**CLEAN)
    server.advance(1)
    tap(ann, fire=True)
    for number in frames(server, 2):
        ben.setInput(Drive(dx=number % 3 - 1))

    [mine], [real] = ann.world.all(Snake), server.world.all(Snake)
    assert mine.age - real.age == ann.world.tick + 1 - server.world.tick
    assert mine.trail[-1] == pytest.approx(mine.age / 3) and ann.corrections == 0


def test_a_message_finds_the_predicted_thing_that_it_names(startServer):
    class Look(Message):
        thing: u32

    server = startServer(rink(messages=[Look]))
    ann, found = server.join(**BAD), []
    ann.factory.listeners.append(
        lambda it: isinstance(it, Look) and found.append(it.thing in ann.world.things)
    )

    for _ in frames(server, 2, 10):
        server.world.send(Look(server.world.add(Ball(500, 0)).id))
    server.advance(1)

    assert found == [True] * 20


@pytest.mark.parametrize("isPredicted", [True, False])
def test_a_sound_plays_once_however_often_its_tick_is_replayed(startServer, isPredicted):
    runs = []

    def step(self, car, drive, world):
        if drive.fire and world is ann.world:
            runs.append(world.isReplay)
        return car

    server = startServer(rink(step=step, things=[], predictsOthers=isPredicted))
    ann = server.join(**CLEAN)
    server.advance(1)
    for number in frames(server, 1):
        ann.onServer.state.x += 1
        if number == 20:
            tap(ann, fire=True)

    assert runs[0] is False and all(runs[1:]) and len(runs) > 5


def outage(server, player, seconds):
    player.process.conditions.loss = 1
    yield from frames(server, seconds)
    player.process.conditions.loss = 0
    server.advance(2)


def test_each_of_several_late_presses_counts(startServer):
    server = startServer(Rink)
    ann = server.join(**CLEAN)
    server.advance(2)

    for number in outage(server, ann, 0.4):
        if number % 4 == 0:
            tap(ann, fire=True)

    assert ann.onServer.state.shots == ann.state.shots == 6


@pytest.mark.parametrize(("before", "during", "seconds"), [(True, range(99), 1.2), (False, range(3), 0.2)])
def test_a_kept_button_goes_down_once_through_an_outage(startServer, before, during, seconds):
    def step(self, car, drive, world):
        return Car(car.x, drive.fire, car.shots + (drive.fire and not car.y))

    server = startServer(rink(step=step, repeat=lambda self, drive: drive))
    ann = server.join(**CLEAN)
    ann.setInput(Drive(fire=before))
    server.advance(2)

    for number in outage(server, ann, seconds):
        ann.setInput(Drive(fire=number in during))

    assert ann.onServer.state.shots == 1


def test_a_new_things_id_fits_an_int(startServer):
    class Hook(Thing, predicted=True):
        rocket: int

    def step(self, car, drive, world):
        if drive.fire:
            world.add(Hook(world.add(Rocket(0, 0)).id))
        return car

    server = startServer(rink(step=step, things=[Hook, Rocket]))
    ann = server.join(**CLEAN)
    server.advance(1)
    tap(ann, fire=True)

    assert all(ann.world.all(Hook)[0].rocket == ann.world.all(Rocket)[0].id for _ in frames(server, 0.5))
