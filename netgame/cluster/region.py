"""Boxes in a world, and the portals between them."""

from collections.abc import Iterable
from typing import TypeAlias

import msgspec

from netgame.util.location import Location

#: A lower bound, which is included, and an upper one, which is not. None is unbounded.
Range: TypeAlias = tuple[float | None, float | None]


class Box(msgspec.Struct, frozen=True):
    """Part of one world: a shard's region, or a portal's entrance."""

    world: str
    x: Range = (None, None)
    y: Range = (None, None)
    z: Range = (None, None)

    def contains(self, loc: Location, margin: float = 0.0) -> bool:
        """Whether `loc` is inside the box, once that has grown by `margin` on every side."""
        return (
            loc.world == self.world
            and _within(self.x, loc.x, margin)
            and _within(self.y, loc.y, margin)
            and _within(self.z, loc.z, margin)
        )


#: The region of a shard that only hosts rooms.
NOWHERE = Box("", (0, 0))


class Portal(msgspec.Struct, frozen=True):
    """Whoever enters `entrance` is sent to `exit`."""

    entrance: Box
    exit: Location


def portalExit(portals: Iterable[Portal], loc: Location) -> Location | None:
    """The far end of the first portal that holds `loc`."""
    for portal in portals:
        if portal.entrance.contains(loc):
            return portal.exit
    return None


def _within(bounds: Range, value: float, margin: float) -> bool:
    low, high = bounds
    return (low is None or value >= low - margin) and (high is None or value < high + margin)
