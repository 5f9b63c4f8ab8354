"""Finding what is near, and telling each client of that alone."""

import random
from math import dist, inf, nan

import pytest

from netgame import Player, RecordError, SetupError, Thing, events
from tests.large.steppe import (
    RADIUS,
    Rock,
    Shout,
    Spot,
    Steppe,
    Stride,
    Wall,
    Weather,
    Wolf,
    join,
    names,
    places,
    steppe,
    watch,
)


@pytest.mark.parametrize("radius", [None, RADIUS])
def test_near_and_all_agree_with_a_scan_whatever_has_changed(startServer, loggedErrors, radius):
    dice, checked = random.Random(1), []

    def point():
        return dice.uniform(-300, 300), dice.uniform(-300, 300)

    def check(world):
        (x, y), reach, kind = (
            point(),
            dice.choice([0, 30, 200, inf]),
            dice.choice([Thing, Rock, Player, object]),
        )
        everything = [(each.state, each) for each in world.playing] + [(e, e) for e in world.things.values()]
        found = [
            (dist((at.x, at.y), (x, y)), each.id, each) for at, each in everything if isinstance(each, kind)
        ]
        assert world.near(x, y, reach, kind) == [each for far, _, each in sorted(found) if far <= reach]
        assert [e.id for e in world.all(Wall)] == [id for id, e in world.things.items() if type(e) is Wall]
        checked.append(True)

    def tick(self, world):
        for _ in range(10 if world.playing else 0):
            thing, player = dice.choice([*world.things.values(), None]), dice.choice(world.playing)
            match dice.randrange(7):
                case 0 | 1:
                    world.add(dice.choice([Rock, Wall])(*point()))
                case 2 if thing:
                    world.remove(thing)
                case 3 if thing:
                    thing.x, thing.y = point()
                case 4:
                    player.state.x, player.state.y = point()
                case 5:
                    player.state = Spot(*point())
                case 6:
                    player.teleport(*point())
            check(world)
        if dice.random() < 0.3:
            raise ZeroDivisionError

    server = startServer(steppe(viewRadius=radius, tick=tick, moved=lambda self, *_: check(self.world)))
    for name in "Ann", "Ben", "Cy":
        server.join(name).setInput(Stride(9, -9))
    server.advance(5)

    assert {type(each) for each in loggedErrors} == {ZeroDivisionError} and len(checked) > 1000
    loggedErrors.clear()


def test_near_takes_a_height_and_refuses_nonsense(startServer):
    class Bird(Thing):
        x: float
        z: float

    world = startServer(steppe(things=[Bird, Weather])).world
    low, high = world.add(Bird(1, 0)), world.add(Bird(0, 500))
    world.add(Weather())

    assert (world.near(0, 0, 5), world.near(0, 0, 5, z=0), world.near(0, 0, 5, z=498)) == (
        [high, low],
        [low],
        [high],
    )
    for arguments in (nan, 0, 1), (0, 0, -1), (0, 0, nan):
        with pytest.raises(ValueError, match="radius"):
            world.near(*arguments)


def test_step_finds_the_others_on_both_ends_and_never_its_mover(startServer):
    def step(self, spot, stride, world):
        return spot if world.near(spot.x + stride.dx, spot.y, 5, Player) else Spot(spot.x + stride.dx, spot.y)

    server = startServer(steppe(step=step))
    ann, _ = join(server, "Ann", -20, 0, roundTrip=0.1), join(server, "Ben", 0, 0)
    before = ann.corrections

    ann.setInput(Stride(1))
    server.advance(2)

    assert (ann.state.x, ann.corrections) == (-6, before)


def test_client_has_all_within_the_radius_and_nothing_beyond_twice_that(startServer):
    server, dice = startServer(Steppe), random.Random(2)
    world = server.world
    for _ in range(300):
        at = dice.uniform(-400, 400), dice.uniform(-400, 400)
        world.add(Wolf(*at, dice.uniform(-9, 9), dice.uniform(-9, 9)) if dice.random() < 0.2 else Rock(*at))
    players = [join(server, str(number), dice.uniform(-200, 200), 0) for number in range(5)]
    server.advance(0.025)

    for _ in range(100):
        dice.choice(players).setInput(Stride(dice.randint(-15, 15), dice.randint(-15, 15)))
        world.remove(dice.choice(list(world.things.values())))
        world.add(Rock(dice.uniform(-400, 400), dice.uniform(-400, 400)))
        dice.choice(world.all(Rock)).teleport(dice.uniform(-400, 400), 0)
        server.advance(0.05)
        for player in players:
            own, known = player.onServer.state, {*player.world.things, *player.world.players}
            assert {each.id for each in world.near(own.x, own.y, RADIUS)} <= known
            assert known <= {each.id for each in world.near(own.x, own.y, 2 * RADIUS)}
            for id, thing in player.world.things.items():
                assert (thing.x, thing.y) == pytest.approx((world.things[id].x, world.things[id].y), abs=1e-3)


@pytest.mark.parametrize("distance", range(100, 200, 7))
def test_nothing_flickers_at_the_edge_of_sight(startServer, distance):
    server = startServer(Steppe)
    ann, ben = join(server, "Ann", 0, 0), join(server, "Ben", distance, 0)
    server.world.add(Rock(-distance, 0))
    server.advance(0.1)
    seen = len(ann.events)

    for turn in range(20):
        ann.setInput(Stride(-2 if turn % 2 else 2))
        ben.setInput(Stride(2 if turn % 2 else -2))
        server.advance(0.2)

    assert len(ann.events[seen:]) == len({type(each) for each in ann.events[seen:]}) <= 2


def test_roster_pings_and_news_of_players_cover_only_those_in_sight(startServer):
    server = startServer(Steppe)
    ann, ben = join(server, "Ann", 1000, 0), join(server, "Ben", 1050, 0, roundTrip=0.1)
    seen = len(ann.events)

    far = join(server, "Far", -1000, 0)
    far.onServer.name = "Farther"
    far.say("anybody?")
    server.advance(6)
    far.leave()
    server.advance(1)

    assert names(ann) == ["Ann", "Ben"] and ann.events[seen:] == []
    assert ann.world.players[ben.me.id].latency == pytest.approx(0.1, abs=0.01)


def test_thing_with_no_place_is_told_to_everyone(startServer):
    server = startServer(Steppe)
    weather = server.world.add(Weather())
    ann = join(server, "Ann", 5000, 0)

    weather.rain = True
    server.advance(0.5)

    assert list(ann.world.things.values()) == [Weather(True)]


def test_sees_is_asked_only_of_what_is_near(startServer):
    asked = set()

    def sees(self, viewer, subject):
        asked.add(subject.id)
        return subject.x > 0 if isinstance(subject, Thing) else subject.state.x > 0

    server = startServer(steppe(sees=sees))
    shown, hidden, _ = (server.world.add(Rock(x, 0)) for x in (10, -10, 900))
    ann, ben = join(server, "Ann", 0, 0), join(server, "Ben", -5, 0)

    assert (places(ann), names(ann)) == ([(10, 0)], ["Ann"])
    assert asked == {shown.id, hidden.id, ann.me.id, ben.me.id}
    ben.onServer.teleport(5, 0)
    server.advance(0.2)
    assert names(ann) == ["Ann", "Ben"]


def test_things_at_rest_are_not_looked_at_but_those_with_a_list_are(startServer):
    compared = []

    class Stone(Thing):
        x: float

        def __eq__(self, other):
            compared.append(self)
            return self.x == other.x

    server = startServer(steppe(things=[Stone, Rock]))
    stone, rock = server.world.add(Stone(1)), server.world.add(Rock(2, 0))
    ann = join(server, "Ann", 0, 0)
    marks = rock.marks
    compared.clear()
    server.advance(1)
    assert not compared

    stone.x = 3
    marks.append(7)
    server.advance(0.2)
    assert (ann.world.all(Stone)[0].x, ann.world.all(Rock)[0].marks) == (3, [7])


def test_message_about_a_new_thing_reaches_those_who_see_it_after_the_thing(startServer):
    def onShout(self, player, shout):
        rock = self.world.add(Rock(shout.number, 0))
        self.world.send(Shout(rock.id), about=rock)

    server = startServer(steppe(onShout=onShout))
    ann, ben = join(server, "Ann", 0, 0), join(server, "Ben", 1000, 0)

    ann.send(Shout(990))
    server.advance(0.3)

    assert not ann.received(Shout)
    assert [type(each) for each in ben.events[-2:]] == [events.ThingAdded, Shout]


def test_spectator_sees_from_the_viewpoint_that_the_game_sets(startServer, loggedErrors):
    server = startServer(steppe(teams=["red"]))
    wolf = server.world.add(Wolf(500, 0, dx=20))
    for x in 0, -900, 1500:
        server.world.add(Rock(x, 50))
    eye = server.join("Eye", team=None)
    server.advance(0.2)
    assert places(eye, Rock) == [(0, 50)]

    eye.onServer.viewpoint = (-900, 0)
    server.advance(0.2)
    assert places(eye, Rock) == [(-900, 50)]

    eye.onServer.viewpoint = wolf
    server.runUntil(lambda: wolf.x > 1500)
    assert places(eye, Rock) == [(1500, 50)] and len(eye.world.all(Wolf)) == 1

    eye.onServer.viewpoint = "north"
    server.advance(0.2)
    assert "a viewpoint is" in str(loggedErrors.pop())
    loggedErrors.clear()


def test_dense_world_streams_in_as_the_player_walks(startServer):
    server = startServer(Steppe)
    for x in range(0, 600, 4):
        for y in range(-150, 150, 4):
            server.world.add(Wall(x, y + 2))
    ann = join(server, "Ann", 0, 0, roundTrip=0.1, loss=0.05)

    ann.setInput(Stride(5))
    server.advance(4)
    ann.setInput(Stride(0))
    watch(server, 1)

    x = ann.onServer.state.x
    assert {each.id for each in server.world.near(x, 0, RADIUS, Wall)} <= ann.world.things.keys()
    assert ann.world.things.keys() <= {each.id for each in server.world.near(x, 0, 2 * RADIUS, Wall)}


def test_radius_raises_the_limit_on_things(startServer):
    small, large = startServer(steppe(viewRadius=None)).world, startServer(Steppe).world
    for world in small, large:
        for x in range(20_000):
            world.add(Wall(x, 0))

    large.add(Wall(0, 0))
    with pytest.raises(ValueError, match="at most 20000 things"):
        small.add(Wall(0, 0))


class Cloud(Thing, crosses=True):
    size: float


@pytest.mark.parametrize(
    ("members", "cure"),
    [
        ({"viewRadius": 0}, "above 0"),
        ({"viewRadius": "300"}, "above 0"),
        ({"viewRadius": inf}, "above 0"),
        ({"things": [Cloud]}, "fields x and y"),
        ({"mail": [Shout]}, "subclasses of Mail"),
    ],
)
def test_mistaken_declaration_is_refused_at_the_start(startServer, members, cure):
    with pytest.raises((RecordError, SetupError), match=cure):
        startServer(steppe(**members))


def test_player_who_jumps_out_of_range_and_leaves_in_one_tick_is_gone(startServer):
    def onShout(self, player, shout):
        player.teleport(1000, 0)
        self.world.tell("bye", player)
        player.kick("off you go")

    server = startServer(steppe(onShout=onShout))
    ann, ben = join(server, "Ann", 0, 0), join(server, "Ben", 10, 0)

    ben.send(Shout())
    server.advance(0.3)

    assert names(ann) == ["Ann"]
