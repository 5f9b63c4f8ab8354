"""Bullets and grenades in flight. They advance in steps counted from the moment of the shot."""

import math
from dataclasses import dataclass
from typing import Self

from netgame.ex0.level import RADIUS, Level
from netgame.ex0.movement import Pose
from netgame.ex0.weapons import RIFLE

STEP_SECONDS = 0.05
BULLET_SPEED, GRENADE_SPEED = 275.0, 10.0
#: A grenade's fuse. No level is so large that a bullet needs longer.
LIFE_STEPS = 60
#: For this many steps a grenade flies; then it rolls.
FLYING_STEPS = 35
BLAST_RADIUS = 20 * RADIUS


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
        share = self._fly(level) if self.weapon == RIFLE else self._bounce(level)
        self.time += STEP_SECONDS
        self.steps += 1
        self.spent = self.spent or self.steps >= LIFE_STEPS
        return share

    def _fly(self, level: Level) -> float:
        wall = level.cast(self.x, self.y, self.dx, self.dy)
        share, self.spent = (wall[0], True) if wall else (1.0, False)
        self.x += self.dx * share
        self.y += self.dy * share
        return share

    def _bounce(self, level: Level) -> float:
        speed = math.hypot(self.dx, self.dy)
        towardX, towardY = self.dx / speed, self.dy / speed
        if wall := level.cast(self.x, self.y, self.dx, self.dy):
            _, _, wallX, wallY, scale = wall[1]
            normalX, normalY = wallY * math.sqrt(scale), -wallX * math.sqrt(scale)
            into = towardX * normalX + towardY * normalY
            towardX, towardY = towardX - 2 * into * normalX, towardY - 2 * into * normalY
            speed = 0.9 * speed - 0.25 * abs(into)
        else:
            self.x += self.dx
            self.y += self.dy
        speed = max(0.01, speed * 0.99 if self.steps + 1 < FLYING_STEPS else speed - 0.2)
        self.dx, self.dy = towardX * speed, towardY * speed
        return 0.0 if wall else 1.0


def bulletDamage(miss: float) -> float:
    """For a bullet that passes `miss` from a player's centre."""
    theta = 0.5 + math.pi / 4 * (RADIUS - miss) / RADIUS
    return 40 * theta * (1 - 0.16605 * theta**2 + 0.00761 * theta**4)


def blastDamage(distance: float) -> float:
    return 300 * max(0.0, 1 - distance / BLAST_RADIUS) ** 2
