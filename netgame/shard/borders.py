"""Noticing that a player has crossed a border, entered a portal or been sent away."""

from typing import Protocol

from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason
from netgame.cluster.region import Box, Portal, portalExit
from netgame.game.bounds import FAR, Bounds
from netgame.game.grid import Point
from netgame.protocol.proxy import ResumeState
from netgame.simulation.player import PlayerSimulation
from netgame.undo.transaction import remember
from netgame.util.location import Location

ONE_LEVEL_ONLY = "That way leads to another world, which this client cannot load."


class _TransferLink(Protocol):
    """A GameShardProtocol."""

    region: Box
    portals: tuple[Portal, ...]

    @property
    def online(self) -> bool: ...
    def mayTransfer(self, resident: Resident) -> bool: ...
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
        #: Where they last stood within the margin, or were held outside it; and in which life.
        self._stood: Location | None = None
        self._life = own.life
        self._wasTold = False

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
            here = Location(self._worldName, *self._game.locate(player.state))
            exit = portalExit(link.portals, here)
            if exit and not self.inSpentPortal and self._mayEnter(exit):
                link.transfer(resident, exit)
                return
            self.inSpentPortal = exit is not None
            if link.region.contains(here, self._game.borderMargin):
                self._stood, self._life = here, self._own.life
                if (self._own.bounds or self._wasTold) and link.region.contains(here):
                    self._setBounds(None)
                    self._wasTold = False
                return
            # A jump may lead to a shard that is open, so it is tried first.
            if (self._own.bounds and self._own.life == self._life) or not link.mayTransfer(resident):
                self._hold()
            if not link.online and self.close():
                player.tell(Reason.TARGET_DOWN.text)
            if (at := player.location) and not link.region.contains(at, self._game.borderMargin):
                link.transfer(resident, at if exit else None)
        elif player.viewpoint is not None:
            at = self._viewpoint()
            if at and not link.region.contains(at, self._game.borderMargin):
                link.transfer(resident, at)

    def close(self) -> bool:
        """A transfer has failed. Returns whether the player is to be told, which at a border is once."""
        here = self._viewpoint() if self._player.state is None else self._player.location
        if here is None or self._link.region.contains(here, self._game.borderMargin):
            return True
        self._hold()
        isNews, self._wasTold = not self._wasTold, True
        return isNews

    def _hold(self) -> None:
        """One who has jumped over the border goes back. The game may push them, as their moves cannot."""
        own, player, stood = self._own, self._player, self._stood
        if player.state is None:
            return
        self._setBounds(bounds := boundsOf(self._link.region, self._game.borderMargin))
        if stood and own.life != self._life:
            own.teleport(stood.x, stood.y, stood.z)
        elif stood:
            before = self._game.place(player.state, stood.x, stood.y, stood.z)
            player.state = bounds.confine(self._game, before, player.state)
        self._stood, self._life = player.location, own.life

    def _setBounds(self, bounds: Bounds | None) -> None:
        if bounds != self._own.bounds:
            self._own.bounds = bounds
            self._own.viewer.borderClosed(bounds)

    def _viewpoint(self) -> Location | None:
        anchor = self._anchors.get(self._player.id)
        return Location(self._worldName, *anchor) if anchor else None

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
