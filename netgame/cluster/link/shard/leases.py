"""A shard's rights to write records. Each part of a save is filed under one."""

from collections.abc import Callable
from dataclasses import dataclass

from netgame.util.payload import SaveData


@dataclass(eq=False)
class WriteLease:
    """One epoch in which this shard may write a record. A PlayerSlot owns a player's."""

    #: None for any other record.
    player: str | None
    epoch: int = 0
    counter: int = 0
    #: The last that was loaded or queued.
    latest: SaveData = SaveData()


@dataclass(eq=False)
class WorldLease(WriteLease):
    """The lease of the shard's world. The Saver owns it."""

    #: Whether its first save has the things that the world starts with.
    populates: bool = False


@dataclass(eq=False)
class ThingLease(WriteLease):
    """The lease of a saved thing. The ThingLeases owns it until its last save is queued."""

    thing: int = 0
    #: The shard that its release is for.
    to: str | None = None


class SaveChain(WriteLease):
    """Stands in a save for something that is not stored, as a room's world is not. That owns it.

    Zeus never hears of it, so here each save that has it waits for the last, and is refused if that was.
    """

    def __init__(self, broken: Callable[[], None]) -> None:
        super().__init__(None)
        self.isBroken = self.isBusy = False
        self._broken = broken

    def breakOff(self) -> None:
        self.isBroken = True
        self._broken()


@dataclass(eq=False)
class ExtrasLease(WriteLease):
    """Stands in one save for its mail and its shared records, which are its data."""


class SenderLease(WriteLease):
    """Stands in each save that has mail from one sender, so that those merge, and keep their order."""


#: The parts of one save, which is stored whole or not at all.
Group = dict[WriteLease, SaveData]
