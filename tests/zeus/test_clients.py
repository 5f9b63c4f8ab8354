"""Zeus gives no player to a shard that their client cannot play on."""

import pytest

from netgame.cluster.reasons import Reason

from .scene import EAST, Shard


class Choosy(Shard):
    refuses = ()
    asked = 0

    def _makeGameHooks(self):
        hooks = super()._makeGameHooks()
        hooks.canServe = lambda resident: resident.client not in self.refuses
        return hooks

    def acceptPlayer(self, resident):
        self.asked += 1
        return True


@pytest.fixture
def scene(bare):
    bare.shardProtocol = Choosy
    bare.start("alice", "bob", "spare", "gate")
    bare.advance(5)
    return bare


def test_description_follows_the_player_through_a_restart_a_transfer_and_a_crash(scene):
    client = "é\n\0" * 2048
    ann = scene.join(client=client)
    assert ann.resident.client == client

    scene.kill("zeus")
    scene.startZeus()
    scene.advance(3)
    ann.walk(EAST)
    scene.until(lambda: ann.on == "bob")
    assert ann.resident.client == client

    scene.kill("bob")
    scene.until(lambda: ann.on == "spare")
    assert ann.resident.client == client


def test_description_is_bounded(scene):
    with pytest.raises(ValueError, match="8194 bytes, but the limit is 8192"):
        scene.login(client="é" * 4097)
    assert not scene.gate.logins


def test_next_candidate_gets_the_player(scene):
    scene.alice.refuses = ["old"]

    assert scene.join(client="old").on == "spare"
    assert scene.alice.asked == 0 and not scene.alice.arriving
    assert scene.join("ben", client="new").on == "alice"


def test_login_is_outdated_if_no_candidate_can_serve_it_full_or_not(scene):
    scene.alice.refuses = scene.spare.refuses = ["old"]
    scene.alice.capacity = 0

    ann = scene.login(client="old")
    scene.until(lambda: ann.failure)

    assert ann.failure.code is Reason.OUTDATED and "update" in ann.failure.text


@pytest.mark.parametrize(("outdated", "other"), [("alice", "spare"), ("spare", "alice")])
@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ("full", "TARGET_REJECT"),
        ("down", "TARGET_DOWN"),
        ("slow", "TARGET_TIMEOUT"),
        ("bug", "TARGET_REJECT"),
    ],
)
def test_login_is_not_outdated_while_another_candidate_might_serve_it(
    scene, loggedErrors, outdated, other, trouble, reason
):
    scene.links[outdated].refuses = ["old"]
    if trouble == "full":
        scene.links[other].capacity = 0
    elif trouble == "bug":
        scene.links[other].refuses = None
    else:
        (scene.kill if trouble == "down" else scene.pause)(other)
    scene.advance(0.1)

    ann = scene.login(client="old")
    scene.until(lambda: ann.failure)

    assert ann.failure.code == reason and len(loggedErrors) == (trouble == "bug")
    loggedErrors.clear()


def test_outdated_player_stays_where_they_are(scene):
    scene.bob.refuses = scene.spare.refuses = ["old"]
    ann = scene.join(client="old")

    ann.walk(EAST)
    scene.advance(1)

    assert scene.alice.rejections == [Reason.OUTDATED] and ann.on == "alice" and not ann.failure


def test_login_after_a_crash_ends_once_every_shard_has_been_updated(scene):
    scene.spare.refuses = ["old"]
    ann = scene.join(client="old")
    scene.kill("alice")
    scene.advance(5)
    assert not ann.failure

    scene.start("alice", wait=False)
    scene.alice.refuses = ["old"]
    scene.advance(2)

    assert ann.failure.code is Reason.OUTDATED
    assert not scene.disk.records[ann.uuid].isActive
