"""Shared records."""

from contextlib import suppress
from copy import deepcopy

import pytest
from twisted.internet.defer import Deferred

from netgame import LimitReached, Location, Unavailable, events

from .guild import Gift, Steer, begin, guild, join, run, stored, uuid, worlds


def deposit(item, key="bank"):
    async def hook(player, world):
        async with world.shared(key, player) as bank:
            bank.setdefault("items", []).append(item)
            player.data["items"].remove(item)

    return hook


def read(scene, client, key="bank"):
    async def hook(player, world):
        async with world.shared(key) as bank:
            return dict(bank)

    return run(scene, client, hook)


def test_many_take_their_turns_and_each_is_saved_with_the_record(scene):
    players = [join(scene, f"P{n}", 50 * (-1) ** n, [f"{n}.{i}" for i in range(20)]) for n in range(4)]

    outcomes = [begin(it, deposit(f"{n}.{i}")) for i in range(20) for n, it in enumerate(players)]
    scene.runUntil(lambda: all(outcomes))
    scene.advance(0.01)

    assert outcomes == [[None]] * 80 and [stored(scene, each) for each in players] == [[]] * 4
    scene.update(scene.game)
    assert len(set(read(scene, players[0])["items"])) == 80


def test_blocks_with_keys_in_opposite_orders_do_not_deadlock(scene):
    ann, ben = join(scene, "Ann"), join(scene, "Ben", 50)

    def move(*keys):
        async def hook(player, world):
            async with world.shared(*keys) as (source, target):
                source["gold"], target["gold"] = source.get("gold", 0) - 1, target.get("gold", 0) + 1

        return hook

    outcomes = [
        begin(*each) for each in [(ann, move("a", "b")), (ben, move("b", "a"))] * 20 + [(ann, move("a", "b"))]
    ]
    scene.runUntil(lambda: all(outcomes), 2)

    assert (read(scene, ann, "a"), read(scene, ann, "b")) == ({"gold": -1}, {"gold": 1})


@pytest.mark.parametrize(
    ("mistake", "error"),
    [("raises", "division"), ("awaits", "cannot await"), ("nests", "all the keys"), ("overfills", "no room")],
)
def test_a_block_that_fails_is_undone_and_frees_its_record(scene, mistake, error):
    ann, ben = join(scene, "Ann", items="a"), join(scene, "Ben", 50)

    async def hook(player, world):
        try:
            async with world.shared("bank", player) as bank:
                bank["items"] = [player.data["items"].pop()] * (2**19 if mistake == "overfills" else 1)
                world.post(uuid(ben), Gift("a"))
                if mistake == "awaits":
                    await Deferred()
                if mistake == "nests":
                    async with world.shared("other"):
                        pass
                return 1 / (mistake != "raises")
        except Exception as caught:
            return str(caught)

    assert error in run(scene, ann, hook)
    started = scene.network.now
    assert read(scene, ben) == {} and scene.network.now - started < 0.5
    assert ann.onServer.data["items"] == ["a"] and stored(scene, ben) == []


def test_tick_reaches_a_record_through_guard(scene, loggedErrors):
    ann, world = join(scene, "Ann"), worlds(scene)[0]

    async def count():
        async with world.shared("bank") as bank:
            bank["count"] = 1

    unguarded = Deferred.fromCoroutine(count())
    unguarded.addErrback(lambda failure: failure.getErrorMessage())
    world.guard(count)
    scene.advance(1)

    assert "world.guard" in unguarded.result and read(scene, ann) == {"count": 1}


@pytest.mark.parametrize("key", ["", "x" * 129, "a\0b", "\ud800"])
def test_a_name_that_a_player_has_typed_badly_kicks_nobody(scene, key):
    ann = join(scene, "Ann", items="a")

    assert type(run(scene, ann, deposit("a", key))) is LimitReached and ann.inGame


def holding(cluster, client, shard):
    """Cut a shard off just as it has run a block, whose save then waits."""

    async def hook(player, world):
        async with world.shared("bank", player) as bank:
            bank["items"] = [player.data["items"].pop()]
            cluster.cut(shard, "zeus")

    outcome = begin(client, hook)
    cluster.advance(0.1)
    return outcome


def test_a_holder_that_is_cut_off_loses_the_record_and_its_player_goes_back(cluster):
    ann, ben = join(cluster, "Ann", items="a"), join(cluster, "Ben", 50, "b")
    holding(cluster, ann, "alice")

    assert run(cluster, ben, deposit("b")) is None
    cluster.heal()
    cluster.advance(5)

    assert read(cluster, ben) == {"items": ["b"]} and ann.onServer.data["items"] == stored(cluster, ann) == [
        "a"
    ]


def test_a_holder_keeps_a_record_that_nobody_wants_through_a_restart_of_zeus(cluster):
    ann = join(cluster, "Ann", items="a")
    outcome = holding(cluster, ann, "alice")

    cluster.kill("zeus")
    cluster.heal()
    cluster.advance(20)
    cluster.start("zeus")
    cluster.advance(8)

    assert outcome == [None] and read(cluster, ann) == {"items": ["a"]} and stored(cluster, ann) == []


def test_a_shard_that_stalls_before_its_block_does_not_run_it(cluster):
    ann, ben = join(cluster, "Ann", items="a"), join(cluster, "Ben", 50, "b")
    outcome = begin(ann, deposit("a"))
    cluster.runUntil(lambda: "shared:bank" in cluster.disk.records)
    cluster.pause("alice")

    run(cluster, ben, deposit("b"))
    cluster.resume("alice")
    cluster.advance(1)

    assert type(outcome[0]) is Unavailable and len(ann.received(events.WorldEntered)) == 1
    assert read(cluster, ann) == {"items": ["b"]}


def test_a_flood_a_deadline_and_a_missing_zeus_kick_nobody(cluster):
    ann = join(cluster, "Ann", items="a" * 100)
    cluster.disk.writeSeconds = 0.5

    outcomes = [begin(ann, deposit("a")) for _ in range(100)]
    cluster.runUntil(lambda: all(outcomes))
    cluster.kill("zeus")
    cluster.advance(1)
    last = run(cluster, ann, deposit("a"))

    kinds = [type(each) for [each] in outcomes]
    assert set(kinds) == {type(None), Unavailable, LimitReached} and type(last) is Unavailable
    assert len(stored(cluster, ann)) == 100 - kinds.count(type(None)) and not ann.received(
        events.Disconnected
    )


def test_a_lease_is_not_revoked_while_a_slow_store_holds_up_its_grant(cluster):
    ann, ben = join(cluster, "Ann", items="a"), join(cluster, "Ben", 50, "b")
    cluster.advance(1)
    cluster.disk.writeSeconds = 6

    outcomes = [begin(ann, deposit("a")), begin(ben, deposit("b"))]
    cluster.advance(5.9)
    cluster.disk.writeSeconds = 0.01
    cluster.runUntil(lambda: all(outcomes))
    cluster.advance(1)

    assert outcomes == [[None], [None]] and stored(cluster, ann) == stored(cluster, ben) == []
    assert sorted(read(cluster, ann)["items"]) == ["a", "b"]


def test_a_portal_takes_one_who_has_arrived_and_entered_it_while_a_block_waited(startCluster):
    portal = {"from": {"world": "overworld", "x": [-20, -5]}, "to": {"world": "overworld", "x": -200}}
    cluster = startCluster(guild(), {"portals": [portal]})
    ann = join(cluster, "Ann", items="a")
    player = ann.onServer
    player.sendTo(Location("overworld", -30, 0))
    cluster.runUntil(lambda: player.state.x == -30)

    cluster.pause("zeus")
    begin(ann, deposit("a"))
    cluster.advance(0.2)
    player.teleport(-10, 0)
    cluster.resume("zeus")
    cluster.advance(1)

    assert player.state.x == -200


@pytest.mark.parametrize(("seconds", "left"), [(0.3, []), (3, ["a"])])
def test_a_transfer_waits_for_a_block_but_only_briefly(cluster, seconds, left):
    ann = join(cluster, "Ann", -4, "a")
    cluster.pause("zeus")

    outcome = begin(ann, deposit("a"))
    ann.setInput(Steer(1))
    cluster.advance(seconds)
    cluster.resume("zeus")
    cluster.advance(4)

    assert (cluster.ownerOf(ann), stored(cluster, ann), outcome[0] is None) == ("bob", left, not left)
    assert not ann.received(events.Disconnected)


def test_an_empty_record_takes_no_room_in_the_store(cluster):
    assert read(cluster, join(cluster, "Ann"), "name:ann") == {}
    assert [key for key in cluster.disk.records if key.startswith("shared:")] == []


def test_a_record_passes_through_migrate(scene):
    ann = join(scene, "Ann", items="a")
    run(scene, ann, deposit("a"))

    def migrate(self, saved):
        if saved.kind == "shared":
            saved.data[saved.key] = saved.data.pop("items")

    scene.update(guild(saveVersion=2, migrate=migrate))

    assert read(scene, ann) == {"bank": ["a"]}


@pytest.mark.parametrize("fails", [False, True])
def test_a_block_covers_a_list_that_the_hook_made_before_it(scene, fails):
    async def hook(player, world):
        pile = player.data.setdefault("pile", ["a"])
        await world.saveTogether(player)
        with suppress(LimitReached):
            async with world.shared("bank") as bank:
                bank["item"] = pile.pop()
                if fails:
                    raise LimitReached("No.")
        return list(pile), scene.stored(ann).data["pile"]

    ann = join(scene, "Ann")

    assert run(scene, ann, hook) == ((["a"], ["a"]) if fails else ([], []))


def test_a_record_can_be_read_after_its_block_but_not_changed(scene, loggedErrors):
    async def hook(player, world):
        async with world.shared("bank", player) as bank:
            bank["items"] = player.data["seen"] = ["z"]
        player.data["seen"].append(bank["items"][0])
        bank["items"].append(player.data["items"].pop())

    ann = join(scene, "Ann", items="a")

    assert "only inside its block" in str(run(scene, ann, hook))
    assert stored(scene, ann) == ["a"]
    loggedErrors.clear()


def test_a_score_for_a_player_who_is_not_named_is_saved_with_the_record(scene):
    ann, ben = join(scene, "Ann"), join(scene, "Ben")

    async def tip(player, world):
        async with world.shared("tips", player) as tips:
            tips["count"] = 1
            world.board("tips").add(ben.onServer, 5)
        return await world.board("tips").top()

    assert [(each.name, each.score) for each in run(scene, ann, tip)] == [("Ben", 5)]


def test_a_deep_copy_of_a_record_can_be_kept_and_changed(scene):
    async def keep(player, world):
        async with world.shared("kit") as kit:
            kit["items"] = [["sword"]]
        player.data["kit"] = deepcopy(kit)
        player.data["kit"]["items"][0].append("shield")
        return player.data["kit"]

    assert run(scene, join(scene, "Ann"), keep) == {"items": [["sword", "shield"]]}
