"""A message is handed over once the client's world shows what the server did before sending it."""

import random

import pytest

from netgame import GameClientProtocol, Location, Message, events, u32
from netgame.testing import Network, SimulatedCluster, SimulatedServer

from .meadow import Coin, Meadow, Note, Steer, drift, meadow, numbers, sprites


class Census(Message):
    """What the server held when it sent this. Counts only rise."""

    number: u32
    things: dict[str, u32]
    players: dict[str, u32]
    gone: list[u32]


class Glimpse(Census, reliable=False):
    pass


class Checker(GameClientProtocol):
    def onCensus(self, census):
        things, players, crossers = self.world.things, self.world.players, self.factory.crossers
        faults = [id for id in census.gone if id in things]
        for id, count in census.things.items():
            # A lossy message has no place among the news, so a later removal may show already.
            if things[int(id)].count < count if int(id) in things else census.RELIABLE:
                faults.append(id)
        for id, count in census.players.items():
            player = players.get(int(id))
            if player.state.count < count if player and player.state else int(id) not in crossers:
                faults.append(id)
        self.factory.faults += faults

    onGlimpse = onCensus


class Churn(Meadow):
    messages = [Census, Glimpse]

    def start(self, world):
        self.gone = []

    def tick(self, world):
        for _ in range(world.random.choice([0, 0, 1, 5])):
            self.act(world, world.random)

    def act(self, world, dice):
        coins, choice = list(world.things.values()), dice.randrange(6)
        if choice == 0 and len(coins) < 30:
            world.add(Coin(label="x" * dice.choice([0, 400])))
        elif choice == 1 and len(coins) > 15:
            coin = dice.choice(coins)
            world.remove(coin)
            self.gone = [*self.gone[-5:], coin.id]
        elif choice == 2:
            for coin in dice.sample(coins, len(coins) // 2):
                coin.count += 1
        elif choice == 3:
            for player in world.playing:
                player.state.count += 1
        else:
            for player in world.playing:
                kind = Census if choice == 4 else Glimpse
                self.sent[player.name] = number = self.sent.get(player.name, 0) + (kind is Census)
                things = {str(each.id): each.count for each in coins if self.sees(player, each)}
                players = {str(each.id): each.state.count for each in world.playing}
                player.send(kind(number, things, players, self.gone))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("loss", [0, 0.15])
@pytest.mark.parametrize("hides", [False, True])
@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
@pytest.mark.long
def test_world_shows_what_came_before_each_message(loggedErrors, kind, hides, loss, seed):
    members = {"sent": {}} | (
        {"sees": lambda self, viewer, it: not isinstance(it, Coin) or it.id % 3} if hides else {}
    )
    server, dice, players = kind(Network(seed), type("Churn", (Churn,), members)), random.Random(seed), []
    everyone = set()
    for name in ("Ann", "Ben", "Cy"):
        player = server.connect(name, roundTrip=0.08, jitter=0.02, loss=loss, protocol=Checker)
        player.factory.faults, player.factory.crossers = [], everyone if kind is SimulatedCluster else ()
        server.runUntil(lambda player=player: player.state)
        players.append(player)
        everyone.add(player.me.id)
        server.advance(2)
    for _ in range(8):
        dice.choice(players).onServer.sendTo(Location(server.servers()[0].world.name, dice.choice([-99, 99])))
        server.advance(1.03)

    for player in players:
        got = [each.number for each in player.events if type(each) is Census]
        assert player.factory.faults == []
        assert len(got) > 20 and got == list(range(1, len(got) + 1)) and player.received(Glimpse)
        assert sprites(player) == {*player.world.things, *player.world.players} - {player.me.id}


def test_thing_is_there_for_a_message_before_its_removal_and_gone_for_one_after(startServer):
    found = []

    class Looker(GameClientProtocol):
        def onNote(self, note):
            found.append(note.number in self.world.things)

    server = startServer(Meadow)
    ann = server.join(protocol=Looker)
    ann.onServer.send(Note((coin := server.world.add(Coin())).id))
    server.world.remove(coin)
    ann.onServer.send(Note(coin.id))
    server.advance(1)

    assert found == [True, False]


def test_late_joiner_has_the_whole_world_before_a_welcome_and_can_play_meanwhile(startServer):
    had = []

    class Guest(GameClientProtocol):
        def onNote(self, note):
            had.append(len(self.world.things))

    server = startServer(meadow(joined=lambda self, player: player.send(Note())))
    for _ in range(3000):
        server.world.add(Coin(label="x" * 200))
    ann = server.join(protocol=Guest, roundTrip=0.2)
    ann.onServer.teleport(500, 0)
    server.runUntil(lambda: ann.state.x == 500)
    assert had == [] and len(ann.world.things) < 3000

    server.advance(10)
    assert had == [3000]


def test_drawn_message_waits_for_the_picture(startServer):
    class Boom(Message, drawn=True):
        pass

    seen = {}

    class Watcher(GameClientProtocol):
        def eventReceived(self, event):
            seen[type(event)] = len(self.things)

    server = startServer(meadow(messages=[Note, Boom]))
    rocket = server.world.add(Coin())
    ann = server.join(protocol=Watcher, roundTrip=0.1)
    server.advance(2)
    server.world.remove(rocket)
    server.world.send(Boom())
    server.world.send(Note())
    server.runUntil(lambda: Note in seen)
    assert seen[Note] == 1 and Boom not in seen

    server.runUntil(lambda: not ann.things)
    server.advance(0.002)
    assert seen[Boom] == 0


def test_slow_ticking_game_answers_between_ticks(startServer):
    def onNote(self, player, note):
        self.world.add(Coin())
        player.send(note)

    server = startServer(meadow(tickRate=1, onNote=onNote))
    ann = server.join()
    for number in range(1, 6):
        ann.send(Note(number))
        server.advance(0.07)
        assert (numbers(ann)[-1], len(ann.world.things)) == (number, number)


@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
def test_last_message_comes_before_a_kick(network, kind):
    server = kind(network, Meadow)
    ann = server.join(roundTrip=0.1)
    ann.onServer.send(Note(ann.onServer.world.add(Coin()).id))
    ann.onServer.kick("bye")
    server.advance(1)

    assert [type(each) for each in ann.events[-3:]] == [events.ThingAdded, Note, events.Disconnected]


@pytest.mark.parametrize("delay", [step * 0.004 for step in range(25)])
def test_messages_count_once_when_the_client_leaves_during_a_crossing(startCluster, delay):
    got = []
    cluster = startCluster(meadow(onNote=lambda self, player, note: got.append(note.number)))
    ann = cluster.join()
    for name in ("alice", "bob"):
        cluster.processes[name].conditions.latency = 0.003
    ann.onServer.sendTo(Location("overworld", 50))
    cluster.advance(delay)
    ann.send(Note(1))
    ann.send(Note(2))
    ann.leave()
    cluster.advance(1)

    assert got == [1, 2] and [len(each.world.players) for each in cluster.servers()] == [0, 0]


@pytest.mark.parametrize("isRefused", [False, True])
def test_cluster_message_reaches_a_switching_player_once(startCluster, isRefused):
    cluster = startCluster(Meadow, {"max_players": 2})
    ann, ben = cluster.join(), cluster.join()
    if isRefused:
        ben.onServer.sendTo(Location("overworld", 50))
        cluster.advance(1)
        cluster.join().onServer.sendTo(Location("overworld", 50))
        cluster.advance(1)
    for name in ("alice", "bob"):
        cluster.processes[name].conditions.latency = 0.005
    world = ben.onServer.world
    ann.onServer.sendTo(Location("overworld", 50))
    for number in range(100):
        world.sendToCluster(Note(number))
        cluster.advance(0.003)
    cluster.advance(1)

    assert numbers(ann) == numbers(ben) == list(range(100))
    assert cluster.ownerOf(ann) == ("alice" if isRefused else "bob")


@pytest.mark.parametrize("fault", ["reset", "proxy", "shard"])
def test_events_keep_sprites_right_through_a_fault(startCluster, fault):
    cluster = startCluster(meadow(start=lambda self, world: [world.add(Coin()) for _ in range(3)]))
    ann, ben = cluster.join(), cluster.join()
    cluster.advance(1)
    before = sprites(ann)
    if fault == "reset":
        cluster.network.reset(ann.process, "gate")
    else:
        cluster.kill(name := "gate" if fault == "proxy" else "alice")
        cluster.start(name)
    ben.leave()
    cluster.advance(20)

    assert len(before) == 4 and ann.inGame
    assert sprites(ann) == set(ann.onServer.world.things) and len(sprites(ann)) == 3


def test_press_during_a_slow_frame_is_one_shot_and_a_held_key_holds(startServer):
    server = startServer(Meadow)
    ann = server.join()
    ann.setInput(Steer(1))
    server.advance(2)
    start = ann.onServer.state.x

    ann.setInput(Steer(1, fire=True))
    ann.process.pause()
    server.advance(0.3)
    ann.process.resume()
    server.advance(0)
    ann.setInput(Steer(1))
    server.advance(0.7)

    assert (ann.onServer.state.count, ann.onServer.state.x - start) == (1, 20)


def test_step_sees_the_same_tick_on_both_ends(startServer):
    def step(self, spot, steer, world):
        spot.count = world.tick
        return spot

    server = startServer(meadow(step=step))
    ann = server.join(roundTrip=0.15, jitter=0.05, loss=0.1)
    server.advance(5)

    assert ann.corrections == 0 and ann.state.count > 100


@pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])
@pytest.mark.parametrize(("coins", "messageBytes"), [(80, 0), (0, 70_000)])
def test_messages_get_through_a_line_that_drops_part_of_every_update(network, kind, coins, messageBytes):
    class Parcel(Message):
        contents: bytes

    def tick(self, world):
        drift(self, world)
        world.send(Parcel(bytes(messageBytes)))

    server = kind(network, meadow(messages=[Parcel], tick=tick))
    for _ in range(coins):
        server.servers()[0].world.add(Coin(label="x" * 900))
    ann = server.join(roundTrip=0.002, udp=False)
    server.advance(3)

    assert len(ann.received(Parcel)) > 40


def test_removal_waits_behind_a_message_that_waits_for_things(startServer):
    found = []

    class Looker(GameClientProtocol):
        def onNote(self, note):
            found.append(note.number in {*self.world.things, *self.world.players})

    server = startServer(Meadow)
    ann, ben = server.join(protocol=Looker, roundTrip=0.2), server.join()
    coin = [server.world.add(Coin(label="x" * 900)) for _ in range(90)][-1]
    ann.onServer.send(Note(coin.id))
    ann.onServer.send(Note(ben.me.id))
    server.advance(0.06)
    server.world.remove(coin)
    ben.leave()
    server.advance(2)

    assert found == [True, True] and sprites(ann) == set(server.world.things)


@pytest.mark.parametrize("delay", [0.05, 0.07, 0.09, 0.11])
def test_last_message_outlives_a_new_login(startCluster, delay):
    got = []
    cluster = startCluster(meadow(onNote=lambda self, player, note: got.append(note.number)))
    ann = cluster.join("Ann")
    for name in ("alice", "bob"):
        cluster.processes[name].conditions.latency = 0.005
    ann.onServer.sendTo(Location("overworld", 50))
    cluster.advance(delay)
    ann.send(Note(1))
    ann.leave()
    cluster.join("Ann")

    assert got == [1]


def test_giving_up_at_a_broken_connection_ends_the_retries(startServer, network):
    class Quitter(GameClientProtocol):
        def onDisconnected(self, event):
            self.giveUp("enough")

    server = startServer(Meadow)
    ann = server.join(protocol=Quitter)
    network.reset(ann.process, server.process)
    server.advance(5)

    assert [each.retrying for each in ann.received(events.Disconnected)] == [True, False] and not ann.inGame
