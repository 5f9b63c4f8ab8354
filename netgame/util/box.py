"""A part of a world."""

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


def _within(bounds: Range, value: float, margin: float) -> bool:
    low, high = bounds
    return (low is None or value >= low - margin) and (high is None or value < high + margin)
