"""A game is updated while old clients are about."""

import pytest

from netgame import Location, Message, RecordError, events, u8
from netgame.testing import SimulatedCluster, SimulatedServer

from .meadow import Meadow, Note, meadow, numbers

SERVERS = pytest.mark.parametrize("kind", [SimulatedServer, SimulatedCluster])


class Fanfare(Message):
    pass


@SERVERS
def test_new_class_of_message_locks_nobody_out(network, kind):
    newer = meadow(messages=[Fanfare, Note], onNote=lambda self, player, note: player.send(note))
    server = kind(network, newer)
    old, new = server.join(game=Meadow), server.join()
    for message in (Fanfare(), Note(1)):
        old.onServer.world.sendToCluster(message)
    old.send(Note(2))
    server.advance(1)

    assert (sorted(numbers(old)), old.received(Fanfare), new.received(Fanfare)) == ([1, 2], [], [Fanfare()])


@SERVERS
def test_server_drops_a_message_that_only_a_newer_client_has(network, kind):
    server = kind(network, meadow(onNote=lambda self, player, note: player.send(note)))
    ann = server.join(game=meadow(messages=[Fanfare, Note]))
    ann.send(Fanfare())
    ann.send(Note(1))
    server.advance(1)

    assert numbers(ann) == [1]


@SERVERS
@pytest.mark.parametrize(
    ("client", "text"),
    [
        ({"version": 5}, None),
        ({"version": 8, "oldestClient": 7}, None),
        ({"version": 4}, "update to 5 or later"),
        ({"version": 8}, "too old for this client"),
        ({"version": 7, "tickRate": 30}, "other records"),
        (
            {"version": 7, "messages": [type("Note", (Message,), {"__annotations__": {"number": u8}})]},
            "other records",
        ),
    ],
)
def test_client_that_would_mispredict_is_refused(network, kind, client, text):
    server = kind(network, meadow(version=7, oldestClient=5))
    ann = server.connect(game=meadow(**client))
    server.advance(3)

    ends = ann.received(events.Disconnected)
    assert ann.inGame == (text is None)
    refusal = True, False, events.OUTDATED
    assert [(text in each.reason, each.retrying, each.code) for each in ends] == [refusal] * bool(text)


def test_zeus_gives_no_player_to_a_shard_that_their_client_cannot_play_on(startCluster):
    cluster = startCluster(Meadow)
    ann, cluster.game = cluster.join(), meadow(version=2)
    cluster.stop("bob")
    cluster.start("bob")
    cluster.runUntil(lambda: cluster.isReady)
    ann.onServer.sendTo(Location("overworld", 100))
    cluster.advance(1)

    assert cluster.ownerOf(ann) == "alice" and ann.inGame
    assert [each.reason for each in ann.received(events.TransferRejected)] == ["OUTDATED"]


@pytest.mark.parametrize("members", [{"version": "1.2"}, {"version": 3, "oldestClient": 4}])
def test_mistaken_version_is_named(startServer, members):
    with pytest.raises(RecordError, match=f"Meadow.{list(members)[-1]} must be a whole number"):
        startServer(meadow(**members))
