"""What Zeus's pages ask of a simulated cluster, and say about it."""

import json

from twisted.internet.defer import ensureDeferred

from netgame.status.zeus import ZeusStatus
from tests.games import Yard
from tests.rooms.arena import Arena


def test_only_the_map_makes_positions_flow(startCluster):
    cluster = startCluster(Yard)
    cluster.join("ada")
    zeus = cluster.zeus
    pages = ZeusStatus(zeus, dict.fromkeys(zeus.config.worlds, [])).pages()
    sent = []
    cluster.network.taps.append(lambda sender, receiver, kind, data: sent.append(data))

    def positionsFlow():
        sent.clear()
        cluster.advance(1)
        return any(data.startswith(b'{"type":"positions"') for data in sent)

    def namesOnTheMap():
        shards = json.loads(pages["/positions.json"]().body)
        return [each["name"] for shard in shards.values() for each in shard]

    for path in pages.keys() - {"/positions.json"}:
        assert pages[path]().code == 200
    assert not positionsFlow()

    assert namesOnTheMap() == []
    assert positionsFlow()
    assert namesOnTheMap() == ["ada"]

    cluster.advance(6)
    assert not positionsFlow()
    assert namesOnTheMap() == []


def test_a_transfer_that_a_failed_store_ends_has_the_time_at_which_it_did(startCluster):
    cluster = startCluster(Yard)
    cluster.advance(30)
    cluster.disk.failNextWrite()
    cluster.pause("alice")
    cluster.connect("ada")
    cluster.advance(1)
    ensureDeferred(cluster.operator.drain("bob")).addErrback(lambda _: None)
    cluster.advance(1)

    ended = [each.time for each in cluster.zeus.recentTransfers if each.why == "Zeus stopped being active"]
    assert ended and 30 < min(ended) < 33


def test_free_seats_are_those_of_listed_rooms_on_shards_that_take_players(startCluster):
    cluster = startCluster(Arena)
    cluster.join().createRoom("duel", private=True)
    cluster.join().createRoom("duel", private=False)
    cluster.advance(1)
    assert cluster.zeus.status().freeSeats == {"duel": 1}

    for shard in cluster.shards:
        ensureDeferred(cluster.operator.drain(shard))
    cluster.advance(1)
    assert cluster.zeus.status().freeSeats == {"duel": 0}
