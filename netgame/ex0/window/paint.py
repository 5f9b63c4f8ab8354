"""Colours, text, panels and soft light."""

from functools import lru_cache

import pygame
from pygame import Color, Rect, Surface
from pygame.typing import Point

Rgb = tuple[int, int, int]

#: At its own size, small text is spaced unevenly.
OVERSAMPLING = 3

INK, DIM, NIGHT = (232, 238, 246), (140, 154, 176), (9, 12, 20)
GOLD, GREEN = (255, 204, 102), (104, 222, 160)
RED, BLUE = (255, 96, 92), (78, 168, 255)


def teamColour(team: int | None) -> Rgb:
    return {0: RED, 1: BLUE}.get(-1 if team is None else team, DIM)


def mix(one: Rgb, other: Rgb, share: float) -> Rgb:
    red, green, blue, _ = Color(one).lerp(other, max(0.0, min(1.0, share)))
    return red, green, blue


@lru_cache(16)
def fontOf(size: int) -> pygame.Font:
    return pygame.Font(None, size)


@lru_cache(512)
def lettering(text: str, size: int, colour: Rgb = INK, wrap: int = 0) -> Surface:
    font = fontOf(size * OVERSAMPLING)
    # SDL refuses to render text of no width, which a player can type.
    large = font.render(text if font.size(text)[0] else " ", True, colour, wraplength=wrap * OVERSAMPLING)
    return pygame.transform.smoothscale_by(large, 1 / OVERSAMPLING)


def write(screen: Surface, text: str, size: int, colour: Rgb = INK, wrap: int = 0, **anchor: Point) -> Rect:
    """`anchor` is one of a Rect's points, such as `center=(x, y)`."""
    image = lettering(text, size, colour, wrap)
    return screen.blit(image, image.get_rect(**anchor))


def panel(screen: Surface, box: Rect, border: Rgb = (52, 66, 92), alpha: int = 215) -> None:
    image = Surface(box.size, pygame.SRCALPHA)
    pygame.draw.rect(image, (*NIGHT, alpha), image.get_rect(), border_radius=10)
    pygame.draw.rect(image, border, image.get_rect(), 1, border_radius=10)
    screen.blit(image, box)


def bar(screen: Surface, box: Rect, share: float, colour: Rgb) -> None:
    pygame.draw.rect(screen, (38, 47, 66), box, border_radius=3)
    if width := round(box.width * max(0.0, min(1.0, share))):
        pygame.draw.rect(screen, colour, (box.topleft, (width, box.height)), border_radius=3)


def gradient(radius: int, inner: Rgb, outer: Rgb, power: float) -> Surface:
    """A square, with a disc that fades from its centre."""
    image = Surface((2 * radius, 2 * radius))
    image.fill(outer)
    for ring in range(radius, 0, -max(1, radius // 160)):
        pygame.draw.circle(image, mix(outer, inner, (1 - ring / radius) ** power), (radius, radius), ring)
    return image


_halo = lru_cache(128)(gradient)


def glow(screen: Surface, at: Point, radius: float, colour: Rgb, strength: float = 1.0) -> None:
    # Few strengths, so that a fading light reuses its pictures.
    image = _halo(max(1, round(radius)), mix((0, 0, 0), colour, round(strength * 12) / 12), (0, 0, 0), 2)
    screen.blit(image, image.get_rect(center=at), special_flags=pygame.BLEND_RGB_ADD)
