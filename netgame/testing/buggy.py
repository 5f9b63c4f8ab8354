"""The trading game with bugs, updates and a board. Its items also pass through a state and through things."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import ClassVar

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.rules import Saved
from netgame.game.world import World
from netgame.services.records import SHARED, THING, WORLD, splitKey
from netgame.simulation.saves import readPlayer, readWorld
from netgame.simulation.thingsaves import readThing
from netgame.testing.mailaudit import MAIL
from netgame.testing.trading import Go, Trader, Trading, minted, miscount
from netgame.util.errors import SaveUnknown
from netgame.util.gamejson import JsonObject
from netgame.wire.record import u64

#: The board of each trader's last turn.
TURNS = "turns"

_READERS = {WORLD: readWorld, SHARED: readWorld, THING: readThing, MAIL: readThing}


class Bug(Exception):
    """Raised on purpose."""


@dataclass
class Bugs:
    """What every version of the game shares in one trial, which owns it."""

    random: Random
    #: The chance of an error at each point between two steps of a hook.
    rate: float = 0.0
    raised: int = 0
    #: Each save writes a new receipt. These are the ones whose save said False, and the ones stored.
    refused: set[int] = field(default_factory=set)
    stored: set[int] = field(default_factory=set)
    receipts: Iterator[int] = field(default_factory=count)

    def risk(self) -> None:
        if self.rate and self.random.random() < self.rate:
            self.raised += 1
            raise Bug

    def answered(self, isStored: bool, receipt: int) -> None:
        if not isStored:
            self.refused.add(receipt)

    def miscount(self, stored: Mapping[str, JsonObject]) -> str | None:
        """As `trading.miscount`. An item that was migrated twice, or not at all, counts as another.

        One that the players' tallies put on a room's floor counts as stored there. See RoomTrading.
        """
        counted = {}
        floors: Counter[int] = Counter()
        for key, data in stored.items():
            kind = splitKey(key)[0]
            saved = _READERS[kind](data) if kind in _READERS else readPlayer((), data, None)
            self.stored.add(saved.data.get("receipt", -1))
            floors.update({int(item): number for item, number in saved.data.get("floor", {}).items()})
            if "overtaken" in saved.data:
                return f"{key} was given a sender's shipment {saved.data['overtaken']} after a later one"
            score = data.get("netgame", {}).get("scores", {}).get("boards", {}).get(TURNS)
            if score != saved.data.get("turn"):
                return f"{key} has the score {score}, which is not their last turn"
            if "items" in saved.data or kind in (THING, MAIL):
                counted[key] = {"items": [item - saved.version for each in _piles(saved) for item in each]}
        if wrong := self.refused & self.stored:
            return f"the save with receipt {min(wrong)} said False, and is stored"
        if wrong := {item for item, number in floors.items() if number < 0}:
            return f"item {min(wrong)} is stored as taken from a room, but not as left there"
        return miscount(counted | {"world:rooms": {"items": list(floors.elements())}})


class Crate(Thing):
    """An item on the ground."""

    item: u64


class BuggyTrading(Trading):
    """Trading whose hooks raise at random. Each version adds 1 to every item's number; see `version`."""

    things = (Crate,)
    bugs: ClassVar[Bugs]

    @classmethod
    def release(cls, number: int, bugs: Bugs) -> type["BuggyTrading"]:
        return type(cls.__name__, (cls,), {"saveVersion": number, "bugs": bugs})

    def migrate(self, saved: Saved) -> None:
        for pile in _piles(saved):
            pile[:] = [item + self.saveVersion - saved.version for item in pile]
            if saved.kind in ("player", "mail"):  # A world that fails to load waits for an operator.
                self.bugs.risk()

    def start(self, world: World) -> None:
        super().start(world)
        for item in world.data.get("crates", []):
            world.add(Crate(item))

    def saving(self, subject: Player | World) -> None:
        if isinstance(subject, World):
            subject.data["crates"] = []
            self.bugs.risk()
            subject.data["crates"] += [crate.item for crate in subject.all(Crate)]
        self.bugs.risk()

    def spawn(self, player: Player) -> Trader:
        player.data.setdefault("items", [item + self.saveVersion for item in minted(player.uuid)])
        self.bugs.risk()
        return Trader(0)

    def joined(self, player: Player) -> None:
        self._pass(self.world, player)

    def left(self, player: Player) -> None:
        self._openCrate(self.world.data["items"], self.world)

    def moved(self, player: Player, go: Go) -> None:
        piles = [player.state.hand, player.data["items"]]
        if self.world.random.random() < 0.2 and len(piles[0]) < 50:
            self.world.random.shuffle(piles)
            self._move(piles[0], piles[1])

    def tick(self, world: World) -> None:
        if world.playing and world.random.random() < 0.2:
            player = world.random.choice(world.playing)
            self._openCrate(player.data["items"], player, world)

    def _noteTurn(self, player: Player, turn: int) -> None:
        super()._noteTurn(player, turn)
        self.world.board(TURNS).set(player, turn)

    async def _drop(self, player: Player) -> None:
        world, items = self.world, player.data["items"]
        try:
            isStored = await world.saveTogether(player)
        except SaveUnknown:
            return
        if isStored and player.present and items:
            world.add(Crate(items[0]))
            self.bugs.risk()
            del items[0]
            self._save(player, world)

    def _pass(self, giver: Player | World, taker: Player | World) -> None:
        self._move(giver.data["items"], taker.data["items"], giver, taker)

    def _openCrate(self, to: list[int], *subjects: Player | World) -> None:
        for crate in self.world.all(Crate)[:1]:
            self.world.remove(crate)
            self._move([crate.item], to, *subjects)

    def _move(self, source: list[int], to: list[int], *subjects: Player | World | Thing) -> None:
        if source:
            to.append(source[0])
            self.bugs.risk()
            del source[0]
        self._save(*subjects)

    def _save(self, *subjects: Player | World | Thing) -> None:
        self.bugs.risk()
        if subjects:
            receipt = next(self.bugs.receipts)
            if not isinstance(subjects[0], Thing):
                subjects[0].data["receipt"] = receipt
            saving = self.world.saveTogether(*subjects).addCallback(self.bugs.answered, receipt)
            saving.addErrback(lambda failure: failure.trap(SaveUnknown))
            self.bugs.risk()


def _piles(saved: Saved) -> list[list[int]]:
    places = (saved.data, "items"), (saved.data, "crates"), (saved.state, "hand"), (saved.state, "items")
    return [where.get(name, []) for where, name in places]
