"""Noticing that a player has crossed a border, entered a portal or been sent away."""

from typing import Protocol

from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason
from netgame.cluster.region import Portal, portalExit
from netgame.game.bounds import FAR, Bounds
from netgame.game.grid import Point
from netgame.protocol.proxy import ResumeState
from netgame.shard.confinement import Confinement
from netgame.simulation.player import PlayerSimulation
from netgame.undo.transaction import remember
from netgame.util.box import Box
from netgame.util.location import Location
from netgame.wire.record import Record

#: In view radii: how far past the margin an anchor may be, and still have copies of all that is in range.
OVERSHOOT = 0.4
ONE_LEVEL_ONLY = "That way leads to another world, which this client cannot load."


class _TransferLink(Protocol):
    """A GameShardProtocol."""

    region: Box
    portals: tuple[Portal, ...]

    @property
    def online(self) -> bool: ...
    def mayTransfer(self, resident: Resident) -> bool: ...
    def endBackoff(self, resident: Resident) -> None: ...
    def transfer(self, resident: Resident, to: Location | None = None) -> bool: ...


class BorderWatch:
    """Starts one player's transfers, and holds them at a closed border. Their ShardSession owns it."""

    def __init__(
        self, link: _TransferLink, own: PlayerSimulation, resume: ResumeState, anchors: dict[int, Point]
    ) -> None:
        player = own.player
        self._link, self._own, self._player, self._resume, self._anchors = link, own, player, resume, anchors
        self._game, self._worldName = player.world.game, player.world.name
        #: Whether the player stands in a portal that is not to take them: they came out in it, or it is shut.
        self.inSpentPortal = False
        self._destination: Location | None = None
        self._confinement, self._wasTold = Confinement(own), False

    def sendTo(self, location: Location) -> None:
        """The transfer starts after the tick, so the game may go on changing the player until then."""
        if self._mayEnter(location):
            remember(self, "_destination")
            self._destination = location

    def check(self, resident: Resident) -> None:
        """Call it after each tick."""
        link, player = self._link, self._player
        if self._destination is not None:
            # While the link backs off, which is for a few seconds at most, the destination waits.
            if link.transfer(resident, self._destination) or not link.online:
                if not link.online and not link.region.contains(self._destination):
                    player.tell(Reason.TARGET_DOWN.text)
                self._destination = None
        elif player.state is not None:
            here = self._placeOf(player.state)
            exit = portalExit(link.portals, here)
            if exit and not self.inSpentPortal and self._mayEnter(exit):
                link.transfer(resident, exit)
                return
            self.inSpentPortal = exit is not None
            if link.region.contains(here, self._game.borderMargin):
                self._confinement.allow()
                if (self._own.bounds or self._wasTold) and link.region.contains(here):
                    self._confinement.release()
                    self._wasTold = False
                return
            if self._own.hasJumped:  # It may lead to a shard that is open.
                link.endBackoff(resident)
                self._wasTold = False
            elif self._own.bounds or not link.mayTransfer(resident):
                self._hold()
            if not link.online and self.close():
                player.tell(Reason.TARGET_DOWN.text)
            if (at := player.location) and not link.region.contains(at, self._game.borderMargin):
                link.transfer(resident, at if exit else None)
        elif (player.viewpoint is not None or player.location) and (at := self._distantViewpoint()):
            link.transfer(resident, at)

    def notePortalLeft(self) -> None:
        """Call it in place of `check` while no transfer may start, so that the next portal still works."""
        if self.inSpentPortal and (state := self._player.state) is not None:
            self.inSpentPortal = portalExit(self._link.portals, self._placeOf(state)) is not None

    def close(self) -> bool:
        """A transfer has failed. Returns whether the player is to be told, which at a border is once."""
        here = self._distantViewpoint() if self._player.state is None else self._player.location
        if here is None or self._link.region.contains(here, self._game.borderMargin):
            return True
        self._hold()
        isNews, self._wasTold = not self._wasTold, True
        return isNews

    def _placeOf(self, state: Record) -> Location:
        return Location(self._worldName, *self._game.locate(state))

    def _hold(self) -> None:
        self._confinement.hold(boundsOf(self._link.region, self._game.borderMargin))

    def _distantViewpoint(self) -> Location | None:
        """Where a spectator sees from, if this shard may lack copies for that."""
        if (anchor := self._anchors.get(self._player.id)) is None:
            return None
        at, reach = Location(self._worldName, *anchor), OVERSHOOT * (self._game.viewRadius or 0)
        return None if self._link.region.contains(at, self._game.borderMargin + reach) else at

    def _mayEnter(self, destination: Location) -> bool:
        """A client that has been told its one level for life cannot change worlds."""
        isShut = bool(self._resume.level) and destination.world != self._worldName
        if isShut:
            self._player.tell(ONE_LEVEL_ONLY)
        return not isShut


def boundsOf(region: Box, margin: float) -> Bounds:
    ranges = region.x, region.y, region.z
    left, bottom, floor = (-FAR if low is None else low - margin for low, _ in ranges)
    right, top, ceiling = (FAR if high is None else high + margin for _, high in ranges)
    return Bounds((left, bottom, floor), (right, top, ceiling))
