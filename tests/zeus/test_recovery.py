import pytest

from .scene import EAST, Scene

MESSAGES = [
    "save_player_data",
    "player_data_saved",
    "init_transfer",
    "receive_player_request",
    "accept_transfer",
    "transfer_player_data",
    "ready_player_transfer",
    "commit_transfer",
    "transfer_player_bungee",
    "player_joined",
]


def restartZeus(scene):
    scene.kill("zeus")
    scene.network.process("init").callLater(1, scene.startZeus)


def keepWalking(scene, player, seconds):
    for _ in range(2 * seconds):
        if player.on == "alice":
            player.walk(EAST)
        scene.advance(0.5)


@pytest.mark.parametrize("message", MESSAGES)
@pytest.mark.parametrize("victim", ["zeus", "alice", "bob", "gate"])
def test_transfer_has_one_outcome_and_needs_no_new_login(scene, victim, message):
    ann = scene.join()
    ann.data["gold"] = 7
    scene.before(message, lambda: restartZeus(scene) if victim == "zeus" else scene.reset(victim))

    keepWalking(scene, ann, seconds=8)

    assert (ann.on, ann.data, ann.resident.epoch, ann.resident.state) == ("bob", {"gold": 7}, 2, {"speed": 3})
    assert (len(scene.alice.drops), scene.bob.drops, scene.bob.arriving) == (1, [], [])


@pytest.mark.parametrize("landed", [False, True])
def test_commit_whose_write_is_in_doubt_is_settled_by_the_store(scene, landed):
    ann = scene.join()
    scene.before("ready_player_transfer", lambda: scene.disk.failNextWrite(landed=landed))

    ann.walk(EAST)
    scene.advance(5)

    assert ann.on == scene.ownerOf(ann) == ("bob" if landed else "alice")
    assert not ann.resident.frozen


def test_broken_store_acknowledges_nothing_until_it_is_mended(scene):
    ann = scene.join()
    ann.data["gold"] = 7
    scene.disk.broken = True

    saved = scene.alice.save(ann.resident)
    scene.advance(60)
    assert (saved.called, ann.on, scene.zeus.active) == (False, "alice", False)
    scene.disk.broken = False

    assert scene.result(saved) is True
    assert scene.stored(ann) == {"gold": 7}


def test_restarted_zeus_waits_for_the_last_save_of_a_player_who_left_meanwhile(scene):
    ann = scene.join()
    scene.kill("zeus")
    ann.data["gold"] = 7
    ann.leave()
    scene.pause("alice")
    scene.startZeus()
    again = scene.login(like=ann)
    scene.advance(2)

    scene.resume("alice")
    scene.until(lambda: again.on)

    assert again.data == {"gold": 7}


def test_restarted_shard_is_relieved_of_players_it_does_not_have(scene):
    ann = scene.join()
    scene.kill("gate")
    scene.kill("alice")

    scene.start("alice")

    assert scene.ownerOf(ann) is None


def test_lost_link_alone_takes_no_player(scene):
    ann = scene.join()
    scene.cut("alice")
    scene.cut("gate")
    scene.advance(120)

    scene.network.heal()
    scene.advance(10)

    assert (ann.on, ann.resident.epoch, ann.failure, scene.alice.online) == ("alice", 1, None, True)


def test_processes_start_in_any_order(network):
    scene = Scene(network)
    scene.start("gate", "alice", wait=False)
    scene.advance(30)

    scene.startZeus()
    scene.advance(1.1)

    assert scene.join().on == "alice"


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_standby_takes_over_within_twenty_seconds(network, fault):
    addresses = ["127.0.0.1:25040", "127.0.0.1:25041"]
    scene = Scene(network, zeus={"address": addresses, "store": "postgresql://unused"})
    scene.disk.leaseSeconds = 8
    scene.startZeus()
    scene.startZeus(index=1, name="standby")
    scene.start("alice", "bob", "gate")
    ann = scene.join()

    getattr(scene, fault)("zeus")
    keepWalking(scene, ann, seconds=20)
    assert (ann.on, ann.resident.epoch) == ("bob", 2)

    scene.resume("zeus")
    scene.advance(3)
    assert scene.standby.active
    assert fault == "kill" or not scene.zeus.active


@pytest.mark.parametrize("wallClockStep", [0, -3600])
def test_clock_runs_on_across_a_restart(scene, wallClockStep):
    clock, readings = scene.alice.clock, []
    offset = clock.now() - scene.network.now
    scene.network.checks.append(lambda: readings.append(clock.now()))
    scene.kill("zeus")
    scene.advance(30)
    scene.disk.settings["clock"][1] -= wallClockStep

    scene.startZeus()
    scene.advance(10)

    assert readings == sorted(readings)
    for time in (clock.now(), scene.zeus.status().time):
        assert time - scene.network.now == pytest.approx(offset, abs=0.01)


@pytest.mark.parametrize("rate", [0.999, 1.001])
def test_follower_with_a_drifting_clock_stays_in_step(bare, rate):
    bare.start("alice", wait=False)
    bare.processes["alice"].clockRate = rate
    bare.processes["alice"].conditions.latency = 0.04
    assert not bare.alice.clock.isSet

    bare.advance(300)

    assert bare.alice.clock.now() == pytest.approx(bare.zeus.status().time, abs=0.01)
