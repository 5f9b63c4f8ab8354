"""Random faults with durable mail, shared records and boards, and that the audit of them can fail."""

from contextlib import nullcontext

import pytest

from netgame import SaveError
from netgame.services import boards
from netgame.services.mail import Mailboxes
from netgame.services.numbers import RisingNumbers
from netgame.simulation.worldsaves import WorldSaves
from netgame.simulation.worldservices import WorldServices
from netgame.testing import BrokenPromise, Network
from netgame.testing.buggy import Bug
from netgame.testing.building import Building, Bundle
from netgame.testing.posting import Posting
from netgame.testing.roomtrial import RoomTrial
from netgame.testing.trading import WEST
from netgame.testing.trial import Trial
from netgame.zeus import saves
from netgame.zeus.saves import SaveHandler

from .steps import cross, runTo
from .still import StillPosting, post, visit


def run(seed, kind=Trial, buggy=False, building=None):
    trial = kind(Network(seed), buggy=buggy, building=building, posting=Posting)
    trial.runAtRandom(seconds=20, traders=5)
    return trial


@pytest.mark.parametrize(
    ("kind", "buggy", "building"), [(Trial, False, Building), (Trial, True, None), (RoomTrial, True, None)]
)
@pytest.mark.long
def test_promise_holds_under_random_faults(loggedErrors, kind, buggy, building):
    trials = [run(seed, kind, buggy, building) for seed in range(2)]

    for count in "letters", "returned letters", "shared saves":
        assert sum(trial.audit.counts[count] for trial in trials) > 0
    assert {type(error) for error in loggedErrors} <= ({Bug, SaveError} if buggy else set())
    loggedErrors.clear()


def newestFirst(mailboxes, record, letters, write=Mailboxes._write):
    write(mailboxes, record, sorted(letters, key=lambda each: -each.number))


MUTANTS = {
    "taking a letter out": (Mailboxes, "take", lambda *_: None, "item .* is stored 2 times"),
    "returning a letter": (Mailboxes, "_return", lambda *_: None, "item .* is stored 0 times"),
    "announcing mail": (Mailboxes, "announce", lambda *_, **__: None, "is not delivered"),
    "numbers that outlast Zeus": (RisingNumbers, "ceiling", 0, "one meaning|one writer"),
    "indexing scores": (boards, "update", lambda *_: None, "true boards"),
    "saving scores": (WorldServices, "setScore", lambda *_: None, "not their last turn"),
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


def withdrawalBehindACut(trial, ann, ben):
    """Alice's lease is revoked while her save is on its way, and Ben takes the same item."""
    visit(ann, ["bank0"], deposits=True)
    trial.network.advance(1)
    visit(ann, ["bank0"], deposits=False)
    runTo(trial.cluster, "zeus > alice: answer")
    trial.cluster.cut("alice", "zeus")
    visit(ben, ["bank0"], deposits=False)
    trial.network.advance(7)


def giftFromTheWorld(trial, ann, ben):
    """The hook posts from one record and changes another, which it does not name."""
    world, player = ann.onServer.world, ann.onServer
    world.guard(world.game._pass, player, world)
    trial.network.advance(1)

    def give():
        player.data["items"].append(world.data["items"].pop())
        world.game.post(player, ben.factory.uuid)

    world.guard(give)


def lostAcknowledgement(trial, ann, ben):
    post(ann, ben.factory.uuid)
    runTo(trial.cluster, "zeus > disk: post", lambda: trial.cluster.reset("alice", "zeus"))


def twoLetters(trial, ann, ben):
    post(ann, ben.factory.uuid)
    post(ann, ben.factory.uuid)


def letterForAThingThatGoes(trial, ann, ben):
    world = ann.onServer.world
    bundle = world.add(Bundle(WEST, []))
    trial.network.advance(2)
    post(ben, bundle.id)
    runTo(trial.cluster, "zeus > disk: post")
    world.remove(bundle)
    world.saveTogether(bundle)


def exceptForShared(check):
    return lambda record, *rest: record.kind == "shared" or check(record, *rest)


# Chance alone seldom arranges these.
SCENES = {
    "the lease's epoch": (
        withdrawalBehindACut,
        "one writer|stored 2 times",
        (saves, "_holdsEpoch", exceptForShared(saves._holdsEpoch)),
        (saves, "_isNext", exceptForShared(saves._isNext)),
    ),
    "saving all that a hook changed": (
        giftFromTheWorld,
        "stored 2 times",
        (WorldSaves, "_changed", lambda *_: []),
    ),
    "knowing a repeated save": (
        lostAcknowledgement,
        "stored 2 times",
        (SaveHandler, "_isFirstTime", lambda *_: True),
    ),
    "the order of letters": (twoLetters, "after a later one", (Mailboxes, "_write", newestFirst)),
    "returning a removed thing's mail": (
        letterForAThingThatGoes,
        "stored 0 times",
        (Mailboxes, "returnAll", lambda *_: None),
    ),
}


@pytest.mark.parametrize("isRemoved", [False, True], ids=["passes with", "fails without"])
@pytest.mark.parametrize("safeguard", SCENES)
def test_audit_of_a_scene(monkeypatch, network, safeguard, isRemoved):
    scene, finding, *mutants = SCENES[safeguard]
    for mutant in mutants if isRemoved else ():
        monkeypatch.setattr(*mutant)
    trial = Trial(network, building=Building, posting=StillPosting)
    ann, ben = trial.join("ann"), trial.join("ben")
    cross(trial.cluster, ben)

    with pytest.raises(BrokenPromise, match=finding) if isRemoved else nullcontext():
        scene(trial, ann, ben)
        trial.cluster.heal()
        trial.checkRecovery()
        trial.close()
