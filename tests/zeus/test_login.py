import pytest

from netgame.zeus.protocol import ZeusProtocol

from .scene import EAST, WEST, Scene


def test_new_player_starts_at_the_spawn_and_returns_where_they_left(scene):
    ann = scene.join()
    assert (ann.resident.location, ann.resident.byLogin, ann.data, ann.resident.state) == (WEST, True, {}, {})
    ann.data["gold"], ann.resident.location = 7, EAST

    ann.leave()
    scene.advance(5)
    again = scene.join(like=ann)

    assert (again.on, again.data) == ("bob", {"gold": 7})


def test_name_is_made_printable(scene):
    assert scene.join("an\x1b[2Jn\n").resident.name == "an[2Jn"


def test_first_login_fails_when_no_shard_is_up(bare):
    bare.start("gate")

    ann = bare.login()
    bare.advance(0.1)

    assert ann.failure.code == "TARGET_DOWN"
    assert not bare.gate.logins


def test_first_login_waits_a_few_seconds_for_zeus(scene):
    scene.kill("zeus")
    scene.advance(0.1)
    ann = scene.login()
    scene.advance(4)
    ben = scene.login("ben")
    scene.advance(1.1)
    assert (ann.failure.code, ben.failure) == ("ZEUS_DOWN", None)

    scene.startZeus()
    scene.until(lambda: ben.on or ben.failure)

    assert ben.on == "alice"


@pytest.mark.parametrize("via", ["gate", "door"])
def test_newer_login_wins_and_gets_the_last_save(scene, via):
    scene.start("door")
    old = scene.join()
    old.data["gold"] = 7

    new = scene.join(like=old, via=via)
    scene.advance(70)

    assert (old.failure.code, new.failure, new.data) == ("REPLACED", None, {"gold": 7})
    assert scene.zeus.loginOutcomes["COMMITTED"] == 2


def test_replaced_proxy_that_was_cut_off_does_not_fight(scene):
    scene.start("door")
    old = scene.join()
    scene.cut("gate")
    new = scene.join(like=old, via="door")
    scene.advance(20)

    scene.network.heal()
    scene.advance(10)

    assert (old.failure.code, new.on, new.resident.epoch) == ("REPLACED", "alice", 2)


def test_login_waits_five_seconds_for_a_paused_owner_who_then_cannot_save(scene):
    scene.start("spare")
    old = scene.join()
    old.data["gold"], old.resident.location = 7, EAST
    scene.result(scene.alice.save(old.resident))
    old.data["gold"] = 8
    scene.pause("alice")

    new = scene.login(like=old)
    scene.advance(4.9)
    assert new.on is None
    scene.advance(0.2)
    scene.resume("alice")
    scene.advance(1)

    assert (new.on, scene.stored(new), scene.alice.residents) == ("bob", {"gold": 7}, {})


def test_killed_shards_players_go_to_the_spare(scene):
    scene.start("spare")
    ann = scene.join()
    ann.data["gold"] = 7
    scene.advance(10)

    scene.kill("alice")
    scene.advance(0.1)

    assert (ann.on, ann.data) == ("spare", {"gold": 7})


def test_players_wait_for_their_shard_across_a_lost_zeus(scene):
    ann = scene.join()
    scene.kill("alice")
    scene.advance(10.5)
    assert scene.zeus.loginOutcomes["TARGET_DOWN"] == 11
    scene.kill("zeus")
    scene.advance(20)

    scene.startZeus()
    scene.start("alice")
    scene.advance(3)

    assert (ann.on, ann.failure) == ("alice", None)


def test_player_is_told_after_a_minute_without_a_shard(scene):
    ann = scene.join()

    scene.kill("alice")
    scene.advance(59.9)
    assert ann.failure is None
    scene.advance(0.2)

    assert ann.failure.code == "NO_SHARD"


def test_shard_that_the_proxy_cannot_reach_does_not_hold_a_player_for_ever(scene):
    ann = scene.join()
    ann.attach = lambda *args: scene.gate.shardLost(ann.login)

    ann.loseShard()
    scene.advance(61)

    assert ann.failure.code == "NO_SHARD"
    assert scene.zeus.loginOutcomes["COMMITTED"] < 65


def test_each_lost_shard_gets_a_whole_minute(scene):
    ann = scene.join()

    for _ in range(2):
        scene.kill("alice")
        scene.advance(50)
        scene.start("alice")
        scene.advance(2)

    assert (ann.on, ann.failure) == ("alice", None)


def test_killed_proxys_player_logs_in_at_once_through_another(scene):
    scene.start("door")
    old = scene.join()
    old.data["gold"] = 7

    scene.kill("gate")
    new = scene.login(like=old, via="door")
    scene.advance(0.1)

    assert (new.on, new.data) == ("alice", {"gold": 7})


@pytest.mark.parametrize(
    "message", ["player_login", "receive_player_request", "player_data", "commit_transfer", "player_joined"]
)
def test_login_abandoned_at_any_step_leaves_nothing_behind(scene, message):
    ann = scene.login()
    scene.before(message, ann.leave)

    scene.advance(1)

    assert not (scene.alice.residents or scene.alice.arriving)
    assert not any(record.isActive for record in scene.disk.records.values())


def test_vetoed_login_does_not_displace_the_player(network):
    class Doorman(ZeusProtocol):
        def vetoLogin(self, login):
            return "Not you." if login.name == "mallory" else None

    scene = Scene(network)
    scene.startZeus(Doorman)
    scene.start("alice", "gate")
    ann = scene.join()

    mallory = scene.login("mallory", like=ann)
    scene.advance(1)

    assert (tuple(mallory.failure), ann.on) == (("VETOED", "Not you."), "alice")


def test_guests_data_follows_them_and_goes_when_they_do(scene):
    guest = scene.join(guest=True)
    guest.data["gold"] = 7
    guest.walk(EAST)
    scene.until(lambda: guest.on == "bob")
    guest.loseShard()
    scene.until(lambda: guest.on == "bob")
    assert (guest.data, guest.resident.guest) == ({"gold": 7}, True)

    guest.leave()
    scene.advance(0.1)

    assert guest.uuid not in scene.disk.records


@pytest.mark.parametrize("victims", [["gate"], ["zeus"], ["zeus", "gate"]])
def test_guest_is_deleted_although_processes_died_meanwhile(scene, victims):
    guest = scene.join(guest=True)

    for victim in victims:
        scene.kill(victim)
    guest.leave()
    if "zeus" in victims:
        scene.startZeus()
    scene.advance(90)

    assert guest.uuid not in scene.disk.records


def test_guest_never_opens_anothers_data(scene):
    ann, guest = scene.join(), scene.join(guest=True)
    guest.data["gold"] = 7

    impostor, next = scene.login(like=ann, guest=True), scene.join(like=guest, guest=True)

    assert (impostor.failure.code, ann.on, next.data) == ("VETOED", "alice", {})


def test_players_who_left_are_kept_in_the_store_only(scene):
    ann = scene.join()
    ann.leave()
    scene.advance(3)

    scene.disk.records[ann.uuid].data = b'{"edited": true}'

    assert scene.join(like=ann).data == {"edited": True}
