"""A game whose only point is that its items can be counted."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.world import World
from netgame.util.gamejson import JsonObject
from netgame.wire.record import Record, i8, u32, u64

ITEMS_EACH = 4
#: Places to stand, as `x`.
WEST, EAST, PORTAL = -10, 10, 100

#: Alice and Bob share the overworld, with one spare behind both. Portals lead to Carol's cellar and back.
MARKET: JsonObject = {
    "game": "netgame.testing.trading:Trading",
    "zeus": {"address": "127.0.0.1:25040"},
    "worlds": {"overworld": {}, "cellar": {}},
    "spawn": {"world": "overworld", "x": WEST},
    "shards": {
        "alice": {"address": "127.0.0.1:25101", "region": {"world": "overworld", "x": [None, 0]}},
        "bob": {"address": "127.0.0.1:25102", "region": {"world": "overworld", "x": [0, None]}},
        "carol": {"address": "127.0.0.1:25103", "region": {"world": "cellar"}},
        "spare": {"address": "127.0.0.1:25104", "region": {"world": "overworld"}},
    },
    "portals": [
        {"from": {"world": "overworld", "x": [PORTAL, None]}, "to": {"world": "cellar"}},
        {"from": {"world": "cellar", "x": [PORTAL, None]}, "to": {"world": "overworld", "x": WEST}},
    ],
    "proxies": {"gate": {"address": "127.0.0.1:25045"}, "door": {"address": "127.0.0.1:25046"}},
}


class Go(Record):
    """A trader's command. Any place is one step away, so that crossings are cheap. 0 stays."""

    x: i8 = 0


class Trader(Record):
    """Where a trader stands, and the items in their hand, which only BuggyTrading uses."""

    x: i8
    hand: list[u64] = []


class Deed(Enum):
    """What a trader does with an item."""

    GIVE = "give"
    DROP = "drop"
    TAKE = "take"
    #: Changes the player's data and saves nothing.
    WAIT = "wait"


class Act(Message):
    """A trader's request to do a deed."""

    deed: Deed
    #: Kept in the player's data, which shows from the store that they are being served.
    turn: u32 = 0


class Trading(Game[Go, Trader]):
    """Traders pass items to each other and to the world, and save both sides together."""

    tickRate = 4
    messages = (Act,)

    def step(self, trader: Trader, go: Go, world: World) -> Trader:
        return Trader(go.x or trader.x, trader.hand)

    def start(self, world: World) -> None:
        world.data.setdefault("items", [])

    def joined(self, player: Player) -> None:
        player.data.setdefault("items", minted(player.uuid))

    async def onAct(self, player: Player, act: Act) -> None:
        world = self.world
        self._noteTurn(player, act.turn)
        if act.deed is Deed.GIVE and (others := [each for each in world.playing if each is not player]):
            self._pass(player, world.random.choice(others))
        elif act.deed is Deed.DROP:
            await self._drop(player)
        elif act.deed is Deed.TAKE:
            self._pass(world, player)

    def _noteTurn(self, player: Player, turn: int) -> None:
        player.data["turn"] = turn

    async def _drop(self, player: Player) -> None:
        self._pass(player, self.world)

    def _pass(self, giver: Player | World, taker: Player | World) -> None:
        if giver.data["items"]:
            taker.data["items"].append(giver.data["items"].pop(0))
        self.world.saveTogether(giver, taker)


def minted(player: str) -> list[int]:
    """The numbers of the items that a player starts with."""
    first = int(player[-12:], 16) * ITEMS_EACH
    return list(range(first, first + ITEMS_EACH))


def miscount(stored: Mapping[str, JsonObject]) -> str | None:
    """What is wrong with the items in a store, given as each key's data."""
    found = Counter(item for data in stored.values() for item in data.get("items", ()))
    for key, data in stored.items():
        if "items" in data and ":" not in key:
            for item in minted(key):
                if (count := found.pop(item, 0)) != 1:
                    return f"item {item} is stored {count} times"
    return f"item {min(found)} is stored, but its first owner is not" if found else None
