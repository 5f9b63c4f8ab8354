"""An update of the game keeps old saves whole."""

import json
from enum import Enum, IntEnum
from typing import Annotated

import msgspec
import pytest
from msgspec.structs import replace

from netgame import (
    Between,
    Game,
    Location,
    PayloadError,
    Record,
    RecordError,
    SaveError,
    events,
    f32,
    i16,
    u8,
)
from netgame.game.schema import schemaOf
from netgame.testing import SimulatedServer
from netgame.util.payload import SaveData

from .scenes import Play, Steer, problemOf, storedWorld, worldOf


def record(name="Hero", /, **fields):
    """Each field is a type, or a type and a default."""
    kinds = {key: kind[0] if isinstance(kind, tuple) else kind for key, kind in fields.items()}
    defaults = {key: kind[1] for key, kind in fields.items() if isinstance(kind, tuple)}
    return type(Record)(name, (Record,), {"__annotations__": kinds, **defaults})


def gameOf(State, **members):
    class Still(Game[Steer, State]):
        def step(self, state, steer, world):
            return state

    return type("Still", (Still,), members)


def visit(scene, data=(), **fields):
    """Ann logs in, gets these, and leaves. Returns her state."""
    ann = scene.join("Ann")
    player = ann.onServer
    player.data.update(data)
    player.state = replace(player.state, **fields)
    ann.leave()
    scene.advance(1)
    return player.state


def refusal(scene, loggedErrors):
    """Ann is refused, and her save stays. Returns the error that was logged."""
    before = scene.stored("Ann")
    with pytest.raises(ConnectionError, match="cannot load your saved data"):
        scene.join("Ann")
    scene.advance(11)
    assert scene.stored("Ann") == before
    [error] = loggedErrors
    loggedErrors.clear()
    return error


def asInFormat1(server, state, team=0):
    data = json.dumps({"netgame": {"team": team, "state": state}}).encode()
    ann = server.join("Ann")
    ann.leave()
    server.advance(1)
    server.factory.saves.put(ann.factory.uuid, SaveData(None, data))


def test_migrate_brings_players_and_worlds_up_to_date_once(start):
    seen = []

    def migrate(self, saved):
        seen.append((saved.kind, saved.version))
        saved.data["bag"] = dict.fromkeys(saved.data["bag"], 1)
        if saved.kind == "player":
            saved.state["coins"] = saved.state.pop("gold")

    scene = start(gameOf(record(gold=u8)))
    worldOf(scene).data["bag"] = ["rock"]
    visit(scene, {"bag": ["sword"]}, gold=7)
    updated = gameOf(record(coins=u8), saveVersion=3, migrate=migrate)

    for _ in range(2):
        scene.update(updated)
        assert visit(scene).coins == 7
    scene.join("Newcomer")

    assert seen == [("world", 1), ("player", 1)]
    saved = scene.stored("Ann")
    assert (saved.version, saved.data, saved.state) == (3, {"bag": {"sword": 1}}, {"coins": 7})
    assert (storedWorld(scene).version, worldOf(scene).data) == (3, {"bag": {"rock": 1}})


@pytest.mark.parametrize(("bad", "kind"), [(lambda: 1 / 0, ZeroDivisionError), (set, PayloadError)])
def test_migration_that_fails_leaves_the_save_as_it_was(start, loggedErrors, bad, kind):
    def migrate(self, saved):
        saved.data["bag"].clear()
        saved.data["more"] = bad()

    scene = start(Play)
    visit(scene, {"bag": ["sword"]})

    scene.update(type("Next", (Play,), {"saveVersion": 2, "migrate": migrate}))

    assert isinstance(refusal(scene, loggedErrors), kind)
    assert scene.stored("Ann").data == {"bag": ["sword"]}


def test_player_from_a_newer_version_is_refused(start, loggedErrors):
    scene = start(type("Next", (Play,), {"saveVersion": 2}))
    visit(scene)

    scene.update(Play)

    assert "saved by version 2 of the game, but Play.saveVersion is 1" in str(refusal(scene, loggedErrors))


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"saveVersion": 1}, "saved by version 2"),
        ({"saveVersion": 3, "migrate": lambda self, saved: saved.data.clear() or 1 / 0}, "division by zero"),
        ({"saveVersion": 2, "start": lambda self, world: world.data.clear() or 1 / 0}, "division by zero"),
    ],
)
def test_world_that_cannot_be_loaded_is_kept_and_takes_nobody(start, loggedErrors, members, words):
    scene = start(type("Second", (Play,), {"saveVersion": 2}))
    worldOf(scene).data["castle"] = True
    game = type("Other", (Play,), members)

    if isinstance(scene, SimulatedServer):
        with pytest.raises((SaveError, ZeroDivisionError), match=words):
            scene.update(game)
    else:
        scene.update(game)
        assert words in problemOf(scene) and words in str(loggedErrors.pop())
        with pytest.raises(ConnectionError):
            scene.join()
        scene.stop("alice")

    assert (storedWorld(scene).version, storedWorld(scene).data) == (2, {"castle": True})


def test_rolling_update_migrates_at_the_border_and_keeps_players_off_older_shards(startCluster):
    class Next(Play):
        saveVersion = 2

        def migrate(self, saved):
            saved.state["gold"] *= 100

    cluster = startCluster(Play)
    ann = cluster.join("Ann")
    cluster.stop("bob")
    cluster.game = Next
    cluster.start("bob")
    cluster.runUntil(cluster.isReady)

    ann.onServer.teleport(5, 0)
    cluster.advance(1)
    assert (cluster.ownerOf(ann), ann.state.x, ann.state.gold) == ("bob", 5, 1000)
    ann.onServer.teleport(-5, 0)
    cluster.advance(1)

    assert (cluster.ownerOf(ann), ann.inGame) == ("bob", True)
    assert ann.received(events.TransferRejected)[0].reason == "TARGET_REJECT"


@pytest.mark.parametrize(
    "values",
    [(1, 2), (0.5, 1.5), ((0, -1), (0, 1)), ("B", "A"), (None, b"x"), (object(), object())],
    ids=lambda values: type(values[1]).__name__,
)
def test_enums_are_saved_by_name_at_any_depth(start, values):
    def version(Job):
        return gameOf(record(job=Job, jobs=list[Job | None], pet=record("Pet", job=Job) | None))

    Old = Enum("Job", dict(zip("AB", values, strict=True)))
    New = Enum("Job", {"B": values[0], "A": values[1], "C": "new"})
    scene = start(version(Old))
    Pet = schemaOf(scene.game).state.fields["pet"].item.cls
    visit(scene, job=Old.B, jobs=[Old.A, None], pet=Pet(Old.B))

    scene.update(version(New))
    state = visit(scene)

    assert (state.job, state.jobs, state.pet.job) == (New.B, [New.A, None], New.B)
    assert scene.stored("Ann").state == {"job": "B", "jobs": ["A", None], "pet": {"job": "B"}}


def test_save_of_format_1_is_read_by_value_and_written_by_name(startServer):
    Swapped, Facing = Enum("Swapped", {"A": "B", "B": "A"}), Enum("Facing", {"N": (0, -1), "S": (0, 1)})
    Rank, Speed = IntEnum("Rank", "LOW HIGH"), Enum("Speed", {"SLOW": 0.5, "FAST": 1.5})

    class Renamed(Record, rename="camel"):
        top_rank: Rank

    class Packed(Record, array_like=True):
        speed: Speed
        key: bytes

    State = record(swapped=Swapped, facing=list[Facing], renamed=Renamed, packed=Packed)
    server = startServer(gameOf(State, teams=("red", "blue")))
    old = {"swapped": "A", "facing": [[0, 1]], "renamed": {"topRank": 2}, "packed": [1.5, "AP8="]}
    asInFormat1(server, old, team=1)

    for _ in range(2):
        assert visit(server) == State(
            Swapped.B, [Facing.S], Renamed(Rank.HIGH), Packed(Speed.FAST, b"\0\xff")
        )
    assert (server.stored("Ann").team, server.stored("Ann").state["swapped"]) == ("blue", "B")


def test_spectator_keeps_a_save_of_format_1_readable(startServer):
    Swapped = Enum("Swapped", {"A": "B", "B": "A"})
    server = startServer(gameOf(record(swapped=Swapped), teams=("red",)))
    asInFormat1(server, {"swapped": "A"}, team=None)

    server.join("Ann", team=None).leave()
    server.advance(1)

    assert visit(server).swapped is Swapped.B


def test_field_of_format_1_that_the_game_drops_and_takes_back_reads_right(startServer):
    Swapped = Enum("Swapped", {"A": "B", "B": "A"})
    server = startServer(gameOf(record(kept=Swapped)))
    asInFormat1(server, {"kept": "A", "dropped": "A"})
    visit(server)

    server.update(gameOf(record(kept=Swapped, dropped=Swapped)))

    assert msgspec.structs.astuple(visit(server)) == (Swapped.B, Swapped.B)


def test_migrate_finds_every_field_for_a_player_who_has_only_watched(start):
    def migrate(self, saved):
        saved.state["job"] = Job.MAGE if saved.state.pop("gold") else Job.THIEF

    Job = Enum("Job", "MAGE THIEF")
    State = record(job=Job)
    scene = start(gameOf(record(gold=u8), teams=("red",)))
    scene.join("Ann", team=None).leave()

    members = {"saveVersion": 2, "migrate": migrate, "spawn": lambda self, player: State(Job.MAGE)}
    scene.update(gameOf(State, teams=("red",), **members))

    assert visit(scene).job is Job.MAGE


def test_migration_that_changes_the_world_is_refused(start, loggedErrors):
    def migrate(self, saved):
        self.world.data["bank"] = saved.data.pop("gold")

    scene = start(Play)
    visit(scene, {"gold": 10})

    scene.update(type("Next", (Play,), {"saveVersion": 2, "migrate": migrate}))

    assert "migrate may change only `saved`" in str(refusal(scene, loggedErrors))
    assert worldOf(scene).data == {}


def test_new_field_at_the_top_comes_from_spawn(start):
    class Hero(Record):
        gold: u8
        level: u8

        def __post_init__(self):
            assert self.level

    scene = start(gameOf(record(gold=u8)))
    visit(scene, gold=7)

    scene.update(gameOf(Hero, spawn=lambda self, player: Hero(0, 1)))

    assert visit(scene) == Hero(7, 1)


def test_new_fields_take_their_default_or_zero_at_any_depth(start):
    Old, New = record("Item", kind=u8), record("Item", worn=bool, kind=u8, charge=(u8, 5))
    scene = start(gameOf(record(bag=list[Old], hand=Old)))
    visit(scene, bag=[Old(1)], hand=Old(2))
    State = record(level=u8, bag=list[New], hand=New, mana=(u8, 30))

    scene.update(gameOf(State))

    assert visit(scene) == State(0, [New(False, 1, 5)], New(False, 2, 5), 30)


def test_fields_that_the_game_lacks_are_kept_and_logged_once(start, logged):
    Full, Bare = record("Item", kind=u8, wear=u8, rune=u8), record("Item", kind=u8, wear=u8)
    State = record(bag=list[Full], hand=Full | None, mana=u8)
    scene = start(gameOf(State))
    visit(scene, bag=[Full(1, 0, 11), Full(2, 0, 22), Full(3, 0, 33)], hand=Full(4, 0, 44), mana=9)

    scene.update(gameOf(record(bag=list[Bare], hand=Bare | None)))
    visit(scene, bag=[Bare(3, 0), Bare(7, 7), Bare(2, 5)], hand=Bare(4, 1))
    visit(scene)
    scene.update(gameOf(State))

    assert visit(scene) == State([Full(3, 0, 33), Full(7, 7, 0), Full(2, 5, 22)], Full(4, 1, 44), 9)
    warnings = [line.split()[2] for line in logged if line.startswith("Saves hold")]
    assert warnings == ["'bag[].rune',", "'hand.rune',", "'mana',"]


@pytest.mark.parametrize(
    ("before", "value", "after", "place"),
    [
        (i16, 300, u8, "Hero.loot: 300"),
        (f32, 2.5, u8, "Hero.loot: 2.5"),
        (str, "lots", u8, "Hero.loot: 'lots'"),
        (u8 | None, None, u8, "Hero.loot: None"),
        (u8, 3, list[u8], "Hero.loot: 3"),
        (str, "gold", bytes, "Hero.loot: 'gold'"),
        (bytes, b"abc", str, "Hero.loot: {'base64': 'YWJj'}"),
        (bool, True, Enum("Job", "MAGE"), "Hero.loot: True"),
        (list[i16], [1, -1], list[u8], "Hero.loot[1]: -1"),
        (Job := Enum("Job", "MAGE THIEF"), Job.THIEF, Enum("Job", "MAGE ROGUE"), "Hero.loot: 'THIEF'"),
        (Purse := record("Purse", gold=i16), Purse(999), record("Purse", gold=u8), "Hero.loot.gold: 999"),
    ],
    ids=range(11),
)
def test_value_that_no_longer_fits_refuses_the_login(start, loggedErrors, before, value, after, place):
    scene = start(gameOf(record(x=f32, loot=before)))
    visit(scene, loot=value)

    scene.update(gameOf(record(x=f32, loot=after)))
    error = refusal(scene, loggedErrors)

    assert isinstance(error, SaveError) and place in str(error) and "Still.migrate" in str(error)


def test_team_follows_its_name(start, loggedErrors):
    def rename(self, saved):
        saved.team = {"blue": "navy"}.get(saved.team)

    State = record(x=f32)
    scene = start(gameOf(State, teams=("red", "blue")))
    scene.join("Ann", team=1).leave()

    scene.update(gameOf(State, teams=("blue", "green", "red")))
    ann = scene.join("Ann", team=None)
    assert ann.onServer.team == 0
    ann.leave()
    scene.update(gameOf(State, teams=("red", "navy")))
    assert "there is no 'blue'" in str(refusal(scene, loggedErrors))
    scene.update(gameOf(State, teams=("red", "navy"), saveVersion=2, migrate=rename))

    assert scene.join("Ann", team=None).onServer.team == 1


@pytest.mark.parametrize("field", ["x", "column"])
def test_place_that_no_longer_fits_leads_to_the_spawn(start, field):
    def version(kind):
        return gameOf(
            record(**{field: kind, "gold": u8}),
            locate=lambda self, state: (getattr(state, field), 0, 0),
            place=lambda self, state, x, y, z: replace(state, **{field: x}),
        )

    scene = start(version(f32))
    visit(scene, gold=7, **{field: -5000})

    scene.update(version(Annotated[f32, Between(-1000, 1000)]))

    assert msgspec.structs.astuple(visit(scene)) == (0, 7)


def test_place_that_no_longer_fits_leads_to_the_clusters_spawn(startCluster):
    cluster = startCluster(gameOf(record(x=f32)))
    visit(cluster, x=-5000)

    cluster.update(gameOf(record(x=Annotated[f32, Between(-1000, 1000)])))

    assert visit(cluster).x == cluster.config.spawn.x == -100


@pytest.mark.parametrize("through", ["state", "location"])
def test_migration_can_move_a_player(start, through):
    def migrate(self, saved):
        if through == "state":
            saved.state["x"] *= 2
        else:
            saved.location = Location(saved.location.world, saved.location.x * 2)

    scene = start(gameOf(record(x=f32)))
    visit(scene, x=21)

    scene.update(gameOf(record(x=f32), saveVersion=2, migrate=migrate))

    assert visit(scene).x == 42


@pytest.mark.parametrize("version", [0, "2", 1.5, True])
def test_save_version_is_a_whole_number(startServer, version):
    with pytest.raises(RecordError, match="saveVersion must be a whole number"):
        startServer(type("Odd", (Play,), {"saveVersion": version}))
