"""What a room or a menu asks of its server."""

from collections.abc import Callable
from typing import Protocol

from netgame.server.services.access import ServerServices
from netgame.services.messages import Extras
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.savedthings import SavesOfThings
from netgame.simulation.world import Simulation, WorldHost
from netgame.simulation.worldsaves import PendingSave
from netgame.undo.transaction import onCommit
from netgame.util.location import Location

#: Takes the data of those players now, or raises.
SaveInRoom = Callable[[list[PlayerSimulation], Extras | None], PendingSave]


class ServerHost(WorldHost, Protocol):
    """The WorldHost of a server's own world, which its rooms and menus use too."""

    services: ServerServices

    def savesOfRoom(self, refused: Callable[[], None]) -> SaveInRoom:
        """For one room's saves that name its world or its things.

        Those are not stored, so each must depend on the last: or an item that was dropped in a save that
        is refused could be picked up in one that is stored. After a refusal, `refused` is called.
        """

    def reaches(self, location: Location) -> bool:
        """Whether there may be a way to that world."""


class VisitHost:
    """The WorldHost of a world that is not stored, which owns it."""

    things = None

    def __init__(self, server: ServerHost, savesOfRoom: SaveInRoom | None = None) -> None:
        self._server, self._savesOfRoom = server, savesOfRoom
        self.broadcast, self.newId = server.broadcast, server.newId
        self.services = server.services

    def save(
        self,
        players: list[PlayerSimulation],
        world: Simulation | None,
        things: SavesOfThings,
        extras: Extras | None,
    ) -> PendingSave:
        if (world or things) and self._savesOfRoom:
            return self._savesOfRoom(players, extras)
        return self._server.save(players, None, {}, extras)

    def move(self, player: PlayerSimulation, location: Location) -> None:
        world = player.player.world
        if world.room and location.world == world.name:
            player.teleport(location.x, location.y, location.z)
        elif not self._server.reaches(location):
            player.tell(f"There is no way to {location.world}.")
        elif session := player.hooks.session:
            onCommit(session.goSoon, location)

    def holds(self, location: Location) -> bool:
        return True
