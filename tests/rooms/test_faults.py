"""Faults at awkward moments, each of which once broke a promise of rooms."""

import pytest
from twisted.internet.defer import Deferred

from netgame import RefusalCode
from netgame.cluster.link.shard import outbox
from netgame.cluster.reports import Durations
from netgame.testing import Audit
from netgame.util.location import Location
from netgame.util.payload import SaveData

from .arena import Arena, Town, ask, do, joinAll, listed, names, party, refusals, share
from .conftest import APART
from .test_cluster import apart, hostOf


@pytest.fixture
def start(startCluster):
    def start(game=Arena, config=APART):
        cluster = startCluster(game, config)
        Audit(cluster)
        return cluster

    return start


def at(cluster, words, fault):
    """Call `fault` with the sender's and receiver's names, just before the next line with those words."""

    def tap(sender, receiver, kind, line):
        if words in line and not done:
            done.append(line)
            fault(sender.name, receiver.name)

    done = []
    cluster.network.taps.append(tap)


def test_party_goes_whole_with_one_who_follows_another_party_into_its_room(start):
    cluster = start(Town)
    ann, ben, cat, dan = joinAll(cluster, "ann ben cat dan")
    party(cluster, ann, ben), party(cluster, cat, dan)
    do(cluster, ann, lambda player: player.world.openRoom("match", player))
    ben.leaveRoom()
    cluster.advance(1)

    do(cluster, ben, lambda player: player.world.openRoom("match", [player, cat.onServer]))
    cluster.advance(1)

    assert names(cluster.rooms[ann.room.code].playing) == ["ann", "ben", "cat", "dan"]


def test_search_is_not_tried_again_without_one_who_has_joined_the_party_since(start):
    cluster = start(Town)
    ann, ben, cat = joinAll(cluster, "ann ben cat")
    room = share(cluster, cat, kind="match").room
    party(cluster, ann)
    cluster.cut("zeus", hostOf(cluster, room.code))
    room.lock()
    ann.quickMatch("match")
    cluster.advance(1)

    party(cluster, ann, ben)
    cluster.heal()
    cluster.advance(6)

    assert (ann.room, ben.room, refusals(ann)) == (None, None, [RefusalCode.ROOM_LOCKED])


def test_room_of_a_shard_that_is_stopping_is_not_listed_while_its_saves_wait(start):
    cluster = start(Town)
    ann, ben = joinAll(cluster, "ann ben")
    shard = hostOf(cluster, share(cluster, ann).room.code)
    cluster.disk.writeSeconds = 3

    cluster.terminate(shard)
    cluster.advance(0.1)

    assert cluster.rooms == {} and listed(cluster, ben) == []


def test_search_ends_for_one_whose_seat_went_while_the_link_was_down(start):
    cluster = start()
    ann, ben = apart(cluster, "ann", "ben")
    party(cluster, ann, ben)
    at(cluster, b'"reserve_seats"', lambda *_: cluster.pause(cluster.ownerOf(ben)))
    at(cluster, b'"state":"taken"', lambda *pair: (cluster.cut(*pair), cluster.reset(*pair)))
    cluster.shards[other := cluster.ownerOf(ben)].simulation.loop.load = 0.5
    cluster.advance(3)
    ann.createRoom("match")
    cluster.runUntil(lambda: ann.room)

    ann.onServer.kick("out")
    cluster.advance(1)
    cluster.heal()
    cluster.advance(2)
    cluster.resume(other)
    ann = cluster.join("ann")
    cluster.advance(10)

    assert not ann.searching and ask(cluster, ann, "joinRoom", ben.room.code) == ben.room.code


def test_search_ends_though_a_later_request_was_refused_for_it(start):
    cluster = start(Town)
    ann = cluster.join("ann")
    cluster.cut("zeus", "bob"), cluster.cut("zeus", "carol")
    ann.createRoom("duel")
    cluster.advance(1)
    at(cluster, b'"player_here"', cluster.cut)
    ann = cluster.join("ann")
    ann.quickMatch("duel")
    cluster.advance(0.5)
    cluster.heal("zeus", "alice")

    cluster.advance(8)

    assert RefusalCode.ROOM_LOST in refusals(ann) and not ann.searching


def test_save_that_outgrows_one_message_does_not_overtake_its_rooms_last(monkeypatch):
    monkeypatch.setattr(outbox, "MAX_SAVE_BYTES", 3 * outbox.ENVELOPE_BYTES + 100)
    sent, refused, results = [], [], []
    box = outbox.Outbox(lambda: 0.0, Durations(), lambda leases, why: refused.extend(leases))
    box.attach(sent.append)
    chain = outbox.SaveChain(lambda: None)
    ann, ben, cat, dan = (outbox.WriteLease(name, 1) for name in ("ann", "ben", "cat", "dan"))

    for lease in (ann, ben, cat, dan):
        group = {lease: SaveData(Location("overworld")), chain: SaveData()}
        box.add(group, Deferred().addCallback(results.append))

    assert (len(sent), results, set(refused)) == (1, [False] * 3, {ben, cat, dan, chain})


def test_request_that_is_lost_with_its_shard_is_answered(start):
    cluster = start()
    ann = cluster.join("ann")
    cluster.pause(owner := cluster.ownerOf(ann))
    ann.createRoom("duel")
    cluster.advance(0.2)

    cluster.kill(owner)
    cluster.advance(16)

    assert refusals(ann) == [RefusalCode.INTERRUPTED] and ann.inMenu and not ann.searching


def test_search_that_ends_while_a_new_lobby_waits_for_a_server_is_not_taken_up_again(start):
    spare = {"address": "127.0.0.1:25109", "rooms": 1}
    cluster = start(Town, APART | {"shards": APART["shards"] | {"slow": spare}})
    cluster.kill("slow")
    ann = cluster.join("ann")
    at(cluster, b'"init_transfer"', lambda *_: cluster.kill("zeus"))
    ann.createRoom("duel")
    cluster.runUntil(lambda: not cluster.processes["zeus"].alive)
    cluster.start("zeus")
    cluster.runUntil(lambda: ann.room)

    ann.leaveRoom()
    ann.createRoom("match")
    cluster.advance(10)

    assert (ann.room and ann.room.kind, refusals(ann)) == ("match", [])


def test_search_whose_room_is_lost_is_not_made_again_by_a_second_new_lobby(start):
    cluster = start(Town)
    ann = cluster.join("ann")
    at(cluster, b'"init_transfer"', lambda *_: cluster.kill("zeus"))
    ann.createRoom("duel")
    cluster.runUntil(lambda: not cluster.processes["zeus"].alive)
    cluster.kill(hostOf(cluster, *cluster.rooms))

    cluster.start("zeus")
    cluster.advance(5)
    cluster.kill("zeus")
    cluster.start("zeus")
    cluster.advance(15)

    assert (ann.room, refusals(ann)) == (None, [RefusalCode.ROOM_LOST])
