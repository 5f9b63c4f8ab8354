"""The known ways for a network of game servers to double items, roll saves back and lock players out."""

import pytest
from twisted.internet.defer import Deferred

from netgame import Location, events
from netgame.cluster.link.operator import OperatorError
from netgame.cluster.reasons import Reason
from netgame.testing import Conditions
from netgame.testing.trading import EAST, PORTAL, Deed, Go, minted

from .steps import LOGIN, TRANSFER, cross, runTo


def items(client):
    return client.onServer.data["items"]


def startedWith(client):
    return minted(client.factory.uuid)


def holders(cluster, client):
    return [name for name, shard in cluster.shards.items() if client.factory.uuid in shard.link.residents]


def endings(client):
    return [event.reason for event in client.received(events.Disconnected)]


def test_slow_autosave_cannot_land_after_the_final_one(trial, cluster):
    ann = trial.join("ann")
    trial.act(ann, Deed.WAIT)
    runTo(
        cluster,
        "alice > zeus: save_player_data",
        before=lambda: cluster.pause("alice") or cluster.cut("alice", "zeus"),
    )
    again = trial.join("ann", "door")
    trial.act(again, Deed.DROP)
    cluster.advance(0.1)
    again.leave()
    cluster.runUntil(lambda: cluster.ownerOf(ann) is None)
    final = trial.stored(ann)

    cluster.heal()
    cluster.resume("alice")
    cluster.advance(1)

    assert trial.audit.counts["reject_save"] and trial.stored(ann) == final
    assert final["items"] == startedWith(ann)[1:]
    trial.connect("ann")


def test_player_stores_an_item_and_crosses_at_once_while_alice_is_slow(trial, cluster):
    ann = trial.join("ann")
    cluster.processes["alice"].conditions = Conditions(latency=0.4)

    trial.act(ann, Deed.DROP)
    cross(cluster, ann)
    cluster.advance(0.5)

    assert items(ann) == startedWith(ann)[1:]
    assert trial.audit.data["world:alice"]["items"] == startedWith(ann)[:1]


def test_only_one_of_competing_transfers_happens(trial, cluster):
    ann, operator = trial.join("ann"), cluster.operator
    cluster.processes["bob"].conditions = Conditions(latency=0.05)
    ann.setInput(Go(EAST))
    runTo(cluster, "alice > zeus: init_transfer")

    move = Deferred.fromCoroutine(operator.move("ann", Location("cellar")))
    failures = []
    move.addErrback(failures.append)
    cluster.advance(2)

    assert failures[0].check(OperatorError) and "TRANSFER_IN_PROGRESS" in failures[0].getErrorMessage()
    assert (holders(cluster, ann), trial.audit.counts["transfers"]) == (["bob"], 1)


@pytest.mark.parametrize("step", TRANSFER[-6:])
def test_client_leaves_in_mid_switch(trial, cluster, step):
    ann = trial.join("ann")
    trial.act(ann, Deed.WAIT)
    ann.setInput(Go(EAST))

    runTo(cluster, step, before=ann.process.kill)
    cluster.advance(0.1)

    assert (cluster.ownerOf(ann), holders(cluster, ann), cluster.shards["bob"].link.arriving) == (
        None,
        [],
        [],
    )
    again = trial.join("ann")
    assert (holders(cluster, again), again.onServer.data["turn"]) == (["bob"], 1)


@pytest.mark.parametrize("step", LOGIN)
def test_abandoned_login_holds_nothing(trial, cluster, step):
    ann = trial.connect("ann", "gate")

    runTo(cluster, step, before=ann.process.kill)
    cluster.advance(0.1)

    assert not [record for record in cluster.disk.records.values() if record.isActive]
    assert (holders(cluster, ann), cluster.shards["alice"].link.arriving) == ([], [])


def test_key_passes_through_a_shard_that_does_not_use_it(trial, cluster):
    ann = trial.join("ann")
    ann.onServer.data["quest"] = {"stage": [1, 2.5, None, "é"]}

    cross(cluster, ann)
    trial.act(ann, Deed.DROP)
    cross(cluster, ann, "carol", PORTAL)

    assert ann.onServer.data["quest"] == {"stage": [1, 2.5, None, "é"]}
    assert items(ann) == startedWith(ann)[1:]


def test_reconnect_arrives_before_the_old_connection_is_seen_to_end(network, trial, cluster):
    old = trial.join("ann")
    trial.act(old, Deed.WAIT)
    cluster.advance(0.1)
    network.cut(old.process, cluster.processes["gate"])
    old.process.kill()

    new = trial.join("ann")
    cluster.heal()
    cluster.advance(2)

    assert (endings(new), holders(cluster, new), new.onServer.data["turn"]) == ([], ["alice"], 1)


def test_save_between_bobs_load_and_the_commit_calls_the_transfer_off(trial, cluster):
    ann = trial.join("ann")
    ann.setInput(Go(EAST))
    runTo(cluster, "zeus > bob: player_data", before=lambda: cluster.pause("bob"))

    cluster.stop("alice")  # Her last save, with release, is the only kind that she can still send.
    cluster.resume("bob")
    cluster.runUntil(lambda: holders(cluster, ann))

    assert cluster.zeus.transferOutcomes == {"PLAYER_LOGOFF": 1}
    assert (items(ann), endings(ann)) == (startedWith(ann), [])


def test_one_of_two_traders_logs_in_elsewhere_while_their_shard_is_cut_off(trial, cluster):
    ann, ben = trial.join("ann"), trial.join("ben")
    cluster.advance(10)
    cluster.cut("alice", "zeus")
    trial.act(ann, Deed.GIVE)
    trial.act(ben, Deed.DROP)
    cluster.advance(0.1)
    assert startedWith(ann)[0] in items(ben)

    again = trial.join("ann", "door")
    cluster.heal()
    cluster.advance(3)

    assert (items(again), items(ben), endings(ben)) == (startedWith(ann), startedWith(ben), [])
    assert cluster.shards["alice"].world.data["items"] == []


def test_player_who_touches_a_world_that_is_being_rolled_back_stays_connected(trial, cluster):
    ann, ben = trial.join("ann"), trial.join("ben")
    cluster.cut("alice", "zeus")
    trial.act(ann, Deed.DROP)
    trial.join("ann", "door")
    cluster.heal()
    runTo(cluster, "zeus > alice: reject_save")

    trial.act(ben, Deed.TAKE)
    cluster.advance(3)

    assert (endings(ben), items(ben)) == ([], startedWith(ben))


def test_deadline_fires_during_the_commits_write(trial, cluster):
    ann = trial.join("ann")
    ann.setInput(Go(EAST))
    runTo(cluster, "zeus > bob: player_data", before=lambda: cluster.pause("bob"))
    cluster.advance(9.5)

    cluster.disk.writeSeconds = 1.2
    cluster.resume("bob")
    cluster.advance(3)

    assert (cluster.zeus.transferOutcomes, holders(cluster, ann)) == ({"COMMITTED": 1}, ["bob"])
    assert not ann.received(events.TransferRejected)


def test_two_proxies_that_hold_one_player_do_not_fight(trial, cluster):
    old = trial.join("ann", "gate")
    cluster.cut("gate", "zeus")
    new = trial.join("ann", "door")
    cluster.advance(15)
    assert old.inGame and new.inGame

    cluster.heal()
    cross(cluster, new)
    cluster.advance(5)

    assert (endings(old), endings(new)) == ([Reason.REPLACED.text], [])
    assert trial.audit.counts["logins"] == 2


def test_player_saved_inside_a_portal_whose_far_shard_is_down_can_log_in(trial, cluster):
    cluster.kill("carol")
    ann = trial.join("ann")
    cross(cluster, ann)
    ann.setInput(Go(PORTAL))
    cluster.runUntil(lambda: ann.received(events.TransferRejected))
    ann.leave()
    cluster.advance(0.1)

    again = trial.join("ann")
    assert (holders(cluster, again), again.state.x) == (["bob"], PORTAL)
    cluster.start("carol")
    cluster.runUntil(lambda: holders(cluster, again) == ["carol"])
