"""Interest management: which players and things are in range of each viewer.

Range is judged between anchors. An anchor is where its subject last stood, and follows only once they are
SLACK from it. So whatever stands still or shuffles costs nothing, and a walker costs a search now and then.
"""

from collections.abc import Collection
from math import dist, isfinite

from netgame.game.grid import Grid, Point
from netgame.simulation.sight import Sight

#: In view radii. Both ends of a pair may be SLACK off, so all within 1 are in range and none beyond 2 are.
SLACK, ENTER, LEAVE = 0.2, 1.4, 1.6


class Interest:
    """Keeps each `Sight.near`. With no radius, everything is in range. A world's Visibility owns it."""

    def __init__(self, radius: float | None) -> None:
        self.radius = radius
        self._slack, self._enter, self._leave = (share * (radius or 1) for share in (SLACK, ENTER, LEAVE))
        self._subjects, self._viewers = Grid(self._enter), Grid(self._enter)
        self.anchors = self._subjects.points
        #: The ids whose anchors have moved since whoever sets this last emptied it.
        self.reported: set[int] | None = None
        self._sights: dict[int, Sight] = {}
        self._watchers: dict[int, set[Sight]] = {}
        self._everywhere: set[int] = set()
        self._unsettled: set[int] = set()

    def watchersOf(self, id: int) -> Collection[Sight]:
        return self._sights.values() if id in self._everywhere else self._watchers.get(id, ())

    def addViewer(self, sight: Sight) -> None:
        """They see nothing that has a place until they have one too."""
        self._sights[sight.viewerId] = sight
        sight.near |= self._everywhere
        sight.toggled |= self._everywhere
        self._unsettled.add(sight.viewerId)

    def removeViewer(self, id: int) -> None:
        if sight := self._sights.pop(id, None):
            self._viewers.remove(id)
            for each in sight.near - self._everywhere:
                self._unwatch(sight, each)

    def moved(self, id: int, point: Point | None) -> None:
        """One with no place is in range of everyone."""
        if point is None or self.radius is None:
            if id not in self._everywhere:
                self._everywhere.add(id)
                for sight in self._sights.values():
                    sight.near.add(id)
                    sight.toggled ^= {id}
        elif (anchor := self.anchors.get(id)) is None or dist(anchor, point) > self._slack:
            x, y, z = map(float, point)
            if not all(map(isfinite, (x, y, z))):
                raise ValueError(f"{point} is no place")
            self.anchor(id, (x, y, z))

    def anchor(self, id: int, point: Point) -> None:
        if self.anchors.get(id) != point:
            self._subjects.put(id, point)
            self._unsettled.add(id)
            if self.reported is not None:
                self.reported.add(id)

    def carry(self, id: int, anchor: Point) -> None:
        """The anchor that it had on its last shard."""
        if self.radius:
            self.anchor(id, anchor)

    def remove(self, id: int) -> None:
        for sight in list(self.watchersOf(id)):
            self._lose(sight, id)
        self._everywhere.discard(id)
        self._subjects.remove(id)
        if self.reported is not None:
            self.reported.add(id)

    def covers(self, viewerId: int, point: Point) -> bool:
        """Whether one who stood there could be in a viewer's range."""
        return viewerId in self.anchors and dist(self.anchors[viewerId], point) <= self._leave + self._slack

    def inRangeOf(self, id: int) -> set[int]:
        """All who may have it in range."""
        return self._subjects.within(self.anchors[id], self._leave) if id in self.anchors else set()

    def fringeOf(self, id: int) -> list[int]:
        """Those whom a viewer may have in range only because they had them already."""
        if (centre := self.anchors.get(id)) is None or id not in self._sights:
            return []
        near, inner = self._sights[id].near - self._everywhere, self._enter - 2 * self._slack
        return [each for each in near if dist(self.anchors[each], centre) > inner]

    def settle(self) -> None:
        """Bring the sights up to date. The result does not depend on the order in which things have moved."""
        if not self._unsettled:
            return
        unsettled, self._unsettled = self.anchors.keys() & self._unsettled, set()
        anchors, sights, viewers = self.anchors, self._sights, self._viewers
        lookers = unsettled & sights.keys()
        for id in lookers:
            viewers.put(id, anchors[id])
        for id in unsettled if sights else ():
            point, watchers = anchors[id], self._watchers.get(id, ())
            inside = {sights[each] for each in viewers.within(point, self._enter)}
            for sight in inside.difference(watchers):
                self._gain(sight, id)
            for sight in [each for each in watchers if each not in inside]:
                if dist(anchors[sight.viewerId], point) > self._leave:
                    self._lose(sight, id)
        for id in lookers:
            self._look(sights[id], anchors[id])

    def _look(self, sight: Sight, centre: Point) -> None:
        anchors, inside = self.anchors, self._subjects.within(centre, self._enter)
        for id in (inside | (anchors.keys() & sight.carried) if sight.carried else inside) - sight.near:
            self._gain(sight, id)
        for id in sight.near - inside:
            if id in anchors and dist(anchors[id], centre) > self._leave:
                self._lose(sight, id)
        sight.carried = ()

    def _gain(self, sight: Sight, id: int) -> None:
        sight.near.add(id)
        sight.toggled ^= {id}
        self._watchers.setdefault(id, set()).add(sight)

    def _lose(self, sight: Sight, id: int) -> None:
        sight.near.discard(id)
        sight.toggled ^= {id}
        self._unwatch(sight, id)

    def _unwatch(self, sight: Sight, id: int) -> None:
        if watchers := self._watchers.get(id):
            watchers.discard(sight)
            if not watchers:
                del self._watchers[id]
