"""An operator's edits and deletions."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from netgame import Client, Host, Location, Thing, events, f32
from netgame.cli.editing import editRecord
from netgame.cluster.link.operator import OperatorError
from netgame.zeus.stores import tables, transaction
from netgame.zeus.stores.base import ChangeSet
from tests.processes import waitFor
from tests.zeus.test_worlds import netgame

from .guild import Chest, Gift, Guild, Steer, begin, give, guild, join, run, stored, uuid
from .test_shared import deposit, read


def edit(cluster, key, meanwhile=lambda: None, **changes):
    before = cluster.resultOf(cluster.operator.record(key)).data
    meanwhile()
    cluster.resultOf(cluster.operator.edit(key, before, before | changes))


@pytest.mark.parametrize("state", ["walking", "offline", "cut off"])
def test_a_player_is_edited_wherever_they_are(cluster, state):
    ann = join(cluster, "Ann", items="a")
    ann.setInput(Steer(-1))
    if state == "offline":
        ann.leave()
    elif state == "cut off":
        cluster.cut("alice", "zeus")
    cluster.advance(15)

    edit(cluster, uuid(ann), items=["b"])

    assert stored(cluster, ann) == ["b"]
    cluster.heal()
    cluster.advance(25)
    assert stored(cluster, ann) == ["b"] and (state == "offline" or ann.onServer.data["items"] == ["b"])
    assert state != "walking" or len(ann.received(events.Spawned)) == 2


@pytest.mark.parametrize("isOnline", [True, False])
def test_an_edit_of_data_that_has_changed_is_refused_and_can_be_repeated(cluster, isOnline):
    ann = join(cluster, "Ann", items="a")

    def change():
        ann.onServer.data["items"].append("new")
        if not isOnline:
            ann.leave()
            cluster.advance(1)

    with pytest.raises(OperatorError, match="has changed since it was read"):
        edit(cluster, uuid(ann), change, gold=1)
    edit(cluster, uuid(ann), gold=2)

    assert cluster.stored(ann).data == {"items": ["a", "new"], "gold": 2}


def test_an_edit_that_the_game_would_undo_is_refused(startCluster):
    cluster = startCluster(guild(saving=lambda self, subject: subject.data.update(gold=7)))
    ann = join(cluster, "Ann")

    with pytest.raises(OperatorError, match="`saving` writes over"):
        edit(cluster, uuid(ann), gold=1, items=["b"])
    with pytest.raises(OperatorError, match="only the scores"):
        edit(cluster, uuid(ann), netgame={"state": {"x": 1}})

    assert ann.onServer.data == {"items": [], "gold": 7}


def test_a_shared_record_a_world_and_a_thing_are_edited(cluster):
    ann, world = join(cluster, "Ann", items="ab"), cluster.shards["alice"].world
    id = world.add(Chest(-9, [])).id
    run(cluster, ann, deposit("a"))
    cluster.advance(2)

    with pytest.raises(OperatorError, match="has changed"):
        edit(cluster, "shared:bank", lambda: begin(ann, deposit("b")) or cluster.advance(0.001), items=[])
    edit(cluster, "shared:bank", gold=1)
    edit(cluster, "world:alice", gold=2)
    with pytest.raises(OperatorError, match="no longer fits"):
        edit(cluster, f"thing:{id}", state={"x": "far"})
    edit(cluster, f"thing:{id}", state={"x": 9, "items": ["c"]})
    cluster.advance(1)

    assert read(cluster, ann) == {"items": ["a", "b"], "gold": 1}
    assert world.data == cluster.storedWorld("alice").data == {"gold": 2}
    assert [each.all(Thing) for each in (world, cluster.shards["bob"].world)] == [[], [Chest(9, ["c"])]]
    for key in ("thing:999", "world:carol", "shared:", "nonsense"):
        with pytest.raises(OperatorError):
            edit(cluster, key)


def test_deleting_a_player_leaves_nothing_and_returns_their_mail(startCluster, loggedErrors):
    cluster = startCluster(guild(onGift=lambda self, target, gift: 1 / 0))
    ann, ben = join(cluster, "Ann", items="a"), join(cluster, "Ben", 50, "b")
    begin(ben, lambda player, world: world.board("points").set(player, 1))
    run(cluster, ann, give(uuid(ben), "a"))
    loggedErrors.pop()

    cluster.resultOf(cluster.operator.delete("Ben"))
    cluster.advance(5)

    assert uuid(ben) not in cluster.disk.records and not ben.inGame
    assert stored(cluster, ann) == ["a: NO_RECIPIENT"]
    assert run(cluster, ann, lambda player, world: world.board("points").top()) == []
    assert cluster.join("Ben").onServer.data == {"items": []}


def test_the_commands_repair_a_lone_servers_store(tmp_path, monkeypatch):
    store, editor = tmp_path / "guild.db", tmp_path / "editor.py"
    editor.write_text(
        "import sys, pathlib; it = pathlib.Path(sys.argv[1]); it.write_text(it.read_text().replace('3', 'X'))"
    )

    def netgame(*words):
        command = [Path(sys.executable).with_name("netgame"), *words, "--store", store]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        return done.stdout + done.stderr

    with Host(Guild, store=store) as host, Client(Guild, host.server, "Ann") as client:
        waitFor(lambda: (client.poll(), host.world.playing)[1])
        assert "another Zeus or server is using it" in netgame("record", "show", "bank")

    assert netgame("player", "edit", "Ann", "--set", 'items=["a"]', "--set", "items.0=2") == "Edited Ann.\n"
    assert json.loads(netgame("player", "show", "Ann", "--json"))["data"]["items"] == [2]
    assert "no shared record" in netgame("record", "edit", "bank", "--set", "gold=3")
    assert netgame("record", "edit", "bank", "--new", "1", "--set", "gold=3") == "Edited bank.\n"
    monkeypatch.setenv("VISUAL", f"{sys.executable} {editor}")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert "not JSON: Expecting value: line 2" in netgame("record", "edit", "bank")
    editor.write_text(editor.read_text().replace("'X'", "'40'"))
    assert netgame("record", "edit", "bank") == "Edited bank.\n"
    assert json.loads(netgame("record", "show", "bank")) == {"gold": 40}
    assert netgame("record", "mail") == "No mail is stuck.\n"
    assert netgame("player", "delete", "Ann", "--yes") == "Deleted Ann.\n"
    assert "no player is named 'Ann'" in netgame("player", "show", "Ann")


@pytest.mark.parametrize("state", ["in a held seat", "on a dead shard"])
def test_a_player_with_no_connection_is_deleted(cluster, state):
    ann = join(cluster, "Ann", 50, items="a")
    if state == "in a held seat":
        ann.createRoom("hall")
        cluster.advance(1)
    else:
        cluster.cut("bob", "zeus")
    ann.process.kill()
    cluster.advance(15)

    cluster.resultOf(cluster.operator.delete("Ann"))

    cluster.heal()
    cluster.advance(40)
    assert cluster.stored(ann) is None and not cluster.shards["bob"].link.residents


@pytest.mark.parametrize(
    ("action", "anns", "bens"), [("retry", [], ["a"]), ("return", ["a: REFUSED"], []), ("drop", [], [])]
)
def test_kept_mail_is_settled(startCluster, loggedErrors, action, anns, bens):
    cluster = startCluster(
        guild(onGift=lambda game, to, gift: to.data["ready"] and Guild.onGift(game, to, gift))
    )
    ann, ben = join(cluster, "Ann", items="a"), join(cluster, "Ben", 50)
    run(cluster, ann, give(uuid(ben), "a"))
    ben.onServer.data["ready"] = True

    assert cluster.resultOf(cluster.operator.settleMail(uuid(ben), action)) == 1

    cluster.advance(1)
    assert (stored(cluster, ann), stored(cluster, ben)) == (anns, bens)
    assert cluster.resultOf(cluster.operator.failedMail()) == {}
    loggedErrors.clear()


def test_a_thing_from_before_an_update_can_be_edited(cluster):
    class Painted(Thing, saved=True):
        x: f32
        items: list[str]
        paint: int = 0

    Painted.__name__ = "Chest"
    id = cluster.shards["alice"].world.add(Chest(-9, ["a"])).id
    cluster.advance(2)
    cluster.update(guild(things=[Painted]))

    assert cluster.resultOf(editRecord(cluster.operator, f"thing:{id}", ["state.x=-7"]))

    cluster.advance(1)
    assert cluster.shards["alice"].world.things[id].x == -7
    with pytest.raises(OperatorError, match="under state"):
        cluster.resultOf(editRecord(cluster.operator, f"thing:{id}", ["x=-5"]))


def test_an_offline_players_place_is_changed_by_a_move_and_not_by_an_edit(cluster):
    (ann := join(cluster, "Ann")).leave()
    cluster.advance(1)

    with pytest.raises(OperatorError, match="player move"):
        cluster.resultOf(editRecord(cluster.operator, uuid(ann), ["netgame.state.x=70"]))
    cluster.resultOf(cluster.operator.move("Ann", Location(cluster.stored(ann).location.world, 70, 0)))

    assert cluster.join("Ann").onServer.state.x == 70


@pytest.mark.parametrize("score", ["null", '"0"', "1" + "0" * 400])
@pytest.mark.parametrize("isOnline", [True, False])
def test_an_edit_that_would_spoil_the_scores_is_refused(cluster, isOnline, score):
    ann = join(cluster, "Ann")
    run(cluster, ann, lambda player, world: (world.board("laps").set(player, 7), world.saveTogether(player)))
    if not isOnline:
        ann.leave()
        cluster.advance(1)

    with pytest.raises(OperatorError, match="netgame.scores.boards"):
        cluster.resultOf(editRecord(cluster.operator, uuid(ann), [f"netgame.scores.boards.kills={score}"]))

    assert run(cluster, join(cluster, "Ann"), lambda player, world: world.board("laps").scoreOf(player)) == 7


def test_a_thing_that_was_moved_by_an_edit_goes_to_the_shard_for_its_place(cluster):
    id = cluster.shards["alice"].world.add(Chest(-50, [])).id
    cluster.advance(1)
    cluster.stop("alice")

    cluster.resultOf(editRecord(cluster.operator, f"thing:{id}", ["state.x=500"]))
    cluster.start("alice")
    cluster.advance(2)

    assert cluster.shards["bob"].world.things[id].x == 500


@pytest.mark.parametrize("isReturnedFirst", [True, False])
def test_mail_that_returns_to_a_shard_which_has_been_removed_reaches_another(cluster, isReturnedFirst):
    ann, world = join(cluster, "Ann"), cluster.shards["bob"].world
    ann.leave()
    world.guard(world.post, uuid(ann), Gift("prize"))
    cluster.advance(1)
    cluster.stop("bob")
    alone = {"shards": {"alice": {"address": "127.0.0.1:25101", "region": {"world": "overworld"}}}}
    steps = [lambda: cluster.resultOf(cluster.operator.delete(uuid(ann))), lambda: cluster.reload(alone)]

    for step in steps if isReturnedFirst else steps[::-1]:
        step()
    cluster.advance(2)

    assert cluster.storedWorld("alice").data["items"] == ["prize: NO_RECIPIENT"]
    assert not any(each.mail for each in cluster.disk.records.values())


def test_mail_for_a_thing_that_is_dropped_with_its_shard_returns(startCluster, tmp_path):
    class Bank(Thing, saved=True):
        items: list[str]

    cluster, place = startCluster(guild(things=[Bank])), tmp_path / "zeus.db"
    ann, id = join(cluster, "Ann", items=["sword"]), cluster.shards["bob"].world.add(Bank([])).id
    cluster.advance(2)
    cluster.stop("bob")
    run(cluster, ann, give(id, "sword"))
    cluster.stop("zeus")
    place.touch()
    with transaction(place, writing=True) as database:
        tables.write(database, ChangeSet(list(cluster.disk.records.values())))

    assert netgame("drop", place, "bob")[0] == 0

    with transaction(place, writing=False) as database:
        cluster.disk.records = {row[0]: tables.fromRow(row) for row in tables.readRows(database, "TRUE")}
    cluster.start("zeus")
    cluster.advance(5)
    assert stored(cluster, ann) == ["sword: NO_RECIPIENT"]


def test_a_thing_that_an_update_gives_a_place_goes_to_the_shard_for_it(startCluster):
    def migrate(self, saved):
        if saved.kind == "thing":
            saved.state["x"] = 500

    class Chest(Thing, saved=True):
        items: list[str]

    cluster = startCluster(guild(things=[Chest]))
    id = cluster.shards["alice"].world.add(Chest([])).id
    cluster.advance(1)

    cluster.update(guild(saveVersion=2, migrate=migrate))
    cluster.advance(5)

    assert cluster.shards["bob"].world.things[id].x == 500
