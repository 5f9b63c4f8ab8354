"""Runs under random faults, and that the audit of them can fail."""

import os
import subprocess
import sys
from contextlib import nullcontext

import pytest

from netgame import SaveError
from netgame.cluster.link.ids import ServerLink
from netgame.cluster.link.proxy import ProxyProtocol
from netgame.cluster.link.shard.departures import Departures
from netgame.cluster.link.shard.outbox import Outbox
from netgame.cluster.reasons import Reason, Why
from netgame.testing import BrokenPromise, Network
from netgame.testing.buggy import Bug
from netgame.testing.trading import EAST, Deed, Go
from netgame.testing.trial import Trial
from netgame.undo.transaction import Transaction
from netgame.zeus import saves
from netgame.zeus.ids import IdLender
from netgame.zeus.recordcache import RecordCache

from .steps import runTo

SEEDS = range(5)


def run(seed, buggy=False):
    trial = Trial(Network(seed), buggy=buggy)
    return trial, trial.runAtRandom(seconds=30, traders=6)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long
def test_promise_holds_under_random_faults(seed):
    trial, faults = run(seed)

    assert trial.audit.counts["transfers"] and faults.counts


@pytest.mark.long
def test_promise_holds_when_hooks_raise_and_the_game_is_updated(loggedErrors):
    trials = [run(seed, buggy=True)[0] for seed in SEEDS]

    assert sum(trial.bugs.raised for trial in trials) > 50
    assert max(trial.cluster.game.saveVersion for trial in trials) > 1
    assert {type(error) for error in loggedErrors} <= {Bug, SaveError}
    loggedErrors.clear()


def savingAnyway(transaction, rollBack=Transaction._rollBack):
    for store, result in transaction.saves:
        store(type(result)())
    rollBack(transaction)


@pytest.mark.parametrize(
    ("safeguard", "mutant"),
    [
        ("netgame.undo.transaction.Transaction._rollBack", lambda _: None),
        ("netgame.undo.transaction.Transaction._rollBack", savingAnyway),
        ("netgame.simulation.saves.upToDate", lambda game, saved: saved),
    ],
    ids=["the undo", "discarding an undone hook's saves", "migration"],
)
def test_audit_of_a_buggy_game_fails_without(monkeypatch, loggedErrors, safeguard, mutant):
    monkeypatch.setattr(safeguard, mutant)

    with pytest.raises(BrokenPromise, match="the game's rule"):
        for seed in range(20):
            run(seed, buggy=True)
    loggedErrors.clear()


@pytest.mark.long
def test_one_seed_gives_one_trace_in_any_process():
    def command(seed, hashSeed, jobs):
        arguments = f"-m netgame.testing.prove --transfers 100 --seconds 10 --seed {seed} --jobs {jobs}"
        environment = os.environ | {"PYTHONHASHSEED": hashSeed}
        done = subprocess.run(
            [sys.executable, *arguments.split()], env=environment, capture_output=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    report = command(1, hashSeed="1", jobs=1)

    assert "The promise held" in report and report == command(1, hashSeed="2", jobs=2)
    assert run(1)[0].audit.trace != run(2)[0].audit.trace


def halves(outbox, group, result=None, add=Outbox.add):
    *others, last = group.items()
    for each in others:
        add(outbox, dict([each]))
    add(outbox, dict([last]), result)


@pytest.mark.parametrize(
    ("owner", "safeguard", "mutant", "finding"),
    [
        (saves, "_holdsEpoch", lambda *_: True, "one writer|no loss"),
        (Outbox, "add", halves, "is stored"),
        (RecordCache, "whenDurable", lambda _, function, *arguments: function(*arguments), "not stored"),
        (ProxyProtocol, "shardLost", lambda *_: None, "no lockout"),
    ],
    ids=["the epoch check", "saving traders together", "durability", "logging in again"],
)
def test_audit_fails_without(monkeypatch, owner, safeguard, mutant, finding):
    monkeypatch.setattr(owner, safeguard, mutant)

    with pytest.raises(BrokenPromise, match=finding):
        for seed in range(40):
            run(seed)


@pytest.mark.long
def test_no_id_is_lent_twice_under_random_faults(monkeypatch):
    monkeypatch.setattr(ServerLink, "_usesIds", True)

    assert sum(run(seed)[0].audit.counts["lend_ids"] for seed in SEEDS) > len(SEEDS)


@pytest.mark.parametrize("isStoredFirst", [True, False])
def test_audit_fails_only_if_ids_are_lent_before_that_is_stored(monkeypatch, network, isStoredFirst):
    monkeypatch.setattr(ProxyProtocol, "_usesIds", True)
    if not isStoredFirst:
        monkeypatch.setattr(IdLender, "_grant", lambda _, link, lease: link.send(lease))
    cluster = Trial(network).cluster
    cluster.disk.writeSeconds = 0.5

    with (
        nullcontext() if isStoredFirst else pytest.raises(BrokenPromise, match="one meaning: .* lent before")
    ):
        for name in ("gate", "door"):
            ids = cluster.proxies[name].link.ids
            while ids.isReady:
                ids.take()
            cluster.runUntil(lambda ids=ids: ids.isReady)
            cluster.kill("zeus")
            cluster.start("zeus")


def test_audit_fails_without_the_counter_check(monkeypatch, network):
    # Random runs find this too, but take a dozen seeds.
    monkeypatch.setattr(saves, "_isNext", lambda *_: True)
    trial = Trial(network)
    ann, ben = trial.join("ann"), trial.join("ben")
    trial.cluster.cut("alice", "zeus")
    trial.act(ann, Deed.GIVE)
    trial.act(ben, Deed.DROP)
    trial.join("ann", "door")

    trial.cluster.heal()
    with pytest.raises(BrokenPromise, match="item .* is stored"):
        network.advance(1)


def test_audit_fails_if_alice_unfreezes_on_a_timeout(monkeypatch, network):
    def unfreeze(departures, slot):
        departures.rejected(slot.transferId, Why.of(Reason.DEADLINE))

    monkeypatch.setattr(Departures, "_missedDeadline", unfreeze)
    trial = Trial(network)
    ann, cluster = trial.join("ann"), trial.cluster
    ann.setInput(Go(EAST))
    runTo(cluster, "zeus > disk: commit", lambda: [cluster.cut("zeus", name) for name in ("alice", "gate")])
    trial.act(ann, Deed.DROP)
    cluster.advance(16)

    cluster.heal()
    with pytest.raises(BrokenPromise, match="one outcome: alice let .* play on"):
        cluster.advance(5)
