"""A shard's region with a margin round it, and stopping whatever would go on past that."""

from math import nextafter
from typing import NamedTuple, cast

from msgspec.structs import replace

from netgame.game.grid import Point
from netgame.game.records import Thing, placed
from netgame.game.rules import Game
from netgame.wire.record import Record

#: In place of no bound.
FAR = 1e30


class Bounds(NamedTuple):
    """A box, with `low` inside it and `high` not."""

    low: Point
    high: Point

    def contains(self, point: Point) -> bool:
        low, high = self
        return low[0] <= point[0] < high[0] and low[1] <= point[1] < high[1] and low[2] <= point[2] < high[2]

    def nearest(self, point: Point) -> Point:
        """The point inside it that is nearest to one."""
        x, y, z = (
            min(max(at, low), nextafter(high, low)) for at, low, high in zip(point, *self, strict=True)
        )
        return x, y, z

    def overlaps(self, other: "Bounds") -> bool:
        return all(
            self.low[axis] < other.high[axis] and other.low[axis] < self.high[axis] for axis in range(3)
        )

    def reaching(self, point: Point, reach: float, step: float) -> "Bounds":
        """Grown to hold what is within `reach` of a point, which is first rounded down to a `step`."""
        rounded = [each // step * step for each in point]
        left, bottom, floor = (min(low, at - reach) for low, at in zip(self.low, rounded, strict=True))
        right, top, ceiling = (max(high, at + reach) for high, at in zip(self.high, rounded, strict=True))
        return Bounds((left, bottom, floor), (right, top, ceiling))

    def stop(self, before: Point, after: Point) -> Point:
        """Where a step ends at a closed border: it may leave the box, and then go no farther out.

        So whoever stands there is outside, and crosses when the border opens.
        """
        x, y, z = (
            was if high <= was < now or now < was < low else now
            for was, now, low, high in zip(before, after, *self, strict=True)
        )
        return x, y, z

    def stopThing(self, thing: Thing, before: Point, after: Point) -> Point:
        """The same for a thing that is at `after`, which is moved back."""
        if (point := self.stop(before, after)) != after:
            for name, value in placed(type(thing), *point).items():
                setattr(thing, name, value)
        return point

    def confine(self, game: Game, before: Record, after: Record) -> Record:
        """The same for a player's state. The server and the client's prediction both apply it."""
        point = game.locate(after)
        stopped = self.stop(game.locate(before), point)
        if stopped == tuple(point):
            return after
        moved = cast(Record, game.place(after, *stopped))
        return replace(before) if game.locate(moved) == point else moved  # The game may have no `place`.
