"""Noticing that a player has crossed a border, entered a portal or been sent away."""

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason
from netgame.cluster.region import portalExit
from netgame.game.player import Player
from netgame.protocol.proxy import ResumeState
from netgame.undo.transaction import remember
from netgame.util.location import Location

ONE_LEVEL_ONLY = "That way leads to another world, which this client cannot load."


class BorderWatch:
    """Starts one player's transfers. Their ShardSession owns it."""

    def __init__(self, link: ShardProtocol, player: Player, resume: ResumeState) -> None:
        self._link, self._player, self._resume = link, player, resume
        self._game, self._worldName = player.world.game, player.world.name
        #: Whether the player stands in a portal that is not to take them: they came out in it, or it is shut.
        self.inSpentPortal = False
        self._destination: Location | None = None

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
            if not link.region.contains(here, self._game.borderMargin):
                link.transfer(resident, here if exit else None)

    def _mayEnter(self, destination: Location) -> bool:
        """A client that has been told its one level for life cannot change worlds."""
        isShut = bool(self._resume.level) and destination.world != self._worldName
        if isShut:
            self._player.tell(ONE_LEVEL_ONLY)
        return not isShut
