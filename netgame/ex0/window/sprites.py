"""What moves: players, bullets, grenades, blasts and smoke. It is for show: the server decides who is hit."""

import math
import random
from collections import deque
from functools import lru_cache
from typing import NamedTuple

import pygame
from pygame import Rect, Surface, Vector2

from netgame.client.protocol import Avatar
from netgame.ex0.client import MAX_PROJECTILES, Ex0ClientProtocol
from netgame.ex0.level import RADIUS, Level
from netgame.ex0.movement import Pose
from netgame.ex0.projectiles import BLAST_RADIUS, BULLET_SPEED, STEP_SECONDS, Projectile
from netgame.ex0.soldier import FULL_HEALTH, RIFLE, Soldier
from netgame.ex0.window import paint
from netgame.ex0.window.scenery import Camera

TRACER_SECONDS, BLAST_SECONDS, SMOKE_SECONDS = 0.2, 0.6, 30.0
TRACER_UNITS, SMOKE_RADIUS, MUZZLE = 1200.0, 60.0, 2 * RADIUS
MAX_CLOUDS = 16
FIRE, SPARK = (255, 150, 60), (255, 236, 180)


def drawFigure(screen: Surface, camera: Camera, avatar: Avatar[Pose], soldier: Soldier, aim: float) -> None:
    at, radius = camera.toScreen(avatar.state.x, avatar.state.y), RADIUS * camera.scale
    if not screen.get_rect().inflate(200, 200).collidepoint(at):
        return
    colour, ahead = paint.teamColour(avatar.team), Vector2(math.sin(aim), -math.cos(aim)) * radius
    if not soldier.alive:
        for arm in (ahead.rotate(45), ahead.rotate(-45)):
            pygame.draw.aaline(screen, paint.mix(colour, paint.NIGHT, 0.4), at - arm * 0.8, at + arm * 0.8, 4)
        return
    paint.glow(screen, at, radius * 3.5, colour, 0.42)
    length, width = (2.0, 0.3) if soldier.arsenal.held == RIFLE else (1.7, 0.55)
    pygame.draw.aaline(screen, paint.INK, at, at + ahead * length, max(1, round(radius * width)))
    pygame.draw.aacircle(screen, paint.INK if avatar.isMe else paint.NIGHT, at, radius + 1.5)
    pygame.draw.aacircle(screen, paint.mix(colour, paint.NIGHT, 0.3), at, radius - 0.5)
    pygame.draw.aacircle(screen, colour, at + ahead * 0.12, radius * 0.76)
    pygame.draw.aacircle(screen, paint.mix(colour, paint.INK, 0.7), at + ahead * 0.3, radius * 0.36)
    if not avatar.isMe:
        top = at - (0, radius + 12)
        paint.write(screen, avatar.name, 19, paint.mix(colour, paint.INK, 0.55), midbottom=top)
        paint.bar(screen, Rect(top + (-16, 1), (32, 3)), soldier.health / FULL_HEALTH, colour)


class Tracer(NamedTuple):
    """The streak of one bullet."""

    time: float
    start: Vector2
    way: Vector2
    length: float
    wounds: bool


class Effects:
    """Those of one level and one connection, whose clock the times are on. The window owns it."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._now = 0.0
        self.tracers: deque[Tracer] = deque(maxlen=MAX_PROJECTILES)
        self.grenades: deque[Projectile] = deque(maxlen=MAX_PROJECTILES)
        #: Grenades that have exploded, for as long as their smoke lasts.
        self.blasts: deque[Projectile] = deque(maxlen=MAX_CLOUDS)

    def advance(self, client: Ex0ClientProtocol, bodies: list[Vector2]) -> None:
        now = self._now = client.time
        while client.shots:
            shot = client.shots.popleft()
            if shot.weapon == RIFLE:
                self.tracers.append(self._trace(shot, bodies))
            else:
                self.grenades.append(shot)
        for grenade in list(self.grenades):
            while grenade.time + STEP_SECONDS <= now and not grenade.spent:
                grenade.advance(self._level)
            if grenade.spent:
                self.grenades.remove(grenade)
                self.blasts.append(grenade)
        for old, life in ((self.tracers, TRACER_SECONDS), (self.blasts, SMOKE_SECONDS)):
            while old and old[0].time + life < now:
                old.popleft()

    def drawShots(self, screen: Surface, camera: Camera) -> None:
        for tracer in self.tracers:
            if 0 <= (age := self._now - tracer.time) < TRACER_SECONDS:
                _drawTracer(screen, camera, tracer, age)
        for grenade in self.grenades:
            if (share := (self._now - grenade.time) / STEP_SECONDS) >= 0:
                at = camera.toScreen(grenade.x + grenade.dx * share, grenade.y + grenade.dy * share)
                paint.glow(screen, at, 16 * camera.scale, FIRE, 0.5 + 0.4 * math.sin(grenade.steps**2 / 40))
                pygame.draw.aacircle(screen, paint.NIGHT, at, 3.2 * camera.scale)
                pygame.draw.aacircle(screen, paint.GOLD, at, 2 * camera.scale)

    def drawBlasts(self, screen: Surface, camera: Camera) -> None:
        for blast in self.blasts:
            age, at = self._now - blast.time, camera.toScreen(blast.x, blast.y)
            cloud = _cloud(round(1.3 * SMOKE_RADIUS * camera.scale))
            cloud.set_alpha(round(255 * max(0.0, min(1.0, age / 1.5, (SMOKE_SECONDS - age) / 10))))
            screen.blit(cloud, cloud.get_rect(center=at))
            if 0 <= (done := age / BLAST_SECONDS) < 1:
                reach = BLAST_RADIUS * camera.scale
                paint.glow(screen, at, reach, FIRE, 1 - done)
                paint.glow(screen, at, reach / 2, SPARK, 1.2 - 1.5 * done)
                ring = reach * (1 - (1 - done) ** 3) * 0.8
                pygame.draw.aacircle(screen, paint.mix(FIRE, (50, 56, 76), done), at, ring, 2)
                _sparks(screen, at, ring, 28, done, blast.time)

    def _trace(self, shot: Projectile, bodies: list[Vector2]) -> Tracer:
        start, way = Vector2(shot.x, shot.y), Vector2(shot.dx, shot.dy) / BULLET_SPEED
        wall = self._level.cast(shot.x, shot.y, way.x * TRACER_UNITS, way.y * TRACER_UNITS)
        length = TRACER_UNITS * (wall[0] if wall else 1)
        inLine = [(body - start).dot(way) for body in bodies if abs((body - start).cross(way)) < RADIUS]
        hits = [along for along in inLine if MUZZLE < along < length]
        return Tracer(shot.time, start, way, min(hits, default=length), bool(hits))


def _drawTracer(screen: Surface, camera: Camera, tracer: Tracer, age: float) -> None:
    def along(distance: float) -> Vector2:
        return camera.toScreen(*tracer.start + tracer.way * min(distance, tracer.length))

    flown, done = MUZZLE + (age + 0.01) * BULLET_SPEED / STEP_SECONDS, age / TRACER_SECONDS
    head, tail = along(flown), along(MUZZLE + tracer.length * done**2)
    pygame.draw.aaline(screen, paint.mix(paint.GOLD, (90, 84, 90), done), tail, head)
    pygame.draw.aaline(screen, paint.mix(SPARK, FIRE, done), tail.lerp(head, 0.6), head, 2)
    paint.glow(screen, along(MUZZLE), 22 * camera.scale, paint.GOLD, 1 - 2.5 * done)
    if flown >= tracer.length:
        paint.glow(screen, head, 14 * camera.scale, paint.RED if tracer.wounds else FIRE, 1 - done)
        _sparks(screen, head, (4 + 12 * done) * camera.scale, 6, done, tracer.time)


def _sparks(screen: Surface, at: Vector2, reach: float, count: int, done: float, seed: float) -> None:
    rng, colour = random.Random(seed), paint.mix(SPARK, (150, 80, 50), done)
    for _ in range(count):
        way = Vector2(reach * rng.uniform(0.3, 1), 0).rotate(rng.uniform(0, 360))
        pygame.draw.aaline(screen, colour, at + way * (0.6 + 0.35 * done), at + way)


@lru_cache(1)
def _cloud(radius: int) -> Surface:
    rng, image = random.Random(1), Surface((128, 128), pygame.SRCALPHA)
    image.fill((120, 128, 144, 0))
    for puff in range(60):
        grey = rng.randrange(95, 150)
        at = Vector2(rng.uniform(0.3, 1) * (42 - puff / 2), 0).rotate(rng.uniform(0, 360)) + (64, 64)
        pygame.draw.circle(image, (grey, grey + 8, grey + 24, 120 + 2 * puff), at, rng.uniform(8, 15))
    return pygame.transform.smoothscale(pygame.transform.gaussian_blur(image, 6), (2 * radius, 2 * radius))
