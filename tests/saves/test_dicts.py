"""`dict[str, T]` in a game's states, things and messages."""

import copy
import gc
from enum import Enum

import pytest

from netgame import Game, Message, Record, RecordError, SaveError, Thing, f32, u8, u16
from tests.games import Mood

from .scenes import Do, Gear, Steer, do, failing
from .test_updates import gameOf, record, refusal, visit


class Trader(Record):
    x: f32 = 0.0
    y: f32 = 0.0
    bag: dict[str, u8] = {}
    worn: dict[str, Gear] = {}


class Stall(Thing):
    shelves: dict[str, dict[str, list[u8]]] = {}
    orders: list[dict[str, u8]] | None = None


class Offer(Message):
    goods: dict[str, u16]


class Market(Game[Steer, Trader]):
    things, messages = [Stall], [Do, Offer]

    def step(self, trader, steer, world):
        trader.x += steer.dx * next(iter(trader.bag.values()), 1)
        return trader

    def spawn(self, player):
        return Trader(bag={"salt": 2, "fish": 1}, worn={"hand": Gear(1, [1])})

    def start(self, world):
        self.stall = Stall({"top": {"jars": [1]}}, [{"fish": 1}])
        world.add(self.stall)

    def onDo(self, player, message):
        self.deed(player)

    def onOffer(self, player, offer):
        player.send(offer)


def stallOf(player):
    return player.world.game.stall


CHANGES = {
    "set": lambda player: player.state.bag.update(fish=9, eel=1),
    "delete": lambda player: player.state.bag.pop("fish"),
    "clear": lambda player: player.state.worn.clear(),
    "record in a dict": lambda player: setattr(player.state.worn["hand"], "sword", 5),
    "list in that record": lambda player: [gear.runes.append(2) for gear in player.state.worn.values()],
    "dict in a dict": lambda player: stallOf(player).shelves["top"].setdefault("pots", []).append(3),
    "list in that dict": lambda player: stallOf(player).shelves["top"]["jars"].append(3),
    "dict in a list": lambda player: stallOf(player).orders[0].clear(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_change_in_place_reaches_the_client_unless_its_hook_raises(startServer, raised, change):
    server = startServer(Market)
    ann, ben = server.join("Ann"), server.join("Ben")
    stall = stallOf(ann.onServer)
    before = copy.deepcopy((ann.onServer.state, stall))
    server.world.game.tick = failing(lambda world: change(ann.onServer))
    server.advance(0.2)
    del server.world.game.tick
    assert (ann.onServer.state, stall) == before and raised() == {ZeroDivisionError}

    do(server, ann, change)
    server.advance(0.5)

    assert (ann.state, ben.world.things[stall.id]) == (ann.onServer.state, stall) != before


def test_hook_that_leaves_a_dict_unfit_is_undone(start, raised):
    scene = start(Market)
    ann, ben = scene.join("Ann"), scene.join("Ben")

    do(scene, ben, lambda _: ann.onServer.state.bag.update(salt=0, fish=-1))

    assert ann.onServer.state.bag == {"fish": 1, "salt": 2} and raised() == {RecordError}


def test_message_holds_a_dict_both_ways(start):
    scene = start(Market)
    ann = scene.join("Ann")

    ann.send(Offer({"salt": 500, "é": 1, "": 0}))
    scene.advance(0.5)

    assert ann.received(Offer) == [Offer({"salt": 500, "é": 1, "": 0})]


def test_command_cannot_hold_a_dict(startServer):
    class Wordy(Game[record("Cast", spells=dict[str, u8]), Trader]):
        step = Market.step

    with pytest.raises(RecordError, match="Cast: a command is 1 to 32 bytes of numbers"):
        startServer(Wordy)


def test_dict_crosses_a_border(startCluster):
    cluster = startCluster(Market)
    ann = cluster.join("Ann")
    ann.onServer.state.worn["head"] = Gear(4, [5])

    ann.setInput(Steer(1))
    cluster.runUntil(lambda: cluster.ownerOf(ann) == "bob")
    cluster.advance(1)

    assert ann.onServer.state.worn == ann.state.worn == {"hand": Gear(1, [1]), "head": Gear(4, [5])}


def test_dict_is_saved_by_name(start):
    scene = start(gameOf(record(moods=dict[str, Mood], raw=dict[str, list[bytes | None]])))
    visit(scene, moods={"base64": Mood.ANGRY}, raw={"a": [b"\xff", None]})
    saved = {"moods": {"base64": "ANGRY"}, "raw": {"a": [{"base64": "/w=="}, None]}}
    assert scene.stored("Ann").state == saved

    Reordered = Enum("Mood", ["ANGRY", "SAD", "CALM"])
    scene.update(gameOf(record(moods=dict[str, Reordered], raw=dict[str, list[bytes | None]])))

    state = visit(scene)
    assert (state.moods, state.raw) == ({"base64": Reordered.ANGRY}, {"a": [b"\xff", None]})


def test_removed_field_stays_with_its_key(start):
    Old, New = record("Pet", age=u8, tricks=u8), record("Pet", age=u8, fleas=(u8, 3))
    scene = start(gameOf(record(pets=dict[str, Old])))
    visit(scene, pets={"cat": Old(1, 7), "dog": Old(2, 8)})

    scene.update(gameOf(record(pets=dict[str, New])))
    assert visit(scene).pets == {"cat": New(1, 3), "dog": New(2, 3)}
    visit(scene, pets={"ant": New(2), "dog": New(5)})
    scene.update(gameOf(record(pets=dict[str, Old])))

    assert visit(scene).pets == {"ant": Old(2, 0), "dog": Old(5, 8)}


def test_list_becomes_a_dict_only_by_migration(start, loggedErrors):
    def migrate(self, saved):
        saved.state["bag"] = dict.fromkeys(saved.state["bag"], Mood.CALM)

    scene = start(gameOf(record(bag=list[str])))
    visit(scene, bag=["salt", "fish"])
    scene.update(gameOf(record(bag=dict[str, Mood])))
    assert "Hero.bag: ['salt', 'fish'] is list, not dict" in str(refusal(scene, loggedErrors))

    scene.update(gameOf(record(bag=dict[str, Mood]), saveVersion=2, migrate=migrate))

    assert visit(scene).bag == {"fish": Mood.CALM, "salt": Mood.CALM}


def test_saved_value_that_no_longer_fits_is_named_by_its_key(start, loggedErrors):
    scene = start(gameOf(record(bag=dict[str, u16])))
    visit(scene, bag={"fish": 1, "salt": 500})

    scene.update(gameOf(record(bag=dict[str, u8])))

    error = refusal(scene, loggedErrors)
    assert isinstance(error, SaveError) and "Hero.bag['salt']: 500 is not between" in str(error)


def test_dict_that_a_hook_only_reorders_is_still_predicted(startServer):
    server = startServer(Market)
    ann = server.join("Ann")
    server.world.game.tick = lambda world: setattr(ann.onServer.state, "bag", {"salt": 100, "fish": 1})

    ann.setInput(Steer(1))
    server.advance(1)

    assert 0 < ann.onServer.state.x < 100


class Purse(Record):
    coins: dict[str, u8] = {}


class Idle(Game[Steer, Purse]):
    def step(self, purse, steer, world):
        return purse


def test_step_that_only_reads_a_dict_keeps_no_old_states(startServer):
    def purses():
        gc.collect()
        return sum(type(each) is Purse for each in gc.get_objects())

    server = startServer(Idle)
    server.join("Ann")
    server.advance(10)
    before = purses()

    server.advance(30)

    assert purses() < before + 50
