from uuid import UUID

import pytest

from netgame.util.location import Location

from .scene import EAST

ANN = str(UUID(int=999))


def saves(seen):
    return [message for _, _, message in seen if message["type"] == "save_player_data"]


def test_save_is_a_snapshot_acknowledged_only_once_durable(scene):
    ann = scene.join()
    scene.disk.writeSeconds = 1
    ann.data["gold"] = 7

    saved = scene.alice.save(ann.resident)
    ann.data["gold"] = 8
    scene.advance(0.4)
    assert not saved.called

    assert scene.result(saved) is True
    assert scene.stored(ann) == {"gold": 7}


def test_autosave_skips_what_has_not_changed(scene):
    ann, _ = scene.join(), scene.join("ben")
    seen = scene.record()

    ann.data["gold"] = 7
    scene.advance(35)

    assert [[each["player"] for each in save["saves"]] for save in saves(seen)] == [[ann.uuid]]


def test_many_saves_share_one_write(scene):
    players, writes = [scene.join(f"p{number}") for number in range(10)], []
    scene.disk.observers.append(lambda changes: writes.append(len(changes.records)))

    for player in players:
        scene.alice.save(player.resident)
    scene.advance(0.1)

    assert sum(writes) == 10
    assert len(writes) <= 2


def test_saves_made_without_a_link_merge_and_keep_traders_together(scene):
    ann, ben, cat = scene.join(), scene.join("ben"), scene.join("cat")
    scene.kill("zeus")
    scene.advance(0.1)
    seen = scene.record()

    traded = scene.alice.save(ann.resident, ben.resident, world=True)
    for gold in range(500):
        ann.data["gold"] = cat.data["gold"] = gold
        scene.alice.save(ann.resident)
        scene.alice.save(cat.resident)
    scene.startZeus()

    assert scene.result(traded) is True
    assert [(len(save["saves"]), "world" in save) for save in saves(seen)] == [(2, True), (1, False)]
    assert scene.stored(ann) == {"gold": 499}


def test_merging_never_makes_a_line_too_long(scene):
    players = [scene.join(f"p{number}") for number in range(6)]
    scene.kill("zeus")
    scene.advance(0.1)

    for player in players:
        player.data["bulk"] = "x" * 1_000_000
        last = scene.alice.save(player.resident, world=True)
    scene.startZeus()

    assert scene.result(last) is True
    assert all("bulk" in scene.stored(player) for player in players)


def test_save_whose_acknowledgement_was_lost_is_acknowledged_again(scene):
    ann = scene.join()
    scene.before("player_data_saved", lambda: scene.reset("alice"))

    assert scene.result(scene.alice.save(ann.resident, world=True)) is True
    assert (scene.disk.records[ann.uuid].counter, ann.on) == (1, "alice")


def test_refused_trade_rolls_back_everyone_down_the_chain(scene):
    ann, ben, cat, dan = (scene.join(name) for name in ("ann", "ben", "cat", "dan"))
    ann.data["sword"] = True
    scene.result(scene.alice.save(ann.resident))
    scene.cut("alice")
    ben.data["sword"] = ann.data.pop("sword")
    traded = scene.alice.save(ann.resident, ben.resident)
    scene.alice.world["sword"] = ben.data.pop("sword")
    scene.alice.save(ben.resident, world=True)
    cat.data["sword"] = scene.alice.world.pop("sword")
    scene.alice.world["footprints"] = True
    scene.alice.save(cat.resident, world=True)
    scene.start("spare")
    scene.advance(13)

    elsewhere = scene.join(like=ann)
    scene.network.heal()
    scene.advance(5)

    assert scene.result(traded) is False
    assert [elsewhere.data, ben.data, cat.data, scene.alice.world] == [{"sword": True}, {}, {}, {}]
    assert [name for name, reason in scene.alice.drops if reason == "SAVE_REFUSED"] == ["ben", "cat"]
    assert dan.resident.epoch == 1


def test_world_is_loaded_before_anyone_is_accepted(scene):
    scene.alice.world["door"] = "open"
    scene.advance(10)
    ann = scene.join()
    scene.kill("alice")
    scene.disk.writeSeconds = 0.5
    seen = []

    scene.start("alice", wait=False)
    scene.alice.acceptPlayer = lambda resident: seen.append(scene.alice.world) or True
    scene.until(lambda: ann.on)

    assert seen == [{"door": "open"}]


def test_world_that_cannot_be_loaded_is_not_overwritten(scene, loggedErrors):
    scene.alice.world["door"] = "open"
    scene.result(scene.alice.stop())

    scene.start("alice", wait=False)
    scene.alice.loadWorld = lambda data: 1 / 0
    scene.advance(30)

    assert scene.stored("world:alice") == {"door": "open"}
    assert isinstance(loggedErrors.pop(), ZeroDivisionError)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ([1, float("nan")], "data['bad'][1] is nan"),
        ({1, 2}, "data['bad'] is a set"),
        ((1, {2}), "data['bad'][1] is a set"),
        ({1: 2}, "data['bad'] has the key 1"),
        (object(), "data['bad'] is a object"),
        ("\ud800", "JSON cannot carry"),
        (nested(61), "nests more than 61"),
        ("x" * 2**20, "the limit is 1048576"),
    ],
    ids=range(8),
)
def test_data_that_json_would_change_is_reported_and_not_stored(scene, loggedErrors, value, complaint):
    ann, ben = scene.join(), scene.join("ben")
    ann.data["bad"] = value

    assert scene.result(scene.alice.save(ann.resident)) is False
    scene.advance(0.1)

    assert complaint in str(loggedErrors.pop())
    assert (scene.alice.drops, ann.on, ann.data) == ([("ann", "ERROR")], "alice", {})
    assert scene.result(scene.alice.save(ben.resident)) is True


def test_tuple_is_saved_as_a_list(scene):
    ann = scene.join()
    ann.data["path"] = [(1, 2), {"to": (3, 4)}]

    assert scene.result(scene.alice.save(ann.resident)) is True
    ann.walk(EAST)
    scene.advance(0.1)

    assert (ann.on, ann.data) == ("bob", {"path": [[1, 2], {"to": [3, 4]}]})


def test_trade_that_cannot_be_saved_is_undone_on_both_sides(scene, loggedErrors):
    ann = scene.join()
    scene.alice.world["sword"] = True
    scene.alice.save(world=True)

    ann.data["sword"] = scene.alice.world.pop("sword")
    ann.resident.location = Location("over", float("inf"))
    scene.alice.save(ann.resident, world=True)
    scene.advance(11)

    assert "not a finite place" in str(loggedErrors.pop())
    assert (ann.data, scene.alice.world, scene.stored("world:alice")) == (
        {},
        {"sword": True},
        {"sword": True},
    )


def test_frozen_player_may_be_named_in_a_save_but_not_changed(scene, loggedErrors):
    ann, ben = scene.join(), scene.join("ben")
    scene.pause("bob")
    ann.walk(EAST)
    scene.advance(0.1)
    assert scene.result(scene.alice.save(ann.resident, ben.resident)) is True

    ann.data["gold"], ben.data["gold"] = 1, -1

    assert scene.result(scene.alice.save(ann.resident, ben.resident)) is False
    assert (scene.stored(ann), scene.stored(ben)) == ({}, {})
    assert "changed while they were frozen" in str(loggedErrors.pop())


def test_stopping_saves_everyone_and_the_world(scene):
    ann = scene.join()
    ann.data["gold"] = scene.alice.world["gold"] = 7

    scene.result(scene.alice.stop(), timeout=0.1)

    assert (scene.stored(ann), scene.stored("world:alice"), scene.ownerOf(ann)) == (
        {"gold": 7},
        {"gold": 7},
        None,
    )
    assert scene.alice.drops == [("ann", "SHUTDOWN")]
    assert scene.processes["alice"].getDelayedCalls() == []


def test_stopping_without_zeus_gives_up_and_says_so(scene, logged):
    scene.join()
    scene.kill("zeus")

    scene.result(scene.alice.stop(), timeout=5.1)

    assert any("has not acknowledged" in line for line in logged)
    assert scene.processes["alice"].getDelayedCalls() == []


@pytest.fixture
def alice(bare):
    """A hand-driven shard that owns ANN in epoch 1."""
    alice, gate = bare.peer("alice"), bare.peer("gate")
    gate.send("player_login", id="in", player=ANN, name="ann")
    alice.expect("receive_player_request")
    alice.send("reply_receive_player_request", id="in", accept=True)
    alice.send("ready_player_transfer", id="in")
    assert alice.expect("commit_transfer")["epoch"] == 1
    return alice


def save(peer, epoch=1, counter=1, **data):
    entry = {"player": ANN, "epoch": epoch, "counter": counter, "loc": {"world": "over"}, "data": data}
    peer.send("save_player_data", id="s", saves=[entry])


def test_zeus_checks_owner_epoch_and_counter(bare, alice):
    bob = bare.peer("bob")

    for peer, numbers, reason in (
        (bob, (1, 1), "NOT_OWNER"),
        (alice, (2, 1), "NOT_OWNER"),
        (alice, (1, 2), "OUT_OF_ORDER"),
    ):
        save(peer, *numbers, gold=7)
        assert peer.expect("reject_save")["reason"] == reason

    assert bare.stored(ANN) == {}


def test_older_save_never_replaces_a_newer_one(bare, alice):
    for counter in (1, 2, 1):
        save(alice, counter=counter, gold=counter)
        alice.expect("player_data_saved")

    assert bare.stored(ANN) == {"gold": 2}


def test_save_is_refused_once_the_transfer_has_begun(bare, alice):
    bare.peer("bob")
    alice.send("init_transfer", id="t", player=ANN, loc={"world": "over", "x": 1})

    save(alice, gold=7)

    assert alice.expect("reject_save")["reason"] == "TRANSFER_IN_PROGRESS"


def test_only_the_owner_may_load(bare, alice):
    bob = bare.peer("bob")

    for peer in (alice, bob):
        peer.send("load_player_data", id="l", player=ANN)

    assert alice.expect("player_data")["data"] == {}
    assert bob.expect("error")["id"] == "l"
