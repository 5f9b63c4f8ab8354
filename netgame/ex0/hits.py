"""Whom a projectile hurts, judged where its shooter saw them."""

import math
from collections.abc import Iterator

from netgame.ex0.level import RADIUS, Level
from netgame.ex0.movement import RUN_SPEED, Pose
from netgame.ex0.projectiles import BULLET_SPEED, STEP_SECONDS, Projectile, blastDamage, bulletDamage
from netgame.ex0.weapons import RIFLE
from netgame.game.player import Player
from netgame.game.world import MAX_REWIND_SECONDS

Target = Player[Pose]


class Shot:
    """A projectile in flight on a server, and who fired it. The game owns it."""

    def __init__(self, shooter: Player, projectile: Projectile) -> None:
        self.shooter = shooter
        self.projectile = projectile
        self._viewLag = shooter.viewLag

    def advance(self, now: float, level: Level, targets: list[Target]) -> Iterator[tuple[Target, float]]:
        """Catch up with `now`, yielding each victim and their damage."""
        projectile = self.projectile
        while projectile.time < now and not projectile.spent:
            x, y = projectile.x, projectile.y
            seenAt = max(now - MAX_REWIND_SECONDS, projectile.time + STEP_SECONDS / 2 - self._viewLag)
            share = projectile.advance(level)
            if projectile.weapon == RIFLE:
                if hit := self._firstHit(x, y, share * BULLET_SPEED, seenAt, now, targets):
                    projectile.spent = True
                    yield hit
            elif projectile.spent:
                for target in [each for each in targets if each.state is not None]:
                    pose = target.stateAt(now if target is self.shooter else seenAt)
                    if damage := blastDamage(math.hypot(pose.x - projectile.x, pose.y - projectile.y)):
                        yield target, damage

    def _firstHit(
        self, x: float, y: float, length: float, seenAt: float, now: float, targets: list[Target]
    ) -> tuple[Target, float] | None:
        towardX, towardY = self.projectile.dx / BULLET_SPEED, self.projectile.dy / BULLET_SPEED
        # Rewinding is the costly part, so skip whoever cannot have run from the line of fire since.
        reach = RADIUS + 2 * RUN_SPEED * ((now - seenAt) / STEP_SECONDS + 1)
        first, firstAt = None, math.inf
        for target in targets:
            offX, offY = target.state.x - x, target.state.y - y
            if not (-reach < offX * towardY - offY * towardX < reach) or target is self.shooter:
                continue
            if not -reach < offX * towardX + offY * towardY < length + reach:
                continue
            pose = target.stateAt(seenAt)
            along = (pose.x - x) * towardX + (pose.y - y) * towardY
            miss = abs((pose.x - x) * towardY - (pose.y - y) * towardX)
            if miss < RADIUS and 0 <= along <= length and along < firstAt:
                first, firstAt = (target, bulletDamage(miss)), along
        return first
