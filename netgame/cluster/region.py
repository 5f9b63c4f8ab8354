"""Boxes in a world, and the portals between them."""

from collections.abc import Iterable

import msgspec

from netgame.util.box import Box
from netgame.util.location import Location

#: The region of a shard that only hosts rooms.
NOWHERE = Box("", (0, 0))


class Portal(msgspec.Struct, frozen=True):
    """Whoever enters `entrance` is sent to `exit`."""

    entrance: Box
    exit: Location


def overlap(one: Box, other: Box) -> bool:
    pairs = [(getattr(a, axis), getattr(b, axis)) for axis in "xyz" for a, b in ((one, other), (other, one))]
    return one.world == other.world and all(
        low is None or high is None or low < high for (low, _), (_, high) in pairs
    )


def portalExit(portals: Iterable[Portal], loc: Location) -> Location | None:
    """The far end of the first portal that holds `loc`."""
    for portal in portals:
        if portal.entrance.contains(loc):
            return portal.exit
    return None
