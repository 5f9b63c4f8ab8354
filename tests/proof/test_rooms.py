"""Rooms and parties under random faults, and that the audit of them can fail."""

import pytest

from netgame import SaveError
from netgame.lobby.messages import RoomClosed
from netgame.shard.link import GameShardProtocol
from netgame.testing import BrokenPromise, Network
from netgame.testing.buggy import Bug
from netgame.testing.roomtrading import Favour, RoomTrading, Wish, marketWithRooms
from netgame.testing.roomtrial import RoomTrial
from netgame.testing.trading import Deed, Trading
from netgame.testing.trial import Trial

from .steps import cross


class Plain(RoomTrading):
    """It vetoes nobody, and drops an item without first waiting for a save."""

    _drop = Trading._drop

    def vetoRoom(self, player, request):
        return None

    def quitting(self, player):
        """A save here would be refused for a player whom the shard has lost, and so close the room."""


@pytest.fixture
def trial(network):
    """Only the hall hosts rooms."""
    return Trial(network, marketWithRooms({"hall": 4}), game=Plain)


@pytest.mark.parametrize("buggy", [False, True], ids=["sound", "buggy"])
@pytest.mark.long
def test_promise_holds_with_rooms_under_random_faults(loggedErrors, buggy):
    trials = [RoomTrial(Network(seed), buggy) for seed in (range(4, 8) if buggy else range(4))]

    faults = [trial.runAtRandom(seconds=30, traders=6) for trial in trials]

    assert all(each.counts for each in faults)
    for what in ("rooms", "searches", "party seats", "rooms listed", "transfers"):
        assert sum(trial.audit.counts[what] for trial in trials), what
    if buggy:
        assert sum(trial.bugs.raised for trial in trials)
        assert {type(error) for error in loggedErrors} <= {Bug, SaveError}
        loggedErrors.clear()


def inRoom(trial, kind, *names, private=False):
    """The first opens it, and the others follow by its code."""
    first, *others = clients = [trial.join(name) for name in names]
    first.createRoom(kind, private=private)
    trial.network.runUntil(lambda: first.room and first.inGame)
    for each in others:
        each.joinRoom(first.room.code)
        trial.network.runUntil(lambda each=each: each.room and each.inGame)
    trial.network.advance(0.5)
    return clients


def inParty(trial, *names):
    leader, *others = clients = [trial.join(name) for name in names]
    leader.createParty()
    trial.network.runUntil(lambda: leader.party)
    for each in others:
        each.joinParty(leader.party.code)
    trial.network.runUntil(lambda: len(leader.party.members) == len(names))
    return clients


def thirdAsksForBooth(trial):
    ann, _ = inRoom(trial, "booth", "ann", "ben")
    trial.join("cy").joinRoom(ann.room.code)


def twoAskToWatchBooth(trial):
    [ann] = inRoom(trial, "booth", "ann")
    for name in ("ben", "cy"):
        trial.join(name).joinRoom(ann.room.code, watch=True)


def seatChangesHands(trial):
    ann, ben = inRoom(trial, "booth", "ann", "ben")
    ben.leaveRoom()
    trial.network.advance(1)
    trial.join("cy").joinRoom(ann.room.code)


def playerChangesRooms(trial):
    ann, _ = inRoom(trial, "table", "ann", "ben")
    ann.createRoom("table")


def playerLogsInBehindCut(trial):
    inRoom(trial, "table", "ann", "ben")
    trial.cluster.cut("hall", "zeus")
    trial.join("ann", "door")
    trial.cluster.heal()
    trial.network.advance(30)


def leaderOpensRoom(trial):
    ann, _ = inParty(trial, "ann", "ben")
    ann.createRoom("table")


def leaderCancelsAndAsksAgain(trial):
    ann, _ = inParty(trial, "ann", "ben")
    trial.cluster.cut("hall", "zeus")
    for request in (lambda: ann.createRoom("table"), ann.cancelSearch, lambda: ann.createRoom("table")):
        request()
        trial.network.advance(0.5)
    trial.cluster.heal()


def roomClosesOnHalfOfParty(trial):
    (ann, ben), cluster = inParty(trial, "ann", "ben"), trial.cluster
    cross(cluster, ben)
    ann.quickMatch("booth")
    cluster.runUntil(lambda: cluster.shards["hall"].rooms.byCode)
    cluster.cut("bob", "zeus")
    cluster.runUntil(lambda: ann.room and ann.inGame)
    ann.send(Wish(Favour.CLOSE))
    cluster.advance(0.5)
    cluster.heal()


def listAfterRoomCloses(trial):
    [ann] = inRoom(trial, "table", "ann")
    ann.leaveRoom()
    trial.network.advance(1)
    ann.listRooms("table")


def listAfterShardDies(trial):
    inRoom(trial, "table", "ann")
    trial.cluster.kill("hall")
    trial.join("ben").listRooms("table")


def listBesidePrivateRoom(trial):
    inRoom(trial, "table", "ann", private=True)
    trial.join("ben").listRooms("table")


def itemIsTakenAfterRefusedDrop(trial):
    ann, ben = inRoom(trial, "table", "ann", "ben")
    trial.cluster.cut("hall", "zeus")
    for client, deed in ((ann, Deed.DROP), (ben, Deed.TAKE)):
        trial.act(client, deed)
        trial.network.advance(0.1)
    assert len(ben.onServer.data["items"]) == 5
    trial.join("ann", "door")
    trial.cluster.heal()


def nothing(*_):
    pass


def placingAgain(searches, search, room, refusal):
    search.code, search.server = "", None
    searches._place(search)


def keepingClosuresQuiet(link, message, toLobby=GameShardProtocol.toLobby):
    if not isinstance(message, RoomClosed):
        toLobby(link, message)


def savingUnchained(host, refused):
    return lambda players, extras: host.save(players, None, {}, extras)


#: For each scene: the safeguard that it needs, what replaces that, and what the audit then finds.
MUTANTS = [
    (thirdAsksForBooth, "lobby.messages.RoomSpec.checkSeats", nothing, "over its size: .* 3 players"),
    (twoAskToWatchBooth, "lobby.messages.RoomSpec.checkSeats", nothing, "over its size: .* 2 spectators"),
    (seatChangesHands, "simulation.roster.Roster.remove", nothing, "over its size: .* 3 players"),
    (playerChangesRooms, "simulation.roster.Roster.remove", nothing, "one room: .* is in .* and in"),
    (playerLogsInBehindCut, "simulation.roster.Roster.remove", nothing, "one room: hall has lost"),
    (leaderOpensRoom, "lobby.groups._withParty", lambda member: [member], "whole parties: ben"),
    (leaderCancelsAndAsksAgain, "lobby.searches.Searches.freeStaleSeats", nothing, "a party: .* was given"),
    (roomClosesOnHalfOfParty, "lobby.searches.Searches._tryElsewhere", placingAgain, "a party: one request"),
    (listAfterRoomCloses, "lobby.searches.Searches.roomClosed", nothing, "listed after its end"),
    (listAfterShardDies, "lobby.lobby.Lobby.serverLost", nothing, "listed after its end"),
    (listAfterRoomCloses, "shard.link.GameShardProtocol.toLobby", keepingClosuresQuiet, "hall has not said"),
    (listBesidePrivateRoom, "lobby.directory.Directory.isListed", lambda *_: True, "though it is private"),
    (itemIsTakenAfterRefusedDrop, "shard.host.ShardHost.savesOfRoom", savingUnchained, "taken from a room"),
]


@pytest.mark.parametrize("scene", dict.fromkeys(scene for scene, *_ in MUTANTS))
def test_promise_holds_in(trial, scene):
    scene(trial)
    trial.network.advance(10)

    trial.checkRecovery()


@pytest.mark.parametrize(
    ("scene", "safeguard", "mutant", "finding"),
    MUTANTS,
    ids=[f"{safeguard.split('.')[-1]}-{scene.__name__}" for scene, safeguard, *_ in MUTANTS],
)
def test_audit_fails_without(monkeypatch, request, scene, safeguard, mutant, finding):
    monkeypatch.setattr(f"netgame.{safeguard}", mutant)
    trial = request.getfixturevalue("trial")  # A server binds some of these as it starts.

    with pytest.raises(BrokenPromise, match=finding):
        scene(trial)
        trial.network.advance(10)


def test_audit_allows_for_the_old_pings_that_a_stalled_shard_reads(trial):
    [ann], cluster = inRoom(trial, "booth", "ann"), trial.cluster
    trial.act(ann, Deed.TAKE)  # So that the hall's silence begins between two pings.
    cluster.advance(0.1)
    cluster.pause("hall")
    cluster.advance(14)
    assert cluster.ownerOf(ann) == "alice"

    cluster.resume("hall")
    cluster.advance(15)

    assert not cluster.shards["hall"].rooms.byCode


def test_item_dropped_in_a_room_is_stored_once_and_goes_with_it(trial):
    ann, ben = inRoom(trial, "table", "ann", "ben")
    taken, left, *kept = trial.stored(ann)["items"]
    bens = trial.stored(ben)["items"]

    for client, deed in ((ann, Deed.DROP), (ann, Deed.DROP), (ben, Deed.TAKE)):
        trial.act(client, deed)
        trial.network.advance(0.1)
    trial.cluster.kill("hall")
    trial.checkRecovery()

    assert trial.stored(ann)["items"] == kept and trial.stored(ben)["items"] == [*bens, taken]
    assert not any(left in data.get("items", ()) for data in trial.audit.data.values())
