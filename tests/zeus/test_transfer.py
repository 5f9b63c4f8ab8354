from uuid import UUID

import pytest
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater

from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.util.location import Location
from netgame.zeus.protocol import ZeusProtocol

from .scene import CELLAR, EAST, PORTAL, WEST, Scene

NOBODY = str(UUID(int=999))
HERE = {"world": "over", "x": 10, "y": 0}


def test_player_crosses_with_data_and_state_in_the_documented_order(scene):
    ann = scene.join()
    ann.data["gold"] = 7
    seen = scene.record()

    ann.walk(EAST)
    scene.advance(0.1)

    assert (ann.on, ann.data, ann.resident.state) == ("bob", {"gold": 7}, {"speed": 3})
    assert (ann.resident.location, ann.resident.source, ann.address.port) == (EAST, "alice", 25102)
    assert scene.alice.drops == [("ann", "TRANSFERRED")]
    assert [f"{sender}>{receiver} {message['type']}" for sender, receiver, message in seen] == [
        "alice>zeus save_player_data",
        "zeus>alice player_data_saved",
        "alice>zeus init_transfer",
        "zeus>bob receive_player_request",
        "bob>zeus reply_receive_player_request",
        "zeus>alice accept_transfer",
        "alice>zeus transfer_player_data",
        "zeus>bob transfer_player_data",
        "bob>zeus load_player_data",
        "zeus>bob player_data",
        "bob>zeus ready_player_transfer",
        "zeus>alice commit_transfer",
        "zeus>bob commit_transfer",
        "zeus>gate transfer_player_bungee",
        "bob>zeus player_joined",
    ]


def test_portal_leads_to_its_exit(scene):
    scene.start("carol")
    ann = scene.join()

    ann.walk(PORTAL)
    assert ann.resident.destination == CELLAR
    scene.until(lambda: ann.on == "carol")

    assert ann.resident.location == CELLAR


def test_destination_in_own_region_needs_no_transfer(scene):
    ann = scene.join()

    scene.alice.transfer(ann.resident, Location("over", -99))

    assert (ann.resident.frozen, ann.resident.location.x) == (False, -99)


def test_destination_in_own_region_needs_no_zeus(scene):
    ann = scene.join()
    scene.kill("zeus")
    scene.advance(0.1)

    assert scene.alice.transfer(ann.resident, Location("over", -99))
    assert ann.resident.location.x == -99


def test_second_transfer_is_ignored_while_one_is_open(scene):
    ann = scene.join()

    assert [ann.walk(EAST), ann.walk(EAST)] == [True, False]


def test_next_candidate_is_asked_when_the_first_is_full(scene):
    scene.start("spare")
    scene.bob.capacity = 0
    ann = scene.join()

    ann.walk(EAST)
    scene.advance(0.1)

    assert ann.on == "spare"


def test_reserved_slots_count_against_capacity(scene):
    scene.bob.capacity = 1
    scene.bob.acceptPlayer = lambda resident: deferLater(scene.bob.reactor, 1, lambda: True)
    ann, ben = scene.join(), scene.join("ben")

    ann.walk(EAST)
    ben.walk(EAST)
    scene.advance(0.5)
    assert [each.name for each in scene.bob.arriving] == ["ann"]
    scene.advance(1)

    assert (ann.on, ben.on, scene.alice.rejections) == ("bob", "alice", ["TARGET_REJECT"])


@pytest.mark.parametrize(
    ("to", "reason"),
    [(Location("void"), "NO_TARGET_FOUND"), (CELLAR, "TARGET_DOWN"), (EAST, "TARGET_REJECT")],
)
def test_rejected_player_plays_on(scene, to, reason):
    scene.bob.acceptPlayer = lambda resident: False
    ann = scene.join()

    scene.alice.transfer(ann.resident, to)
    scene.advance(0.1)

    assert scene.alice.rejections == [reason]
    assert (ann.on, ann.resident.frozen, ann.resident.location) == ("alice", False, WEST)
    assert scene.zeus.transferOutcomes == {reason: 1}
    assert scene.bob.arriving == []


def test_retries_back_off(scene):
    ann = scene.join()

    for _ in range(200):
        ann.walk(PORTAL)
        scene.advance(0.1)

    assert len(scene.alice.rejections) == 5  # At 0, 1, 3, 7 and 15 s.


def test_proxy_is_an_invalid_source(scene):
    door = scene.peer("door")

    door.send("init_transfer", id="t", player=scene.join().uuid, loc=HERE)

    assert door.expect("reject_transfer") == {
        "type": "reject_transfer",
        "id": "t",
        "reason": "INVALID_SOURCE",
    }


def test_shard_cannot_move_anothers_player(scene):
    carol = scene.peer("carol")

    for player in (scene.join().uuid, NOBODY):
        carol.send("init_transfer", id="t", player=player, loc=HERE)
        assert carol.expect("reject_transfer")["reason"] == "NOT_OWNER"


def test_competing_transfer_is_rejected_and_the_first_goes_on(bare):
    bare.start("bob", "gate")
    alice, ann = bare.peer("alice"), bare.peer("door")
    ann.send("player_login", id="in", player=NOBODY, name="ann")
    alice.expect("receive_player_request")
    alice.send("reply_receive_player_request", id="in", accept=True)
    alice.send("ready_player_transfer", id="in")
    alice.expect("commit_transfer")

    alice.send("init_transfer", id="one", player=NOBODY, loc=HERE)
    alice.send("init_transfer", id="two", player=NOBODY, loc=HERE)

    assert alice.expect("reject_transfer") | {"type": 0} == {
        "type": 0,
        "id": "two",
        "reason": "TRANSFER_IN_PROGRESS",
    }
    assert alice.expect("accept_transfer")["id"] == "one"


@pytest.mark.parametrize("message", ["receive_player_request", "player_data"])
def test_target_has_ten_seconds_for_each_answer(scene, message):
    ann = scene.join()
    scene.before(message, lambda: scene.pause("bob"))

    ann.walk(EAST)
    scene.advance(9.95)
    assert ann.resident.frozen
    scene.advance(0.1)
    assert scene.alice.rejections == ["TARGET_TIMEOUT"]

    scene.resume("bob")
    scene.advance(2)
    assert (ann.on, scene.ownerOf(ann), scene.bob.arriving) == ("alice", "alice", [])


def test_slow_candidates_cannot_outlast_the_sources_deadline(scene):
    scene.start("spare")
    scene.bob.acceptPlayer = lambda resident: deferLater(scene.bob.reactor, 9, lambda: False)
    scene.spare.acceptPlayer = lambda resident: Deferred()
    ann = scene.join()

    ann.walk(EAST)
    scene.advance(16)

    assert (scene.alice.rejections, scene.alice.drops) == (["TARGET_TIMEOUT"], [])


def test_target_that_dies_is_down(scene):
    ann = scene.join()
    scene.before("player_data", lambda: scene.kill("bob"))

    ann.walk(EAST)
    scene.advance(0.1)

    assert scene.alice.rejections == ["TARGET_DOWN"]


def test_logging_out_aborts_the_transfer(scene):
    scene.bob.acceptPlayer = lambda resident: Deferred()
    ann = scene.join()
    ann.walk(EAST)
    scene.advance(0.1)

    ann.leave()
    scene.advance(0.1)

    assert scene.zeus.transferOutcomes == {"PLAYER_LOGOFF": 1}
    assert (scene.ownerOf(ann), scene.bob.arriving) == (None, [])


@pytest.mark.parametrize("message", ["init_transfer", "ready_player_transfer"])
def test_source_drops_the_player_after_fifteen_seconds_without_an_outcome(scene, message):
    ann = scene.join()
    scene.before(message, lambda: scene.pause("zeus"))

    ann.walk(EAST)
    scene.advance(14.95)
    assert ann.resident.frozen
    scene.advance(0.1)
    assert (scene.alice.drops, scene.alice.rejections) == ([("ann", "DEADLINE")], [])

    scene.resume("zeus")
    scene.until(lambda: ann.on == "bob")


def test_player_is_unfrozen_when_the_save_takes_two_seconds(scene):
    ann = scene.join()
    scene.disk.writeSeconds = 3

    ann.walk(EAST)
    scene.advance(2.01)
    assert scene.alice.rejections == ["SAVE_TIMEOUT"]
    scene.advance(10)

    assert (ann.on, scene.zeus.transferOutcomes) == ("alice", {})
    assert scene.alice.transferOutcomes == {"SAVE_TIMEOUT": 1}


def test_no_transfer_starts_without_a_link(scene):
    ann = scene.join()
    scene.kill("zeus")
    scene.advance(0.1)

    assert not ann.walk(EAST)


def test_deadline_during_the_commits_write_aborts_nothing(scene):
    ann = scene.join()
    scene.before("ready_player_transfer", lambda: setattr(scene.disk, "writeSeconds", 11))

    ann.walk(EAST)
    scene.advance(10.5)
    assert ann.on == "alice"
    scene.advance(1)

    assert (ann.on, scene.alice.rejections) == ("bob", [])


def test_ticket_that_outruns_the_commit_waits_for_it(scene):
    ann = scene.join()
    scene.before("ready_player_transfer", lambda: setattr(scene.processes["bob"].conditions, "latency", 1))

    ann.walk(EAST)
    scene.advance(0.5)
    assert (ann.login.shard, ann.on) == ("bob", None)
    scene.advance(1)

    assert ann.on == "bob"


def test_made_up_reused_and_expired_tickets_are_refused(scene, logged):
    ann, ben = scene.join(), scene.login("ben")
    ben.dialsShards = False
    scene.advance(10.1)
    assert scene.ownerOf(ben) is None

    for ticket, why in (("direct", "did not issue"), (ann.ticket, "used before"), (ben.ticket, "expired")):
        with pytest.raises(TicketRefused, match=why):
            scene.result(scene.alice.admit(ticket))
        assert why in logged[-1]
    assert not [line for line in logged if ann.ticket in line or ben.ticket in line or "hush" in line]


def test_state_survives_a_source_that_closes_before_the_switch_arrives(scene):
    ann = scene.join()
    scene.processes["gate"].conditions.latency = 0.05
    scene.before("commit_transfer", ann.loseShard)

    ann.walk(EAST)
    scene.until(lambda: ann.on == "bob")

    assert ann.resident.state == {"speed": 3}


STEPS = ["player_data_saved", "init_transfer", "accept_transfer", "ready_player_transfer", "commit_transfer"]


@pytest.mark.parametrize("message", [*STEPS, "transfer_player_bungee", "player_joined"])
def test_player_who_leaves_at_any_step_is_released_with_their_data(scene, message):
    ann = scene.join()
    ann.data["gold"] = 7
    scene.before(message, ann.leave)

    ann.walk(EAST)
    scene.advance(1)

    assert (scene.ownerOf(ann), scene.stored(ann)) == (None, {"gold": 7})
    assert not (scene.alice.residents or scene.bob.residents or scene.bob.arriving)


def test_subclass_vetoes_and_routes(network):
    class Warden(ZeusProtocol):
        async def vetoTransfer(self, transfer):
            await deferLater(self.reactor, 0.5)
            return "Pay the toll." if transfer.name == "ben" else None

        def route(self, transfer):
            return ["spare"] if transfer.source else super().route(transfer)

    scene = Scene(network)
    scene.startZeus(Warden)
    scene.start("alice", "bob", "spare", "gate")
    ann, ben, told = scene.join(), scene.join("ben"), []
    scene.alice.unfreezePlayer = lambda resident, reason: told.append(tuple(reason))

    ann.walk(EAST)
    ben.walk(EAST)
    scene.advance(1)

    assert (ann.on, ben.on, told) == ("spare", "alice", [("VETOED", "Pay the toll.")])


@pytest.mark.parametrize("hook", ["locate", "freezePlayer", "savePlayer", "playerState"])
def test_failing_hook_costs_only_that_player(scene, loggedErrors, hook):
    ann, ben = scene.join(), scene.join("ben")
    working = getattr(scene.alice, hook)
    setattr(scene.alice, hook, lambda resident: 1 / 0 if resident.name == "ann" else working(resident))

    ann.walk(EAST)
    ben.walk(EAST)
    scene.advance(0.1)

    assert sorted(scene.alice.drops) == [("ann", "ERROR"), ("ben", "TRANSFERRED")]
    assert {type(error) for error in loggedErrors} == {ZeroDivisionError}
    loggedErrors.clear()


def test_every_process_logs_the_transfers_id(scene, logged):
    ann = scene.join()

    ann.walk(EAST)
    scene.advance(0.1)

    report = scene.zeus.recentTransfers[-1]
    assert (report.name, report.source, report.target, report.reason) == ("ann", "alice", "bob", None)
    for words in ("is frozen", "COMMITTED", "switching", "has joined"):
        assert any(report.id in line and words in line for line in logged)
    assert scene.alice.freezeDurations.count == 1
