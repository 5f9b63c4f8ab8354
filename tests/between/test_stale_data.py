"""No item is doubled through a list or dict that a hook holds in a variable, or has put in two places."""

import gc
import weakref

import pytest
from twisted.internet.defer import Deferred

from netgame import PlayerAway, RemoteError

from .guild import Chest, Gift, Guild, Steer, begin, guild, join, run, stored, uuid


@pytest.mark.parametrize("way", ["leave", "room", "border"])
def test_bag_of_a_player_who_has_gone_during_an_await_cannot_be_changed(cluster, loggedErrors, way):
    ann, ben, waiting = join(cluster, "Ann", items=["gem"]), join(cluster, "Ben"), Deferred()
    player, world = ann.onServer, ann.onServer.world

    async def give():
        bag = player.data["items"]
        await waiting
        world.post(uuid(ben), Gift(bag.pop()))

    world.guard(give)
    {"leave": ann.leave, "room": lambda: ann.createRoom("hall"), "border": lambda: player.teleport(50, 0)}[
        way
    ]()
    cluster.advance(1)
    waiting.callback(None)
    cluster.advance(1)

    assert (stored(cluster, ann), stored(cluster, ben), type(loggedErrors.pop())) == (["gem"], [], PlayerAway)


@pytest.mark.parametrize("isReadFirst", [True, False])
@pytest.mark.parametrize("radius", [None, 1000])
def test_chest_that_has_crossed_during_an_await_cannot_be_looted(
    startCluster, loggedErrors, radius, isReadFirst
):
    cluster = startCluster(guild(viewRadius=radius))
    ann, waiting = join(cluster, "Ann"), Deferred()
    world = ann.onServer.world
    chest = world.add(Chest(-40, ["gem"]))

    async def loot():
        items = chest.items if isReadFirst else None
        await waiting
        world.post(uuid(ann), Gift((items or chest.items).pop()))

    world.guard(loot)
    chest.x = 500
    cluster.advance(2)
    cluster.shards["bob"].world.things[chest.id].x = 490
    cluster.advance(1)
    waiting.callback(None)
    cluster.advance(1)

    assert (stored(cluster, ann), type(loggedErrors.pop())) == ([], RemoteError)
    assert cluster.storedThings()[chest.id].state["items"] == ["gem"]


def test_dict_that_is_changed_and_put_in_a_second_place_is_saved_in_both(cluster):
    ann, ben = join(cluster, "Ann"), join(cluster, "Ben")
    run(cluster, ann, lambda _, world: (world.data.update(sword={"left": 1}), world.saveTogether(world)))

    def buy(player, world):
        stock = player.data["bought"] = world.data["sword"]
        stock["left"] -= 1
        world.post(uuid(ben), Gift("sword"))

    run(cluster, ann, buy)

    assert cluster.storedWorld("alice").data["sword"] == cluster.stored(ann).data["bought"] == {"left": 0}


def test_dict_that_is_changed_and_put_in_a_shared_record_is_saved_with_its_player(scene):
    ann, ben = join(scene, "Ann"), join(scene, "Ben")
    run(
        scene,
        ben,
        lambda player, world: (player.data.update(lot={"sold": False}), world.saveTogether(player)),
    )

    async def buy(player, world):
        async with world.shared("auction", player) as auction:
            lot = auction["last"] = ben.onServer.data["lot"]
            lot["sold"] = True

    run(scene, ann, buy)

    assert scene.stored(ben).data["lot"] == {"sold": True}


def test_item_of_a_player_in_another_world_cannot_be_posted(scene, loggedErrors):
    ann, ben = join(scene, "Ann"), join(scene, "Ben", items=["gem"])
    ann.createRoom("hall")
    scene.advance(1)

    begin(ann, lambda player, world: world.post(player, Gift(ben.onServer.data["items"].pop())) or None)
    scene.advance(1)

    assert "another world" in str(loggedErrors.pop())
    assert (stored(scene, ann), ben.onServer.data["items"]) == ([], ["gem"])


def test_bag_of_a_bot_that_has_gone_can_be_changed(scene):
    async def loot(player, world):
        bot = world.addBot("orc", lambda *_: Steer())
        bag = bot.data["items"] = ["gem"]
        world.removeBot(bot)
        await world.saveTogether(player)
        return bag.pop()

    assert run(scene, join(scene, "Ann"), loot) == "gem"


def test_hook_that_loops_keeps_no_player_who_has_left(startServer):
    server = startServer(Guild)
    ann, waiting = join(server, "Ann"), []

    async def pay(world):
        while True:
            [each.data.setdefault("gold", 1) for each in world.playing]
            waiting.append(Deferred())
            await waiting[-1]

    server.world.guard(pay, server.world)
    ann.onServer.itself, player = ann.onServer, weakref.ref(ann.onServer)
    ann.leave()
    server.advance(1)
    waiting[-1].callback(None)
    gc.collect()

    assert player() is None and len(waiting) == 2
