"""Durable mail."""

import pytest
from twisted.internet.defer import Deferred, ensureDeferred

from netgame import LimitReached, Mail, RecordError, Unavailable, events
from netgame.game.schema import schemaOf
from netgame.services import mailbox

from .guild import Chest, Gift, Guild, Steer, begin, give, guild, itemsOf, join, run, stored, uuid, worlds

NOBODY = "00000000-0000-0000-0000-000000000000"


def test_a_gift_is_stored_with_both_and_arrives_online_or_not(scene):
    ann, ben = join(scene, "Ann", items="abc"), join(scene, "Ben", 50)

    run(scene, ann, give(uuid(ben), "a"))
    assert (stored(scene, ann), stored(scene, ben)) == (["b", "c"], ["a"])
    ben.leave()
    scene.advance(1)
    run(scene, ann, give(uuid(ben), "b"))
    run(scene, ann, give(uuid(ben).upper(), "c"))
    assert (stored(scene, ann), stored(scene, ben)) == ([], ["a"])
    scene.update(Guild)

    for _ in range(2):
        ben = scene.join("Ben")
        scene.advance(1)
        assert ben.onServer.data["items"] == stored(scene, ben) == ["a", "b", "c"]
        ben.leave()
        scene.advance(1)


def test_mail_is_in_order_and_once_for_one_who_keeps_crossing(cluster):
    ann, ben = join(cluster, "Ann"), join(cluster, "Ben", -6)

    for number in range(300):
        ben.setInput(Steer(1 if number // 8 % 2 == 0 else -1))
        begin(ann, lambda player, world, number=number: world.post(uuid(ben), Gift(str(number))))
        cluster.advance(0.05)
    cluster.advance(1)

    assert (
        stored(cluster, ben) == list(map(str, range(300))) and cluster.zeus.transferOutcomes["COMMITTED"] > 20
    )


def test_one_save_holds_all_that_the_hook_changed_and_nothing_that_it_read(scene):
    ann, ben, cid = (
        join(scene, "Ann", items="a"),
        join(scene, "Ben", items="b"),
        join(scene, "Cid", items="c"),
    )
    world = ann.onServer.world
    full, gone = world.add(Chest(-9, ["d"])), world.add(Chest(-9, ["e"]))
    world.data["pile"] = {"deep": [["f"]]}
    scene.advance(11)
    cid.onServer.data["items"].append("unsaved")

    def hook(player, world):
        world.saveTogether(player)
        world.post(NOBODY[:-1] + "1", Gift(str(cid.onServer.data["items"][0])))
        for items in (ben.onServer.data["items"], full.items, world.data["pile"]["deep"][0], itemsOf(player)):
            items.clear()
        world.remove(gone)

    begin(ann, hook)
    scene.runUntil(lambda: not stored(scene, ben), 0.1)

    assert "a" not in stored(scene, ann) and stored(scene, cid) == ["c"]
    assert {id: each.state["items"] for id, each in scene.storedThings().items()} == {full.id: []}
    savedWorld = scene.storedWorld("alice") if hasattr(scene, "shards") else scene.storedWorld()
    assert savedWorld.data["pile"] == {"deep": [[]]}


def test_a_hook_that_raises_posts_nothing(scene, loggedErrors):
    ann, ben = join(scene, "Ann", items="a"), join(scene, "Ben", 50)

    run(scene, ann, lambda player, world: (give(uuid(ben), "a")(player, world), 1 / 0))

    assert (stored(scene, ann), stored(scene, ben), type(loggedErrors.pop())) == (
        ["a"],
        [],
        ZeroDivisionError,
    )


@pytest.mark.parametrize("how", ["crosses", "leaves"])
def test_a_purchase_arrives_though_its_buyer_has_gone_meanwhile(scene, how):
    ann, service = join(scene, "Ann", items=["gold"]), Deferred()

    async def buy(player, world):
        player.data["items"].remove("gold")
        await world.saveTogether(player)
        world.post(player.uuid, Gift(await service))

    begin(ann, buy)
    ann.onServer.teleport(50, 0) if how == "crosses" else ann.leave()
    scene.advance(1)
    service.callback("sword")
    scene.advance(1)
    scene.join("Ann")
    scene.advance(1)

    assert stored(scene, "Ann") == ["sword"]


def test_a_post_with_no_record_is_not_doubled_when_its_answer_is_lost(cluster):
    ann = join(cluster, "Ann", 50)
    cluster.shards["alice"].world.post(uuid(ann), Gift("a"))

    cluster.runUntil(lambda: cluster.disk.records[uuid(ann)].mail)
    cluster.kill("zeus")
    cluster.start("zeus")
    cluster.advance(8)

    assert stored(cluster, ann) == ["a"]


def test_mail_whose_handler_raises_is_kept_and_blocks_nothing(start, loggedErrors):
    def onGift(self, target, gift):
        Guild.onGift(self, target, gift)
        if gift.item == "unfit":
            target.state.x = "far"
        assert gift.item != "cursed"

    scene = start(guild(onGift=onGift))
    ann, ben = join(scene, "Ann", items=["cursed", "unfit", "b"]), join(scene, "Ben", 50)
    for item in ("cursed", "unfit", "b"):
        run(scene, ann, give(uuid(ben), item))
    assert stored(scene, ben) == ["b"] and ben.received(events.Disconnected) == [] and len(loggedErrors) == 2
    if hasattr(scene, "operator"):
        listed = ensureDeferred(scene.operator.failedMail())
        scene.runUntil(lambda: listed.called)
        assert [each.error.split(":")[0] for each in listed.result[uuid(ben)]] == [
            "AssertionError",
            "RecordError",
        ]

    scene.update(Guild)

    assert stored(scene, ben) == ["b", "cursed", "unfit"]
    loggedErrors.clear()


def test_what_cannot_be_delivered_comes_back(scene, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_LETTERS", 2)
    ann, ben = join(scene, "Ann", items="abcde"), join(scene, "Ben")
    ben.leave()
    scene.advance(1)

    for to, item in zip([NOBODY, "world:alice", *[uuid(ben)] * 3], "abcde", strict=True):
        run(scene, ann, give(to, item))
    worlds(scene)[0].post("nobody", Gift("f"))
    scene.advance(1)

    assert stored(scene, ann) == ["a: NO_RECIPIENT", "b: NO_RECIPIENT", "e: MAILBOX_FULL"]
    assert worlds(scene)[0].data["items"] == ["f: NO_RECIPIENT"]


def test_with_no_mailReturned_it_is_kept_until_the_sender_may_post_no_more(start, loggedErrors, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_LETTERS", 2)
    scene = start(guild(mailReturned=Guild.__base__.mailReturned))
    ann = join(scene, "Ann", items="abcd")

    outcomes = [run(scene, ann, give(NOBODY, item)) for item in "abcd"]

    assert type(outcomes[-1]) is LimitReached and "d" in stored(scene, ann) and ann.inGame
    assert "needs a method mailReturned" in str(loggedErrors[0])
    loggedErrors.clear()
    scene.update(Guild)
    assert sorted(each[0] for each in stored(scene, ann)) == list("abcd")


def test_a_senders_limit_undoes_the_hook_and_kicks_nobody(cluster):
    ann, ben = join(cluster, "Ann"), join(cluster, "Ben", 50)
    cluster.kill("zeus")

    outcomes = [begin(ann, lambda player, world: world.post(uuid(ben), Gift("a"))) for _ in range(1001)]
    large = begin(ben, lambda player, world: world.post(uuid(ann), Gift("a" * 70_000)))
    cluster.start("zeus")
    cluster.advance(10)

    assert outcomes[999] == [None] and type(outcomes[1000][0]) is type(large[0]) is LimitReached
    assert "Too much of your mail" in ann.received(events.ChatLine)[0].text
    assert len(stored(cluster, ben)) == 1000 and ann.received(events.Disconnected) == []


def test_a_saved_thing_gets_mail_on_any_shard_and_gives_back_what_it_has_not_taken(start, loggedErrors):
    def onGift(self, target, gift):
        assert gift.item != "b"
        Guild.onGift(self, target, gift)

    scene = start(guild(onGift=onGift))
    ann, world = join(scene, "Ann", items="abc"), worlds(scene)[-1]
    chest = world.add(Chest(50, []))
    scene.advance(2)
    for item in "ab":
        run(scene, ann, give(chest.id, item))
    assert scene.storedThings()[chest.id].state["items"] == ["a"]

    world.remove(chest)
    scene.advance(1)
    run(scene, ann, give(chest.id, "c"))

    assert stored(scene, ann) == ["b: NO_RECIPIENT", "c: NO_RECIPIENT"] and loggedErrors.pop()


def test_mail_reaches_a_room_and_the_menu(start):
    scene = start(guild(menu=True))
    ann, ben = scene.join("Ann"), scene.join("Ben")
    ann.createRoom("hall")
    scene.advance(2)

    for one, other in ((ann, ben), (ben, ann)):
        run(scene, one, lambda player, world, other=other: world.post(uuid(other), Gift(player.name)))

    assert (stored(scene, ann), stored(scene, ben)) == (["Ben"], ["Ann"])


def test_mail_passes_through_migrate(scene):
    class Present(Mail, durable=True):
        what: str
        count: int = 2

    def migrate(self, saved):
        if saved.kind == "mail":
            saved.state["what"] = saved.state.pop("item")
            saved.className = None if saved.state["what"] == "b" else "Present"

    ann, ben = join(scene, "Ann", items="ab"), join(scene, "Ben")
    ben.leave()
    scene.advance(1)
    for item in "ab":
        run(scene, ann, give(uuid(ben), item))

    def onPresent(self, target, present):
        itemsOf(target).append(present.what * present.count)

    scene.update(guild(saveVersion=2, migrate=migrate, mail=[Present, Gift], onPresent=onPresent))
    scene.join("Ben")
    scene.advance(1)

    assert stored(scene, "Ben") == ["aa"]


def test_a_handler_of_durable_mail_cannot_be_async():
    async def onGift(self, target, gift): ...

    with pytest.raises(RecordError, match="onGift cannot be async"):
        schemaOf(guild(onGift=onGift))


def test_a_handler_that_turns_out_to_be_async_keeps_its_letter(start, loggedErrors):
    async def later(game, target, gift):
        Guild.onGift(game, target, gift)

    scene = start(guild(onGift=lambda *arguments: later(*arguments)))
    ann, ben = join(scene, "Ann", items="a"), join(scene, "Ben")
    run(scene, ann, give(uuid(ben), "a"))
    assert "cannot be async" in str(loggedErrors.pop())

    scene.update(Guild)

    assert stored(scene, ben) == ["a"]


def test_mail_waits_for_the_hooks_that_its_handlers_start(start):
    async def note(player):
        async with player.world.shared("notes", player):
            player.data["items"].append("noted")

    scene = start(guild(onGift=lambda game, player, gift: player.guard(note, player)))
    ann, ben = join(scene, "Ann"), join(scene, "Ben")

    run(scene, ann, lambda player, world: [world.post(uuid(ben), Gift("a")) for _ in range(120)])
    scene.advance(5)

    assert len(stored(scene, ben)) == 120 and not ben.received(events.Disconnected)


def test_one_senders_kept_mail_does_not_shut_out_another(start, loggedErrors, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_LETTERS", 2)
    scene = start(guild(onGift=lambda game, to, gift: to.data["items"].append({"z": "z"}[gift.item])))
    ann, ben, cat = join(scene, "Ann", items="abc"), join(scene, "Ben"), join(scene, "Cat", items="z")

    for sender, item in zip((ann, ann, ann, cat), "abcz", strict=True):
        run(scene, sender, give(uuid(ben), item))

    assert (stored(scene, ann), stored(scene, ben)) == (["c: MAILBOX_FULL"], ["z"])
    loggedErrors.clear()


@pytest.mark.parametrize("cure", ["time", "another world"])
def test_kept_mail_is_tried_again_after(start, loggedErrors, cure):
    def onGift(game, player, gift):
        if not player.data.get("ready"):
            raise Unavailable("Not now.") if cure == "time" else KeyError("ready")
        Guild.onGift(game, player, gift)

    scene = start(guild(onGift=onGift))
    ann, ben = join(scene, "Ann", items="a"), join(scene, "Ben")
    run(scene, ann, give(uuid(ben), "a"))
    ben.onServer.data["ready"] = True
    scene.advance(5)
    assert stored(scene, ben) == []

    scene.advance(5) if cure == "time" else ben.createRoom("hall")
    scene.advance(1)

    assert stored(scene, ben) == ["a"]
    loggedErrors.clear()


def test_the_mail_of_a_player_whom_a_server_forgets_comes_back(startServer, monkeypatch):
    monkeypatch.setattr("netgame.server.memorystore.MAX_REMEMBERED_PLAYERS", 2)
    server = startServer(Guild)
    (ben := join(server, "Ben")).leave()
    ann = join(server, "Ann", items="a")
    run(server, ann, give(uuid(ben), "a"))

    join(server, "Cat")

    assert stored(server, ann) == ["a: NO_RECIPIENT"]


def test_a_thing_that_is_changed_back_within_a_tick_is_saved_with_the_letter(scene):
    ann = join(scene, "Ann", items=["gem"])
    chest = run(scene, ann, lambda player, world: world.add(Chest(-40, [])))
    scene.advance(2)

    def put(player, world):
        chest.items.append(player.data["items"].pop())
        world.saveTogether(player, chest)

    begin(ann, put)
    run(scene, ann, lambda player, world: world.post(player, Gift(chest.items.pop())))

    assert (stored(scene, ann), scene.storedThings()[chest.id].state["items"]) == (["gem"], [])
