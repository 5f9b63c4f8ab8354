"""What is saved, when, and what the game is told."""

import gc
import tracemalloc
from collections import Counter

import pytest
from twisted.internet.defer import Deferred, gatherResults, succeed

from netgame import PayloadError, SaveUnknown, events

from .conftest import ONE_SHARD
from .scenes import Play, do, problemOf, storedWorld, worldOf

MEBIBYTE = 2**20


def outcomes(deferred, results):
    return deferred.addErrback(lambda failure: failure.type).addCallback(results.append)


@pytest.mark.parametrize(
    ("whose", "key", "value", "words"),
    [
        ("player", "seen", {"cellar"}, "player.data['seen'] is a set"),
        ("player", "name", ["\ud800"], "player.data['name'][0] is text or a number"),
        ("player", "netgame", 1, "player.data['netgame'] is where the state is saved"),
        ("player", "map", "x" * MEBIBYTE, "its largest key is 'map'; the limit is 1048576"),
        ("world", "owners", {1: "Ann"}, "world.data['owners'] has the key 1"),
        ("world", "map", "x" * 16 * MEBIBYTE, "its largest key is 'map'; the limit is 16777216"),
    ],
    ids=range(6),
)
def test_data_that_cannot_be_stored_undoes_the_hook_that_saves_it(
    start, loggedErrors, whose, key, value, words
):
    scene = start(Play)
    world, ann, ben = worldOf(scene), scene.join("Ann"), scene.join("Ben")
    world.data["gold"] = 5

    def trade(player):
        ben.onServer.data["gold"] = world.data.pop("gold")
        (world if whose == "world" else player).data[key] = value
        world.saveTogether(player, ben.onServer, world)

    do(scene, ann, trade)

    assert isinstance(error := loggedErrors.pop(), PayloadError) and words in str(error)
    assert (world.data, ben.onServer.data, ben.inGame, problemOf(scene)) == ({"gold": 5}, {}, True, None)


@pytest.mark.parametrize("whose", ["player", "world"])
def test_autosave_reports_bad_data_until_it_is_mended(start, loggedErrors, whose):
    scene = start(Play)
    ann = scene.join("Ann")
    data = (worldOf(scene) if whose == "world" else ann.onServer).data

    data.update(gold=5, seen={1})
    scene.advance(35)
    assert f"cannot be saved: {whose}.data['seen'] is a set" in problemOf(scene)
    assert isinstance(loggedErrors.pop(), PayloadError)
    data["seen"] = [1]
    scene.advance(10)

    assert problemOf(scene) is None and not ann.received(events.Disconnected)
    assert (storedWorld(scene) if whose == "world" else scene.stored(ann)).data == {"gold": 5, "seen": [1]}


def test_player_whose_data_cannot_be_stored_stays_at_the_border_with_it(startCluster, raised):
    cluster = startCluster(Play)
    ann = cluster.join("Ann")
    ann.onServer.data.update(gold=5, seen={1})

    ann.onServer.teleport(5, 0)
    cluster.advance(4)
    assert (raised(), cluster.ownerOf(ann)) == ({PayloadError}, "alice")
    assert ann.received(events.TransferRejected)[0].reason == "SAVE_FAILED"
    assert cluster.zeus.status().servers[0].problem.startswith("Ann cannot be saved")
    del ann.onServer.data["seen"]
    cluster.advance(8)
    ann.onServer.teleport(5, 0)
    cluster.advance(4)

    assert (cluster.ownerOf(ann), ann.onServer.data) == ("bob", {"gold": 5})
    assert cluster.zeus.status().servers[0].problem is None


def test_largest_data_allowed_is_saved_together_and_loaded_again(start):
    scene, results = start(Play), []
    world, players = worldOf(scene), [scene.join(f"p{number}") for number in range(6)]
    world.data["map"] = "w" * (16 * MEBIBYTE - 20)
    for each in players:
        each.onServer.data["map"] = "p" * (MEBIBYTE - 200)

    outcomes(world.saveTogether(world, *world.playing), results)
    scene.advance(1)
    scene.update(Play)

    assert results == [True] and len(worldOf(scene).data["map"]) == 16 * MEBIBYTE - 20
    assert len(scene.join("p5").onServer.data["map"]) == MEBIBYTE - 200


def test_only_players_and_their_world_can_be_saved_together(startServer):
    server = startServer(Play)
    server.join()

    with pytest.raises(TypeError, match=r"takes this world, its players and things .*, not \[<Player"):
        server.world.saveTogether(server.world.playing)


def test_start_may_save_the_world(start):
    results = []

    class Seeded(Play):
        def start(self, world):
            world.data["seed"] = 7
            outcomes(world.saveTogether(world), results)

    scene = start(Seeded)
    scene.advance(0.1)

    assert (results, storedWorld(scene).data) == ([True], {"seed": 7})


def test_autosave_is_spread_over_its_period_and_misses_nobody(start):
    saves = []

    class Timed(Play):
        tickRate = 2

        def saving(self, subject):
            saves.append((int(self.world.time), subject))

    scene = start(Timed)
    for _ in range(16):
        scene.connect()
    scene.advance(3)
    saves.clear()

    scene.advance(10)

    assert len({subject for _, subject in saves}) == len(saves) == 17
    assert max(Counter(second for second, _ in saves).values()) <= 3


@pytest.fixture
def cluster(startCluster):
    return startCluster(Play, ONE_SHARD)


def test_every_result_that_a_game_waits_for_comes_when_zeus_returns(cluster):
    world, ann, results = worldOf(cluster), cluster.join("Ann"), []
    cluster.kill("zeus")
    held = world.saveTogether(ann.onServer)
    outcomes(succeed(None).addCallback(lambda _: world.saveTogether(ann.onServer)), results)

    for _ in range(5000):
        outcomes(world.saveTogether(ann.onServer, world), results)
    outcomes(held, results)
    cluster.start("zeus")
    cluster.advance(3)

    assert results == [True] * 5002


def test_oldest_results_are_unknown_when_too_many_are_waited_for(cluster, monkeypatch):
    monkeypatch.setattr("netgame.cluster.link.shard.outbox.MAX_WAITERS", 100)
    world, results = worldOf(cluster), []
    cluster.kill("zeus")
    cluster.advance(0.1)

    for _ in range(500):
        outcomes(world.saveTogether(world), results)
    assert 300 < len(results) <= 400
    cluster.start("zeus")
    cluster.advance(3)

    assert set(results[:300]) == {SaveUnknown} and results[400:] == [True] * 100


def test_waiting_saves_take_memory_by_the_data_and_not_by_the_trades(cluster):
    world, players = worldOf(cluster), [cluster.join().onServer for _ in range(6)]
    for each in players:
        each.data["map"] = "x" * 1000
    cluster.kill("zeus")
    cluster.advance(0.1)

    def memoryAfter(trades):
        for number in range(trades):
            world.data["trades"] = number
            world.saveTogether(players[number % 6], world)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    few, many = memoryAfter(200), memoryAfter(3000)
    tracemalloc.stop()

    assert many - few < 50_000


def test_link_that_keeps_failing_does_not_pile_up_saves(cluster, monkeypatch):
    monkeypatch.setattr("netgame.cluster.link.shard.outbox.WINDOW_BYTES", 1)
    world, sent = worldOf(cluster), set()
    cluster.disk.writeSeconds = 60
    cluster.network.taps.append(lambda _, __, ___, data: b'"save_player_data"' in data and sent.add(data))

    for number in range(20):
        world.data["trades"] = number
        world.saveTogether(world)
        cluster.reset("alice", "zeus")
        cluster.advance(0.5)

    assert len(sent) == 1


def test_player_whose_hooks_await_their_saves_plays_on_while_zeus_is_down(cluster):
    ann, results = cluster.join("Ann"), []
    cluster.kill("zeus")

    async def trade(player):
        results.extend(await gatherResults([player.world.saveTogether(player)]))

    for _ in range(100):
        do(cluster, ann, trade)
    cluster.start("zeus")
    cluster.advance(3)

    assert ann.inGame and results == [True] * 100


def test_player_with_too_many_other_hooks_waiting_is_disconnected(cluster):
    ann = cluster.join("Ann")

    for _ in range(65):
        assert ann.inGame
        do(cluster, ann, lambda player: Deferred())

    assert ann.events[-1] == events.Disconnected("too many requests are waiting", False)


def test_save_that_is_unanswered_at_the_stop_is_unknown(cluster):
    world, ann, results = worldOf(cluster), cluster.join("Ann"), []
    cluster.disk.writeSeconds = 8
    ann.onServer.data["paid"] = True
    outcomes(world.saveTogether(ann.onServer), results)
    world.saveTogether(world)

    cluster.stop("alice")
    cluster.advance(15)

    assert (results, cluster.stored(ann).data) == ([SaveUnknown], {"paid": True})


def test_save_that_never_left_the_shard_is_false_at_the_stop(cluster):
    world, results = worldOf(cluster), []
    cluster.kill("zeus")
    cluster.advance(0.1)

    outcomes(world.saveTogether(world), results)
    cluster.stop("alice")

    assert results == [False]


@pytest.mark.parametrize(
    ("lost", "withWorld", "outcome"),
    [
        ("player_data_saved", False, SaveUnknown),
        ("player_data_saved", True, True),
        ("save_player_data", True, False),
    ],
)
def test_save_whose_player_has_moved_on_behind_a_cut_is_never_wrongly_false(
    startCluster, lost, withWorld, outcome
):
    spare = {"address": "127.0.0.1:25102", "region": {"world": "overworld"}}
    cluster = startCluster(Play, ONE_SHARD | {"shards": ONE_SHARD["shards"] | {"spare": spare}})
    world, ann, results = worldOf(cluster), cluster.join("Ann"), []

    def cutAtIt(sender, receiver, channel, data):
        if lost.encode() in data:
            cluster.network.taps.remove(cutAtIt)
            cluster.cut("alice", "zeus")
            cluster.reset("alice", "zeus")

    cluster.network.taps.append(cutAtIt)
    ann.onServer.data["paid"] = True
    outcomes(world.saveTogether(ann.onServer, *[world] * withWorld), results)
    cluster.advance(1)
    again = cluster.join("Ann")
    cluster.heal()
    cluster.advance(5)

    assert (results, "paid" in again.onServer.data) == ([outcome], outcome is not False)
