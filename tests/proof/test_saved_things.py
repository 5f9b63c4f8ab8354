"""Random faults with saved things, and that the audit of them can fail."""

from contextlib import nullcontext
from functools import partial

import pytest

from netgame import SaveError
from netgame.cluster.link.shard.things import ThingLeases
from netgame.services.records import StoredRecord
from netgame.shard.homecomings import Homecomings
from netgame.shard.things import ShardThings
from netgame.simulation.savedthings import SavedThings
from netgame.testing import BrokenPromise, Network
from netgame.testing.buggy import Bug
from netgame.testing.building import CARTS, Building, Bundle, Cart, NearBuilding
from netgame.testing.roomtrial import RoomTrial
from netgame.testing.trading import WEST
from netgame.testing.trial import Trial
from netgame.zeus import saves
from netgame.zeus.thingfeeds import ThingFeeds
from netgame.zeus.things import ThingOwnership


def run(seed, kind=Trial, buggy=False):
    trial = kind(Network(seed), buggy=buggy, building=NearBuilding if seed % 2 else Building)
    trial.runAtRandom(seconds=20, traders=5)
    return trial


@pytest.mark.parametrize(("kind", "buggy"), [(Trial, False), (Trial, True), (RoomTrial, False)])
@pytest.mark.long
def test_promise_holds_under_random_faults(loggedErrors, kind, buggy):
    trials = [run(seed, kind, buggy) for seed in range(2)]

    assert sum(trial.audit.counts["crossings"] for trial in trials) > 200
    assert {type(error) for error in loggedErrors} <= ({Bug, SaveError} if buggy else set())
    loggedErrors.clear()


def exceptForThings(check):
    return lambda record, *rest: record.kind == "thing" or check(record, *rest)


def keepingTheEpoch(record, begin=StoredRecord.beginEpoch):
    begin(record)
    record.epoch -= record.kind == "thing"


def alone(saved, things, take=SavedThings.take):
    return take(saved, things) if not isinstance(things, list) else {}


MUTANTS = {
    "the epoch check": (saves, "_holdsEpoch", exceptForThings(saves._holdsEpoch), "one writer|no loss"),
    "a new epoch": (StoredRecord, "beginEpoch", keepingTheEpoch, "one writer"),
    "saving together": (SavedThings, "take", alone, "item .* is stored"),
    "populating once": (ThingOwnership, "isPopulated", lambda *_: False, "cart . is stored 2 times"),
    "granting what a shard lacks": (ThingFeeds, "_isDue", lambda *_: False, "its one shard"),
    "following the things": (Homecomings, "claim", lambda *_: False, "apart from their things"),
    "following the border": (ShardThings, "checkAll", lambda *_: None, "its one shard"),
}


@pytest.mark.parametrize("safeguard", MUTANTS)
@pytest.mark.long
def test_audit_of_random_runs_fails_without(monkeypatch, loggedErrors, safeguard):
    *where, mutant, finding = MUTANTS[safeguard]
    monkeypatch.setattr(*where, mutant)

    with pytest.raises(BrokenPromise, match=finding):
        for seed in range(40):
            run(seed)
    loggedErrors.clear()


class Still(Building):
    isBusy = False


def put(client, thing):
    player = client.onServer
    thing.items.append(player.data["items"].pop())
    player.world.saveTogether(player, thing if thing.id else player.world.add(thing)).addErrback(
        lambda _: None
    )


def take(client, thing):
    player = client.onServer
    player.data["items"].append(thing.items.pop())
    if isinstance(thing, Bundle):
        player.world.remove(thing)
    player.world.saveTogether(player, thing)


def refusedTrade(trial, findThing):
    """Ben takes what Ann has put in a thing, on a shard that has lost her."""
    ann, ben, cluster = trial.join("ann"), trial.join("ben"), trial.cluster
    cluster.cut("alice", "zeus")
    put(ann, thing := findThing(ann.onServer.world))
    if isinstance(thing, Cart):
        take(ben, thing)
    trial.connect("ann", "door")
    cluster.advance(6)


def bundleTakenOnTheSpare(trial, isAcknowledged):
    ann, cluster = trial.join("ann"), trial.cluster
    cluster.advance(1)
    put(ann, Bundle(WEST, []))
    cluster.runUntil(lambda: len(cluster.storedThings()) > CARTS)
    if isAcknowledged:
        cluster.advance(1)
    cluster.cut("alice", "zeus")
    cluster.advance(13)
    ben = trial.join("ben")
    cluster.advance(1)
    take(ben, *ben.onServer.world.all(Bundle))
    cluster.advance(1)


# Chance alone seldom arranges these.
SCENES = {
    "the counter check": (
        partial(refusedTrade, findThing=lambda world: world.all(Cart)[0]),
        (saves, "_isNext", exceptForThings(saves._isNext), "item .* is stored 2 times"),
    ),
    "the rollback": (
        partial(refusedTrade, findThing=lambda world: Bundle(WEST, [])),
        (ThingLeases, "rollBack", lambda *_: None, "its one shard"),
    ),
    "the serial number": (
        partial(bundleTakenOnTheSpare, isAcknowledged=False),
        (ThingOwnership, "isUnused", lambda *_: True, "came back|older save"),
    ),
    "eviction": (
        partial(bundleTakenOnTheSpare, isAcknowledged=True),
        (ShardThings, "lost", lambda *_: None, "its one shard"),
    ),
}


@pytest.mark.parametrize("isRemoved", [False, True], ids=["passes with", "fails without"])
@pytest.mark.parametrize("safeguard", SCENES)
def test_audit_of_a_scene(monkeypatch, network, safeguard, isRemoved):
    scene, (*where, mutant, finding) = SCENES[safeguard]
    if isRemoved:
        monkeypatch.setattr(*where, mutant)
    trial = Trial(network, building=Still)
    scene(trial)

    trial.cluster.heal()
    with pytest.raises(BrokenPromise, match=finding) if isRemoved else nullcontext():
        network.advance(5)
        trial.close()
