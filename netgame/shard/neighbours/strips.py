"""Which part of the world each neighbour gets copies of."""

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.game.bounds import FAR, Bounds
from netgame.game.grid import Point
from netgame.shard.borders import OVERSHOOT, boundsOf
from netgame.shard.neighbours.feed import StripFeed
from netgame.shard.neighbours.mesh import Neighbour
from netgame.simulation.interest import CELL, Interest
from netgame.simulation.world import Simulation

#: In view radii past the margin: four cells, which is as far as an anchor is in range, and the overshoot.
STRIP = 4 * CELL + OVERSHOOT
_NOWHERE = Bounds((FAR, FAR, FAR), (-FAR, -FAR, -FAR))


class Strips(dict[Neighbour, StripFeed]):
    """A feed for each linked shard whose region is near. The NeighbourExchange owns it."""

    def __init__(self, simulation: Simulation, link: ShardProtocol, interest: Interest) -> None:
        self._simulation, self._link, self._interest = simulation, link, interest
        self._radius, self._margin = interest.radius or 0.0, simulation.game.borderMargin
        #: While it is true the neighbours get no copies. Draw each again after changing it.
        self.isIdle = False
        #: The copies that were far outside their shard's region at the last round; and at the last two.
        self._outside: set[int] = set()
        self._strays: dict[Neighbour, list[Point]] = {}

    def draw(self, neighbour: Neighbour) -> None:
        """Call it when a link is made, and when a region changes."""
        radius, region = self._radius, neighbour.peer.region
        strip = boundsOf(region, STRIP * radius + self._margin)
        for anchor in self._strays.get(neighbour, ()):
            strip = strip.reaching(anchor, (STRIP + 1) * radius, radius)
        if self.isIdle:
            strip = _NOWHERE
        if region.world != self._simulation.name:
            self.pop(neighbour, None)
        elif neighbour in self:
            self[neighbour].moveStrip(strip)
        elif strip.overlaps(boundsOf(self._link.region, radius + self._margin)):
            self[neighbour] = StripFeed(self._simulation, self._interest, strip)

    def findStrays(self) -> None:
        """A player whom a redrawn border has left far outside their shard's region needs copies there."""
        copies, anchors = self._simulation.roster.copies, self._interest.anchors
        before, self._outside, strays, self._strays = self._outside, set(), self._strays, {}
        for neighbour in list(self):
            inside = boundsOf(neighbour.peer.region, self._margin + OVERSHOOT * self._radius)
            outside = {id for id in copies.keys() & neighbour.listed if not inside.contains(anchors[id])}
            self._outside |= outside
            self._strays[neighbour] = [anchors[id] for id in outside & before]
            if self._strays[neighbour] != strays.get(neighbour, []):
                self.draw(neighbour)
