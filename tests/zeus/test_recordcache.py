"""What Zeus writes to the store, and what it makes of what it reads."""

import pytest
from msgspec.structs import replace

from netgame.testing.store import SimulatedStore

from .scene import EAST


def leftWithGold(scene):
    ann = scene.join()
    ann.data["gold"] = 5
    ann.leave()
    scene.advance(5)
    return ann


def test_login_and_commit_do_not_rewrite_data(scene):
    ann, rewritten = leftWithGold(scene), []
    scene.disk.observers.append(
        lambda changes: rewritten.extend(
            each.data for each in changes.records if each.key not in changes.sameData
        )
    )

    ann = scene.join(like=ann)
    ann.walk(EAST)
    scene.until(lambda: ann.on == "bob")
    ann.data["gold"] = 6
    ann.leave()
    scene.advance(1)

    assert rewritten == [b'{"gold":6}']


@pytest.mark.parametrize("data", [b"", b'{"gold":', b"[]", b'{"gold":"\xff"}'])
def test_player_with_damaged_data_is_refused_and_others_play_on(scene, logged, data):
    ann, ben = leftWithGold(scene), scene.join("ben")
    scene.disk.records[ann.uuid].data = data

    ann = scene.login(like=ann)
    scene.advance(5)

    assert "cannot be read" in ann.failure.text
    assert (scene.disk.records[ann.uuid].data, ben.on) == (data, "alice")
    assert any(f"{ann.uuid} is missing or damaged" in line for line in logged)


def test_damaged_world_is_neither_started_nor_overwritten(scene):
    scene.kill("bob")
    scene.kill("zeus")
    scene.disk.records["world:bob"].data = b'{"chest":'

    scene.startZeus()
    scene.start("bob")
    scene.advance(15)

    assert (scene.bob.worldLoaded, scene.disk.records["world:bob"].data) == (False, b'{"chest":')


def test_record_that_comes_back_under_another_key_is_no_new_player(scene, monkeypatch):
    ann, load = leftWithGold(scene), SimulatedStore.load
    monkeypatch.setattr(
        SimulatedStore,
        "load",
        lambda *args: load(*args).addCallback(
            lambda found: [replace(each, key=each.key.encode()) for each in found]
        ),
    )

    ann = scene.login(like=ann)
    scene.advance(5)

    assert (ann.on, scene.stored(ann)) == (None, {"gold": 5})


def test_large_write_is_given_longer(scene):
    players, outcomes = [scene.join(f"p{number}") for number in range(3)], []
    for player in players:
        player.data["bag"] = "x" * 1_000_000
    scene.disk.writeSeconds = 31
    scene.alice.save(*[player.resident for player in players]).addCallback(outcomes.append)
    scene.advance(0.1)
    scene.disk.writeSeconds = 0.002

    for _ in range(65):
        scene.advance(0.5)
        assert scene.zeus.active
    assert outcomes == [True]


def test_shutting_down_waits_for_the_last_saves_of_shards_but_not_for_ever(scene):
    ann = scene.join()
    ann.data["gold"] = 5
    stopped, began = scene.zeus.shutDown(), scene.network.now

    scene.advance(1)
    ann.leave()
    scene.result(stopped)

    assert (scene.stored(ann), scene.zeus.active) == ({"gold": 5}, False)
    assert scene.network.now - began == pytest.approx(2, abs=0.1)


def test_shutting_down_with_no_shard_online_does_not_wait(bare):
    bare.result(bare.zeus.shutDown(), timeout=0.1)

    assert not bare.zeus.active
