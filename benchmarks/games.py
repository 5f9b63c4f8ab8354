"""The level and the user's game that the benchmarks run."""

import math
from pathlib import Path

from netgame import Game, Record, Thing, World, angle, f32
from netgame.ex0 import Move

THINGS = 300


def writeLevel(path: Path, sides: int) -> Path:
    """A hall 1,200 across with 35 pillars. With 4 `sides` to each it has 144 walls; eX0's test3 has 145."""

    def polygon(x: float, y: float, radius: float) -> list[tuple[float, float]]:
        """A square with its sides cut in pieces, so that the floor is the same whatever their number."""
        corners = [
            (x - radius, y - radius),
            (x + radius, y - radius),
            (x + radius, y + radius),
            (x - radius, y + radius),
        ]
        pieces = sides // 4
        return [
            (ax + (bx - ax) * piece / pieces, ay + (by - ay) * piece / pieces)
            for (ax, ay), (bx, by) in zip(corners, corners[1:] + corners[:1], strict=True)
            for piece in range(pieces)
        ]

    pillars = [polygon(x, y, 40) for x in range(-480, 481, 160) for y in range(-440, 361, 200)]
    contours = [polygon(0, 0, 600), *pillars]
    lines = [f"{len(each)}\n" + "".join(f"{x:g} {y:g}\n" for x, y in each) for each in contours]
    path.write_text(f"{len(contours)}\n{''.join(lines)}800 600\n")
    return path


class Spot(Record):
    x: f32
    y: f32


class Bee(Thing):
    x: f32
    y: f32
    facing: angle


class Hive(Game[Move, Spot]):
    teams = ("red", "blue")
    things = (Bee,)

    def step(self, spot: Spot, move: Move, world: World) -> Spot:
        return Spot(spot.x + math.sin(move.facing), spot.y + math.cos(move.facing))

    def start(self, world: World) -> None:
        for number in range(THINGS):
            world.add(Bee(number, 0, number))

    def tick(self, world: World) -> None:
        for bee in world.all(Bee):
            bee.facing = (bee.facing + 0.05) % math.tau
            bee.x += math.sin(bee.facing)
            bee.y += math.cos(bee.facing)
