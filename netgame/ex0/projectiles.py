"""Bullets and grenades, which advance in steps counted from the moment of the shot, and whom they hurt."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from netgame.ex0.level import RADIUS, Edge, Level
from netgame.ex0.movement import RUN_SPEED, Pose
from netgame.ex0.soldier import RIFLE
from netgame.game.player import Player
from netgame.game.world import MAX_REWIND_SECONDS

STEP_SECONDS = 0.05
BULLET_SPEED, GRENADE_SPEED = 275.0, 10.0
#: A grenade's fuse, and the longest that a bullet flies.
LIFE_STEPS = 60
#: For this many steps a grenade flies; then it rolls.
FLYING_STEPS = 35
BLAST_RADIUS = 20 * RADIUS
Target = Player[Pose]
#: Gives the living who now stand within a radius of a point.
TargetsNear = Callable[[float, float, float], list[Target]]


@dataclass(slots=True)
class Projectile:
    """One bullet or grenade. A Shot owns it on a server, and the window's Effects on a client."""

    weapon: int
    x: float
    y: float
    dx: float
    dy: float
    #: When the next step starts.
    time: float
    steps: int = 0
    spent: bool = False

    @classmethod
    def fired(cls, weapon: int, pose: Pose, facing: float, time: float) -> Self:
        speed = BULLET_SPEED if weapon == RIFLE else GRENADE_SPEED
        return cls(weapon, pose.x, pose.y, speed * math.sin(facing), speed * math.cos(facing), time)

    def advance(self, level: Level) -> float:
        """Take one step, and return the share of it that was flown."""
        wall = level.cast(self.x, self.y, self.dx, self.dy)
        share = 1.0 if wall is None else wall[0] if self.weapon == RIFLE else 0.0
        self.x += self.dx * share
        self.y += self.dy * share
        self.time += STEP_SECONDS
        self.steps += 1
        if self.weapon != RIFLE:
            self._slowAndBounce(wall[1] if wall else None)
        self.spent |= self.steps >= LIFE_STEPS or (self.weapon == RIFLE and wall is not None)
        return share

    def _slowAndBounce(self, wall: Edge | None) -> None:
        speed = math.hypot(self.dx, self.dy)
        towardX, towardY = self.dx / speed, self.dy / speed
        if wall:
            _, _, wallX, wallY, scale = wall
            normalX, normalY = wallY * math.sqrt(scale), -wallX * math.sqrt(scale)
            into = towardX * normalX + towardY * normalY
            towardX, towardY = towardX - 2 * into * normalX, towardY - 2 * into * normalY
            speed = 0.9 * speed - 0.25 * abs(into)
        speed = max(0.01, speed * 0.99 if self.steps < FLYING_STEPS else speed - 0.2)
        self.dx, self.dy = towardX * speed, towardY * speed


def bulletDamage(miss: float) -> float:
    """For a bullet that passes `miss` from a player's centre."""
    theta = 0.5 + math.pi / 4 * (RADIUS - miss) / RADIUS
    return 40 * theta * (1 - 0.16605 * theta**2 + 0.00761 * theta**4)


def blastDamage(distance: float) -> float:
    return 300 * max(0.0, 1 - distance / BLAST_RADIUS) ** 2


class Shot:
    """A projectile on a server, whose hits are judged where its shooter saw the targets. The game owns it.

    It stays on the shard where it was fired. A bullet falls short at `reach`, so that it hits nobody of whom
    that shard might have no copy.
    """

    def __init__(self, shooter: Player, projectile: Projectile, reach: float | None) -> None:
        self.shooter = shooter
        self.projectile = projectile
        self._viewLag = shooter.viewLag
        self._rangeLeft = reach or math.inf

    def advance(self, now: float, level: Level, near: TargetsNear) -> Iterator[tuple[Target, float]]:
        """Catch up with `now`, yielding each victim and their damage."""
        projectile = self.projectile
        while projectile.time < now and not projectile.spent:
            x, y = projectile.x, projectile.y
            seenAt = max(now - MAX_REWIND_SECONDS, projectile.time + STEP_SECONDS / 2 - self._viewLag)
            # Rewinding is the costly part, so skip whoever cannot have run this far from the shot since.
            slack = RADIUS + 2 * RUN_SPEED * ((now - seenAt) / STEP_SECONDS + 1)
            share = projectile.advance(level)
            if projectile.weapon == RIFLE:
                length = min(share * BULLET_SPEED, self._rangeLeft)
                self._rangeLeft -= length
                hit = self._firstHit(x, y, length, seenAt, slack, near)
                projectile.spent |= hit is not None or self._rangeLeft <= 0
                if hit:
                    yield hit
            elif projectile.spent:
                for target in near(projectile.x, projectile.y, BLAST_RADIUS + slack):
                    # By id, since a thrower who has changed shard is another Player.
                    pose = target.stateAt(now if target.id == self.shooter.id else seenAt)
                    if damage := blastDamage(math.hypot(pose.x - projectile.x, pose.y - projectile.y)):
                        yield target, damage

    def _firstHit(
        self, x: float, y: float, length: float, seenAt: float, slack: float, near: TargetsNear
    ) -> tuple[Target, float] | None:
        towardX, towardY = self.projectile.dx / BULLET_SPEED, self.projectile.dy / BULLET_SPEED
        first, firstAt, half = None, math.inf, length / 2
        for target in near(x + towardX * half, y + towardY * half, half + slack):
            aside = (target.state.x - x) * towardY - (target.state.y - y) * towardX
            if not -slack < aside < slack or target.id == self.shooter.id:
                continue
            pose = target.stateAt(seenAt)
            along = (pose.x - x) * towardX + (pose.y - y) * towardY
            miss = abs((pose.x - x) * towardY - (pose.y - y) * towardX)
            if miss < RADIUS and 0 <= along <= length and along < firstAt:
                first, firstAt = (target, bulletDamage(miss)), along
        return first
