"""Players, as seen from above."""

import math

import pygame
from pygame import Rect, Surface, Vector2

from netgame.client.protocol import Avatar
from netgame.ex0.level import RADIUS
from netgame.ex0.movement import Pose
from netgame.ex0.soldier import FULL_HEALTH, Soldier
from netgame.ex0.weapons import RIFLE
from netgame.ex0.window import paint
from netgame.ex0.window.camera import Camera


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
