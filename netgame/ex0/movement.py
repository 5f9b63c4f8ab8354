"""How an eX0 player moves. Units are world units and ticks; angle 0 faces +y and grows clockwise."""

from math import cos, sin, sqrt
from typing import Annotated

from netgame.ex0.level import RADIUS, Edge, Level, nearest
from netgame.wire.record import Record, Rounded, Unsent, angle, f32, i8

STILL, FORWARD, RIGHT, BACK, LEFT = -1, 0, 2, 4, 6
RUN_SPEED, STEALTH_SPEED = 3.5, 1.25
MAX_PUSHES = 30
TOUCHING = RADIUS - 0.005


class Move(Record, gc=False):
    """A command. `direction` is in eighths of a turn from `facing`; anything but 0 to 7 stands still."""

    direction: i8 = STILL
    stealth: bool = False
    facing: angle = 0.0


class Pose(Record, gc=False):
    """A player's state: position, facing and velocity."""

    x: Annotated[f32, Rounded(1 / 8)]
    y: Annotated[f32, Rounded(1 / 8)]
    facing: Annotated[angle, Rounded()] = 0.0
    vx: Unsent[float] = 0.0
    vy: Unsent[float] = 0.0


def advance(pose: Pose, move: Move, level: Level) -> Pose:
    vx, vy = pose.vx, pose.vy
    gapX, gapY = -vx, -vy
    if 0 <= move.direction <= 7:
        heading, speed = move.facing + move.direction * 0.785398, STEALTH_SPEED if move.stealth else RUN_SPEED
        gapX += speed * sin(heading)
        gapY += speed * cos(heading)
    gap = sqrt(gapX * gapX + gapY * gapY)
    if gap > 1e-6:
        step = 0.03 * gap * gap
        share = step / gap if step > 0.2 else 0.2 / gap if gap > 0.2 else 1.0
        vx += gapX * share
        vy += gapY * share
    x, y = pose.x + vx, pose.y + vy
    if edges := level.cells.get((x // level.cellSize, y // level.cellSize)):
        x, y = _outOfWalls(x, y, edges, level) or (pose.x, pose.y)
    return Pose(x, y, move.facing, x - pose.x, y - pose.y)


def _outOfWalls(startX: float, startY: float, edges: list[Edge], level: Level) -> tuple[float, float] | None:
    """None for a point exactly on a wall, which has no side to be pushed to."""
    x, y = startX, startY
    for _ in range(MAX_PUSHES):
        distance, awayX, awayY = nearest(edges, x, y)
        if distance >= TOUCHING:
            return x, y
        if not distance:
            return None
        x += awayX * (RADIUS / distance - 1)
        y += awayY * (RADIUS / distance - 1)
        pushedBy, edges = edges, level.edgesNear(x, y)
        if len(edges) == 1 and edges == pushedBy:
            return x, y
    return startX, startY
