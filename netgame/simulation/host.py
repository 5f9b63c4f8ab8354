"""All that a simulation needs of the server that runs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from twisted.internet.defer import Deferred

from netgame.game.records import Message
from netgame.util.location import Location

if TYPE_CHECKING:
    from netgame.simulation.player import PlayerSimulation
    from netgame.simulation.world import Simulation

#: Stores data that has been taken already, and then fires the Deferred with whether it is stored.
PendingSave: TypeAlias = Callable[[Deferred[bool]], None]


class WorldHost(Protocol):
    """A lone server has one, and so has a shard."""

    def save(self, players: list[PlayerSimulation], world: Simulation | None) -> PendingSave:
        """Take their data now, or raise."""

    def move(self, player: PlayerSimulation, location: Location) -> None:
        """Send a player to a place in any world, or tell them why not."""

    def broadcast(self, message: Message) -> bool:
        """Send to every world, this one too. False if there is no way to the others."""

    def holds(self, location: Location) -> bool:
        """Whether a player who stood there would stay with this host."""
