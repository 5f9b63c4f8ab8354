"""Which shard is in charge of a place that several regions hold."""

from itertools import product

from netgame.cluster.messages import Peer
from netgame.cluster.region import overlap
from netgame.game.bounds import Bounds
from netgame.shard.borders import boundsOf
from netgame.util.box import Box
from netgame.util.location import Location


class Territory:
    """The part of a shard's region that is in its charge. The shard's link owns it.

    A place is in the charge of the first shard in the file that holds it, and is neither drained nor away.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        #: The shards that come before this one for some of its region.
        self.ahead: list[Peer] = []
        self.isEmpty = False

    def configured(self, region: Box, peers: tuple[Peer, ...]) -> None:
        serving = [each for each in peers if not (each.draining or each.away)]
        names = [each.name for each in serving]
        earlier = serving[: names.index(self._name)] if self._name in names else serving
        self.ahead = [each for each in earlier if overlap(each.region, region)]
        self.isEmpty = _covers([boundsOf(each.region, 0) for each in self.ahead], boundsOf(region, 0))

    def shardAhead(self, place: Location) -> str | None:
        """The other shard that is in charge of a place in this one's region, if any."""
        return next((each.name for each in self.ahead if each.region.contains(place)), None)


def _covers(boxes: list[Bounds], box: Bounds) -> bool:
    """On each axis, a part that they leave bare begins where `box` begins or where one of them ends."""
    starts = ({box.low[axis], *(each.high[axis] for each in boxes)} for axis in range(3))
    corners = filter(box.contains, ((x, y, z) for x, y, z in product(*starts)))
    return all(any(each.contains(corner) for each in boxes) for corner in corners)
