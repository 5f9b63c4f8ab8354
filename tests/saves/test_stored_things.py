"""Saved things, alike on a lone server and on a cluster."""

from itertools import product

import pytest

from netgame import Host, RecordError, Rooms, SaveError, Thing, Unsent, f32, u8, u16
from netgame.server import lonehost
from netgame.util.payload import PayloadError
from tests.processes import waitFor

from .builders import Founded, Spark, Town, Wall, Weather, Wolf, build, demolish, do, stored, variant
from .scenes import failing, problemOf, worldOf
from .test_updates import record


def restart(scene, game=None):
    scene.update(game or scene.game)
    return worldOf(scene)


def wallClass(name="Wall", **fields):
    return type(Thing)(name, (Thing,), {"__annotations__": fields}, saved=True)


@pytest.mark.parametrize("radius", [None, 100])
def test_thing_keeps_its_id_fields_and_owner_through_a_restart(start, radius):
    scene = start(variant(viewRadius=radius))
    ann, world = scene.join("ann"), worldOf(scene)
    wall = world.add(Wall(5, 3, 7, ["built by Ann"]), owner=ann.onServer)
    weather, _ = world.add(Weather(2)), world.add(Spark(1))

    world = restart(scene)

    assert world.things == {wall.id: Wall(5, 3, 7, ["built by Ann"]), weather.id: Weather(2)}
    assert world.game.heard == [("start", 2)]
    assert world.things[wall.id].owner is ann.onServer
    assert Wall(5, 3, 7) in list(ann.things)


def test_owner_who_is_away_is_kept_through_a_change(start):
    scene = start(Town)
    ann = scene.join("ann")
    do(scene, ann, build)
    ann.leave()
    scene.advance(1)

    [wall] = restart(scene).all(Wall)
    wall.health = 1
    scene.advance(0.3)

    assert not wall.owner.present
    assert [(each.owner, each.state["health"]) for each in scene.storedThings().values()] == [
        (ann.factory.uuid, 1)
    ]


def test_each_addition_change_and_removal_is_stored_promptly(start):
    scene = start(Town)
    wall = worldOf(scene).add(Wall(1))
    scene.advance(0.2)
    assert stored(scene, "notes") == [[]]

    wall.notes.append("cracked")
    scene.advance(1.3)
    assert stored(scene, "notes") == [["cracked"]]

    scene.advance(10)
    wall.health = 1
    scene.advance(0.25)
    assert stored(scene, "health") == [1]

    worldOf(scene).remove(wall)
    scene.advance(0.2)
    assert stored(scene) == []


def test_thing_that_changes_every_tick_is_written_once_a_period_and_when_the_server_stops(start):
    def tick(game, world):
        for wolf in world.all(Wolf):
            wolf.x += 1

    scene = start(variant(tick=tick))
    wolf, seen = worldOf(scene).add(Wolf(0)), set()
    for _ in range(250):
        scene.advance(0.1)
        seen.update(stored(scene))
    wolf.x = -7

    assert len(seen) == 3
    assert restart(scene, Town).all(Wolf) == [Wolf(-7)]


def test_trade_that_is_undone_stores_nothing(start, raised):
    scene = start(Town)
    do(scene, scene.join("ann"), build)

    do(scene, scene.join("ben"), failing(build))
    do(scene, scene.join("cat"), failing(demolish))
    scene.advance(2)

    assert (stored(scene), len(worldOf(scene).things), raised()) == ([-50], 1, {ZeroDivisionError})
    assert [scene.stored(name).data["bricks"] for name in ("ann", "ben", "cat")] == [2, 3, 3]


def test_change_is_stored_though_a_removal_in_the_same_tick_was_undone(start, raised):
    scene = start(Town)
    ann = scene.join("ann")
    do(scene, ann, build)
    scene.advance(2)

    worldOf(scene).all(Wall)[0].health = 1
    ann.onServer.guard(failing(demolish), ann.onServer)
    scene.advance(2)

    assert (stored(scene, "health"), raised()) == ([1], {ZeroDivisionError})


def test_one_hook_may_build_move_and_take_a_thing(start):
    def fidget(player):
        world = player.world
        build(player)
        demolish(player)
        wall = world.add(Wall(1))
        world.saveTogether(player, wall)
        world.remove(wall)
        world.saveTogether(player, wall)
        world.saveTogether(player, wall)
        wall.x = 2
        world.saveTogether(world.add(wall)).addCallback(results.append)

    scene, results = start(Town), []
    do(scene, scene.join("ann"), fidget)

    assert (stored(scene), results, scene.stored("ann").data["bricks"]) == ([2], [True], 3)


def test_second_taker_of_a_thing_is_undone(start, raised):
    scene = start(Town)
    ann, ben = scene.join("ann"), scene.join("ben")
    do(scene, ann, build)
    [wall] = worldOf(scene).all(Wall)
    do(scene, ann, demolish)

    def takeToo(player):
        player.world.remove(wall)
        player.data["bricks"] += 1
        player.world.saveTogether(player, wall)

    do(scene, ben, takeToo)

    assert (scene.stored("ben").data["bricks"], raised()) == (3, {PayloadError})


def test_thing_that_is_not_saved_cannot_be_named(start):
    world = worldOf(start(Town))

    with pytest.raises(TypeError, match="saved=True"):
        world.saveTogether(world.add(Spark(0)))


def test_value_that_does_not_fit_leaves_the_last_save_until_it_is_mended(start, raised):
    scene = start(Town)
    wall = worldOf(scene).add(Wall(1))
    scene.advance(0.2)

    wall.x, wall.notes = 2, [5]
    with pytest.raises(RecordError, match=r"Wall\.notes"):
        worldOf(scene).saveTogether(wall)
    scene.advance(2)
    assert stored(scene) == [1] and f"thing {wall.id} cannot be saved: Wall.notes" in problemOf(scene)

    wall.notes = []
    scene.advance(2)
    assert (stored(scene), problemOf(scene), raised()) == ([2], None, {RecordError})


def test_world_is_populated_once_even_if_all_is_taken(start):
    scene = start(Founded)
    scene.advance(0.2)
    assert len(restart(scene).things) == 2

    for wall in worldOf(scene).all(Wall):
        worldOf(scene).remove(wall)

    assert restart(scene).things == {}


def test_population_is_one_save_with_what_start_does(start):
    def begin(game, world):
        if "first" not in world.data:
            world.data["first"] = world.all(Wall)[0].id
            world.saveTogether(world).addCallback(results.append)

    results = []
    scene = start(variant(Founded, start=begin))
    scene.advance(0.05)

    assert (results, stored(scene)) == ([True], [-50, 50])
    assert restart(scene).data == {"first": min(scene.storedThings())}


def test_game_with_a_menu_has_its_things_before_anyone_comes(startServer):
    server = startServer(variant(Founded, menu=True, rooms={"duel": Rooms(2)}))

    assert len(restart(server).things) == 2


def test_migrate_renames_converts_and_drops(start):
    def migrate(game, saved):
        calls.append(saved.className)
        if saved.className == "Wall":
            saved.className, saved.state = (
                "Fence",
                {"x": saved.state["x"], "life": saved.state["health"] * 100},
            )
        else:
            saved.className = None

    scene, calls, fence = start(Town), [], wallClass("Fence", x=f32, life=u16)
    wall, _ = worldOf(scene).add(Wall(1)), worldOf(scene).add(Wolf(2))

    restart(scene, variant(things=[fence], saveVersion=2, migrate=migrate))

    assert restart(scene).things == {wall.id: fence(1, 900)}
    assert (calls, list(scene.storedThings())) == (["Wall", "Wolf"], [wall.id])


def test_game_clock_runs_on_through_a_restart(start):
    scene = start(Town)
    scene.advance(60)
    before = worldOf(scene).time

    assert before < restart(scene).time < before + 20


def test_field_that_the_game_has_lost_is_kept(start, logged):
    scene = start(Town)
    worldOf(scene).add(Wall(1, notes=["old"]))

    [wall] = restart(scene, variant(things=[wallClass(x=f32, height=Unsent[u8])])).things.values()
    wall.x = 2

    assert restart(scene, Town).all(Wall) == [Wall(2, notes=["old"])]
    assert any("'notes', which Wall lacks" in line for line in logged)


def changedMeanwhile(start, Full, before, Bare, after):
    """A thing's list of Full, once a release in which it is a list of Bare has changed it."""
    Store = wallClass(x=f32, items=Unsent[list[Full]])
    scene = start(game := variant(things=[Store]))
    worldOf(scene).add(Store(1, before))
    [store] = restart(scene, variant(things=[wallClass(x=f32, items=Unsent[list[Bare]])])).things.values()
    store.items = after
    return restart(scene, game).all(Store)[0].items


@pytest.mark.parametrize("order", [1, -1])
def test_lost_field_stays_with_its_item_in_a_long_list_that_changes_all_over(start, order):
    fields = dict.fromkeys(["x", "y", "z", "growth", "water"], u8)
    Full, Bare = record("Plot", **fields, rune=u16), record("Plot", **fields)
    places = list(enumerate(product(range(10), repeat=3), 1))
    kept = places[60:][::order]
    before, after = [Full(*at, 0, 9, rune) for rune, at in places], [Bare(*at, 1, 8) for _, at in kept]

    assert changedMeanwhile(start, Full, before, Bare, after) == [Full(*at, 1, 8, rune) for rune, at in kept]


def test_lost_field_stays_with_its_item_however_that_prints(start):
    Full, Bare = record("Sword", serial=u16, rune=u16), record("Sword", serial=u16)
    Bare.__repr__ = lambda sword: "a sword"

    assert changedMeanwhile(start, Full, [Full(1, 111), Full(2, 222)], Bare, [Bare(2)]) == [Full(2, 222)]


def test_lost_field_stays_with_its_item_in_a_list_of_lists_that_gains_a_field(start):
    Full, Bare = record("Sword", serial=u16, rune=u16), record("Sword", serial=u16, wear=(f32, 0))
    before = [[Full(1, 111)], [Full(2, 222)]]

    assert changedMeanwhile(start, list[Full], before, list[Bare], [[Bare(2)]]) == [[Full(2, 222)]]


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"things": [Wolf]}, SaveError),
        ({"things": [wallClass(x=f32, notes=u8), Wolf]}, SaveError),
        ({"saveVersion": 1}, SaveError),
        ({"saveVersion": 3, "migrate": lambda game, saved: 1 / 0}, ZeroDivisionError),
    ],
    ids=["no class", "a misfit", "an older game", "migrate raises"],
)
def test_thing_that_cannot_be_loaded_is_kept_and_reported_once(start, loggedErrors, changes, error):
    game = variant(saveVersion=2)
    scene = start(game)
    ids = [worldOf(scene).add(Wall(x, notes=["a"])).id for x in range(3)]
    scene.advance(0.2)

    restart(scene, variant(game, **changes))
    scene.advance(2)

    assert worldOf(scene).things == {} and worldOf(scene).game.heard == [("start", 0)]
    assert [type(each) for each in loggedErrors] == [error]
    loggedErrors.clear()
    assert (list(scene.storedThings()), stored(scene, "notes")) == (ids, [["a"]] * 3)


def test_lone_server_passes_over_the_id_of_a_thing_that_it_could_not_load(startServer, monkeypatch, raised):
    monkeypatch.setattr(lonehost, "LAST_ID", 3)
    server = startServer(Town)
    wall = server.world.add(Wall(0))
    world = restart(server, variant(things=[Wolf, Spark]))

    for _ in range(6):
        world.remove(spark := world.add(Spark(0)))
        assert spark.id != wall.id
    assert raised() == {SaveError}


def test_room_stores_no_thing(startServer):
    server = startServer(variant(Founded, rooms={"duel": Rooms(2)}))
    ann = server.join("ann")
    ann.createRoom("duel")
    server.runUntil(lambda: ann.room and ann.state)

    for deed in (build, build, demolish):
        do(server, ann, deed)

    assert (len(ann.onServer.world.things), ann.onServer.world.region) == (1, None)
    assert (stored(server), server.stored(ann).data["bricks"]) == ([-50, 50], 2)


def test_lone_server_with_a_store_keeps_things_under_another_name_for_its_world(tmp_path):
    with Host(Founded, store=tmp_path / "town.db") as host:
        waitFor(lambda: host.world.things, host)
        host.world.add(Weather(4))
        before = dict(host.world.things)

    with Host(Founded, store=tmp_path / "town.db", world="city") as host:
        waitFor(lambda: host.world.game.heard, host)

        assert (host.world.things, len(before), host.world.region) == (before, 3, None)
