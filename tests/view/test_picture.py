"""What is drawn, what the server takes to have been drawn, and worlds that are large, faulty or slow."""

import pytest

from netgame import GameClientProtocol, Private, Thing, events, f32, playerId
from netgame.testing import SimulatedCluster, SimulatedServer

from .meadow import Coin, Meadow, Steer, frames, meadow


def test_rocket_is_drawn_up_to_the_wall(startServer):
    def tick(self, world):
        for rocket in world.all(Coin):
            rocket.x += 40
            if rocket.x >= 800:
                world.remove(rocket)

    server = startServer(meadow(tick=tick))
    ann = server.join(roundTrip=0.1)
    server.advance(3)
    server.world.add(Coin())

    assert 785 < max(thing.x for _ in frames(server, 2) for thing in ann.things) <= 800


@pytest.mark.parametrize("loss", [0, 0.3])
def test_teleported_thing_is_never_drawn_on_the_way(startServer, loss):
    server = startServer(Meadow)
    ball, ann, drawn = server.world.add(Coin()), server.join(roundTrip=0.1, loss=loss), set()
    for x in (100, 0, 200, 100):
        for _ in range(4):
            ball.teleport(x, 0)
        drawn |= {thing.x for _ in frames(server, 0.6) for thing in ann.things}

    assert drawn == {0, 100, 200}


@pytest.mark.parametrize("hides", [False, True])
def test_rewound_lists_what_the_screen_held(startServer, hides):
    screens, pasts = {}, {}

    def tick(self, world):
        for coin in world.all(Coin):
            coin.x += 10
            if coin.x > 100:
                world.remove(coin)
        if world.tick % 3 == 0:
            world.add(Coin())

    def sees(self, viewer, subject):
        return (self.world.tick // 4 + subject.id) % 3 > 0

    def moved(self, player, steer):
        if player.name == "Ann":
            past = self.world.rewound(player)
            pasts[round((past.time + player.viewLag) * 20)] = {
                *past.things,
                *(each.id for each in past.players),
            }

    class Screen(GameClientProtocol):
        def tick(self):
            screens[self.world.tick] = {each.id for each in self.things + self.players} - {self.me.id}

    server = startServer(meadow(tick=tick, moved=moved, **({"sees": sees} if hides else {})))
    server.join("Ann", roundTrip=0.1, protocol=Screen)
    server.advance(2)
    start = server.world.tick
    server.join("Ben")
    server.advance(3)

    ticks = range(start, server.world.tick - 2)
    assert [pasts[tick] for tick in ticks] == [screens[tick] for tick in ticks]
    assert len({frozenset(screens[tick]) for tick in ticks}) > 15


def test_rewound_gives_a_newer_thing_its_first_state(startServer):
    server = startServer(Meadow)
    ann = server.join(roundTrip=0.2)
    server.advance(2)
    coin = server.world.add(Coin(5))
    coin.x = 5
    past = server.world.rewound(ann.onServer).things

    assert (list(past), past[coin.id].x, past[coin.id].id) == ([], 5, coin.id)
    with pytest.raises(KeyError):
        past[coin.id + 1]


class Queue(Thing):
    x: f32 = 0.0
    waiting: list[playerId] = []
    note: str = ""
    takings: Private[f32] = 0.0


class Array:
    def __eq__(self, other):
        raise ValueError("the truth of an array is ambiguous")


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda queue, player: queue.waiting.append(player), "Queue.waiting"),
        (lambda queue, player: setattr(queue, "waiting", None), "Queue.waiting"),
        (lambda queue, player: setattr(queue, "waiting", Array()), "Queue.waiting"),
        (lambda queue, player: setattr(queue, "note", "x" * 2000), "Queue.note"),
        (lambda queue, player: setattr(queue, "takings", None), "Queue.takings"),
        (lambda queue, player: setattr(queue, "note", lambda: 0), "Queue.note"),
    ],
)
def test_bad_value_is_logged_once_and_costs_nothing_else(startServer, loggedErrors, spoil, named):
    server = startServer(meadow(things=[Queue]))
    ann, queue = server.join(), server.world.add(Queue())
    spoil(queue, ann.onServer)
    queue.x = 3
    server.advance(3)

    assert len(loggedErrors) == 1 and named in str(loggedErrors.pop())
    assert not ann.stalled and ann.world.things[queue.id] == Queue(3)


@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
def test_large_world_loads_nearest_first_on_a_slow_line(network, kind):
    server = kind(network, Meadow)
    world = server.servers()[0].world
    for number in reversed(range(6000)):
        world.add(Coin(-100, number, label="x" * 900))
    ann = server.join(roundTrip=0.15, loss=0.03)
    stream = next(end for end in network.streams if end.process is ann.process)
    for _ in range(3):
        stream.pauseProducing()
        server.advance(3)
        stream.resumeProducing()
        server.advance(0.2)
    assert 0 < len(ann.world.things) < 2000

    server.runUntil(lambda: len(ann.world.things) == 6000, 60)
    assert [each.thing.y for each in ann.received(events.ThingAdded)] == list(range(6000))
    assert ann.received(events.Disconnected) == []


def test_burst_of_changes_throws_nobody_out(startServer):
    server = startServer(Meadow)
    ann = server.join(roundTrip=0.1)
    coins = [server.world.add(Coin(label="x" * 900)) for _ in range(3000)]
    server.advance(0.3)
    for coin in coins[::2]:
        coin.count = 1
    for coin in coins[1::4]:
        server.world.remove(coin)
    server.advance(8)

    assert ann.world.things == server.world.things and ann.received(events.Disconnected) == []


@pytest.mark.parametrize("seconds", [0.03, 0.06, 0.3])
def test_slow_server_gives_the_updates_that_it_can_and_takes_joins(startServer, network, seconds):
    class Counter(GameClientProtocol):
        updates = 0

        def updated(self):
            self.updates += 1

    def tick(self, world):
        network.now += seconds

    server = startServer(meadow(tick=tick))
    ann = server.join(protocol=Counter)
    ann.setInput(Steer(1))
    server.advance(4)
    updates, x, start = ann.updates, ann.onServer.state.x, network.now
    server.advance(10)
    took = network.now - start

    assert (ann.updates - updates) / took >= 0.95 * min(20, 1 / seconds)
    assert (ann.onServer.state.x - x) / took >= 18.5


def test_last_value_of_a_removed_thing_obeys_sees(startServer):
    server = startServer(meadow(sees=lambda self, viewer, subject: getattr(subject, "x", 0) < 100))
    coin, ann = server.world.add(Coin()), server.join()
    server.advance(1)
    coin.x, coin.label = 5000, "secret"
    server.world.remove(coin)
    server.advance(1)

    assert [each.thing for each in ann.received(events.ThingRemoved)] == [Coin()]
