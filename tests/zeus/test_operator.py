import pytest
from twisted.internet.defer import ensureDeferred

from netgame.cluster.config import buildConfig
from netgame.cluster.link.operator import OperatorError
from netgame.util.errors import SetupError
from netgame.util.location import Location

from .scene import CELLAR, EAST, PORTAL, WEST, Scene


@pytest.fixture
def operator(scene):
    scene.start("operator", wait=False)
    return scene.operator


def test_status_shows_servers_players_load_and_transfers(scene, operator):
    scene.alice.load = lambda: 0.25
    scene.join()
    scene.advance(2)

    status = scene.result(operator.status())

    online = {each.name: (each.players, each.load) for each in status.servers if each.online}
    assert online == {"alice": (1, 0.25), "bob": (0, None), "gate": (1, None)}
    assert [(each.name, each.target) for each in status.transfers] == [("ann", "alice")]


def test_player_is_shown_by_name_or_uuid_also_when_offline(scene, operator):
    ann = scene.join()
    ann.data["gold"] = 7
    ann.leave()
    scene.advance(5)

    for wanted in ("ann", ann.uuid):
        report = scene.result(operator.show(wanted))
        assert (report.player, report.shard, report.loc, report.data) == (ann.uuid, None, WEST, {"gold": 7})


def test_unknown_and_ambiguous_names_are_errors(scene, operator):
    twins = scene.join(), scene.join()

    with pytest.raises(OperatorError, match=f"{twins[0].uuid}, {twins[1].uuid}"):
        scene.result(operator.kick("ann"))
    with pytest.raises(OperatorError, match="no player is named 'zed'"):
        scene.result(operator.show("zed"))
    with pytest.raises(OperatorError, match="no shard named 'zed'"):
        scene.result(operator.drain("zed"))


def test_move_reports_its_outcome(scene, operator):
    ann = scene.join()

    with pytest.raises(OperatorError, match="TARGET_DOWN"):
        scene.result(operator.move("ann", CELLAR))
    scene.result(operator.move("ann", EAST))
    scene.advance(0.1)

    assert (ann.on, ann.resident.location) == ("bob", EAST)


def test_move_that_the_shard_will_not_start_is_refused_and_not_taken_for_a_later_transfer(scene, operator):
    ann = scene.join()
    scene.alice.transfer = lambda resident, to=None: False
    moved = ensureDeferred(operator.move("ann", EAST))
    scene.advance(2)

    del scene.alice.transfer
    ann.walk(Location("over", 99))

    with pytest.raises(OperatorError, match="TRANSFER_IN_PROGRESS"):
        scene.result(moved)


def test_edit_is_refused_once_a_login_has_loaded_the_old_data(scene, operator):
    ann = scene.join()
    ann.leave()
    scene.advance(5)
    scene.before("player_data", lambda: scene.pause("alice"))
    ann = scene.login(like=ann)
    scene.advance(1)

    with pytest.raises(OperatorError, match="try again"):
        scene.result(operator.edit(ann.uuid, {}, {"gold": 7}))

    scene.resume("alice")
    scene.until(lambda: ann.on)
    assert ann.data == scene.stored(ann) == {}


def test_kicked_player_is_saved_told_why_and_may_return(scene, operator):
    ann = scene.join()
    ann.data["gold"] = 7

    scene.result(operator.kick("ann", "Calm down."))
    scene.advance(5)

    assert tuple(ann.failure) == tuple(scene.alice.lastDrop) == ("KICKED", "Calm down.")
    assert scene.join(like=ann).data == {"gold": 7}


def test_ban_outlasts_a_restart_until_it_is_lifted(scene, operator):
    ann = scene.join()
    scene.result(operator.ban("ann", "Cheating."))
    scene.kill("zeus")
    scene.startZeus()
    scene.advance(2)

    again = scene.login(like=ann)
    scene.advance(0.1)
    assert tuple(again.failure) == ("BANNED", "Cheating.")

    scene.result(operator.unban(ann.uuid))
    assert scene.join(like=ann).on == "alice"


def test_drain_moves_players_to_the_spare_where_they_stand(scene, operator):
    scene.start("spare", "carol")
    ann, ben, progress = scene.join(), scene.join("ben"), []
    ben.resident.location = PORTAL

    assert scene.result(operator.drain("alice", progress.append)) == 0
    scene.advance(0.1)

    assert (progress[0], progress[-1]) == (2, 0)
    assert (ann.on, ben.on, ben.resident.location) == ("spare", "spare", PORTAL)


def test_drain_outlasts_restarts_until_it_is_undone(scene, operator):
    scene.start("spare")
    scene.result(operator.drain("alice"))
    scene.kill("zeus")
    scene.kill("alice")
    scene.startZeus()
    scene.start("alice")
    scene.advance(2)
    assert (scene.alice.draining, scene.join().on) == (True, "spare")

    scene.result(operator.undrain("alice"))

    assert (scene.join("ben").on, scene.alice.draining) == ("alice", False)


def test_drain_with_no_spare_disconnects_nobody(scene, operator):
    ann = scene.join()

    assert scene.result(operator.drain("alice", timeout=5)) == 1
    assert ann.on == "alice"


def test_operator_is_told_when_zeus_is_unreachable(network):
    scene = Scene(network)
    scene.start("operator", wait=False)

    with pytest.raises(OperatorError, match="127.0.0.1:25040: Connection was refused"):
        scene.result(scene.operator.status())


def test_positions_flow_only_while_somebody_watches(scene):
    scene.join()
    seen = scene.record()

    def reportsIn(seconds):
        seen.clear()
        scene.advance(seconds)
        return sum(sender == "alice" and message["type"] == "positions" for sender, _, message in seen)

    assert reportsIn(5) == 0
    scene.zeus.watch()
    assert reportsIn(1.1) == 5
    assert [(each.name, each.loc) for each in scene.zeus.watch()["alice"]] == [("ann", WEST)]
    scene.advance(5.1)
    assert reportsIn(5) == 0


def test_reload_adds_a_shard_with_nobody_disconnected(scene):
    ann = scene.join()
    shards = scene.document["shards"]
    shards["alice"]["region"]["x"] = [-20, 0]
    shards["dave"] = {"address": "127.0.0.1:25105", "region": {"world": "over", "x": [None, -20]}}
    scene.document["portals"] = []
    scene.config = buildConfig(scene.document)

    scene.zeus.reload(scene.config, scene.secrets)
    scene.start("dave")
    assert not scene.alice.region.contains(PORTAL)
    ann.walk(PORTAL)
    scene.advance(0.1)

    assert (ann.on, ann.address.port) == ("dave", 25105)


def test_reload_closes_a_removed_shard_and_refuses_a_new_store(scene):
    with pytest.raises(SetupError, match="zeus: cannot change while running"):
        scene.zeus.reload(
            buildConfig(scene.document | {"zeus": {"address": "127.0.0.1:25040", "store": "b.db"}})
        )
    del scene.document["shards"]["bob"]

    scene.zeus.reload(buildConfig(scene.document))
    scene.advance(3)

    assert (scene.alice.online, scene.bob.online) == (True, False)
